//! Answers in the shape of OpenAI's Responses.

use serde_json::{Value, json};

use crate::answer::named_events;
use crate::{Answer, Finish};

pub(crate) fn whole(answer: &Answer) -> Value {
    let part = match answer.finish {
        Finish::Refusal => json!({"type": "refusal", "refusal": answer.text}),
        _ => json!({"type": "output_text", "text": answer.text, "annotations": []}),
    };
    let reason = match answer.finish {
        Finish::Length => Some("max_output_tokens"),
        Finish::Filtered => Some("content_filter"),
        Finish::Stop | Finish::Refusal => None,
    };
    let mut output = vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
        json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}),
    ];
    output.extend(answer.calls().map(|(id, name, arguments)| json!({"type": "function_call", "id": "fc_1", "call_id": id, "name": name, "arguments": arguments})));
    let usage = answer.usage.map(|[input, cached, output]| {
        json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output})
    });
    json!({
        "id": "resp_1", "object": "response", "status": if reason.is_some() { "incomplete" } else { "completed" },
        "error": null, "incomplete_details": reason.map(|reason| json!({"reason": reason})), "output": output, "usage": usage,
    })
}

pub(crate) fn frames(answer: &Answer) -> Vec<String> {
    let delta = if answer.finish == Finish::Refusal { "response.refusal.delta" } else { "response.output_text.delta" };
    let (mut events, response) =
        (vec![json!({"type": "response.created", "response": {"status": "in_progress"}})], whole(answer));
    events.extend(answer.pieces().into_iter().map(|piece| json!({"type": delta, "delta": piece})));
    events.push(
        json!({"type": format!("response.{}", response["status"].as_str().unwrap_or_default()), "response": response}),
    );
    named_events(&events)
}
