//! How a run ends.

use std::fmt;

use aloi_schema::{Conforming, Reason, Rejection, Violation};
use serde::{Deserialize, Serialize};

use crate::Step;

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub ending: Ending,
    /// The last one tried.
    pub model: String,
    /// The agent's answer or, in direct mode, the last raw reply. It is kept however the run ends.
    pub text: String,
    /// For a conforming output, if it was asked for.
    pub evidence: Option<Vec<aloi_source::Evidence>>,
    pub usage: Totals,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// The only way for a run with a schema to succeed.
    Conformed(Conforming),
    /// A run with no schema succeeded.
    Answered,
    Failed(RunError),
    Cancelled,
}

impl Outcome {
    pub fn json(&self) -> Option<&Conforming> {
        if let Ending::Conformed(value) = &self.ending { Some(value) } else { None }
    }

    pub fn error(&self) -> Option<&RunError> {
        if let Ending::Failed(error) = &self.ending { Some(error) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[error("{code}: {message}")]
pub struct RunError {
    pub code: ErrorCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The first five. Present, like `reason`, with `output_invalid` only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub violations: Option<Vec<Violation>>,
}

impl RunError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), reason: None, violations: None }
    }

    pub fn budget_exceeded() -> Self {
        Self::new(ErrorCode::BudgetExceeded, "max_credits is spent")
    }
}

impl From<&Rejection> for RunError {
    fn from(rejection: &Rejection) -> Self {
        let violations = Some(rejection.violations.iter().take(Rejection::LISTED).cloned().collect());
        Self { reason: Some(rejection.reason), violations, ..Self::new(ErrorCode::OutputInvalid, &rejection.message) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    OutputInvalid,
    OutputSchemaRejected,
    OutputSchemaUnsupported,
    OutputTruncated,
    ProviderError,
    InputUnreadable,
    InputUnsupported,
    InputTooLong,
    ToolUnavailable,
    MaxTurnsExceeded,
    RunTimeout,
    InsufficientCredits,
    BudgetExceeded,
    InternalError,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a run's billed calls add up to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Totals {
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub credits: u64,
}

impl Totals {
    pub fn of(steps: &[Step]) -> Self {
        let of_call = |call: &crate::Call| Self {
            calls: 1,
            input_tokens: call.usage.input_tokens,
            output_tokens: call.usage.output_tokens,
            credits: call.credits,
        };
        steps.iter().filter_map(Step::call).map(of_call).fold(Self::default(), Self::plus)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            credits: self.credits.saturating_add(other.credits),
        }
    }
}
