//! A batch is many runs with one spec. Its counts are kept in the same transactions as its runs.

mod creation;
mod tally;

use std::sync::Arc;

use aloi_run::{Cause, Halt, RunError, Totals};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

pub(crate) use creation::erase_drafts;
pub use creation::{Member, NewBatch};
pub(crate) use tally::{Change, count};

use crate::sql::{Sql, row};
use crate::{Page, Result, Store};

pub const BATCH_PREFIX: &str = "bat_";
const SHOWN_FAILURES: u64 = 100;

#[derive(Serialize, ToSchema)]
pub struct Batch {
    pub id: String,
    /// `running`, `finished` or `cancelled`.
    pub status: String,
    #[serde(flatten)]
    pub given: Given,
    pub max_credits: Option<i64>,
    /// Its runs, by status.
    counts: Counts,
    usage: Totals,
    /// The hundred most frequent causes. A run counts once for each of its own.
    failures: Vec<Failures>,
    /// The host's refusal of the key, the quota or the schema, if one ended the batch.
    error: Option<RunError>,
    pub finished_at: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = BatchFields)]
pub struct Given {
    pub agent: Option<String>,
    pub model: String,
    /// The batch whose inputs this one runs again.
    pub retry_of: Option<String>,
    #[schema(value_type = Object)]
    pub metadata: Box<RawValue>,
    pub created_at: String,
}

row! {
    #[derive(Serialize, ToSchema)]
    pub struct Counts {
        pub queued: i64,
        pub running: i64,
        pub succeeded: i64,
        pub failed: i64,
        pub cancelled: i64,
    }
}

#[derive(Serialize, ToSchema)]
struct Failures {
    #[serde(flatten)]
    cause: Cause,
    count: i64,
}

type Head = (String, String, Option<i64>, Option<String>, Option<String>);

fn find(sql: &mut dyn Sql, account: &str, id: &str) -> Result<Option<Batch>> {
    let query = "SELECT status, given, max_credits, error, finished_at, queued, running, succeeded, failed, cancelled,
        calls, input_tokens, output_tokens, credits FROM batches WHERE account = ?1 AND id = ?2 AND status <> 'draft'";
    let Some((head, counts, usage)) = sql.one::<(Head, Counts, (i64, i64, i64, i64))>(query, &[&account, &id])? else {
        return Ok(None);
    };
    let (status, given, max_credits, error, finished_at) = head;
    let [calls, input_tokens, output_tokens, credits] = <[i64; 4]>::from(usage).map(|count| count as u64);
    let query = "SELECT cause, count FROM batch_failures WHERE batch = ?1 ORDER BY count DESC, cause LIMIT ?2";
    let failures = sql.all::<(String, i64)>(query, &[&id, &SHOWN_FAILURES])?.into_iter();
    Ok(Some(Batch {
        id: id.to_owned(),
        status,
        given: serde_json::from_str(&given)?,
        max_credits,
        counts,
        usage: Totals { calls, input_tokens, output_tokens, credits },
        failures: failures
            .map(|(cause, count)| Ok(Failures { cause: serde_json::from_str(&cause)?, count }))
            .collect::<Result<_>>()?,
        error: error.as_deref().map(serde_json::from_str).transpose()?,
        finished_at,
    }))
}

impl Store {
    pub async fn batch(&self, account: &Arc<str>, id: &str) -> Result<Option<Batch>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        self.read(move |sql| find(sql, &account, &id)).await
    }

    pub async fn batches(&self, account: &Arc<str>, page: Page) -> Result<(Vec<Batch>, Option<String>)> {
        let account = Arc::clone(account);
        self.read(move |sql| {
            let query = "SELECT id, id FROM batches WHERE account = ?1 AND id < ?2 AND status <> 'draft' ORDER BY id DESC LIMIT ?3";
            let (ids, cursor) = page.cut::<String>(sql.all(query, &[&account, &page.bound(), &page.rows()])?);
            Ok((ids.iter().filter_map(|id| find(sql, &account, id).transpose()).collect::<Result<_>>()?, cursor))
        })
        .await
    }

    /// What its runs share. The caller has seen that the batch is the account's.
    pub async fn batch_spec(&self, id: &str) -> Result<String> {
        let id = id.to_owned();
        self.read(move |sql| Ok(sql.one("SELECT spec FROM specs WHERE run = ?1", &[&id])?.unwrap_or_default())).await
    }

    /// The objects of the runs after this one, in input order; with `inputs`, of those that did not succeed only.
    pub async fn batch_runs(
        &self,
        account: &Arc<str>,
        id: &str,
        after: String,
        inputs: bool,
    ) -> Result<Vec<(String, String)>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let query = match inputs {
            false => "SELECT object, '' FROM runs WHERE account = ?1 AND batch = ?2 AND id > ?3 ORDER BY id LIMIT 200",
            true => {
                "SELECT object, spec FROM runs JOIN specs ON run = id
                WHERE account = ?1 AND batch = ?2 AND id > ?3 AND status <> 'succeeded' ORDER BY id LIMIT 200"
            }
        };
        self.read(move |sql| sql.all(query, &[&account, &id, &after])).await
    }

    /// The credits that a batch has left, if it has a budget; or why no call may start.
    pub async fn batch_credits(&self, account: &Arc<str>, id: &str) -> Result<std::result::Result<Option<i64>, Halt>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let query = "SELECT stop, max_credits - credits FROM batches WHERE account = ?1 AND id = ?2";
        Ok(match self.read(move |sql| sql.one::<(Option<String>, Option<i64>)>(query, &[&account, &id])).await? {
            Some((Some(stop), _)) if stop != "budget" => Err(Halt::Cancelled),
            found => Ok(found.and_then(|(_, left)| left)),
        })
    }
}
