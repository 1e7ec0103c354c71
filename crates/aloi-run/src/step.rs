//! What has happened in a run. Whatever depends on the world enters as a step.

use aloi_model::{FailureKind, Stop, Usage};
use aloi_schema::{Conforming, Rejection};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A call that was served, and is billed.
    Served(Call),
    /// A call that was not served, after the retries that apply.
    Failed { kind: CallKind, model: String, cause: FailureKind, message: String, duration_ms: u64 },
    /// A stop from outside. A call that it cut off is kept, and billed, only if it had sent text.
    Halted { halt: Halt, cut_off: Option<Call> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub kind: CallKind,
    pub model: String,
    pub text: String,
    pub stop: Stop,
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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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
            Self::Failed { .. } => None,
        }
    }

    pub fn duration_ms(&self) -> u64 {
        match self {
            Self::Failed { duration_ms, .. } => *duration_ms,
            _ => self.call().map_or(0, |call| call.duration_ms),
        }
    }
}
