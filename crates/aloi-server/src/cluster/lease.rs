//! The polling that makes several nodes correct.

use std::time::Duration;

use aloi_store::StoreError;
use tokio::time::{Instant, sleep, timeout};

use super::relay::catch_up;
use crate::node::Node;

const POLL: Duration = Duration::from_millis(500);
/// A write that failed may have been made, and have claimed a run that no worker has. That is looked for this often.
const STRAYS_EVERY: Duration = Duration::from_secs(5);

/// Renews this node's lease, and takes back the work of nodes that have not.
pub(super) async fn keep(node: &Node) {
    let (lease, mut well_since) = (Duration::from_secs(node.catalog.config().lease.get().into()), Instant::now());
    loop {
        sleep(lease / 8).await;
        let started = Instant::now();
        match node.store.renew_lease(lease).await {
            // After the database was away, the others get time to renew theirs.
            Ok(()) if started.elapsed() > lease => well_since = Instant::now(),
            Ok(()) if well_since.elapsed() > lease / 3 => drop(node.store.take_back_lost_work().await),
            Ok(()) => {}
            Err(error) => {
                tracing::error!(%error, "the database failed; the lease is not renewed");
                well_since = Instant::now();
            }
        }
    }
}

/// Acts on what other nodes have written.
pub(super) async fn look(node: &Node) {
    let mut searched = Instant::now();
    loop {
        // A failure is logged with the lease's.
        let _ = look_once(node).await;
        if searched.elapsed() > STRAYS_EVERY && release_strays(node).await.is_ok() {
            searched = Instant::now();
        }
        let _ = timeout(POLL, node.cluster.look.notified()).await;
    }
}

async fn look_once(node: &Node) -> Result<(), StoreError> {
    for (model, time) in node.store.unstructured().await? {
        node.catalog.mark_unstructured_for(&model, time);
    }
    node.store.held_runs(false).await?.iter().for_each(|claim| node.watches.get(&claim.run).cancel());
    let followed = node.watches.followed_from_afar();
    if !followed.is_empty() {
        let standings = node.store.standings(followed.iter().map(|(account, watch)| (&**account, &*watch.run))).await?;
        for standing in standings.iter().filter(|standing| !matches!(&*standing.status, "queued" | "running")) {
            catch_up(node, &node.watches.get(&standing.id)).await?;
        }
    }
    Ok(())
}

async fn release_strays(node: &Node) -> Result<(), StoreError> {
    let mut strays = node.store.held_runs(true).await?;
    // A worker starts a moment after its claim.
    for _ in 0..2 {
        strays.retain(|claim| !node.watches.get(&claim.run).has_worker());
        sleep(POLL / 10 * u32::from(!strays.is_empty())).await;
    }
    for claim in strays {
        node.store.release(claim).await?;
    }
    Ok(())
}
