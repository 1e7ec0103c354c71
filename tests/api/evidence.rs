use aloi_fake_host::{Answer, FakeHost};
use serde_json::{Value, json};

use crate::server::*;
use crate::support::ORDER;

#[tokio::test]
async fn evidence_looks_in_the_input_and_the_tools_and_never_in_the_answer() {
    let output = json!({"order_id": "CMD-9912", "status": "shipped", "total": 7, "carrier": "Gauthier", "sure": true});
    let (host, service) = (
        FakeHost::scripted([looking_up(&["a"]), Answer::text("The total is 7."), Answer::text(output)]),
        FakeHost::scripted([Answer::raw(200, "By GAUTHIER")]),
    );
    let schema = json!({"type": "object", "properties": {"status": {"$ref": "#/$defs/status"}}, "$defs": {"status": {"enum": ["shipped"]}}});
    let server = Server::on(&host).await;
    let run = server.run(order(json!({"output_schema": schema, "evidence": true, "tools": [lookup(&service)]}))).await;
    let evidence = run["output"]["evidence"].as_array().unwrap();
    assert_eq!(
        evidence[0],
        json!({"path": "/order_id", "status": "found", "part": 0, "page": null, "start": 12, "end": 20, "quote": "CMD-9912"})
    );
    let rest: Value = evidence[1..].iter().map(|entry| json!([entry["status"], entry["part"]])).collect();
    assert_eq!(rest, json!([["unchecked", null], ["missing", null], ["found", 1]]));
    host.script([Answer::text(ORDER)]);
    let batch = json!({"inputs": [{"input": "CMD-9912"}], "output_schema": schema, "evidence": true});
    let batch = server.ended(&server.post("/v1/batches", batch).await.data(202)).await;
    assert!(server.get(&path(&batch, "/results?format=csv")).await.text.contains(",/total,"));
}

#[tokio::test]
async fn demanded_evidence_binds_the_branches_that_match() {
    let tagged = |tag, value| json!({"type": "object", "properties": {"kind": {"const": tag}, "value": value}, "required": ["kind"]});
    let branches =
        [tagged("quoted", json!({"type": "number", "x-evidence": true})), tagged("guessed", json!({"type": "number"}))];
    let schema = json!({"type": "object", "properties": {"all": {"type": "array", "items": {"anyOf": branches}}}});
    let reply =
        |quoted| Answer::text(json!({"all": [{"kind": "guessed", "value": 1}, {"kind": "quoted", "value": quoted}]}));
    let host = FakeHost::scripted([reply(450), reply(45000), reply(450)]);
    let server = Server::on(&host).await;
    let body = order(json!({"output_schema": schema, "output_mode": "direct"}));
    assert_eq!(server.run(body.clone()).await["usage"]["calls"], 2);
    let correction = host.received()[1].body.to_string();
    assert!(
        correction.contains("450 does not stand in the source") && !correction.contains("x-evidence"),
        "{correction}"
    );
    let violations = server.run(body).await["error"]["violations"].take();
    assert_eq!(
        json!([violations[0]["path"], violations[0]["keyword"], violations[1]]),
        json!(["/all/1/value", "x-evidence", null])
    );
    let image = json!({"model": "acme/dear", "input": [file_part("a", PNG)], "output_schema": schema});
    assert_eq!(server.run(image).await["error"]["code"], "input_unsupported");
}

#[tokio::test]
async fn a_broken_rule_goes_to_the_correction() {
    let invoice = |total| {
        Answer::text(json!({"number": "F-1", "lines": [{"label": "a", "quantity": 3, "price": 0.1}], "total": total}))
    };
    let host = FakeHost::scripted([invoice(0.4), invoice(0.3), invoice(0.4)]);
    let server = Server::on(&host).await;
    let schema: Value = include_str!("../../examples/invoice.json").parse().unwrap();
    let body = json!({"input": "F-1: 0.30, not 0.40", "output_schema": schema, "output_mode": "direct"});
    assert_eq!(server.run(body.clone()).await["output"]["json"]["total"], 0.3);
    assert!(
        host.received()[1].body["messages"][3]["content"]
            .as_str()
            .unwrap()
            .contains("at /total, the lines must add up")
    );
    assert_eq!(server.run(body).await["error"]["violations"][0]["keyword"], "x-rules");
}
