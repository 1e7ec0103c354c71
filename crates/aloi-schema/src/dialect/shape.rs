//! A schema reduced to what every host has words for. It takes all that the original takes, but for keys that an
//! object with declared properties does not declare.

use jsonschema::JsonType;
use serde_json::Value;

use super::constraints::Constraint;

pub(super) type Id = usize;

#[derive(Debug, Default)]
pub(super) struct Shapes {
    pub nodes: Vec<Shape>,
    pub root: Use,
}

/// A shape, with what is said of it in one place only.
#[derive(Debug, Clone, Default)]
pub(super) struct Use {
    pub id: Id,
    pub label: Label,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Label {
    pub title: Option<String>,
    pub description: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Shape {
    pub form: Form,
    /// The last segment of the reference that led here.
    pub name: Option<String>,
    pub label: Label,
    pub constraints: Vec<Constraint>,
    /// The original names no type, so it also takes values of every other type.
    pub inferred: bool,
}

#[derive(Debug, Default)]
pub(super) enum Form {
    #[default]
    Any,
    Never,
    /// With no members, any value of the type.
    Scalar(JsonType, Vec<Value>),
    Union(Vec<Use>),
    /// `any_item` is the union of the others, for hosts that have no tuples.
    Array {
        first: Vec<Use>,
        rest: Option<Use>,
        any_item: Use,
    },
    Object(Object),
}

#[derive(Debug)]
pub(super) struct Object {
    pub properties: Vec<Property>,
    /// The values of undeclared keys, if the object is a map.
    pub values: Option<Use>,
    /// The original refuses undeclared keys.
    pub closed: bool,
    /// The original says in so many words that it takes them.
    pub welcomes_others: bool,
}

#[derive(Debug)]
pub(super) struct Property {
    pub name: String,
    pub value: Use,
    pub required: bool,
    /// Only a branch or a condition gives its shape, so the original may take other values for it.
    pub conditional: bool,
}

impl Object {
    pub fn property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }
}

impl Shapes {
    pub fn form(&self, id: Id) -> &Form {
        &self.nodes[id].form
    }

    /// The shapes directly inside one.
    pub fn children(&self, id: Id, tuples: bool) -> Vec<Id> {
        match self.form(id) {
            Form::Any | Form::Never | Form::Scalar(..) => Vec::new(),
            Form::Union(branches) => branches.iter().map(|branch| branch.id).collect(),
            Form::Array { first, rest, .. } if tuples => first.iter().chain(rest).map(|item| item.id).collect(),
            Form::Array { any_item, .. } => vec![any_item.id],
            Form::Object(object) => {
                object.properties.iter().map(|property| &property.value).chain(&object.values).map(|v| v.id).collect()
            }
        }
    }

    /// The branches of a union and of the unions in it; any other shape is its own only branch.
    pub fn branches(&self, id: Id) -> Vec<Id> {
        let (mut pending, mut seen, mut found) = (vec![id], std::collections::HashSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            match self.form(id) {
                _ if !seen.insert(id) => {}
                Form::Union(branches) => pending.extend(branches.iter().rev().map(|branch| branch.id)),
                _ => found.push(id),
            }
        }
        found
    }

    pub fn declares_null(&self, id: Id) -> bool {
        let is_null = |id| matches!(self.form(id), Form::Any | Form::Scalar(JsonType::Null, _));
        is_null(id) || (matches!(self.form(id), Form::Union(_)) && self.branches(id).into_iter().any(is_null))
    }
}
