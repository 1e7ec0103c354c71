//! Sends what is in the outbox, at least once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use aloi_runtime::{Posted, Signed};
use aloi_store::{BATCH_PREFIX, Delivery, Lane, NewWebhook, StoreError, Webhook, now};
use jiff::Timestamp;

use super::lanes::{Backlog, Place};
use super::{Lanes, persist};
use crate::node::Node;

/// Requests at once to one URL.
const CAPACITY: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(15);
/// Seconds before each retry. The last is repeated until a day has passed.
const DELAYS: [u64; 9] = [2, 5, 15, 60, 300, 900, 1800, 3600, 7200];
const RETRIED_FOR: Duration = Duration::from_secs(86_400);
/// The receiver says that the URL is gone for good.
const GONE: u16 = 410;

/// A webhook on its way into the outbox.
pub(super) struct Outgoing {
    pub row: NewWebhook,
    place: Option<Place>,
}

impl Outgoing {
    pub fn new(node: &Node, account: &Arc<str>, url: &str) -> Self {
        let row = NewWebhook::to(account, url);
        let place = node.webhook_lanes.enter(&row.lane, CAPACITY);
        Self { row: NewWebhook { claimed: place.is_some(), ..row }, place }
    }

    /// Once its row is on disk.
    pub fn go(self, node: &Arc<Node>, run: &str) {
        match self.place {
            Some(place) => Outbox::start(node, Webhook { run: run.to_owned(), url: self.row.url, attempts: 0 }, place),
            None => node.webhook_lanes.mark(self.row.lane),
        }
    }
}

pub(super) struct Outbox;

impl Backlog for Outbox {
    type Job = Webhook;

    fn lanes(node: &Node) -> &Arc<Lanes> {
        &node.webhook_lanes
    }

    fn capacity(_: &Node, _: &Lane) -> usize {
        CAPACITY
    }

    async fn waiting(node: &Node) -> Result<Vec<Lane>, StoreError> {
        node.store.due_webhook_lanes().await
    }

    async fn claim(node: &Node, lane: Lane, count: u64) -> Result<Vec<Webhook>, StoreError> {
        node.store.claim_webhooks(lane, count).await
    }

    fn start(node: &Arc<Node>, webhook: Webhook, place: Place) {
        let shared = Arc::clone(node);
        node.tasks.spawn(async move {
            shared.stopped.run_until_cancelled(deliver(&shared, webhook, &place.lane.account)).await
        });
    }
}

/// The type, time and data of what a run or a batch has to tell.
async fn news(node: &Node, account: &Arc<str>, id: &str) -> Option<(String, String, Arc<str>)> {
    if id.starts_with(BATCH_PREFIX) {
        let batch = persist(|| node.store.batch(account, id)).await?;
        return Some(("batch.finished".into(), batch.finished_at.clone()?, serde_json::to_string(&batch).ok()?.into()));
    }
    let run = persist(|| node.store.run(account, id)).await?;
    Some((
        format!("run.{}", run.status.name()),
        run.parse().ok().and_then(|run| run.finished_at).unwrap_or_else(now),
        run.json,
    ))
}

async fn deliver(node: &Node, Webhook { run: id, url, attempts }: Webhook, account: &Arc<str>) {
    let Some((kind, finished_at, data)) = news(node, account, &id).await else { return };
    let secret = persist(|| node.store.account(account)).await.webhook_secret;
    let body = format!(r#"{{"type":"{kind}","timestamp":"{finished_at}","data":{data}}}"#);
    let (attempted_at, started) = (now(), Instant::now());
    let message = Signed { id: &id.replace("run_", "msg_").replace(BATCH_PREFIX, "msg_"), secret: &secret, body };
    let (status, asked, error) = match node.outbound.post(&url, message, TIMEOUT).await {
        Ok(Posted { status: status @ 200..300, .. }) => (Some(status), None, None),
        Ok(Posted { status, retry_after }) => {
            (Some(status), retry_after, Some(format!("the receiver answered HTTP {status}")))
        }
        Err(cause) => (None, None, Some(cause)),
    };
    let last_chance = finished_at.parse::<Timestamp>().unwrap_or_default() + RETRIED_FOR;
    let retries = error.is_some() && status != Some(GONE) && Timestamp::now() < last_chance;
    let retry_at = retries.then(|| Timestamp::now() + delay(attempts as usize, asked));
    let result = if error.is_none() {
        "delivered"
    } else if retries {
        "failed"
    } else {
        "abandoned"
    };
    metrics::counter!("aloi_webhook_attempts_total", "result" => result).increment(1);
    if error.is_some() {
        tracing::info!(run = id, attempt = attempts + 1, status, "webhook {result}");
    }
    let delivery = Delivery {
        attempt: attempts + 1,
        attempted_at,
        status: status.map(i64::from),
        error,
        duration_ms: started.elapsed().as_millis() as i64,
        next_attempt_at: retry_at.map(|time| format!("{time:.3}")),
    };
    persist(|| node.store.record_delivery(id.clone(), delivery.clone(), retry_at)).await;
}

/// A receiver may ask for more time, up to the next step of the schedule.
fn delay(earlier_attempts: usize, asked: Option<Duration>) -> Duration {
    let step = |index: usize| Duration::from_secs(DELAYS[index.min(DELAYS.len() - 1)]);
    asked
        .unwrap_or_default()
        .clamp(step(earlier_attempts), step(earlier_attempts + 1))
        .mul_f64(1.0 + fastrand::f64() / 5.0)
}
