//! Reaching PostgreSQL, and moving to it. These run under `pg_virtualenv`.

use aloi_fake_host::{Answer, FakeHost};
use serde_json::json;

use crate::server::*;
use crate::support::{Folder, ORDER};

pub fn control(arguments: &[&str]) {
    let version = std::env::var("PGVERSION").unwrap();
    assert!(
        std::process::Command::new("pg_ctlcluster")
            .args([&version, "regress"])
            .args(arguments)
            .status()
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn nodes_that_start_together_migrate_once_and_print_one_key() {
    let url = new_postgres();
    let start = || Server::in_folder(Folder::new().variable("ALOI_DATABASE", &url));
    let nodes = futures_util::future::join_all([start(), start(), start()]).await;
    assert_eq!(nodes.iter().filter(|node| !node.key.is_empty()).count(), 1);
}

#[test]
fn tls_is_verified_when_asked_and_no_error_shows_the_password() {
    let (url, password) = (new_postgres(), std::env::var("PGPASSWORD").unwrap());
    let list =
        |options: &str| Folder::new().variable("ALOI_DATABASE", format!("{url}?{options}")).run(&["keys", "list"]);
    assert_eq!((list("sslmode=require").status, list("sslmode=disable").status), (0, 0));
    // The server's certificate is its own.
    let refused = list("sslmode=verify-full&sslrootcert=/dev/null");
    refused.assert_error(2, "certificate");
    assert!(!refused.stderr.contains(&password));
}

#[tokio::test]
async fn a_copy_gives_the_same_answer_to_every_get() {
    let turn = Answer::text("nul \0").call("create_file", json!({"name": "a.txt", "content": "é\0"}));
    let (host, receiver) = (
        FakeHost::scripted([turn, Answer::text(ANSWER), Answer::text(ORDER)]),
        FakeHost::scripted([Answer::raw(200, "")]),
    );
    let mut server = Server::configured(&host, ON_SQLITE, "").await;
    server.grant(100_000);
    let agent = server
        .post("/v1/agents", json!({"tools": [{"type": "files"}], "webhook_url": receiver.origin()}))
        .await
        .data(201);
    let run = server.run(order(json!({"agent": agent["id"]}))).await;
    let batch = json!({"inputs": vec![json!({"input": "x"}); 450], "max_credits": 500});
    let batch = server.ended(&server.post("/v1/batches", batch).await.data(202)).await;
    eventually(async || server.items(&path(&run, "/deliveries")).await.pop()).await;
    let mut routes = Vec::from(
        ["agents", "runs?limit=100", "batches", "account", "account/ledger", "usage"]
            .map(|route| format!("/v1/{route}")),
    );
    routes.extend(["", "/steps", "/input", "/events", "/deliveries"].map(|rest| path(&run, rest)));
    routes.extend([path(&batch, "/results"), run["output"]["files"][0]["url"].as_str().unwrap().into()]);
    let answers = async |server: &Server| {
        futures_util::future::join_all(routes.iter().map(async |route| server.get(route).await.text)).await
    };
    let (before, url) = (answers(&server).await, new_postgres());
    let copy = |server: &Server, from: &str, to: &str| server.folder.run(&["db", "copy", "--from", from, "--to", to]);
    copy(&server, "sqlite://aloi.db", &url).assert_error(2, "stop it first");
    server.kill();
    assert_eq!(copy(&server, "sqlite://aloi.db", &url).status, 0);
    copy(&server, "sqlite://aloi.db", &url).assert_error(2, "empty database");
    assert_eq!(copy(&server, &url, "sqlite://back.db").status, 0);
    for database in [&url, "sqlite://back.db"] {
        server.restart_after(&format!("export ALOI_DATABASE={database}")).await;
        assert_eq!(answers(&server).await, before);
    }
}
