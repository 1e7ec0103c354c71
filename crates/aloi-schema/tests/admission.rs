use aloi_schema::Schema;
use serde_json::{Value, json};

fn with(property: Value) -> Value {
    json!({"type": "object", "properties": {"p": property}})
}

#[test]
fn a_refusal_says_where_and_why() {
    for (schema, path, words) in [
        (json!([]), "", "\"type\": \"object\""),
        (json!({"type": "array"}), "", "\"type\": \"object\""),
        (json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": "string"}}}), "", "\"type\": \"object\""),
        (with(json!({"type": "str"})), "/properties/p/type", "not a type"),
        (with(json!({"minimum": "0"})), "/properties/p/minimum", "number"),
        (with(json!({"pattern": "(a"})), "/properties/p/pattern", "regular expression"),
        (with(json!({"pattern": "(\\p{L}{900}){900}"})), "/properties/p/pattern", "too large"),
        (with(json!({"$ref": "file:///etc/passwd"})), "/properties/p/$ref", "does not start with #"),
        (with(json!({"$dynamicRef": "other#x"})), "/properties/p/$dynamicRef", "does not start with #"),
        (with(json!({"$ref": "#/type"})), "/properties/p/$ref", "not a schema"),
        (with(json!({"$schema": "https://example.org/own"})), "/properties/p/$schema", "no draft"),
        (json!({"type": "object", "$defs": {"unused": {"$ref": "#/x"}}}), "/$defs/unused/$ref", "points at nothing"),
        (json!({"type": "object", "$defs": {"unused": {"not": {"$ref": "#/$defs/unused"}}}}), "/$defs/unused", "loop"),
        (json!({"type": "object", "$defs": {"unused": {"pattern": "["}}}), "/$defs/unused/pattern", "regular"),
        (json!({"type": "object", "x": {"$ref": "a.json"}, "allOf": [{"$ref": "#/x"}]}), "", "a.json"),
    ] {
        let error = Schema::from_value(&schema).unwrap_err();
        assert!(error.path.starts_with(path) && error.problem.contains(words), "{schema}: {error}");
    }
    let error = Schema::from_text("{\n  \"type\": \"object\",\n}").unwrap_err();
    assert!(error.problem.contains("trailing comma at line 2, column 19"), "{error}");
}

#[test]
fn what_generators_write_is_admitted() {
    let model = json!({"Model": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Model"}}}});
    for schema in [
        json!({"$ref": "#/$defs/Model", "$defs": model}),
        json!({"allOf": [{"$ref": "#/$defs/Model"}], "$defs": model}),
        json!({"$schema": "http://json-schema.org/schema#", "type": "object"}),
        json!({"$schema": "https://json-schema.org/draft-07/schema", "type": "object"}),
        with(json!({"const": {"$ref": "https://example.org"}, "default": {"$ref": "#/none"}})),
        json!({"type": "object", "properties": {"p": {"$ref": "#/$defs/Café"}}, "$defs": {"Café": {}}}),
        json!({"type": "object", "properties": {"p": {"$ref": "#/$defs/Page[User]"}}, "$defs": {"Page[User]": {}}}),
    ] {
        Schema::from_value(&schema).unwrap_or_else(|error| panic!("{schema}: {error}"));
    }
}

#[test]
fn older_drafts_keep_their_meaning_and_gain_formats() {
    let mut schema = with(json!({"minimum": 0, "exclusiveMinimum": true, "format": "uuid"}));
    schema["$schema"] = "http://json-schema.org/draft-04/schema#".into();
    let schema = Schema::from_value(&schema).unwrap();
    assert!(schema.read(r#"{"p": 1}"#).is_ok());
    assert!(schema.read(r#"{"p": 0}"#).is_err());
    assert!(schema.read(r#"{"p": "not a uuid"}"#).is_err());
}

#[test]
fn the_size_limit_is_on_compact_utf8() {
    let sized = |bytes: usize| format!(r#"{{ "type": "object", "title": "\u00e9{}" }}"#, "x".repeat(bytes - 30));
    assert_eq!(Schema::from_text(&sized(32_768)).unwrap().text().len(), 32_768);
    assert!(Schema::from_text(&sized(32_769)).unwrap_err().problem.contains("32769"));
}
