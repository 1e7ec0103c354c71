use aloi_fake_host::{Answer, FakeHost, Received};
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;
use crate::support::ORDER;

fn batch(texts: impl IntoIterator<Item = impl ToString>, fields: Value) -> Value {
    let mut body = order(fields);
    body.as_object_mut().unwrap().remove("input");
    body["output_mode"] = "direct".into();
    body["inputs"] = texts
        .into_iter()
        .enumerate()
        .map(|(id, text)| json!({"id": format!("={id}"), "input": text.to_string()}))
        .collect();
    body
}

fn by_input(request: &Received) -> Answer {
    match request.body["messages"][1]["content"].as_str() {
        Some("hang") => Answer::text("").after(FOREVER),
        Some("bad") if request.body["model"] == "m1" => Answer::text(ORDER.replace("shipped", "lost")),
        _ => obliging(request),
    }
}

fn counts(batch: &Value) -> Value {
    ["queued", "running", "succeeded", "failed", "cancelled"]
        .iter()
        .map(|status| batch["counts"][status].clone())
        .collect()
}

#[tokio::test]
async fn a_batch_counts_groups_streams_and_retries() {
    let (host, receiver) = (FakeHost::responding(by_input), FakeHost::scripted([Answer::raw(200, "")]));
    let server = Server::on(&host).await;
    let created = server
        .post("/v1/batches", batch(["good", "bad", "good", "bad"], json!({"webhook_url": receiver.origin()})))
        .await;
    let ended = server.ended(&created.data(202)).await;
    assert_eq!(
        json!([ended["status"], counts(&ended), ended["usage"]["credits"]]),
        json!(["finished", [0, 0, 2, 2, 0], 720])
    );
    assert_eq!(
        ended["failures"],
        json!([{"code": "output_invalid", "reason": "violations", "path": "/status", "keyword": "enum", "count": 2}])
    );
    let told = eventually(async || receiver.received().pop()).await.body;
    assert_eq!((&told["type"], &told["data"], receiver.received().len()), (&json!("batch.finished"), &ended, 1));
    let lines: Vec<Value> =
        server.get(&path(&ended, "/results")).await.text.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        json!([lines.len(), lines[0]["json"].to_string(), lines[3]["id"], lines[3]["error"]["code"]]),
        json!([4, ORDER, "=3", "output_invalid"])
    );
    let table = server.get(&path(&ended, "/results?format=csv")).await.text;
    assert!(
        table.starts_with("id,order_id,status,total,error,credits\n'=0,CMD-9912,shipped,45000,,120\n'=1,,,,"),
        "{table}"
    );
    let failed = server.items(&format!("/v1/runs?status=failed&batch={}", ended["id"].as_str().unwrap())).await;
    assert_eq!((failed.len(), &server.get(&path(&failed[0], "/input")).await.data(200)["input"]), (2, &json!("bad")));
    let retried =
        server.ended(&server.post(&path(&ended, "/retry"), json!({"model": "acme/dear"})).await.data(202)).await;
    assert_eq!(json!([counts(&retried), retried["retry_of"]]), json!([[0, 0, 2, 0, 0], ended["id"]]));
    assert!(server.get(&path(&retried, "/results")).await.text.starts_with(r#"{"id":"=1""#));
    server.post(&path(&retried, "/retry"), "").await.assert_error(409, "conflict", "batch");
}

#[tokio::test]
async fn a_spent_budget_or_a_refused_key_leaves_the_rest_unspent() {
    let host = FakeHost::responding(obliging);
    let server = Server::configured(&host, "", "max_concurrency = 8").await;
    let ended =
        server.ended(&server.post("/v1/batches", batch(0..1200, json!({"max_credits": 1000}))).await.data(202)).await;
    assert_eq!(
        json!([counts(&ended), ended["failures"][0]["code"], ended["failures"][0]["count"]]),
        json!([[0, 0, 9, 1191, 0], "budget_exceeded", 1191])
    );
    assert_eq!(server.get(&path(&ended, "/results")).await.text.lines().count(), 1200);
    host.script([Answer::error(401, "", "who")]);
    let ended = server.ended(&server.post(&path(&ended, "/retry"), json!({"max_credits": null})).await.data(202)).await;
    assert_eq!(json!([ended["status"], ended["error"]["code"]]), json!(["finished", "provider_error"]));
    assert!(host.received().len() <= 6);
}

#[tokio::test]
async fn batches_leave_room_for_single_runs_and_can_be_cancelled() {
    let host = FakeHost::responding(by_input);
    let server = Server::configured(&host, "", "max_concurrency = 4").await;
    let create = async || server.post("/v1/batches", batch(["hang"; 50], json!({}))).await.data(202);
    let batches = [create().await, create().await];
    eventually(async || host.received().get(2).cloned()).await;
    for client in [server.client.clone(), server.account("other")] {
        assert_eq!(client.run(order(json!({}))).await["status"], "succeeded");
    }
    server.post(&path(&batches[0], "/retry"), "{}").await.assert_error(409, "conflict", "batch");
    for batch in batches {
        let cancelled = server.post(&path(&batch, "/cancel"), "").await.data(200);
        assert_eq!(json!([cancelled["status"], counts(&cancelled)]), json!(["cancelled", [0, 0, 0, 0, 50]]));
    }
}

#[tokio::test]
async fn a_batch_survives_a_kill_and_its_key_makes_one() {
    let host = FakeHost::responding(obliging);
    let mut server = Server::configured(&host, "", "max_concurrency = 8").await;
    let send = async |client: &Client| {
        Reply::to(
            client
                .request(Method::POST, "/v1/batches")
                .header("idempotency-key", "k")
                .body(batch(0..1100, json!({})).to_string()),
        )
        .await
        .data(202)
    };
    let (first, second) = tokio::join!(send(&server), send(&server));
    server.restart().await;
    assert_eq!([&second["id"], &send(&server).await["id"]], [&first["id"]; 2]);
    let ended = server.ended(&first).await;
    assert_eq!(json!([counts(&ended), ended["usage"]["credits"]]), json!([[0, 0, 1100, 0, 0], 132_000]));
    assert_eq!(server.all_pages("/v1/runs?limit=100").await.len(), 1100);
}

#[tokio::test]
async fn bad_inputs_are_refused() {
    let server = Server::on(&FakeHost::scripted([])).await;
    let twice = json!([{"id": 1, "input": "a"}, {"id": "1", "input": "b"}]);
    for inputs in [
        json!([]),
        json!(["a"]),
        json!([{"input": " "}]),
        json!([{"id": {}, "input": "a"}]),
        twice,
        vec![json!({"input": "a"}); 50_001].into(),
    ] {
        server.post("/v1/batches", json!({"inputs": inputs})).await.assert_error(400, "invalid_parameter", "inputs");
    }
}
