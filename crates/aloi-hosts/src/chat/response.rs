//! A whole reply and a stream's frames have one shape, so one function reads both.

use aloi_model::{Stop, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::protocol::{Fault, Gathered, parse};

#[derive(Deserialize)]
struct Frame {
    choices: Option<Vec<Choice>>,
    usage: Option<WireUsage>,
    x_groq: Option<Groq>,
    error: Option<IgnoredAny>,
    object: Option<String>,
}

#[derive(Deserialize)]
struct Groq {
    usage: Option<WireUsage>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(alias = "delta")]
    message: Option<Content>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    /// A string or, from Mistral's reasoning models, a list of text and thinking chunks.
    content: Option<Value>,
    refusal: Option<String>,
}

#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptDetails>,
    prompt_cache_hit_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
}

impl WireUsage {
    fn counted(self) -> Option<Usage> {
        let input_tokens = self.prompt_tokens?;
        // Gemini behind this protocol counts its reasoning in the total alone.
        let rest = self.total_tokens.map(|total| total.saturating_sub(input_tokens));
        let cached =
            self.prompt_tokens_details.and_then(|details| details.cached_tokens).or(self.prompt_cache_hit_tokens);
        Some(Usage {
            input_tokens,
            cached_input_tokens: cached.unwrap_or(0),
            output_tokens: self.completion_tokens.max(rest)?,
        })
    }
}

pub(super) fn whole(reply: &mut Gathered, body: &[u8]) -> Result<(), Fault> {
    reply.done = true;
    frame(reply, body)
}

pub(super) fn event(reply: &mut Gathered, data: &[u8]) -> Result<(), Fault> {
    reply.done = data == b"[DONE]";
    if reply.done { Ok(()) } else { frame(reply, data) }
}

fn frame(reply: &mut Gathered, bytes: &[u8]) -> Result<(), Fault> {
    let frame: Frame = parse(bytes)?;
    if frame.error.is_some() || frame.object.is_some_and(|object| object == "error") {
        return Err(Fault::said(bytes));
    }
    let usage = frame.usage.or(frame.x_groq.and_then(|groq| groq.usage));
    reply.usage = usage.and_then(WireUsage::counted).or(reply.usage);
    let Some(choice) = frame.choices.into_iter().flatten().next() else { return Ok(()) };
    reply.begun = true;
    match choice.finish_reason.as_deref() {
        Some("length" | "model_length") => reply.stop = Stop::Length,
        Some("content_filter") => reply.stop = Stop::Refusal,
        Some("error" | "insufficient_system_resource" | "aborted") => reply.given_up = choice.finish_reason,
        _ => {}
    }
    let Some(Content { content, refusal }) = choice.message else { return Ok(()) };
    reply.refusal.extend(refusal);
    match content {
        Some(Value::String(text)) => reply.text.push_str(&text),
        Some(Value::Array(chunks)) => reply.text.extend(chunks.iter().filter_map(|chunk| chunk["text"].as_str())),
        _ => {}
    }
    Ok(())
}
