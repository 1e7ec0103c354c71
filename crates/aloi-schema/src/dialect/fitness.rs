//! Whether a table can express some shapes without changing what they mean.

use jsonschema::JsonType;

use super::Beyond;
use super::shape::{Form, Id, Object, Shapes};
use super::table::{Recursion, Table};

/// Pairs of branches that may be compared.
const MAX_PAIRS: usize = 20_000;

/// How many places use each shape; none for a shape that the root does not reach.
pub(super) fn uses(shapes: &Shapes, table: &Table) -> Vec<usize> {
    let (mut uses, mut pending) = (vec![0; shapes.nodes.len()], vec![shapes.root.id]);
    while let Some(id) = pending.pop() {
        uses[id] += 1;
        if uses[id] == 1 {
            pending.extend(shapes.children(id, table.tuples));
        }
    }
    uses
}

pub(super) fn check(shapes: &Shapes, table: &Table, uses: &[usize]) -> Result<(), Beyond> {
    let reached: Vec<Id> = (0..uses.len()).filter(|id| uses[*id] > 0).collect();
    let loops = match table.recursion {
        Recursion::Free => false,
        Recursion::Refused => has_loop(uses.len(), &reached, |id| shapes.children(id, table.tuples)),
        Recursion::Escapable => has_loop(uses.len(), &reached, |id| needed_children(shapes, id)),
    };
    if loops {
        return Err("it is recursive".into());
    }
    let holds_map = holders_of_maps(shapes, table, &reached);
    let mut pairs = 0;
    for &id in &reached {
        match shapes.form(id) {
            Form::Object(object) if holds_map[id] => {
                if object.values.is_some() && (id == shapes.root.id || !object.properties.is_empty()) {
                    return Err("its root, or an object with properties, is also a map".into());
                }
                let is_loose = shapes.nodes[id].inferred && object.values.is_some();
                if is_loose
                    || object.properties.iter().any(|property| property.conditional && holds_map[property.value.id])
                {
                    return Err(MISTAKEN.into());
                }
            }
            Form::Union(_) if holds_map[id] || !table.overlapping_branches => {
                let branches = shapes.branches(id);
                pairs += branches.len() * branches.len();
                let others = |one: Id| branches.iter().copied().filter(move |other| *other != one);
                if pairs > MAX_PAIRS {
                    return Err("its unions have too many branches".into());
                }
                for &one in &branches {
                    if holds_map[one] && !others(one).all(|other| refuses(shapes, other, one)) {
                        return Err(MISTAKEN.into());
                    }
                    if !table.overlapping_branches && !others(one).all(|other| are_apart(shapes, one, other)) {
                        return Err("two branches of a union cannot be told apart".into());
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

const MISTAKEN: &str = "an encoded map could be taken for a value of the schema's own";

/// The shapes that a value cannot end without.
fn needed_children(shapes: &Shapes, id: Id) -> Vec<Id> {
    let shape = &shapes.nodes[id];
    let needs_items = shape.constraints.iter().any(|c| c.keyword == "minItems" && c.value != Some(0.into()));
    match &shape.form {
        Form::Array { first, .. } if first.is_empty() && !needs_items => Vec::new(),
        Form::Object(object) => {
            let required =
                object.properties.iter().filter(|property| property.required).map(|property| &property.value);
            required.chain(&object.values).map(|value| value.id).collect()
        }
        _ => shapes.children(id, true),
    }
}

/// Takes away the shapes that nothing leads to, until only loops are left.
fn has_loop(count: usize, reached: &[Id], children: impl Fn(Id) -> Vec<Id>) -> bool {
    let mut parents = vec![0; count];
    reached.iter().flat_map(|id| children(*id)).for_each(|child| parents[child] += 1);
    let mut free: Vec<Id> = reached.iter().copied().filter(|id| parents[*id] == 0).collect();
    while let Some(id) = free.pop() {
        for child in children(id) {
            parents[child] -= 1;
            free.extend((parents[child] == 0).then_some(child));
        }
    }
    parents.iter().any(|count| *count > 0)
}

/// Marks the maps that must be encoded, and all that leads to one.
fn holders_of_maps(shapes: &Shapes, table: &Table, reached: &[Id]) -> Vec<bool> {
    let mut holds = vec![false; shapes.nodes.len()];
    let is_encoded = |id: &Id| !table.maps && matches!(shapes.form(*id), Form::Object(Object { values: Some(_), .. }));
    let mut pending: Vec<Id> = reached.iter().copied().filter(is_encoded).collect();
    if pending.is_empty() {
        return holds;
    }
    let mut parents = vec![Vec::new(); shapes.nodes.len()];
    for &id in reached {
        shapes.children(id, table.tuples).into_iter().for_each(|child| parents[child].push(id));
    }
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut holds[id], true) {
            pending.extend(&parents[id]);
        }
    }
    holds
}

fn own_type(shapes: &Shapes, id: Id) -> Option<JsonType> {
    match shapes.form(id) {
        Form::Scalar(JsonType::Integer, _) => Some(JsonType::Number),
        Form::Scalar(kind, _) => Some(*kind),
        Form::Array { .. } => Some(JsonType::Array),
        Form::Object(_) => Some(JsonType::Object),
        Form::Any | Form::Never | Form::Union(_) => None,
    }
}

/// The type that a host without maps writes for a shape.
fn sent_type(shapes: &Shapes, id: Id) -> Option<JsonType> {
    match shapes.form(id) {
        Form::Object(Object { values: Some(values), .. }) => {
            Some(if matches!(shapes.form(values.id), Form::Any) { JsonType::String } else { JsonType::Array })
        }
        _ => own_type(shapes, id),
    }
}

/// Whether the branch `judge` of the original refuses whatever the host writes for the branch `sent`.
fn refuses(shapes: &Shapes, judge: Id, sent: Id) -> bool {
    if own_type(shapes, judge) != sent_type(shapes, sent) {
        return own_type(shapes, judge).is_some() && !shapes.nodes[judge].inferred;
    }
    let (Form::Object(judge), Form::Object(sent)) = (shapes.form(judge), shapes.form(sent)) else { return false };
    judge.properties.iter().any(|property| property.required && sent.property(&property.name).is_none())
        || (judge.closed && sent.properties.iter().any(|p| p.required && judge.property(&p.name).is_none()))
        || have_other_tags(shapes, judge, sent)
}

fn have_other_tags(shapes: &Shapes, one: &Object, other: &Object) -> bool {
    one.properties.iter().filter(|tag| tag.required && !tag.conditional).any(|tag| {
        other
            .property(&tag.name)
            .is_some_and(|same| same.required && have_other_values(shapes, tag.value.id, same.value.id))
    })
}

fn have_other_values(shapes: &Shapes, one: Id, other: Id) -> bool {
    let (Form::Scalar(_, one), Form::Scalar(_, other)) = (shapes.form(one), shapes.form(other)) else { return false };
    !one.is_empty()
        && !other.is_empty()
        && one.len() * other.len() <= 256
        && one.iter().all(|value| !other.contains(value))
}

fn are_apart(shapes: &Shapes, one: Id, other: Id) -> bool {
    match (shapes.form(one), shapes.form(other)) {
        _ if sent_type(shapes, one) != sent_type(shapes, other) => true,
        (Form::Object(one), Form::Object(other)) => have_other_tags(shapes, one, other),
        _ => have_other_values(shapes, one, other),
    }
}
