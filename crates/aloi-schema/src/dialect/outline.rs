//! The fields of a schema, for a table that has a column for each.

use jsonschema::JsonType;

use super::shape::{Form, Id, Shapes};
use crate::Schema;

const MAX_FIELDS: usize = 1000;
const MAX_DEPTH: usize = 8;

#[derive(Debug, Default)]
pub struct Outline {
    /// The keys that lead to each value that is not an object of declared properties.
    pub fields: Vec<Vec<String>>,
    /// Whether a value may hold more than its fields.
    pub is_open: bool,
}

impl Schema {
    pub fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        if let Ok(shapes) = super::walk::shapes_of(self) {
            outline.add(&shapes, shapes.root.id, &mut Vec::new(), &[]);
        }
        outline.fields.retain(|field| !field.is_empty());
        outline.is_open |= outline.fields.is_empty();
        outline
    }
}

impl Outline {
    fn add(&mut self, shapes: &Shapes, id: Id, above: &mut Vec<Id>, path: &[String]) {
        let mut branches = shapes.branches(id);
        branches.retain(|branch| !matches!(shapes.form(*branch), Form::Scalar(JsonType::Null, _)));
        let has_room = above.len() < MAX_DEPTH && self.fields.len() < MAX_FIELDS;
        if let [only] = branches[..]
            && let Form::Object(object) = shapes.form(only)
            && has_room
            && !object.properties.is_empty()
            && !above.contains(&only)
        {
            self.is_open |= !object.closed;
            above.push(only);
            for property in &object.properties {
                self.add(shapes, property.value.id, above, &[path, std::slice::from_ref(&property.name)].concat());
            }
            above.pop();
        } else {
            self.fields.push(path.to_vec());
        }
    }
}
