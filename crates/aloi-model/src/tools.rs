//! Tools, as a model sees them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    /// Up to 64 letters, digits, `_` and `-`.
    pub name: String,
    pub description: String,
    /// A JSON Schema with no union at its root.
    pub parameters: Json,
}

/// JSON that is kept and sent as text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Json(pub Box<RawValue>);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("only string keys"))
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Json {}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The host's own, if it gives one.
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
}

/// An earlier turn that called tools, and what came of each call.
#[derive(Debug, Clone)]
pub struct Round<'a> {
    pub text: &'a str,
    /// The turn's `echo`, unless another model took it. Its ids are then no good either.
    pub echo: Option<&'a Json>,
    pub calls: Vec<AnsweredCall<'a>>,
}

#[derive(Debug, Clone)]
pub struct AnsweredCall<'a> {
    pub call: &'a ToolCall,
    pub result: &'a str,
    pub is_error: bool,
}
