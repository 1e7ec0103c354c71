//! The server with no configuration, and with outside tools as its clients.

use aloi_fake_host::{Answer, FakeHost};

use crate::server::{Server, obliging};
use crate::support::{Folder, ORDER, finish};
use crate::{interpreter, run_script};

/// Runs the `curl` examples of a page against a server, and gives what they printed.
pub fn run_page(server: &Server, page: &str) -> String {
    let page = page.replace("http://127.0.0.1:8080", &server.origin);
    let blocks = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let script: String = blocks.filter(|block| block.contains("curl ")).collect();
    let ran = finish(server.folder.command("sh").env("ALOI_KEY", &server.key).args(["-ec", &script]), b"");
    assert_eq!(ran.status, 0, "{ran:?}");
    ran.stdout
}

#[tokio::test]
async fn the_quick_start_runs_on_the_embedded_model() {
    let printed = run_page(&Server::in_folder(Folder::new()).await, include_str!("../../docs/server.md"));
    assert!(printed.contains(&format!(r#""json":{ORDER}"#)) && printed.contains("event: run.succeeded"), "{printed}");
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
