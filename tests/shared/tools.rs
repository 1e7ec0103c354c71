//! Tools on a real MCP server, and on the embedded model.

use aloi_fake_host::{Answer, FakeHost};
use serde_json::{Value, json};

use crate::served::run_page;
use crate::server::{ANSWER, Server};
use crate::service::Service;
use crate::support::{Folder, ORDER};

#[tokio::test]
async fn a_run_lists_and_calls_the_tools_of_a_real_mcp_server() {
    let mcp = Service::python("tests/clients/mcp_server.py").await;
    let calls = [json!({"order_id": "CMD-9912", "rate": 0.5}), json!({"order_id": "other"}), json!({})];
    let turn = calls.iter().fold(Answer::text(""), |turn, arguments| turn.call("orders_total", arguments));
    let host = FakeHost::scripted([turn.call("create_file_2", ""), Answer::text(ANSWER)]);
    let tools = json!([{"type": "mcp", "url": format!("{mcp}/mcp"), "headers": {"Authorization": "Bearer x"}}, {"type": "files"}]);
    let run = Server::on(&host).await.run(json!({"input": "x", "tools": tools})).await;
    assert_eq!(run["status"], "succeeded", "{run}");
    let sent = host.received().remove(1).body;
    let names: Value = sent["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].clone()).collect();
    assert_eq!(names, json!(["create_file", "orders_total", "create_file_2"]));
    for (index, words) in ["22500", "Error: ", "\"order_id\" is a required", "from the server"].into_iter().enumerate()
    {
        assert!(sent["messages"][2 + index]["content"].as_str().unwrap().contains(words), "{sent}");
    }
}

#[tokio::test]
async fn the_guide_runs_on_the_embedded_model() {
    let tool = Service::python("examples/order_tool.py").await;
    let server = Server::in_folder(Folder::new().variable("ALOI_OUTBOUND_ALLOW", "127.0.0.1")).await;
    let printed =
        run_page(&server, &include_str!("../../docs/tools.md").replace("http://127.0.0.1:9000", &tool.to_string()));
    assert!(printed.contains(&format!(r#""json":{ORDER}"#)), "{printed}");
}
