//! Suites that need outside test data (in `../shared`, or `ALOI_TEST_DATA`) or a real model.

mod accuracy;
mod cases;
mod cluster;
mod console;
mod dialects;
mod hosts;
mod postgres;
#[path = "../../crates/aloi-schema/tests/dialects/rules.rs"]
mod rules;
mod served;
#[path = "../api/server.rs"]
mod server;
mod service;
#[path = "../../crates/aloi-schema/tests/dialects/speaker.rs"]
mod speaker;
#[path = "../cli/support.rs"]
mod support;
mod tools;

use std::path::PathBuf;

use serde_json::Value;

fn data(path: &str) -> PathBuf {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared");
    std::env::var_os("ALOI_TEST_DATA").map_or_else(beside, PathBuf::from).join(path)
}

fn json_lines(path: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(data(path)).unwrap();
    text.lines().map(|line| aloi_schema::parse_value(line).unwrap()).collect()
}

/// Runs a script of `tests/clients`, and gives what it printed.
fn run_script(mut command: std::process::Command, name: &str, input: &str) -> String {
    let ran =
        support::finish(command.arg(format!("{}/tests/clients/{name}", env!("CARGO_MANIFEST_DIR"))), input.as_bytes());
    assert_eq!(ran.status, 0, "{}\n{}", ran.stdout, ran.stderr);
    ran.stdout
}

fn interpreter(folder: &support::Folder, script: &str) -> std::process::Command {
    folder.command(if script.ends_with(".py") { "python" } else { "node" })
}

fn test_model() -> String {
    std::env::var("ALOI_TEST_MODEL").unwrap_or("local/HuggingFaceTB/SmolLM2-135M-Instruct".into())
}

#[test]
fn the_default_model_prints_what_the_manual_shows() {
    assert!(support::run_examples(|command| command.contains("aloi extract")) >= 1);
}
