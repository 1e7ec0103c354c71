//! The PostgreSQL dialect. Statements whose result is not needed wait, and share the next one's round trip.

mod address;
mod radio;
mod values;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::stream::FuturesOrdered;
use tokio::runtime::Runtime;
use tokio_postgres::{Client, Row, Statement};

pub(crate) use address::Address;
pub use radio::Radio;
use values::{cells, type_of};

use crate::sql::{Cell, Sql, ToParameter};
use crate::{Result, StoreError};

const TIMEOUT: Duration = Duration::from_secs(20);
/// A paused node must not keep its locks for long. Every query has its index, and a plan that was made while a table
/// was small is kept as the table grows.
const SETTINGS: &str =
    "SET idle_in_transaction_session_timeout = '4s'; SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // An error's detail may quote a row.
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        Self(error.as_db_error().map_or_else(|| cause.unwrap_or(&error).to_string(), |error| error.message().into()))
    }
}

fn silent() -> StoreError {
    StoreError("PostgreSQL does not answer".into())
}

/// Connects again by itself, between transactions.
pub(crate) struct Connection {
    address: Arc<Address>,
    /// Driven by the calling thread, so that a statement crosses to no other.
    runtime: Option<Runtime>,
    session: Option<Session>,
    in_transaction: bool,
    waiting: Vec<(String, Vec<Cell>)>,
}

struct Session {
    client: Client,
    prepared: HashMap<String, Statement>,
    socket: tokio::task::JoinHandle<std::result::Result<(), tokio_postgres::Error>>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.socket.abort();
    }
}

impl Session {
    async fn open(address: &Address) -> Result<Self> {
        let (client, socket) = address.connect().await?;
        let session = Self { client, prepared: HashMap::new(), socket: tokio::spawn(socket) };
        session.client.batch_execute(SETTINGS).await?;
        Ok(session)
    }

    /// Gives the last statement's rows, and how many it changed.
    async fn run(&mut self, statements: Vec<(String, Vec<Cell>)>) -> Result<(Vec<Row>, u64)> {
        for (text, parameters) in &statements {
            if !self.prepared.contains_key(text) {
                let own = text.replace('?', "$").replace("{skip_locked}", "FOR UPDATE SKIP LOCKED");
                let own = own.replace("{now}", "(EXTRACT(EPOCH FROM statement_timestamp()) * 1000)::BIGINT");
                let prepared =
                    self.client.prepare_typed(&own, &parameters.iter().map(type_of).collect::<Vec<_>>()).await?;
                self.prepared.insert(text.clone(), prepared);
            }
        }
        let run = async |(text, parameters): &(String, Vec<Cell>)| {
            let mut stream = std::pin::pin!(self.client.query_raw(&self.prepared[text], parameters).await?);
            let rows = stream.as_mut().try_collect().await?;
            Ok::<_, StoreError>((rows, stream.rows_affected().unwrap_or(0)))
        };
        // A statement is sent when it is first polled, which is in this order.
        statements
            .iter()
            .map(run)
            .collect::<FuturesOrdered<_>>()
            .try_fold((Vec::new(), 0), async |_, last| Ok(last))
            .await
    }
}

impl Connection {
    pub fn new(address: &Arc<Address>) -> Result<Self> {
        let runtime = Some(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        Ok(Self { address: Arc::clone(address), runtime, session: None, in_transaction: false, waiting: Vec::new() })
    }

    fn with_session<T>(&mut self, timeout: Duration, work: impl AsyncFnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let Self { address, runtime, session, in_transaction, .. } = self;
        let work = async {
            if !*in_transaction {
                // Lets the socket notice that the server has gone since its last use.
                tokio::task::yield_now().await;
                tokio::task::yield_now().await;
                if session.as_ref().is_none_or(|session| session.client.is_closed()) {
                    *session = None;
                    *session = Some(Session::open(address).await?);
                }
            }
            work(session.as_mut().ok_or_else(silent)?).await
        };
        let runtime = runtime.as_ref().expect("kept until the drop");
        runtime.block_on(async { tokio::time::timeout(timeout, work).await }).unwrap_or_else(|_| {
            *session = None;
            Err(silent())
        })
    }

    fn flush(&mut self) -> Result<(Vec<Row>, u64)> {
        let statements = std::mem::take(&mut self.waiting);
        self.with_session(TIMEOUT, async |session| session.run(statements).await)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Sql for Connection {
    fn send(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<()> {
        self.waiting
            .push((statement.to_owned(), parameters.iter().map(|parameter| values::owned(parameter.cell())).collect()));
        Ok(())
    }

    fn execute(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<u64> {
        self.send(statement, parameters).and_then(|()| self.flush()).map(|(_, changed)| changed)
    }

    fn query(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<Vec<Vec<Cell>>> {
        self.send(statement, parameters).and_then(|()| self.flush())?.0.iter().map(cells).collect()
    }

    fn define(&mut self, script: &str) -> Result<()> {
        // Ids sort by their bytes, whatever the database's own language.
        let script =
            script.replace("{clustered}", "").replace("{bytes}", "BYTEA").replace(" TEXT", r#" TEXT COLLATE "C""#);
        self.flush()?;
        self.with_session(Duration::MAX, async |session| Ok(session.client.batch_execute(&script).await?))
    }

    fn begin(&mut self, locks: &[&str]) -> Result<()> {
        self.with_session(TIMEOUT, async |_| Ok(()))?;
        self.in_transaction = true;
        self.send("BEGIN", &[])?;
        locks.iter().try_for_each(|lock| self.send("SELECT pg_advisory_xact_lock(hashtextextended(?1, 0))", &[lock]))
    }

    fn end(&mut self, commits: bool) -> Result<()> {
        if commits {
            // After a failed statement this rolls back, and the flush gives that statement's error.
            self.execute("COMMIT", &[])?;
        } else {
            self.waiting.clear();
            let _ = self.execute("ROLLBACK", &[]).map_err(|_| self.session = None);
        }
        self.in_transaction = false;
        Ok(())
    }

    fn is_lost(&self) -> bool {
        self.session.is_none()
    }
}
