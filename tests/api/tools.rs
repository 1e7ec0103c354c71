use std::time::Duration;

use aloi_fake_host::{Answer, FakeHost};
use reqwest::Method;
use serde_json::{Value, json};

use crate::server::*;
use crate::support::ORDER;

/// Answers with `found:` and the id, or hangs on the id `slow`.
fn service() -> FakeHost {
    FakeHost::responding(|request| match request.body["arguments"]["id"].as_str().unwrap_or_default() {
        "slow" => Answer::raw(200, "").after(FOREVER),
        "broken" => Answer::raw(500, format!("{:?}", request.headers.get("authorization"))),
        "huge" => Answer::raw(200, "x".repeat(100_001)),
        id => Answer::raw(200, format!("found:{id}")),
    })
}

#[tokio::test]
async fn each_protocol_calls_two_tools_and_formats_their_results() {
    for kind in KINDS {
        let (script, service) = ([looking_up(&["a", "b"]), Answer::text(ANSWER), Answer::text(ORDER)], service());
        let host = FakeHost::scripted(script.clone());
        let server = Server::of_kind(kind, &host, "", "").await;
        let run = server.run(order(json!({"tools": [lookup(&service)]}))).await;
        assert_eq!(
            json!([run["output"]["json"].to_string(), run["output"]["text"], run["usage"]["calls"]]),
            json!([ORDER, ANSWER, 3])
        );
        let sent: Vec<String> = host.received().iter().map(|request| request.body.to_string()).collect();
        assert!(
            ["found:a", "found:b", "sealed", "t1", "Finds an order."].iter().all(|part| sent[1].contains(part)),
            "{}",
            sent[1]
        );
        assert!(
            sent[2].contains("found:b") && !sent[2].contains("\"tools\"") && !sent[2].contains("sealed"),
            "{}",
            sent[2]
        );
        let kinds: Value = server.items(&path(&run, "/steps")).await.iter().map(|step| step["kind"].clone()).collect();
        assert_eq!(kinds, json!(["turn", "tool", "tool", "turn", "format"]));
        host.script(script);
        server.run(order(json!({"tools": [lookup(&service)], "output_schema": null}))).await;
        assert_eq!(host.received().iter().map(|request| request.body.to_string()).collect::<Vec<_>>(), sent[..2]);
    }
}

#[tokio::test]
async fn calls_run_side_by_side_and_a_crash_repeats_only_the_unfinished() {
    let (host, service) = (FakeHost::scripted([looking_up(&["slow", "quick"]), Answer::text(ANSWER)]), service());
    let mut server = Server::on(&host).await;
    let run = server.start(json!({"input": "x", "tools": [lookup(&service)]})).await;
    eventually(async || {
        (server.items(&path(&run, "/steps")).await.len() == 2 && service.received().len() == 2).then_some(())
    })
    .await;
    let cut_off = service.received().into_iter().find(|request| request.body["arguments"]["id"] == "slow").unwrap();
    assert_eq!(
        (&cut_off.body["run"], cut_off.headers["webhook-id"].to_str().ok()),
        (&run["id"], cut_off.body["call_id"].as_str())
    );
    server.kill();
    service.script([Answer::raw(200, "late")]);
    server.restart().await;
    assert_eq!(server.ended(&run).await["usage"]["credits"], 240);
    assert_eq!(service.received().iter().map(|request| &request.body).collect::<Vec<_>>(), [&cut_off.body]);
    let results = &host.received()[1].body["messages"];
    assert_eq!(json!([results[2]["content"], results[3]["content"]]), json!(["late", "found:quick"]));
}

#[tokio::test]
async fn what_goes_wrong_goes_back_to_the_model() {
    let turn = looking_up(&["broken", "huge"])
        .call("lookup", "{}")
        .call("lookup", "{\"id\": ")
        .call("other", "{}")
        .call("lookup", "{id: 'mended',}");
    let (host, service) = (FakeHost::scripted([turn, Answer::text(ANSWER)]), service());
    let run = Server::on(&host).await.run(json!({"input": "x", "tools": [lookup(&service)]})).await;
    let expected =
        ["HTTP 500", "over 100000 bytes", "\"id\" is a required", "ends before", "no tool named other", "found:mended"];
    for (index, words) in expected.into_iter().enumerate() {
        let result = host.received()[1].body["messages"][2 + index]["content"].take();
        assert!(result.as_str().unwrap().contains(words), "{result}");
    }
    assert_eq!((&run["status"], service.received().len()), (&json!("succeeded"), 3));
}

#[tokio::test]
async fn a_looping_agent_is_stopped_with_its_calls() {
    let (host, service) = (FakeHost::scripted([looking_up(&["a"])]), service());
    let server = Server::on(&host).await;
    let run = server.run(json!({"input": "x", "tools": [lookup(&service)], "max_turns": 3})).await;
    assert_eq!(
        (&run["error"]["code"], host.received().len(), service.received().len()),
        (&json!("max_turns_exceeded"), 3, 2)
    );
    host.script([looking_up(&["slow"])]);
    let run = server.start(json!({"input": "x", "tools": [lookup(&service)]})).await;
    eventually(async || service.received().get(2).cloned()).await;
    assert_eq!(server.post(&path(&run, "/cancel"), "").await.data(200)["status"], "cancelled");
    let run = server.run(json!({"input": "x", "tools": [lookup(&service)], "timeout": 0.5})).await;
    assert_eq!(run["error"]["code"], "run_timeout");
}

#[tokio::test]
async fn listeners_hear_of_each_call_once_whenever_they_join() {
    let pause = Duration::from_millis(150);
    let (host, service) =
        (FakeHost::scripted([looking_up(&["a"]).after(pause), Answer::text(ANSWER).after(pause)]), service());
    let server = Server::on(&host).await;
    let run = server.start(json!({"input": "x", "tools": [lookup(&service)]})).await;
    let early = server.listen(&run, None).await.rest().await;
    let call = early.iter().position(|event| event.name == "tool.call").unwrap();
    let returning = [early[..=call].to_vec(), server.listen(&run, Some(&early[call].id)).await.rest().await].concat();
    for events in [early, returning, server.listen(&run, None).await.rest().await] {
        let tools: Vec<Value> = events
            .iter()
            .filter(|event| event.name.starts_with("tool."))
            .map(|event| event.data.parse().unwrap())
            .collect();
        assert_eq!(
            json!([tools.len(), tools[0]["arguments"], tools[1]["result"], text_of(&events)]),
            json!([2, {"id": "a"}, "found:a", ANSWER])
        );
    }
}

#[tokio::test]
async fn headers_are_never_shown_and_go_only_to_their_url() {
    let (host, service, elsewhere) = (FakeHost::scripted([]), service(), service());
    let server = Server::configured(&host, "log_level = 'debug'", "").await;
    let mut tool = lookup(&service);
    tool["headers"] = json!({"Authorization": "Bearer tool-secret"});
    let created = server.post("/v1/agents", json!({"tools": [tool]})).await;
    let agent = created.data(201);
    let mut shown =
        created.text + &server.send(Method::PATCH, &path(&agent, ""), json!({"tools": agent["tools"]})).await.text;
    for fields in [json!({}), json!({"tools": [lookup(&elsewhere)]})] {
        host.script([looking_up(&["broken"]), Answer::text(ANSWER)]);
        let mut body = fields;
        (body["input"], body["agent"]) = ("x".into(), agent["id"].clone());
        let run = server.run(body).await;
        for route in ["", "/steps", "/input", "/events"]
            .map(|rest| path(&run, rest))
            .into_iter()
            .chain([path(&agent, ""), "/v1/agents".into()])
        {
            shown += &server.get(&route).await.text;
        }
        shown += &host.received()[1].body.to_string();
    }
    shown +=
        &server.post("/v1/agents", json!({"tools": [{"type": "mcp", "headers": "Bearer tool-secret"}]})).await.text;
    assert!(!(shown + &server.log()).contains("tool-secret"));
    assert_eq!(service.received()[0].headers["authorization"], "Bearer tool-secret");
    assert!(!elsewhere.received()[0].headers.contains_key("authorization"));
}

#[tokio::test]
async fn bad_tools_are_refused_at_creation() {
    let (server, service) = (Server::on(&FakeHost::scripted([])).await, service());
    let with = |field: &str, value: Value| {
        let mut tool = lookup(&service);
        tool[field] = value;
        json!([tool, {"type": "files"}])
    };
    let cases = [
        with("name", json!("create_file")),
        with("name", json!("a b")),
        with("url", json!("http://127.0.0.2/")),
        with("parameters", json!({"type": "array"})),
        with("headers", json!({"Host": "x"})),
        with("type", json!("mcp")),
        with("colour", json!(1)),
    ];
    for tools in cases {
        server.post("/v1/runs", json!({"input": "x", "tools": tools})).await.assert_error(
            400,
            "invalid_parameter",
            "tools",
        );
    }
    let direct = order(json!({"output_mode": "direct", "tools": [{"type": "files"}]}));
    server.post("/v1/runs", direct).await.assert_error(400, "invalid_parameter", "output_mode");
    let run = server.run(json!({"input": "x", "tools": [{"type": "mcp", "url": service.origin()}]})).await;
    assert_eq!(json!([run["error"]["code"], run["usage"]["calls"]]), json!(["tool_unavailable", 0]));
}

#[tokio::test]
async fn a_fallback_model_keeps_the_results_and_not_the_signatures() {
    for kind in KINDS {
        let (host, service) =
            (FakeHost::scripted([looking_up(&["a"]), Answer::error(402, "", "pay"), Answer::text(ANSWER)]), service());
        let server = Server::of_kind(kind, &host, "", "").await;
        let run =
            server.run(json!({"input": "x", "tools": [lookup(&service)], "fallback_models": ["acme/dear"]})).await;
        let sent = host.received()[2].body.to_string();
        assert!(run["status"] == "succeeded" && sent.contains("found:a") && !sent.contains("sealed"), "{sent}");
        assert_eq!(service.received().len(), 1);
    }
}
