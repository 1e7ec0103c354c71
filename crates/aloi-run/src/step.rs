//! What has happened in a run. Whatever depends on the world enters as a step.

use aloi_model::{FailureKind, Json, Stop, Tool, ToolCall, Usage};
use aloi_schema::{Conforming, Rejection};
use aloi_source::Evidence;
use aloi_source::pdf::TextLayer;
use serde::{Deserialize, Serialize};

use crate::RunError;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A call that was served, and is billed.
    Served(Call),
    /// A call that was not served, after the retries that apply.
    Failed { kind: CallKind, model: String, cause: FailureKind, message: String, duration_ms: u64 },
    /// The text of each file of the input, or why one cannot be used. It comes before any other step.
    Read { layers: Result<Vec<TextLayer>, RunError> },
    /// What the run's tool servers offer, or why one of them did not say.
    Listed { tools: Result<Vec<ListedTool>, String>, duration_ms: u64 },
    /// The result of one of the last turn's tool calls.
    Tool(ToolStep),
    /// A stop from outside. A call that it cut off is kept, and billed, only if it had sent text.
    Halted { halt: Halt, cut_off: Option<Call> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub kind: CallKind,
    pub model: String,
    pub text: String,
    pub stop: Stop,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Requested>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub echo: Option<Json>,
    pub usage: Usage,
    /// The host gave no usage.
    pub estimated: bool,
    pub credits: u64,
    /// Retries included.
    pub duration_ms: u64,
    /// Why the reply to a formatting call or a correction gave no value.
    pub rejection: Option<Rejection>,
    /// A step that has one ends its run and is kept together with the outcome, so it is not stored twice.
    #[serde(skip)]
    pub value: Option<Conforming>,
    #[serde(skip)]
    pub evidence: Option<Vec<Evidence>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requested {
    /// Kept with the turn, so that a call made again after a crash has the same one.
    pub call_id: String,
    pub call: ToolCall,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedTool {
    pub tool: Tool,
    /// Which of the run's tool definitions it came from, and its name there.
    pub source: usize,
    pub own_name: String,
    /// What arguments must conform to, if that is not the `parameters` that the model is shown.
    pub schema: Option<Json>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolStep {
    /// The call's place in its turn.
    pub index: usize,
    pub result: String,
    pub is_error: bool,
    pub duration_ms: u64,
    /// Since the step before: calls run side by side, and their time counts once.
    pub elapsed_ms: u64,
    pub artifact: Option<Artifact>,
}

/// A file or a chart that a tool made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub id: String,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    pub is_chart: bool,
    /// Kept apart from the step, so it is there only until the step is recorded.
    #[serde(skip)]
    pub content: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Turn,
    Format,
    Correction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    Cancelled,
    Timeout,
    InsufficientCredits,
    BudgetExceeded,
    /// The run kept stopping the process that worked on it.
    Crashed,
}

impl Step {
    /// The call that this step bills.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Served(call) => Some(call),
            Self::Halted { cut_off, .. } => cut_off.as_ref(),
            Self::Failed { .. } | Self::Read { .. } | Self::Listed { .. } | Self::Tool(_) => None,
        }
    }

    pub fn duration_ms(&self) -> u64 {
        match self {
            Self::Failed { duration_ms, .. } | Self::Listed { duration_ms, .. } => *duration_ms,
            Self::Tool(tool) => tool.elapsed_ms,
            _ => self.call().map_or(0, |call| call.duration_ms),
        }
    }
}
