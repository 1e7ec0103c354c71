use aloi_model::{Role, Round};
use aloi_source::File;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, Declared, as_object, to_bytes};

/// The base64 of `skip_thought_signature_validator`, which vouches for another model's calls.
const FOREIGN_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";
const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    system_instruction: Option<Value>,
    contents: Vec<Value>,
    tools: Option<[Functions<'a>; 1]>,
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Functions<'a> {
    function_declarations: Vec<Declared<'a>>,
}

pub(super) fn path(model: &str, stream: bool) -> String {
    let name = utf8_percent_encode(model.trim_start_matches("models/"), NOT_IN_A_NAME);
    format!("/models/{name}:{}", if stream { "streamGenerateContent?alt=sse" } else { "generateContent" })
}

pub(super) fn body(call: &Call<'_>) -> Vec<u8> {
    let file = |file: &File, data: String| json!({"inlineData": {"mimeType": file.media.name(), "data": data}});
    let contents = call.request.messages.iter().enumerate().map(|(index, message)| {
        let parts = call
            .with_files(index, file, |text| json!({"text": text}))
            .unwrap_or_else(|| json!([{"text": message.text}]));
        json!({"role": if message.role == Role::User { "user" } else { "model" }, "parts": parts})
    });
    to_bytes(&Body {
        system_instruction: call.system().map(|text| json!({"parts": [{"text": text}]})),
        contents: contents.chain(call.request.rounds.iter().flat_map(turns)).collect(),
        tools: call
            .tools("parametersJsonSchema", &[])
            .map(|function_declarations| [Functions { function_declarations }]),
        generation_config: Generation {
            response_mime_type: call.rewrite.map(|_| "application/json"),
            response_json_schema: call.schema(),
            temperature: call.request.temperature,
            max_output_tokens: call.request.max_output_tokens,
        },
        continuation_token: call.continuation,
    })
}

/// A signature must go back on the very part that carried it.
fn turns(round: &Round<'_>) -> [Value; 2] {
    let parts = round.echo.and_then(|echo| aloi_schema::parse_value(echo.text()).ok()).unwrap_or_else(|| {
        let calls = round.calls.iter().map(|answered| {
            let call = json!({"name": answered.call.name, "args": as_object(&answered.call.arguments)});
            json!({"functionCall": call, "thoughtSignature": FOREIGN_SIGNATURE})
        });
        (!round.text.is_empty()).then(|| json!({"text": round.text})).into_iter().chain(calls).collect()
    });
    let results = round.calls.iter().map(|answered| {
        let key = if answered.is_error { "error" } else { "output" };
        let mut response = json!({"name": answered.call.name, "response": {key: answered.result}});
        if round.echo.is_some() && !answered.call.id.is_empty() {
            response["id"] = answered.call.id.as_str().into();
        }
        Value::from_iter([("functionResponse", response)])
    });
    [("model", parts), ("user", results.collect())]
        .map(|(role, parts)| Value::from_iter([("role", role.into()), ("parts", parts)]))
}
