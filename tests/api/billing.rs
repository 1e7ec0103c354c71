use aloi_fake_host::{Answer, FakeHost};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::server::*;

#[tokio::test]
async fn a_first_grant_does_not_charge_earlier_use() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    server.run(json!({"input": "x"})).await;
    assert_eq!(server.get("/v1/account").await.data(200)["balance"], Value::Null);
    server.grant(1000);
    server.run(order(json!({"model": "acme/dear"}))).await;
    assert_eq!(server.get("/v1/account").await.data(200)["balance"], 618);
    let ledger: Value = server
        .all_pages("/v1/account/ledger?limit=2")
        .await
        .iter()
        .map(|entry| json!([entry["kind"], entry["credits"]]))
        .collect();
    assert_eq!(ledger, json!([["debit", -191], ["debit", -191], ["grant", 1000], ["waiver", 120], ["debit", -120]]));
    let usage = server.items("/v1/usage").await;
    let credits = |model: &str| {
        usage.iter().filter(|day| day["model"] == model).map(|day| day["credits"].as_i64().unwrap()).sum::<i64>()
    };
    assert_eq!(
        (credits("acme/dear"), credits("acme/m1"), server.items("/v1/usage?to=2001-01-01").await.len()),
        (382, 120, 0)
    );
}

#[tokio::test]
async fn at_zero_no_further_call_starts() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    server.grant(100);
    let run = server.run(order(json!({}))).await;
    assert_eq!(json!([run["error"]["code"], run["output"]["text"]]), json!(["insufficient_credits", ANSWER]));
    assert_eq!(server.get("/v1/account").await.data(200)["balance"], -20);
    server.post("/v1/runs", order(json!({}))).await.assert_error(402, "insufficient_credits", Value::Null);
}

#[tokio::test]
async fn a_crowd_of_runs_overdraws_by_one_call_at_most() {
    let host = FakeHost::responding(|request| obliging(request).after(std::time::Duration::from_millis(50)));
    let server = Server::on(&host).await;
    server.grant(1000);
    join_all((0..50).map(|_| server.post("/v1/runs?wait=60", json!({"input": "x"})))).await;
    assert_eq!((host.received().len(), &server.get("/v1/account").await.data(200)["balance"]), (9, &json!(-80)));
}

#[tokio::test]
async fn stats_count_what_the_filters_find() {
    let lost = Answer::text(r#"{"order_id": 1, "status": "lost", "total": 1}"#);
    let host = FakeHost::scripted([Answer::text("yes"), lost.clone(), lost, Answer::error(400, "bad", "no")]);
    let server = Server::on(&host).await;
    for body in
        [json!({"input": "x"}), order(json!({"output_mode": "direct"})), json!({"input": "x", "model": "acme/dear"})]
    {
        server.run(body).await;
    }
    let days = server.items("/v1/stats").await;
    let sum = |name: &str| days.iter().map(|day| day[name].as_i64().unwrap()).sum::<i64>();
    assert_eq!(["succeeded", "failed", "cancelled", "corrections", "credits"].map(sum), [1, 2, 0, 1, 360]);
    assert!(server.items("/v1/usage").await.iter().all(|day| day["model"] == "acme/m1"));
    for (filter, count) in [
        ("error_reason=violations", 1),
        ("error_path=/status&error_keyword=enum", 1),
        ("error_path=/order_id&error_keyword=enum", 0),
        ("error_path=/stat", 0),
    ] {
        assert_eq!(server.items(&format!("/v1/runs?{filter}")).await.len(), count, "{filter}");
    }
}
