//! Lets `jsonschema` validate a [`Document`] in place, paying the budget as it reads.

use std::borrow::Cow;
use std::collections::HashSet;

use jsonschema::JsonType;
use jsonschema::json::{self, JsonNumber, NodeIdentity};
use jsonschema_value::LazyInstance;
use serde_json::{Map, Number, Value};

use super::document::{Document, Elements, Kind, Members, Node};
use crate::budget::PERIOD;

pub(crate) struct Indexed;

impl json::Json for Indexed {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = Document;

    // A lookup walks the members, so one pass over them always beats several lookups.
    const KEYS_PER_LOOKUP: usize = 1 << 16;
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(buffer: &mut Document, string: &str, visit: impl FnOnce(Node<'_>) -> T) -> T {
        *buffer = super::parse_strict(&Value::from(string).to_string()).expect("a quoted string is JSON");
        buffer.string_cost = PERIOD;
        visit(buffer.root())
    }
}

impl<'a> Node<'a> {
    #[inline(always)]
    fn spend(self, steps: u32) {
        self.document.meter.spend(steps);
    }

    #[inline(always)]
    fn paid_kind(self) -> Kind {
        self.spend(1);
        self.kind()
    }

    #[inline(always)]
    fn paid_string(self) -> &'a str {
        let string = self.string();
        self.spend(self.document.string_cost + (string.len() / 16) as u32);
        string
    }
}

impl<'a> json::Node<'a, Indexed> for Node<'a> {
    type Object = Self;
    type Array = Self;
    type Number = Self;

    #[inline(always)]
    fn as_object(&self) -> Option<Self> {
        (self.paid_kind() == Kind::Object).then_some(*self)
    }

    #[inline(always)]
    fn as_array(&self) -> Option<Self> {
        (self.paid_kind() == Kind::Array).then_some(*self)
    }

    #[inline(always)]
    fn as_string(&self) -> Option<Cow<'a, str>> {
        matches!(self.paid_kind(), Kind::String | Kind::EscapedString).then(|| Cow::Borrowed(self.paid_string()))
    }

    #[inline(always)]
    fn as_number(&self) -> Option<Self> {
        match self.paid_kind() {
            Kind::Integer | Kind::Decimal => Some(*self),
            Kind::LongNumber => {
                self.spend(PERIOD);
                Some(*self)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn as_boolean(&self) -> Option<bool> {
        match self.paid_kind() {
            Kind::True => Some(true),
            Kind::False => Some(false),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_null(&self) -> bool {
        self.paid_kind() == Kind::Null
    }

    #[inline(always)]
    fn json_type(&self) -> JsonType {
        match self.paid_kind() {
            Kind::Null => JsonType::Null,
            Kind::True | Kind::False => JsonType::Boolean,
            Kind::Integer | Kind::Decimal | Kind::LongNumber => JsonType::Number,
            Kind::String | Kind::EscapedString => JsonType::String,
            Kind::Array => JsonType::Array,
            Kind::Object => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match (self.paid_kind(), expected) {
            (Kind::String | Kind::EscapedString, _) => expected.as_str() == Some(self.string()),
            (Kind::Array, Value::Array(items)) => {
                self.count() == items.len() && self.elements().zip(items).all(|(own, item)| own.equals_value(item))
            }
            (Kind::Object, Value::Object(map)) => {
                self.count() == map.len()
                    && self.members().all(|(key, own)| map.get(key.string()).is_some_and(|v| own.equals_value(v)))
            }
            (Kind::Array | Kind::Object, _) => false,
            _ => json::cmp::equal(&json::Node::to_value(self), expected),
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        self.spend(if self.kind() == Kind::LongNumber { PERIOD } else { self.text().len() as u32 });
        Cow::Owned(Node::to_value(*self))
    }

    /// Errors only need a container's type, and copying it for each one would be quadratic.
    fn lazy_value(&self) -> LazyInstance<'a> {
        self.document.meter.spend_error();
        LazyInstance::Ready(match self.kind() {
            Kind::Array => Cow::Owned(Value::Array(Vec::new())),
            Kind::Object => Cow::Owned(Value::Object(Map::new())),
            _ => json::Node::to_value(self),
        })
    }

    #[inline(always)]
    fn identity(&self) -> Option<NodeIdentity> {
        self.spend(1);
        Some(NodeIdentity::tagged(std::ptr::from_ref(self.document) as usize, self.index))
    }
}

impl<'a> json::Object<'a, Indexed> for Node<'a> {
    type Node = Self;
    type MemberName = &'a str;
    type MembersIter = NamedMembers<'a>;

    #[inline(always)]
    fn len(&self) -> usize {
        self.count()
    }

    #[inline(always)]
    fn get(&self, key: &String) -> Option<Self> {
        self.spend(self.count() as u32);
        self.member(key)
    }

    #[inline(always)]
    fn members(&self) -> NamedMembers<'a> {
        NamedMembers(Node::members(*self))
    }
}

pub(crate) struct NamedMembers<'a>(Members<'a>);

impl<'a> Iterator for NamedMembers<'a> {
    type Item = (&'a str, Node<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.0.next()?;
        Some((key.paid_string(), value))
    }
}

impl<'a> json::Array<'a, Indexed> for Node<'a> {
    type Node = Self;
    type ElementsIter = Elements<'a>;

    #[inline(always)]
    fn len(&self) -> usize {
        self.count()
    }

    #[inline(always)]
    fn elements(&self) -> Elements<'a> {
        self.spend(self.count() as u32);
        Node::elements(*self)
    }

    fn is_unique(&self) -> bool {
        self.spend(self.text().len() as u32);
        let mut seen = HashSet::with_capacity(self.count());
        Node::elements(*self).all(|element| seen.insert(element.canonical()))
    }
}

impl JsonNumber for Node<'_> {
    #[inline(always)]
    fn as_u64(&self) -> Option<u64> {
        self.text().parse().ok()
    }

    #[inline(always)]
    fn as_i64(&self) -> Option<i64> {
        self.text().parse().ok()
    }

    #[inline(always)]
    fn as_f64(&self) -> Option<f64> {
        self.text().parse().ok().filter(|float: &f64| float.is_finite())
    }

    fn as_str(&self) -> Cow<'_, str> {
        Cow::Borrowed(self.text())
    }

    fn to_number(&self) -> Cow<'_, Number> {
        self.spend(PERIOD / 16);
        Cow::Owned(self.number())
    }

    #[inline(always)]
    fn is_integer(&self) -> bool {
        self.kind() == Kind::Integer || jsonschema_value::types::number_is_integer(&self.to_number())
    }
}
