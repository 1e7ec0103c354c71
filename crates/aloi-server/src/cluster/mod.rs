//! What a node does because there may be others. None of it runs on SQLite.

mod lease;
mod relay;

use std::sync::Arc;

use tokio::sync::Notify;

use crate::node::Node;
use crate::work::Watch;

#[derive(Default)]
pub(crate) struct Cluster {
    /// Someone here has begun to follow a run that may be another node's.
    new_follower: Notify,
    /// The database holds something that the other nodes should act on now.
    news: Notify,
    /// Another node has said so.
    look: Notify,
}

pub(crate) fn start(node: &Arc<Node>) {
    if node.store.is_shared() {
        let node = Arc::clone(node);
        // Not among the tasks that a stop waits for: runs in hand need their lease to the end.
        tokio::spawn(async move {
            node.stopped
                .run_until_cancelled(async { tokio::join!(lease::keep(&node), lease::look(&node), relay::run(&node)) })
                .await
        });
    }
}

impl Node {
    /// Has `watch` told of its run, whichever node works on it.
    pub fn follow(&self, account: &Arc<str>, watch: &Watch) {
        if self.store.is_shared() && watch.follow(account) && !watch.has_worker() {
            self.cluster.new_follower.notify_one();
        }
    }

    pub fn have_others_look(&self) {
        self.cluster.news.notify_one();
    }

    /// If this fails, each other node finds out from the host.
    pub async fn share_unstructured(&self, model: &str) {
        if let Some(time) = self.catalog.unstructured_for(model).filter(|_| self.store.is_shared())
            && self.store.mark_unstructured(model, time).await.is_ok()
        {
            self.have_others_look();
        }
    }
}
