//! The rewriter on schemas from real projects, and on those that Pydantic and Zod write.

use aloi_schema::{Dialect, Mode, Schema, parse_value};

use crate::rules::{DIALECTS, broken_rules};
use crate::speaker::round_trip;
use crate::support::Folder;
use crate::{interpreter, json_lines, run_script};

#[test]
fn real_schemas_keep_each_hosts_rules_and_their_values() {
    let entries = json_lines("data/real-schemas.jsonl");
    let admitted: Vec<_> =
        entries.iter().filter_map(|entry| Some((Schema::from_value(&entry["schema"]).ok()?, entry))).collect();
    for dialect in DIALECTS {
        let (mut strict, mut said, mut values) = (0, 0, 0);
        for (schema, entry) in &admitted {
            let rewrite = schema.rewritten(dialect);
            if let Some(sent) = rewrite.schema.as_ref().filter(|_| rewrite.mode == Mode::Strict) {
                assert_eq!(
                    broken_rules(&parse_value(sent.get()).unwrap(), dialect),
                    [""; 0],
                    "{} on {dialect:?}",
                    entry["id"]
                );
                strict += 1;
            }
            let instances = entry["tests"].as_array().unwrap().iter().map(|test| &test["data"]);
            for value in instances.filter(|value| schema.read_strict(&value.to_string()).is_ok()) {
                (said, values) = (said + usize::from(round_trip(schema, dialect, value)), values + 1);
            }
        }
        println!("{dialect:?}: {strict} of {} are strict; {said} of {values} values can be said", admitted.len());
        assert!(dialect != Dialect::OpenAi || strict * 4 >= admitted.len() * 3);
        assert!(said * 10 >= values * 8);
    }
}

#[test]
fn generated_schemas_pass_on_each_dialect() {
    for script in ["pydantic_schemas.py", "zod_schemas.cjs"] {
        let cases = parse_value(&run_script(interpreter(&Folder::new(), script), script, "")).unwrap();
        assert!(cases.as_array().unwrap().len() >= 2);
        for case in cases.as_array().unwrap() {
            let schema = Schema::from_value(&case["schema"]).unwrap();
            assert!(DIALECTS.iter().all(|dialect| round_trip(&schema, *dialect, &case["value"])), "{case}");
            assert_eq!(schema.rewritten(Dialect::OpenAi).mode, Mode::Strict, "{case}");
        }
    }
}
