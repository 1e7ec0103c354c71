use aloi_schema::{Dialect, Schema};
use serde_json::{Value, json};

fn ruled(rule: &str) -> Result<Schema, aloi_schema::SchemaError> {
    Schema::from_value(&json!({"type": "object", "x-rules": [{"rule": rule, "message": "no"}]}))
}

#[test]
fn integers_and_decimals_mix_exactly() {
    let value = r#"{"lines":[{"n":3,"price":0.1},{"n":1,"price":2}],"total":2.3,"day":"2026-03-03","name":"ab"}"#;
    let rules = [
        "0.1 + 0.2 == 0.3",
        "sum(self.lines.map(l, l.n * l.price)) == self.total",
        "self.lines.map(l, l.n).sum() == 4.0",
        "sum([]) == 0",
        "7 / 2 == 3.5",
        "7 % 2 == 1",
        "self.total > 2 && 3 >= self.total",
        "near(self.total, 2.31, 0.01) && !near(1, 2, 0.5)",
        "self.lines[size(self.lines) - 1].price == 2",
        "self.name + 'c' == 'abc' && [1] + [2] == [1, 2]",
        "1e30 * 2 > 1e30",
        "!has(self.other) && self.name.startsWith('a') && self.name.matches('^a.$')",
        "self.lines.filter(l, l.n > 1).size() == 1",
        "self.lines.exists_one(l, l.n in [1.0, 9])",
        "timestamp(self.day + 'T00:00:00Z') + duration('24h') > timestamp('2026-03-03T12:00:00Z')",
    ];
    for rule in rules {
        assert_eq!(
            ruled(rule).unwrap_or_else(|error| panic!("{rule}: {error}")).read(value).map(drop),
            Ok(()),
            "{rule}"
        );
        assert_eq!(
            ruled(&format!("!({rule})")).unwrap().read(value).unwrap_err().violations[0].message,
            "no",
            "{rule}"
        );
    }
}

#[test]
fn a_violation_has_its_rules_message_and_path() {
    let rule = json!({"rule": "self.low <= self.high", "message": "low passes high", "path": "/low"});
    let range = json!({"type": ["object", "null"], "properties": {"low": {"type": "number"}}, "x-rules": [rule]});
    let schema = Schema::from_value(
        &json!({"type": "object", "properties": {"all": {"items": {"anyOf": [range, {"type": "string"}]}}}}),
    )
    .unwrap();
    assert!(schema.read(r#"{"all":[null,{"low":"1","high":2}]}"#).is_ok());
    let violations = schema.read(r#"{"all":[{"low":3,"high":2},{"low":3}]}"#).unwrap_err().violations;
    assert_eq!(json!(violations[0]), json!({"path": "/all/0/low", "keyword": "x-rules", "message": "low passes high"}));
    assert!(violations[1].message.contains("cannot be evaluated"));
    for dialect in [Dialect::OpenAi, Dialect::JsonOnly] {
        let instruction = &schema.rewritten(dialect).instruction;
        assert!(instruction.contains("low passes high") && !instruction.contains("x-rules"), "{instruction}");
    }
}

#[test]
fn a_broken_rule_is_refused_with_its_place() {
    let deep = "(".repeat(900) + &")".repeat(900);
    let long = vec!["1"; 900].join("+");
    for (rule, words) in [
        ("self.a +* 2", "column 9"),
        ("total > 0", "self.total"),
        ("avg(self.a) > 0", "avg"),
        (&deep, "CEL"),
        (&long, "limit"),
    ] {
        let error = ruled(rule).unwrap_err();
        assert!(error.path == "/x-rules/0/rule" && error.problem.contains(words), "{error}");
    }
    for unused in
        [json!({"x-rules": "self"}), json!({"x-rules": [{"rule": "true", "colour": 1}]}), json!({"x-evidence": "yes"})]
    {
        assert!(
            Schema::from_value(&json!({"type": "object", "$defs": {"a": unused}}))
                .unwrap_err()
                .path
                .starts_with("/$defs/a/x-")
        );
    }
}

#[test]
fn a_costly_rule_is_stopped() {
    let value = json!({"a": (0..1000).collect::<Value>()}).to_string();
    let doubling = |step: &str| format!("size(['0123456789']{}) > 0", step.repeat(20));
    for rule in [
        "self.a.all(x, self.a.all(y, self.a.all(z, x + y + z >= 0)))".into(),
        doubling(".map(s, s + s + s + s)"),
        doubling(".map(s, [s, s, s, s])"),
    ] {
        assert!(ruled(&rule).unwrap().read(&value).is_err(), "{rule}");
    }
}
