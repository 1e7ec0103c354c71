//! JSON as compact text with an index of its values, read in one pass and validated in place.

mod canonical;
mod document;
mod instance;
mod parser;
mod string;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

pub use document::{Document, Kind, Node, push_segment};
pub(crate) use instance::Indexed;
pub(crate) use parser::{Fault, Parsed, Parser, Problem, is_bare_key_char};

use crate::RepairKind;

/// A schema nests twice as deep as the value that it describes.
const MAX_SOURCE_DEPTH: usize = 256;

/// Where and why a text is not JSON.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at line {line}, column {column}")]
pub struct SyntaxError {
    pub problem: String,
    pub line: usize,
    pub column: usize,
}

impl SyntaxError {
    pub(crate) fn new(text: &str, at: usize, problem: impl ToString) -> Self {
        let before = &text[..text.floor_char_boundary(at)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (line, column) = (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1);
        Self { problem: problem.to_string(), line, column }
    }
}

/// Parses strict JSON with exact numbers. Unlike `serde_json`, it gives no key a special meaning.
pub fn parse_value(text: &str) -> Result<Value, SyntaxError> {
    parse_strict(text).map(|document| document.root().to_value())
}

/// Strict JSON without its white space.
pub fn compact(text: &str) -> Result<String, SyntaxError> {
    parse_strict(text).map(Document::into_text)
}

impl Document {
    /// Parses strict JSON.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        parse_strict(text)
    }
}

pub(crate) fn parse_strict(text: &str) -> Result<Document, SyntaxError> {
    let parsed = Parser::new(text, 0, MAX_SOURCE_DEPTH).reserve().whole();
    parsed.map_err(|fault| SyntaxError::new(text, fault.at, fault.problem))?.into_strict(text)
}

impl Parsed {
    /// The document, if `text` needed no repair to give it.
    pub(crate) fn into_strict(self, text: &str) -> Result<Document, SyntaxError> {
        let Some(liberty) = self.liberties.first() else { return Ok(self.document) };
        let problem = match liberty.kind {
            RepairKind::TrailingComma => "a trailing comma",
            RepairKind::Comment => "a comment",
            RepairKind::SingleQuotes => "single quotes",
            RepairKind::BareKey => "a key without quotes",
            RepairKind::PythonLiteral => "a Python literal instead of true, false or null",
            _ => "a raw line break or control character in a string",
        };
        Err(SyntaxError::new(text, liberty.at, problem))
    }
}

/// JSON text that `serde_json` writes out as it is.
pub struct RawJson<'a>(pub &'a str);

impl Serialize for RawJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}
