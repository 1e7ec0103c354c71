//! The subschemas that apply to one value, with references and `allOf` flattened away.

use std::collections::HashSet;

use jsonschema::{Draft, JsonType, JsonTypeSet};
use serde_json::Value;

use super::shape::Label;
use crate::admit::Targets;

/// Keywords that give a value no form and no constraint.
const INERT: &str = "$ref $dynamicRef $recursiveRef allOf title description $schema $id id $defs definitions $comment";

pub(super) struct Source<'a> {
    pub draft: Draft,
    pub targets: Targets<'a>,
}

#[derive(Clone, Default)]
pub(super) struct Facets<'a> {
    /// All of these apply.
    pub sure: Vec<&'a Value>,
    /// Branches and conditions that were not split apart. They may declare properties of their own.
    pub maybe: Vec<&'a Value>,
    /// The unions of `sure` whose branch is already among them.
    pub settled: Vec<&'a Value>,
}

/// What flattening passed through.
#[derive(Default)]
pub(super) struct Trail<'a> {
    /// From the subschemas that only point at others.
    pub label: Label,
    pub name: Option<&'a str>,
    pub length: usize,
}

impl Label {
    pub(super) fn fill_from(&mut self, schema: &Value) {
        let text = |keyword| schema.get(keyword).and_then(Value::as_str).map(String::from);
        self.title = self.title.take().or_else(|| text("title"));
        // Each may hold a rule of its own.
        self.description = match (self.description.take(), text("description")) {
            (Some(first), Some(then)) if !first.contains(&then) => Some(format!("{first}\n{then}")),
            (first, then) => first.or(then),
        };
    }
}

impl<'a> Source<'a> {
    /// A keyword, unless the draft does not have it.
    pub fn get(&self, schema: &'a Value, keyword: &str) -> Option<&'a Value> {
        let since = match keyword {
            "const" => Draft::Draft6,
            "prefixItems" => Draft::Draft202012,
            _ => Draft::Draft4,
        };
        schema.get(keyword).filter(|_| self.draft >= since)
    }

    /// Adds `schemas`, and all that they stand for, to `facets`.
    pub fn flatten(&self, schemas: &[&'a Value], facets: &mut Vec<&'a Value>) -> Trail<'a> {
        let mut seen: HashSet<*const Value> = facets.iter().map(|facet| std::ptr::from_ref(*facet)).collect();
        let (mut pending, mut trail) = (schemas.iter().rev().copied().collect::<Vec<_>>(), Trail::default());
        // Bases come before what extends them, and so do their properties.
        let mut expanded = HashSet::new();
        while let Some(schema) = pending.pop() {
            let address = std::ptr::from_ref(schema);
            if expanded.remove(&address) {
                facets.push(schema);
                continue;
            }
            if !seen.insert(address) {
                continue;
            }
            trail.length += 1;
            let target = self.targets.get(&address);
            // Before 2019, a reference hides what stands beside it.
            let is_hidden = target.is_some() && self.draft <= Draft::Draft7;
            let is_active = |keyword: &String| !INERT.split(' ').any(|inert| inert == keyword);
            if !is_hidden && (schema == false || schema.as_object().is_some_and(|all| all.keys().any(is_active))) {
                expanded.insert(address);
                pending.push(schema);
            } else {
                trail.label.fill_from(schema);
            }
            pending.extend(list(schema.get("allOf").filter(|_| !is_hidden)).iter().rev());
            pending.extend(target);
            trail.name = trail.name.or_else(|| schema["$ref"].as_str()?.rsplit('/').next());
        }
        trail
    }

    /// Moves the branches and conditions of `facets`, however deep, into its `maybe`. Gives the work done.
    pub fn open_conditions(&self, facets: &mut Facets<'a>) -> usize {
        let (mut work, mut next) = (0, 0);
        while let Some(&facet) = facets.sure.iter().chain(&facets.maybe).nth(next) {
            next += 1;
            let unions = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| facet.get(keyword));
            let mut found: Vec<&Value> =
                unions.filter(|union| !facets.is_settled(union)).flat_map(|union| list(Some(union))).collect();
            found.extend(["if", "then", "else"].into_iter().filter_map(|keyword| facet.get(keyword)));
            for keyword in ["dependentSchemas", "dependencies"] {
                found.extend(members(facet, keyword).map(|(_, schema)| schema).filter(|schema| schema.is_object()));
            }
            if !found.is_empty() {
                work += facets.maybe.len() + self.flatten(&found, &mut facets.maybe).length;
            }
        }
        work
    }
}

impl<'a> Facets<'a> {
    pub fn key(&self) -> [Vec<*const Value>; 3] {
        [&self.sure, &self.maybe, &self.settled].map(|all| all.iter().map(|one| std::ptr::from_ref(*one)).collect())
    }

    pub fn is_settled(&self, union: &Value) -> bool {
        self.settled.iter().any(|settled| std::ptr::eq(*settled, union))
    }

    pub fn open_union(&self) -> Option<&'a Value> {
        let unions = self.sure.iter().flat_map(|facet| [facet.get("anyOf"), facet.get("oneOf")]);
        unions.flatten().find(|union| !self.is_settled(union))
    }

    pub fn declares(&self, keyword: &str) -> bool {
        self.sure.iter().any(|facet| facet.get(keyword).is_some())
    }

    /// The types that all the facets allow, if any names one.
    pub fn types(&self) -> Option<JsonTypeSet> {
        let set = |named: &Value| {
            let names = if named.is_array() { list(Some(named)) } else { std::slice::from_ref(named) };
            let types = names.iter().filter_map(|name| name.as_str()?.parse().ok());
            let set = types.fold(JsonTypeSet::empty(), JsonTypeSet::insert);
            if set.contains(JsonType::Number) { set.insert(JsonType::Integer) } else { set }
        };
        let both = |a: JsonTypeSet, b: JsonTypeSet| {
            a.iter().filter(|kind| b.contains(*kind)).fold(JsonTypeSet::empty(), JsonTypeSet::insert)
        };
        self.sure.iter().filter_map(|facet| facet.get("type")).map(set).reduce(both)
    }
}

pub(super) fn list(value: Option<&Value>) -> &[Value] {
    value.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(super) fn members<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten()
}
