use aloi_fake_host::{Answer, FakeHost};
use serde_json::{Value, json};

use crate::server::*;

#[tokio::test]
async fn probes_need_no_key_and_metrics_need_their_token() {
    let host = FakeHost::responding(obliging);
    let mut server = Server::on(&host).await;
    server.get("/metrics").await.assert_error(404, "not_found", Value::Null);
    server.restart_after("export ALOI_METRICS_TOKEN=0123").await;
    server.run(order(json!({}))).await;
    server.get("/metrics").await.assert_error(401, "unauthorized", Value::Null);
    server.client.key = "0123".into();
    for path in ["/healthz", "/readyz", "/openapi.json"] {
        assert_eq!(server.get(path).await.status, 200);
    }
    let metrics = server.get("/metrics").await.text;
    let lines =
        [r#"aloi_credits_total{model="acme/m1"} 240"#, r#"aloi_http_requests_total{route="/v1/runs",status="200"} 1"#];
    assert!(lines.iter().all(|line| metrics.contains(line)), "{metrics}");
}

#[tokio::test]
async fn logs_are_json_and_hold_no_key_prompt_or_output() {
    let host = FakeHost::scripted([
        Answer::text("secret"),
        Answer::text(r#"{"secret": 1}"#),
        Answer::error(400, "", "secret"),
    ]);
    let server = Server::configured(&host, "log_level = 'debug'", "").await;
    server.run(order(json!({"input": "secret", "instructions": "secret"}))).await;
    let log = server.log();
    assert!(log.contains("provider_error") && !log.contains("secret") && !log.contains(&server.key), "{log}");
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[tokio::test]
async fn a_database_has_one_server_and_one_first_key() {
    let mut server = Server::configured(&FakeHost::scripted([]), ON_SQLITE, "").await;
    server.folder.run(&["serve", "--listen", "127.0.0.1:0"]).assert_error(2, "another aloi server");
    server.restart().await;
    assert_eq!(std::fs::read(server.folder.path("stdout")).unwrap(), b"");
    server.get("/v1/account").await.data(200);
}

#[tokio::test]
async fn a_configuration_file_leads_to_its_database_from_any_folder() {
    let mut server = Server::on(&FakeHost::scripted([])).await;
    let (config, elsewhere) = (server.folder.path("aloi.toml"), crate::support::Folder::new());
    let key = elsewhere.run(&["keys", "create", "--account", "far", "--config", config.to_str().unwrap()]).stdout;
    server.client.key = key.trim().into();
    assert_eq!(server.get("/v1/account").await.data(200)["name"], "far");
}

#[tokio::test]
async fn retention_erases_ended_runs_and_batches_and_keeps_the_ledger() {
    let host = FakeHost::scripted([Answer::text("").after(FOREVER), Answer::text(ANSWER)]);
    let mut server = Server::configured(&host, "retention_days = 0.00002", "").await;
    let unfinished = server.start(json!({"input": "x"})).await;
    eventually(async || host.received().pop()).await;
    server.run(json!({"input": "x"})).await;
    server.post("/v1/batches", json!({"inputs": [{"input": "x"}]})).await.data(202);
    eventually(async || server.items("/v1/batches").await.is_empty().then_some(())).await;
    assert_eq!((server.items("/v1/runs").await, server.items("/v1/account/ledger").await.len()), (vec![unfinished], 2));
    server.kill();
    server
        .folder
        .command(env!("CARGO_BIN_EXE_aloi"))
        .arg("serve")
        .env("ALOI_RETENTION_DAYS", "0")
        .env("ALOI_LISTEN", "127.0.0.1:0")
        .output()
        .map(|ran| assert!(!ran.status.success()))
        .unwrap();
}
