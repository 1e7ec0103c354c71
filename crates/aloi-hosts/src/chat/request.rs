use aloi_model::Request;
use serde_json::{Value, json};

use crate::Preset;

pub(crate) fn request_body(preset: &Preset, model: &str, request: &Request<'_>, stream: bool) -> Vec<u8> {
    let mut system = request.instructions.to_owned();
    if let Some(schema) = request.schema {
        // Some hosts enforce a schema without letting the model read its descriptions.
        system =
            format!("{system}\n\nReply with one JSON object that conforms to this JSON Schema:\n{}", schema.text());
    }
    let system = (!system.trim().is_empty()).then(|| json!({"role": "system", "content": system.trim()}));
    let turns = request.messages.iter().map(|message| json!({"role": message.role, "content": message.text}));
    let mut body = json!({"model": model, "messages": system.into_iter().chain(turns).collect::<Value>()});
    if let Some(schema) = request.schema {
        let format = json!({"name": "output", "schema": schema.value(), "strict": is_strict(schema.value())});
        body["response_format"] = json!({"type": "json_schema", "json_schema": format});
    }
    if let Some(temperature) = request.temperature {
        body["temperature"] = temperature.into();
    }
    if let Some(cap) = request.max_output_tokens {
        body[preset.cap_field] = cap.into();
    }
    if stream {
        body["stream"] = true.into();
        if preset.stream_options {
            body["stream_options"] = json!({"include_usage": true});
        }
    }
    body.to_string().into_bytes()
}

/// Whether a schema keeps to the plain subset that strict mode takes everywhere. Others go as a hint.
fn is_strict(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object().filter(|keywords| keywords.contains_key("type")) else { return false };
    let closed = || {
        let required = schema["required"].as_array().map_or(0, Vec::len);
        schema["additionalProperties"] == false && schema["properties"].as_object().is_some_and(|p| p.len() == required)
    };
    let complete = match schema["type"].as_str() {
        Some("object") => closed(),
        Some("array") => keywords.contains_key("items"),
        other => other.is_some(),
    };
    complete
        && keywords.iter().all(|(keyword, value)| match keyword.as_str() {
            "properties" => value.as_object().is_some_and(|properties| properties.values().all(is_strict)),
            "items" => is_strict(value),
            other => ["type", "enum", "required", "additionalProperties", "title", "description", "minimum", "maximum"]
                .contains(&other),
        })
}
