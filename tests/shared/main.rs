//! Suites that need outside test data (in `../shared`, or `ALOI_TEST_DATA`) or a real model.

mod accuracy;
mod cases;
mod served;
#[path = "../api/server.rs"]
mod server;
#[path = "../cli/support.rs"]
mod support;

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

fn test_model() -> String {
    std::env::var("ALOI_TEST_MODEL").unwrap_or("local/HuggingFaceTB/SmolLM2-135M-Instruct".into())
}

#[test]
fn the_default_model_prints_what_the_manual_shows() {
    assert!(support::run_examples(|command| command.contains("aloi extract")) >= 1);
}
