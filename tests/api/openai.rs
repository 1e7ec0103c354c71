use aloi_fake_host::{Answer, FakeHost};
use serde_json::{Value, json};

use crate::server::*;
use crate::support::{ORDER, SENTENCE};

const DOOR: &str = "/openai/v1/chat/completions";

fn request(fields: Value) -> Value {
    let format = json!({"type": "json_schema", "json_schema": {"name": "order", "schema": schema(), "strict": true}});
    let mut body =
        json!({"model": "m1", "messages": [{"role": "user", "content": SENTENCE}], "response_format": format});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    body
}

#[tokio::test]
async fn a_completion_is_a_direct_run() {
    let host = FakeHost::scripted([Answer::text("{}"), Answer::text(format!("Here: {ORDER}"))]);
    let server = Server::on(&host).await;
    let messages = json!([
        {"role": "developer", "content": "Be exact."},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Hi", "refusal": null, "annotations": []},
        {"role": "user", "content": [{"type": "text", "text": SENTENCE}]},
    ]);
    let reply = server
        .post(DOOR, request(json!({"messages": messages, "temperature": 0.7, "n": 1, "user": "u1"})))
        .await
        .json();
    assert_eq!(json!([reply["choices"][0]["message"]["content"], reply["usage"]["total_tokens"]]), json!([ORDER, 240]));
    let sent = host.received().remove(0).body;
    let roles: Value = sent["messages"].as_array().unwrap().iter().map(|message| message["role"].clone()).collect();
    assert_eq!(json!([roles, sent["temperature"]]), json!([["system", "user", "assistant", "user"], 0.7]));
    let run = server.ended(&reply).await;
    assert_eq!(json!([run["output_mode"], run["metadata"]]), json!(["direct", {"user": "u1"}]));
}

#[tokio::test]
async fn a_stream_carries_the_json_whole() {
    let host = FakeHost::responding(obliging);
    let text = Server::on(&host).await.post(DOOR, request(json!({"stream": true}))).await.text;
    let events: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
    let first: Value = serde_json::from_str(events[0]).unwrap();
    assert_eq!((first["choices"][0]["delta"]["content"].as_str(), events.len(), events[2]), (Some(ORDER), 3, "[DONE]"));
}

#[tokio::test]
async fn what_cannot_be_honoured_is_refused_by_name() {
    let host = FakeHost::scripted([Answer::text("{}")]);
    let server = Server::on(&host).await;
    let cases = json!([
        [{"n": 2}, "n"], [{"seed": 1}, "seed"], [{"stop": "x"}, "stop"], [{"store": false}, "store"],
        [{"tools": [{"type": "function"}]}, "tools"], [{"top_p": 0.5}, "top_p"], [{"model": "other"}, "model"],
        [{"max_tokens": 0}, "max_completion_tokens"],
        [{"messages": [{"role": "assistant", "content": "x"}]}, "messages"],
        [{"messages": [{"role": "tool", "content": "x"}]}, "messages[0].role"],
        [{"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "messages[0].content"],
        [{"response_format": {"type": "json_schema", "json_schema": {"schema": {}}}}, "response_format.json_schema.schema"],
    ]);
    for case in cases.as_array().unwrap() {
        let reply = server.post(DOOR, request(case[0].clone())).await;
        reply.assert_error(400, "invalid_parameter", case[1].clone());
        assert_eq!(reply.json()["error"]["type"], "invalid_request_error");
    }
    assert!(host.received().is_empty());
    let failed = server.post(DOOR, request(json!({"stream": true}))).await;
    failed.assert_error(422, "output_invalid", Value::Null);
    assert_eq!(failed.headers["x-should-retry"], "false");
    assert_eq!(server.get("/openai/v1/embeddings").await.json()["error"]["type"], "invalid_request_error");
}
