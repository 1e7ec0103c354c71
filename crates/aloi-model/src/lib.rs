//! What aloi asks of a model, whether it runs on a host or in this process.

mod tools;

use std::sync::Arc;
use std::time::Duration;

use aloi_schema::{Dialect, Schema};
use serde::{Deserialize, Serialize};

pub use async_trait::async_trait;
pub use tools::{AnsweredCall, Json, Round, Tool, ToolCall};

#[async_trait]
pub trait Model: Send + Sync {
    /// Waits until the model has room for one more call. The wait does not count against a run's time-out.
    /// A call in the `background` gives way to the others.
    async fn slot(&self, background: bool) -> Result<Slot, Failure>;

    /// The subset of JSON Schema that the model is sent, and that its replies are written in.
    fn dialect(&self) -> Option<Dialect> {
        None
    }

    /// Makes one attempt. With `on_text`, the reply's text is also handed over as it is produced.
    /// Dropping the future stops the call.
    async fn call(&self, request: &Request<'_>, on_text: Option<TextSink<'_>>) -> Result<Reply, Failure>;
}

/// Room for one call, given back when it is dropped.
pub type Slot = Box<dyn Send + Sync>;

pub type TextSink<'a> = &'a mut (dyn FnMut(&str) + Send);

#[derive(Debug, Clone, Default)]
pub struct Request<'a> {
    pub instructions: &'a str,
    /// Ends on a user's message.
    pub messages: Vec<Message<'a>>,
    /// PDFs and images that go with the message at `files_at`, before its text.
    pub files: Vec<&'a aloi_source::File>,
    pub files_at: usize,
    /// What has happened since.
    pub rounds: Vec<Round<'a>>,
    /// Never together with a schema.
    pub tools: Vec<&'a Tool>,
    /// The model is held to this schema where it can be, and is shown it in the way that suits it.
    pub schema: Option<&'a Arc<Schema>>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message<'a> {
    pub role: Role,
    pub text: std::borrow::Cow<'a, str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
}

impl Request<'_> {
    pub fn estimated_tokens(&self) -> u64 {
        let messages: usize = self.messages.iter().map(|message| message.text.len()).sum();
        let calls = self.rounds.iter().flat_map(|round| &round.calls);
        let calls: usize = calls.map(|answered| answered.call.arguments.len() + answered.result.len()).sum();
        let tools: usize = self.tools.iter().map(|tool| tool.description.len() + tool.parameters.text().len()).sum();
        estimate_tokens(
            self.instructions.len() + messages + calls + tools + self.schema.map_or(0, |schema| schema.text().len()),
        )
    }
}

/// Tokens in this many bytes of text, for where a host gives no count.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// For a refusal, what the model said instead of answering.
    pub text: String,
    pub stop: Stop,
    pub usage: Option<Usage>,
    pub tool_calls: Vec<ToolCall>,
    /// What the host needs sent back with the calls' results, such as signed thinking, in its protocol's own form.
    pub echo: Option<Json>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    /// Cut short by a limit on tokens.
    Length,
    /// The model declined, or the host filtered the reply.
    Refusal,
    /// What the model wrote is malformed, and must not be used.
    Garbled,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached ones included.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
}

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_input_tokens: self.cached_input_tokens.saturating_add(other.cached_input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
        }
    }
}

/// A call that was not served, and so is not billed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// How long the host asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The only kind worth another attempt.
    Transient,
    SchemaRejected,
    SchemaUnsupported,
    InputTooLong,
    InputUnsupported,
    Key,
    Quota,
    Other,
}

/// Told of the slow work that gets a model ready.
pub trait Progress: Send + Sync {
    /// A task of this many bytes begins.
    fn begin(&self, task: &str, bytes: u64);
    fn advance(&self, bytes: u64);
    fn end(&self);
}

/// Tells nobody.
impl Progress for () {
    fn begin(&self, _: &str, _: u64) {}
    fn advance(&self, _: u64) {}
    fn end(&self) {}
}
