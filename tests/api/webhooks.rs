use aloi_fake_host::{Answer, FakeHost};
use aloi_runtime::Signed;
use serde_json::{Value, json};

use crate::server::*;

#[tokio::test]
async fn a_webhook_is_signed_and_retried_and_follows_no_redirect() {
    let (host, elsewhere) = (FakeHost::responding(obliging), FakeHost::scripted([Answer::raw(200, "")]));
    let receiver =
        FakeHost::scripted([Answer::raw(307, "").header("location", elsewhere.origin()), Answer::raw(200, "")]);
    let server = Server::on(&host).await;
    let run = server.run(json!({"input": "x", "webhook_url": receiver.origin()})).await;
    let deliveries =
        eventually(async || Some(server.items(&path(&run, "/deliveries")).await).filter(|all| all.len() == 2)).await;
    let seen: Value = deliveries.iter().map(|attempt| json!([attempt["status"], attempt["error"].is_null()])).collect();
    assert_eq!((seen, elsewhere.received().len()), (json!([[200, true], [307, false]]), 0));
    let [first, second] = &receiver.received()[..] else { panic!("two attempts were expected") };
    assert_eq!((&first.bytes, &first.headers["webhook-id"]), (&second.bytes, &second.headers["webhook-id"]));
    assert_eq!(second.body, json!({"type": "run.succeeded", "timestamp": run["finished_at"], "data": run}));
    let (account, header) = (server.get("/v1/account").await.data(200), |name| second.headers[name].to_str().unwrap());
    let message = Signed {
        id: header("webhook-id"),
        secret: account["webhook_secret"].as_str().unwrap(),
        body: second.body.to_string(),
    };
    assert_eq!(header("webhook-signature"), message.signature(header("webhook-timestamp").parse().unwrap()));
}

#[tokio::test]
async fn a_slow_receiver_holds_up_nobody_else() {
    let host = FakeHost::responding(obliging);
    let receiver =
        FakeHost::responding(|request| Answer::raw(200, "").after(FOREVER * u32::from(request.path == "/slow")));
    let server = Server::on(&host).await;
    let run = |name| server.run(json!({"input": "x", "webhook_url": format!("{}/{name}", receiver.origin())}));
    let slow = futures_util::future::join_all((0..100).map(|_| run("slow"))).await;
    run("quick").await;
    eventually(async || receiver.received().into_iter().find(|request| request.path == "/quick")).await;
    assert!(server.items(&path(&slow[0], "/deliveries")).await.is_empty());
}

#[tokio::test]
async fn the_guard_is_asked_again_when_a_webhook_is_sent() {
    let (host, receiver) =
        (FakeHost::scripted([Answer::text("").after(FOREVER)]), FakeHost::scripted([Answer::raw(200, "")]));
    let mut server = Server::on(&host).await;
    let run = server.start(json!({"input": "x", "webhook_url": receiver.origin()})).await;
    server.restart_after("export ALOI_OUTBOUND_ALLOW=127.0.0.2").await;
    server.post(&path(&run, "/cancel"), "").await.data(200);
    let attempt = eventually(async || server.items(&path(&run, "/deliveries")).await.pop()).await;
    assert!(attempt["error"].as_str().unwrap().contains("outbound.allow") && receiver.received().is_empty());
}
