//! The one walker: from a schema of any draft to its shapes.

use std::collections::{HashMap, HashSet};

use jsonschema::{JsonType, JsonTypeSet};
use serde_json::Value;

use super::Beyond;
use super::constraints::{self, Constraint};
use super::facets::{Facets, Source, list, members};
use super::shape::{Form, Id, Label, Object, Property, Shape, Shapes, Use};
use crate::Schema;

/// Unions multiply, so the work is bounded. The largest real schemas take about a third of this.
const MAX_WORK: usize = 12_000;
const MAX_DEPTH: usize = 150;
/// Text costs one unit of work for this many bytes.
const BYTES_PER_UNIT: usize = 64;

pub(super) fn shapes_of(schema: &Schema) -> Result<Shapes, Beyond> {
    crate::admit::with_targets(schema, |root, draft, targets| {
        let source = Source { draft, targets };
        let mut walker =
            Walker { source: &source, shapes: Shapes::default(), known: HashMap::new(), work: 0, open: Vec::new() };
        walker.shapes.root = walker.value(&[root], &[])?;
        Ok(walker.shapes)
    })
    .unwrap_or_else(|| Err("a reference leads into an x- keyword".into()))
}

struct Walker<'s, 'a> {
    source: &'s Source<'a>,
    shapes: Shapes,
    known: HashMap<[Vec<*const Value>; 3], Id>,
    work: usize,
    /// The shapes being walked, which have only a placeholder's form.
    open: Vec<Id>,
}

impl<'a> Walker<'_, 'a> {
    fn spend(&mut self, work: usize) -> Result<(), Beyond> {
        self.work += work;
        if self.work > MAX_WORK || self.open.len() > MAX_DEPTH {
            return Err("its references and unions combine in too many ways".into());
        }
        Ok(())
    }

    fn add(&mut self, shape: Shape) -> Use {
        self.shapes.nodes.push(shape);
        Use { id: self.shapes.nodes.len() - 1, label: Label::default() }
    }

    fn is_never(&self, used: &Use) -> bool {
        matches!(self.shapes.form(used.id), Form::Never)
    }

    fn value(&mut self, sure: &[&'a Value], maybe: &[&'a Value]) -> Result<Use, Beyond> {
        let mut facets = Facets::default();
        let length = self.source.flatten(maybe, &mut facets.maybe).length;
        self.spend(length)?;
        self.narrowed(facets, sure)
    }

    /// The shape of a value that also conforms to `schemas`.
    fn narrowed(&mut self, mut facets: Facets<'a>, schemas: &[&'a Value]) -> Result<Use, Beyond> {
        let inherited = facets.sure.len();
        let trail = self.source.flatten(schemas, &mut facets.sure);
        self.spend(
            1 + inherited + trail.length + trail.label.description.as_ref().map_or(0, String::len) / BYTES_PER_UNIT,
        )?;
        let key = facets.key();
        if let Some(&id) = self.known.get(&key) {
            return Ok(Use { id, label: trail.label });
        }
        // Taken now, so that a reference back to this shape finds it.
        let id = self.add(Shape::default()).id;
        self.known.insert(key, id);
        let mut label = Label::default();
        facets.sure[inherited..].iter().rev().for_each(|facet| label.fill_from(facet));
        self.open.push(id);
        let shape = stacker::maybe_grow(64 << 10, 1 << 20, || self.shape(facets))?;
        self.open.pop();
        let words = shape.constraints.iter().map(|constraint| constraint.words.as_ref().map_or(4096, String::len));
        self.spend((words.sum::<usize>() + label.description.as_ref().map_or(0, String::len)) / BYTES_PER_UNIT)?;
        self.shapes.nodes[id] = Shape { name: trail.name.map(String::from), label, ..shape };
        Ok(Use { id, label: trail.label })
    }

    fn shape(&mut self, mut facets: Facets<'a>) -> Result<Shape, Beyond> {
        if facets.sure.iter().any(|facet| *facet == false) {
            return Ok(Shape { form: Form::Never, ..Shape::default() });
        }
        // No host takes a union at the root, and splitting one beside properties would repeat them in each branch.
        let is_root = self.open.len() == 1;
        if let Some(union) = facets.open_union().filter(|_| !is_root && !facets.declares("properties")) {
            facets.settled.push(union);
            let branches = list(Some(union)).iter().map(|branch| self.narrowed(facets.clone(), &[branch]));
            let branches = branches.collect::<Result<_, _>>()?;
            return Ok(Shape { form: self.union(branches), ..Shape::default() });
        }
        let work = self.source.open_conditions(&mut facets);
        self.spend(work)?;
        let declared = if is_root { Some(JsonType::Object.into()) } else { facets.types() };
        let mut shapes = match self.listed_values(&facets) {
            Some(values) => self.enumeration(values, declared.unwrap_or(JsonTypeSet::all()))?,
            None => self.by_type(&facets, declared)?,
        };
        let mut shape = match shapes.len() {
            1 => shapes.remove(0),
            _ => {
                let branches = shapes.into_iter().map(|shape| self.add(shape)).collect();
                Shape { form: self.union(branches), ..Shape::default() }
            }
        };
        if !matches!(shape.form, Form::Scalar(JsonType::Null, _)) {
            shape.constraints.extend(constraints::of(&facets, None));
        }
        Ok(shape)
    }

    fn union(&self, mut branches: Vec<Use>) -> Form {
        let mut seen = HashSet::new();
        branches.retain(|branch| !self.is_never(branch) && seen.insert(branch.id));
        if branches.is_empty() { Form::Never } else { Form::Union(branches) }
    }

    fn one_of(&mut self, mut branches: Vec<Use>) -> Use {
        match branches.len() {
            1 => branches.remove(0),
            _ => self.add(Shape { form: self.union(branches), ..Shape::default() }),
        }
    }

    fn listed_values(&self, facets: &Facets<'a>) -> Option<&'a [Value]> {
        let listed = |facet: &&'a Value| {
            let constant = self.source.get(facet, "const").map(std::slice::from_ref);
            constant.or_else(|| facet.get("enum").map(|values| list(Some(values))))
        };
        facets.sure.iter().filter_map(listed).min_by_key(|values| values.len())
    }

    /// One shape for each type among the values.
    fn enumeration(&mut self, values: &[Value], allowed: JsonTypeSet) -> Result<Vec<Shape>, Beyond> {
        self.spend(values.len() / 8)?;
        if values.iter().any(|value| value.is_array() || value.is_object()) {
            let constraints = vec![Constraint::new("enum", "One of {}.", &values.into())];
            return Ok(vec![Shape { constraints, ..Shape::default() }]);
        }
        let are_integers = values.iter().filter(|value| value.is_number()).all(Value::is_i64);
        let of_type = |kind: JsonType| {
            let is_allowed =
                allowed.contains(kind) || (kind == JsonType::Number && allowed.contains(JsonType::Integer));
            let members: Vec<_> = values.iter().filter(|value| JsonType::from(*value) == kind).cloned().collect();
            let form = match kind {
                _ if members.is_empty() || !is_allowed => return None,
                JsonType::Null => Form::Scalar(kind, Vec::new()),
                JsonType::Number if are_integers => Form::Scalar(JsonType::Integer, members),
                _ => Form::Scalar(kind, members),
            };
            Some(Shape { form, ..Shape::default() })
        };
        Ok([JsonType::String, JsonType::Number, JsonType::Boolean, JsonType::Null]
            .into_iter()
            .filter_map(of_type)
            .collect())
    }

    fn by_type(&mut self, facets: &Facets<'a>, declared: Option<JsonTypeSet>) -> Result<Vec<Shape>, Beyond> {
        use JsonType::{Array, Boolean, Integer, Null, Number, Object, String};
        let types = match declared {
            Some(types) => types,
            None if facets.declares("properties") => Object.into(),
            None if facets.declares("items") || facets.declares("prefixItems") => Array.into(),
            None => {
                let typed =
                    [String, Number, Array, Object].into_iter().flat_map(|kind| constraints::of(facets, Some(kind)));
                return Ok(vec![Shape { constraints: typed.collect(), ..Shape::default() }]);
            }
        };
        let mut shapes = Vec::new();
        for kind in [Object, Array, String, Number, Integer, Boolean, Null] {
            if !types.contains(kind) || (kind == Integer && types.contains(Number)) {
                continue;
            }
            let mut constraints = constraints::of(facets, Some(kind));
            let form = match kind {
                Object => self.object(facets, &mut constraints)?,
                Array => self.array(facets, &mut constraints)?,
                _ => Form::Scalar(kind, Vec::new()),
            };
            shapes.push(Shape { form, constraints, inferred: declared.is_none(), ..Shape::default() });
        }
        Ok(shapes)
    }

    /// A value inside another. Where nothing sure gives it a shape, it takes that of any branch or condition, and
    /// the flag says so.
    fn inner(&mut self, sure: &[&'a Value], maybe: &[&'a Value]) -> Result<(Use, bool), Beyond> {
        let used = self.value(sure, maybe)?;
        if maybe.is_empty() || !matches!(self.shapes.form(used.id), Form::Any) || self.open.contains(&used.id) {
            return Ok((used, false));
        }
        let mut branches = Vec::new();
        for one in maybe {
            branches.push(self.value(&[sure, &[*one]].concat(), if maybe.len() > 1 { maybe } else { &[] })?);
        }
        Ok((self.one_of(branches), true))
    }

    fn object(&mut self, facets: &Facets<'a>, constraints: &mut Vec<Constraint>) -> Result<Form, Beyond> {
        let all = || facets.sure.iter().chain(&facets.maybe).copied();
        let required_by = |facet: &'a Value| list(facet.get("required")).iter().filter_map(Value::as_str);
        let required: HashSet<&str> = facets.sure.iter().copied().flat_map(required_by).collect();
        let mut names: Vec<&str> =
            all().flat_map(|facet| members(facet, "properties")).map(|(name, _)| &**name).collect();
        let declares = !names.is_empty();
        if declares {
            let dependents =
                ["dependentRequired", "dependencies"].map(|keyword| all().flat_map(move |f| members(f, keyword)));
            let needed =
                dependents.into_iter().flatten().flat_map(|(_, names)| list(Some(names))).filter_map(Value::as_str);
            names.extend(all().flat_map(required_by).chain(needed));
        } else if !required.is_empty() {
            let names: Value = facets.sure.iter().copied().flat_map(required_by).collect();
            constraints.push(Constraint::new("required", "Required keys: {}.", &names));
        }
        let (mut seen, mut properties) = (HashSet::new(), Vec::new());
        for name in names.into_iter().filter(|name| seen.insert(*name)) {
            let declared = |facet: &&'a Value| facet.get("properties")?.get(name);
            // Whether a pattern matches the name is left to the validator.
            let other = |facet: &&'a Value| {
                facet.get("additionalProperties").filter(|_| facet.get("patternProperties").is_none())
            };
            let sure: Vec<_> =
                facets.sure.iter().filter_map(|facet| declared(facet).or_else(|| other(facet))).collect();
            let maybe: Vec<_> = facets.maybe.iter().filter_map(declared).collect();
            self.spend((facets.sure.len() + facets.maybe.len()) / 8)?;
            let ((value, conditional), required) = (self.inner(&sure, &maybe)?, required.contains(name));
            match self.is_never(&value) {
                true if required => return Ok(Form::Never),
                true => {}
                false => properties.push(Property { name: name.to_owned(), value, required, conditional }),
            }
        }
        let extra = |facet: &'a Value| facet.get("additionalProperties").or(facet.get("unevaluatedProperties"));
        let patterned: Vec<_> = all().flat_map(|facet| members(facet, "patternProperties")).map(|(_, v)| v).collect();
        let extras: Vec<_> = facets.sure.iter().copied().filter_map(extra).collect();
        let says_something = |schema: &&Value| schema.as_object().is_some_and(|keywords| !keywords.is_empty());
        let is_shut = extras.iter().any(|extra| *extra == false);
        let mut values = patterned.iter().map(|schema| self.value(&[schema], &[])).collect::<Result<Vec<_>, _>>()?;
        // Patterns say what the keys are meant to be, even where other keys are not refused.
        if !is_shut && (extras.iter().any(says_something) || (!declares && patterned.is_empty())) {
            values.push(self.value(&extras, &[])?);
        }
        let values = (!values.is_empty()).then(|| self.one_of(values)).filter(|values| !self.is_never(values));
        Ok(Form::Object(Object {
            properties,
            closed: is_shut && patterned.is_empty(),
            welcomes_others: !is_shut && !extras.is_empty(),
            values,
        }))
    }

    fn array(&mut self, facets: &Facets<'a>, constraints: &mut Vec<Constraint>) -> Result<Form, Beyond> {
        let source = self.source;
        let parts = |facet: &&'a Value| match facet.get("items") {
            Some(Value::Array(first)) => (first.as_slice(), facet.get("additionalItems")),
            rest => (list(source.get(facet, "prefixItems")), rest),
        };
        let at = |facets: &[&'a Value], index: usize| -> Vec<&'a Value> {
            facets.iter().map(parts).filter_map(|(first, rest)| first.get(index).or(rest)).collect()
        };
        let length = facets.sure.iter().map(|facet| parts(facet).0.len()).max().unwrap_or(0);
        let mut item = |index| {
            let mut maybe = at(&facets.maybe, index);
            let (sure, contained) =
                (at(&facets.sure, index), facets.sure.iter().filter_map(|facet| facet.get("contains")));
            maybe.extend(contained.filter(|_| !sure.is_empty()));
            self.value(&sure, &maybe)
        };
        let first = (0..length).map(&mut item).collect::<Result<Vec<_>, _>>()?;
        // What follows a tuple is left out unless it has a schema.
        let rest = (length == 0 || !at(&facets.sure, length).is_empty()).then(|| item(length)).transpose()?;
        let first: Vec<_> = first.into_iter().take_while(|item| !self.is_never(item)).collect();
        let rest = rest.filter(|rest| first.len() == length && !self.is_never(rest));
        if rest.is_none() && !facets.declares("maxItems") {
            constraints.push(Constraint::new("maxItems", "At most {} items.", &first.len().into()));
        }
        let any_item = self.one_of(first.iter().chain(&rest).cloned().collect());
        Ok(Form::Array { first, rest, any_item })
    }
}
