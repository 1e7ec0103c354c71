use std::os::unix::fs::PermissionsExt;

use aloi_fake_host::{Answer, FakeHost};
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;

#[tokio::test]
async fn no_route_shows_one_accounts_object_to_another() {
    let host = FakeHost::scripted([
        Answer::text("").call("create_file", json!({"name": "a", "content": "b"})),
        Answer::text(""),
    ]);
    let server = Server::on(&host).await;
    let agent = server.post("/v1/agents", "{}").await.data(201);
    let (run, other) = (server.run(json!({"input": "x", "tools": [{"type": "files"}]})).await, server.account("other"));
    let batch = server.post("/v1/batches", json!({"inputs": [{"input": "x"}]})).await.data(202);
    let (document, mut tried) = (server.get("/openapi.json").await.json(), 0);
    for (route, operations) in
        document["paths"].as_object().unwrap().iter().filter(|(route, _)| route.starts_with("/v1"))
    {
        let path = route
            .replace("{run}", run["id"].as_str().unwrap())
            .replace("{agent}", agent["id"].as_str().unwrap())
            .replace("{batch}", batch["id"].as_str().unwrap())
            .replace("{file}", run["output"]["files"][0]["id"].as_str().unwrap());
        for method in operations.as_object().unwrap().keys().map(|name| name.to_uppercase().parse::<Method>().unwrap())
        {
            let mut stranger = other.clone();
            stranger.key.pop();
            stranger.send(method.clone(), &path, "{}").await.assert_error(401, "unauthorized", Value::Null);
            if path != *route {
                assert_eq!(other.send(method, &path, "{}").await.status, 404, "{route}");
                tried += 1;
            }
        }
    }
    assert!(tried >= 10);
    for list in ["/v1/runs", "/v1/batches", "/v1/agents", "/v1/account/ledger", "/v1/usage"] {
        assert_eq!((other.items(list).await.len(), server.items(list).await.is_empty()), (0, false));
    }
    other.post("/v1/runs", json!({"input": "x", "agent": agent["id"]})).await.assert_error(404, "not_found", "agent");
}

#[tokio::test]
async fn a_key_is_revoked_at_once() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    for body in [json!({"input": "x"}), json!({})] {
        let second = server.account("default");
        second.run(json!({"input": "x"})).await;
        assert_eq!(server.folder.run(&["keys", "revoke", &second.key]).status, 0);
        second.post("/v1/runs", body).await.assert_error(401, "unauthorized", Value::Null);
        second.get("/v1/account").await.assert_error(401, "unauthorized", Value::Null);
    }
    assert_eq!(server.get("/v1/account").await.data(200)["name"], "default");
    let listed = server.folder.run(&["keys", "list"]).stdout;
    assert!(listed.matches("revoked").count() == 2 && !listed.contains(&server.key), "{listed}");
}

#[tokio::test]
async fn the_database_file_is_private_and_holds_no_key() {
    let server = Server::configured(&FakeHost::scripted([]), ON_SQLITE, "").await;
    for file in ["aloi.db", "aloi.db-wal"].map(|name| server.folder.path(name)) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(&server.key));
    }
}

#[tokio::test]
async fn the_rate_limit_is_for_each_account() {
    let server = Server::configured(&FakeHost::scripted([]), "requests_per_second = 2", "").await;
    let refused = eventually(async || Some(server.get("/v1/models").await).filter(|reply| reply.status != 200)).await;
    refused.assert_error(429, "rate_limited", Value::Null);
    assert_eq!(refused.headers["retry-after"], "1");
    server.account("other").get("/v1/models").await.data(200);
}
