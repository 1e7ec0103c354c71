//! Bounds the work in hand, lane by lane. The rest waits in the database, where it takes no memory and is in nobody
//! else's way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use aloi_store::{Lane, StoreError};
use tokio::sync::Notify;

use super::RETRY_PAUSE;
use crate::node::Node;

/// Wake-ups give speed; looking at the database this often gives correctness.
const POLL: Duration = Duration::from_secs(1);
const MAX_CLAIM: usize = 256;

/// Work that waits in the database.
pub(super) trait Backlog {
    type Job: Send;

    fn lanes(node: &Node) -> &Arc<Lanes>;
    fn capacity(node: &Node, lane: &Lane) -> usize;
    fn waiting(node: &Node) -> impl Future<Output = Result<Vec<Lane>, StoreError>> + Send;
    fn claim(node: &Node, lane: Lane, count: u64) -> impl Future<Output = Result<Vec<Self::Job>, StoreError>> + Send;
    fn start(node: &Arc<Node>, job: Self::Job, place: Place);
}

pub(crate) struct Lanes {
    per_account: usize,
    state: Mutex<State>,
    wake: Notify,
}

#[derive(Default)]
struct State {
    in_lane: HashMap<Lane, usize>,
    in_account: HashMap<Arc<str>, usize>,
    /// The lanes that have work waiting, each with a count of the times that was said.
    marks: HashMap<Lane, u64>,
}

/// Room for one job, given back when it is dropped.
pub(super) struct Place {
    lanes: Arc<Lanes>,
    pub lane: Lane,
}

impl Lanes {
    pub fn new(per_account: usize) -> Arc<Self> {
        Arc::new(Self { per_account, state: Mutex::default(), wake: Notify::new() })
    }

    pub fn in_hand(&self) -> usize {
        self.state().in_account.values().sum()
    }

    /// A place for a new job, unless the lane is full or others wait before it.
    pub(super) fn enter(self: &Arc<Self>, lane: &Lane, capacity: usize) -> Option<Place> {
        let mut state = self.state();
        if state.marks.contains_key(lane) { None } else { self.take(&mut state, lane, capacity) }
    }

    /// A job now waits in this lane.
    pub fn mark(&self, lane: Lane) {
        *self.state().marks.entry(lane).or_default() += 1;
        self.wake.notify_one();
    }

    fn take(self: &Arc<Self>, state: &mut State, lane: &Lane, capacity: usize) -> Option<Place> {
        let in_account = state.in_account.entry(Arc::clone(&lane.account)).or_default();
        // However many batches an account has, they leave room for its single runs.
        let most = if lane.parts().0.is_some() { self.per_account / 2 } else { self.per_account };
        if *in_account >= most || state.in_lane.get(lane).is_some_and(|in_lane| *in_lane >= capacity) {
            return None;
        }
        *in_account += 1;
        *state.in_lane.entry(lane.clone()).or_default() += 1;
        Some(Place { lanes: Arc::clone(self), lane: lane.clone() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.lanes.state();
        state.in_account.entry(Arc::clone(&self.lane.account)).and_modify(|count| *count -= 1);
        if *state.in_lane.entry(self.lane.clone()).and_modify(|count| *count -= 1).or_default() == 0 {
            state.in_lane.remove(&self.lane);
        }
        if !state.marks.is_empty() {
            self.lanes.wake.notify_one();
        }
    }
}

pub(super) async fn dispatch<B: Backlog>(node: Arc<Node>) {
    let (lanes, mut poll) = (B::lanes(&node), tokio::time::interval(POLL));
    poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let round = tokio::select! {
            biased;
            () = node.stopping.cancelled() => return,
            _ = poll.tick() => B::waiting(&node).await.map(|waiting| waiting.into_iter().for_each(|lane| lanes.mark(lane))),
            () = lanes.wake.notified() => {
                let marked: Vec<_> = lanes.state().marks.clone().into_iter().collect();
                let rounds = marked.into_iter().map(|(lane, marks)| fill::<B>(&node, lane, marks));
                futures_util::future::join_all(rounds).await.into_iter().collect()
            }
        };
        if let Err(error) = round {
            tracing::error!(%error, "the database failed; waiting work stays where it is");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn fill<B: Backlog>(node: &Arc<Node>, lane: Lane, marks: u64) -> Result<(), StoreError> {
    let (lanes, capacity) = (B::lanes(node), B::capacity(node, &lane));
    let places: Vec<Place> =
        std::iter::from_fn(|| lanes.take(&mut lanes.state(), &lane, capacity)).take(MAX_CLAIM).collect();
    if places.is_empty() {
        return Ok(());
    }
    let jobs = B::claim(node, lane.clone(), places.len() as u64).await?;
    {
        let mut state = lanes.state();
        if jobs.len() < places.len() && state.marks.get(&lane) == Some(&marks) {
            state.marks.remove(&lane);
        } else {
            lanes.wake.notify_one();
        }
    }
    jobs.into_iter().zip(places).for_each(|(job, place)| B::start(node, job, place));
    Ok(())
}
