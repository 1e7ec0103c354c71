//! Creating, reading and erasing runs.

use std::sync::Arc;

use aloi_run::{Cause, ErrorCode, RunError, Step};
use aloi_schema::Reason;
use serde_json::json;

use crate::sql::{Sql, ToParameter};
use crate::{Caller, NewFile, Page, Result, RunText, Status, Store, files};

#[derive(Debug, Clone)]
pub struct Idempotency {
    pub key: String,
    /// Of the request's body.
    pub fingerprint: String,
}

pub struct NewRun {
    pub caller: Caller,
    pub id: String,
    pub agent: Option<String>,
    pub lane: Arc<str>,
    /// A run that is already `running` is its creator's, as attempt 1.
    pub object: RunText,
    pub spec: String,
    pub files: Vec<NewFile>,
    pub idempotency: Option<Idempotency>,
}

#[derive(Debug)]
pub enum Created {
    New {
        metered: bool,
    },
    /// The key made this run or batch before, from the same body.
    Repeated(String),
    KeyUsedForAnotherBody,
    NoCredits,
    Revoked,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Deleted {
    Erased,
    InUse,
    Missing,
}

#[derive(Debug, Default)]
pub struct RunFilter {
    pub status: Option<Status>,
    pub agent: Option<String>,
    pub batch: Option<String>,
    pub error_code: Option<ErrorCode>,
    pub error_reason: Option<Reason>,
    pub error_path: Option<String>,
    pub error_keyword: Option<String>,
}

impl RunFilter {
    /// Text that a run's `causes` must hold. JSON escapes quotes, so no value can pass for a key.
    fn cause_fragments(&self) -> impl Iterator<Item = String> + use<> {
        let place = [("path", &self.error_path), ("keyword", &self.error_keyword)];
        let place = place.iter().filter_map(|(key, value)| Some(format!("\"{key}\":{}", json!(value.as_ref()?))));
        let reason = self.error_reason.map(|reason| format!("\"reason\":{}", json!(reason)));
        reason.into_iter().chain([place.collect::<Vec<_>>().join(",")]).filter(|fragment| !fragment.is_empty())
    }
}

pub(crate) fn causes(error: &RunError) -> String {
    json!(Cause::of(error).into_iter().map(|(cause, _)| cause).collect::<Vec<_>>()).to_string()
}

pub enum StoredSpec {
    Whole(String),
    InBatch { shared: String, input: String },
}

/// Checks the key, the idempotency key and the balance for something new, and takes the idempotency key for it.
pub(crate) fn admit(
    sql: &mut dyn Sql,
    caller: &Caller,
    id: &str,
    idempotency: Option<&Idempotency>,
) -> Result<Created> {
    let query =
        "SELECT balance FROM keys JOIN accounts ON accounts.id = account WHERE hash = ?1 AND revoked_at IS NULL";
    let Some(balance) = sql.one::<Option<i64>>(query, &[&caller.key.0])? else { return Ok(Created::Revoked) };
    if let Some(idempotency) = idempotency
        && let Some(earlier) = earlier(sql, &caller.account, idempotency)?
    {
        return Ok(earlier);
    }
    if balance.is_some_and(|balance| balance <= 0) {
        return Ok(Created::NoCredits);
    }
    if let Some(Idempotency { key, fingerprint }) = idempotency {
        let insert = "INSERT INTO idempotency (account, key, fingerprint, target) VALUES (?1, ?2, ?3, ?4)";
        sql.send(insert, &[&caller.account, key, fingerprint, &id])?;
    }
    Ok(Created::New { metered: balance.is_some() })
}

impl Store {
    pub async fn create_run(&self, new: NewRun) -> Result<Created> {
        let (node, lock) = (
            Arc::clone(&self.node),
            (new.idempotency.is_some() || !new.files.is_empty()).then(|| Arc::clone(&new.caller.account)),
        );
        self.write_for(lock, move |sql| {
            let NewRun { caller, id, agent, lane, object, spec, files, idempotency } = &new;
            let (account, admitted) = (&caller.account, admit(sql, caller, id, idempotency.as_ref())?);
            if !matches!(admitted, Created::New { .. }) {
                return Ok(admitted);
            }
            let waits = object.status == Status::Queued;
            let insert =
                "INSERT INTO runs (account, id, agent, status, lane, waiting, attempt, recoveries, node, object)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 0, ?8, ?9)";
            let node = (!waits).then_some(&*node);
            sql.send(insert, &[account, id, agent, &object.status.name(), lane, &waits, &!waits, &node, &object.json])?;
            sql.send("INSERT INTO specs (run, spec) VALUES (?1, ?2)", &[id, spec])?;
            files.iter().try_for_each(|file| files::insert(sql, account, Some(id), file))?;
            Ok(admitted)
        })
        .await
    }

    /// What became of the first request with this key, if there was one.
    pub async fn earlier(&self, account: &Arc<str>, idempotency: Idempotency) -> Result<Option<Created>> {
        let account = Arc::clone(account);
        self.read(move |sql| earlier(sql, &account, &idempotency)).await
    }

    pub async fn run(&self, account: &Arc<str>, id: &str) -> Result<Option<RunText>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        self.read(move |sql| find(sql, &account, &id)).await
    }

    pub async fn runs(
        &self,
        account: &Arc<str>,
        filter: RunFilter,
        page: Page,
    ) -> Result<(Vec<String>, Option<String>)> {
        let account = Arc::clone(account);
        self.read(move |sql| {
            let fragments: Vec<String> = filter.cause_fragments().collect();
            let filters = [
                ("status", filter.status.map(|status| status.name().to_owned())),
                ("agent", filter.agent),
                ("batch", filter.batch),
                ("error_code", filter.error_code.map(|code| code.to_string())),
            ];
            let (bound, rows) = (page.bound(), page.rows());
            let mut parameters: Vec<&dyn ToParameter> = vec![&account, &bound, &rows];
            let mut query = "SELECT id, object FROM runs WHERE account = ?1 AND id < ?2".to_owned();
            for (column, value) in filters.iter().filter(|(_, value)| value.is_some()) {
                parameters.push(value);
                query += &format!(" AND {column} = ?{}", parameters.len());
            }
            for fragment in &fragments {
                parameters.push(fragment);
                query += &format!(" AND REPLACE(causes, ?{}, '') <> causes", parameters.len());
            }
            Ok(page.cut(sql.all(&(query + " ORDER BY id DESC LIMIT ?3"), &parameters)?))
        })
        .await
    }

    pub async fn spec(&self, account: &Arc<str>, id: &str) -> Result<Option<StoredSpec>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let query = "SELECT own.spec, shared.spec FROM runs JOIN specs own ON own.run = id
            LEFT JOIN specs shared ON shared.run = batch WHERE account = ?1 AND id = ?2";
        Ok(self.read(move |sql| sql.one(query, &[&account, &id])).await?.map(|specs| match specs {
            (input, Some(shared)) => StoredSpec::InBatch { shared, input },
            (whole, None) => StoredSpec::Whole(whole),
        }))
    }

    pub async fn steps(&self, account: &Arc<str>, id: &str) -> Result<Option<Vec<Step>>> {
        self.read_part(account, id, steps).await
    }

    /// Reads something of a run, if the run is this account's.
    pub(crate) async fn read_part<T: Send + 'static>(
        &self,
        account: &Arc<str>,
        id: &str,
        read: fn(&mut dyn Sql, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        self.read(move |sql| status(sql, &account, &id)?.map(|_| read(sql, &id)).transpose()).await
    }

    /// Erases all of an ended run but its lines in the ledger.
    pub async fn delete_run(&self, account: &Arc<str>, id: &str) -> Result<Deleted> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let deleted = self.write_for(Some(Arc::clone(&account)), move |sql| match status(sql, &account, &id)? {
            None => Ok(Deleted::Missing),
            Some(status) if !status.has_ended() => Ok(Deleted::InUse),
            Some(_) => erase(sql, &account, &id).map(|()| Deleted::Erased),
        });
        self.scrubbed(deleted.await?).await
    }

    pub(crate) async fn scrubbed(&self, deleted: Deleted) -> Result<Deleted> {
        if deleted == Deleted::Erased {
            self.writer.scrub().await?;
        }
        Ok(deleted)
    }
}

pub(crate) fn erase(sql: &mut dyn Sql, account: &str, id: &str) -> Result<()> {
    sql.send("DELETE FROM runs WHERE account = ?1 AND id = ?2", &[&account, &id])?;
    files::erase(sql, account, "run", id)?;
    let tables = ["specs", "steps", "webhooks", "deliveries"];
    tables.into_iter().try_for_each(|table| sql.send(&format!("DELETE FROM {table} WHERE run = ?1"), &[&id]))
}

pub(crate) fn earlier(sql: &mut dyn Sql, account: &str, idempotency: &Idempotency) -> Result<Option<Created>> {
    let query = "SELECT fingerprint, target FROM idempotency WHERE account = ?1 AND key = ?2";
    Ok(match sql.one::<(String, String)>(query, &[&account, &idempotency.key])? {
        None => None,
        Some((fingerprint, _)) if fingerprint != idempotency.fingerprint => Some(Created::KeyUsedForAnotherBody),
        Some((_, id)) => Some(Created::Repeated(id)),
    })
}

fn status(sql: &mut dyn Sql, account: &str, id: &str) -> Result<Option<Status>> {
    sql.one("SELECT status FROM runs WHERE account = ?1 AND id = ?2", &[&account, &id])?.map(Status::named).transpose()
}

pub(crate) fn find(sql: &mut dyn Sql, account: &str, id: &str) -> Result<Option<RunText>> {
    let row = sql
        .one::<(String, String)>("SELECT status, object FROM runs WHERE account = ?1 AND id = ?2", &[&account, &id])?;
    row.map(|(status, json)| Ok(RunText { status: Status::named(status)?, json: json.into() })).transpose()
}

pub(crate) fn steps(sql: &mut dyn Sql, run: &str) -> Result<Vec<Step>> {
    let steps = sql.all::<String>("SELECT step FROM steps WHERE run = ?1 ORDER BY number", &[&run])?;
    steps.iter().map(|step| Ok(serde_json::from_str(step)?)).collect()
}
