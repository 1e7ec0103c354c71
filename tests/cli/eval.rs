use aloi_fake_host::{Answer, FakeHost};
use serde_json::json;

use crate::bulk::echo;
use crate::extract::configured;

#[test]
fn models_are_compared_field_by_field() {
    let host =
        FakeHost::responding(|request| if request.body["model"] == "m1" { echo(request) } else { Answer::text("no") });
    let folder = configured(&host);
    let cases = [
        json!({"id": "a", "input": "A-1", "expect": {"order_id": "A-1", "total": 1.0}}),
        json!({"id": "b", "file": "b.txt", "expect": {"order_id": "b-2", "total": 1}}),
        json!({"id": "c", "input": "C 3", "accept": {"order_id": ["c-3"], "note": []}, "optional": ["note"]}),
    ];
    folder.write("b.txt", "B-2").write("cases.jsonl", cases.map(|case| format!("{case}\n")).concat());
    let eval = |flags: &[&str]| {
        folder
            .run(&[&["eval", "--cases", "cases.jsonl", "--schema", "order.json", "--model", "acme/m1"], flags].concat())
    };
    let scores = eval(&["acme/m2", "--json"]).lines();
    let seen = scores.iter().map(|score| {
        json!([score["right"], score["fields"], score["conforming"], score["corrections"], score["usage"]["credits"]])
    });
    assert_eq!(seen.collect::<Vec<_>>(), [json!([5, 6, 3, 0, 360]), json!([0, 6, 0, 3, 720])]);
    assert_eq!(scores[0]["misses"], json!([{"id": "b", "path": "/order_id", "expected": "b-2", "given": "B-2"}]));
    let passed = eval(&["--min-accuracy", "0.8"]);
    assert!(
        passed.status == 0 && passed.stdout.contains("83.3%") && passed.stdout.contains("66.7% of 3"),
        "{passed:?}"
    );
    assert_eq!(eval(&["--min-accuracy", "0.9"]).status, 1);
    folder.write("cases.jsonl", "\n{\"input\": \"x\"}");
    eval(&[]).assert_error(2, "line 2 of cases.jsonl");
}
