//! What reading a reply gives: a conforming value, or the reason there is none.

use std::fmt;

use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{Document, Node, RawJson};

/// JSON that conforms to a schema. Only [`Schema`](crate::Schema) can make one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conforming {
    document: Document,
    repairs: Vec<Repair>,
}

impl Conforming {
    #[inline]
    pub(crate) fn new(document: Document, repairs: Vec<Repair>) -> Self {
        Self { document, repairs }
    }

    /// The value as compact JSON, with numbers and property order as the reply had them.
    pub fn json(&self) -> &str {
        self.document.text()
    }

    #[inline]
    pub fn root(&self) -> Node<'_> {
        self.document.root()
    }

    /// The value as a tree.
    pub fn to_value(&self) -> Value {
        self.root().to_value()
    }

    /// What had to be mended; empty if the reply conformed as it stood.
    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }
}

/// Serialises as the value itself.
impl Serialize for Conforming {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawJson(self.json()).serialize(serializer)
    }
}

/// One lossless repair. Repairs of syntax are listed once per kind, at the first place that needed it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Repair {
    pub kind: RepairKind,
    /// A JSON Pointer into the value.
    pub path: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum RepairKind {
    Bom,
    Think,
    Fence,
    Prose,
    TrailingComma,
    Comment,
    SingleQuotes,
    BareKey,
    PythonLiteral,
    RawControlCharacter,
    JsonString,
    NumberString,
    BooleanString,
    EnumCase,
    NullDropped,
}

/// Why a reply gave no value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct Rejection {
    pub reason: Reason,
    pub message: String,
    /// Empty unless `reason` is [`Reason::Violations`].
    pub violations: Vec<Violation>,
}

impl Rejection {
    /// How many violations a message spells out.
    pub const LISTED: usize = 5;

    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), violations: Vec::new() }
    }

    pub fn from_violations(violations: Vec<Violation>) -> Self {
        let listed: Vec<String> = violations.iter().take(Self::LISTED).map(Violation::to_string).collect();
        let message = format!("the JSON does not conform to the schema: {}", listed.join("; "));
        Self { reason: Reason::Violations, message, violations }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Violations,
    NoJson,
    Ambiguous,
    Truncated,
    TooLarge,
    /// The model declined, or its host filtered the reply. Only a host can tell.
    Refusal,
}

/// One way in which a value breaks its schema.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Violation {
    /// A JSON Pointer to the value that the keyword was applied to.
    pub path: String,
    pub keyword: String,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.path.is_empty() { "the root" } else { &self.path };
        write!(f, "at {place}, {}", self.message)
    }
}

/// A verdict in the JSON form that the command line and the API print.
pub struct Report<'a>(pub &'a Result<Conforming, Rejection>);

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("valid", &self.0.is_ok())?;
        match self.0 {
            Ok(value) => {
                map.serialize_entry("json", value)?;
                map.serialize_entry("repairs", value.repairs())?;
            }
            Err(rejection) => {
                map.serialize_entry("reason", &rejection.reason)?;
                map.serialize_entry("message", &rejection.message)?;
                map.serialize_entry("violations", &rejection.violations)?;
            }
        }
        map.end()
    }
}
