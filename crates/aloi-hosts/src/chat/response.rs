//! A whole reply and a stream's frames have one shape, so one function reads both.

use aloi_model::{Stop, ToolCall, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::protocol::{Fault, Gathered, append, parse, text_of};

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
    tool_calls: Option<Vec<Value>>,
    reasoning_content: Option<Value>,
    reasoning_details: Option<Vec<Value>>,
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
    let Some(Content { content, refusal, tool_calls, reasoning_content, reasoning_details }) = choice.message else {
        return Ok(());
    };
    reply.refusal.extend(refusal);
    match content {
        Some(Value::String(text)) => reply.text.push_str(&text),
        Some(Value::Array(chunks)) => {
            reply.text.extend(chunks.iter().filter_map(|chunk| chunk["text"].as_str()));
            keep(reply, "content", chunks.into_iter().filter(|chunk| chunk["type"] == "thinking"));
        }
        _ => {}
    }
    if let Some(piece) = reasoning_content {
        append(reply.reasoning.entry("reasoning_content").or_insert(Value::Null), &piece);
    }
    keep(reply, "reasoning_details", reasoning_details.into_iter().flatten());
    tool_calls.into_iter().flatten().for_each(|piece| join_call(&mut reply.parts, &piece));
    Ok(())
}

fn keep(reply: &mut Gathered, field: &str, items: impl Iterator<Item = Value>) {
    for item in items {
        let Value::Array(kept) = reply.reasoning.entry(field).or_insert_with(|| json!([])) else { return };
        let is_piece_of = |last: &&mut Value| {
            item["type"] == "reasoning.text" && last["type"] == item["type"] && last["index"] == item["index"]
        };
        // A signature holds for the whole text, which a stream sends in pieces.
        match kept.last_mut().filter(is_piece_of) {
            Some(last) => ["text", "signature"]
                .into_iter()
                .filter(|key| item[key].is_string())
                .for_each(|key| append(&mut last[key], &item[key])),
            None => kept.push(item),
        }
    }
}

/// Pieces join by their index. Hosts that send whole calls may give none, or the same one for each.
fn join_call(calls: &mut Vec<Value>, piece: &Value) {
    let is_set = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let is_new = |call: &Value| {
        let has_other_id = is_set(&piece["id"]) && piece["id"] != call["id"];
        is_set(&piece["function"]["name"]) && is_set(&call["name"]) && (has_other_id || piece["index"].is_null())
    };
    let known = calls.iter().rposition(|call| call["index"] == piece["index"]).filter(|index| !is_new(&calls[*index]));
    let index = known.unwrap_or_else(|| {
        calls.push(json!({"index": piece["index"], "arguments": ""}));
        calls.len() - 1
    });
    for (field, value) in [("id", &piece["id"]), ("name", &piece["function"]["name"])] {
        if is_set(value) {
            calls[index][field] = value.clone();
        }
    }
    append(&mut calls[index]["arguments"], &piece["function"]["arguments"]);
}

pub(super) fn calls(reply: Gathered) -> (Vec<ToolCall>, Value) {
    let call = |call: &Value| ToolCall {
        id: text_of(&call["id"]),
        name: text_of(&call["name"]),
        arguments: call["arguments"].as_str().map_or_else(|| call["arguments"].to_string(), String::from),
    };
    (reply.parts.iter().map(call).collect(), reply.reasoning.into())
}
