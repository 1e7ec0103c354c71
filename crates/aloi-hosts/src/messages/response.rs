use aloi_model::{Stop, Usage};
use serde_json::Value;

use crate::protocol::{Fault, Gathered, parse};

pub(super) fn whole(reply: &mut Gathered, body: &[u8]) -> Result<(), Fault> {
    reply.done = true;
    message(reply, &checked(body)?);
    Ok(())
}

pub(super) fn event(reply: &mut Gathered, data: &[u8]) -> Result<(), Fault> {
    let event = checked(data)?;
    match event["type"].as_str().unwrap_or_default() {
        "message_start" => message(reply, &event["message"]),
        "content_block_start" => reply.text.extend(event["content_block"]["text"].as_str()),
        "content_block_delta" => reply.text.extend(event["delta"]["text"].as_str()),
        "message_delta" => ending(reply, &event["delta"], &event["usage"]),
        "message_stop" => reply.done = true,
        _ => {}
    }
    Ok(())
}

fn checked(bytes: &[u8]) -> Result<Value, Fault> {
    let value: Value = parse(bytes)?;
    if value["error"].is_null() { Ok(value) } else { Err(Fault::said(bytes)) }
}

fn message(reply: &mut Gathered, message: &Value) {
    reply.begun = message.get("content").is_some() || message["type"] == "message";
    reply.text.extend(message["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()));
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
