use aloi_run::trace::{self, Shown};
use aloi_source::Passage;
use axum::extract::State;

use crate::http::{Answer, Authorised, List, RunId, Shared, list};
use crate::profile::Frozen;

/// List a run's calls, in order
#[utoipa::path(get, path = "/v1/runs/{run}/steps", tag = "runs", params(RunId), responses((status = 200, body = List<Shown>)))]
pub(super) async fn list_steps(State(node): Shared, Authorised(account): Authorised, RunId(id): RunId) -> Answer {
    let steps = node.store.steps(&account, &id).await?.ok_or_else(RunId::missing)?;
    Ok(list(trace::of(&steps), None))
}

/// List the texts that a run read, in which its evidence is counted
#[utoipa::path(get, path = "/v1/runs/{run}/source", tag = "runs", params(RunId), responses((status = 200, body = List<Passage>)))]
pub(super) async fn get_source(State(node): Shared, Authorised(account): Authorised, RunId(id): RunId) -> Answer {
    let frozen = Frozen::parse(node.store.spec(&account, &id).await?.ok_or_else(RunId::missing)?)?;
    let input = frozen.input.load(&node.store, &account).await?;
    let steps = node.store.steps(&account, &id).await?.unwrap_or_default();
    Ok(list(aloi_run::passages(&input, &steps), None))
}
