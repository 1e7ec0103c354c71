//! Maps a reply back along the shapes that it was asked in. Whatever does not fit is copied, for the validator to judge.

use jsonschema::JsonType;
use jsonschema::json::Node as _;

use super::shape::{Form, Id, Object, Shapes};
use crate::json::{Kind, Node, parse_strict};
use crate::{budget, json};

/// Which nulls of optional properties stand for their absence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nulls {
    /// Those that the property's own schema does not allow.
    Forbidden,
    All,
}

pub(super) fn text(shapes: &Shapes, root: Node<'_>, nulls: Nulls) -> String {
    let mut restorer = Restorer { shapes, nulls, text: String::with_capacity(root.text().len()) };
    restorer.value(shapes.root.id, root);
    restorer.text
}

struct Restorer<'a> {
    shapes: &'a Shapes,
    nulls: Nulls,
    text: String,
}

impl Restorer<'_> {
    /// Writes a value, and tells whether all of it had the shape.
    fn value(&mut self, id: Id, node: Node<'_>) -> bool {
        budget::spend(1);
        match (self.shapes.form(id), node.kind()) {
            (Form::Union(_), _) => self.union(id, node),
            (Form::Array { first, rest, .. }, Kind::Array) => {
                self.sequence("[]", node.elements().enumerate(), |this, (index, item)| {
                    this.or_copy(first.get(index).or(rest.as_ref()).map(|shape| shape.id), item)
                })
            }
            (Form::Object(object), Kind::Object) => self.members(object, node.members()),
            (Form::Object(object), Kind::Array) if self.resembles(id, node) => {
                self.members(object, node.elements().filter_map(pair))
            }
            (Form::Object(_), Kind::String | Kind::EscapedString) if self.resembles(id, node) => {
                let map = parse_strict(node.string()).ok().filter(|map| map.root().kind() == Kind::Object);
                self.text.push_str(map.as_ref().map_or(node.text(), json::Document::text));
                map.is_some()
            }
            _ => {
                self.text.push_str(node.text());
                self.resembles(id, node)
            }
        }
    }

    fn or_copy(&mut self, id: Option<Id>, node: Node<'_>) -> bool {
        match id {
            Some(id) => return self.value(id, node),
            None => self.text.push_str(node.text()),
        }
        false
    }

    fn members<'n>(&mut self, object: &Object, members: impl Iterator<Item = (Node<'n>, Node<'n>)>) -> bool {
        let (shapes, nulls) = (self.shapes, self.nulls);
        let allows_null =
            |id: Id| shapes.declares_null(id) || shapes.branches(id).iter().any(|id| shapes.nodes[*id].inferred);
        let kept =
            members.map(|(key, value)| (key, value, object.property(key.string()))).filter(|(_, value, property)| {
                value.kind() != Kind::Null
                    || property.is_none_or(|p| p.required || (nulls == Nulls::Forbidden && allows_null(p.value.id)))
            });
        self.sequence("{}", kept, |this, (key, value, property)| {
            this.text.extend([key.text(), ":"]);
            this.or_copy(
                property.map(|property| &property.value).or(object.values.as_ref()).map(|shape| shape.id),
                value,
            )
        })
    }

    fn sequence<T>(
        &mut self,
        brackets: &str,
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> bool,
    ) -> bool {
        let mut fits = true;
        self.text.push_str(&brackets[..1]);
        for (index, item) in items.enumerate() {
            self.text.extend((index > 0).then_some(','));
            fits &= write(self, item);
        }
        self.text.push_str(&brackets[1..]);
        fits
    }

    /// Follows the first branch that fits in full, or else the last that resembles the value.
    fn union(&mut self, id: Id, node: Node<'_>) -> bool {
        let (start, mut branches) = (self.text.len(), self.shapes.branches(id));
        budget::spend(branches.len() as u32);
        branches.retain(|branch| self.resembles(*branch, node));
        if branches.is_empty() {
            return self.or_copy(None, node);
        }
        // A host that must write every property shows its branch by their number.
        branches.sort_by_key(|branch| match self.shapes.form(*branch) {
            Form::Object(object) if node.kind() == Kind::Object => object.properties.len() != node.count(),
            _ => false,
        });
        branches.into_iter().any(|branch| {
            self.text.truncate(start);
            self.value(branch, node)
        })
    }

    /// Looks no deeper than an object's keys and tags.
    fn resembles(&self, id: Id, node: Node<'_>) -> bool {
        match (self.shapes.form(id), node.kind()) {
            (Form::Any, _) | (Form::Array { .. }, Kind::Array) => true,
            (Form::Scalar(JsonType::String, members), Kind::String | Kind::EscapedString) => {
                members.is_empty() || members.iter().any(|member| member == node.string())
            }
            (
                Form::Scalar(JsonType::Number | JsonType::Integer, members),
                Kind::Integer | Kind::Decimal | Kind::LongNumber,
            )
            | (Form::Scalar(JsonType::Boolean, members), Kind::True | Kind::False)
            | (Form::Scalar(JsonType::Null, members), Kind::Null) => {
                members.is_empty() || members.iter().any(|member| node.equals_value(member))
            }
            (Form::Object(Object { values: Some(values), .. }), kind) => match (self.shapes.form(values.id), kind) {
                (_, Kind::Object) | (Form::Any, Kind::String | Kind::EscapedString) => true,
                (Form::Any, _) => false,
                _ => kind == Kind::Array && node.elements().all(|item| pair(item).is_some()),
            },
            (Form::Object(object), Kind::Object) => {
                let is_tag = |id| matches!(self.shapes.form(id), Form::Scalar(_, members) if !members.is_empty());
                node.members().all(|(key, _)| object.property(key.string()).is_some())
                    && object.properties.iter().filter(|property| property.required).all(|property| {
                        let id = property.value.id;
                        node.member(&property.name).is_some_and(|value| !is_tag(id) || self.resembles(id, value))
                    })
            }
            _ => false,
        }
    }
}

fn pair(item: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let is_pair = item.kind() == Kind::Object && item.count() == 2;
    let key =
        is_pair.then(|| item.member("key"))?.filter(|key| matches!(key.kind(), Kind::String | Kind::EscapedString));
    key.zip(item.member("value"))
}
