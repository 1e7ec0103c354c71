use std::borrow::Cow;

use aloi_model::{Role, Round};
use aloi_source::{File, Media};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, Declared, as_object, is_false, to_bytes};

/// The protocol needs a limit. This one leaves room for thinking, and is within that of every current model.
const DEFAULT_MAX_TOKENS: u32 = 16_000;
/// A longer reply may outlast a connection on which nothing is sent.
const MAX_UNSTREAMED_TOKENS: u32 = 21_000;

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: u32,
    system: Option<Cow<'a, str>>,
    messages: Vec<Value>,
    tools: Option<Vec<Declared<'a>>>,
    output_config: Option<OutputConfig<'a>>,
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "is_false")]
    stream: bool,
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    format: Format<'a>,
}

#[derive(Serialize)]
struct Format<'a> {
    r#type: &'static str,
    schema: &'a RawValue,
}

/// The current version refuses `temperature` on every model.
pub(super) fn version(call: &Call<'_>) -> Option<(&'static str, &'static str)> {
    Some(("anthropic-version", if call.request.temperature.is_some() { "2023-06-01" } else { "2026-10-21" }))
}

pub(super) fn body(call: &Call<'_>) -> Vec<u8> {
    let max_tokens = call.request.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let file = |file: &File, data: String| {
        let source = json!({"type": "base64", "media_type": file.media.name(), "data": data});
        json!({"type": if file.media == Media::Pdf { "document" } else { "image" }, "source": source})
    };
    let turns = call.request.messages.iter().enumerate().map(|(index, turn)| {
        let blocks = call.with_files(index, file, |text| json!({"type": "text", "text": text}));
        message(
            if turn.role == Role::User { "user" } else { "assistant" },
            blocks.unwrap_or_else(|| turn.text.as_ref().into()),
        )
    });
    let rounds = call.rounds().flat_map(|(round, ids)| {
        let results = round.calls.iter().zip(&ids).map(|(answered, id)| {
            json!({"type": "tool_result", "tool_use_id": id, "content": answered.result, "is_error": answered.is_error})
        });
        [message("assistant", blocks(round, &ids)), message("user", results.collect())]
    });
    to_bytes(&Body {
        model: call.model,
        max_tokens,
        system: call.system(),
        messages: turns.chain(rounds).collect(),
        tools: call.tools("input_schema", &[]),
        output_config: call.schema().map(|schema| OutputConfig { format: Format { r#type: "json_schema", schema } }),
        temperature: call.request.temperature,
        stream: call.stream || max_tokens > MAX_UNSTREAMED_TOKENS,
    })
}

fn message(role: &str, content: Value) -> Value {
    Value::from_iter([("role", role.into()), ("content", content)])
}

/// Thinking is signed, so a turn goes back as it came.
fn blocks(round: &Round<'_>, ids: &[String]) -> Value {
    round.echo.and_then(|echo| aloi_schema::parse_value(echo.text()).ok()).unwrap_or_else(|| {
        let calls = round.calls.iter().zip(ids).map(|(answered, id)| {
            json!({"type": "tool_use", "id": id, "name": answered.call.name, "input": as_object(&answered.call.arguments)})
        });
        (!round.text.trim().is_empty()).then(|| json!({"type": "text", "text": round.text})).into_iter().chain(calls).collect()
    })
}
