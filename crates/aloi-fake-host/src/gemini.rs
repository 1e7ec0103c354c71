//! Answers in the shape of Gemini's generateContent.

use serde_json::{Value, json};

use crate::{Answer, Finish};

fn last_frame(answer: &Answer, text: &str) -> Value {
    let reason = match answer.finish {
        Finish::Stop => "STOP",
        Finish::Length => "MAX_TOKENS",
        Finish::Refusal | Finish::Filtered => "SAFETY",
    };
    let usage = answer.usage.map(|[input, cached, output]| {
        json!({"promptTokenCount": input, "cachedContentTokenCount": cached, "candidatesTokenCount": output - output / 2, "thoughtsTokenCount": output / 2})
    });
    let mut parts = vec![json!({"text": "Hm.", "thought": true}), json!({"text": text})];
    parts.extend(answer.calls().map(|(id, name, arguments)| json!({"functionCall": {"id": id, "name": name, "args": arguments.parse::<Value>().unwrap_or_default()}, "thoughtSignature": "sealed00"})));
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}], "usageMetadata": usage})
}

pub(crate) fn whole(answer: &Answer) -> Value {
    last_frame(answer, &answer.text)
}

pub(crate) fn frames(answer: &Answer) -> Vec<String> {
    let pieces = answer
        .pieces()
        .into_iter()
        .map(|text| json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}));
    pieces.chain([last_frame(answer, "")]).map(|frame| format!("data: {frame}\r\n\r\n")).collect()
}
