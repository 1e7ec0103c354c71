use aloi_fake_host::{Answer, FakeHost};
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;
use crate::support::{ORDER, SENTENCE};

#[tokio::test]
async fn an_agents_run_carries_its_text_and_its_json() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    let agent = json!({"name": "Extracteur", "instructions": "Tu extrais la commande.", "output_schema": schema()});
    let agent = server.post("/v1/agents", agent).await.data(201);
    let run = server.ended(&server.start(json!({"agent": agent["id"], "input": SENTENCE})).await).await;
    let output = format!(r#"{{"json":{ORDER},"text":"{ANSWER}","files":[],"charts":[],"repairs":[]}}"#);
    assert_eq!(run["output"].to_string(), output);
    assert_eq!(
        json!([run["status"], run["output_schema"], run["error"], run["agent"]]),
        json!(["succeeded", true, null, agent["id"]])
    );
    assert_eq!(run["usage"], json!({"calls": 2, "input_tokens": 200, "output_tokens": 40, "credits": 240}));
    assert!(!run.to_string().contains("additionalProperties"));
    let [turn, format] = &host.received()[..] else { panic!("two calls were expected") };
    assert_eq!((&turn.body["model"], format.body.get("tools")), (&format.body["model"], None));
}

#[tokio::test]
async fn a_runs_schema_is_absent_null_or_its_own() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    let agent = server.post("/v1/agents", json!({"output_schema": schema()})).await.data(201);
    let run = |schema: Value| server.run(json!({"agent": agent["id"], "input": "x", "output_schema": schema}));
    let free = run(Value::Null).await;
    assert_eq!(
        json!([free["status"], free["output_schema"], free["output"]["json"], free["usage"]["calls"]]),
        json!(["succeeded", false, null, 1])
    );
    assert_eq!(run(json!({"type": "object", "required": ["other"]})).await["error"]["code"], "output_invalid");

    let patch = async |changes: Value| server.send(Method::PATCH, &path(&agent, ""), changes).await.data(200);
    assert_eq!(patch(json!({"name": "renamed", "temperature": 0.7})).await["output_schema"], schema());
    let changed = patch(json!({"output_schema": null})).await;
    assert_eq!(
        json!([changed["name"], changed["temperature"], changed["output_schema"]]),
        json!(["renamed", 0.7, null])
    );
    assert_eq!(server.get(&path(&agent, "")).await.data(200), changed);
    assert_eq!(server.run(json!({"agent": agent["id"], "input": "x"})).await["output_schema"], false);
    assert_eq!(host.received().last().unwrap().body["temperature"], 0.7);
}

#[tokio::test]
async fn a_run_is_frozen_at_its_creation() {
    let host = FakeHost::scripted([Answer::text("").after(FOREVER), Answer::text(ANSWER), Answer::text(ORDER)]);
    let server = Server::configured(&host, "", "max_concurrency = 1").await;
    let first = server.start(json!({"input": "takes the only slot"})).await;
    let agent = server.post("/v1/agents", json!({"output_schema": schema()})).await.data(201);
    let run = server.start(json!({"agent": agent["id"], "input": SENTENCE})).await;
    assert_eq!(json!([run["status"], run["started_at"]]), json!(["queued", null]));
    server.send(Method::PATCH, &path(&agent, ""), json!({"output_schema": null})).await.data(200);
    server.send(Method::DELETE, &path(&agent, ""), "").await.data(200);
    eventually(async || host.received().pop()).await;
    server.post(&path(&first, "/cancel"), "").await.data(200);
    assert_eq!(server.ended(&run).await["output"]["json"].to_string(), ORDER);
    let given = server.get(&path(&run, "/input")).await.data(200);
    assert_eq!(json!([given["input"], given["output_schema"]]), json!([SENTENCE, schema()]));
}

#[tokio::test]
async fn a_bad_schema_is_refused_at_creation() {
    let host = FakeHost::scripted([Answer::text("{}")]);
    let server = Server::on(&host).await;
    let sized = |bytes: usize| json!({"type": "object", "title": "é".repeat(100) + &"x".repeat(bytes - 228)});
    assert_eq!(sized(32_768).to_string().len(), 32_768);
    let refused = [
        json!({"type": "array"}),
        json!("object"),
        sized(32_769),
        json!({"type": "object", "properties": {"a": {"$ref": "https://example.org/a.json"}}}),
        json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}}),
        json!({"type": "object", "anyOf": [{"not": {"$ref": "#"}}]}),
    ];
    let agent = server.post("/v1/agents", "{}").await.data(201);
    for schema in refused {
        server.post("/v1/runs", order(json!({"output_schema": schema}))).await.assert_error(
            400,
            "invalid_parameter",
            "output_schema",
        );
        for (method, path) in [(Method::POST, "/v1/agents".into()), (Method::PATCH, path(&agent, ""))] {
            server.send(method, &path, json!({"output_schema": schema})).await.assert_error(
                400,
                "invalid_parameter",
                "output_schema",
            );
        }
    }
    assert!(host.received().is_empty());
    for schema in [sized(32_768), json!({"type": "object", "properties": {"children": {"items": {"$ref": "#"}}}})] {
        let indented = format!("{:#}", order(json!({"output_schema": schema})));
        assert_eq!(server.post("/v1/runs?wait=60", indented).await.data(200)["status"], "succeeded");
    }
}

#[tokio::test]
async fn output_is_refused_past_its_limit_and_never_cut() {
    let host = FakeHost::scripted([]);
    let server = Server::on(&host).await;
    for (characters, reason) in [(100_000, json!(null)), (100_001, json!("too_large"))] {
        host.script([Answer::text(json!({"a": "📦".repeat(characters - 8)}))]);
        let run = server.run(json!({"input": "x", "output_schema": {"type": "object"}, "output_mode": "direct"})).await;
        assert_eq!((&run["error"]["reason"], run["output"]["json"].is_null()), (&reason, !reason.is_null()));
    }
}

#[tokio::test]
async fn a_model_without_structured_output_is_refused_before_anything_is_spent() {
    let host = FakeHost::responding(obliging);
    let mut server = Server::on(&host).await;
    let flags: Value =
        server.items("/v1/models").await.iter().map(|model| json!([model["id"], model["structured_output"]])).collect();
    assert_eq!(flags, json!([["acme/m1", true], ["acme/dear", true], ["acme/plain", false]]));
    let (plain, with_schema) = (json!({"model": "acme/plain"}), json!({"output_schema": schema()}));
    let refused = |reply: Reply| reply.assert_error(422, "output_schema_unsupported", "model");
    refused(server.post("/v1/runs", order(plain.clone())).await);
    refused(server.post("/v1/agents", json!({"model": "acme/plain", "output_schema": schema()})).await);
    for (first, then) in [(&plain, &with_schema), (&with_schema, &plain)] {
        let agent = server.post("/v1/agents", first).await.data(201);
        refused(server.send(Method::PATCH, &path(&agent, ""), then).await);
    }
    server.restart_after("export ALOI_DEFAULT_MODEL=acme/plain").await;
    let agent = server.post("/v1/agents", with_schema).await.data(201);
    refused(server.post("/v1/runs", json!({"agent": agent["id"], "input": "x"})).await);
    assert!(host.received().is_empty());
    assert_eq!(
        server.run(json!({"agent": agent["id"], "input": "x", "output_schema": null})).await["status"],
        "succeeded"
    );
}

#[tokio::test]
async fn each_failure_keeps_the_answer_and_bills_what_was_served() {
    let host = FakeHost::scripted([]);
    let server = Server::on(&host).await;
    let unsupported = "'response_format' of type 'json_schema' is not supported with this model";
    let cases = [
        (Answer::text(r#"{"total": true}"#), "output_invalid", 3, 360),
        (Answer::error(400, "", "Invalid schema for response_format 'output'"), "output_schema_rejected", 2, 120),
        (Answer::error(400, "", unsupported), "output_schema_unsupported", 2, 120),
    ];
    for (answer, code, requests, credits) in cases {
        host.script([Answer::text(ANSWER), answer]);
        let run = server.run(order(json!({}))).await;
        let seen = json!([
            run["status"],
            run["error"]["code"],
            run["output"]["json"],
            run["output"]["text"],
            run["usage"]["credits"]
        ]);
        assert_eq!((seen, host.received().len()), (json!(["failed", code, null, ANSWER, credits]), requests));
    }
    assert_eq!(server.items("/v1/models").await[0]["structured_output"], false);
    server.post("/v1/runs", order(json!({}))).await.assert_error(422, "output_schema_unsupported", "model");
}

#[tokio::test]
async fn a_correction_is_one_more_step() {
    let host =
        FakeHost::scripted([Answer::text(ANSWER), Answer::text(ORDER.replace("shipped", "sent")), Answer::text(ORDER)]);
    let server = Server::on(&host).await;
    let run = server.run(order(json!({}))).await;
    let steps = server.items(&path(&run, "/steps")).await;
    let seen: Value =
        steps.iter().map(|step| json!([step["kind"], step["credits"], step["violations"][0]["path"]])).collect();
    assert_eq!(seen, json!([["turn", 120, null], ["format", 120, "/status"], ["correction", 120, null]]));
    assert_eq!((run["status"].as_str(), steps[2]["text"].as_str()), (Some("succeeded"), Some(ORDER)));
}

#[tokio::test]
async fn the_run_is_the_same_text_wherever_it_is_shown() {
    let json = r#"{"z":12345678901234567890123.10,"a":"\u0000📦","$serde_json::private::Number":"1","m":1E400}"#;
    let (host, receiver) = (
        FakeHost::scripted([Answer::text("nul \0 📦"), Answer::text(json)]),
        FakeHost::scripted([Answer::raw(204, "")]),
    );
    let server = Server::on(&host).await;
    let body = format!(
        r#"{{"input":"\u0000","output_schema":{{"type":"object"}},"metadata":{json},"webhook_url":"{}"}}"#,
        receiver.origin()
    );
    let run = server.post("/v1/runs", body).await.data(202);
    let shown = server.listen(&run, None).await.rest().await.pop().unwrap().data;
    assert!(
        shown.contains(&format!(r#""json":{json},"text":"nul \u0000 📦""#))
            && shown.contains(&format!(r#""metadata":{json}"#))
    );
    assert_eq!(server.get(&path(&run, "")).await.text, format!(r#"{{"data":{shown}}}"#));
    assert!(
        eventually(async || receiver.received().pop()).await.bytes.ends_with(format!(r#""data":{shown}}}"#).as_bytes())
    );
}
