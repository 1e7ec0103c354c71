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

const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(crate) fn start(node: &Arc<Node>) {
    node.tasks.spawn(lanes::dispatch::<intake::WaitingRuns>(Arc::clone(node)));
    node.tasks.spawn(lanes::dispatch::<webhooks::Outbox>(Arc::clone(node)));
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
