//! Two nodes on a real PostgreSQL.

use std::collections::HashSet;
use std::time::Duration;

use aloi_fake_host::{Answer, FakeHost};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use crate::postgres::control;
use crate::server::*;

const GRANT: i64 = 10_000_000;

async fn pair(host: &FakeHost) -> (Server, Server) {
    let one = Server::configured(host, &format!("database = '{}'\nlease = 3", new_postgres()), "").await;
    one.grant(GRANT as u64);
    let other = one.sibling().await;
    (one, other)
}

fn slow_host() -> FakeHost {
    let mut delays = fastrand::Rng::with_seed(1);
    FakeHost::responding(move |request| obliging(request).after(Duration::from_millis(delays.u64(..1500))))
}

async fn load(nodes: [&Server; 2], count: usize, body: &Value) -> Vec<Value> {
    stream::iter(0..count).map(|number| nodes[number % 2].start(body.clone())).buffer_unordered(64).collect().await
}

/// Each run succeeds with its two calls, and is billed once for each.
async fn assert_whole(node: &Server, runs: &[Value]) {
    for run in runs {
        assert_eq!(
            json!([node.ended(run).await["status"], node.items(&path(run, "/steps")).await.len()]),
            json!(["succeeded", 2])
        );
    }
    assert_books(node, 240 * runs.len() as i64).await;
}

async fn assert_books(node: &Server, spent: i64) {
    let sum: i64 = node
        .all_pages("/v1/account/ledger?limit=100")
        .await
        .iter()
        .map(|entry| entry["credits"].as_i64().unwrap())
        .sum();
    assert_eq!(
        (sum, node.get("/v1/account").await.data(200)["balance"].as_i64()),
        (GRANT - spent, Some(GRANT - spent))
    );
}

#[tokio::test]
async fn a_dead_nodes_runs_and_webhooks_go_to_the_other() {
    let (host, receiver) = (slow_host(), FakeHost::scripted([Answer::raw(200, "").after(Duration::from_millis(200))]));
    let (mut one, other) = pair(&host).await;
    let runs = load([&one, &other], 300, &order(json!({"webhook_url": receiver.origin()}))).await;
    eventually(async || receiver.received().pop()).await;
    one.kill();
    assert_whole(&other, &runs).await;
    let told =
        || receiver.received().iter().map(|request| request.body["data"]["id"].to_string()).collect::<HashSet<_>>();
    eventually(async || (told().len() == runs.len()).then_some(())).await;
}

#[tokio::test]
async fn a_node_that_wakes_past_its_lease_writes_nothing_stale() {
    let host = slow_host();
    let (one, other) = pair(&host).await;
    let runs = load([&one, &one], 100, &order(json!({}))).await;
    one.signal("STOP");
    assert_whole(&other, &runs).await;
    let before = other.all_pages("/v1/runs?limit=100").await;
    one.signal("CONT");
    eventually(async || (one.get("/readyz").await.status == 200).then_some(())).await;
    let later = one.run(order(json!({}))).await;
    assert_eq!(other.all_pages("/v1/runs?limit=100").await[1..], before);
    assert_whole(&one, &[runs, vec![later]].concat()).await;
}

#[tokio::test]
async fn nothing_is_lost_while_the_database_is_away() {
    let host = slow_host();
    let (one, other) = pair(&host).await;
    let runs = load([&one, &other], 200, &order(json!({}))).await;
    control(&["stop", "--mode", "immediate"]);
    let (readiness, refusal) = (one.get("/readyz").await, other.post("/v1/runs", order(json!({}))).await);
    tokio::time::sleep(Duration::from_secs(4)).await;
    control(&["start"]);
    [readiness, refusal].iter().for_each(|reply| reply.assert_error(503, "unavailable", Value::Null));
    assert_whole(&one, &runs).await;
}

#[tokio::test]
async fn any_node_can_be_asked_about_a_run() {
    let text = "Déjà vu 📦, and more. ".repeat(9999);
    let service = FakeHost::scripted([Answer::raw(200, "found")]);
    let host = FakeHost::scripted([looking_up(&["a"]), Answer::text(&text).paced(Duration::from_millis(5))]);
    let (one, other) = pair(&host).await;
    let run = one.start(json!({"input": "x", "tools": [lookup(&service)]})).await;
    let (mut afar, mut events) = (other.listen(&run, None).await, Vec::new());
    while text_of(&events).len() < 3000 {
        events.push(afar.next().await.unwrap());
    }
    assert!(text.starts_with(&text_of(&events)) && events.iter().any(|event| event.name == "tool.result"));
    let cancelled = other.post(&path(&run, "/cancel"), "").await.data(200);
    events.extend(afar.rest().await);
    assert_eq!(json!([cancelled["status"], cancelled["output"]["text"]]), json!(["cancelled", text_of(&events)]));

    host.script([Answer::error(400, "", "JSON mode is not enabled for m1")]);
    one.run(order(json!({"output_mode": "direct"}))).await;
    eventually(async || (other.items("/v1/models").await[0]["structured_output"] == false).then_some(())).await;
    assert_eq!(one.folder.run(&["keys", "revoke", &one.key]).status, 0);
    assert_eq!(other.post("/v1/runs", json!({"input": "x"})).await.status, 401);
}

#[tokio::test]
async fn one_key_makes_one_run_and_the_books_add_up() {
    let host = FakeHost::responding(obliging);
    let (one, other) = pair(&host).await;
    let body = order(json!({"output_mode": "direct"}));
    for key in 0..50 {
        let send = |node: &Server| {
            Reply::to(node.request(Method::POST, "/v1/runs").header("idempotency-key", key).body(body.to_string()))
        };
        let (first, second) = tokio::join!(send(&one), send(&other));
        assert_eq!(first.data(202)["id"], second.data(202)["id"]);
    }
    let batch = one.post("/v1/batches", json!({"inputs": vec![json!({"input": "x"}); 1000]})).await.data(202);
    load([&one, &other], 10_000, &body).await;
    assert_eq!(other.ended(&batch).await["counts"]["succeeded"], 1000);
    eventually(async || {
        (one.items("/v1/usage").await.iter().map(|day| day["calls"].as_i64().unwrap()).sum::<i64>() >= 11_050)
            .then_some(())
    })
    .await;
    assert_books(&other, 120 * 11_050).await;
}
