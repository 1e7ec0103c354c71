//! The extraction tasks on a real model.

use crate::support::Folder;
use crate::{data, test_model};

#[test]
fn extraction_tasks_conform_and_are_mostly_right() {
    let cases = data("data/extraction.jsonl");
    let ran = Folder::new().run(&[
        "eval",
        "--cases",
        cases.to_str().unwrap(),
        "--model",
        &test_model(),
        "--min-accuracy",
        "0.65",
        "--json",
    ]);
    let score = ran.json();
    println!(
        "{} of {} tasks conform; {} of {} fields are right",
        score["conforming"], score["cases"], score["right"], score["fields"]
    );
    assert!(ran.status == 0 && score["conformance"].as_f64().unwrap() >= 0.98, "{}", ran.stderr);
}
