//! The outbox of webhooks, and the log of their attempts.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::nodes::IS_GONE;
use crate::sql::{Sql, row};
use crate::{Lane, Result, Store};

/// An attempt that has not reported by then is made again.
const ATTEMPT_MS: i64 = 30_000;

#[derive(Clone)]
pub struct NewWebhook {
    pub lane: Lane,
    pub url: String,
    /// Its creator will make the first attempt.
    pub claimed: bool,
}

impl NewWebhook {
    pub fn to(account: &Arc<str>, url: &str) -> Self {
        let lane = Lane { account: Arc::clone(account), name: url.split(['?', '#']).next().unwrap_or(url).into() };
        Self { lane, url: url.to_owned(), claimed: false }
    }
}

row! {
    /// A webhook that its holder is to send.
    pub struct Webhook {
        pub run: String,
        pub url: String,
        /// Those already made.
        pub attempts: i64,
    }
}

row! {
    #[derive(Clone, Serialize, utoipa::ToSchema)]
    pub struct Delivery {
        pub attempt: i64,
        pub attempted_at: String,
        /// The receiver's HTTP status, if it answered.
        pub status: Option<i64>,
        /// Null for the attempt that delivered the webhook.
        pub error: Option<String>,
        pub duration_ms: i64,
        pub next_attempt_at: Option<String>,
    }
}

fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

/// With a `node`, that one makes the first attempt.
pub(crate) fn enqueue(sql: &mut dyn Sql, run: &str, webhook: &NewWebhook, node: Option<&str>) -> Result<()> {
    let (NewWebhook { lane, url, .. }, due_at) = (webhook, now_ms() + node.map_or(0, |_| ATTEMPT_MS));
    let insert =
        "INSERT INTO webhooks (run, account, lane, url, attempts, node, due_at) VALUES (?1, ?2, ?3, ?4, 0, ?5, ?6)";
    sql.send(insert, &[&run, &lane.account, &lane.name, url, &node, &due_at])
}

pub(crate) fn recover(sql: &mut dyn Sql) -> Result<()> {
    let lost = format!("SELECT run FROM webhooks WHERE node IS NOT NULL AND node {IS_GONE} {{skip_locked}}");
    sql.send(&format!("UPDATE webhooks SET node = NULL, due_at = ?1 WHERE run IN ({lost})"), &[&now_ms()])
}

impl Store {
    pub async fn due_webhook_lanes(&self) -> Result<Vec<Lane>> {
        let query = "SELECT DISTINCT account, lane FROM webhooks WHERE due_at > 0 AND due_at <= ?1";
        let lanes = self.read(|sql| sql.all::<(String, String)>(query, &[&now_ms()]));
        Ok(lanes.await?.into_iter().map(Lane::from).collect())
    }

    pub async fn claim_webhooks(&self, lane: Lane, count: u64) -> Result<Vec<Webhook>> {
        let update = "UPDATE webhooks SET node = ?5, due_at = ?3 + ?6 WHERE run IN (
                SELECT run FROM webhooks WHERE account = ?1 AND lane = ?2 AND due_at <= ?3 ORDER BY due_at LIMIT ?4 {skip_locked}
            ) RETURNING run, url, attempts";
        let node = Arc::clone(&self.node);
        self.write(move |sql| sql.all(update, &[&lane.account, &lane.name, &now_ms(), &count, &node, &ATTEMPT_MS]))
            .await
    }

    /// Logs an attempt. With no `retry_at`, the webhook leaves the outbox.
    pub async fn record_delivery(&self, run: String, delivery: Delivery, retry_at: Option<Timestamp>) -> Result<()> {
        self.write(move |sql| {
            let Delivery { attempt, attempted_at, status, error, duration_ms, next_attempt_at } = &delivery;
            let changed = match retry_at {
                Some(time) => {
                    let update = "UPDATE webhooks SET attempts = ?2, node = NULL, due_at = ?3 WHERE run = ?1 AND attempts = ?2 - 1";
                    sql.execute(update, &[&run, attempt, &time.as_millisecond()])?
                }
                None => sql.execute("DELETE FROM webhooks WHERE run = ?1 AND attempts = ?2 - 1", &[&run, attempt])?,
            };
            // The run may have been erased meanwhile.
            if changed > 0 {
                let insert =
                    "INSERT INTO deliveries (run, attempt, attempted_at, status, error, duration_ms, next_attempt_at)
                    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
                sql.send(insert, &[&run, attempt, attempted_at, status, error, duration_ms, next_attempt_at])?;
            }
            Ok(())
        })
        .await
    }

    pub async fn deliveries(&self, account: &Arc<str>, run: &str) -> Result<Option<Vec<Delivery>>> {
        const QUERY: &str = "SELECT attempt, attempted_at, status, error, duration_ms, next_attempt_at FROM deliveries
            WHERE run = ?1 ORDER BY attempt DESC";
        self.read_part(account, run, |sql, run| sql.all(QUERY, &[&run])).await
    }
}
