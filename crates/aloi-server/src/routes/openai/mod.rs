//! The OpenAI-compatible routes. A completion is a run like any other, so a stock client gets the guarantee.

mod refusal;
mod request;

use std::time::Duration;

use aloi_run::ErrorCode;
use aloi_store::{Run, Status};
use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(super) use refusal::Refusal;
use request::{Delivery, Request};

use super::creation::{accept, idempotency};
use super::runs::await_run;
use crate::http::{ApiError, Authorised, Body, Code, LastSeen, Members, RunId, Shared};

/// The client's own time-out comes first.
const PATIENCE: Duration = Duration::from_secs(86_400);

/// Make a run from a Chat Completions request, and wait for it
///
/// With a `json_schema` response format, the content conforms to that schema, or the request fails.
#[utoipa::path(post, path = "/openai/v1/chat/completions", tag = "openai", request_body = Object,
    responses(
        (status = 200, content((Object = "application/json"), ("text/event-stream"))),
        (status = "default", body = Refusal),
    ))]
pub(super) async fn complete(
    State(node): Shared,
    caller: Result<LastSeen, ApiError>,
    headers: HeaderMap,
    body: Result<Body, ApiError>,
) -> Result<Response, Refusal> {
    let LastSeen(caller) = caller?;
    let ended = async {
        let Body(body) = body?;
        let members = Members::parse(&body)?;
        let (idempotency, Request { run, delivery }) =
            (idempotency(&headers, &members)?, Request::read(&node, members)?);
        let (id, run, watch) = accept(&node, &caller, Ok(run), idempotency).await?;
        Ok((await_run(&node, &caller.account, &RunId(id), run, watch, Some(PATIENCE)).await?.parse()?, delivery))
    };
    let (run, delivery) = match ended.await {
        // A revoked key learns nothing else.
        Err(error) => node.authenticate(caller.key).await.and(Err::<_, ApiError>(error))?,
        Ok(ended) => ended,
    };
    match run.status {
        Status::Succeeded => Ok(completion(&run, delivery)),
        // Plain text that reached its limit is an answer, to such a client.
        Status::Failed if run.error.as_ref().is_some_and(|error| error.code == ErrorCode::OutputTruncated) => {
            Ok(completion(&run, delivery))
        }
        Status::Failed | Status::Cancelled => Err(Refusal::of_run(run)),
        Status::Queued | Status::Running => {
            Err(ApiError::new(Code::Unavailable, format!("the server is stopping; {} goes on when it is back", run.id))
                .into())
        }
    }
}

/// A stream is sent once the run has ended too: its format has no way to take text back.
fn completion(run: &Run, delivery: Delivery) -> Response {
    let content = run.output.json.as_ref().map_or(run.output.text.as_str(), |json| json.get());
    let ending = if run.error.is_some() { "length" } else { "stop" };
    let created = run.created_at.parse::<Timestamp>().unwrap_or_default().as_second();
    let (input, output) = (run.usage.input_tokens, run.usage.output_tokens);
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
    let message = json!({"role": "assistant", "content": content, "refusal": null});
    let envelope = |object: &str, choices: Value, usage: Option<Value>| json!({"id": run.id, "object": object, "created": created, "model": run.model, "choices": choices, "usage": usage});
    let Delivery::Stream { with_usage } = delivery else {
        let choices = json!([{"index": 0, "message": message, "finish_reason": ending, "logprobs": null}]);
        return Json(envelope("chat.completion", choices, Some(usage))).into_response();
    };
    let chunks = [(message, None), (json!({}), Some(ending))]
        .map(|(delta, reason)| (json!([{"index": 0, "delta": delta, "finish_reason": reason}]), None));
    let chunks = chunks.into_iter().chain(with_usage.then(|| (json!([]), Some(usage))));
    let events =
        chunks.map(|(choices, usage)| format!("data: {}\n\n", envelope("chat.completion.chunk", choices, usage)));
    ([(header::CONTENT_TYPE, "text/event-stream")], events.collect::<String>() + "data: [DONE]\n\n").into_response()
}

/// List the models, as OpenAI does
#[utoipa::path(get, path = "/openai/v1/models", tag = "openai", responses((status = 200, body = Object), (status = "default", body = Refusal)))]
pub(super) async fn list_models(
    State(node): Shared,
    caller: Result<Authorised, ApiError>,
) -> Result<Json<Value>, Refusal> {
    caller?;
    let model = |id: &str| json!({"id": id, "object": "model", "created": 0, "owned_by": id.split('/').next()});
    Ok(Json(json!({"object": "list", "data": node.catalog.listed().map(model).collect::<Value>()})))
}
