//! What a run does next. No clock, socket or database is involved.

use aloi_model::{FailureKind, Stop};
use aloi_schema::{MAX_OUTPUT_CHARS, Reason, Rejection};

use crate::{Call, CallKind, Ending, ErrorCode, Halt, Outcome, OutputMode, RunError, Spec, Step, Totals};

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Call(CallKind),
    Finish(Outcome),
}

pub fn next(spec: &Spec, steps: &[Step]) -> Next {
    let decision = match steps.last() {
        None if spec.settings.output_mode == OutputMode::Direct => Ok(CallKind::Format),
        None => Ok(CallKind::Turn),
        Some(Step::Served(call)) if call.kind == CallKind::Turn => after_turn(spec, call),
        Some(Step::Served(call)) => after_formatting(spec, steps, call),
        Some(Step::Failed { cause, message, .. }) => Err(failed(code_of(*cause), message)),
        Some(Step::Halted { halt, .. }) => Err(halted(spec, *halt)),
    };
    match decision {
        Ok(kind) => Next::Call(kind),
        Err(ending) => Next::Finish(Outcome { ending, text: spec.text(steps).to_owned(), usage: Totals::of(steps) }),
    }
}

impl Spec {
    /// The run's `output.text` after these steps.
    pub fn text<'a>(&self, steps: &'a [Step]) -> &'a str {
        let is_shown = |call: &&Call| call.kind == CallKind::Turn || self.settings.output_mode == OutputMode::Direct;
        steps.iter().rev().filter_map(Step::call).find(is_shown).map_or("", |call| &call.text)
    }
}

fn after_turn(spec: &Spec, turn: &Call) -> Result<CallKind, Ending> {
    Err(match turn.stop {
        Stop::Refusal if spec.schema.is_some() => Ending::Failed((&refusal(&turn.text)).into()),
        Stop::Refusal => failed(ErrorCode::ProviderError, &refusal(&turn.text).message),
        Stop::Length => failed(ErrorCode::OutputTruncated, "the answer hit the token limit; raise max_output_tokens"),
        Stop::Finished if turn.text.chars().count() > MAX_OUTPUT_CHARS => {
            failed(ErrorCode::OutputTruncated, &format!("the answer is over {MAX_OUTPUT_CHARS} characters"))
        }
        Stop::Finished if spec.schema.is_some() => return Ok(CallKind::Format),
        Stop::Finished => Ending::Answered,
    })
}

fn after_formatting(spec: &Spec, steps: &[Step], call: &Call) -> Result<CallKind, Ending> {
    let corrections = steps.iter().rev().map_while(Step::call).take_while(|c| c.kind == CallKind::Correction).count();
    let may_correct = corrections < spec.settings.max_corrections as usize;
    match (&call.value, &call.rejection) {
        (Some(value), _) => Err(Ending::Conformed(value.clone())),
        (None, Some(rejection)) if may_correct && rejection.reason != Reason::Refusal => Ok(CallKind::Correction),
        (None, Some(rejection)) => Err(Ending::Failed(rejection.into())),
        (None, None) => Err(failed(ErrorCode::InternalError, "a formatting call was kept without its verdict")),
    }
}

pub(crate) fn refusal(said: &str) -> Rejection {
    let said: String = said.trim().chars().take(300).collect();
    let quote = if said.is_empty() { said } else { format!(": {said:?}") };
    Rejection::new(Reason::Refusal, format!("the model declined to answer, or its host filtered the reply{quote}"))
}

fn code_of(cause: FailureKind) -> ErrorCode {
    match cause {
        FailureKind::SchemaRejected => ErrorCode::OutputSchemaRejected,
        FailureKind::SchemaUnsupported => ErrorCode::OutputSchemaUnsupported,
        FailureKind::InputTooLong => ErrorCode::InputTooLong,
        FailureKind::Transient | FailureKind::Key | FailureKind::Quota | FailureKind::Other => ErrorCode::ProviderError,
    }
}

fn halted(spec: &Spec, halt: Halt) -> Ending {
    match halt {
        Halt::Cancelled => Ending::Cancelled,
        Halt::Timeout => {
            failed(ErrorCode::RunTimeout, &format!("the run passed its timeout of {} s", spec.settings.timeout))
        }
        Halt::InsufficientCredits => failed(ErrorCode::InsufficientCredits, "the account has no credits left"),
        Halt::BudgetExceeded => failed(ErrorCode::BudgetExceeded, "max_credits is spent"),
        Halt::Crashed => failed(ErrorCode::InternalError, "the run stopped its worker each time that it was tried"),
    }
}

fn failed(code: ErrorCode, message: &str) -> Ending {
    Ending::Failed(RunError::new(code, message))
}
