//! A batch goes in by chunks, so that other writes pass between them, and is then published.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::Given;
use crate::nodes::IS_GONE;
use crate::runs::{admit, earlier};
use crate::sql::Sql;
use crate::{Caller, Created, Idempotency, NewFile, Result, Run, Store, StoreError, files, new_id};

const CHUNK: usize = 1000;

/// A run's id, object, input and files.
type Row = (String, Arc<str>, String, Vec<NewFile>);

pub struct NewBatch {
    pub caller: Caller,
    pub id: String,
    pub lane: Arc<str>,
    pub given: Given,
    /// Each run is like this one, but for its ids.
    pub run: Run,
    pub spec: String,
    pub max_credits: Option<u64>,
    pub webhook_url: Option<String>,
    pub idempotency: Option<Idempotency>,
}

pub struct Member {
    pub id: Box<RawValue>,
    /// As JSON.
    pub input: String,
    pub files: Vec<NewFile>,
}

impl Store {
    pub async fn create_batch(&self, new: NewBatch, members: Vec<Member>) -> Result<Created> {
        let (new, count) = (Arc::new(new), members.len() as u64);
        let (draft, published) = (Arc::clone(&new), Arc::clone(&new));
        if let Some(idempotency) = new.idempotency.clone()
            && let Some(earlier) = self.read(move |sql| earlier(sql, &draft.caller.account, &idempotency)).await?
        {
            return Ok(earlier);
        }
        let writing = async {
            let (draft, node) = (Arc::clone(&new), Arc::clone(&self.node));
            let begun = self.write(move |sql| begin(sql, &node, &draft, count)).await?;
            if !matches!(begun, Created::New { .. }) {
                return Ok(begun);
            }
            let (mut members, mut run) = (members.into_iter().peekable(), new.run.clone());
            while members.peek().is_some() {
                let rows = members.by_ref().take(CHUNK).map(|Member { id, input, files }| {
                    (run.id, run.input_id) = (new_id("run_"), Some(id));
                    (run.id.clone(), run.to_text().json, input, files)
                });
                let (rows, new): (Vec<_>, _) = (rows.collect(), Arc::clone(&new));
                self.write_for(Some(Arc::clone(&new.caller.account)), move |sql| insert_all(sql, &new, &rows)).await?;
            }
            self.write_for(Some(Arc::clone(&new.caller.account)), move |sql| publish(sql, &published)).await
        };
        let created = writing.await;
        if !matches!(created, Ok(Created::New { .. })) {
            // If this fails too, the next start clears the draft away.
            let _ = self.write(move |sql| erase(sql, &new.caller.account, &new.id)).await;
        }
        created
    }
}

fn begin(sql: &mut dyn Sql, node: &str, new: &NewBatch, count: u64) -> Result<Created> {
    let NewBatch { caller, id, lane, given, spec, max_credits, webhook_url, .. } = new;
    let admitted = admit(sql, caller, id, None)?;
    if matches!(admitted, Created::New { .. }) {
        let insert = "INSERT INTO batches (account, id, status, lane, max_credits, queued, webhook_url, given, node) VALUES (?1, ?2, 'draft', ?3, ?4, ?5, ?6, ?7, ?8)";
        sql.execute(
            insert,
            &[&caller.account, id, lane, max_credits, &count, webhook_url, &serde_json::to_string(given)?, &node],
        )?;
        sql.execute("INSERT INTO specs (run, spec) VALUES (?1, ?2)", &[id, spec])?;
    }
    Ok(admitted)
}

/// A node that was taken for dead, and whose draft was cleared away, adds no more to it.
fn insert_all(sql: &mut dyn Sql, new: &NewBatch, rows: &[Row]) -> Result<()> {
    let hold = "UPDATE batches SET status = status WHERE account = ?1 AND id = ?2";
    let is_there = sql.execute(hold, &[&new.caller.account, &new.id])? > 0;
    rows.iter().filter(|_| is_there).try_for_each(|row| insert(sql, new, row))
}

fn insert(sql: &mut dyn Sql, new: &NewBatch, (id, object, input, files): &Row) -> Result<()> {
    files.iter().try_for_each(|file| files::insert(sql, &new.caller.account, Some(id), file))?;
    let insert = "INSERT INTO runs (account, id, agent, batch, status, lane, waiting, attempt, recoveries, object)
        VALUES (?1, ?2, ?3, ?4, 'queued', ?5, 1, 0, 0, ?6)";
    sql.send(insert, &[&new.caller.account, id, &new.given.agent, &new.id, &new.lane, object])?;
    sql.send("INSERT INTO specs (run, spec) VALUES (?1, ?2)", &[id, input])
}

fn publish(sql: &mut dyn Sql, new: &NewBatch) -> Result<Created> {
    let admitted = admit(sql, &new.caller, &new.id, new.idempotency.as_ref())?;
    if matches!(admitted, Created::New { .. }) {
        let update = "UPDATE batches SET status = 'running', stop = CASE WHEN max_credits = 0 THEN 'budget' END WHERE account = ?1 AND id = ?2";
        if sql.execute(update, &[&new.caller.account, &new.id])? == 0 {
            return Err(StoreError("a batch was cleared away while its node was paused".into()));
        }
    }
    Ok(admitted)
}

fn erase(sql: &mut dyn Sql, account: &str, id: &str) -> Result<()> {
    if sql.execute("DELETE FROM batches WHERE account = ?1 AND id = ?2 AND status = 'draft'", &[&account, &id])? > 0 {
        let holders =
            "SELECT DISTINCT run FROM runs JOIN files ON run = runs.id WHERE runs.account = ?1 AND batch = ?2";
        sql.all::<String>(holders, &[&account, &id])?
            .iter()
            .try_for_each(|run| files::erase(sql, account, "run", run))?;
        sql.execute(
            "DELETE FROM specs WHERE run IN (SELECT id FROM runs WHERE account = ?1 AND batch = ?2)",
            &[&account, &id],
        )?;
        sql.execute("DELETE FROM specs WHERE run = ?1", &[&id])?;
        sql.execute("DELETE FROM runs WHERE account = ?1 AND batch = ?2", &[&account, &id])?;
    }
    Ok(())
}

/// Clears away the batches that a dead server never acknowledged.
pub(crate) fn erase_drafts(sql: &mut dyn Sql) -> Result<()> {
    let drafts = sql.all::<(String, String)>(
        &format!("SELECT account, id FROM batches WHERE status = 'draft' AND node {IS_GONE}"),
        &[],
    )?;
    drafts.iter().try_for_each(|(account, id)| erase(sql, account, id))
}
