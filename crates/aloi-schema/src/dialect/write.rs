//! Writes shapes as JSON Schema, as far as one table allows.

use std::collections::HashMap;

use jsonschema::JsonType;
use serde_json::{Map, Value, json};

use super::shape::{Form, Id, Label, Object, Shapes, Use};
use super::table::Table;
use super::{Beyond, fitness, limits};

/// OpenAI's limit on the text of an enum that has over 250 members.
const MAX_LONG_ENUM_BYTES: usize = 15_000;

type Keywords = Map<String, Value>;

#[derive(Default)]
pub(super) struct Written {
    pub schema: Value,
    pub notes: Vec<String>,
    /// Some reply may need mapping back.
    pub encodes: bool,
    pub cites_full_schema: bool,
}

pub(super) fn schema(shapes: &Shapes, table: &Table) -> Result<Written, Beyond> {
    let uses = fitness::uses(shapes, table);
    fitness::check(shapes, table, &uses)?;
    if !matches!(shapes.form(shapes.root.id), Form::Object(_)) {
        return Err("its root is no plain object".into());
    }
    let (optional_left, enum_values_left) = (table.optional_properties, table.enum_values);
    let (names, unwritten, path, written) = Default::default();
    let mut writer = Writer { shapes, table, uses, names, unwritten, path, optional_left, enum_values_left, written };
    let mut root = writer.shape(shapes.root.id, 0)?;
    relabel(&mut root, &shapes.root.label);
    let mut definitions = Keywords::new();
    while let Some(id) = writer.unwritten.pop() {
        let name = writer.names[&id].clone();
        writer.path.clone_from(&name);
        definitions.insert(name, writer.shape(id, 0)?.into());
    }
    if !definitions.is_empty() {
        root.insert("$defs".into(), definitions.into());
    }
    writer.written.schema = root.into();
    limits::check(&writer.written.schema, table)?;
    Ok(writer.written)
}

struct Writer<'a> {
    shapes: &'a Shapes,
    table: &'a Table,
    uses: Vec<usize>,
    names: HashMap<Id, String>,
    unwritten: Vec<Id>,
    /// Where in a value the shape being written stands.
    path: String,
    optional_left: usize,
    enum_values_left: usize,
    written: Written,
}

impl Writer<'_> {
    fn place(&self) -> &str {
        if self.path.is_empty() { "the root" } else { &self.path }
    }

    fn note(&mut self, change: &str) {
        self.written.notes.push(format!("{}: {change}", self.place()));
    }

    fn below<T>(&mut self, segment: &str, write: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        self.path.extend(["/", segment]);
        let written = stacker::maybe_grow(64 << 10, 1 << 20, || write(self));
        self.path.truncate(length);
        written
    }

    /// A shape in one place: in full, or as a reference if it is shared or would be nested too deep.
    fn used(&mut self, used: &Use, level: usize) -> Result<Keywords, Beyond> {
        let shape = &self.shapes.nodes[used.id];
        let is_light = matches!(&shape.form, Form::Scalar(_, members) if members.len() <= 1)
            && shape.label.description.is_none()
            && shape.constraints.is_empty();
        let nests = matches!(shape.form, Form::Object(_) | Form::Array { .. });
        // Pairs take two levels.
        let is_too_deep = nests && self.table.levels_by_definition && level + 2 > self.table.levels;
        let is_shared = self.uses[used.id] > 1 && !is_light && !matches!(shape.form, Form::Any);
        let mut keywords = if is_shared || is_too_deep { self.reference(used.id) } else { self.shape(used.id, level)? };
        if keywords.contains_key("$ref") && !self.table.descriptions_beside_references {
            if used.label.description.is_none() {
                return Ok(keywords);
            }
            keywords = one("anyOf", json!([keywords]));
        }
        relabel(&mut keywords, &used.label);
        Ok(keywords)
    }

    fn reference(&mut self, id: Id) -> Keywords {
        let name = self.names.entry(id).or_insert_with(|| {
            self.unwritten.push(id);
            let given = self.shapes.nodes[id].name.as_deref().unwrap_or_default();
            let plain: String = given.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
            format!("{}_{id}", if plain.is_empty() { "Part" } else { &plain })
        });
        one("$ref", format!("#/$defs/{name}").into())
    }

    fn shape(&mut self, id: Id, level: usize) -> Result<Keywords, Beyond> {
        let (shape, mut words) = (&self.shapes.nodes[id], Vec::new());
        let mut keywords = match &shape.form {
            Form::Any if self.table.any_values => Keywords::new(),
            Form::Any => return Err(format!("{} takes any value", self.place())),
            // Stands for the items of an array that must be empty.
            Form::Never => one("type", "null".into()),
            Form::Scalar(kind, members) => self.scalar(*kind, members, &mut words),
            Form::Union(branches) => {
                any_of(branches.iter().map(|branch| self.used(branch, level)).collect::<Result<_, _>>()?)
            }
            Form::Array { first, rest, any_item } => {
                let (mut keywords, is_tuple) = (one("type", "array".into()), !first.is_empty() && self.table.tuples);
                let mut item = |item| self.below("*", |writer| writer.used(item, level + 1));
                if is_tuple {
                    keywords.insert("prefixItems".into(), first.iter().map(&mut item).collect::<Result<_, _>>()?);
                    keywords.extend(rest.as_ref().map(item).transpose()?.map(|rest| ("items".into(), rest.into())));
                } else {
                    keywords.insert("items".into(), item(any_item)?.into());
                }
                keywords
            }
            Form::Object(Object { values: Some(values), .. }) if !self.table.maps => {
                self.encoded(values, level, &mut words)?
            }
            Form::Object(object) => self.object(object, level)?,
        };
        if let Form::Array { first, .. } = &shape.form
            && first.len() > 1
            && !self.table.tuples
        {
            self.note("the tuple is sent as a list");
            words.push(format!(
                "A tuple: its first {} items are given by position, as in the full schema.",
                first.len()
            ));
            self.written.cites_full_schema = true;
        }
        let kind = keywords.get("type").and_then(Value::as_str).and_then(|name| name.parse().ok());
        // An untyped node's constraints, and a map's, are not those of the type that is sent.
        let takes_keywords = matches!(shape.form, Form::Scalar(..) | Form::Array { .. });
        for constraint in &shape.constraints {
            match constraint.value_for(self.table, kind) {
                Some(value) if takes_keywords && !keywords.contains_key(constraint.keyword) => {
                    keywords.insert(constraint.keyword.into(), value.clone());
                }
                _ => {
                    self.note(&format!("{} is told in words", constraint.keyword));
                    self.written.cites_full_schema |= constraint.words.is_none();
                    let cited = || format!("See \"{}\" in the full schema.", constraint.keyword);
                    words.push(constraint.words.clone().unwrap_or_else(cited));
                }
            }
        }
        if !words.is_empty() {
            relabel(&mut keywords, &Label { title: None, description: Some(words.join(" ")) });
        }
        relabel(&mut keywords, &shape.label);
        Ok(match keywords.contains_key("$ref") && keywords.len() > 1 {
            // A union of one shared branch, which has since been described.
            true => keywords
                .into_iter()
                .map(|(key, value)| match key == "$ref" {
                    true => ("anyOf".into(), json!([{"$ref": value}])),
                    false => (key, value),
                })
                .collect(),
            false => keywords,
        })
    }

    fn scalar(&mut self, kind: JsonType, members: &[Value], words: &mut Vec<String>) -> Keywords {
        let mut keywords = one("type", kind.to_string().into());
        let bytes: usize = members.iter().filter_map(Value::as_str).map(str::len).sum();
        let is_too_long = self.table.enum_values < usize::MAX && members.len() > 250 && bytes > MAX_LONG_ENUM_BYTES;
        let is_refused = is_too_long || (kind == JsonType::Boolean && !self.table.boolean_enums);
        match self.enum_values_left.checked_sub(members.len()).filter(|_| !is_refused) {
            _ if members.is_empty() => {}
            Some(left) => {
                self.enum_values_left = left;
                keywords.insert("enum".into(), members.into());
            }
            None => {
                self.note("enum is told in words");
                words.push(format!("One of {}.", Value::from(members)));
            }
        }
        keywords
    }

    fn encoded(&mut self, values: &Use, level: usize, words: &mut Vec<String>) -> Result<Keywords, Beyond> {
        self.written.encodes = true;
        if matches!(self.shapes.form(values.id), Form::Any) {
            self.note("the map is sent as a JSON string");
            words.push("A JSON object, written as a string.".into());
            return Ok(one("type", "string".into()));
        }
        self.note("the map is sent as a list of pairs");
        words.push("A map, written as a list of its keys and values.".into());
        let properties =
            json!({"key": {"type": "string"}, "value": self.below("*", |writer| writer.used(values, level + 2))?});
        let pair = json!({"type": "object", "properties": properties, "required": ["key", "value"], "additionalProperties": false});
        Ok(Keywords::from_iter([("type".into(), "array".into()), ("items".into(), pair)]))
    }

    fn object(&mut self, object: &Object, level: usize) -> Result<Keywords, Beyond> {
        let (mut properties, mut required) = (Keywords::new(), Vec::new());
        for property in &object.properties {
            let stays_optional = !property.required && self.optional_left > 0;
            self.optional_left -= usize::from(stays_optional);
            required.extend((!stays_optional).then_some(property.name.as_str()));
            let keywords = self.below(&property.name, |writer| {
                let keywords = writer.used(&property.value, level + 1)?;
                if property.required || stays_optional {
                    return Ok::<_, Beyond>(keywords);
                }
                writer.written.encodes = true;
                writer.note("optional, so sent as required and nullable");
                Ok(if writer.shapes.declares_null(property.value.id) { keywords } else { or_null(keywords) })
            })?;
            properties.insert(property.name.clone(), keywords.into());
        }
        let others = match &object.values {
            Some(values) if matches!(self.shapes.form(values.id), Form::Any) => true.into(),
            Some(values) => self.below("*", |writer| writer.used(values, level + 1))?.into(),
            None => (object.welcomes_others && self.table.maps).into(),
        };
        if others == false && !object.closed {
            self.note("closed to undeclared keys");
        }
        let parts = [
            ("type", "object".into()),
            ("properties", properties.into()),
            ("required", required.into()),
            ("additionalProperties", others),
        ];
        Ok(parts.into_iter().map(|(keyword, value): (&str, Value)| (keyword.to_owned(), value)).collect())
    }
}

fn one(keyword: &str, value: Value) -> Keywords {
    Keywords::from_iter([(keyword.to_owned(), value)])
}

/// Puts a label before the one that is there.
fn relabel(keywords: &mut Keywords, label: &Label) {
    if let Some(title) = label.title.as_ref().filter(|_| !keywords.contains_key("$ref")) {
        keywords.insert("title".into(), title.as_str().into());
    }
    if let Some(first) = &label.description {
        let then = keywords.get("description").and_then(Value::as_str).filter(|then| then != first);
        let description = then.map_or_else(|| first.clone(), |then| format!("{first}\n{then}"));
        keywords.insert("description".into(), description.into());
    }
}

fn any_of(branches: Vec<Keywords>) -> Keywords {
    let mut flat: Vec<Value> = Vec::new();
    for mut branch in branches {
        match branch.get_mut("anyOf").map(Value::take) {
            Some(Value::Array(inner)) if branch.len() == 1 => flat.extend(inner),
            Some(inner) => flat.push(branch.into_iter().chain([("anyOf".into(), inner)]).collect()),
            None => flat.push(branch.into()),
        }
    }
    // The items of a tuple often repeat.
    flat.dedup();
    match flat.as_mut_slice() {
        [Value::Object(only)] => std::mem::take(only),
        _ => one("anyOf", flat.into()),
    }
}

fn or_null(mut keywords: Keywords) -> Keywords {
    let is_plain = !["enum", "items", "properties"].iter().any(|keyword| keywords.contains_key(*keyword));
    if let Some(kind) = keywords.get_mut("type").filter(|_| is_plain) {
        *kind = json!([kind.take(), "null"]);
        return keywords;
    }
    let label: Vec<_> =
        ["title", "description"].into_iter().filter_map(|key| keywords.shift_remove_entry(key)).collect();
    let mut nullable = any_of(vec![keywords, one("type", "null".into())]);
    nullable.extend(label);
    nullable
}
