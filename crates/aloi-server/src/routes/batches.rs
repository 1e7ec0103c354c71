use std::sync::Arc;
use std::time::Duration;

use aloi_bulk::{Columns, Line};
use aloi_store::{Batch, Run, Status};
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};
use utoipa::{IntoParams, ToSchema};

use super::runs::Wait;
use crate::http::{Answer, ApiError, Authorised, BatchId, Data, List, PageQuery, Query, Shared, data, list};
use crate::node::Node;
use crate::profile::Frozen;

const POLL: Duration = Duration::from_millis(50);
const CANCEL_WAIT: Duration = Duration::from_secs(30);

pub(super) async fn load(node: &Node, account: &Arc<str>, id: &BatchId) -> Result<Batch, ApiError> {
    node.store.batch(account, &id.0).await?.ok_or_else(BatchId::missing)
}

async fn await_batch(node: &Node, account: &Arc<str>, id: &BatchId, wait: Duration) -> Answer {
    let deadline = Instant::now() + wait;
    loop {
        let batch = load(node, account, id).await?;
        if batch.finished_at.is_some() || Instant::now() >= deadline || node.stopping.is_cancelled() {
            return Ok(data(batch));
        }
        sleep(POLL).await;
    }
}

/// Read a batch
#[utoipa::path(get, path = "/v1/batches/{batch}", tag = "batches", params(BatchId, Wait), responses((status = 200, body = Data<Batch>)))]
pub(super) async fn get_batch(
    State(node): Shared,
    Authorised(account): Authorised,
    id: BatchId,
    Query(wait): Query<Wait>,
) -> Answer {
    await_batch(&node, &account, &id, wait.duration()?.unwrap_or_default()).await
}

/// List batches, newest first
#[utoipa::path(get, path = "/v1/batches", tag = "batches", params(PageQuery), responses((status = 200, body = List<Batch>)))]
pub(super) async fn list_batches(
    State(node): Shared,
    Authorised(account): Authorised,
    Query(query): Query<PageQuery>,
) -> Answer {
    let (batches, cursor) = node.store.batches(&account, query.page(BatchId::PREFIX)?).await?;
    Ok(list(batches, cursor))
}

/// Cancel a batch's unfinished runs; one that has ended is returned as it is
#[utoipa::path(post, path = "/v1/batches/{batch}/cancel", tag = "batches", params(BatchId), responses((status = 200, body = Data<Batch>)))]
pub(super) async fn cancel_batch(State(node): Shared, Authorised(account): Authorised, id: BatchId) -> Answer {
    let in_hand = node.store.cancel_batch(&account, &id.0).await?;
    in_hand.iter().for_each(|run| node.watches.get(run).cancel());
    node.have_others_look();
    await_batch(&node, &account, &id, CANCEL_WAIT).await
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Jsonl,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Results {
    #[param(inline)]
    format: Option<Format>,
}

fn line(run: &Run) -> Line<'_> {
    let id = run.input_id.as_deref().unwrap_or(RawValue::NULL);
    let line = Line::new(id, run.output.json.as_deref(), run.error.as_ref(), run.usage, &run.output.text);
    let answer = (!run.output_schema && run.status == Status::Succeeded).then(|| run.output.text.as_str().into());
    Line {
        evidence: run.output.evidence.as_deref().map(Into::into),
        run: Some(&run.id),
        status: Some(run.status.name()),
        text: line.text.clone().or(answer),
        ..line
    }
}

/// Stream a batch's results as they stand, in input order
#[utoipa::path(get, path = "/v1/batches/{batch}/results", tag = "batches", params(BatchId, Results),
    responses((status = 200, content(("application/x-ndjson"), ("text/csv")))))]
pub(super) async fn get_results(
    State(node): Shared,
    Authorised(account): Authorised,
    id: BatchId,
    Query(query): Query<Results>,
) -> Answer {
    load(&node, &account, &id).await?;
    let (columns, media_type, extension) = match query.format {
        Some(Format::Csv) => {
            let mut frozen: Frozen = serde_json::from_str(&node.store.batch_spec(&id.0).await?)?;
            let schema = match frozen.profile.output_schema.take() {
                Some(text) => node.schemas.admit(text.get()).await.ok(),
                None => None,
            };
            (Some(Columns::new(schema.as_deref(), frozen.profile.evidence)), "text/csv; charset=utf-8", "csv")
        }
        _ => (None, "application/x-ndjson", "jsonl"),
    };
    let headers = [
        (header::CONTENT_TYPE, media_type.into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename={}.{extension}", id.0)),
    ];
    let head = columns.as_ref().map(|columns| Ok(Columns::csv([columns.header()])));
    let pages =
        stream::try_unfold((node, account, id, columns, String::new()), async |(node, account, id, columns, after)| {
            let page = node.store.batch_runs(&account, &id.0, after, false).await?;
            let runs = page.iter().map(|(object, _)| serde_json::from_str(object)).collect::<Result<Vec<Run>, _>>()?;
            let bytes = match &columns {
                Some(columns) => Columns::csv(runs.iter().map(|run| columns.row(&line(run)))),
                None => runs.iter().flat_map(|run| line(run).to_json()).collect(),
            };
            Ok::<_, aloi_store::StoreError>(
                runs.last().map(|last| (bytes, (node, account, id, columns, last.id.clone()))),
            )
        });
    Ok((headers, Body::from_stream(stream::iter(head).chain(pages))).into_response())
}
