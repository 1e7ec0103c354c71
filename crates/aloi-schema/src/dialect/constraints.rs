//! What a schema asks of a value beyond its form. Each is sent as a keyword where the host has it, and else in words.

use jsonschema::JsonType;
use serde_json::Value;

use super::facets::Facets;
use super::table::Table;

/// A longer part of a schema is not quoted in a description.
const MAX_QUOTE_BYTES: usize = 300;

#[derive(Debug)]
pub(super) struct Constraint {
    pub keyword: &'static str,
    /// `None` for a value that is more than a number or a string.
    pub value: Option<Value>,
    /// `None` where only the full schema can say it.
    pub words: Option<String>,
}

type Wordings = &'static [(&'static str, &'static str)];

const STRING: Wordings = &[
    ("minLength", "At least {} characters."),
    ("maxLength", "At most {} characters."),
    ("pattern", "Must match the pattern {}."),
    ("format", "Format: {}."),
];
const NUMBER: Wordings = &[
    ("minimum", "At least {}."),
    ("maximum", "At most {}."),
    ("exclusiveMinimum", "Greater than {}."),
    ("exclusiveMaximum", "Less than {}."),
    ("multipleOf", "A multiple of {}."),
];
const ARRAY: Wordings = &[
    ("minItems", "At least {} items."),
    ("maxItems", "At most {} items."),
    ("uniqueItems", "Items must be unique."),
    ("contains", "Must contain items that match {}."),
    ("minContains", "At least {} such items."),
    ("maxContains", "At most {} such items."),
];
const OBJECT: Wordings = &[
    ("minProperties", "At least {} keys."),
    ("maxProperties", "At most {} keys."),
    ("propertyNames", "Each key must match {}."),
    ("patternProperties", "Values, by the pattern of their key: {}."),
    ("dependentRequired", "Keys that need other keys: {}."),
    ("dependentSchemas", "What each key needs, if present: {}."),
    ("dependencies", "What each key needs, if present: {}."),
];
const ANY: Wordings = &[
    ("anyOf", "Must match at least one of {}."),
    ("oneOf", "Must match exactly one of {}."),
    ("not", "Must not match {}."),
    ("if", "Condition: {}."),
    ("then", "If the condition holds: {}."),
    ("else", "If the condition does not hold: {}."),
    ("default", "Default: {}."),
    ("examples", "Examples: {}."),
];

impl Constraint {
    pub fn new(keyword: &'static str, wording: &str, value: &Value) -> Self {
        let quote = value.as_str().map_or_else(|| value.to_string(), String::from);
        let is_scalar = value.is_string() || value.is_number();
        let is_quotable = is_scalar || (quote.len() <= MAX_QUOTE_BYTES && !quote.contains("\"$ref\""));
        Self {
            keyword,
            value: is_scalar.then(|| value.clone()),
            words: is_quotable.then(|| wording.replace("{}", &quote)),
        }
    }

    /// The value to send, if the host takes this constraint on a value of this type.
    pub fn value_for(&self, table: &Table, kind: Option<JsonType>) -> Option<&Value> {
        let listed = |names: &str, name: &str| names.split(' ').any(|listed| listed == name);
        self.value.as_ref().filter(|value| match (self.keyword, value.as_str()) {
            ("format", format) => format.is_some_and(|format| !format.is_empty() && listed(table.formats, format)),
            (keyword, _) if !listed(table.keywords, keyword) => false,
            (_, Some(pattern)) => is_regular(pattern),
            _ if kind == Some(JsonType::Number) => table.decimal_bounds && is_modest(value),
            _ if kind == Some(JsonType::Integer) => (table.decimal_bounds || value.is_i64()) && is_modest(value),
            _ => value.as_u64().is_some_and(|count| count <= table.highest_count),
        })
    }
}

/// Hosts read numbers as doubles.
fn is_modest(number: &Value) -> bool {
    number.as_f64().is_some_and(|number| number.abs() < 1e15)
}

/// No host's grammar has look-around, backreferences, word boundaries or Unicode classes.
fn is_regular(pattern: &str) -> bool {
    let mut escapes = pattern.split('\\').skip(1).filter_map(|rest| rest.chars().next());
    !["(?=", "(?!", "(?<"].iter().any(|mark| pattern.contains(mark))
        && !escapes.any(|escaped| matches!(escaped, '1'..='9' | 'k' | 'b' | 'B' | 'p' | 'P'))
}

/// The constraints on a value of one type or, with `None`, those that hold whatever the type.
pub(super) fn of(facets: &Facets<'_>, kind: Option<JsonType>) -> Vec<Constraint> {
    let wordings = match kind {
        None => ANY,
        Some(JsonType::String) => STRING,
        Some(JsonType::Number | JsonType::Integer) => NUMBER,
        Some(JsonType::Array) => ARRAY,
        Some(JsonType::Object) => OBJECT,
        Some(JsonType::Boolean | JsonType::Null) => &[],
    };
    let stated = |facet: &Value, &(keyword, wording): &(&'static str, &str)| {
        // In draft 4, an exclusive bound is a flag beside the plain one.
        let value = match (keyword, facet.get(keyword)?) {
            ("minimum", _) if facet["exclusiveMinimum"] == true => return None,
            ("maximum", _) if facet["exclusiveMaximum"] == true => return None,
            ("exclusiveMinimum", Value::Bool(true)) => facet.get("minimum")?,
            ("exclusiveMaximum", Value::Bool(true)) => facet.get("maximum")?,
            ("exclusiveMinimum" | "exclusiveMaximum" | "uniqueItems", Value::Bool(false)) => return None,
            ("default", Value::Null) => return None,
            ("anyOf" | "oneOf", union) if facets.is_settled(union) => return None,
            (_, value) => value,
        };
        Some(Constraint::new(keyword, wording, value))
    };
    facets.sure.iter().flat_map(|facet| wordings.iter().filter_map(|wording| stated(facet, wording))).collect()
}
