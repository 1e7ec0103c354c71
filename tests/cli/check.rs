use serde_json::{Value, json};

use crate::support::{Folder, ORDER};

#[test]
fn a_verdict_has_its_repairs_or_its_reason() {
    let folder = Folder::new();
    let fenced = format!("```json\n{ORDER}\n```");
    let ran = folder.pipe(&["check", "--schema", "order.json"], &fenced);
    let expected = format!(r#"{{"valid":true,"json":{ORDER},"repairs":[{{"kind":"fence","path":""}}]}}"#);
    assert_eq!((ran.status, ran.stdout.trim()), (0, expected.as_str()));

    let strict = folder.write("reply.txt", &fenced).run(&["check", "--strict", "--schema", "order.json", "reply.txt"]);
    assert_eq!((strict.status, &strict.json()["reason"]), (1, &json!("no_json")));

    let wrong = folder.pipe(&["check", "--schema", "order.json"], ORDER.replace("shipped", "lost")).json();
    assert_eq!(
        (&wrong["violations"][0]["path"], &wrong["violations"][0]["keyword"]),
        (&json!("/status"), &json!("enum"))
    );
}

#[test]
fn a_refused_schema_says_where_and_why() {
    let folder = Folder::new();
    folder.write("bad.json", r##"{"type":"object","properties":{"a":{"$ref":"#/$defs/gone"}}}"##);
    folder.pipe(&["check", "--schema", "bad.json"], "{}").assert_error(2, "/properties/a/$ref");
    folder.pipe(&["check", "--schema", "absent.json"], "{}").assert_error(2, "cannot read absent.json");
    folder.write("fields.json", r#"{"nom":{"type":"str"}}"#);
    folder.pipe(&["check", "--schema", "fields.json"], "{}").assert_error(2, "use --fields");
}

#[test]
fn a_schema_saved_with_a_byte_order_mark_is_read() {
    let text = "\u{feff}{\"type\":\"object\",\r\n\"required\":[\"é\"]}\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(Folder::new().write("s.json", bytes).pipe(&["check", "--schema", "s.json"], r#"{"é":1}"#).status, 0);
    }
}

#[test]
fn each_case_gets_a_line() {
    let cases = [
        r#"{"id":7,"schema":{"type":"object"},"reply":"{\"n\":12345678901234567890123.10}"}"#,
        "",
        r#"{"schema":{"type":"object"},"reply":"{"}"#,
        r#"{"schema":{"type":"array"},"reply":"[]"}"#,
        r#"{"schema":{"type":"object"}}"#,
    ];
    let ran = Folder::new().write("cases.jsonl", cases.join("\r\n")).run(&["check", "--cases", "cases.jsonl"]);
    let reasons: Value = ran.lines().iter().map(|line| line["reason"].clone()).collect();
    assert_eq!((ran.status, reasons), (1, json!([null, "truncated", "schema", null])));
    assert!(ran.stdout.starts_with(r#"{"id":7,"valid":true,"json":{"n":12345678901234567890123.10}"#));
}

#[test]
fn field_lists_answer_in_french() {
    let required = |kind| json!({"type": kind, "obligatoire": true});
    let person = json!({"nom": required("str"), "age": required("int")});
    let contact = json!({"nom": required("str"), "email": required("str")});
    let price = json!({"prix": required("float"), "note": {"type": "str"}});
    let cases = [
        (&person, r#"{"nom": "Alice", "age": 30}"#, None),
        (&price, r#"{"prix": 3, "autre": [1]}"#, None),
        (&person, "pas du json", Some("JSON invalide")),
        (&person, "pas du json {", Some("JSON invalide")),
        (&price, r#"{"prix": NaN}"#, Some("JSON invalide")),
        (&price, "```json\n{\"prix\": 1}\n```", Some("JSON invalide")),
        (&contact, r#"{"nom": "Bob"}"#, Some("Champs manquants: ['email']")),
        (&contact, "{}", Some("Champs manquants: ['nom', 'email']")),
        (&price, r#"{"note": 1, "prix": "cher"}"#, Some("Type incorrect pour prix: attendu float, recu str")),
        (&price, r#"{"prix": true}"#, Some("Type incorrect pour prix: attendu float, recu bool")),
        (&price, r#"{"prix": 1, "note": null}"#, Some("Type incorrect pour note: attendu str, recu NoneType")),
        (&person, r#"{"nom": "A", "age": 30.0}"#, Some("Type incorrect pour age: attendu int, recu float")),
        (&person, r#"{"nom": "A", "age": true}"#, Some("Type incorrect pour age: attendu int, recu bool")),
        (&person, "[]", Some("Type incorrect pour $: attendu dict, recu list")),
    ];
    let folder = Folder::new();
    for (fields, text, error) in cases {
        let ran = folder.write("fields.json", fields.to_string()).pipe(&["check", "--fields", "fields.json"], text);
        let expected = match error {
            Some(error) => (1, json!({"valide": false, "erreur": error})),
            None => (0, json!({"valide": true, "donnees": serde_json::from_str::<Value>(text).unwrap()})),
        };
        assert_eq!((ran.status, ran.json()), expected);
    }
    folder.write("fields.json", r#"{"a":{"type":"text"}}"#);
    folder.pipe(&["check", "--fields", "fields.json"], "{}").assert_error(2, "text");
}
