use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use aloi_fake_host::{Answer, FakeHost, Received};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::server::*;

fn is_turn_of(request: &Received, input: &Value) -> bool {
    request.body["messages"][0]["content"] == *input
}

#[tokio::test(flavor = "multi_thread")]
async fn five_kills_under_load_lose_and_repeat_nothing() {
    let (mut delays, mut pauses) = (fastrand::Rng::with_seed(1), fastrand::Rng::with_seed(2));
    let host = FakeHost::responding(move |request| obliging(request).after(Duration::from_millis(delays.u64(..600))));
    let receiver = FakeHost::scripted([Answer::raw(200, "").after(Duration::from_millis(50))]);
    let mut server = Server::on(&host).await;
    server.grant(1_000_000);
    let (mut accepted, mut finished_turns) = (Vec::new(), Vec::new());
    for round in 0..5 {
        let body = |number| {
            let input = format!("order {round}-{number}");
            order(json!({"input": input, "metadata": {"input": input}, "webhook_url": receiver.origin()}))
        };
        accepted.extend(join_all((0..60).map(|number| server.start(body(number)))).await);
        tokio::time::sleep(Duration::from_millis(pauses.u64(100..500))).await;
        for run in server.all_pages("/v1/runs?limit=100").await.into_iter().filter(|run| run["usage"]["calls"] != 0) {
            finished_turns.push((run["metadata"]["input"].clone(), host.received().len()));
        }
        // These are cut off at any point of their creation.
        let racing = (60..80)
            .map(|number| server.request(reqwest::Method::POST, "/v1/runs").body(body(number).to_string()).send());
        let racing = tokio::spawn(join_all(racing));
        tokio::time::sleep(Duration::from_millis(pauses.u64(..15))).await;
        server.restart().await;
        for response in racing.await.unwrap().into_iter().flatten() {
            accepted
                .extend(response.text().await.map(|text| serde_json::from_str::<Value>(&text).unwrap()["data"].take()));
        }
    }
    let stored = server.all_pages("/v1/runs?limit=100").await;
    for run in accepted.iter().chain(&stored) {
        let run = server.ended(run).await;
        assert_eq!(json!([run["status"], run["usage"]["credits"]]), json!(["succeeded", 240]));
    }
    let requests = host.received();
    assert!(!finished_turns.is_empty() && requests.len() > 2 * stored.len(), "no kill met a call in flight");
    for (input, seen_at) in finished_turns {
        assert!(!requests[seen_at..].iter().any(|request| is_turn_of(request, &input)), "{input} was done again");
    }
    let ledger = server.all_pages("/v1/account/ledger?limit=100").await;
    let (sum, balance) = (
        ledger.iter().map(|entry| entry["credits"].as_i64().unwrap()).sum::<i64>(),
        1_000_000 - 240 * stored.len() as i64,
    );
    assert_eq!((sum, &server.get("/v1/account").await.data(200)["balance"]), (balance, &json!(balance)));
    let told =
        || receiver.received().iter().map(|request| request.body["data"]["id"].to_string()).collect::<HashSet<_>>();
    eventually(async || (told().len() == stored.len()).then_some(())).await;
}

#[tokio::test]
async fn a_stop_lets_short_runs_end_and_keeps_long_ones() {
    let pause = |seconds| Answer::text(ANSWER).after(Duration::from_secs_f64(seconds));
    let host = FakeHost::scripted([pause(3600.0), pause(0.3), pause(0.0)]);
    let mut server = Server::configured(&host, "shutdown_grace = 2", "").await;
    let long = server.start(json!({"input": "long"})).await;
    eventually(async || host.received().pop()).await;
    let client = server.client.clone();
    let short = tokio::spawn(async move { client.run(json!({"input": "short"})).await });
    eventually(async || host.received().get(1).cloned()).await;
    assert_eq!(server.terminate().await, Some(0));
    assert_eq!(short.await.unwrap()["status"], "succeeded");
    server.restart().await;
    assert_eq!((&server.ended(&long).await["status"], host.received().len()), (&json!("succeeded"), 3));
}

#[tokio::test]
async fn a_run_that_keeps_killing_its_server_is_given_up_alone() {
    let kills = Arc::new(AtomicUsize::new(0));
    let so_far = Arc::clone(&kills);
    // The bystander is in flight at the first six kills too.
    let host =
        FakeHost::responding(move |request| match is_turn_of(request, &json!("guilty")) || so_far.load(Relaxed) < 6 {
            true => Answer::text("").after(FOREVER),
            false => Answer::text(ANSWER),
        });
    let mut server = Server::on(&host).await;
    let (guilty, bystander) =
        (server.start(json!({"input": "guilty"})).await, server.start(json!({"input": "bystander"})).await);
    for tries in 1..=8 {
        let seen = || host.received().iter().filter(|request| is_turn_of(request, &json!("guilty"))).count();
        eventually(async || (seen() == tries).then_some(())).await;
        server.kill();
        kills.store(tries, Relaxed);
        server.restart().await;
    }
    assert_eq!(server.ended(&guilty).await["error"]["code"], "internal_error");
    assert_eq!(server.ended(&bystander).await["status"], "succeeded");
}

#[tokio::test]
async fn a_full_disk_refuses_new_runs_and_loses_no_accepted_one() {
    let host = FakeHost::responding(|request| obliging(request).after(Duration::from_millis(200)));
    let mut server = Server::configured(&host, ON_SQLITE, "").await;
    // Past this size, in blocks of 512 bytes, a write fails as it does on a full disk.
    server.restart_after("trap '' XFSZ; ulimit -f 2000").await;
    let mut accepted = Vec::new();
    let refusal = loop {
        match server.post("/v1/runs", order(json!({}))).await {
            reply if reply.status == 202 => accepted.push(reply.data(202)),
            reply => break reply,
        }
    };
    refusal.assert_error(503, "unavailable", Value::Null);
    eventually(async || (server.get("/readyz").await.status == 503).then_some(())).await;
    server.get(&path(&accepted[0], "")).await.data(200);
    server.restart().await;
    for run in &accepted {
        assert_eq!(server.ended(run).await["usage"]["credits"], 240);
    }
    assert_eq!(server.all_pages("/v1/runs?limit=100").await.len(), accepted.len());
}
