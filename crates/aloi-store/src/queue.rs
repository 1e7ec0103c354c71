//! Hands runs to workers, and keeps what they do. No transaction stays open across a model call.

use std::sync::Arc;

use aloi_run::{Artifact, Halt, Step, Totals, stops_job};

use crate::batch::{self, BATCH_PREFIX, Change};
use crate::ledger::{self, Debit};
use crate::nodes::IS_GONE;
use crate::sql::Sql;
use crate::usage::Tally;
use crate::{NewFile, NewWebhook, Result, Run, RunText, Status, Store, files, runs, webhooks};

/// The lane of runs that may be what kills the server. They are tried one at a time.
pub const SUSPECTS: &str = "?";
/// Crashes with no progress in between, after which a run is a suspect, and after which it is given up.
const SUSPECT_AFTER: i64 = 6;
const GUILTY_AFTER: i64 = 8;

/// One account's line for one provider or receiver. Nobody waits in another's line.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lane {
    pub account: Arc<str>,
    pub name: Arc<str>,
}

impl Lane {
    /// A batch has a line of its own, so that single runs never wait behind it.
    pub fn for_model(account: &Arc<str>, model: &str, batch: Option<&str>) -> Self {
        let provider = model.split('/').next().unwrap_or_default();
        Self {
            account: Arc::clone(account),
            name: batch.map_or(provider.into(), |batch| format!("{batch}/{provider}").into()),
        }
    }

    /// The batch, if it is a batch's, and the provider.
    pub fn parts(&self) -> (Option<&str>, &str) {
        let of_batch = self.name.split_once('/').filter(|(batch, _)| batch.starts_with(BATCH_PREFIX));
        of_batch.map_or((None, &self.name), |(batch, provider)| (Some(batch), provider))
    }
}

impl From<(String, String)> for Lane {
    fn from((account, name): (String, String)) -> Self {
        Self { account: account.into(), name: name.into() }
    }
}

/// A worker's right to write a run, until the run is claimed again.
#[derive(Debug, Clone)]
pub struct Claim {
    pub account: Arc<str>,
    pub run: Arc<str>,
    pub attempt: i64,
}

pub struct Claimed {
    pub claim: Claim,
    pub run: Run,
    /// The run is to end on this at once.
    pub halt: Option<Halt>,
}

/// One step, and all that must be kept with it.
pub struct Progress {
    claim: Claim,
    number: u64,
    step: String,
    debit: Option<Debit>,
    artifact: Option<NewFile>,
    error_code: Option<String>,
    causes: Option<String>,
    tally: Tally,
    change: Option<Change>,
    pub object: RunText,
    webhook: Option<NewWebhook>,
}

impl Progress {
    /// For the last of `steps`, after which the run looks like `run`.
    pub fn new(claim: &Claim, steps: &[Step], run: &Run, webhook: Option<NewWebhook>) -> Arc<Self> {
        let step = steps.last().expect("a step to keep");
        Arc::new(Self {
            claim: claim.clone(),
            number: steps.len() as u64,
            step: serde_json::to_string(step).expect("a step has only string keys"),
            debit: step.call().map(|call| Debit { model: call.model.clone(), credits: call.credits }),
            artifact: if let Step::Tool(tool) = step { tool.artifact.as_ref().map(as_file) } else { None },
            error_code: run.error.as_ref().map(|error| error.code.to_string()),
            causes: run.error.as_ref().map(runs::causes),
            tally: Tally::new(&run.model, Some(step), run.status),
            change: run.batch.as_ref().map(|batch| Change {
                usage: Totals::of(std::slice::from_ref(step)),
                error: run.error.clone(),
                stops: run.error.is_some() && stops_job(steps),
                ..Change::new(
                    batch,
                    1,
                    if run.started_at.is_some() { Status::Running } else { Status::Queued },
                    run.status,
                )
            }),
            object: run.to_text(),
            webhook,
        })
    }
}

fn as_file(Artifact { id, name, media_type, content, .. }: &Artifact) -> NewFile {
    let mut new = NewFile::new(name.clone(), media_type.clone(), content.clone().into());
    new.file.id.clone_from(id);
    new
}

#[derive(Debug, PartialEq, Eq)]
pub enum Recorded {
    /// `metered` is false only where the account is known not to be.
    Kept { metered: bool },
    /// The run is another worker's now, and nothing was written.
    Stale,
}

impl Store {
    pub async fn waiting_lanes(&self) -> Result<Vec<Lane>> {
        let lanes = self
            .read(|sql| sql.all::<(String, String)>("SELECT DISTINCT account, lane FROM runs WHERE waiting = 1", &[]));
        Ok(lanes.await?.into_iter().map(Lane::from).collect())
    }

    /// Starts the oldest runs of a lane.
    pub async fn claim_runs(&self, lane: Lane, count: u64) -> Result<Vec<Claimed>> {
        let node = Arc::clone(&self.node);
        self.write_for(lane.parts().0.map(|_| Arc::clone(&lane.account)), move |sql| {
            let is_open =
                "SELECT id FROM batches WHERE account = ?1 AND id = ?2 AND status = 'running' AND stop IS NULL";
            if let (Some(batch), _) = lane.parts()
                && sql.one::<String>(is_open, &[&lane.account, &batch])?.is_none()
            {
                return Ok(Vec::new());
            }
            let query = "SELECT id FROM runs WHERE account = ?1 AND lane = ?2 AND waiting = 1 ORDER BY id LIMIT ?3 {skip_locked}";
            let ids = sql.all::<String>(query, &[&lane.account, &lane.name, &count])?;
            ids.iter().filter_map(|id| claim(sql, &node, &lane.account, id, Run::start).transpose()).collect()
        })
        .await
    }

    /// Marks a run for its node to cancel or, if it is waiting, takes it out of its turn without starting it.
    pub async fn claim_to_cancel(&self, account: &Arc<str>, id: &str) -> Result<Option<Claimed>> {
        let (node, account, id) = (Arc::clone(&self.node), Arc::clone(account), id.to_owned());
        self.write_for(Some(Arc::clone(&account)), move |sql| {
            sql.send("UPDATE runs SET cancelling = 1 WHERE account = ?1 AND id = ?2", &[&account, &id])?;
            claim(sql, &node, &account, &id, |_| {})
        })
        .await
    }

    /// Keeps a step, its debit, the run as it now stands and its webhook, in one transaction.
    pub async fn record(&self, progress: Arc<Progress>) -> Result<Recorded> {
        let node = Arc::clone(&self.node);
        self.write_for(Some(Arc::clone(&progress.claim.account)), move |sql| {
            let Progress { claim: Claim { account, run, attempt }, number, step, debit, artifact, error_code, causes, tally, change, object, webhook } = &*progress;
            let update = "UPDATE runs SET status = ?5, error_code = ?6, object = ?7, node = ?8, causes = ?9, steps = ?4, recoveries = 0
                WHERE account = ?1 AND id = ?2 AND attempt = ?3 AND waiting = 0 AND steps = ?4 - 1
                RETURNING (SELECT balance FROM accounts WHERE id = ?1)";
            let holder = (!object.status.has_ended()).then_some(&*node);
            let Some(balance) = sql.one::<Option<i64>>(update, &[account, run, attempt, number, &object.status.name(), error_code, &object.json, &holder, causes])? else {
                // A commit may be made though its answer is lost.
                let query = "SELECT id FROM runs WHERE account = ?1 AND id = ?2 AND attempt = ?3 AND waiting = 0 AND steps = ?4";
                let is_kept = sql.one::<String>(query, &[account, run, attempt, number])?.is_some();
                return Ok(if is_kept { Recorded::Kept { metered: true } } else { Recorded::Stale });
            };
            sql.send("INSERT INTO steps (run, number, step) VALUES (?1, ?2, ?3)", &[run, number, step])?;
            artifact.iter().try_for_each(|artifact| files::insert(sql, account, Some(run), artifact))?;
            debit.iter().try_for_each(|debit| ledger::debit(sql, account, run, debit, balance.is_some()))?;
            tally.add(sql, account)?;
            change.iter().try_for_each(|change| batch::count(sql, account, change))?;
            webhook.iter().try_for_each(|webhook| webhooks::enqueue(sql, run, webhook, webhook.claimed.then_some(&*node)))?;
            Ok(Recorded::Kept { metered: balance.is_some() })
        })
        .await
    }

    /// Puts an unfinished run back in its lane, with nothing held against it.
    pub async fn release(&self, claim: Claim) -> Result<()> {
        let update = "UPDATE runs SET waiting = 1, node = NULL
            WHERE account = ?1 AND id = ?2 AND attempt = ?3 AND status IN ('queued', 'running')";
        self.write(move |sql| sql.execute(update, &[&claim.account, &claim.run, &claim.attempt]).map(drop)).await
    }
}

fn claim(sql: &mut dyn Sql, node: &str, account: &Arc<str>, id: &str, change: fn(&mut Run)) -> Result<Option<Claimed>> {
    // With `waiting = 1`, PostgreSQL would search `runs_waiting`, which it last saw empty, through the whole queue.
    let query =
        "SELECT attempt + 1, recoveries, cancelling, object FROM runs WHERE account = ?1 AND id = ?2 AND waiting > 0";
    let Some((attempt, recoveries, cancelling, object)) = sql.one::<(i64, i64, i64, String)>(query, &[account, &id])?
    else {
        return Ok(None);
    };
    let mut run: Run = serde_json::from_str(&object)?;
    let before = run.status;
    change(&mut run);
    if let Some(batch) = run.batch.as_ref().filter(|_| run.status != before) {
        batch::count(sql, account, &Change::new(batch, 1, before, run.status))?;
    }
    let update =
        "UPDATE runs SET waiting = 0, attempt = ?3, status = ?4, object = ?5, node = ?6 WHERE account = ?1 AND id = ?2";
    sql.send(update, &[account, &id, &attempt, &run.status.name(), &run.to_text().json, &node])?;
    let halt = (cancelling > 0).then_some(Halt::Cancelled).or((recoveries >= GUILTY_AFTER).then_some(Halt::Crashed));
    Ok(Some(Claimed { claim: Claim { account: Arc::clone(account), run: id.into(), attempt }, run, halt }))
}

/// Puts back the runs that a dead server had in hand.
pub(crate) fn recover(sql: &mut dyn Sql) -> Result<()> {
    let update = format!(
        "UPDATE runs SET waiting = 1, node = NULL, recoveries = recoveries + 1, lane = CASE WHEN recoveries + 1 >= ?1 THEN ?2 ELSE lane END
        WHERE (account, id) IN (SELECT account, id FROM runs WHERE node IS NOT NULL AND node {IS_GONE} {{skip_locked}})"
    );
    sql.send(&update, &[&SUSPECT_AFTER, &SUSPECTS])
}
