//! The server with no configuration, and with outside tools as its clients.

use aloi_fake_host::FakeHost;

use crate::server::{Server, obliging};
use crate::support::{Folder, ORDER, finish};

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

pub fn run_client(server: &Server, program: &str, arguments: &[&str]) {
    let mut command = server.folder.command(program);
    let ran = finish(command.env("ALOI_URL", &server.origin).env("ALOI_KEY", &server.key).args(arguments), b"");
    assert_eq!(ran.status, 0, "{}\n{}", ran.stdout, ran.stderr);
}

#[tokio::test]
async fn the_official_library_verifies_our_webhooks() {
    let host = FakeHost::responding(obliging);
    run_client(&Server::on(&host).await, "python", &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/webhook.py")]);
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
    run_client(
        &server,
        "schemathesis",
        &["run", &document, "-H", &key, "--checks", checks, "--seed", "1", "--max-examples", "30"],
    );
}
