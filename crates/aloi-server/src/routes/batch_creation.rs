//! From a request, or from an ended batch's failures, to a batch that is on disk.

use std::collections::HashSet;
use std::sync::Arc;

use aloi_store::{Batch, Caller, Created, Given, Idempotency, Lane, Member, NewBatch, Run, new_id};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use super::agents::Agent;
use super::batches::load;
use super::creation::{earlier, idempotency, metadata, repeated};
use crate::http::{Answer, ApiError, BatchId, Body, Code, Data, ErrorBody, LastSeen, Members, Shared, data};
use crate::input::{InputReader, SentInput, StoredInput};
use crate::node::Node;
use crate::profile::{Frozen, Profile};

const MAX_INPUTS: usize = 50_000;
const MAX_ID_BYTES: usize = 256;
/// Each of the batch's runs shows it.
const MAX_METADATA_BYTES: usize = 1 << 10;

/// What a new batch and a retry may both set.
#[derive(ToSchema)]
#[schema(as = BatchSettings)]
struct Fields {
    agent: Option<String>,
    /// Once this is spent no call starts, and the remaining runs fail.
    max_credits: Option<u64>,
    #[schema(value_type = Option<Object>)]
    metadata: Box<RawValue>,
    #[serde(flatten)]
    profile: Profile,
}

#[derive(ToSchema)]
#[schema(as = NewBatch)]
struct Request {
    #[schema(value_type = Vec<Input>, min_items = 1, max_items = 50000)]
    inputs: Vec<Member>,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = BatchInput)]
struct Input<'a> {
    /// A string or a number; by default, the input's place from 1.
    #[schema(value_type = Option<Value>)]
    id: Option<Box<RawValue>>,
    #[serde(borrow)]
    #[schema(value_type = SentInput)]
    input: &'a RawValue,
}

async fn read_inputs(node: &Node, account: &Arc<str>, inputs: Vec<&RawValue>) -> Result<Vec<Member>, ApiError> {
    if !(1..=MAX_INPUTS).contains(&inputs.len()) {
        return Err(ApiError::invalid("inputs", format!("takes 1 to {MAX_INPUTS} entries, not {}", inputs.len())));
    }
    let (mut ids, mut members, mut reader) =
        (HashSet::with_capacity(inputs.len()), Vec::new(), InputReader::new(&node.store, account));
    for (index, raw) in inputs.into_iter().enumerate() {
        let refusal = |problem: &str| ApiError::invalid(&format!("inputs[{index}]"), problem).about("inputs");
        let Input { id, input } = serde_json::from_str(raw.get()).map_err(|_| refusal(r#"must be {"id", "input"}"#))?;
        let id = id.map_or_else(|| to_raw_value(&(index + 1).to_string()), Ok)?;
        let name = serde_json::from_str::<String>(id.get())
            .or_else(|_| id.get().parse::<serde_json::Number>().map(|number| number.to_string()));
        match name.ok().filter(|name| name.len() <= MAX_ID_BYTES).map(|name| ids.insert(name)) {
            None => {
                return Err(refusal(&format!(
                    "needs an id that is a string or a number of at most {MAX_ID_BYTES} bytes"
                )));
            }
            Some(false) => return Err(refusal(&format!("has the id {id}, as an earlier one does"))),
            Some(true) => tokio::task::coop::consume_budget().await,
        }
        let (input, files) =
            reader.read(|| format!("inputs[{index}].input"), input).await.map_err(|error| error.about("inputs"))?;
        members.push(Member { id, input: serde_json::to_string(&input)?, files });
    }
    Ok(members)
}

impl Fields {
    /// A field that is absent takes the named agent's value or, with none named, that of `before`.
    async fn read(
        node: &Node,
        account: &Arc<str>,
        mut members: Members<'_>,
        before: Option<Self>,
    ) -> Result<Self, ApiError> {
        let kept = |name| before.as_ref().filter(|_| !members.has(name));
        let (kept_budget, kept_metadata) = (
            kept("max_credits").and_then(|before| before.max_credits),
            kept("metadata").map(|before| before.metadata.clone()),
        );
        let (agent, max_credits) = (members.take::<String>("agent")?, members.take("max_credits")?.or(kept_budget));
        let metadata = kept_metadata.map_or_else(|| metadata(members.take("metadata")?), Ok)?;
        if metadata.get().len() > MAX_METADATA_BYTES {
            return Err(ApiError::invalid("metadata", format!("takes at most {MAX_METADATA_BYTES} bytes on a batch")));
        }
        let (agent, base) = match (agent, before) {
            (None, Some(before)) => (before.agent, Some(before.profile)),
            (agent, _) => (agent.clone(), Agent::profile(node, account, agent.as_deref()).await?),
        };
        Ok(Self { agent, max_credits, metadata, profile: Profile::merged(base.as_ref(), members)? })
    }
}

/// Create a batch
#[utoipa::path(post, path = "/v1/batches", tag = "batches", request_body = Request,
    params(("Idempotency-Key" = Option<String>, Header, description = "The same key and body give the same batch.")),
    responses((status = 202, body = Data<Batch>), (status = 402, body = ErrorBody), (status = 409, body = ErrorBody), (status = 422, body = ErrorBody)))]
pub(super) async fn create_batch(
    State(node): Shared,
    LastSeen(caller): LastSeen,
    headers: HeaderMap,
    Body(body): Body,
) -> Answer {
    let caller = node.authenticate(caller.key).await?;
    let (members, idempotency, inputs) = tokio::task::block_in_place(|| {
        let mut members = Members::parse(&body)?;
        let (idempotency, inputs) = (idempotency(&headers, &members)?, members.require("inputs"));
        Ok::<_, ApiError>((members, idempotency, inputs))
    })?;
    let request = async {
        Ok(Request {
            inputs: read_inputs(&node, &caller.account, inputs?).await?,
            fields: Fields::read(&node, &caller.account, members, None).await?,
        })
    };
    accept(&node, &caller, request.await, None, idempotency).await
}

/// Make a new batch of an ended one's failed and unstarted inputs, with any field changed
#[utoipa::path(post, path = "/v1/batches/{batch}/retry", tag = "batches", request_body = Option<Fields>,
    params(BatchId, ("Idempotency-Key" = Option<String>, Header, description = "The same key and body give the same batch.")),
    responses((status = 202, body = Data<Batch>), (status = 402, body = ErrorBody), (status = 409, body = ErrorBody), (status = 422, body = ErrorBody)))]
pub(super) async fn retry_batch(
    State(node): Shared,
    LastSeen(caller): LastSeen,
    id: BatchId,
    headers: HeaderMap,
    Body(body): Body,
) -> Answer {
    let caller = node.authenticate(caller.key).await?;
    let (account, batch) = (&caller.account, load(&node, &caller.account, &id).await?);
    let members = if body.trim_ascii().is_empty() { Members::default() } else { Members::parse(&body)? };
    let idempotency =
        idempotency(&headers, &members)?.map(|sent| Idempotency { fingerprint: sent.fingerprint + &id.0, ..sent });
    let request = async {
        let conflict = |message| Err(ApiError::new(Code::Conflict, message).about("batch"));
        if batch.finished_at.is_none() {
            return conflict("the batch has not ended; wait for it or cancel it");
        }
        let Frozen { model, profile, .. } = serde_json::from_str(&node.store.batch_spec(&id.0).await?)?;
        let (profile, max_credits) =
            (Profile { model: Some(model.id), ..profile }, batch.max_credits.map(|credits| credits as u64));
        let before = Fields { agent: batch.given.agent, max_credits, metadata: batch.given.metadata, profile };
        let (fields, mut inputs, mut after) =
            (Fields::read(&node, account, members, Some(before)).await?, Vec::new(), String::new());
        while let page @ [_, ..] = &node.store.batch_runs(account, &id.0, after.clone(), true).await?[..] {
            for (object, input) in page {
                let run: Run = serde_json::from_str(object)?;
                let mut input: StoredInput = serde_json::from_str(input)?;
                let (files, input) = (input.hold_again(), serde_json::to_string(&input)?);
                inputs.extend(run.input_id.map(|id| Member { id, input, files }));
                after = run.id;
            }
        }
        if inputs.is_empty() {
            conflict("the batch has no failed or unstarted input")
        } else {
            Ok(Request { inputs, fields })
        }
    };
    accept(&node, &caller, request.await, Some(id.0), idempotency).await
}

async fn accept(
    node: &Arc<Node>,
    caller: &Caller,
    request: Result<Request, ApiError>,
    retry_of: Option<String>,
    idempotency: Option<Idempotency>,
) -> Answer {
    let id = new_id(BatchId::PREFIX);
    let prepare = async {
        let Request { inputs, fields: Fields { agent, max_credits, metadata, mut profile } } = request?;
        let schema = profile.admit(node).await?;
        let (history, input, model, fallbacks) =
            (Vec::new(), StoredInput::default(), profile.choose_model(node)?, profile.choose_fallbacks(node)?);
        let frozen = Frozen { history, input, model, fallbacks, profile };
        let (stored, (spec, contacts)) =
            (serde_json::to_string(&frozen)?, frozen.thaw(node, Default::default(), schema).await);
        let run = Run { batch: Some(id.clone()), ..Run::new(&spec, agent.clone(), metadata.clone()) };
        let lane = Lane::for_model(&caller.account, &run.model, Some(&id));
        let given = Given { agent, model: run.model.clone(), retry_of, metadata, created_at: run.created_at.clone() };
        let (caller, id, idempotency, webhook_url) =
            (caller.clone(), id.clone(), idempotency.clone(), contacts.webhook_url);
        Ok((
            NewBatch {
                caller,
                id,
                lane: Arc::clone(&lane.name),
                given,
                run,
                spec: stored,
                max_credits,
                webhook_url,
                idempotency,
            },
            inputs,
            lane,
        ))
    };
    let created = match prepare.await {
        Ok((new, inputs, lane)) => {
            // On a task of its own, so that a dropped connection cannot leave half a batch.
            let shared = Arc::clone(node);
            let writing =
                async move { shared.store.create_batch(new, inputs).await.inspect(|_| shared.run_lanes.mark(lane)) };
            node.tasks.spawn(writing).await.map_err(|_| ApiError::internal())??
        }
        Err(error) => earlier(node, caller, idempotency, error).await?,
    };
    let id = if matches!(created, Created::New { .. }) { id } else { repeated(created)? };
    Ok((StatusCode::ACCEPTED, data(load(node, &caller.account, &BatchId(id)).await?)).into_response())
}
