//! From a schema to the grammar that the model decodes under. The grammar may allow more than the schema: the reply
//! is validated afterwards, like any host's.

use std::sync::Arc;

use aloi_schema::Schema;
use anyhow::Result;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use quick_cache::sync::Cache;
use serde_json::{Value, json};

const CACHED_GRAMMARS: usize = 64;
/// `llguidance` recurses through references.
const STACK_BYTES: usize = 64 << 20;

pub(crate) struct Grammars {
    factory: ParserFactory,
    compiled: Cache<String, Arc<std::sync::Mutex<Matcher>>>,
}

impl Grammars {
    pub fn new(vocabulary: &TokEnv) -> Result<Self> {
        let mut factory = ParserFactory::new_simple(vocabulary)?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self { factory, compiled: Cache::new(CACHED_GRAMMARS) })
    }

    /// A schema that `llguidance` cannot compile is left to the prompt, under the grammar of any object.
    pub fn matcher(&self, schema: &Schema) -> Matcher {
        let compile = || {
            let mut relaxed = schema.shown().0.clone();
            relax(&mut relaxed, true);
            let matcher = stacker::grow(STACK_BYTES, || self.compile(relaxed));
            let matcher = if matcher.is_error() { self.any_object() } else { matcher };
            Ok::<_, std::convert::Infallible>(Arc::new(matcher.into()))
        };
        let Ok(fresh) = self.compiled.get_or_insert_with(schema.text(), compile);
        fresh.lock().unwrap_or_else(std::sync::PoisonError::into_inner).deep_clone()
    }

    pub fn any_object(&self) -> Matcher {
        self.compile(json!({"type": "object"}))
    }

    fn compile(&self, mut schema: Value) -> Matcher {
        // With fixed separators, everything between two values is forced and takes no pass of its own.
        schema["x-guidance"] =
            json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "lenient": true});
        Matcher::new(self.factory.create_parser(TopLevelGrammar::from_json_schema(schema)))
    }
}

/// Drops what `llguidance` would get wrong, and closes objects, since small models invent properties.
fn relax(schema: &mut Value, stands_alone: bool) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| match keyword.as_str() {
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            value.as_f64().is_some_and(|bound| bound.abs() < 1e15)
        }
        "x-guidance" | "$schema" | "$id" | "id" => false,
        _ => true,
    });
    let combines =
        ["allOf", "anyOf", "oneOf", "$ref", "if", "patternProperties"].iter().any(|k| keywords.contains_key(*k));
    if let Some(properties) = keywords.get("properties").and_then(Value::as_object).filter(|p| !p.is_empty())
        && stands_alone
        && !combines
        && keywords
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .all(|name| name.as_str().is_some_and(|name| properties.contains_key(name)))
    {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    let declares = keywords.contains_key("properties");
    for (keyword, value) in keywords {
        let stands_alone = match keyword.as_str() {
            "anyOf" | "oneOf" => stands_alone && !declares,
            "allOf" | "$defs" | "definitions" => false,
            "properties" | "patternProperties" | "items" | "prefixItems" | "additionalProperties" => stands_alone,
            _ => continue,
        };
        match value {
            Value::Array(members) => members.iter_mut().for_each(|member| relax(member, stands_alone)),
            Value::Object(_) if matches!(keyword.as_str(), "items" | "additionalProperties") => {
                relax(value, stands_alone)
            }
            Value::Object(named) => named.values_mut().for_each(|member| relax(member, stands_alone)),
            _ => {}
        }
    }
}
