use std::process::Stdio;
use std::time::Duration;

use aloi_fake_host::{Answer, FakeHost, Received};
use calamine::{Data, Reader};
use serde_json::{Value, json};

use crate::extract::configured;
use crate::support::{Folder, Ran};

const EXTRACT: [&str; 5] = ["extract", "--schema", "order.json", "--model", "acme/m1"];
const JOB: [&str; 4] = ["--input", "in.jsonl", "--output", "out.jsonl"];

fn input(request: &Received) -> &str {
    request.body["messages"][1]["content"].as_str().unwrap()
}

/// Answers with the input as the order's id, and with a wrong status if the input starts with `bad`.
pub fn echo(request: &Received) -> Answer {
    let status = if input(request).starts_with("bad") { "lost" } else { "shipped" };
    Answer::text(json!({"order_id": input(request), "status": status, "total": 1}))
}

pub fn extract(folder: &Folder, flags: &[&str]) -> Ran {
    folder.run(&[&EXTRACT, flags].concat())
}

fn job(folder: &Folder, flags: &[&str]) -> Ran {
    extract(folder, &[&JOB, flags].concat())
}

fn with_records(host: &FakeHost, texts: impl IntoIterator<Item = String>) -> Folder {
    let folder = configured(host);
    folder.write(
        "in.jsonl",
        texts
            .into_iter()
            .enumerate()
            .map(|(id, text)| format!("{}\n", json!({"id": id, "input": text})))
            .collect::<String>(),
    );
    folder
}

fn numbered(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| number.to_string())
}

fn output(folder: &Folder) -> Vec<Value> {
    std::fs::read_to_string(folder.path("out.jsonl")).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

fn assert_whole(lines: &[Value], count: usize) {
    assert_eq!(
        lines.iter().map(|line| line["json"]["order_id"].as_str().unwrap_or_default().to_owned()).collect::<Vec<_>>(),
        numbered(count).collect::<Vec<_>>()
    );
}

#[test]
fn a_slow_record_stalls_nobody_and_keeps_its_place() {
    let mut seen = 0;
    // The first record is served only once every other one has been.
    let host = FakeHost::responding(move |request| {
        seen += usize::from(input(request) != "0");
        if input(request) == "0" && seen < 99 {
            Answer::error(503, "", "").header("retry-after", 2)
        } else {
            echo(request)
        }
    });
    let ran = extract(&with_records(&host, numbered(100)), &["--input", "in.jsonl", "--concurrency", "2"]);
    assert_whole(&ran.lines(), 100);
    assert!(ran.status == 0 && ran.stderr.contains("100 succeeded, 0 failed; 12000 credits"), "{ran:?}");
}

#[test]
fn a_killed_job_resumes_and_pays_again_only_for_calls_in_flight() {
    // Every record needs its correction, so kills fall between a record's calls too.
    let host = FakeHost::responding(|request| {
        if request.body["messages"][2].is_null() { Answer::text("{}") } else { echo(request) }
            .after(Duration::from_millis(5))
    });
    let (folder, mut random) = (with_records(&host, numbered(300)), fastrand::Rng::with_seed(3));
    for kill in 1..=5 {
        let mut command = folder.command(env!("CARGO_BIN_EXE_aloi"));
        let mut process = command
            .args(EXTRACT)
            .args(JOB)
            .args(["--resume", "--concurrency", "4"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let calls = 70 * kill + random.usize(..30);
        while host.received().len() < calls {
            std::thread::sleep(Duration::from_millis(1));
        }
        process.kill().and_then(|()| process.wait()).unwrap();
        let journal = std::fs::read(folder.path("out.jsonl.journal")).unwrap();
        folder.write("out.jsonl.journal", [&journal[..], br#"+ 299 120 {"id":299,"js"#].concat());
    }
    assert!(job(&folder, &["--resume"]).stderr.contains("72000 credits"));
    assert_whole(&output(&folder), 300);
    assert!(host.received().len() <= 600 + 5 * 4);
}

#[test]
fn no_result_is_overwritten_by_accident() {
    let host = FakeHost::responding(echo);
    let folder = with_records(&host, numbered(10));
    assert_eq!((job(&folder, &["--limit", "3"]).status, output(&folder).len()), (0, 3));
    job(&folder, &[]).assert_error(2, "--resume");
    extract(&folder, &["--input", "in.jsonl", "--output", "in.jsonl", "--resume"]).assert_error(2, "exists");
    let held = std::fs::File::open(folder.path("out.jsonl.journal")).unwrap();
    held.lock().unwrap();
    job(&folder, &["--resume"]).assert_error(2, "another process");
    held.unlock().unwrap();
    folder.write("out.jsonl", "my notes");
    job(&folder, &["--resume"]);
    job(&folder, &["--resume", "--limit", "1"]);
    assert_whole(&output(&folder), 10);
    assert_eq!(
        (std::fs::read(folder.path("out.jsonl.edited-1.jsonl")).unwrap(), host.received().len()),
        (b"my notes".into(), 10)
    );
    job(folder.write("order.json", r#"{"type":"object"}"#), &["--resume"]).assert_error(2, "another schema");
    job(folder.write("in.jsonl", r#"{"input":"other"}"#), &["--resume"]).assert_error(2, "another input");
}

#[test]
fn failures_are_grouped_and_retried_alone() {
    let host = FakeHost::responding(echo);
    let folder = with_records(&host, ["good", "bad 1", "bad 2"].map(String::from));
    let ran = job(&folder, &[]);
    assert!(ran.status == 1 && ran.stderr.contains("2  output_invalid, enum at /status"), "{ran:?}");
    assert!(output(&folder)[1]["text"].as_str().unwrap().contains("lost"));
    host.script([Answer::text(crate::support::ORDER)]);
    assert_eq!((job(&folder, &["--resume"]).status, host.received().len()), (1, 0));
    assert_eq!((job(&folder, &["--retry-failed"]).status, host.received().len()), (0, 2));
    assert_eq!(output(&folder)[0]["json"]["order_id"], "good");
}

#[test]
fn the_budget_counts_the_whole_job() {
    let host = FakeHost::responding(echo);
    let folder = with_records(&host, numbered(50));
    for (flags, calls) in [
        (&["--max-credits", "1000"][..], 9),
        (&["--max-credits", "1000", "--resume"], 9),
        (&["--max-credits", "2000", "--resume"], 17),
    ] {
        assert_eq!((job(&folder, flags).status, host.received().len()), (1, calls));
        assert_eq!(
            output(&folder).iter().filter(|line| line["error"]["code"] == "budget_exceeded").count(),
            50 - calls
        );
    }
    job(&folder, &["--resume"]);
    assert_whole(&output(&folder), 50);
}

#[test]
fn a_refused_key_stops_the_job_at_once() {
    let host = FakeHost::scripted([Answer::error(401, "", "who")]);
    let folder = with_records(&host, numbered(200));
    let ran = job(&folder, &["--concurrency", "4"]);
    assert!(ran.status == 1 && ran.stderr.contains("refused the API key") && host.received().len() <= 4, "{ran:?}");
    host.script([Answer::text(crate::support::ORDER)]);
    assert_eq!((job(&folder, &["--resume"]).status, output(&folder).len()), (0, 200));
}

#[test]
fn tables_flatten_by_the_schema_and_keep_text_as_text() {
    let long = "é".repeat(20_000);
    let host = FakeHost::scripted([Answer::text(format!(
        r#"{{"id":"=1+1","buyer":{{"debt":-5,"card":12345678901234567890}},"tags":["a"],"note":"{long}","extra":true}}"#
    ))]);
    let folder = configured(&host);
    let buyer = json!({"type": "object", "properties": {"debt": {}, "card": {}}});
    let properties =
        json!({"id": {}, "buyer": {"anyOf": [{"$ref": "#/$defs/buyer"}, {"type": "null"}]}, "tags": {}, "note": {}});
    folder
        .write("order.json", json!({"type": "object", "properties": properties, "$defs": {"buyer": buyer}}).to_string())
        .write("in.csv", "id,text\n007,x\n");
    for name in ["out.csv", "out.xlsx"] {
        assert_eq!(extract(&folder, &["--input", "in.csv", "--output", name]).status, 0);
    }
    let expected = format!(
        "id,json.id,buyer.debt,buyer.card,tags,note,other,error,credits\n007,'=1+1,-5,12345678901234567890,\"[\"\"a\"\"]\",{long},\"{{\"\"extra\"\":true}}\",,120\n"
    );
    assert_eq!(std::fs::read_to_string(folder.path("out.csv")).unwrap(), expected);
    let sheet = calamine::open_workbook_auto(folder.path("out.xlsx")).unwrap().worksheet_range_at(0).unwrap().unwrap();
    let text = |text: &str| Data::String(text.into());
    assert_eq!(sheet[1][..4], [text("007"), text("=1+1"), Data::Float(-5.0), text("12345678901234567890")]);
    assert_eq!(format!("{}{}", sheet[1][5], sheet[1][9]), long);
}
