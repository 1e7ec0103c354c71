//! Keeps a batch in step with its runs, stops it, and ends it.

use std::sync::Arc;

use aloi_run::{Cause, RunError, Totals};

use crate::sql::Sql;
use crate::usage::Tally;
use crate::{NewWebhook, Result, Run, RunText, Status, Store, now, runs, webhooks};

const DRAINED_AT_ONCE: u64 = 500;

/// What one write does to some runs of a batch.
pub(crate) struct Change {
    pub batch: String,
    pub runs: u64,
    pub from: Status,
    pub to: Status,
    pub usage: Totals,
    pub error: Option<RunError>,
    /// The error is one that every other run would meet.
    pub stops: bool,
}

impl Change {
    pub fn new(batch: &str, runs: u64, from: Status, to: Status) -> Self {
        Self { batch: batch.to_owned(), runs, from, to, usage: Totals::default(), error: None, stops: false }
    }
}

pub(crate) fn count(sql: &mut dyn Sql, account: &str, change: &Change) -> Result<()> {
    let Change { batch, runs, from, to, usage, error, stops } = change;
    let (from, to) = (from.name(), to.name());
    let moved = if from == to {
        ", queued = queued + 0 * ?7".into()
    } else {
        format!(", {from} = {from} - ?7, {to} = {to} + ?7")
    };
    let update = format!(
        "UPDATE batches SET calls = calls + ?3, input_tokens = input_tokens + ?4, output_tokens = output_tokens + ?5,
        credits = credits + ?6, stop = COALESCE(stop, CASE WHEN credits + ?6 >= max_credits THEN 'budget' END) {moved}
        WHERE account = ?1 AND id = ?2 RETURNING queued + running"
    );
    let left = sql.one::<i64>(
        &update,
        &[&account, batch, &usage.calls, &usage.input_tokens, &usage.output_tokens, &usage.credits, runs],
    )?;
    for (cause, _) in error.iter().flat_map(Cause::of) {
        let add = "INSERT INTO batch_failures (batch, cause, count) VALUES (?1, ?2, ?3)
            ON CONFLICT (batch, cause) DO UPDATE SET count = batch_failures.count + ?3";
        sql.send(add, &[batch, &serde_json::to_string(&cause)?, runs])?;
    }
    if *stops {
        let update = "UPDATE batches SET stop = 'refusal', error = ?3 WHERE account = ?1 AND id = ?2 AND stop IS NULL";
        sql.execute(update, &[&account, batch, &serde_json::to_string(error)?])?;
    }
    if left == Some(0) {
        let update = "UPDATE batches SET status = CASE WHEN stop = 'cancel' THEN 'cancelled' ELSE 'finished' END, finished_at = ?3
            WHERE account = ?1 AND id = ?2 AND status = 'running' RETURNING webhook_url";
        if let Some(url) = sql.one::<Option<String>>(update, &[&account, batch, &now()])?.flatten() {
            webhooks::enqueue(sql, batch, &NewWebhook::to(&account.into(), &url), None)?;
        }
    }
    Ok(())
}

impl Store {
    /// No call of the batch starts from now on. Gives the runs that a worker has in hand.
    pub async fn cancel_batch(&self, account: &Arc<str>, id: &str) -> Result<Vec<String>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        self.write_for(Some(Arc::clone(&account)), move |sql| {
            sql.execute(
                "UPDATE batches SET stop = 'cancel' WHERE account = ?1 AND id = ?2 AND status = 'running'",
                &[&account, &id],
            )?;
            sql.all(
                "UPDATE runs SET cancelling = 1 WHERE account = ?1 AND batch = ?2 AND node IS NOT NULL RETURNING id",
                &[&account, &id],
            )
        })
        .await
    }

    /// Ends some of the waiting runs of a batch that has stopped, and gives them.
    pub async fn drain_batches(&self) -> Result<Vec<(String, RunText)>> {
        let query = "SELECT account, id, lane, stop FROM batches WHERE status = 'running' AND stop IS NOT NULL
            AND EXISTS (SELECT 1 FROM runs WHERE runs.account = batches.account AND runs.lane = batches.lane AND waiting = 1) LIMIT 1";
        let stopped = self.read(|sql| sql.one::<(String, String, String, String)>(query, &[])).await?;
        let Some((account, batch, lane, stop)) = stopped else { return Ok(Vec::new()) };
        self.write_for(Some(account.as_str().into()), move |sql| {
            let query = "SELECT id FROM runs WHERE account = ?1 AND lane = ?2 AND waiting = 1 ORDER BY id LIMIT ?3";
            let ids = sql.all::<String>(query, &[&account, &lane, &DRAINED_AT_ONCE])?;
            let (error, mut ended, mut started) = ((stop == "budget").then(RunError::budget_exceeded), Vec::new(), 0);
            let status = if error.is_some() { Status::Failed } else { Status::Cancelled };
            for id in ids {
                let Some(run) = runs::find(sql, &account, &id)? else { continue };
                started += u64::from(run.status == Status::Running);
                let run = Run { status, error: error.clone(), finished_at: Some(now()), ..run.parse()? };
                Tally::new(&run.model, None, status).add(sql, &account)?;
                let object = run.to_text();
                let update = "UPDATE runs SET waiting = 0, status = ?3, error_code = ?4, object = ?5 WHERE account = ?1 AND id = ?2";
                sql.send(update, &[&account, &id, &status.name(), &error.as_ref().map(|error| error.code.to_string()), &object.json])?;
                ended.push((id, object));
            }
            for (from, runs) in [(Status::Running, started), (Status::Queued, ended.len() as u64 - started)].into_iter().filter(|(_, runs)| *runs > 0) {
                count(sql, &account, &Change { error: error.clone(), ..Change::new(&batch, runs, from, status) })?;
            }
            Ok(ended)
        })
        .await
    }
}
