//! The three ways for a run to reach a worker: new, from its lane, or to be cancelled.
//!
//! Each claims on a task of its own, so that a dropped connection cannot leave a run claimed with nobody on it.

use std::sync::Arc;

use aloi_run::{Halt, ModelChoice, Spec};
use aloi_store::{
    Caller, Claim, Claimed, Created, Idempotency, Lane, NewFile, NewRun, Run, RunText, SUSPECTS, StoreError,
};
use tokio::sync::oneshot;

use super::lanes::{Backlog, Place};
use super::worker::Worker;
use super::{Lanes, Watch, persist};
use crate::http::ApiError;
use crate::node::Node;
use crate::profile::{Contacts, Frozen};

/// A run that has been checked and not yet kept.
pub(crate) struct Order {
    pub run: Run,
    pub spec: Spec,
    pub contacts: Contacts,
    /// Its `Frozen`, as JSON.
    pub stored: String,
    /// A run that has any is started from the database, where their contents are.
    pub files: Vec<NewFile>,
}

/// Keeps a run. If its lane has room, the same write claims it.
pub(crate) async fn submit(
    node: &Arc<Node>,
    caller: Caller,
    order: Order,
    watch: Watch,
    idempotency: Option<Idempotency>,
) -> Result<(Created, RunText), ApiError> {
    let Order { mut run, spec, contacts, stored, files } = order;
    let lane = Lane::for_model(&caller.account, &spec.model.id, None);
    let place = node.run_lanes.enter(&lane, WaitingRuns::capacity(node, &lane)).filter(|_| files.is_empty());
    if place.is_some() {
        run.start();
    }
    let (object, (id, agent)) = (run.to_text(), (run.id.clone(), run.agent.clone()));
    let new = NewRun {
        caller,
        id,
        agent,
        lane: Arc::clone(&lane.name),
        object: object.clone(),
        spec: stored,
        files,
        idempotency,
    };
    let ((answer, answered), shared) = (oneshot::channel(), Arc::clone(node));
    let at_work = place.as_ref().map(|_| watch.at_work());
    node.tasks.spawn(async move {
        let _at_work = at_work;
        let created = shared.store.create_run(new).await;
        let metered = if let Ok(Created::New { metered }) = created { Some(metered) } else { None };
        let _ = answer.send(created);
        match (metered, place) {
            (Some(metered), Some(place)) => {
                let claim = Claim { account: lane.account, run: run.id.as_str().into(), attempt: 1 };
                let worker = Worker { node: shared, claim, run, watch, contacts, metered, place: Some(place) };
                Box::pin(worker.work(spec, Vec::new(), None)).await;
            }
            (Some(_), None) => shared.run_lanes.mark(lane),
            (None, _) => {}
        }
    });
    Ok((answered.await.map_err(|_| ApiError::internal())??, object))
}

/// Tells the run's worker to stop, and gives it one if it has none.
pub(crate) async fn cancel(node: &Arc<Node>, account: &Arc<str>, id: &str, watch: Watch) -> Result<(), ApiError> {
    let (shared, account, id) = (Arc::clone(node), Arc::clone(account), id.to_owned());
    watch.cancel();
    let claiming = node.tasks.spawn(async move {
        match shared.store.claim_to_cancel(&account, &id).await? {
            Some(claimed) => drop(shared.tasks.spawn(resume(Arc::clone(&shared), claimed, watch, None))),
            None => shared.have_others_look(),
        }
        Ok::<_, StoreError>(())
    });
    Ok(claiming.await.map_err(|_| ApiError::internal())??)
}

pub(super) struct WaitingRuns;

impl Backlog for WaitingRuns {
    type Job = Claimed;

    fn lanes(node: &Node) -> &Arc<Lanes> {
        &node.run_lanes
    }

    /// No more than the provider takes at once, so another account's run is next in line for it.
    fn capacity(node: &Node, lane: &Lane) -> usize {
        match lane.parts() {
            (_, SUSPECTS) => 1,
            (Some(_), provider) => aloi_runtime::background_share(node.catalog.concurrency(provider)),
            (None, provider) => node.catalog.concurrency(provider),
        }
    }

    async fn waiting(node: &Node) -> Result<Vec<Lane>, StoreError> {
        node.store.waiting_lanes().await
    }

    async fn claim(node: &Node, lane: Lane, count: u64) -> Result<Vec<Claimed>, StoreError> {
        node.store.claim_runs(lane, count).await
    }

    fn start(node: &Arc<Node>, claimed: Claimed, place: Place) {
        let watch = node.watches.get(&claimed.claim.run);
        node.tasks.spawn(resume(Arc::clone(node), claimed, watch, Some(place)));
    }
}

async fn resume(node: Arc<Node>, claimed: Claimed, watch: Watch, place: Option<Place>) {
    let (Claimed { claim, run, mut halt }, _at_work) = (claimed, watch.at_work());
    let steps = persist(|| node.store.steps(&claim.account, &claim.run)).await.unwrap_or_default();
    let stored = persist(|| node.store.spec(&claim.account, &claim.run)).await;
    let (spec, contacts) = match stored.map(Frozen::parse) {
        Some(Ok(frozen)) => {
            let schema = match frozen.profile.output_schema.as_ref().filter(|_| halt.is_none()) {
                Some(text) => node.schemas.admit(text.get()).await.inspect_err(|_| halt = Some(Halt::Crashed)).ok(),
                None => None,
            };
            let input = persist(|| frozen.input.load(&node.store, &claim.account)).await;
            frozen.thaw(&node, input, schema).await
        }
        _ => {
            halt = Some(Halt::Crashed);
            let model = ModelChoice { id: run.model.clone(), ..ModelChoice::default() };
            let (history, input, fallbacks, profile) = Default::default();
            Frozen { history, input, model, fallbacks, profile }.thaw(&node, Default::default(), None).await
        }
    };
    Box::pin(Worker { node, claim, run, watch, contacts, metered: true, place }.work(spec, steps, halt)).await;
}
