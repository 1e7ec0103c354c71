//! Inputs built to hang or crash a validator. Without the budget, these tests would never end.

use aloi_schema::Schema;
use serde_json::{Map, Value, json};

fn linked(levels: usize, link: impl Fn(Value) -> Value, last: Value) -> Schema {
    let reference = |level: usize| json!({"$ref": format!("#/$defs/{level}")});
    let mut definitions: Map<_, _> = (0..levels).map(|level| (level.to_string(), link(reference(level + 1)))).collect();
    definitions.insert(levels.to_string(), last);
    Schema::from_value(&json!({"type": "object", "properties": {"v": reference(0)}, "$defs": definitions})).unwrap()
}

fn nested(depth: usize, core: &str) -> String {
    format!(r#"{{"v": {}{core}{}}}"#, "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn doubling_references() {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        for last in [json!({"type": "integer"}), json!(false)] {
            let schema = linked(60, |next| json!({keyword: [next, next]}), last);
            assert!(!schema.read(r#"{"v": "x"}"#).unwrap_err().violations.is_empty());
        }
    }
    let schema =
        linked(60, |next| json!({"allOf": [next, next], "unevaluatedProperties": false}), json!({"required": ["x"]}));
    assert!(schema.read(r#"{"v": {"a": 1}}"#).is_err());
    assert!(linked(60, |next| json!({"allOf": [next, next]}), json!({"type": "integer"})).read(r#"{"v": 1}"#).is_ok());
}

#[test]
fn a_long_chain_against_deep_data() {
    let schema = linked(1000, |next| next, json!({"type": "array", "items": {"$ref": "#/$defs/0"}}));
    assert!(schema.read(&nested(98, "1")).is_err());
    assert!(schema.read(&nested(98, "")).is_ok());
}

#[test]
fn a_recursive_union_against_nested_arrays() {
    let branch = |least: u8| json!({"type": "array", "minItems": least, "items": {"$ref": "#/$defs/0"}});
    let schema = linked(0, |next| next, json!({"anyOf": [branch(0), branch(1), {"type": "integer"}]}));
    assert!(schema.read(&nested(60, "\"x\"")).is_err());
    assert!(schema.read(&nested(60, "1")).is_ok());
}

#[test]
fn backtracking_patterns() {
    let text = "a".repeat(5000) + "!";
    for pattern in [r"^(a+)+\1$", "^(?=(a|aa)+$)(a*)*(?<!b)$"] {
        for subschema in [json!({"pattern": pattern}), json!({"not": {"pattern": format!("{pattern}|a!")}})] {
            let schema = linked(0, |next| next, json!({"items": subschema}));
            assert!(schema.read(&json!({"v": [text]}).to_string()).is_err(), "{subschema}");
            let many: Vec<String> = (0..2000).map(|n| format!("{}!{n}", &text[..40])).collect();
            assert!(schema.read(&json!({"v": many}).to_string()).is_err(), "{subschema}");
        }
    }
}

#[test]
fn costly_numbers() {
    let schema = linked(0, |next| next, json!({"items": {"multipleOf": 0.7}, "uniqueItems": true}));
    assert!(schema.read(r#"{"v": [1e999999999]}"#).is_err());
    let many: Vec<String> = (1..9000).map(|n| format!("{n}e9990")).collect();
    assert!(schema.read(&format!(r#"{{"v": [{}]}}"#, many.join(","))).is_err());
    let unique = linked(0, |next| next, json!({"uniqueItems": true}));
    assert!(unique.read(&format!(r#"{{"v": [{}]}}"#, many.join(","))).is_ok());
    assert!(unique.read(&format!(r#"{{"v": [{}, 0.70E9991]}}"#, many.join(","))).is_err());
}

#[test]
fn floods_of_brackets() {
    let schema = linked(0, |next| next, json!(false));
    for piece in [
        "{",
        "[",
        "{\"",
        "{\"v\":",
        "[/*",
        "{/*",
        "{'",
        "\"{\\\"",
        "{\"v\":1}",
        "<think>",
        "{ ",
        "[\"x\",{\"v\":1}, \"",
    ] {
        assert!(schema.read(&piece.repeat(90_000)).is_err(), "{piece}");
    }
}
