use std::borrow::Cow;

use aloi_model::Role;
use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, NamedSchema, is_false, to_bytes};

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    response_format: Option<Format<'a>>,
    temperature: Option<f64>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "is_false")]
    stream: bool,
    stream_options: Option<Value>,
    provider: Option<Value>,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Cow<'a, str>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Format<'a> {
    r#type: &'static str,
    json_schema: Option<NamedSchema<'a>>,
}

pub(super) fn body(call: &Call<'_>) -> Vec<u8> {
    let (request, quirks) = (call.request, &call.preset.chat);
    let system = call.system().map(|content| Message { role: "system", content });
    let turns = request.messages.iter().map(|message| Message {
        role: if message.role == Role::User { "user" } else { "assistant" },
        content: Cow::Borrowed(&message.text),
    });
    to_bytes(&Body {
        model: call.model,
        messages: system.into_iter().chain(turns).collect(),
        response_format: call.format_type().map(|r#type| Format { r#type, json_schema: call.named_schema() }),
        temperature: request.temperature,
        max_tokens: request.max_output_tokens.filter(|_| quirks.max_tokens),
        max_completion_tokens: request.max_output_tokens.filter(|_| !quirks.max_tokens),
        stream: call.stream,
        stream_options: (call.stream && quirks.stream_options).then(|| json!({"include_usage": true})),
        provider: (quirks.routes && call.rewrite.is_some()).then(|| json!({"require_parameters": true})),
    })
}
