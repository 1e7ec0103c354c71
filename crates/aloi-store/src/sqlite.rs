//! The SQLite dialect.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection};

use crate::sql::{Cell, Sql, ToParameter};
use crate::{Result, StoreError};

/// `synchronous = FULL` is what puts a commit on disk before it is acknowledged.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216";

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}

fn open_private(path: &Path) -> std::io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

pub(crate) fn connect(path: &Path) -> Result<Box<dyn Sql>> {
    // Only a new file is touched: closing an open database's file would drop this process's locks on it.
    if !path.exists() {
        open_private(path)?;
    }
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch(SETTINGS)?;
    Ok(Box::new(connection))
}

/// Held by the one server of a database, and freed by the system however that server ends.
pub struct ServerLock {
    _file: File,
}

pub(crate) fn lock(database: &Path) -> Result<ServerLock> {
    let file = open_private(&database.canonicalize()?.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(ServerLock { _file: file }),
        Err(TryLockError::WouldBlock) => {
            Err(StoreError(format!("another aloi server is using {}", database.display())))
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn bound<'a>(
    connection: &'a Connection,
    statement: &str,
    parameters: &[&dyn ToParameter],
) -> Result<CachedStatement<'a>> {
    let fill =
        || statement.replace("{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)").replace("{skip_locked}", "");
    let mut statement =
        connection.prepare_cached(statement.contains('{').then(fill).as_deref().unwrap_or(statement))?;
    for (number, parameter) in (1_usize..).zip(parameters) {
        let value = match parameter.cell() {
            Cell::Null => ValueRef::Null,
            Cell::Integer(number) => ValueRef::Integer(number),
            Cell::Text(text) => text.into(),
            Cell::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        statement.raw_bind_parameter(number, value)?;
    }
    Ok(statement)
}

impl Sql for Connection {
    fn execute(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<u64> {
        Ok(bound(self, statement, parameters)?.raw_execute()? as u64)
    }

    fn query(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<Vec<Vec<Cell>>> {
        let mut statement = bound(self, statement, parameters)?;
        let columns = statement.column_count();
        let rows = statement.raw_query().mapped(|row| {
            let cell = |column| match row.get_ref(column)? {
                ValueRef::Null => Ok(Cell::Null),
                ValueRef::Integer(number) => Ok(Cell::Integer(number)),
                ValueRef::Blob(bytes) => Ok(Cell::Bytes(bytes.to_vec())),
                _ => row.get(column).map(Cell::Text),
            };
            (0..columns).map(cell).collect()
        });
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn define(&mut self, script: &str) -> Result<()> {
        Ok(self.execute_batch(&script.replace("{clustered}", "WITHOUT ROWID").replace("{bytes}", "BLOB"))?)
    }

    /// It has one writer at a time, whatever the locks.
    fn begin(&mut self, _: &[&str]) -> Result<()> {
        Sql::execute(self, "BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn scrub(&mut self) -> Result<()> {
        // Writes wait meanwhile, so a long reader, such as a backup, is not waited for.
        self.busy_timeout(Duration::from_millis(100))?;
        let emptied = self.query("PRAGMA wal_checkpoint(TRUNCATE)", &[]);
        self.busy_timeout(Duration::from_secs(10))?;
        emptied.map(drop)
    }
}
