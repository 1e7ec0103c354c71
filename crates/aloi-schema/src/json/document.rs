//! Compact JSON text, and one token for each of its keys and values.

use std::collections::HashMap;

use serde_json::Value;

use crate::budget::Meter;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    True,
    False,
    /// At most 18 characters, with no fraction or exponent.
    Integer,
    /// At most 18 characters, with a fraction and no exponent.
    Decimal,
    /// Any other number. Exact arithmetic on it may be slow.
    LongNumber,
    String,
    /// A string whose content differs from its text.
    EscapedString,
    Array,
    Object,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    /// The index of the token after this value and all that it holds.
    pub next: u32,
    /// A container's length, or an escaped string's index in `Document::unescaped`.
    pub detail: u32,
}

/// Parsed JSON, which can be walked without building a tree.
#[derive(Debug, Clone, Default)]
pub struct Document {
    pub(super) text: String,
    pub(super) tokens: Vec<Token>,
    pub(super) unescaped: Vec<String>,
    pub(super) repeats_keys: bool,
    pub(crate) depth: usize,
    /// Budget steps that reading one string costs; set from the schema's patterns.
    pub(crate) string_cost: u32,
    pub(super) meter: Meter,
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Document {}

impl Document {
    #[inline]
    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn repeats_keys(&self) -> bool {
        self.repeats_keys
    }

    /// The path of a key that one object gives two different values.
    pub(crate) fn conflicting_key(&self) -> Option<String> {
        if !self.repeats_keys {
            return None;
        }
        let nodes = (0..self.tokens.len() as u32).map(|index| Node { document: self, index });
        nodes.filter(|node| node.kind() == Kind::Object).find_map(|object| {
            let mut seen = HashMap::new();
            object.members().find_map(|(key, value)| {
                let earlier = seen.insert(key.string(), value)?;
                (!earlier.same_value(value)).then(|| self.path_of(value.index))
            })
        })
    }

    /// The JSON Pointer of the value that token `index` is, or is the key of.
    pub(crate) fn path_of(&self, index: u32) -> String {
        let (mut node, mut path) = (self.root(), String::new());
        while node.index < index {
            let holds = |child: &Node<'_>| index < child.token().next;
            let step = match node.kind() {
                Kind::Object => node.members().find(|(_, v)| holds(v)).map(|(k, v)| (k.string().to_owned(), v)),
                _ => node.elements().enumerate().find(|(_, v)| holds(v)).map(|(i, v)| (i.to_string(), v)),
            };
            let Some((segment, child)) = step else { break };
            push_segment(&mut path, &segment);
            node = child;
        }
        path
    }
}

/// Appends one step to a JSON Pointer.
pub fn push_segment(path: &mut String, segment: &str) {
    path.push('/');
    referencing::write_escaped_str(path, segment);
}

/// One key or value of a document.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) document: &'a Document,
    pub(super) index: u32,
}

impl<'a> Node<'a> {
    #[inline(always)]
    pub(super) fn token(self) -> &'a Token {
        &self.document.tokens[self.index as usize]
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        self.token().kind
    }

    /// The value as compact JSON.
    #[inline(always)]
    pub fn text(self) -> &'a str {
        let token = self.token();
        &self.document.text[token.start as usize..token.end as usize]
    }

    /// Like [`Node::text`], and quicker.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        let token = self.token();
        &self.document.text.as_bytes()[token.start as usize..token.end as usize]
    }

    /// The content of a string or key.
    #[inline(always)]
    pub fn string(self) -> &'a str {
        let token = self.token();
        match token.kind {
            Kind::EscapedString => &self.document.unescaped[token.detail as usize],
            _ => &self.document.text[token.start as usize + 1..token.end as usize - 1],
        }
    }

    /// How many members or elements a container has.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.token().detail as usize
    }

    #[inline(always)]
    pub fn elements(self) -> Elements<'a> {
        Elements { document: self.document, index: self.index + 1, end: self.token().next }
    }

    #[inline(always)]
    pub fn members(self) -> Members<'a> {
        Members(self.elements())
    }

    pub fn member(self, name: &str) -> Option<Node<'a>> {
        self.members().find(|(key, _)| key.string() == name).map(|(_, value)| value)
    }

    /// A repeated key keeps its first place and its last value.
    pub fn to_value(self) -> Value {
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::True => Value::Bool(true),
            Kind::False => Value::Bool(false),
            Kind::Integer | Kind::Decimal | Kind::LongNumber => Value::Number(self.number()),
            Kind::String | Kind::EscapedString => Value::String(self.string().to_owned()),
            Kind::Array => self.elements().map(Node::to_value).collect(),
            Kind::Object => self.members().map(|(key, value)| (key.string(), value.to_value())).collect(),
        }
    }

    pub(super) fn number(self) -> serde_json::Number {
        self.text().parse().expect("the parser checked the number's syntax")
    }
}

pub struct Elements<'a> {
    document: &'a Document,
    index: u32,
    end: u32,
}

impl<'a> Iterator for Elements<'a> {
    type Item = Node<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Node<'a>> {
        if self.index >= self.end {
            return None;
        }
        let node = Node { document: self.document, index: self.index };
        self.index = node.token().next;
        Some(node)
    }
}

pub struct Members<'a>(Elements<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Node<'a>, Node<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Elements { document, index, end } = self.0;
        if index >= end {
            return None;
        }
        // A key is one token.
        let value = Node { document, index: index + 1 };
        self.0.index = value.token().next;
        Some((Node { document, index }, value))
    }
}
