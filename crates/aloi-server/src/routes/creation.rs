//! From a request to a run that is on disk.

use std::sync::Arc;

use aloi_model::Role;
use aloi_store::{Caller, Created, Idempotency, NewFile, Run, RunText};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::agents::Agent;
use super::runs::{Wait, await_run};
use crate::http::{Answer, ApiError, Body, Code, Data, ErrorBody, LastSeen, Members, Query, RunId, Shared, raw_data};
use crate::input::{InputReader, SentInput, StoredInput};
use crate::node::Node;
use crate::profile::{Frozen, Profile};
use crate::work::{self, Watch};

const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
const MAX_KEY_BYTES: usize = 255;
const MAX_METADATA_BYTES: usize = 16 << 10;

#[derive(ToSchema)]
pub(super) struct NewRun {
    #[serde(skip)]
    pub history: Vec<(Role, String)>,
    #[schema(value_type = SentInput)]
    pub input: StoredInput,
    #[serde(skip)]
    pub files: Vec<NewFile>,
    pub agent: Option<String>,
    /// Any object of the caller's, shown on the run as it was sent.
    #[schema(value_type = Option<Object>)]
    pub metadata: Box<RawValue>,
    #[serde(flatten)]
    pub profile: Profile,
}

impl NewRun {
    async fn read(node: &Node, account: &Arc<str>, mut members: Members<'_>) -> Result<Self, ApiError> {
        let (input, files) =
            InputReader::new(&node.store, account).read(|| "input".into(), members.require("input")?).await?;
        let agent = members.take::<String>("agent")?;
        let metadata = metadata(members.take("metadata")?)?;
        let base = Agent::profile(node, account, agent.as_deref()).await?;
        Ok(Self {
            history: Vec::new(),
            input,
            files,
            agent,
            metadata,
            profile: Profile::merged(base.as_ref(), members)?,
        })
    }
}

pub(super) fn metadata(sent: Option<&RawValue>) -> Result<Box<RawValue>, ApiError> {
    let compact = aloi_schema::compact(sent.map_or("{}", RawValue::get)).ok();
    match compact.filter(|text| text.starts_with('{') && text.len() <= MAX_METADATA_BYTES) {
        Some(text) => Ok(RawValue::from_string(text)?),
        None => {
            Err(ApiError::invalid("metadata", format!("must be a JSON object of at most {MAX_METADATA_BYTES} bytes")))
        }
    }
}

/// Create a run
#[utoipa::path(post, path = "/v1/runs", tag = "runs", request_body = NewRun,
    params(Wait, ("Idempotency-Key" = Option<String>, Header, description = "The same key and body give the same run.")),
    responses(
        (status = 202, body = Data<Run>, description = "Accepted"),
        (status = 200, body = Data<Run>, description = "Ended within `wait`"),
        (status = 402, body = ErrorBody), (status = 409, body = ErrorBody), (status = 422, body = ErrorBody),
    ))]
pub(super) async fn create_run(
    State(node): Shared,
    LastSeen(caller): LastSeen,
    wait: Result<Query<Wait>, ApiError>,
    headers: HeaderMap,
    body: Result<Body, ApiError>,
) -> Answer {
    let answer = async {
        let (wait, Body(body)) = (wait?.0.duration()?, body?);
        let members = Members::parse(&body)?;
        let idempotency = idempotency(&headers, &members)?;
        let (id, run, watch) =
            accept(&node, &caller, NewRun::read(&node, &caller.account, members).await, idempotency).await?;
        drop(body);
        let run = await_run(&node, &caller.account, &RunId(id), run, watch, wait).await?;
        Ok(raw_data(
            if wait.is_some() && run.status.has_ended() { StatusCode::OK } else { StatusCode::ACCEPTED },
            &run.json,
        ))
    };
    match answer.await {
        // A revoked key learns nothing else.
        Err(error) => node.authenticate(caller.key).await.and(Err(error)),
        answer => answer,
    }
}

pub(super) fn idempotency(headers: &HeaderMap, body: &Members<'_>) -> Result<Option<Idempotency>, ApiError> {
    let Some(key) = headers.get(IDEMPOTENCY_KEY) else { return Ok(None) };
    let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    let key =
        key.ok_or_else(|| ApiError::invalid(IDEMPOTENCY_KEY, format!("takes 1 to {MAX_KEY_BYTES} ASCII characters")))?;
    Ok(Some(Idempotency { key: key.to_owned(), fingerprint: body.fingerprint() }))
}

/// Gives the run's id and object and, for a new run, a watch that has missed nothing.
pub(super) async fn accept(
    node: &Arc<Node>,
    caller: &Caller,
    new: Result<NewRun, ApiError>,
    idempotency: Option<Idempotency>,
) -> Result<(String, RunText, Option<Watch>), ApiError> {
    let prepare = async {
        let NewRun { history, input, files, agent, metadata, mut profile } = new?;
        let schema = profile.admit(node).await?;
        let frozen = Frozen {
            history,
            input,
            model: profile.choose_model(node)?,
            fallbacks: profile.choose_fallbacks(node)?,
            profile,
        };
        let stored = serde_json::to_string(&frozen)?;
        let input =
            if files.is_empty() { frozen.input.load(&node.store, &caller.account).await? } else { Default::default() };
        let (spec, contacts) = frozen.thaw(node, input, schema).await;
        Ok::<_, ApiError>(work::Order { run: Run::new(&spec, agent, metadata), spec, contacts, stored, files })
    };
    let created = match (prepare.await, idempotency) {
        (Ok(order), idempotency) => {
            let (id, watch) = (order.run.id.clone(), node.watches.get(&order.run.id));
            match work::submit(node, caller.clone(), order, watch.clone(), idempotency).await? {
                (Created::New { .. }, run) => return Ok((id, run, Some(watch))),
                (other, _) => other,
            }
        }
        (Err(error), idempotency) => earlier(node, caller, idempotency, error).await?,
    };
    let id = repeated(created)?;
    let run = node
        .store
        .run(&caller.account, &id)
        .await?
        .ok_or_else(|| conflict("the run of this Idempotency-Key was deleted"))?;
    Ok((id, run, None))
}

/// A request that was good once gives what it made again, though its agent or model may have gone since.
pub(super) async fn earlier(
    node: &Node,
    caller: &Caller,
    idempotency: Option<Idempotency>,
    error: ApiError,
) -> Result<Created, ApiError> {
    let Some(idempotency) = idempotency else { return Err(error) };
    node.authenticate(caller.key.clone()).await?;
    node.store.earlier(&caller.account, idempotency).await?.ok_or(error)
}

/// For a request that made nothing new: the id of what it made before, or its refusal.
pub(super) fn repeated(created: Created) -> Result<String, ApiError> {
    match created {
        Created::Repeated(id) => Ok(id),
        Created::KeyUsedForAnotherBody => Err(conflict("this Idempotency-Key was used with another body")),
        Created::NoCredits => Err(ApiError::new(Code::InsufficientCredits, "the account has no credits left")),
        Created::Revoked => Err(ApiError::unauthorized()),
        Created::New { .. } => Err(ApiError::internal()),
    }
}

fn conflict(message: &str) -> ApiError {
    ApiError::new(Code::Conflict, message).about(IDEMPOTENCY_KEY)
}
