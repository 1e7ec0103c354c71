use aloi_schema::{Reason, RepairKind as Repair, Schema};
use serde_json::{Value, json};

fn schema(properties: Value) -> Schema {
    Schema::from_value(&json!({"type": "object", "properties": properties})).unwrap()
}

/// Every property is optional and any other is allowed, so a piece of a reply would conform.
fn lax() -> Schema {
    schema(json!({"a": {"type": "integer"}}))
}

#[track_caller]
fn assert_reads(schema: &Schema, reply: &str, expected: &str, repairs: &[(Repair, &str)]) {
    let value = schema.read(reply).unwrap_or_else(|rejection| panic!("{reply}: {rejection}"));
    let made: Vec<_> = value.repairs().iter().map(|repair| (repair.kind, repair.path.as_str())).collect();
    assert_eq!((value.json(), made.as_slice()), (expected, repairs), "{reply}");
    assert_eq!(schema.read_strict(reply).is_ok(), repairs.is_empty(), "{reply}");
}

#[track_caller]
fn assert_refuses(schema: &Schema, reply: &str, reason: Reason) {
    assert_eq!(schema.read(reply).map_err(|rejection| rejection.reason), Err(reason), "{reply}");
    assert!(schema.read_strict(reply).is_err(), "{reply}");
}

#[test]
fn wrapping_is_removed_and_listed() {
    for (reply, kinds) in [
        (" {\"a\": 1}\n", &[][..]),
        ("\u{feff}{\"a\": 1}", &[Repair::Bom]),
        ("```json\r\n{\"a\": 1}\r\n```", &[Repair::Fence]),
        ("Voilà :\n```\n{\"a\": 1}\n``` Bye", &[Repair::Fence, Repair::Prose]),
        ("See [1] and {name}, or a lone {. {\"a\": 1} [sic]", &[Repair::Prose]),
        ("[Answer: {\"a\": 1}]", &[Repair::Prose]),
        ("Like {\"a\": ...}, so: {\"a\": 1}", &[Repair::Prose]),
        ("{\"a\": 1} that is, {a: 1.0}", &[Repair::Prose]),
        ("<think>{\"a\": 2}</think>{\"a\": 1}", &[Repair::Think]),
        ("maybe {\"a\": 2}\n</think>\n{\"a\": 1}", &[Repair::Think]),
        ("maybe {\"a\": 2, hmm</think>{\"a\": 1}", &[Repair::Think]),
        ("maybe {\"b\": \"cut</think>{\"a\": 1}", &[Repair::Think]),
        (r#""{\"a\": 1}""#, &[Repair::JsonString]),
    ] {
        assert_reads(&lax(), reply, r#"{"a":1}"#, &kinds.iter().map(|kind| (*kind, "")).collect::<Vec<_>>());
    }
}

#[test]
fn syntax_is_mended_and_located() {
    for (reply, expected, kind, path) in [
        (r#"{"b": [1, /* x */ 2]}"#, r#"{"b":[1,2]}"#, Repair::Comment, "/b"),
        ("{\"b\": 1 # why\n}", r#"{"b":1}"#, Repair::Comment, ""),
        (r#"{"b": [[1, ] ]}"#, r#"{"b":[[1]]}"#, Repair::TrailingComma, "/b/0"),
        (r#"{"a/b": 'l\'été "x"'}"#, r#"{"a/b":"l'été \"x\""}"#, Repair::SingleQuotes, "/a~1b"),
        ("{clé_2: 1}", r#"{"clé_2":1}"#, Repair::BareKey, "/clé_2"),
        (r#"{"b": [0, None, True]}"#, r#"{"b":[0,null,true]}"#, Repair::PythonLiteral, "/b/1"),
        ("{\"b\": \"x\r\ny\"}", r#"{"b":"x\r\ny"}"#, Repair::RawControlCharacter, "/b"),
    ] {
        assert_reads(&lax(), reply, expected, &[(kind, path)]);
    }
}

#[test]
fn a_piece_of_a_reply_is_never_its_value() {
    for (reply, reason) in [
        (r#"{"b": {"a": 1}, "c": "#, Reason::Truncated),
        (r#"{"a": 1} then {"a": 2"#, Reason::Truncated),
        (r#"[{"a": 1}, {"a""#, Reason::Truncated),
        (r#"{"b": "</think>", "c": {"a": 1}, "d"#, Reason::Truncated),
        (r#""{\"b\": {}, \"c"#, Reason::Truncated),
        (r#"{"b": NaN, "c": {"a": 1}"#, Reason::Truncated),
        ("{", Reason::Truncated),
        (r#"{"b": NaN, "c": {"a": 1}}"#, Reason::NoJson),
        (r#"{"b": "</think>", "c": {"a": 1}, "d": NaN}"#, Reason::NoJson),
        (r#"{“b”: {"a": 1}}"#, Reason::NoJson),
        (r#"{\"b\": {}}"#, Reason::NoJson),
        (r#"{first name: "x", "b": {"a": 1}}"#, Reason::NoJson),
        (r#"{"a": 1}, "b": 2}"#, Reason::NoJson),
        (r#""b": {"a": 1}}"#, Reason::NoJson),
        (r#"{"b": "printf("}"); done", "a": 1}"#, Reason::NoJson),
        (r#"{"b": "end with "} then stop", "a": 1"#, Reason::Truncated),
        (r#"{"b": "x"} "a": 1}"#, Reason::NoJson),
        (r#"{"b": "x"}, a: 1}"#, Reason::NoJson),
        (r#"{first name: "Bob", address: {"b": "x"}, age: 3"#, Reason::Truncated),
        (r#"{,"x": {"a": 1}"#, Reason::Truncated),
        (r#"{"a": "12 kg"} I used {} for unknowns."#, Reason::Violations),
        (r#"{https://example.org}"#, Reason::NoJson),
        (r#"[..., {"a": 1}]"#, Reason::NoJson),
        (r#"[NaN, {"a": 1}, {"a": "x"}]"#, Reason::NoJson),
        ("{\"b\": [1, // ... and more\n]}", Reason::NoJson),
        ("{\"b\": [#rust\n]}", Reason::NoJson),
        (r#"{"b": "\ud800"}"#, Reason::NoJson),
        (r#"{"a": 007}"#, Reason::NoJson),
        (r#"{"a": 1 "b": 2}"#, Reason::NoJson),
        (r#"{"b": [,]}"#, Reason::NoJson),
        (r#"<think>{"a": 1}"#, Reason::NoJson),
        (r#"[{"a": 1}]"#, Reason::Violations),
        (r#"{"a": 1} {"a": "2"}"#, Reason::Ambiguous),
        (r#"{"b": {"x": 1, "\u0078": 2}}"#, Reason::Ambiguous),
    ] {
        assert_refuses(&lax(), reply, reason);
    }
}

#[test]
fn an_echo_of_the_schema_is_no_candidate() {
    assert_refuses(&lax(), lax().text(), Reason::NoJson);
    let reworded = r#"{"type": "object", "properties": {"a": {"type": ["integer", "null"]}}, "required": ["a"]}"#;
    assert_reads(&lax(), &format!("{reworded} {{\"a\": 1}}"), r#"{"a":1}"#, &[(Repair::Prose, "")]);
}

#[test]
fn a_key_repeated_with_one_value_is_kept_once() {
    assert_reads(&lax(), r#"{"a": 1, "b": 2, "a": 1}"#, r#"{"a":1,"b":2}"#, &[]);
}

#[test]
fn values_are_coerced_only_where_the_schema_leaves_no_doubt() {
    let tagged = |tag: &str, kind: &str| json!({"properties": {"k": {"const": tag}, "v": {"type": kind}}});
    let schema = schema(json!({
        "n": {"type": ["number", "null"]},
        "level": {"enum": [1, 2]},
        "unit": {"enum": ["mW", "MW", "Été"]},
        "short": {"anyOf": [{"type": "string", "maxLength": 1}, {"type": "integer"}]},
        "list": {"type": "array", "items": {"type": "boolean"}},
        "union": {"oneOf": [tagged("text", "string"), tagged("count", "integer")]},
        "map": {"additionalProperties": {"type": "string"}},
        "never": false,
    }));
    assert_reads(&schema, r#"{"n": "1.50"}"#, r#"{"n":1.50}"#, &[(Repair::NumberString, "/n")]);
    assert_reads(&schema, r#"{"level": "2"}"#, r#"{"level":2}"#, &[(Repair::NumberString, "/level")]);
    assert_reads(&schema, r#"{"unit": "ÉTÉ"}"#, r#"{"unit":"Été"}"#, &[(Repair::EnumCase, "/unit")]);
    assert_reads(&schema, r#"{"unit": null, "n": null}"#, r#"{"n":null}"#, &[(Repair::NullDropped, "/unit")]);
    let nested = [(Repair::JsonString, "/list"), (Repair::BooleanString, "/list/0")];
    assert_reads(&schema, r#"{"list": "[\"true\"]"}"#, r#"{"list":[true]}"#, &nested);
    let counted = r#"{"union":{"k":"count","v":7}}"#;
    assert_reads(&schema, r#"{"union": {"k": "count", "v": "7"}}"#, counted, &[(Repair::NumberString, "/union/v")]);
    for reply in [
        r#"{"n": " 1"}"#,
        r#"{"n": "+1"}"#,
        r#"{"n": "null"}"#,
        r#"{"n": true}"#,
        r#"{"unit": "mw"}"#,
        r#"{"short": "42"}"#,
        r#"{"list": ["True"]}"#,
        r#"{"list": [null]}"#,
        r#"{"list": "[true"}"#,
        r#"{"map": {"key": null}}"#,
        r#"{"never": null}"#,
    ] {
        assert_refuses(&schema, reply, Reason::Violations);
    }
}

#[test]
fn violations_name_the_place_the_keyword_and_the_fault() {
    let schema = Schema::from_value(&json!({
        "type": "object",
        "properties": {
            "id": {"type": "string"},
            "count": {"type": "integer"},
            "item": {"anyOf": [{"type": "object", "properties": {"qty": {"minimum": 1}}}, {"type": "null"}]},
        },
        "required": ["id"],
    }));
    let rejection = schema.unwrap().read(r#"{"id": null, "count": "3", "item": {"qty": 0}}"#).unwrap_err();
    let mut found: Vec<_> = rejection.violations.iter().map(|v| (v.path.as_str(), v.keyword.as_str())).collect();
    found.sort_unstable();
    assert_eq!(found, [("/id", "type"), ("/item/qty", "minimum")]);
    assert!(rejection.message.contains("at /item/qty, 0 is less than the minimum of 1"), "{rejection}");
}

#[test]
fn numbers_are_exact() {
    for (constraint, good, bad) in [
        (r#""maximum": 12345678901234567890123"#, "12345678901234567890123", "12345678901234567890124"),
        (r#""maximum": 0.1"#, "0.10", "0.100000000000000000001"),
        (r#""minimum": 0.1"#, "1e-1", "0.099999999999999999999"),
        (r#""exclusiveMinimum": 0"#, "1e-400", "-0.0"),
        (r#""multipleOf": 0.01"#, "19.99", "19.990000000000000000001"),
        (r#""multipleOf": 3"#, "3e999999999", "1e999999999"),
        (r#""type": "integer""#, "1.0e2", "1.00000000000000000001"),
        (r#""const": 9007199254740993"#, "9007199254740993.0", "9007199254740992"),
        (r#""enum": [0.3]"#, "0.30", "0.30000000000000000001"),
        (r#""uniqueItems": true"#, "[0.1,0.10000000000000000001]", "[1,1.0]"),
    ] {
        let schema =
            Schema::from_text(&format!(r#"{{"type": "object", "properties": {{"n": {{{constraint}}}}}}}"#)).unwrap();
        assert_reads(&schema, &format!(r#"{{"n": {good}}}"#), &format!(r#"{{"n":{good}}}"#), &[]);
        assert_refuses(&schema, &format!(r#"{{"n": {bad}}}"#), Reason::Violations);
    }
}

#[test]
fn limits_hold_to_the_character_and_the_level() {
    let text = |characters: usize| format!(r#"{{ "b" : "\u00e9{}" }}"#, "🚀".repeat(characters - 9));
    assert_eq!(lax().read(&text(100_000)).unwrap().json().chars().count(), 100_000);
    assert_refuses(&lax(), &text(100_001), Reason::TooLarge);
    let nested = |depth: usize| format!(r#"{{"b":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_reads(&lax(), &nested(100), &nested(100), &[]);
    assert_refuses(&lax(), &nested(101), Reason::TooLarge);
}

#[test]
fn keys_that_serde_json_reserves_are_data() {
    let reply = r#"{"b":{"$serde_json::private::Number":"1"}}"#;
    assert_eq!(lax().read(reply).unwrap().to_value().to_string(), reply);
}
