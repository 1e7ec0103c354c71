//! What goes on between requests: runs, and their webhooks.

mod intake;
mod lanes;
mod purses;
mod watches;
mod webhooks;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use aloi_store::StoreError;

pub(crate) use intake::{Order, cancel, submit};
pub(crate) use lanes::Lanes;
pub(crate) use purses::Purses;
pub(crate) use watches::{Live, Watch, Watches};

use crate::node::Node;

const DRAIN_POLL: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(crate) fn start(node: &Arc<Node>) {
    node.tasks.spawn(lanes::dispatch::<intake::WaitingRuns>(Arc::clone(node)));
    node.tasks.spawn(lanes::dispatch::<webhooks::Outbox>(Arc::clone(node)));
    let shared = Arc::clone(node);
    node.tasks.spawn(async move { shared.stopping.run_until_cancelled(drain_batches(&shared)).await });
    if let Some(age) = node.retention {
        let shared = Arc::clone(node);
        node.tasks.spawn(async move { shared.stopping.run_until_cancelled(erase_old_runs(&shared, age)).await });
    }
}

async fn erase_old_runs(node: &Node, age: Duration) {
    loop {
        let runs = persist(|| node.store.erase_older_than(age)).await;
        if runs > 0 {
            tracing::info!(runs, "erased the runs that are past retention_days");
        }
        tokio::time::sleep((age / 10).clamp(Duration::from_secs(1), Duration::from_secs(600))).await;
    }
}

/// Ends the waiting runs of batches that were cancelled, refused, or are out of credits.
async fn drain_batches(node: &Node) {
    loop {
        let ended = persist(|| node.store.drain_batches()).await;
        if ended.is_empty() {
            tokio::time::sleep(DRAIN_POLL).await;
        }
        ended.into_iter().for_each(|(id, run)| node.watches.get(&id).end(run));
    }
}

/// Accepted work is never dropped for a full disk or a lost database: it waits.
async fn persist<T, F: Future<Output = Result<T, StoreError>>>(attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::error!(%error, "the database failed; trying again"),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
