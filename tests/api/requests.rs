use aloi_fake_host::FakeHost;
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;
use crate::support::ORDER;

#[tokio::test]
async fn a_bad_field_is_named() {
    let server = Server::on(&FakeHost::scripted([])).await;
    let cases = json!([
        ["input", null],
        ["input", " "],
        ["input", 3],
        ["colour", "red"],
        ["colour", null],
        ["name", "x"],
        ["metadata", [1]],
        ["max_corrections", 4],
        ["max_corrections", -1],
        ["max_turns", 0],
        ["timeout", "1"],
        ["timeout", 0],
        ["temperature", 2.5],
        ["output_mode", "direct"],
        ["output_mode", "other"],
        ["instructions", {}],
        ["webhook_url", "nowhere"],
        ["webhook_url", "http://10.0.0.1/"],
        ["model", "acme/unlisted"],
        ["model", "local/some/model"],
    ]);
    for case in cases.as_array().unwrap() {
        let (field, mut body) = (case[0].as_str().unwrap(), json!({"input": "x"}));
        body[field] = case[1].clone();
        server.post("/v1/runs", body).await.assert_error(400, "invalid_parameter", field);
    }
    for (query, param) in [
        ("limit=0", "limit"),
        ("limit=x", "limit"),
        ("cursor=x", "cursor"),
        ("status=lost", "status"),
        ("sort=1", "sort"),
    ] {
        server.get(&format!("/v1/runs?{query}")).await.assert_error(400, "invalid_parameter", param);
    }
    for wait in ["301", "-1", "NaN", "soon"] {
        server.post(&format!("/v1/runs?wait={wait}"), json!({"input": "x"})).await.assert_error(
            400,
            "invalid_parameter",
            "wait",
        );
    }
    server.post("/v1/runs", json!({"input": "x", "agent": "agt_gone"})).await.assert_error(404, "not_found", "agent");
}

#[tokio::test]
async fn the_frameworks_errors_have_the_envelope_too() {
    let server = Server::on(&FakeHost::scripted([])).await;
    for body in ["", "{", "[]", r#"{"input": "x"} x"#] {
        server.post("/v1/runs", body).await.assert_error(400, "invalid_json", Value::Null);
    }
    server.get("/v2/runs").await.assert_error(404, "not_found", Value::Null);
    server.get("/v1/runs/%ff%00").await.assert_error(404, "not_found", "run");
    server.send(Method::PUT, "/v1/runs", "").await.assert_error(405, "method_not_allowed", Value::Null);
    server.post("/v1/agents", " ".repeat((32 << 20) - 2) + "{}").await.data(201);
    server.post("/v1/agents", " ".repeat((32 << 20) - 1) + "{}").await.assert_error(
        413,
        "payload_too_large",
        Value::Null,
    );
}

#[tokio::test]
async fn validation_gives_what_check_prints() {
    let server = Server::on(&FakeHost::scripted([])).await;
    for text in [format!("```json\n{ORDER}\n```"), ORDER.replace("45000", "null"), "{".into()] {
        let printed = server.folder.pipe(&["check", "--schema", "order.json"], &text).json();
        assert_eq!(server.post("/v1/validate", json!({"schema": schema(), "text": text})).await.data(200), printed);
    }
    server.post("/v1/validate", json!({"schema": {}, "text": ""})).await.assert_error(
        400,
        "invalid_parameter",
        "schema",
    );
}
