mod rules;
mod speaker;

use aloi_schema::{Dialect, Mode, Reason, Schema};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rules::{DIALECTS, broken_rules};
use serde_json::{Map, Value, json};
use speaker::round_trip;

/// A schema and a value that conforms to it.
fn typed() -> impl Strategy<Value = (Value, Value)> {
    let leaves = json!([
        [{"type": "string", "minLength": 1}, "{\"a\":1}"],
        [{"type": "string", "format": "date"}, "2027-01-05"],
        [{"type": ["integer", "null"], "minimum": 0}, null],
        [{"type": "number", "multipleOf": 0.5}, 1.5],
        [{"enum": ["a", 2, true, null]}, true],
        [{"const": "é"}, "é"],
        [{"type": "object"}, {"key": [1, {"value": null}]}],
        [{"$ref": "#/$defs/tree", "description": "A tree."}, {"children": [{"label": "leaf"}]}],
        [{"type": "array", "items": {"$ref": "#/$defs/pair"}}, [{"key": "k", "value": 1}]],
    ]);
    let leaves: Vec<_> = leaves.as_array().unwrap().iter().map(|leaf| (leaf[0].clone(), leaf[1].clone())).collect();
    let object = |inner: BoxedStrategy<(Value, Value)>| {
        let name = prop::sample::select(vec!["a", "b", "key", "value", "$ref", "a/b"]);
        (prop::collection::btree_map(name, (inner, 0..3), 1..4), any::<bool>()).prop_map(|(members, closed)| {
            let required: Vec<_> = members.iter().filter(|(_, (_, presence))| *presence == 0).map(|(name, _)| *name).collect();
            let properties: Map<_, _> = members.iter().map(|(name, ((schema, _), _))| (name.to_string(), schema.clone())).collect();
            let value = members.iter().filter(|(_, (_, presence))| *presence < 2).map(|(name, ((_, value), _))| (*name, value.clone()));
            (json!({"type": "object", "properties": properties, "required": required, "additionalProperties": !closed}), value.collect())
        })
    };
    let tree = prop::sample::select(leaves).prop_recursive(4, 24, 3, move |inner| {
        let two = (inner.clone(), inner.clone());
        prop_oneof![
            3 => object(inner.clone()),
            1 => inner.clone().prop_map(|(schema, value)| (json!({"type": "array", "items": schema}), json!([value, value]))),
            2 => inner.clone().prop_map(|(schema, value)| (json!({"type": "object", "additionalProperties": schema}), json!({"key": value, "é": value}))),
            1 => inner.clone().prop_map(|(schema, value)| (json!({"allOf": [schema, {"not": {"const": "never"}}]}), value)),
            1 => inner.clone().prop_map(|(schema, value)| (json!({"type": "array", "prefixItems": [{"type": "boolean"}, schema], "items": false}), json!([true, value]))),
            1 => two.clone().prop_map(|((a, _), (b, y))| (json!({"anyOf": [a, b]}), y)),
            1 => two.prop_map(|((a, _), (b, y))| {
                let tagged = |tag, body| json!({"type": "object", "properties": {"tag": {"const": tag}, "body": body}, "required": ["tag"]});
                (json!({"oneOf": [tagged(1, a), tagged(2, b)]}), json!({"tag": 2, "body": y}))
            }),
        ]
    });
    object(tree.boxed()).prop_map(|(mut schema, value)| {
        let children = json!({"type": "array", "items": {"$ref": "#/$defs/tree"}});
        schema["$defs"] = json!({
            "tree": {"type": "object", "properties": {"label": {"type": "string"}, "children": children}},
            "pair": {"type": "object", "properties": {"key": {"type": "string"}, "value": {"type": "integer"}}},
        });
        (schema, value)
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_value_written_in_a_dialect_comes_back((schema, value) in typed()) {
        let schema = Schema::from_value(&schema).unwrap();
        for dialect in DIALECTS {
            prop_assert!(round_trip(&schema, dialect, &value), "{dialect:?}");
        }
    }
}

fn under_root(property: Value) -> Schema {
    Schema::from_value(&json!({"type": "object", "properties": {"v": property}, "required": ["v"]})).unwrap()
}

#[test]
fn the_checker_finds_what_hosts_refuse() {
    let open = json!({"type": "object", "properties": {"a": {"type": "array", "uniqueItems": true}}});
    assert_eq!(
        broken_rules(&open, Dialect::OpenAi),
        ["objects are closed", "all properties are required", "uniqueItems", "items"]
    );
}

#[test]
fn what_strict_mode_cannot_say_goes_in_a_looser_one() {
    let map = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    for property in [
        json!({}),
        json!({"type": "array"}),
        json!({"anyOf": [{"type": "object"}, {"type": "string"}]}),
        json!({"anyOf": [map, {"type": "array", "items": {"type": "string"}}]}),
    ] {
        let modes = [Dialect::OpenAi, Dialect::Anthropic, Dialect::Gemini]
            .map(|dialect| under_root(property.clone()).rewritten(dialect).mode);
        assert_eq!(modes, [Mode::Hint, Mode::Prompt, Mode::Strict], "{property}");
    }
}

#[test]
fn removed_constraints_are_told_in_words_and_still_hold() {
    let schema = under_root(json!({"type": "integer", "description": "Age.", "minimum": 18}));
    assert!(schema.rewritten(Dialect::Anthropic).instruction.contains(r"Age.\nAt least 18."));
    assert_eq!(schema.read_from(Some(Dialect::Anthropic), r#"{"v":17}"#).unwrap_err().violations[0].keyword, "minimum");
}

#[test]
fn older_drafts_and_root_unions_come_back() {
    let cases = json!([
        [{"$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "definitions": {"n": {"id": "#n", "type": "number", "minimum": 0, "exclusiveMinimum": true}},
          "properties": {"a": {"$ref": "#n", "type": "string"}, "t": {"type": "array", "items": [{"type": "string"}, {"$ref": "#/definitions/n"}]}}}, {"a": 1, "t": ["x", 2]}],
        [{"type": "object", "properties": {"a": {"type": ["string", "null"]}, "b": {"type": ["string", "null"]}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"b": "x"}],
        [{"type": "object", "anyOf": [{"properties": {"a": {"type": "string"}}, "additionalProperties": false}, {"properties": {"b": {"type": "integer"}}, "additionalProperties": false}]}, {"b": 1}],
        [{"type": "object", "properties": {"zip": {"type": "string"}}, "if": {"required": ["zip"]}, "then": {"properties": {"city": {"type": "string"}}, "required": ["city"]}}, {"zip": "1", "city": "x"}],
    ]);
    for case in cases.as_array().unwrap() {
        let schema = Schema::from_value(&case[0]).unwrap();
        assert!(
            DIALECTS
                .iter()
                .all(|dialect| schema.rewritten(*dialect).mode == Mode::Strict
                    && round_trip(&schema, *dialect, &case[1])),
            "{case}"
        );
    }
}

#[test]
fn pairs_that_give_one_key_two_values_are_ambiguous() {
    let schema = under_root(json!({"type": "object", "additionalProperties": {"type": "integer"}}));
    let reply = r#"{"v":[{"key":"a","value":1},{"key":"a","value":2}]}"#;
    assert_eq!(schema.read_from(Some(Dialect::OpenAi), reply).unwrap_err().reason, Reason::Ambiguous);
}

#[test]
fn unions_that_multiply_go_in_the_prompt() {
    let unions: Vec<_> = (0..40).map(|n| json!({"anyOf": [{"minimum": n}, {"maximum": n}]})).collect();
    assert_eq!(under_root(json!({"type": "integer", "allOf": unions})).rewritten(Dialect::OpenAi).mode, Mode::Json);
}
