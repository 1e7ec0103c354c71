//! Turns the validator's errors into violations that a person or a model can act on.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as ErrorKind;
use serde_json::Value;

use super::coerce::allowed_types;
use crate::Violation;
use crate::json::push_segment;

const MAX_VIOLATIONS: usize = 100;
const MAX_VALUE_CHARS: usize = 80;
const MAX_MESSAGE_CHARS: usize = 600;

/// `dropped` holds the nulls that were removed: where one was required, the null is the fault.
pub(super) fn describe(errors: &[ValidationError<'_>], dropped: &[Violation]) -> Vec<Violation> {
    let mut violations = Vec::new();
    collect(errors, dropped, &mut violations);
    if violations.is_empty() {
        let message = "the value is not an object".into();
        violations.push(Violation { path: String::new(), keyword: "type".into(), message });
    }
    violations
}

fn collect(errors: &[ValidationError<'_>], dropped: &[Violation], violations: &mut Vec<Violation>) {
    for error in errors {
        if violations.len() == MAX_VIOLATIONS {
            return;
        }
        if let Some(branch) = intended_branch(error) {
            collect(branch, dropped, violations);
            continue;
        }
        let violation = dropped_null(error, dropped).unwrap_or_else(|| of(error));
        if !violations.contains(&violation) {
            violations.push(violation);
        }
    }
}

fn dropped_null(error: &ValidationError<'_>, dropped: &[Violation]) -> Option<Violation> {
    let ErrorKind::Required { property } = error.kind() else { return None };
    let mut path = error.instance_path().as_str().to_owned();
    push_segment(&mut path, property.as_str()?);
    dropped.iter().find(|violation| violation.path == path).cloned()
}

/// The errors of the only branch of a union that has the value's type and tag. They say more than "no branch fits".
fn intended_branch<'a>(error: &'a ValidationError<'_>) -> Option<&'a [ValidationError<'static>]> {
    let (ErrorKind::AnyOf { context } | ErrorKind::OneOfNotValid { context }) = error.kind() else { return None };
    let place = error.instance_path().as_str();
    let rules_out = |inner: &ValidationError<'_>| {
        let depth = inner.instance_path().as_str().get(place.len()..).map_or(0, |below| below.matches('/').count());
        match inner.kind() {
            ErrorKind::Type { .. } => depth == 0,
            ErrorKind::Constant { .. } => depth <= 1,
            _ => false,
        }
    };
    let mut plausible = context.iter().filter(|branch| !branch.is_empty() && !branch.iter().any(rules_out));
    plausible.next().filter(|_| plausible.next().is_none()).map(Vec::as_slice)
}

pub(super) fn of(error: &ValidationError<'_>) -> Violation {
    if let ErrorKind::Custom { keyword, message } = error.kind() {
        let (below, message) = message.split_once(crate::rules::PATH_END).unwrap_or(("", message));
        let path = [error.instance_path().as_str(), below].concat();
        return Violation { path, keyword: keyword.clone(), message: shorten(message.into(), MAX_MESSAGE_CHARS) };
    }
    let found = preview(error.instance());
    let message = match error.kind() {
        ErrorKind::Enum { options } => format!("{found} is not one of {options}"),
        ErrorKind::Constant { expected_value } => format!("{found} is not the required {expected_value}"),
        ErrorKind::FalseSchema => "no value is allowed here".to_owned(),
        ErrorKind::AdditionalProperties { unexpected } | ErrorKind::UnevaluatedProperties { unexpected } => {
            let names: Vec<String> = unexpected.iter().map(|name| preview(&name.as_str().into())).collect();
            format!("the schema has no property named {}", names.join(", "))
        }
        ErrorKind::AnyOf { context } | ErrorKind::OneOfNotValid { context } => match union_types(error, context) {
            Some(types) => format!("{found} is not of type {}", types.join(" or ")),
            None => format!("{found} matches none of the {} alternatives", context.len()),
        },
        _ => error.masked_with(found).to_string(),
    };
    let keyword = match error.kind() {
        // The keyword that holds the `false`, such as `items`.
        ErrorKind::FalseSchema => false_schema_keyword(error.evaluation_path().as_str()),
        kind => kind.keyword(),
    };
    let path = error.instance_path().as_str().to_owned();
    Violation { path, keyword: keyword.to_owned(), message: shorten(message, MAX_MESSAGE_CHARS) }
}

fn false_schema_keyword(evaluation_path: &str) -> &str {
    let mut segments = evaluation_path.rsplit('/');
    let (last, parent) = (segments.next().unwrap_or_default(), segments.next().unwrap_or_default());
    let holds_many = ["properties", "patternProperties", "dependentSchemas", "prefixItems", "allOf", "anyOf", "oneOf"];
    if holds_many.contains(&parent) { parent } else { last }
}

/// The types of a union's branches, if type alone rules out each of them.
fn union_types(error: &ValidationError<'_>, branches: &[Vec<ValidationError<'static>>]) -> Option<Vec<String>> {
    let types_of = |inner: &ValidationError<'_>| match inner.kind() {
        ErrorKind::Type { kind } if inner.instance_path() == error.instance_path() => Some(allowed_types(kind)),
        _ => None,
    };
    let sets: Vec<_> = branches.iter().map(|branch| branch.iter().find_map(types_of)).collect::<Option<_>>()?;
    Some(sets.into_iter().flat_map(|set| set.iter()).map(|kind| format!("\"{kind}\"")).collect())
}

/// A value, short enough for a message.
pub(crate) fn preview(value: &Value) -> String {
    match value {
        Value::Array(_) => "the array".to_owned(),
        Value::Object(_) => "the object".to_owned(),
        scalar => shorten(scalar.to_string(), MAX_VALUE_CHARS),
    }
}

fn shorten(mut text: String, limit: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(limit) {
        text.replace_range(end.., "…");
    }
    text
}
