use aloi_model::Round;
use aloi_source::{File, Media};
use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::protocol::{Call, Declared, Fixed, NamedSchema, data_url, is_false, to_bytes};

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    input: Vec<Value>,
    tools: Option<Vec<Declared<'a>>>,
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
    let file = |file: &File, base64: String| match (file.media, data_url(file, &base64)) {
        (Media::Pdf, url) => json!({"type": "input_file", "filename": file.name, "file_data": url}),
        (_, url) => json!({"type": "input_image", "image_url": url, "detail": "auto"}),
    };
    let turns = call.request.messages.iter().enumerate().map(|(index, message)| {
        let parts = call.with_files(index, file, |text| json!({"type": "input_text", "text": text}));
        json!({"role": message.role, "content": parts.unwrap_or_else(|| message.text.as_ref().into())})
    });
    let rounds = call.rounds().flat_map(|(round, ids)| {
        let calls = round.calls.iter().zip(&ids);
        let results = calls
            .map(|(answered, id)| json!({"type": "function_call_output", "call_id": id, "output": answered.result}));
        output(round, &ids).into_iter().chain(results).collect::<Vec<_>>()
    });
    to_bytes(&Body {
        model: call.model,
        input: system.into_iter().chain(turns).chain(rounds).collect(),
        tools: call.tools("parameters", &[("type", Fixed::Text("function")), ("strict", Fixed::Flag(false))]),
        text: call.format_type().map(|r#type| Text { format: Format { r#type, schema: call.named_schema() } }),
        temperature: call.request.temperature,
        max_output_tokens: call.request.max_output_tokens,
        store: false,
        stream: call.stream,
    })
}

/// Every item of the turn goes back, in order: its reasoning is refused without what followed it.
fn output(round: &Round<'_>, ids: &[String]) -> Vec<Value> {
    if let Some(Ok(Value::Array(items))) = round.echo.map(|echo| aloi_schema::parse_value(echo.text())) {
        return items;
    }
    let calls = round.calls.iter().zip(ids).map(|(answered, id)| {
        json!({"type": "function_call", "call_id": id, "name": answered.call.name, "arguments": answered.call.arguments})
    });
    (!round.text.is_empty())
        .then(|| json!({"role": "assistant", "content": round.text}))
        .into_iter()
        .chain(calls)
        .collect()
}
