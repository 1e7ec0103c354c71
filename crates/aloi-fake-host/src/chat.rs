//! Answers in the shape of Chat Completions.

use serde_json::{Value, json};

use crate::answer::pieces;
use crate::{Answer, Finish};

fn field(answer: &Answer) -> &'static str {
    if answer.finish == Finish::Refusal { "refusal" } else { "content" }
}

fn finish_reason(answer: &Answer) -> &'static str {
    match answer.finish {
        Finish::Stop | Finish::Refusal => "stop",
        Finish::Length => "length",
        Finish::Filtered => "content_filter",
    }
}

fn usage(answer: &Answer) -> Value {
    answer.usage.map_or(Value::Null, |[input, cached, output]| {
        json!({
            "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
            "prompt_tokens_details": {"cached_tokens": cached},
        })
    })
}

pub(crate) fn whole(answer: &Answer) -> Value {
    let mut message = json!({"role": "assistant", "content": null, "refusal": null});
    message[field(answer)] = answer.text.as_str().into();
    let calls = answer.calls().map(|(id, name, arguments)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}));
    message["tool_calls"] = calls.collect();
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason(answer)});
    json!({"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice], "usage": usage(answer)})
}

pub(crate) fn frames(answer: &Answer) -> Vec<String> {
    let delta =
        |delta: Value, reason: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
    let mut frames = vec![delta(json!({"role": "assistant"}), Value::Null)];
    frames.extend(answer.pieces().into_iter().map(|piece| delta(json!({field(answer): piece}), Value::Null)));
    frames.extend(answer.calls().next().map(|_| delta(json!({"reasoning_content": "sealed"}), Value::Null)));
    for (index, (id, name, arguments)) in answer.calls().enumerate() {
        let first = json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}});
        let rest = pieces(arguments).into_iter().map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        frames.extend([first].into_iter().chain(rest).map(|call| delta(json!({"tool_calls": [call]}), Value::Null)));
    }
    frames.push(delta(json!({}), finish_reason(answer).into()));
    frames.push(json!({"choices": [], "usage": usage(answer)}));
    frames.iter().map(|frame| format!("data: {frame}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
}
