use aloi_schema::Schema;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

/// Strings that look like what the reader repairs.
fn text() -> impl Strategy<Value = String> + Clone {
    let pieces =
        ["{", "}", "[", "]", "\"", "'", "\\", ",", ":", "//", "/*", "```", "<think>", "</think>", "{}", "\n", "\0"];
    let words = ["a", "é", "🚀", "42", "true", "True", "{\"a\":1}", " "];
    prop::collection::vec(prop::sample::select([&pieces[..], &words].concat()), 0..5).prop_map(|pieces| pieces.concat())
}

fn number() -> impl Strategy<Value = Value> {
    "-?(0|[1-9][0-9]{0,24})(\\.[0-9]{1,22})?(e[+-][0-9]{1,2})?"
        .prop_map(|literal| serde_json::from_str(&literal).unwrap())
}

/// A schema and a value that conforms to it.
fn typed() -> impl Strategy<Value = (Value, Value)> {
    let leaf = prop_oneof![
        text().prop_map(|text| (json!({"type": "string"}), json!(text))),
        text().prop_map(|text| (json!({"enum": [text, "Other"]}), json!(text))),
        text().prop_map(|text| (json!({"anyOf": [{"type": "number"}, {"type": "string"}]}), json!(text))),
        number().prop_map(|number| (json!({"type": "number"}), number)),
        any::<bool>().prop_map(|flag| (json!({"type": "boolean"}), json!(flag))),
        Just((json!({"type": ["integer", "null"]}), Value::Null)),
    ];
    let object = |inner: BoxedStrategy<(Value, Value)>| {
        prop::collection::vec((text(), inner), 0..4).prop_map(|members| {
            let (schemas, values): (Map<_, _>, Map<_, _>) =
                members.into_iter().map(|(key, (schema, value))| ((key.clone(), schema), (key, value))).unzip();
            (json!({"type": "object", "properties": schemas}), Value::Object(values))
        })
    };
    let tree = leaf.prop_recursive(4, 24, 4, move |inner| {
        let array = prop::collection::vec(inner.clone(), 1..4).prop_map(|items| {
            let (schemas, values): (Vec<_>, Vec<_>) = items.into_iter().unzip();
            (json!({"type": "array", "prefixItems": schemas}), Value::Array(values))
        });
        prop_oneof![array, object(inner)]
    });
    object(tree.boxed())
}

/// Writes a value with every liberty of syntax.
fn loosely(value: &Value) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| loosely(item) + ", /* ] */").collect::<String>())
        }
        Value::Object(members) => {
            let key = |key: &str| if key == "a" { key.to_owned() } else { quoted(key) };
            format!(
                "{{{}}}",
                members.iter().map(|(k, v)| format!("{}: {}, // }}\n", key(k), loosely(v))).collect::<String>()
            )
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9912), failure_persistence: None, ..Config::with_cases(400) })]

    #[test]
    fn a_conforming_reply_is_never_altered((schema, value) in typed()) {
        let schema = Schema::from_value(&schema).unwrap();
        for reply in [value.to_string(), format!("{value:#}")] {
            let read = schema.read(&reply).unwrap();
            prop_assert_eq!((read.json(), read.repairs()), (&*value.to_string(), &[][..]));
        }
    }

    #[test]
    fn repairs_lose_nothing((schema, value) in typed()) {
        let reply = format!("<think>{{}}</think>Here [1]:\n```json\n{}\n```\nAsk {{me}}.", loosely(&value));
        let read = Schema::from_value(&schema).unwrap().read(&reply).unwrap();
        prop_assert_eq!(read.json(), value.to_string());
    }

    #[test]
    fn no_proper_prefix_is_accepted((_, value) in typed()) {
        let any_object = Schema::from_text(r#"{"type": "object"}"#).unwrap();
        for reply in [value.to_string(), format!("{value:#}"), loosely(&value), json!(value.to_string()).to_string()] {
            // An encoded `{}` is whole before its closing quote.
            for (end, _) in reply.char_indices().filter(|_| reply != "\"{}\"") {
                prop_assert!(any_object.read(&reply[..end]).is_err(), "{}", &reply[..end]);
            }
        }
    }

    #[test]
    fn whatever_is_accepted_conforms((schema, value) in typed(), edits in prop::collection::vec((any::<usize>(), 0..4_usize, text()), 0..3)) {
        let mut reply: Vec<char> = value.to_string().replace("true", "\"true\"").replace("false", "null").chars().collect();
        for (at, length, inserted) in edits {
            let at = at % (reply.len() + 1);
            reply.splice(at..reply.len().min(at + length), inserted.chars());
        }
        if let Ok(read) = Schema::from_value(&schema).unwrap().read(&String::from_iter(reply)) {
            // Judged again on `serde_json`'s own parser and tree, which share no code with the reader.
            prop_assert!(jsonschema::is_valid(&schema, &serde_json::from_str(read.json()).unwrap()));
        }
    }
}
