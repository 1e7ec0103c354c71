//! `aloi check` against labelled cases, the official JSON Schema suite and schemas from real projects.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::{data, json_lines};

fn check(cases: &[Value], flags: &[&str]) -> Vec<Value> {
    let folder = Folder::new();
    folder.write("cases.jsonl", cases.iter().map(|case| format!("{case}\n")).collect::<String>());
    let verdicts = folder.run(&[&["check", "--cases", "cases.jsonl"], flags].concat()).lines();
    assert!(!cases.is_empty() && verdicts.len() == cases.len());
    verdicts
}

/// Equal, with numbers compared by value.
fn same(value: &Value, expected: &Value) -> bool {
    let schema = aloi_schema::Schema::from_value(&json!({"type": "object", "const": expected})).unwrap();
    schema.read_strict(&value.to_string()).is_ok()
}

#[test]
fn every_reply_gets_its_verdict() {
    let cases = json_lines("cases/replies.jsonl");
    for (case, verdict) in cases.iter().zip(check(&cases, &[])) {
        match &case["expect"] {
            Value::Null => assert_eq!(verdict["valid"], false, "{case}"),
            expected => assert!(same(&verdict["json"], expected), "{case} gave {verdict}"),
        }
        if case["kind"] == "truncated" {
            assert_eq!(verdict["reason"], "truncated", "{case}");
        }
    }
}

#[test]
fn every_schema_gets_its_verdict() {
    let cases = json_lines("cases/schemas.jsonl");
    for (case, verdict) in cases.iter().zip(check(&cases, &[])) {
        assert_eq!(verdict["valid"], case["accept"], "{case} gave {verdict}");
    }
}

/// Runs a folder of the official suite, each schema as a resource of its own under an object root. Gives the number
/// of right verdicts, the wrong ones, and the refused schemas.
fn official_suite(folder: &str) -> (usize, Vec<String>, Vec<String>) {
    let files = std::fs::read_dir(data("data/json-schema-test-suite/tests/draft2020-12").join(folder)).unwrap();
    let mut cases = Vec::new();
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.is_file() && !path.ends_with("format.json")) {
        let Ok(Value::Array(groups)) = aloi_schema::parse_value(&std::fs::read_to_string(&path).unwrap()) else {
            panic!("cannot read {}", path.display());
        };
        for group in groups {
            let mut schema = group["schema"].clone();
            schema.as_object_mut().map(|keywords| keywords.entry("$id").or_insert("urn:case".into()));
            let root = json!({"type": "object", "properties": {"v": schema}});
            for test in group["tests"].as_array().unwrap() {
                let id = format!(
                    "{}: {} / {}",
                    path.file_name().unwrap().display(),
                    group["description"],
                    test["description"]
                );
                cases.push(json!({"id": id, "schema": root, "reply": json!({"v": test["data"]}).to_string(), "valid": test["valid"]}));
            }
        }
    }
    let (mut right, mut wrong, mut refused) = (0, Vec::new(), Vec::new());
    for (case, verdict) in cases.iter().zip(check(&cases, &["--strict"])) {
        match () {
            () if verdict["reason"] == "schema" => {
                refused.push(format!("{} {}", case["id"].as_str().unwrap(), verdict["message"]))
            }
            () if verdict["valid"] == case["valid"] => right += 1,
            () => wrong.push(case["id"].as_str().unwrap().to_owned()),
        }
    }
    println!("suite/{folder}: {right} right, {} wrong, {} with a refused schema", wrong.len(), refused.len());
    (right, wrong, refused)
}

#[test]
fn the_required_cases_of_the_official_suite_are_right() {
    let (right, wrong, mut refused) = official_suite("");
    refused.retain(|refusal| !refusal.contains("does not start with #") && !refusal.contains("is no draft"));
    assert!(right > 1000 && wrong.is_empty() && refused.is_empty(), "{wrong:#?} {refused:#?}");
}

#[test]
fn formats_are_asserted_as_the_official_suite_has_them() {
    let (right, wrong, refused) = official_suite("optional/format");
    assert!(right > 700 && wrong.is_empty() && refused.is_empty(), "{wrong:#?} {refused:#?}");
}

#[test]
fn real_schemas_agree_with_their_labels() {
    let mut cases = Vec::new();
    for entry in json_lines("data/real-schemas.jsonl") {
        let case = |test: &Value| json!({"id": entry["id"], "schema": entry["schema"], "reply": test["data"].to_string(), "valid": test["valid"]});
        cases.extend(entry["tests"].as_array().unwrap().iter().map(case));
    }
    let verdicts = check(&cases, &["--strict"]);
    let others = cases
        .iter()
        .zip(&verdicts)
        .filter(|(case, verdict)| verdict["reason"] == "schema" || verdict["valid"] != case["valid"]);
    let others = others
        .inspect(|(_, verdict)| println!("{} {} {}", verdict["id"], verdict["valid"], verdict["message"]))
        .count();
    println!("real schemas: {} of {} right", cases.len() - others, cases.len());
    assert!(others * 100 <= cases.len());
}
