use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, is_false, to_bytes};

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
    to_bytes(&Body {
        model: call.model,
        max_tokens,
        system: call.system(),
        messages: call
            .request
            .messages
            .iter()
            .map(|message| json!({"role": message.role, "content": message.text}))
            .collect(),
        output_config: call.schema().map(|schema| OutputConfig { format: Format { r#type: "json_schema", schema } }),
        temperature: call.request.temperature,
        stream: call.stream || max_tokens > MAX_UNSTREAMED_TOKENS,
    })
}
