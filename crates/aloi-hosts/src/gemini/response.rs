use aloi_model::{Stop, ToolCall, Usage};
use serde_json::Value;

use crate::protocol::{Fault, Gathered, parse_tree, text_of};

/// A whole reply is a stream's only frame.
pub(super) use self::event as whole;

pub(super) fn event(reply: &mut Gathered, data: &[u8]) -> Result<(), Fault> {
    let frame = parse_tree(data)?;
    reply.usage = usage(&frame["usageMetadata"]).or(reply.usage);
    if frame["promptFeedback"]["blockReason"].is_string() {
        (reply.stop, reply.begun, reply.done) = (Stop::Refusal, true, true);
    }
    let Some(candidate) = frame["candidates"].get(0) else { return Ok(()) };
    reply.begun = true;
    let parts = candidate["content"]["parts"].as_array().into_iter().flatten();
    reply
        .parts
        .extend(parts.clone().filter(|part| part["text"] != "" || part["thoughtSignature"].is_string()).cloned());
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

pub(super) fn calls(reply: Gathered) -> (Vec<ToolCall>, Value) {
    let call = |call: &Value| ToolCall {
        id: text_of(&call["id"]),
        name: text_of(&call["name"]),
        arguments: call.get("args").map(Value::to_string).unwrap_or_default(),
    };
    (reply.parts.iter().filter_map(|part| part.get("functionCall")).map(call).collect(), reply.parts.into())
}
