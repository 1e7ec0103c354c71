//! A run's calls, as users see them.

use aloi_model::{Stop, ToolCall};
use aloi_schema::{Reason, Violation};
use serde::Serialize;
use serde_json::Value;

use crate::{Call, CallKind, Requested, Step};

#[derive(Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Step))]
pub struct Shown<'a> {
    /// `turn`, `tool`, `format` or `correction`.
    kind: &'static str,
    model: Option<&'a str>,
    /// The raw reply, or the tool's result.
    text: &'a str,
    /// `finished`, `length`, `refusal` or `garbled`; null but for a model call that ended.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    stop: Option<Stop>,
    /// Why the call failed, or its reply was not accepted.
    error: Option<&'a str>,
    reason: Option<Reason>,
    violations: &'a [Violation],
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
    /// The host reported no usage, so the tokens are estimates.
    estimated: bool,
    credits: u64,
    duration_ms: u64,
    /// For a tool step.
    call_id: Option<&'a str>,
    name: Option<&'a str>,
    arguments: Option<Value>,
}

/// A call's arguments as JSON or, if they are not, as the text that the model wrote.
pub fn arguments(call: &ToolCall) -> Value {
    aloi_schema::parse_value(&call.arguments).unwrap_or_else(|_| call.arguments.as_str().into())
}

fn name(kind: CallKind) -> &'static str {
    match kind {
        CallKind::Turn => "turn",
        CallKind::Format => "format",
        CallKind::Correction => "correction",
    }
}

fn served(call: &Call) -> Shown<'_> {
    Shown {
        kind: name(call.kind),
        model: Some(&call.model),
        text: &call.text,
        stop: Some(call.stop),
        error: call.rejection.as_ref().map(|rejection| &*rejection.message),
        reason: call.rejection.as_ref().map(|rejection| rejection.reason),
        violations: call.rejection.as_ref().map_or(&[], |rejection| &rejection.violations),
        input_tokens: call.usage.input_tokens,
        cached_input_tokens: call.usage.cached_input_tokens,
        output_tokens: call.usage.output_tokens,
        estimated: call.estimated,
        credits: call.credits,
        duration_ms: call.duration_ms,
        ..Shown::default()
    }
}

pub fn of(steps: &[Step]) -> Vec<Shown<'_>> {
    let mut requested: &[Requested] = &[];
    let shown = steps.iter().filter_map(|step| match step {
        Step::Failed { kind, model, message, duration_ms, .. } => Some(Shown {
            kind: name(*kind),
            model: Some(model),
            error: Some(message),
            duration_ms: *duration_ms,
            ..Shown::default()
        }),
        Step::Tool(tool) => requested.get(tool.index).map(|Requested { call_id, call }| Shown {
            kind: "tool",
            text: &tool.result,
            error: tool.is_error.then_some(&tool.result),
            duration_ms: tool.duration_ms,
            call_id: Some(call_id),
            name: Some(&call.name),
            arguments: Some(arguments(call)),
            ..Shown::default()
        }),
        Step::Halted { cut_off, .. } => cut_off.as_ref().map(|call| Shown {
            stop: None,
            error: Some("the run was stopped during this call"),
            ..served(call)
        }),
        _ => step.call().inspect(|call| requested = &call.tool_calls).map(served),
    });
    shown.collect()
}
