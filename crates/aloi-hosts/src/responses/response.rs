use aloi_model::{Stop, ToolCall, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::protocol::{Fault, Gathered, parse, text_of};

#[derive(Deserialize)]
struct Response {
    status: Option<String>,
    output: Option<Vec<Value>>,
    incomplete_details: Option<Value>,
    error: Option<IgnoredAny>,
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(default)]
    r#type: String,
    delta: Option<Value>,
    item: Option<Value>,
    #[serde(borrow)]
    response: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

pub(super) fn event(reply: &mut Gathered, data: &[u8]) -> Result<(), Fault> {
    // Imitators end with the marker of Chat Completions.
    if data == b"[DONE]" {
        return Ok(());
    }
    let event: Event<'_> = parse(data)?;
    reply.begun = true;
    match (event.r#type.as_str(), event.response) {
        ("error", _) => return Err(Fault::said(data)),
        _ if event.error.is_some() => return Err(Fault::said(data)),
        ("response.completed" | "response.incomplete" | "response.failed", Some(response)) => {
            return whole(reply, response.get().as_bytes());
        }
        ("response.output_text.delta", _) => reply.text.extend(event.delta.as_ref().and_then(Value::as_str)),
        ("response.output_item.done", _) => reply.parts.extend(event.item),
        ("response.refusal.delta", _) => reply.refusal.extend(event.delta.as_ref().and_then(Value::as_str)),
        _ => {}
    }
    Ok(())
}

pub(super) fn whole(reply: &mut Gathered, body: &[u8]) -> Result<(), Fault> {
    let response: Response = parse(body)?;
    if response.error.is_some() {
        return Err(Fault::said(body));
    }
    (reply.begun, reply.done) = (reply.begun || response.output.is_some(), true);
    match response.status.as_deref() {
        Some("completed") | None => {}
        Some("incomplete") => {
            let is_filtered = response.incomplete_details.is_some_and(|details| details["reason"] == "content_filter");
            reply.stop = if is_filtered { Stop::Refusal } else { Stop::Length };
        }
        Some(_) => reply.given_up = response.status,
    }
    let items = response.output.unwrap_or_default();
    let messages = items.iter().filter(|item| item["type"] == "message");
    let parts: Vec<&Value> = messages.filter_map(|message| message["content"].as_array()).flatten().collect();
    // Where the last event repeats the text, it is the authority.
    if !parts.is_empty() {
        reply.text = parts.iter().filter_map(|part| part["text"].as_str()).collect();
        reply.refusal = parts.iter().filter_map(|part| part["refusal"].as_str()).collect();
    }
    if !items.is_empty() {
        reply.parts = items;
    }
    reply.usage = response.usage.and_then(|usage| {
        Some(Usage {
            input_tokens: usage["input_tokens"].as_u64()?,
            cached_input_tokens: usage["input_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0),
            output_tokens: usage["output_tokens"].as_u64()?,
        })
    });
    Ok(())
}

pub(super) fn calls(reply: Gathered) -> (Vec<ToolCall>, Value) {
    let call = |item: &Value| ToolCall {
        id: text_of(&item["call_id"]),
        name: text_of(&item["name"]),
        arguments: text_of(&item["arguments"]),
    };
    (reply.parts.iter().filter(|item| item["type"] == "function_call").map(call).collect(), reply.parts.into())
}
