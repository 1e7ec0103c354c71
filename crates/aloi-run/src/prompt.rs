//! The conversation sent for each kind of call. A formatting call is plain text and ends on a user's turn, the one
//! form that every host accepts.

use std::borrow::Cow;

use aloi_model::{AnsweredCall, Failure, Message, Request, Role, Round};
use aloi_schema::{Reason, Rejection};

use crate::{CallKind, ModelChoice, OutputMode, Spec, Step, answered, documents, tools};

/// How much of a runaway reply its correction is shown. More would only lead the model down the same path.
const RUNAWAY_CHARS: usize = 400;

pub(crate) fn request<'a>(
    spec: &'a Spec,
    steps: &'a [Step],
    kind: CallKind,
    model: &ModelChoice,
) -> Result<Request<'a>, Failure> {
    let (rounds, is_turn) = (rounds(steps, &model.id), kind == CallKind::Turn);
    let (input, files) = documents::for_model(spec, steps, model)?;
    let task = if is_turn || spec.settings.output_mode == OutputMode::Direct {
        input
    } else {
        let result = |answered: &AnsweredCall<'_>| {
            format!(
                "<tool_result>\n{} {}\n{}\n</tool_result>\n\n",
                answered.call.name, answered.call.arguments, answered.result
            )
        };
        let results: String = rounds.iter().flat_map(|round| &round.calls).map(result).collect();
        let sources =
            if results.is_empty() { "the answer or the input" } else { "the answer, the input or a tool's result" };
        Cow::Owned(format!(
            "<input>\n{}\n</input>\n\n{results}<answer>\n{}\n</answer>\n\nGive this answer as JSON. Add nothing that is not in \
             {sources}.",
            input,
            spec.text(steps),
        ))
    };
    let history = spec.history.iter().map(|(role, text)| Message { role: *role, text: text.into() });
    let mut messages: Vec<_> = history.chain([Message { role: Role::User, text: task }]).collect();
    if kind == CallKind::Correction
        && let Some(call) = steps.last().and_then(Step::call)
        && let Some(rejection) = &call.rejection
    {
        messages.push(Message { role: Role::Assistant, text: shown_reply(&call.text, rejection.reason) });
        messages.push(Message { role: Role::User, text: correction(rejection).into() });
    }
    Ok(Request {
        files,
        files_at: spec.history.len(),
        instructions: &spec.settings.instructions,
        messages,
        rounds: if is_turn { rounds } else { Vec::new() },
        tools: spec
            .tools
            .known
            .iter()
            .chain(tools::listed(steps).iter().map(|listed| &listed.tool))
            .filter(|_| is_turn)
            .collect(),
        schema: spec.schema.as_ref().filter(|_| !is_turn),
        temperature: spec.settings.temperature,
        max_output_tokens: spec.settings.max_output_tokens,
    })
}

fn rounds<'a>(steps: &'a [Step], model: &str) -> Vec<Round<'a>> {
    let rounds = answered(steps).map(|(turn, mut results)| {
        results.sort_by_key(|result| result.index);
        let calls = turn.tool_calls.iter().zip(results);
        let calls = calls.map(|(requested, step)| AnsweredCall {
            call: &requested.call,
            result: &step.result,
            is_error: step.is_error,
        });
        Round { text: &turn.text, echo: turn.echo.as_ref().filter(|_| turn.model == model), calls: calls.collect() }
    });
    rounds.collect()
}

fn shown_reply(text: &str, reason: Reason) -> Cow<'_, str> {
    match text.char_indices().nth(RUNAWAY_CHARS) {
        Some((end, _)) if matches!(reason, Reason::Truncated | Reason::TooLarge) => format!("{}…", &text[..end]).into(),
        // Some hosts refuse an empty message.
        _ if text.trim().is_empty() => "(no reply)".into(),
        _ => text.into(),
    }
}

fn correction(rejection: &Rejection) -> String {
    let listed = rejection.violations.iter().take(Rejection::LISTED);
    let fault = match rejection.reason {
        Reason::Violations => listed.fold("That JSON does not conform to the schema:".into(), |text, violation| {
            format!("{text}\n- {violation}")
        }),
        Reason::Truncated => "That reply was cut off. Be brief, and do not repeat yourself.".to_owned(),
        _ => format!("That reply cannot be used: {}.", rejection.message),
    };
    format!(
        "{fault}\n\nRead the source again and reply with the whole JSON object alone. Never make up or adjust a value to fit."
    )
}
