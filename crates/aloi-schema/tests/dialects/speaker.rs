//! Writes a value as a model held to a rewritten schema would, knowing only that schema.

use aloi_schema::{Dialect, Mode, Schema, parse_value};
use serde_json::{Map, Value, json};

use super::rules::broken_rules;

/// `None` if the schema has no way to say the value.
fn spoken(root: &Value, schema: &Value, value: &Value) -> Option<Value> {
    described(root, schema, value, "")
}

fn described(root: &Value, schema: &Value, value: &Value, outer: &str) -> Option<Value> {
    let description = &[outer, schema["description"].as_str().unwrap_or_default()].concat();
    if let Some(target) = schema["$ref"].as_str() {
        return described(root, root.pointer(&target[1..])?, value, description);
    }
    if let Some(branches) = schema["anyOf"].as_array() {
        return branches.iter().find_map(|branch| described(root, branch, value, description));
    }
    let Some(types) = schema.get("type") else { return Some(value.clone()) };
    let is = |name: &str| types == name || types.as_array().is_some_and(|names| names.contains(&name.into()));
    let says = |words: &str| description.contains(words);
    match value {
        Value::Object(_) if is("string") && says("A JSON object, written as a string") => {
            Some(value.to_string().into())
        }
        Value::Object(members) if is("array") && says("A map, written as a list") => {
            let pair = |(key, value)| {
                Some(json!({"key": key, "value": spoken(root, &schema["items"]["properties"]["value"], value)?}))
            };
            members.iter().map(pair).collect()
        }
        Value::Object(members) if is("object") => {
            let mut said = Map::new();
            for (key, value) in members {
                let own = schema["properties"]
                    .get(key)
                    .or(Some(&schema["additionalProperties"]).filter(|other| **other != false));
                said.insert(key.clone(), spoken(root, own?, value)?);
            }
            for name in schema["required"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .filter(|name| !members.contains_key(*name))
            {
                said.insert(name.into(), spoken(root, &schema["properties"][name], &Value::Null)?);
            }
            Some(said.into())
        }
        _ if says("A JSON object, written as a string") || says("A map, written as a list") => {
            (value.is_null() && is("null")).then_some(Value::Null)
        }
        Value::Array(items) if is("array") => {
            let own = |index: usize| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            items.iter().enumerate().map(|(index, item)| spoken(root, own(index), item)).collect()
        }
        _ if schema["enum"].as_array().is_some_and(|members| !members.contains(value)) => None,
        Value::String(_) if is("string") => Some(value.clone()),
        Value::Number(number) if is("number") || (is("integer") && number.as_f64()?.fract() == 0.0) => {
            Some(value.clone())
        }
        Value::Bool(_) if is("boolean") => Some(value.clone()),
        Value::Null if is("null") => Some(Value::Null),
        _ => None,
    }
}

/// Equal, but that an absent property may have become null.
fn is_same(back: &Value, value: &Value) -> bool {
    match (back, value) {
        (Value::Object(back), Value::Object(value)) => {
            value.keys().all(|key| back.contains_key(key))
                && back.iter().all(|(key, back)| is_same(back, value.get(key).unwrap_or(&Value::Null)))
        }
        (Value::Array(back), Value::Array(value)) => {
            back.len() == value.len() && back.iter().zip(value).all(|(a, b)| is_same(a, b))
        }
        _ => back == value,
    }
}

/// Checks the host's rules, and that a conforming value comes back. False if the rewrite has no way to say it.
pub fn round_trip(schema: &Schema, dialect: Dialect, value: &Value) -> bool {
    let rewrite = schema.rewritten(dialect);
    assert_eq!(schema.read_from(Some(dialect), &value.to_string()).unwrap().json(), value.to_string());
    let Some(sent) = rewrite.schema.as_ref().map(|sent| parse_value(sent.get()).unwrap()) else { return true };
    if rewrite.mode == Mode::Strict {
        assert_eq!(broken_rules(&sent, dialect), [""; 0], "{dialect:?} {sent}");
    }
    let Some(said) = spoken(&sent, &sent, value) else { return false };
    let context = format!("{dialect:?}\n{}\n{sent}\n{value}\n{said}", schema.text());
    assert!(jsonschema::is_valid(&sent, &said), "{context}");
    let back = schema.read_from(Some(dialect), &said.to_string()).unwrap_or_else(|error| panic!("{error}\n{context}"));
    assert!(is_same(&back.to_value(), value) && back.repairs().is_empty(), "{back:?}\n{context}");
    true
}
