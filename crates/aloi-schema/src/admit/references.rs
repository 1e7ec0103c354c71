//! Visits every subschema, used or not, and checks where its references lead.

use std::borrow::Cow;
use std::collections::HashMap;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use referencing::{Draft, Registry, Resolver};
use serde_json::Value;

use super::extensions::Extensions;
use super::{SchemaError, locate};

const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const BASE_URI: &str = "json-schema:///";

pub(super) struct Survey {
    pub backtracks: bool,
    pub longest_chain: usize,
    pub refers: bool,
    pub extensions: Extensions,
    pub root_is_object: bool,
}

pub(super) fn survey(root: &Value, draft: Draft) -> Result<Survey, SchemaError> {
    // This comes before the registry, which would try to retrieve what is not local.
    let mut pending = vec![root];
    while let Some(schema) = pending.pop() {
        references_of(schema).try_for_each(|reference| local(root, reference).map(drop))?;
        if let Some(named) = schema.get("$schema").filter(|_| Draft::Draft202012.detect(schema) == Draft::Unknown) {
            let problem =
                format!("{named} is no draft that aloi knows; remove it, or name 2020-12, 2019-09, 07, 06 or 04");
            return Err(SchemaError::new(locate(root, named), problem));
        }
        pending.extend(children(schema).map(|(child, _)| child));
    }
    with_graph(root, draft, |graph| {
        let longest_chain = graph.longest_chain()?;
        let backtracks = super::patterns::weigh(root, graph.nodes.iter().map(|node| node.schema))?;
        let refers = graph.nodes.iter().any(|node| node.target.is_some());
        let extensions = Extensions::of(root, draft, graph.nodes.iter().map(|node| node.schema))?;
        Ok(Survey { extensions, backtracks, longest_chain, refers, root_is_object: graph.root_is_object() })
    })?
}

/// From a subschema to where its reference leads.
pub(crate) type Targets<'a> = HashMap<*const Value, &'a Value>;

pub(super) fn with_targets<T>(
    root: &Value,
    draft: Draft,
    work: impl for<'a> FnOnce(&'a Value, Targets<'a>) -> T,
) -> Result<T, SchemaError> {
    with_graph(root, draft, |graph| {
        let target = |node: &Subschema<'_>| Some((std::ptr::from_ref(node.schema), graph.nodes[node.target?].schema));
        work(graph.root, graph.nodes.iter().filter_map(target).collect())
    })
}

fn with_graph<T>(root: &Value, draft: Draft, work: impl FnOnce(&Graph<'_>) -> T) -> Result<T, SchemaError> {
    let unreadable = |error: referencing::Error| SchemaError::new("", format!("not valid JSON Schema: {error}"));
    let resource = draft.create_resource_ref(root);
    let registry = Registry::new().add(BASE_URI, resource).and_then(|builder| builder.draft(draft).prepare());
    let registry = registry.map_err(unreadable)?;
    let resolver = registry.resolver(referencing::uri::from_str(BASE_URI).map_err(unreadable)?);
    let mut graph = Graph { root, nodes: Vec::new(), by_address: HashMap::new(), pending: Vec::new() };
    graph.add(root, resolver.in_subresource(resource).map_err(unreadable)?, draft);
    while let Some((index, resolver, draft)) = graph.pending.pop() {
        graph.visit(index, &resolver, draft)?;
    }
    Ok(work(&graph))
}

/// Generators write names such as `Café` or `List<User>` into references without the escapes that a URI needs.
pub(super) fn escape_references(schema: &mut Cow<'_, Value>) {
    const FORBIDDEN: &AsciiSet =
        &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'[').add(b']').add(b'{').add(b'}').add(b'|').add(b'^');
    let (mut pending, mut changes) = (vec![schema.as_ref()], Vec::new());
    while let Some(subschema) = pending.pop() {
        for reference in references_of(subschema) {
            if let Cow::Owned(escaped) = utf8_percent_encode(reference.as_str().unwrap_or_default(), FORBIDDEN).into() {
                changes.push((locate(schema, reference), escaped));
            }
        }
        pending.extend(children(subschema).map(|(child, _)| child));
    }
    for (path, escaped) in changes {
        schema.to_mut().pointer_mut(&path).into_iter().for_each(|reference| *reference = escaped.as_str().into());
    }
}

fn references_of(schema: &Value) -> impl Iterator<Item = &Value> {
    REFERENCES.iter().filter_map(|keyword| schema.get(keyword)).filter(|reference| reference.is_string())
}

fn local<'a>(root: &Value, reference: &'a Value) -> Result<&'a str, SchemaError> {
    reference.as_str().filter(|text| text.starts_with('#')).ok_or_else(|| {
        let problem = format!("{reference} does not start with #; no file or URL is opened, so copy it into $defs");
        SchemaError::new(locate(root, reference), problem)
    })
}

/// For a keyword that holds subschemas: whether it holds them by name, and whether they apply to its own value.
pub(crate) fn holding(keyword: &str) -> Option<(bool, bool)> {
    match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => Some((false, true)),
        "dependentSchemas" | "dependencies" => Some((true, true)),
        "properties" | "patternProperties" | "$defs" | "definitions" => Some((true, false)),
        "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains" | "contentSchema" => {
            Some((false, false))
        }
        "additionalProperties" | "unevaluatedProperties" | "propertyNames" => Some((false, false)),
        _ => None,
    }
}

/// The subschemas written directly in `schema`, and whether each applies to the same value as its parent.
fn children(schema: &Value) -> impl Iterator<Item = (&Value, bool)> {
    schema.as_object().into_iter().flatten().flat_map(|(keyword, value)| {
        let Some((by_name, in_place)) = holding(keyword) else { return Vec::new() };
        let held: Vec<&Value> = match value {
            Value::Object(map) if by_name => map.values().collect(),
            Value::Array(items) => items.iter().collect(),
            single => vec![single],
        };
        held.into_iter().filter(|child| child.is_object()).map(|child| (child, in_place)).collect()
    })
}

struct Subschema<'a> {
    schema: &'a Value,
    /// The subschemas that apply to the same value.
    in_place: Vec<usize>,
    target: Option<usize>,
}

struct Graph<'a> {
    root: &'a Value,
    nodes: Vec<Subschema<'a>>,
    by_address: HashMap<*const Value, usize>,
    pending: Vec<(usize, Resolver<'a>, Draft)>,
}

impl<'a> Graph<'a> {
    fn add(&mut self, schema: &'a Value, resolver: Resolver<'a>, draft: Draft) -> usize {
        *self.by_address.entry(schema).or_insert_with(|| {
            self.nodes.push(Subschema { schema, in_place: Vec::new(), target: None });
            self.pending.push((self.nodes.len() - 1, resolver, draft));
            self.nodes.len() - 1
        })
    }

    fn visit(&mut self, index: usize, resolver: &Resolver<'a>, draft: Draft) -> Result<(), SchemaError> {
        let (root, schema) = (self.root, self.nodes[index].schema);
        for reference in references_of(schema) {
            let refuse = |problem: &str| SchemaError::new(locate(root, reference), format!("{reference} {problem}"));
            let resolved = resolver.lookup(local(root, reference)?).map_err(|_| refuse("points at nothing"))?;
            let (target, resolver, draft) = resolved.into_inner();
            if !target.is_object() && !target.is_boolean() {
                return Err(refuse("points at a value that is not a schema"));
            }
            let target = self.add(target, resolver, draft);
            self.nodes[index].in_place.push(target);
            self.nodes[index].target.get_or_insert(target);
        }
        for (child, in_place) in children(schema) {
            let draft = draft.detect(child);
            let resolver = resolver.in_subresource(draft.create_resource_ref(child));
            let resolver = resolver.map_err(|error| SchemaError::new(locate(root, child), error.to_string()))?;
            let child = self.add(child, resolver, draft);
            if in_place {
                self.nodes[index].in_place.push(child);
            }
        }
        Ok(())
    }

    /// The longest path of subschemas that apply to one value. A loop has none, and is refused.
    fn longest_chain(&self) -> Result<usize, SchemaError> {
        const OPEN: usize = usize::MAX;
        let mut lengths = vec![0; self.nodes.len()];
        let mut stack: Vec<(usize, usize)> = (0..self.nodes.len()).rev().map(|node| (node, 0)).collect();
        while let Some((node, edge)) = stack.pop() {
            let targets = &self.nodes[node].in_place;
            match (edge, lengths[node]) {
                (0, OPEN) => {
                    let problem = "references loop back here without descending into a property or an item";
                    return Err(SchemaError::new(locate(self.root, self.nodes[node].schema), problem));
                }
                (0, 1..) => {}
                _ if edge < targets.len() => {
                    lengths[node] = OPEN;
                    stack.extend([(node, edge + 1), (targets[edge], 0)]);
                }
                _ => lengths[node] = 1 + targets.iter().map(|&target| lengths[target]).max().unwrap_or(0),
            }
        }
        // A dynamic reference may lead elsewhere than where it points.
        let dynamic = self.nodes.iter().any(|node| REFERENCES[1..].iter().any(|key| node.schema.get(key).is_some()));
        Ok(if dynamic { self.nodes.len() } else { lengths.into_iter().max().unwrap_or(1) })
    }

    /// Follows the root's `$ref`, bare or alone in an `allOf`, to the first schema that names a type.
    fn root_is_object(&self) -> bool {
        let mut node = &self.nodes[0];
        loop {
            if let Some(kind) = node.schema.get("type") {
                return kind == "object" || kind.as_array().is_some_and(|kinds| kinds == &["object"]);
            }
            let wrapped = match node.schema.get("allOf").and_then(Value::as_array).map(Vec::as_slice) {
                Some([only]) => self.by_address.get(&std::ptr::from_ref(only)).and_then(|&i| self.nodes[i].target),
                _ => None,
            };
            match node.target.or(wrapped) {
                Some(next) => node = &self.nodes[next],
                None => return false,
            }
        }
    }
}
