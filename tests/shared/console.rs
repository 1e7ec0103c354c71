//! The console in a real browser.

use std::collections::HashMap;

use aloi_fake_host::{Answer, FakeHost, Received};
use serde_json::{Value, json};

use crate::server::*;
use crate::support::ORDER;
use crate::{interpreter, run_script};

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(1)</script>";

/// Answers by the word in the input. An input of a batch fails its first run, and not its second.
fn host() -> FakeHost {
    let mut tries = HashMap::new();
    FakeHost::responding(move |request: &Received| {
        let (input, is_turn) = (request.body["messages"].to_string(), request.schema().is_none());
        let failing = ["lost-1", "lost-2", "cut-1"].into_iter().find(|word| input.contains(word));
        let is_first = failing.is_some_and(|word| *tries.entry(word).and_modify(|count| *count += 1).or_insert(1) <= 2);
        match () {
            () if is_first && input.contains("lost") => Answer::text(ORDER.replace("shipped", MARKUP)),
            () if is_first => Answer::text(&ORDER[..30]),
            () if input.contains("slow") => Answer::text(ANSWER).after(FOREVER),
            () if input.contains("large") => Answer::text(json!({"n": vec![1; 49_000]})),
            () if input.contains("Facture") => {
                Answer::text("```json\n{'order_id': 'F-2041', 'status': 'pending', 'total': '45000',}\n```")
            }
            () if !input.contains("<img") => obliging(request),
            () if !is_turn => Answer::text(format!(r#"{{"{MARKUP}": "{MARKUP} CMD", "n": 12345678901234567890123}}"#)),
            () if input.contains("tool_call_id") => Answer::text(MARKUP),
            () => {
                let chart =
                    json!({"type": "bar", "title": MARKUP, "labels": [MARKUP, "b"], "series": [{"values": [1, 2]}]});
                let file = json!({"name": MARKUP, "content": MARKUP});
                Answer::text(MARKUP)
                    .call("create_chart", chart)
                    .call("create_file", file)
                    .call(MARKUP, json!({MARKUP: MARKUP}))
            }
        }
    })
}

#[tokio::test]
async fn a_person_finds_why_a_run_failed() {
    let host = host();
    let server = Server::on(&host).await;
    let id = async |path, body: Value| server.post(path, body).await.json()["data"]["id"].clone();
    let direct = |input: Value| order(json!({"input": input, "output_mode": "direct", "evidence": true}));
    let any = json!({"type": "object"});

    let inputs = ["a", "lost-1", "b", "lost-2", "cut-1", "c", "d", "e"].map(
        |word| json!({"id": format!("{MARKUP}{word}"), "input": format!("Where is order CMD-9912? Ticket {word}.")}),
    );
    let batch = id(
        "/v1/batches",
        json!({"inputs": inputs, "output_schema": schema(), "output_mode": "direct", "max_credits": 5000}),
    )
    .await;
    server.get(&format!("/v1/batches/{}?wait=60", batch.as_str().unwrap())).await;
    let agent = id(
        "/v1/agents",
        json!({"name": MARKUP, "instructions": MARKUP, "tools": [{"type": "charts"}, {"type": "files"}]}),
    )
    .await;
    let input = json!([{"type": "text", "text": format!("😀 {MARKUP} CMD")}, file_part(MARKUP, MARKUP.as_bytes())]);
    let marked =
        json!({"agent": agent, "input": input, "output_schema": any, "evidence": true, "metadata": {MARKUP: MARKUP}});
    let ids = json!({
        "markup": MARKUP,
        "batch": batch,
        "marked": id("/v1/runs?wait=60", marked).await,
        "large": id("/v1/runs?wait=60", json!({"input": "large", "output_schema": any, "output_mode": "direct"})).await,
        "pdf": id("/v1/runs?wait=60", direct(json!([file_part("invoice.pdf", PDF)]))).await,
        "slow": id("/v1/runs", json!({"input": "slow"})).await,
    });
    let mut command = interpreter(&server.folder, "console.cjs");
    command.env("ALOI", env!("CARGO_BIN_EXE_aloi")).env("ALOI_URL", &server.origin).env("ALOI_KEY", &server.key);
    run_script(command, "console.cjs", &ids.to_string());
}
