use aloi_fake_host::{Answer, FakeHost, Finish};
use futures_util::future::join_all;
use serde_json::json;

use crate::server::*;
use crate::support::ORDER;

#[tokio::test]
async fn every_protocol_behaves_alike() {
    let (good, turn) = (Answer::text(ORDER), Answer::text(ANSWER));
    let cases = [
        (vec![turn.clone(), good.clone()], json!([null, null, 240])),
        (vec![turn.clone(), Answer::text("{}"), good.clone()], json!([null, null, 360])),
        (vec![turn.clone(), Answer::error(503, "", "busy"), good.clone()], json!([null, null, 240])),
        (vec![turn.clone(), Answer::text("")], json!(["output_invalid", "no_json", 360])),
        (vec![turn.clone(), good.clone().finish(Finish::Length)], json!(["output_invalid", "truncated", 360])),
        (vec![turn.clone(), good.finish(Finish::Refusal)], json!(["output_invalid", "refusal", 240])),
        (vec![turn.clone().finish(Finish::Filtered)], json!(["output_invalid", "refusal", 120])),
        (vec![turn.clone().finish(Finish::Length)], json!(["output_truncated", null, 120])),
        (vec![turn.clone().cut_after(150)], json!(["provider_error", null, 0])),
        (vec![Answer::error(401, "", "sk-host-secret is wrong")], json!(["provider_error", null, 0])),
        (vec![Answer::error(429, "insufficient_quota", "pay")], json!(["provider_error", null, 0])),
        (vec![Answer::error(400, "", "prompt is too long")], json!(["input_too_long", null, 0])),
        (
            vec![turn.clone(), Answer::error(400, "", "schema is too complex")],
            json!(["output_schema_rejected", null, 120]),
        ),
        (
            vec![turn, Answer::error(400, "", "JSON mode is not enabled for m1")],
            json!(["output_schema_unsupported", null, 120]),
        ),
    ];
    join_all(KINDS.map(async |kind| {
        let host = FakeHost::scripted([]);
        let server = Server::of_kind(kind, &host, "log_level = 'debug'", "").await;
        for (script, expected) in &cases {
            host.script(script.clone());
            let run = server.run(order(json!({}))).await;
            assert_eq!(
                &json!([run["error"]["code"], run["error"]["reason"], run["usage"]["credits"]]),
                expected,
                "{kind}"
            );
            assert_eq!(run["output"]["json"].to_string(), if expected[0].is_null() { ORDER } else { "null" });
            assert!(
                !format!("{run}{}{}", server.get(&path(&run, "/steps")).await.text, server.log()).contains("sk-host")
            );
        }
    }))
    .await;
}

#[tokio::test]
async fn a_reply_in_the_hosts_dialect_is_mapped_back() {
    let host = FakeHost::scripted([Answer::text(r#"{"stock":[{"key":"pens","value":3}],"note":null}"#)]);
    let stock = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let schema = json!({"type": "object", "properties": {"stock": stock, "note": {"type": "string"}}});
    let run =
        Server::on(&host).await.run(json!({"input": "x", "output_schema": schema, "output_mode": "direct"})).await;
    assert_eq!(json!([run["output"]["json"], run["output"]["repairs"]]), json!([{"stock": {"pens": 3}}, []]));
}

#[tokio::test]
async fn a_fallback_model_is_checked_and_priced_like_the_first() {
    let host = FakeHost::responding(|request| match request.schema().is_some() && request.body["model"] == "m1" {
        true => Answer::error(400, "invalid_json_schema", "no"),
        false => obliging(request),
    });
    let server = Server::on(&host).await;
    let run = server.run(order(json!({"fallback_models": ["acme/dear"]}))).await;
    assert_eq!(json!([run["status"], run["model"], run["usage"]["credits"]]), json!(["succeeded", "acme/dear", 311]));
    for (model, status, code) in
        [("acme/unlisted", 400, "invalid_parameter"), ("acme/plain", 422, "output_schema_unsupported")]
    {
        server.post("/v1/runs", order(json!({"fallback_models": [model]}))).await.assert_error(
            status,
            code,
            "fallback_models",
        );
        let agent = json!({"fallback_models": [model], "output_schema": schema()});
        server.post("/v1/agents", agent).await.assert_error(status, code, "fallback_models");
    }
}
