use aloi_model::{Stop, Usage};
use serde_json::Value;

use crate::protocol::{Fault, Gathered, parse};

/// A whole reply is a stream's only frame.
pub(super) use self::event as whole;

pub(super) fn event(reply: &mut Gathered, data: &[u8]) -> Result<(), Fault> {
    let frame: Value = parse(data)?;
    if !frame["error"].is_null() {
        return Err(Fault::said(data));
    }
    reply.usage = usage(&frame["usageMetadata"]).or(reply.usage);
    if frame["promptFeedback"]["blockReason"].is_string() {
        (reply.stop, reply.begun, reply.done) = (Stop::Refusal, true, true);
    }
    let Some(candidate) = frame["candidates"].get(0) else { return Ok(()) };
    reply.begun = true;
    let parts = candidate["content"]["parts"].as_array().into_iter().flatten();
    reply.text.extend(parts.filter(|part| part["thought"] != true).filter_map(|part| part["text"].as_str()));
    let Some(reason) = candidate["finishReason"].as_str() else { return Ok(()) };
    reply.done = true;
    match (reason, candidate["continuationToken"].as_str()) {
        ("STOP", _) => {}
        ("MAX_TOKENS", _) => reply.stop = Stop::Length,
        ("CONTINUATION", token) => (reply.stop, reply.continuation) = (Stop::Length, token.map(String::from)),
        ("SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "LANGUAGE" | "ESCALATION", _) => {
            reply.stop = Stop::Refusal;
        }
        _ if reason.starts_with("IMAGE_") => reply.stop = Stop::Refusal,
        (
            "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" | "MISSING_THOUGHT_SIGNATURE",
            _,
        ) => {
            reply.stop = Stop::Garbled;
        }
        _ => reply.given_up = Some(reason.into()),
    }
    Ok(())
}

/// Thoughts and the prompts of tools are counted apart.
fn usage(counts: &Value) -> Option<Usage> {
    let count = |name: &str| counts[name].as_u64().unwrap_or(0);
    Some(Usage {
        input_tokens: counts["promptTokenCount"].as_u64()?.saturating_add(count("toolUsePromptTokenCount")),
        cached_input_tokens: count("cachedContentTokenCount"),
        output_tokens: count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount")),
    })
}
