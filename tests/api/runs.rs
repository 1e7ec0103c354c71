use aloi_fake_host::{Answer, FakeHost};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;

fn hanging_on(word: &'static str) -> FakeHost {
    FakeHost::responding(move |request| match request.body.to_string().contains(word) {
        true => Answer::text("").after(FOREVER),
        false => obliging(request),
    })
}

#[tokio::test]
async fn the_first_ending_is_final() {
    let host = hanging_on("hang");
    let server = Server::configured(&host, "", "max_concurrency = 1").await;
    let running = server.post("/v1/runs?wait=0.05", json!({"input": "hang"})).await.data(202);
    let queued = server.start(json!({"input": "hang"})).await;
    server.send(Method::DELETE, &path(&running, ""), "").await.assert_error(409, "conflict", "run");
    for (run, started) in [(queued, false), (running, true)] {
        let cancelled = server.post(&path(&run, "/cancel"), "").await.data(200);
        assert_eq!(
            json!([cancelled["status"], cancelled["usage"]["credits"], cancelled["started_at"].is_string()]),
            json!(["cancelled", 0, started])
        );
        assert_eq!(server.post(&path(&run, "/cancel"), "").await.data(200), cancelled);
    }
    let succeeded = server.run(json!({"input": "x"})).await;
    assert_eq!(server.post(&path(&succeeded, "/cancel"), "").await.data(200), succeeded);
    assert_eq!(server.run(json!({"input": "hang", "timeout": 0.05})).await["error"]["code"], "run_timeout");
}

#[tokio::test]
async fn a_dropped_connection_does_not_stop_the_run() {
    let host = FakeHost::scripted([Answer::text(ANSWER).after(std::time::Duration::from_millis(300))]);
    let server = Server::on(&host).await;
    tokio::select! {
        _ = server.post("/v1/runs?wait=60", json!({"input": "x"})) => {}
        _ = eventually(async || host.received().pop()) => {}
    }
    assert_eq!(server.ended(&server.items("/v1/runs").await[0]).await["status"], "succeeded");
}

#[tokio::test]
async fn a_key_and_a_body_make_one_run() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    let send = async |client: &Client, body: String| {
        Reply::to(client.request(Method::POST, "/v1/runs?wait=60").header("idempotency-key", "k").body(body)).await
    };
    server.grant(1);
    let agent = server.post("/v1/agents", "{}").await.data(201);
    let body = json!({"input": "x", "agent": agent["id"]});
    let runs = join_all((0..10).map(|_| send(&server, body.to_string()))).await;
    let run = runs[0].data(200);
    assert!(runs.iter().all(|other| other.data(200) == run) && host.received().len() == 1);
    server.send(Method::DELETE, &path(&agent, ""), "").await.data(200);
    assert_eq!(send(&server, format!("{body:#}")).await.data(200), run);
    let other = json!({"input": "y"}).to_string();
    send(&server, other.clone()).await.assert_error(409, "conflict", "Idempotency-Key");
    assert_ne!(send(&server.account("other"), other).await.data(200)["id"], run["id"]);
    server.send(Method::DELETE, &path(&run, ""), "").await.data(200);
    send(&server, body.to_string()).await.assert_error(409, "conflict", "Idempotency-Key");
}

#[tokio::test]
async fn lists_are_newest_first_and_filtered() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    let agent =
        server.post("/v1/agents", json!({"output_schema": {"type": "object", "required": ["never"]}})).await.data(201);
    let mut runs = Vec::new();
    for number in 0..7 {
        runs.insert(
            0,
            server.run(json!({"input": "x", "agent": if number % 2 == 0 { &Value::Null } else { &agent["id"] }})).await,
        );
    }
    assert_eq!(server.all_pages("/v1/runs?limit=3").await, runs);
    runs.retain(|run| run["status"] == "failed");
    for filter in ["status=failed", "error_code=output_invalid", &format!("agent={}", agent["id"].as_str().unwrap())] {
        assert_eq!(server.all_pages(&format!("/v1/runs?limit=1&{filter}")).await, runs);
    }
    assert_eq!((runs.len(), server.all_pages("/v1/agents?limit=1").await), (3, vec![agent]));
}

#[tokio::test]
async fn a_deleted_run_leaves_only_its_ledger_lines() {
    let host = FakeHost::scripted([Answer::text("an answer in confidence")]);
    let server = Server::configured(&host, ON_SQLITE, "").await;
    let run =
        server.run(json!({"input": "an input in confidence ".repeat(1000), "metadata": {"a": "in confidence"}})).await;
    let on_disk = || {
        let files = ["aloi.db", "aloi.db-wal"].map(|name| std::fs::read(server.folder.path(name)).unwrap());
        String::from_utf8_lossy(&files.concat()).contains("in confidence")
    };
    assert!(on_disk());
    server.send(Method::DELETE, &path(&run, ""), "").await.data(200);
    assert!(!on_disk());
    server.get(&path(&run, "/steps")).await.assert_error(404, "not_found", "run");
    assert_eq!(server.items("/v1/account/ledger").await[0]["run"], run["id"]);
}

#[tokio::test]
async fn one_accounts_queue_does_not_hold_up_another() {
    let host = hanging_on("hang");
    let server = Server::configured(&host, "", "max_concurrency = 2").await;
    let mut flood = Vec::new();
    for _ in 0..30 {
        flood.push(server.start(json!({"input": "hang"})).await);
    }
    let other = server.account("other");
    let single = other.start(json!({"input": "x"})).await;
    server.post(&path(&flood[0], "/cancel"), "").await.data(200);
    server.post(&path(&flood[1], "/cancel"), "").await.data(200);
    assert_eq!(other.ended(&single).await["status"], "succeeded");
}
