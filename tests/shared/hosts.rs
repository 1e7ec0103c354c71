//! Our requests against the types of the official SDKs, and against a real `llama-server`.

use aloi_fake_host::{Answer, FakeHost};
use aloi_runtime::Config;
use serde_json::{Value, json};

use crate::server::{KINDS, PDF, PNG, Server, eventually, file_part, looking_up, lookup, order};
use crate::service::Service;
use crate::support::{Folder, SENTENCE, finish};
use crate::{data, interpreter, run_script};

#[tokio::test]
async fn requests_have_the_types_of_the_official_sdks() {
    let mut requests = Vec::new();
    for kind in KINDS {
        let host = FakeHost::scripted([
            looking_up(&["a", "b"]),
            Answer::error(402, "", ""),
            looking_up(&["c"]),
            Answer::text("{}"),
        ]);
        let service = FakeHost::scripted([Answer::raw(200, "found")]);
        let server = Server::of_kind(kind, &host, "", "").await;
        server.run(order(json!({"instructions": "Be exact.", "max_output_tokens": 99, "tools": [lookup(&service)], "fallback_models": ["acme/dear"]}))).await;
        server.run(json!({"model": "acme/dear", "input": [file_part("a.pdf", PDF), file_part("b.png", PNG)]})).await;
        requests.extend(host.received().into_iter().map(|request| json!({"kind": kind, "body": request.body})));
    }
    let script = "request_types.py";
    assert_eq!(
        run_script(interpreter(&Folder::new(), script), script, &json!(requests).to_string()).trim(),
        requests.len().to_string()
    );
}

#[tokio::test]
async fn extraction_runs_on_a_real_llama_server() {
    const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
    let folder = Folder::new();
    assert_eq!(
        folder.run(&["extract", "--schema", "order.json", "--model", &format!("local/{MODEL}"), SENTENCE]).status,
        0
    );
    let cache = Config::load(None).unwrap().cache_dir.unwrap_or_else(|| dirs::cache_dir().unwrap().join("aloi"));
    let converted = finish(
        folder.command("python").arg("-B").args([
            data("peers/to_gguf.py"),
            cache.join("models").join(MODEL),
            "model.gguf".into(),
        ]),
        b"",
    );
    assert_eq!(converted.status, 0, "{converted:?}");
    let origin = Service::start(|port| {
        let mut command = folder.command("llama-server");
        command.args(["-m", "model.gguf", "--port", port, "-c", "2048", "-np", "1", "-t", "1"]);
        command
    })
    .await;
    eventually(async || reqwest::get(format!("{origin}/health")).await.ok()?.error_for_status().ok()).await;
    folder.write("aloi.toml", format!("[providers.llamacpp]\nbase_url = '{origin}/v1'"));
    let stock = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let line = json!({"type": "array", "prefixItems": [{"const": "CMD"}, {"const": "CMD"}], "items": false});
    let properties = json!({"id": {"type": "string", "maxLength": 20}, "day": {"type": "string", "format": "date"}, "stock": stock, "line": line, "next": {"$ref": "#"}});
    folder.write("rich.json", json!({"type": "object", "properties": properties, "required": ["id"]}).to_string());
    let extract = |schema: &str, flags: &[&str], text: &str| {
        folder.pipe(
            &[&["extract", "--model", "llamacpp/test", "--temperature", "0", "--schema", schema], flags].concat(),
            text,
        )
    };
    for mode in ["direct", "format"] {
        let ran = extract(
            "order.json",
            &["--output-mode", mode, "--instructions", "Answer in one short sentence."],
            SENTENCE,
        );
        assert!(ran.status == 0 && ran.json()["order_id"].is_string(), "{ran:?}");
    }
    let ran = extract("rich.json", &["--max-output-tokens", "200"], SENTENCE);
    assert!(ran.status == 0 && ran.json()["id"] != Value::Null, "{ran:?}");
    extract("order.json", &[], &SENTENCE.repeat(200)).assert_error(1, "input_too_long");
}
