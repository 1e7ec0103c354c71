//! What the server keeps. Each query and rule is written once, against the small trait in `sql`.

mod accounts;
mod agents;
mod batch;
mod copy;
mod database;
mod files;
mod id;
mod ledger;
mod migrate;
mod nodes;
mod postgres;
mod queue;
mod retention;
mod run;
mod runs;
mod sql;
mod sqlite;
mod usage;
mod webhooks;
mod writer;

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

pub use accounts::{Account, Caller, Key, KeyHash};
pub use batch::{BATCH_PREFIX, Batch, Given, Member, NewBatch};
pub use copy::copy;
use database::Database;
pub use files::{File, NewFile};
pub use id::{Page, is_id, new_id, now};
pub use ledger::Entry;
pub use nodes::Standing;
pub use postgres::Radio;
pub use queue::{Claim, Claimed, Lane, Progress, Recorded, SUSPECTS};
pub use run::{Run, RunText, Status};
pub use runs::{Created, Deleted, Idempotency, NewRun, RunFilter, StoredSpec};
use sql::Sql;
pub use sqlite::ServerLock;
pub use usage::{DailyStats, DailyUsage};
pub use webhooks::{Delivery, NewWebhook, Webhook};
use writer::Writer;

const READERS: usize = 4;

/// The database failed. The message holds nothing that a caller sent.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(String);

pub type Result<T> = std::result::Result<T, StoreError>;

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("a stored record is unreadable at column {}", error.column()))
    }
}

pub struct Store {
    database: Database,
    /// This process, among those that share the database.
    node: Arc<str>,
    writer: Writer,
    idle_readers: Mutex<Vec<Box<dyn Sql>>>,
    reader_slots: Semaphore,
}

impl Store {
    /// Opens `sqlite://PATH` or `postgres://…`, creating or migrating it as needed.
    pub fn open(url: &str) -> Result<Arc<Self>> {
        Self::on(Database::named(url)?)
    }

    /// Like [`Store::open`], for a command that would make no sense on a new database.
    pub fn open_existing(url: &str) -> Result<Arc<Self>> {
        Self::on(Database::named(url)?.existing()?)
    }

    fn on(database: Database) -> Result<Arc<Self>> {
        let (writer, reader_slots, node) =
            (Writer::start(database.open()?), Semaphore::new(READERS), new_id("node_").into());
        Ok(Arc::new(Self { database, node, writer, idle_readers: Mutex::default(), reader_slots }))
    }

    /// In words, with no password.
    pub fn name(&self) -> String {
        self.database.to_string()
    }

    /// Whether new work can be kept. A write is tried only after one has failed.
    pub async fn check(&self) -> Result<()> {
        if self.writer.is_failing() {
            self.write(|sql| sql.execute("UPDATE store SET probes = probes + 1", &[])).await?;
        }
        self.read(|sql| sql.one::<i64>("SELECT version FROM store", &[]).map(drop)).await
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut dyn Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _slot = self.reader_slots.acquire().await;
        let idle = || self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner);
        let (kept, database) = (idle().pop(), self.database.clone());
        let reading = tokio::task::spawn_blocking(move || {
            let mut connection = kept.map_or_else(|| database.connect(), Ok)?;
            query(connection.as_mut()).map(|value| (value, connection))
        });
        let (value, connection) = reading.await.map_err(|_| StoreError("a reader stopped".into()))??;
        idle().push(connection);
        Ok(value)
    }

    /// Runs `command` in a transaction, and returns once that is on disk. It may be run again after a rollback.
    async fn write<T: Send + 'static>(
        &self,
        command: impl FnMut(&mut dyn Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(None, command).await
    }

    /// Like `write`, for a command that reads an account's shared rows and then changes them: it has them to itself.
    async fn write_for<T: Send + 'static>(
        &self,
        account: Option<Arc<str>>,
        command: impl FnMut(&mut dyn Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(account, command).await
    }
}
