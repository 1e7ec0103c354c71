use std::borrow::Cow;

use aloi_model::{Role, Round};
use aloi_source::{File, Media};
use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, Declared, NamedSchema, as_object, data_url, is_false, to_bytes};

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    tools: Option<Vec<Function<'a>>>,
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
#[serde(untagged)]
enum Message<'a> {
    Text { role: &'static str, content: Cow<'a, str> },
    Result { role: &'static str, tool_call_id: String, content: &'a str },
    Parts { role: &'static str, content: Value },
    Calls(Value),
}

#[derive(Serialize)]
struct Function<'a> {
    r#type: &'static str,
    function: Declared<'a>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Format<'a> {
    r#type: &'static str,
    json_schema: Option<NamedSchema<'a>>,
}

pub(super) fn body(call: &Call<'_>) -> Vec<u8> {
    let (request, quirks) = (call.request, &call.preset.chat);
    let system = call.system().map(|content| Message::Text { role: "system", content });
    let file = |file: &File, base64: String| match (file.media, data_url(file, &base64)) {
        (Media::Pdf, url) if quirks.document_url => json!({"type": "document_url", "document_url": url}),
        (Media::Pdf, url) => json!({"type": "file", "file": {"filename": file.name, "file_data": url}}),
        (_, url) => json!({"type": "image_url", "image_url": {"url": url}}),
    };
    let turns = request.messages.iter().enumerate().map(|(index, message)| {
        let role = if message.role == Role::User { "user" } else { "assistant" };
        match call.with_files(index, file, |text| json!({"type": "text", "text": text})) {
            Some(content) => Message::Parts { role, content },
            None => Message::Text { role, content: Cow::Borrowed(&message.text) },
        }
    });
    let rounds = call.rounds().flat_map(|(round, ids)| {
        let calls = Message::Calls(assistant(round, &ids, quirks.needs_reasoning));
        let results = round.calls.iter().zip(ids);
        let results = results.map(|(answered, tool_call_id)| Message::Result {
            role: "tool",
            tool_call_id,
            content: answered.result,
        });
        [calls].into_iter().chain(results)
    });
    let tools = call.tools("parameters", &[]);
    to_bytes(&Body {
        model: call.model,
        messages: system.into_iter().chain(turns).chain(rounds).collect(),
        tools: tools.map(|tools| tools.into_iter().map(|function| Function { r#type: "function", function }).collect()),
        response_format: call.format_type().map(|r#type| Format { r#type, json_schema: call.named_schema() }),
        temperature: request.temperature,
        max_tokens: request.max_output_tokens.filter(|_| quirks.max_tokens),
        max_completion_tokens: request.max_output_tokens.filter(|_| !quirks.max_tokens),
        stream: call.stream,
        stream_options: (call.stream && quirks.stream_options).then(|| json!({"include_usage": true})),
        provider: (quirks.routes && call.rewrite.is_some()).then(|| json!({"require_parameters": true})),
    })
}

fn assistant(round: &Round<'_>, ids: &[String], needs_reasoning: bool) -> Value {
    let mut message = as_object(round.echo.map_or("{}", |echo| echo.text()));
    message["role"] = "assistant".into();
    match message.get_mut("content") {
        Some(Value::Array(thinking)) => {
            thinking.extend((!round.text.is_empty()).then(|| json!({"type": "text", "text": round.text})))
        }
        _ => message["content"] = json!(Some(round.text).filter(|text| !text.is_empty())),
    }
    if needs_reasoning && message["reasoning_content"].is_null() {
        message["reasoning_content"] = "".into();
    }
    let calls = round.calls.iter().zip(ids).map(|(answered, id)| {
        // Some servers parse the arguments again, and refuse the request if they cannot.
        let function =
            json!({"name": answered.call.name, "arguments": as_object(&answered.call.arguments).to_string()});
        json!({"id": id, "type": "function", "function": function})
    });
    message["tool_calls"] = calls.collect();
    message
}
