//! What a run does next. No clock, socket or database is involved.

use aloi_model::{FailureKind, Stop};
use aloi_schema::{MAX_OUTPUT_CHARS, Reason, Rejection};

use crate::{Call, CallKind, Ending, ErrorCode, Halt, Outcome, OutputMode, RunError, Spec, Step, Totals};

pub(crate) const GARBLED: &str = "the model's reply was malformed, and could not be used";

#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "matched as soon as it is made, never stored")]
pub enum Next {
    /// `model` is an index for [`Spec::model_at`].
    Call {
        kind: CallKind,
        model: usize,
    },
    /// Take the text of the input's files.
    ReadFiles,
    /// Ask the run's tool servers what they offer.
    ListTools,
    /// Make the last turn's tool calls that have no result yet.
    RunTools,
    Finish(Outcome),
}

pub fn next(spec: &Spec, steps: &[Step]) -> Next {
    let first = if spec.settings.output_mode == OutputMode::Direct { CallKind::Format } else { CallKind::Turn };
    let (mut decision, mut model, mut tries) = (Ok(first), 0, 0);
    let (mut turns, mut unanswered) = (0, 0);
    for step in steps {
        let stage = if matches!(decision, Ok(CallKind::Turn)) { CallKind::Turn } else { CallKind::Format };
        decision = match step {
            Step::Read { layers: Ok(_) } | Step::Listed { tools: Ok(_), .. } => decision,
            Step::Read { layers: Err(error) } => Err(Ending::Failed(error.clone())),
            Step::Listed { tools: Err(message), .. } => Err(failed(ErrorCode::ToolUnavailable, message)),
            Step::Tool(_) => {
                unanswered -= 1;
                decision
            }
            Step::Served(call) if call.kind == CallKind::Turn => {
                (turns, unanswered) = (turns + u32::from(call.stop == Stop::Finished), call.tool_calls.len());
                after_turn(spec, call, turns, &mut tries)
            }
            Step::Served(call) => after_formatting(spec, call, &mut tries),
            Step::Failed { cause, message, .. } => Err(failed(code_of(*cause), message)),
            Step::Halted { halt, .. } => Err(halted(spec, *halt)),
        };
        if model < spec.fallbacks.len() && matches!(&decision, Err(Ending::Failed(error)) if is_the_models(error.code))
        {
            (decision, model, tries) = (Ok(stage), model + 1, 0);
        }
    }
    match decision {
        Ok(_) if steps.is_empty() && spec.input.files().next().is_some() => Next::ReadFiles,
        Ok(_) if spec.tools.need_listing && matches!(steps, [] | [Step::Read { .. }]) => Next::ListTools,
        Ok(_) if unanswered > 0 => Next::RunTools,
        Ok(kind) => Next::Call { kind, model },
        Err(ending) => {
            let (model, text) = (spec.model_at(model).id.clone(), spec.text(steps).to_owned());
            let evidence = steps.last().and_then(Step::call).and_then(|call| call.evidence.clone());
            Next::Finish(Outcome { ending, model, text, evidence, usage: Totals::of(steps) })
        }
    }
}

/// Whether another model might do better.
fn is_the_models(code: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(code, ProviderError | OutputInvalid | OutputSchemaRejected | OutputSchemaUnsupported | OutputTruncated)
}

impl Spec {
    /// The run's `output.text` after these steps.
    pub fn text<'a>(&self, steps: &'a [Step]) -> &'a str {
        let is_shown = |call: &&Call| call.kind == CallKind::Turn || self.settings.output_mode == OutputMode::Direct;
        steps.iter().rev().filter_map(Step::call).find(is_shown).map_or("", |call| &call.text)
    }
}

/// `tries` counts the replies in a row that were asked for again.
fn after_turn(spec: &Spec, turn: &Call, turns: u32, tries: &mut u32) -> Result<CallKind, Ending> {
    *tries = if turn.stop == Stop::Garbled { *tries + 1 } else { 0 };
    Err(match turn.stop {
        Stop::Garbled if *tries == 1 => return Ok(CallKind::Turn),
        Stop::Garbled => failed(ErrorCode::ProviderError, GARBLED),
        Stop::Refusal if spec.schema.is_some() => Ending::Failed((&refusal(&turn.text)).into()),
        Stop::Refusal => failed(ErrorCode::ProviderError, &refusal(&turn.text).message),
        Stop::Length => failed(ErrorCode::OutputTruncated, "the answer hit the token limit; raise max_output_tokens"),
        Stop::Finished if !turn.tool_calls.is_empty() && turns < spec.settings.max_turns => return Ok(CallKind::Turn),
        Stop::Finished if !turn.tool_calls.is_empty() => failed(
            ErrorCode::MaxTurnsExceeded,
            &format!("the agent was still calling tools after {turns} turns; raise max_turns"),
        ),
        Stop::Finished if turn.text.len() > MAX_OUTPUT_CHARS && turn.text.chars().count() > MAX_OUTPUT_CHARS => {
            failed(ErrorCode::OutputTruncated, &format!("the answer is over {MAX_OUTPUT_CHARS} characters"))
        }
        Stop::Finished if spec.schema.is_some() => return Ok(CallKind::Format),
        Stop::Finished => Ending::Answered,
    })
}

fn after_formatting(spec: &Spec, call: &Call, tries: &mut u32) -> Result<CallKind, Ending> {
    *tries += 1;
    let may_correct = *tries <= spec.settings.max_corrections;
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
        FailureKind::InputUnsupported => ErrorCode::InputUnsupported,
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
        Halt::BudgetExceeded => Ending::Failed(RunError::budget_exceeded()),
        Halt::Crashed => failed(ErrorCode::InternalError, "the run stopped its worker each time that it was tried"),
    }
}

fn failed(code: ErrorCode, message: &str) -> Ending {
    Ending::Failed(RunError::new(code, message))
}
