use aloi_model::Role;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, to_bytes};

const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    system_instruction: Option<Value>,
    contents: Vec<Value>,
    generation_config: Generation<'a>,
    continuation_token: Option<&'a str>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Generation<'a> {
    response_mime_type: Option<&'static str>,
    response_json_schema: Option<&'a RawValue>,
    temperature: Option<f64>,
    max_output_tokens: Option<u32>,
}

pub(super) fn path(model: &str, stream: bool) -> String {
    let name = utf8_percent_encode(model.trim_start_matches("models/"), NOT_IN_A_NAME);
    format!("/models/{name}:{}", if stream { "streamGenerateContent?alt=sse" } else { "generateContent" })
}

pub(super) fn body(call: &Call<'_>) -> Vec<u8> {
    let contents = call.request.messages.iter().map(|message| {
        json!({"role": if message.role == Role::User { "user" } else { "model" }, "parts": [{"text": message.text}]})
    });
    to_bytes(&Body {
        system_instruction: call.system().map(|text| json!({"parts": [{"text": text}]})),
        contents: contents.collect(),
        generation_config: Generation {
            response_mime_type: call.rewrite.map(|_| "application/json"),
            response_json_schema: call.schema(),
            temperature: call.request.temperature,
            max_output_tokens: call.request.max_output_tokens,
        },
        continuation_token: call.continuation,
    })
}
