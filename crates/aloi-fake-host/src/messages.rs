//! Answers in the shape of Anthropic's Messages.

use serde_json::{Value, json};

use crate::answer::{named_events, pieces};
use crate::{Answer, Finish};

pub(crate) fn whole(answer: &Answer) -> Value {
    let stop_reason = match answer.finish {
        Finish::Stop => "end_turn",
        Finish::Length => "max_tokens",
        Finish::Refusal | Finish::Filtered => "refusal",
    };
    let usage = answer.usage.map(|[input, cached, output]| {
        json!({"input_tokens": input - cached - 1, "cache_creation_input_tokens": 1, "cache_read_input_tokens": cached, "output_tokens": output})
    });
    let mut content = vec![
        json!({"type": "thinking", "thinking": "Hm.", "signature": "sealed"}),
        json!({"type": "text", "text": answer.text}),
    ];
    content.extend(answer.calls().map(|(id, name, arguments)| json!({"type": "tool_use", "id": id, "name": name, "input": arguments.parse::<Value>().unwrap_or_default()})));
    json!({"id": "msg_1", "type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage})
}

pub(crate) fn frames(answer: &Answer) -> Vec<String> {
    let mut message = whole(answer);
    let (content, stop_reason) = (std::mem::replace(&mut message["content"], json!([])), message["stop_reason"].take());
    let output_tokens = message["usage"].get_mut("output_tokens").map(|tokens| std::mem::replace(tokens, 1.into()));
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, block) in content.as_array().into_iter().flatten().enumerate() {
        let (empty, deltas) = match block["type"].as_str() {
            Some("thinking") => (
                json!({"type": "thinking", "thinking": ""}),
                vec![
                    json!({"type": "thinking_delta", "thinking": block["thinking"]}),
                    json!({"type": "signature_delta", "signature": block["signature"]}),
                ],
            ),
            Some("tool_use") => (
                json!({"type": "tool_use", "id": block["id"], "name": block["name"], "input": {}}),
                pieces(&block["input"].to_string())
                    .into_iter()
                    .map(|piece| json!({"type": "input_json_delta", "partial_json": piece}))
                    .collect(),
            ),
            _ => (
                json!({"type": "text", "text": ""}),
                answer.pieces().into_iter().map(|piece| json!({"type": "text_delta", "text": piece})).collect(),
            ),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        events.extend(
            deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": output_tokens}}));
    events.push(json!({"type": "message_stop"}));
    named_events(&events)
}
