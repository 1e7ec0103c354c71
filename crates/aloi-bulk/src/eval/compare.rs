//! Which fields of an answer are right.

use serde_json::{Map, Number, Value};

pub(super) enum Labels {
    /// The right value, leaf by leaf.
    Expect(Value),
    /// The acceptable values of each property, and those that may be absent.
    Accept(Map<String, Value>, Vec<Value>),
}

pub(super) struct Field<'a> {
    /// A JSON Pointer, with `*` for any index.
    pub path: String,
    pub expected: Option<&'a Value>,
    pub given: Option<&'a Value>,
    pub is_right: bool,
}

fn below(path: &str, key: &str) -> String {
    format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"))
}

impl Labels {
    pub fn of(case: &Value) -> Option<Self> {
        match (&case["expect"], &case["accept"]) {
            (expect @ Value::Object(_), Value::Null) => Some(Self::Expect(expect.clone())),
            (Value::Null, Value::Object(accept)) if accept.values().all(Value::is_array) => {
                Some(Self::Accept(accept.clone(), case["optional"].as_array().cloned().unwrap_or_default()))
            }
            _ => None,
        }
    }

    pub fn judge<'a>(&'a self, answer: Option<&'a Value>) -> Vec<Field<'a>> {
        let mut fields = Vec::new();
        match self {
            Self::Expect(expected) => leaves(String::new(), Some(expected), answer, &mut fields),
            Self::Accept(accept, optional) => fields.extend(accept.iter().map(|(name, accepted)| {
                let (given, values) =
                    (answer.and_then(|answer| answer.get(name)), accepted.as_array().map_or(&[][..], Vec::as_slice));
                let is_right = match given {
                    Some(given) => values.iter().any(|expected| is_alike(given, expected)),
                    None => values.is_empty() || optional.iter().any(|optional| optional == name),
                };
                Field { path: below("", name), expected: Some(accepted), given, is_right }
            })),
        }
        fields.iter_mut().for_each(|field| field.is_right &= answer.is_some());
        fields
    }
}

fn leaves<'a>(path: String, expected: Option<&'a Value>, given: Option<&'a Value>, fields: &mut Vec<Field<'a>>) {
    match expected {
        Some(Value::Object(members)) if !members.is_empty() => {
            for (key, member) in members {
                leaves(below(&path, key), Some(member), given.and_then(|given| given.get(key)), fields);
            }
        }
        // An item too many is one wrong field.
        Some(Value::Array(items)) if !items.is_empty() => {
            for index in 0..items.len().max(given.and_then(Value::as_array).map_or(0, Vec::len)) {
                leaves(below(&path, "*"), items.get(index), given.and_then(|given| given.get(index)), fields);
            }
        }
        _ => {
            let is_right = match (expected, given) {
                (Some(Value::Number(expected)), Some(Value::Number(given))) => is_equal(expected, given),
                (Some(Value::Null), None) => true,
                _ => expected == given,
            };
            fields.push(Field { path, expected, given, is_right });
        }
    }
}

fn is_equal(one: &Number, other: &Number) -> bool {
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => one == other,
        _ => one.as_f64() == other.as_f64(),
    }
}

/// As the Berkeley Function Calling Leaderboard compares values.
fn is_alike(given: &Value, expected: &Value) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(|c| " ,./-_*^".contains(c), "").replace('\'', "\"");
    match (given, expected) {
        (Value::String(a), Value::String(b)) => plain(a) == plain(b),
        (Value::Number(a), Value::Number(b)) => is_equal(a, b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_alike(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_alike(a, b)))
        }
        _ => given == expected,
    }
}
