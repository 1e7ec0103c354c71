use std::sync::Arc;
use std::time::Duration;

use aloi_run::ErrorCode;
use aloi_schema::Reason;
use aloi_store::{Deleted, Delivery, Run, RunFilter, RunText, Status, is_id};
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::http::{
    AgentId, Answer, ApiError, Authorised, BatchId, Code, Data, ErrorBody, Gone, List, PageQuery, Query, RunId, Shared,
};
use crate::http::{data, list, raw_data, raw_list};
use crate::node::Node;
use crate::profile::{Frozen, Profile};
use crate::work::{self, Watch};

const MAX_WAIT_SECONDS: f64 = 300.0;
/// A cancel takes one write. Past this, the database is in trouble.
const CANCEL_WAIT: Duration = Duration::from_secs(30);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// Hold the answer until the run ends, for at most this many seconds.
    #[param(minimum = 0, maximum = 300)]
    wait: Option<f64>,
}

impl Wait {
    pub fn duration(&self) -> Result<Option<Duration>, ApiError> {
        match self.wait {
            Some(seconds) if !(0.0..=MAX_WAIT_SECONDS).contains(&seconds) => {
                Err(ApiError::invalid("wait", format!("must be from 0 to {MAX_WAIT_SECONDS} seconds")))
            }
            seconds => Ok(seconds.map(Duration::from_secs_f64)),
        }
    }
}

pub(super) async fn load(node: &Node, account: &Arc<str>, id: &RunId) -> Result<RunText, ApiError> {
    node.store.run(account, &id.0).await?.ok_or_else(RunId::missing)
}

/// The run once it has ended or `wait` has passed. `watch`, if there is one, was taken before `run` was read.
pub(super) async fn await_run(
    node: &Node,
    account: &Arc<str>,
    id: &RunId,
    run: RunText,
    watch: Option<Watch>,
    wait: Option<Duration>,
) -> Result<RunText, ApiError> {
    let Some(wait) = wait.filter(|_| !run.status.has_ended()) else { return Ok(run) };
    let (watch, run) = match watch {
        Some(watch) => (watch, run),
        None => (node.watches.get(&id.0), load(node, account, id).await?),
    };
    if run.status.has_ended() {
        return Ok(run);
    }
    node.follow(account, &watch);
    match tokio::time::timeout(wait, node.stopped.run_until_cancelled(watch.ended())).await {
        Ok(Some(run)) => Ok(run),
        _ => load(node, account, id).await,
    }
}

/// Read a run
#[utoipa::path(get, path = "/v1/runs/{run}", tag = "runs", params(RunId, Wait), responses((status = 200, body = Data<Run>)))]
pub(super) async fn get_run(
    State(node): Shared,
    Authorised(account): Authorised,
    id: RunId,
    Query(wait): Query<Wait>,
) -> Answer {
    let (wait, run) = (wait.duration()?, load(&node, &account, &id).await?);
    Ok(raw_data(StatusCode::OK, &await_run(&node, &account, &id, run, None, wait).await?.json))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct RunQuery {
    #[param(minimum = 1, maximum = 100, default = 20)]
    limit: Option<u32>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    status: Option<Status>,
    agent: Option<String>,
    batch: Option<String>,
    error_code: Option<ErrorCode>,
    /// With the next two, a cause as a batch's `failures` name it.
    error_reason: Option<Reason>,
    error_path: Option<String>,
    error_keyword: Option<String>,
}

/// List runs, newest first
#[utoipa::path(get, path = "/v1/runs", tag = "runs", params(RunQuery), responses((status = 200, body = List<Run>)))]
pub(super) async fn list_runs(
    State(node): Shared,
    Authorised(account): Authorised,
    Query(query): Query<RunQuery>,
) -> Answer {
    let RunQuery { limit, cursor, status, agent, batch, error_code, error_reason, error_path, error_keyword } = query;
    let page = PageQuery { limit, cursor }.page(RunId::PREFIX)?;
    if [(&agent, AgentId::PREFIX), (&batch, BatchId::PREFIX)]
        .iter()
        .any(|(id, prefix)| id.as_ref().is_some_and(|id| !is_id(prefix, id)))
    {
        return Ok(raw_list(&[], None));
    }
    let filter = RunFilter { status, agent, batch, error_code, error_reason, error_path, error_keyword };
    let (runs, cursor) = node.store.runs(&account, filter, page).await?;
    Ok(raw_list(&runs, cursor))
}

/// Cancel a run; one that has ended is returned as it is
#[utoipa::path(post, path = "/v1/runs/{run}/cancel", tag = "runs", params(RunId), responses((status = 200, body = Data<Run>)))]
pub(super) async fn cancel_run(State(node): Shared, Authorised(account): Authorised, id: RunId) -> Answer {
    let watch = node.watches.get(&id.0);
    let run = load(&node, &account, &id).await?;
    if !run.status.has_ended() {
        work::cancel(&node, &account, &id.0, watch.clone()).await?;
    }
    let run = await_run(&node, &account, &id, run, Some(watch), Some(CANCEL_WAIT)).await?;
    match run.status.has_ended() {
        true => Ok(raw_data(StatusCode::OK, &run.json)),
        false => Err(ApiError::new(Code::Unavailable, "the cancel could not be kept; try again")),
    }
}

/// Erase an ended run; its lines in the ledger stay
#[utoipa::path(delete, path = "/v1/runs/{run}", tag = "runs", params(RunId),
    responses((status = 200, body = Data<Gone>), (status = 409, body = ErrorBody)))]
pub(super) async fn delete_run(State(node): Shared, Authorised(account): Authorised, RunId(id): RunId) -> Answer {
    match node.store.delete_run(&account, &id).await? {
        Deleted::Erased => Ok(data(Gone { id, deleted: true })),
        Deleted::InUse => Err(ApiError::new(Code::Conflict, "the run has not ended; cancel it first").about("run")),
        Deleted::Missing => Err(RunId::missing()),
    }
}

#[derive(Serialize, ToSchema)]
struct Given {
    /// For a run made through the OpenAI-compatible routes, the role and text of each earlier message.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Vec<String>>, required = false)]
    history: Vec<(aloi_model::Role, String)>,
    input: crate::input::StoredInput,
    #[serde(flatten)]
    profile: Profile,
}

/// Read what a run was given, its agent's fields included
#[utoipa::path(get, path = "/v1/runs/{run}/input", tag = "runs", params(RunId), responses((status = 200, body = Data<Given>)))]
pub(super) async fn get_input(State(node): Shared, Authorised(account): Authorised, RunId(id): RunId) -> Answer {
    let Frozen { history, input, model, profile, .. } =
        Frozen::parse(node.store.spec(&account, &id).await?.ok_or_else(RunId::missing)?)?;
    Ok(data(Given { history, input, profile: Profile { model: Some(model.id), ..profile.shown() } }))
}

/// List the attempts at a run's webhook, newest first
#[utoipa::path(get, path = "/v1/runs/{run}/deliveries", tag = "runs", params(RunId), responses((status = 200, body = List<Delivery>)))]
pub(super) async fn list_deliveries(State(node): Shared, Authorised(account): Authorised, RunId(id): RunId) -> Answer {
    Ok(list(node.store.deliveries(&account, &id).await?.ok_or_else(RunId::missing)?, None))
}
