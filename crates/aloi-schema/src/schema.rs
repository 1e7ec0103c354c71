//! An admitted schema.

use std::fmt;
use std::sync::OnceLock;

use jsonschema::json::Node as _;
use serde_json::Value;

use crate::admit::{Admitted, SchemaError, admit};
use crate::json::{Document, Kind, Node, parse_strict};
use crate::{Conforming, Dialect, MAX_SCHEMA_BYTES, Rejection, Rewrite, budget, extensions, read};

/// Stack that the validator may use for each subschema that it is inside of, with room for unoptimised builds.
const FRAME_BYTES: usize = if cfg!(debug_assertions) { 4096 } else { 2048 };
/// Subschemas that one validation may be inside of at once.
const MAX_FRAMES: usize = 200_000;

/// A JSON Schema that was admitted and compiled. Share it: admission costs more than reading a reply.
pub struct Schema {
    text: String,
    value: Value,
    pub(crate) admitted: Admitted,
    /// As models are shown it, where that differs.
    plain: Option<(Value, String)>,
    /// A copy that tells which subschemas applied where.
    pub(crate) marking: OnceLock<Option<Box<Admitted>>>,
    /// As JSON.
    pub(crate) list_key: Option<String>,
    rewrites: [OnceLock<Box<Rewrite>>; Dialect::COUNT],
}

impl Schema {
    /// Admits a schema, or says where and why it is refused.
    pub fn from_text(text: &str) -> Result<Self, SchemaError> {
        let document = parse_strict(text).map_err(|error| SchemaError::new("", format!("not JSON: {error}")))?;
        let size = document.text().len();
        if size > MAX_SCHEMA_BYTES {
            let problem = format!("the schema takes {size} bytes as compact JSON; the limit is {MAX_SCHEMA_BYTES}");
            return Err(SchemaError::new("", problem));
        }
        if let Some(path) = document.conflicting_key() {
            return Err(SchemaError::new(path, "this key is given twice, with different values"));
        }
        let value = document.root().to_value();
        let (admitted, plain) = (Self::admit(&value, size)?, extensions::in_words(&value, document.text()));
        Ok(Self {
            text: document.into_text(),
            value,
            admitted,
            plain,
            marking: OnceLock::new(),
            list_key: None,
            rewrites: Default::default(),
        })
    }

    pub(crate) fn admit(value: &Value, size: usize) -> Result<Admitted, SchemaError> {
        // The compiler recurses through references, and each takes a few bytes of the text.
        with_stack((64 << 10) + size * 1024, || admit(value))
    }

    /// Like [`Schema::from_text`].
    pub fn from_value(value: &Value) -> Result<Self, SchemaError> {
        Self::from_text(&value.to_string())
    }

    /// For a schema that wraps a list, since a root must be an object: a reply that is a bare list is read as this property.
    pub fn with_list_under(self, property: &str) -> Self {
        Self { list_key: Some(Value::from(property).to_string()), ..self }
    }

    /// The schema as compact JSON.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The schema for a model to read, as a tree and as text: its rules are in words, and it has no `x-` keyword.
    pub fn shown(&self) -> (&Value, &str) {
        self.plain.as_ref().map_or((&self.value, &self.text), |(value, text)| (value, text))
    }

    /// What a host of this dialect is sent. It is worked out once.
    pub fn rewritten(&self, dialect: Dialect) -> &Rewrite {
        self.rewrites[dialect as usize].get_or_init(|| Box::new(Rewrite::new(self, dialect)))
    }

    /// Finds the one conforming value in a reply, with lossless repairs.
    pub fn read(&self, reply: &str) -> Result<Conforming, Rejection> {
        self.read_from(None, reply)
    }

    /// Like [`Schema::read`], for a reply that may be written in a host's dialect.
    #[inline]
    pub fn read_from(&self, dialect: Option<Dialect>, reply: &str) -> Result<Conforming, Rejection> {
        read::lenient(self, dialect.map(|dialect| self.rewritten(dialect)), reply)
    }

    /// Like [`Schema::read_from`], but gives up after about a millisecond. An async caller tries this first, and pays for
    /// a blocking thread only when it gives `None`.
    #[inline]
    pub fn read_briefly(&self, dialect: Option<Dialect>, reply: &str) -> Option<Result<Conforming, Rejection>> {
        // Neither parsing nor one match of a backtracking pattern can be interrupted.
        (reply.len() <= 128 << 10 && !self.admitted.backtracks)
            .then(|| budget::briefly(|| self.read_from(dialect, reply)))?
    }

    /// Accepts only a reply that is conforming JSON as it stands.
    pub fn read_strict(&self, reply: &str) -> Result<Conforming, Rejection> {
        read::strict(self, reply)
    }

    /// Runs `validate` on a stack deep enough for this schema and `document`.
    pub(crate) fn on<'a, T>(&self, document: &'a Document, validate: impl FnOnce(Node<'a>) -> T) -> T {
        let frames = self.admitted.longest_chain * (document.depth + 1);
        if frames > MAX_FRAMES {
            budget::give_up();
        }
        with_stack((64 << 10) + frames * FRAME_BYTES, || validate(document.root()))
    }

    /// Whether an object is this schema, or a copy of its outline, rather than an answer.
    pub(crate) fn is_echoed_by(&self, object: Node<'_>) -> bool {
        // Admission leaves no other way to write a root.
        let is_typed = |(key, _): (Node<'_>, _)| matches!(key.bytes(), b"\"type\"" | b"\"$ref\"" | b"\"allOf\"");
        if !object.members().any(is_typed) {
            return false;
        }
        let declared = self.value.get("properties").and_then(Value::as_object);
        let outline = declared.zip(object.member("properties")).is_some_and(|(declared, copy)| {
            !declared.contains_key("properties")
                && copy.kind() == Kind::Object
                && copy.count() == declared.len()
                && copy
                    .members()
                    .all(|(key, value)| declared.contains_key(key.string()) && value.kind() == Kind::Object)
                && object.member("type").is_some_and(|kind| kind.text() == "\"object\"")
        });
        outline || object.equals_value(&self.value)
    }
}

fn with_stack<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(bytes, bytes, work)
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.text).finish()
    }
}
