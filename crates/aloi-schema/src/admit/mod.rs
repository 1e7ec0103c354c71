//! Decides whether a schema may be used, and compiles it.

mod extensions;
mod patterns;
mod references;

use std::borrow::Cow;
use std::sync::LazyLock;

use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

use crate::Schema;
use crate::json::Indexed;
pub(crate) use references::{Targets, holding};

/// A match that backtracks more than this counts as a violation. An unanchored pattern with look-around spends
/// one on each character, so this is about the longest string that an output can hold.
const BACKTRACK_LIMIT: usize = 100_000;

/// Why a schema was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("at #{path}: {problem}")]
pub struct SchemaError {
    /// A JSON Pointer into the schema.
    pub path: String,
    pub problem: String,
}

impl SchemaError {
    pub(crate) fn new(path: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { path: path.into(), problem: problem.into() }
    }
}

pub(crate) struct Admitted {
    pub validator: Validator<Indexed>,
    /// The most subschemas that apply to one value, one inside the other.
    pub longest_chain: usize,
    pub backtracks: bool,
    pub refers: bool,
    pub demands_evidence: bool,
}

pub(crate) fn admit(schema: &Value) -> Result<Admitted, SchemaError> {
    if schema.is_string() {
        return Err(SchemaError::new("", "this is a string; give the schema itself, as a JSON object"));
    }
    if !schema.is_object() {
        return Err(not_an_object());
    }
    let (mut schema, draft) = with_known_draft(schema);
    references::escape_references(&mut schema);
    let survey = references::survey(&schema, draft)?;
    let mut options = jsonschema::options_for::<Indexed>()
        .offline()
        .with_draft(draft)
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT));
    if draft != Draft::Draft202012 {
        for (name, check) in NEWER_FORMATS.iter() {
            if !options.is_known_format(draft, name) {
                options = options.with_format(*name, |text: &str| check.is_valid(&text.into()));
            }
        }
    }
    let extensions::Extensions { rules, demands_evidence } = survey.extensions;
    if !rules.is_empty() {
        options =
            options.with_keyword(crate::rules::KEYWORD, move |_, written, _| match rules.get(&written.to_string()) {
                Some(rules) => Ok(Box::new(rules.clone())),
                None => Err(ValidationError::schema("these rules are not in a subschema")),
            });
    }
    let validator = options.build(&schema).map_err(|error| invalid(&error))?;
    if !survey.root_is_object {
        return Err(not_an_object());
    }
    Ok(Admitted {
        validator,
        longest_chain: survey.longest_chain,
        backtracks: survey.backtracks,
        refers: survey.refers,
        demands_evidence,
    })
}

/// Hands `work` an admitted schema's root, its draft, and where each of its references leads, as models are shown
/// it. `None` if a reference leads into an `x-` keyword, which they are not.
pub(crate) fn with_targets<T>(
    schema: &Schema,
    work: impl for<'a> FnOnce(&'a Value, Draft, Targets<'a>) -> T,
) -> Option<T> {
    let (mut root, draft) = with_known_draft(schema.shown().0);
    if !schema.admitted.refers {
        return Some(work(&root, draft, Targets::new()));
    }
    references::escape_references(&mut root);
    references::with_targets(&root, draft, |root, targets| work(root, draft, targets)).ok()
}

/// Generators put these under older drafts' headers (Zod writes `uuid` under draft 7), and mean them to hold.
static NEWER_FORMATS: LazyLock<Vec<(&str, Validator)>> = LazyLock::new(|| {
    let names = "date time duration uuid idn-email idn-hostname iri iri-reference uri-reference uri-template \
                 json-pointer relative-json-pointer regex";
    let checker = |name| jsonschema::options().should_validate_formats(true).build(&json!({"format": name}));
    names.split(' ').map(|name| (name, checker(name).expect("a lone format is a valid schema"))).collect()
});

/// The header that names no version of the standard means the current one.
fn with_known_draft(schema: &Value) -> (Cow<'_, Value>, Draft) {
    let header = schema["$schema"].as_str().unwrap_or_default();
    let mut schema = Cow::Borrowed(schema);
    if header.trim_end_matches('#').ends_with("://json-schema.org/schema") {
        schema.to_mut()["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    }
    let draft = Draft::Draft202012.detect(&schema);
    (schema, draft)
}

fn not_an_object() -> SchemaError {
    let problem = r#"the root must be a schema with "type": "object"; put any other value under one of its properties"#;
    SchemaError::new("", problem)
}

fn invalid(error: &ValidationError<'_>) -> SchemaError {
    let path = error.instance_path().as_str();
    let found = crate::read::preview(error.instance());
    let problem = if path.ends_with("/type") && error.instance().is_string() {
        format!("{found} is not a type; use string, number, integer, boolean, array, object or null")
    } else {
        error.masked_with(found).to_string()
    };
    SchemaError::new(path, format!("not valid JSON Schema: {problem}"))
}

/// The JSON Pointer of `target`, which lies somewhere in `root`.
fn locate(root: &Value, target: &Value) -> String {
    fn search(value: &Value, target: &Value) -> Option<Vec<String>> {
        let through = |segment: String, child| search(child, target).map(|rest| [vec![segment], rest].concat());
        match value {
            _ if std::ptr::eq(value, target) => Some(Vec::new()),
            Value::Object(map) => map.iter().find_map(|(key, child)| through(key.clone(), child)),
            Value::Array(items) => items.iter().enumerate().find_map(|(i, child)| through(i.to_string(), child)),
            _ => None,
        }
    }
    let mut path = String::new();
    search(root, target).iter().flatten().for_each(|segment| crate::json::push_segment(&mut path, segment));
    path
}
