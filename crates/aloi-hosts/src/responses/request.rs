use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, NamedSchema, is_false, to_bytes};

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    input: Vec<Value>,
    text: Option<Text<'a>>,
    temperature: Option<f64>,
    max_output_tokens: Option<u32>,
    /// The host keeps a conversation unless it is told not to.
    store: bool,
    #[serde(skip_serializing_if = "is_false")]
    stream: bool,
}

#[derive(Serialize)]
struct Text<'a> {
    format: Format<'a>,
}

#[derive(Serialize)]
struct Format<'a> {
    r#type: &'static str,
    #[serde(flatten)]
    schema: Option<NamedSchema<'a>>,
}

pub(super) fn body(call: &Call<'_>) -> Vec<u8> {
    // Some models never cache `instructions`, so the system text is an item.
    let system = call.system().map(|content| json!({"role": "system", "content": content}));
    let turns = call.request.messages.iter().map(|message| json!({"role": message.role, "content": message.text}));
    to_bytes(&Body {
        model: call.model,
        input: system.into_iter().chain(turns).collect(),
        text: call.format_type().map(|r#type| Text { format: Format { r#type, schema: call.named_schema() } }),
        temperature: call.request.temperature,
        max_output_tokens: call.request.max_output_tokens,
        store: false,
        stream: call.stream,
    })
}
