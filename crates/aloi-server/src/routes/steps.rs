use aloi_model::Stop;
use aloi_run::{CallKind, Step};
use aloi_schema::{Reason, Violation};
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{Answer, Authorised, List, RunId, Shared, list};

#[derive(Serialize, ToSchema)]
#[schema(as = Step)]
struct Shown {
    kind: CallKind,
    model: String,
    /// The raw reply.
    text: String,
    /// `finished`, `length`, `refusal` or `garbled`; null for a call that was not served.
    #[schema(value_type = Option<String>)]
    stop: Option<Stop>,
    /// Why the call was not served, or its reply not accepted.
    error: Option<String>,
    reason: Option<Reason>,
    violations: Vec<Violation>,
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
    /// The host reported no usage, so the tokens are estimates.
    estimated: bool,
    credits: u64,
    duration_ms: u64,
}

fn shown(step: Step) -> Option<Shown> {
    let call = match step {
        Step::Served(call) => call,
        Step::Halted { cut_off, .. } => cut_off?,
        Step::Failed { kind, model, message, duration_ms, .. } => {
            return Some(Shown {
                kind,
                model,
                text: String::new(),
                stop: None,
                error: Some(message),
                reason: None,
                violations: Vec::new(),
                input_tokens: 0,
                cached_input_tokens: 0,
                output_tokens: 0,
                estimated: false,
                credits: 0,
                duration_ms,
            });
        }
    };
    Some(Shown {
        kind: call.kind,
        model: call.model,
        text: call.text,
        stop: Some(call.stop),
        error: call.rejection.as_ref().map(ToString::to_string),
        reason: call.rejection.as_ref().map(|rejection| rejection.reason),
        violations: call.rejection.map(|rejection| rejection.violations).unwrap_or_default(),
        input_tokens: call.usage.input_tokens,
        cached_input_tokens: call.usage.cached_input_tokens,
        output_tokens: call.usage.output_tokens,
        estimated: call.estimated,
        credits: call.credits,
        duration_ms: call.duration_ms,
    })
}

/// List a run's calls, in order
#[utoipa::path(get, path = "/v1/runs/{run}/steps", tag = "runs", params(RunId), responses((status = 200, body = List<Shown>)))]
pub(super) async fn list_steps(State(node): Shared, Authorised(account): Authorised, RunId(id): RunId) -> Answer {
    let steps = node.store.steps(&account, &id).await?.ok_or_else(RunId::missing)?;
    Ok(list(steps.into_iter().filter_map(shown).collect(), None))
}
