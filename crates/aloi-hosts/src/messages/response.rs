use aloi_model::{Stop, ToolCall, Usage};
use serde_json::Value;

use crate::protocol::{Fault, Gathered, append, as_object, parse_tree, text_of};

pub(super) fn whole(reply: &mut Gathered, body: &[u8]) -> Result<(), Fault> {
    reply.done = true;
    message(reply, &parse_tree(body)?);
    Ok(())
}

pub(super) fn event(reply: &mut Gathered, data: &[u8]) -> Result<(), Fault> {
    let event = parse_tree(data)?;
    match event["type"].as_str().unwrap_or_default() {
        "message_start" => message(reply, &event["message"]),
        "content_block_start" => block(reply, &event["content_block"]),
        "content_block_delta" => piece(reply, &event["delta"]),
        "message_delta" => ending(reply, &event["delta"], &event["usage"]),
        "message_stop" => reply.done = true,
        _ => {}
    }
    Ok(())
}

fn block(reply: &mut Gathered, block: &Value) {
    reply.text.extend(block["text"].as_str());
    reply.parts.extend(block.is_object().then(|| block.clone()));
}

/// Blocks are streamed one after the other.
fn piece(reply: &mut Gathered, delta: &Value) {
    reply.text.extend(delta["text"].as_str());
    let Some(block) = reply.parts.last_mut() else { return };
    for field in ["text", "thinking", "signature", "partial_json"].into_iter().filter(|field| delta[field].is_string())
    {
        append(&mut block[field], &delta[field]);
    }
}

pub(super) fn calls(mut reply: Gathered) -> (Vec<ToolCall>, Value) {
    let mut calls = Vec::new();
    for block in reply.parts.iter_mut().filter(|block| block["type"] == "tool_use") {
        let streamed =
            block.as_object_mut().and_then(|block| block.shift_remove("partial_json")).filter(|json| json != "");
        let arguments = streamed.map_or_else(|| block["input"].to_string(), |json| text_of(&json));
        block["input"] = as_object(&arguments);
        calls.push(ToolCall { id: text_of(&block["id"]), name: text_of(&block["name"]), arguments });
    }
    // The host refuses an empty text, though it may send one.
    reply.parts.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    (calls, reply.parts.into())
}

fn message(reply: &mut Gathered, message: &Value) {
    reply.begun = message.get("content").is_some() || message["type"] == "message";
    message["content"].as_array().into_iter().flatten().for_each(|content| block(reply, content));
    ending(reply, message, &message["usage"]);
}

fn ending(reply: &mut Gathered, stop: &Value, usage: &Value) {
    match stop["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => reply.stop = Stop::Length,
        Some("refusal") => reply.stop = Stop::Refusal,
        Some("schema_enforcement_failed") => reply.stop = Stop::Garbled,
        Some(reason @ "pause_turn") => reply.given_up = Some(reason.into()),
        _ => {}
    }
    // Counts are running totals, and each event gives only some. `input_tokens` leaves out the cache's.
    let names = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
    for (count, name) in reply.counts.iter_mut().zip(names) {
        *count = usage[name].as_u64().or(*count);
    }
    if let [Some(fresh), written, read, Some(output_tokens)] = reply.counts {
        let (written, read) = (written.unwrap_or(0), read.unwrap_or(0));
        let input_tokens = fresh.saturating_add(written).saturating_add(read);
        reply.usage = Some(Usage { input_tokens, cached_input_tokens: read, output_tokens });
    }
}
