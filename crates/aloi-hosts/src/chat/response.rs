//! A whole reply and a stream's frames have one shape, so both are gathered by [`Stream`].

use aloi_model::{Reply, Stop, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::classify::HostError;
use crate::host::Fault;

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

pub(crate) fn parse_reply(body: &[u8]) -> Result<Reply, Fault> {
    let mut whole = Stream { done: true, ..Stream::default() };
    whole.frame(body)?;
    whole.finish()
}

#[derive(Default)]
pub(crate) struct Stream {
    text: String,
    refusal: String,
    finish_reason: Option<String>,
    usage: Option<Usage>,
    saw_choice: bool,
    done: bool,
}

impl Stream {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    pub fn accept(&mut self, data: &str) -> Result<(), Fault> {
        match data.trim() {
            "" => {}
            "[DONE]" => self.done = true,
            frame => self.frame(frame.as_bytes())?,
        }
        Ok(())
    }

    fn frame(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let said = || Fault::Said(HostError::in_body(bytes));
        let frame: Frame = serde_json::from_slice(bytes).map_err(|_| said())?;
        if frame.error.is_some() || frame.object.is_some_and(|object| object == "error") {
            return Err(said());
        }
        let usage = frame.usage.or(frame.x_groq.and_then(|groq| groq.usage));
        self.usage = usage.and_then(WireUsage::counted).or(self.usage);
        let Some(choice) = frame.choices.into_iter().flatten().next() else { return Ok(()) };
        self.saw_choice = true;
        self.finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty()).or(self.finish_reason.take());
        let Some(Content { content, refusal }) = choice.message else { return Ok(()) };
        self.refusal.extend(refusal);
        match content {
            Some(Value::String(text)) => self.text.push_str(&text),
            Some(Value::Array(chunks)) => self.text.extend(chunks.iter().filter_map(|chunk| chunk["text"].as_str())),
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Reply, Fault> {
        if !self.done {
            return Err(Fault::Broken("closed its stream before the end of the reply".into()));
        }
        if !self.saw_choice {
            return Err(Fault::Broken("sent a reply with no choices".into()));
        }
        let stop = match self.finish_reason.as_deref() {
            _ if !self.refusal.is_empty() => {
                return Ok(Reply { text: self.refusal, stop: Stop::Refusal, usage: self.usage });
            }
            Some("length" | "model_length") => Stop::Length,
            Some("content_filter") => Stop::Refusal,
            Some(reason @ ("error" | "insufficient_system_resource" | "aborted")) => {
                return Err(Fault::Broken(format!("gave up on the reply ({reason})")));
            }
            _ => Stop::Finished,
        };
        Ok(Reply { text: self.text, stop, usage: self.usage })
    }
}
