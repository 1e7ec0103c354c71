//! Hands runs to workers, and keeps what they do. No transaction stays open across a model call.

use std::sync::Arc;

use aloi_run::{Artifact, Step, Totals, stops_job};

use crate::batch::{self, BATCH_PREFIX, Change};
use crate::ledger::{self, Debit};
use crate::sql::Sql;
use crate::{NewWebhook, Result, Run, RunText, Status, Store, files, runs, webhooks};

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
    pub kills_its_worker: bool,
}

/// One step, and all that must be kept with it.
pub struct Progress {
    claim: Claim,
    number: u64,
    step: String,
    debit: Option<Debit>,
    artifact: Option<Artifact>,
    error_code: Option<String>,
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
            debit: step.call().map(|call| Debit {
                model: call.model.clone(),
                usage: call.usage,
                credits: call.credits,
            }),
            artifact: if let Step::Tool(tool) = step { tool.artifact.clone() } else { None },
            error_code: run.error.as_ref().map(|error| error.code.to_string()),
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
        self.write(move |sql| {
            let is_open =
                "SELECT id FROM batches WHERE account = ?1 AND id = ?2 AND status = 'running' AND stop IS NULL";
            if let (Some(batch), _) = lane.parts()
                && sql.one::<String>(is_open, &[&lane.account, &batch])?.is_none()
            {
                return Ok(Vec::new());
            }
            let query = "SELECT id FROM runs WHERE account = ?1 AND lane = ?2 AND waiting = 1 ORDER BY id LIMIT ?3";
            let ids = sql.all::<String>(query, &[&lane.account, &lane.name, &count])?;
            ids.iter().filter_map(|id| claim(sql, &lane.account, id, Run::start).transpose()).collect()
        })
        .await
    }

    /// Takes a waiting run out of its turn, without starting it.
    pub async fn claim_to_cancel(&self, account: &Arc<str>, id: &str) -> Result<Option<Claimed>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        self.write(move |sql| claim(sql, &account, &id, |_| {})).await
    }

    /// Keeps a step, its debit, the run as it now stands and its webhook, in one transaction.
    pub async fn record(&self, progress: Arc<Progress>) -> Result<Recorded> {
        self.write(move |sql| {
            let Progress {
                claim: Claim { account, run, attempt },
                number,
                step,
                debit,
                artifact,
                error_code,
                change,
                object,
                webhook,
            } = &*progress;
            let update = "UPDATE runs SET status = ?4, error_code = ?5, object = ?6, recoveries = 0
                WHERE account = ?1 AND id = ?2 AND attempt = ?3 AND waiting = 0";
            if sql.execute(update, &[account, run, attempt, &object.status.name(), error_code, &object.json])? == 0 {
                return Ok(Recorded::Stale);
            }
            sql.execute("INSERT INTO steps (run, number, step) VALUES (?1, ?2, ?3)", &[run, number, step])?;
            artifact.iter().try_for_each(|artifact| files::insert(sql, account, run, artifact))?;
            change.iter().try_for_each(|change| batch::count(sql, account, change))?;
            webhook.iter().try_for_each(|webhook| webhooks::enqueue(sql, run, webhook))?;
            Ok(Recorded::Kept {
                metered: debit.as_ref().map_or(Ok(true), |debit| ledger::debit(sql, account, run, debit))?,
            })
        })
        .await
    }

    /// Puts an unfinished run back in its lane, with nothing held against it.
    pub async fn release(&self, claim: Claim) -> Result<()> {
        let update = "UPDATE runs SET waiting = 1
            WHERE account = ?1 AND id = ?2 AND attempt = ?3 AND status IN ('queued', 'running')";
        self.write(move |sql| sql.execute(update, &[&claim.account, &claim.run, &claim.attempt]).map(drop)).await
    }
}

fn claim(sql: &mut dyn Sql, account: &Arc<str>, id: &str, change: fn(&mut Run)) -> Result<Option<Claimed>> {
    let query = "SELECT attempt + 1, recoveries FROM runs WHERE account = ?1 AND id = ?2 AND waiting = 1";
    let found = sql.one::<(i64, i64)>(query, &[account, &id])?;
    let Some(((attempt, recoveries), object)) = found.zip(runs::find(sql, account, id)?) else { return Ok(None) };
    let mut run = object.parse()?;
    change(&mut run);
    if let Some(batch) = run.batch.as_ref().filter(|_| run.status != object.status) {
        batch::count(sql, account, &Change::new(batch, 1, object.status, run.status))?;
    }
    let update = "UPDATE runs SET waiting = 0, attempt = ?3, status = ?4, object = ?5 WHERE account = ?1 AND id = ?2";
    sql.execute(update, &[account, &id, &attempt, &run.status.name(), &run.to_text().json])?;
    let claim = Claim { account: Arc::clone(account), run: id.into(), attempt };
    Ok(Some(Claimed { claim, run, kills_its_worker: recoveries >= GUILTY_AFTER }))
}

/// Puts back the runs that a dead server had in hand.
pub(crate) fn recover(sql: &mut dyn Sql) -> Result<()> {
    let update = "UPDATE runs SET waiting = 1, recoveries = recoveries + 1,
        lane = CASE WHEN recoveries + 1 >= ?1 THEN ?2 ELSE lane END
        WHERE account IN (SELECT id FROM accounts) AND status IN ('queued', 'running') AND waiting = 0";
    sql.execute(update, &[&SUSPECT_AFTER, &SUSPECTS]).map(drop)
}
