//! The repairs that depend on the schema. They answer the validator's errors, so a value that conforms is never
//! touched, and the result is validated again.

use std::collections::BTreeMap;

use jsonschema::error::{TypeKind, ValidationErrorKind as ErrorKind};
use jsonschema::{JsonType, JsonTypeSet, ValidationError};
use serde_json::Value;

use super::{syntax_repairs, violations};
use crate::json::{Document, Kind, Node, Parser, push_segment};
use crate::{MAX_DEPTH, Repair, RepairKind, Violation};

#[derive(Clone)]
pub(super) struct Edit {
    /// Compact JSON; `None` drops the property.
    replacement: Option<String>,
    pub repairs: Vec<Repair>,
    /// What was wrong with a dropped `null`, to report if its property turns out to be required.
    pub dropped: Option<Violation>,
}

impl Edit {
    fn new(kind: RepairKind, path: &str, replacement: Option<String>) -> Self {
        Self { replacement, repairs: vec![Repair { kind, path: path.to_owned() }], dropped: None }
    }

    fn path(&self) -> &str {
        &self.repairs[0].path
    }
}

/// At most one edit for each path.
pub(super) fn plan(errors: &[ValidationError<'_>]) -> Vec<Edit> {
    let mut seen = std::collections::HashSet::new();
    errors.iter().filter_map(mend).flatten().filter(|edit| seen.insert(edit.path().to_owned())).collect()
}

/// The edits that answer one error, if it can be answered without loss.
fn mend(error: &ValidationError<'_>) -> Option<Vec<Edit>> {
    let path = error.instance_path().as_str();
    match (error.instance().as_ref(), error.kind()) {
        // A rule may hold once its value's other faults are mended.
        (_, ErrorKind::Custom { .. }) => Some(Vec::new()),
        (_, ErrorKind::FalseSchema | ErrorKind::OneOfMultipleValid { .. }) => None,
        (Value::Null, _) if is_declared_property(error) => {
            let dropped = Some(violations::of(error));
            Some(vec![Edit { dropped, ..Edit::new(RepairKind::NullDropped, path, None) }])
        }
        (instance, ErrorKind::AnyOf { context } | ErrorKind::OneOfNotValid { context }) => {
            let edits = mend_union(context)?;
            let retypes = edits.iter().any(|edit| edit.repairs[0].kind != RepairKind::EnumCase);
            (!(instance.is_string() && retypes && allows_strings(error))).then_some(edits)
        }
        (Value::String(text), ErrorKind::Type { kind }) if !allows_strings(error) => {
            unquote(text, path, allowed_types(kind)).map(|edit| vec![edit])
        }
        (Value::String(text), _) => {
            let members = listed_values(error)?;
            let edit = if allows_strings(error) {
                recase(text, path, members)?
            } else {
                unquote(text, path, members.iter().map(JsonType::from).fold(JsonTypeSet::empty(), JsonTypeSet::insert))?
            };
            Some(vec![edit])
        }
        _ => None,
    }
}

/// The edits of the branch that needs fewest, provided that every other branch that can be mended needs them too.
fn mend_union(branches: &[Vec<ValidationError<'static>>]) -> Option<Vec<Edit>> {
    let mended = |errors: &Vec<ValidationError<'_>>| -> Option<Vec<Edit>> {
        let answers: Vec<Vec<Edit>> = errors.iter().map(mend).collect::<Option<_>>()?;
        Some(answers.into_iter().flatten().collect())
    };
    fn by_path(edits: &[Edit]) -> BTreeMap<&str, &Option<String>> {
        edits.iter().map(|edit| (edit.path(), &edit.replacement)).collect()
    }
    let mut plans: Vec<Vec<Edit>> = branches.iter().filter_map(mended).collect();
    plans.sort_by_cached_key(|plan| by_path(plan).len());
    let fewest = by_path(plans.first()?);
    let agree = plans[1..]
        .iter()
        .map(|plan| by_path(plan))
        .all(|other| fewest.iter().all(|(path, replacement)| other.get(path) == Some(replacement)));
    agree.then(|| plans.swap_remove(0))
}

/// Whether the subschema that gave `error` could accept some string at that place.
fn allows_strings(error: &ValidationError<'_>) -> bool {
    match error.kind() {
        ErrorKind::Type { kind } => allowed_types(kind).contains(JsonType::String),
        ErrorKind::AnyOf { context } | ErrorKind::OneOfNotValid { context } => {
            context.iter().any(|branch| branch.iter().all(allows_strings))
        }
        ErrorKind::FalseSchema => false,
        _ => listed_values(error).is_none_or(|members| members.iter().any(Value::is_string)),
    }
}

pub(super) fn allowed_types(kind: &TypeKind) -> JsonTypeSet {
    match kind {
        TypeKind::Single(kind) => JsonTypeSet::empty().insert(*kind),
        TypeKind::Multiple(kinds) => *kinds,
    }
}

fn listed_values<'a>(error: &'a ValidationError<'_>) -> Option<&'a [Value]> {
    match error.kind() {
        ErrorKind::Enum { options } => options.as_array().map(Vec::as_slice),
        ErrorKind::Constant { expected_value } => Some(std::slice::from_ref(expected_value)),
        _ => None,
    }
}

/// Whether the value was reached through `properties`. The key of a free-form map is data, and is never dropped.
fn is_declared_property(error: &ValidationError<'_>) -> bool {
    let mut segments = error.evaluation_path().as_str().split('/');
    let mut declared = false;
    while let Some(keyword) = segments.next() {
        match keyword {
            "properties" | "patternProperties" => declared = segments.next().is_some() && keyword == "properties",
            "dependentSchemas" | "dependencies" => drop(segments.next()),
            "additionalProperties"
            | "unevaluatedProperties"
            | "items"
            | "prefixItems"
            | "additionalItems"
            | "unevaluatedItems" => declared = false,
            _ => {}
        }
    }
    declared
}

fn unquote(text: &str, path: &str, allowed: JsonTypeSet) -> Option<Edit> {
    let parsed = Parser::new(text, 0, MAX_DEPTH).whole().ok()?;
    let json = parsed.document.text();
    let kind = match parsed.document.root().kind() {
        Kind::Object if allowed.contains(JsonType::Object) => RepairKind::JsonString,
        Kind::Array if allowed.contains(JsonType::Array) => RepairKind::JsonString,
        _ if json != text => return None,
        Kind::True | Kind::False if allowed.contains(JsonType::Boolean) => RepairKind::BooleanString,
        Kind::Integer | Kind::Decimal | Kind::LongNumber
            if allowed.contains(JsonType::Number) || allowed.contains(JsonType::Integer) =>
        {
            RepairKind::NumberString
        }
        _ => return None,
    };
    let mut edit = Edit::new(kind, path, Some(json.to_owned()));
    edit.repairs.extend(syntax_repairs(&parsed, path));
    Some(edit)
}

fn recase(text: &str, path: &str, members: &[Value]) -> Option<Edit> {
    let folded = text.to_lowercase();
    let mut alike = members.iter().filter(|member| member.as_str().is_some_and(|name| name.to_lowercase() == folded));
    let member = alike.next()?;
    alike.all(|other| other == member).then(|| Edit::new(RepairKind::EnumCase, path, Some(member.to_string())))
}

/// The document's text with the edits made.
pub(super) fn apply(document: &Document, edits: &[Edit]) -> String {
    let edits = edits.iter().map(|edit| (edit.path(), edit.replacement.as_deref())).collect();
    let mut writer = Writer { edits, path: String::new(), text: String::with_capacity(document.text().len()) };
    writer.value(document.root());
    writer.text
}

struct Writer<'a> {
    edits: BTreeMap<&'a str, Option<&'a str>>,
    path: String,
    text: String,
}

impl Writer<'_> {
    fn value(&mut self, node: Node<'_>) {
        if !matches!(node.kind(), Kind::Object | Kind::Array) || !self.has_edits_below() {
            return self.text.push_str(node.text());
        }
        let brackets = node.text();
        self.text.push_str(&brackets[..1]);
        if node.kind() == Kind::Object {
            node.members().for_each(|(key, value)| self.child(key.string(), Some(key), value));
        } else {
            node.elements().enumerate().for_each(|(index, value)| self.child(&index.to_string(), None, value));
        }
        if self.text.ends_with(',') {
            self.text.pop();
        }
        self.text.push_str(&brackets[brackets.len() - 1..]);
    }

    fn child(&mut self, segment: &str, key: Option<Node<'_>>, value: Node<'_>) {
        let parent = self.path.len();
        push_segment(&mut self.path, segment);
        let edit = self.edits.get(self.path.as_str()).copied();
        if edit != Some(None) {
            self.text.extend(key.into_iter().flat_map(|key| [key.text(), ":"]));
            match edit.flatten() {
                Some(replacement) => self.text.push_str(replacement),
                None => self.value(value),
            }
            self.text.push(',');
        }
        self.path.truncate(parent);
    }

    fn has_edits_below(&self) -> bool {
        let below = format!("{}/", self.path);
        self.edits.range(below.as_str()..).next().is_some_and(|(path, _)| path.starts_with(&below))
    }
}
