//! The server with no configuration, and with outside tools as its clients.

use aloi_fake_host::{Answer, FakeHost};

use crate::server::{Server, obliging};
use crate::support::{Folder, ORDER, finish};
use crate::{interpreter, run_script};

#[tokio::test]
async fn the_quick_start_runs_on_the_embedded_model() {
    let server = Server::in_folder(Folder::new()).await;
    let page = include_str!("../../docs/server.md").replace("http://127.0.0.1:8080", &server.origin);
    let script: String = page
        .split("```sh\n")
        .filter(|block| block.contains("curl "))
        .map(|block| block.split("```").next().unwrap())
        .collect();
    let ran = finish(server.folder.command("sh").env("ALOI_KEY", &server.key).args(["-ec", &script]), b"");
    assert!(
        ran.status == 0
            && ran.stdout.contains(&format!(r#""json":{ORDER}"#))
            && ran.stdout.contains("event: run.succeeded"),
        "{ran:?}"
    );
}

pub fn run_client(server: &Server, script: &str) {
    let mut command = interpreter(&server.folder, script);
    command.env("ALOI_URL", &server.origin).env("ALOI_KEY", &server.key);
    run_script(command, script, "");
}

#[tokio::test]
async fn the_official_library_verifies_our_webhooks() {
    let host = FakeHost::responding(obliging);
    run_client(&Server::on(&host).await, "webhook.py");
}

#[tokio::test]
async fn the_official_openai_clients_get_parsed_objects() {
    let host = FakeHost::responding(|request| match request.body.to_string().contains("nonsense") {
        true => Answer::text("no JSON"),
        false => Answer::text(format!("```json\n{ORDER}\n```")),
    });
    let server = Server::on(&host).await;
    run_client(&server, "openai_client.py");
    run_client(&server, "openai_client.cjs");
}

#[tokio::test]
async fn every_response_is_in_the_openapi_document() {
    let host = FakeHost::responding(obliging);
    let server = Server::on(&host).await;
    server.folder.write(
        "schemathesis.toml",
        format!("hooks = '{}/tests/clients/generated_requests.py'", env!("CARGO_MANIFEST_DIR")),
    );
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let (document, key) = (format!("{}/openapi.json", server.origin), format!("Authorization: Bearer {}", server.key));
    let arguments = ["run", &document, "-H", &key, "--checks", checks, "--seed", "1", "--max-examples", "30"];
    let ran = finish(server.folder.command("schemathesis").args(arguments), b"");
    assert_eq!(ran.status, 0, "{}\n{}", ran.stdout, ran.stderr);
}
