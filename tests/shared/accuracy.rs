//! The extraction tasks on a real model. `ALOI_TEST_MODEL` names another one, and `ALOI_TEST_EVERY` thins the tasks.

use std::sync::Arc;

use aloi_run::{OutputMode, Settings, Spec};
use aloi_runtime::{Catalog, Config};
use aloi_schema::Schema;
use futures_util::StreamExt;
use serde_json::Value;

use crate::{json_lines, test_model};

fn alike(given: &Value, expected: &Value) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(|c| " ,./-_*^".contains(c), "").replace('\'', "\"");
    match (given, expected) {
        (Value::String(a), Value::String(b)) => plain(a) == plain(b),
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| alike(a, b)))
        }
        _ => given == expected,
    }
}

#[tokio::test]
async fn extraction_tasks_conform_and_are_mostly_right() {
    let catalog = &Catalog::new(Config::load(None).unwrap(), Arc::new(())).unwrap();
    let every = std::env::var("ALOI_TEST_EVERY").map_or(1, |every| every.parse().unwrap());
    let tasks: Vec<Value> = json_lines("data/extraction.jsonl").into_iter().step_by(every).collect();
    let runs = tasks.iter().map(|task| async move {
        let spec = Spec {
            history: Vec::new(),
            tools: Default::default(),
            fallbacks: Vec::new(),
            input: task["input"].as_str().unwrap().into(),
            schema: Some(Arc::new(Schema::from_value(&task["schema"]).unwrap())),
            model: catalog.choose(&test_model()).unwrap(),
            settings: Settings { output_mode: OutputMode::Direct, ..Settings::default() },
        };
        aloi_run::run(&spec, catalog).await
    });
    let outcomes: Vec<_> = futures_util::stream::iter(runs).buffered(16).collect().await;
    let (mut conforming, mut right, mut fields) = (0, 0, 0);
    for (task, outcome) in tasks.iter().zip(&outcomes) {
        let accept = task["accept"].as_object().unwrap();
        fields += accept.len();
        let Some(value) = outcome.json().map(|json| json.to_value()) else {
            println!("{} failed: {} {:?}", task["id"], outcome.error().unwrap(), outcome.text);
            continue;
        };
        conforming += 1;
        for (name, accepted) in accept {
            let is_right = match value.get(name) {
                Some(given) => accepted.as_array().unwrap().iter().any(|expected| alike(given, expected)),
                None => task["optional"].as_array().unwrap().contains(&name.as_str().into()),
            };
            right += usize::from(is_right);
            if !is_right {
                println!("{} {name}: {} is not in {accepted}", task["id"], value[name]);
            }
        }
    }
    println!("{}: {conforming} of {} tasks conform; {right} of {fields} fields are right", test_model(), tasks.len());
    assert!(conforming * 100 >= tasks.len() * 98 && right * 100 >= fields * 65);
}
