use aloi_fake_host::{Answer, FakeHost, Finish};
use serde_json::json;

use crate::support::{Folder, ORDER, Ran, SENTENCE};

pub fn configured(host: &FakeHost) -> Folder {
    let folder = Folder::new().variable("ACME_KEY", "sk-secret");
    let url = host.base_url();
    let config = format!("[providers.acme]\nkind = 'openai-chat'\nbase_url = '{url}'\napi_key_env = 'ACME_KEY'\n");
    folder.write("aloi.toml", config + "[models.'acme/plain']\nstructured_output = false\ninput_price = 5");
    folder
}

fn extract(folder: &Folder, model: &str, flags: &[&str]) -> Ran {
    folder.pipe(&[&["extract", "--schema", "order.json", "--model", model], flags].concat(), SENTENCE)
}

#[test]
fn a_hosted_model_is_corrected_once() {
    let host = FakeHost::scripted([Answer::text("{}"), Answer::text(format!("Here: {ORDER}"))]);
    let ran = extract(&configured(&host), "acme/m1", &["--instructions", "Be exact.", "--temperature", "0.7"]);
    assert_eq!((ran.status, ran.stdout.trim(), ran.stderr.as_str()), (0, ORDER, ""));
    let [first, _] = &host.received()[..] else { panic!("two calls were expected") };
    assert_eq!(
        (first.path.as_str(), &first.headers["authorization"]),
        ("/v1/chat/completions", &"Bearer sk-secret".parse().unwrap())
    );
    assert_eq!((&first.body["model"], &first.body["temperature"]), (&json!("m1"), &json!(0.7)));
    assert_eq!(first.body["response_format"]["json_schema"]["strict"], true);
    assert!(first.body["messages"][0]["content"].as_str().unwrap().starts_with("Be exact."));
    assert_eq!(first.body["messages"][1]["content"], SENTENCE);
}

#[test]
fn format_mode_streams_a_turn_first() {
    let host = FakeHost::scripted([Answer::text("It shipped, déjà, with no delay."), Answer::text(ORDER)]);
    assert_eq!(extract(&configured(&host), "acme/m1", &["--output-mode", "format"]).stdout.trim(), ORDER);
    let received = host.received();
    assert_eq!((&received[0].body["stream"], received[0].body.get("response_format")), (&json!(true), None));
    assert!(received[1].body["messages"].to_string().contains("It shipped, déjà, with no delay."));
}

#[test]
fn a_failed_run_prints_no_json() {
    let host = FakeHost::scripted([Answer::text(ORDER).finish(Finish::Length)]);
    let folder = configured(&host);
    extract(&folder, "acme/m1", &[]).assert_error(1, "output_invalid");
    extract(&folder, "acme/plain", &[]).assert_error(1, "output_schema_unsupported");
    host.script([Answer::error(401, "invalid_api_key", "Incorrect API key: sk-secret")]);
    extract(&folder, "acme/m1", &[]).assert_error(1, "refused the API key (HTTP 401): Incorrect API key: [key]");
}

#[test]
fn bad_usage_says_what_to_do() {
    let folder = Folder::new();
    extract(&folder, "openai/any", &[]).assert_error(2, "set the OPENAI_API_KEY variable");
    extract(&folder, "gpt", &[]).assert_error(2, "PROVIDER/NAME");
    extract(&folder, "acme/m1", &[]).assert_error(2, "add [providers.acme]");
    extract(&folder, "ollama/any", &["--max-corrections", "4"])
        .assert_error(2, "--max-corrections must be from 0 to 3");
    extract(&folder, "ollama/any", &[" "]).assert_error(2, "no text to read");
    folder.write("aloi.toml", "default_modle = 'a/b'").run(&["models"]).assert_error(2, "default_modle");
}

#[test]
fn a_key_never_chooses_the_model_and_a_variable_does() {
    let folder = configured(&FakeHost::scripted([])).variable("OPENAI_API_KEY", "sk-any");
    let models = folder.run(&["models", "--json"]).lines();
    assert!(models[0]["id"].as_str().unwrap().starts_with("local/"));
    assert_eq!(
        models[1],
        json!({"id": "acme/plain", "structured_output": false, "pdf": false, "images": false, "input_price": 5, "output_price": 1_000_000})
    );
    assert_eq!(folder.variable("ALOI_DEFAULT_MODEL", "acme/m2").run(&["models", "--json"]).lines()[0]["id"], "acme/m2");
}

#[test]
fn a_fallback_model_takes_over() {
    let host = FakeHost::scripted([Answer::error(402, "", "pay"), Answer::text(ORDER)]);
    assert_eq!(extract(&configured(&host), "acme/m1", &["--fallback-models", "acme/m2"]).stdout.trim(), ORDER);
    assert_eq!(host.received()[1].body["model"], "m2");
}

#[test]
fn schema_prints_what_the_host_is_sent() {
    let host = FakeHost::scripted([Answer::text("{}")]);
    let folder = configured(&host);
    folder.write(
        "order.json",
        r#"{"type":"object","properties":{"tags":{"type":"array","items":{"type":"string"},"uniqueItems":true}}}"#,
    );
    extract(&folder, "acme/m1", &[]);
    let ran = folder.run(&["schema", "order.json", "--for", "acme"]);
    assert!(Some(&ran.json()) == host.received()[0].schema() && ran.stderr.contains("/tags: uniqueItems"), "{ran:?}");
    folder.run(&["schema", "order.json", "--for", "nowhere"]).assert_error(2, "anthropic");
}
