//! Which database a URL names.

use std::path::PathBuf;

use crate::sql::Sql;
use crate::{Result, StoreError, migrate, postgres, sqlite};

#[derive(Clone)]
pub(crate) enum Database {
    Sqlite(PathBuf),
    Postgres(std::sync::Arc<postgres::Address>),
}

impl Database {
    pub fn named(url: &str) -> Result<Self> {
        match url.split_once("://") {
            Some(("sqlite", path)) if !["", ":memory:"].contains(&path) => Ok(Self::Sqlite(path.into())),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(postgres::Address::parse(url)?.into())),
            _ => Err(StoreError("a database must be sqlite://FILE or postgres://USER:PASSWORD@HOST/NAME".into())),
        }
    }

    /// Refuses a file that is not there, for a command that would make no sense on a new database.
    pub fn existing(self) -> Result<Self> {
        match &self {
            Self::Sqlite(path) if !path.exists() => {
                Err(StoreError(format!("there is no database at {self}; use the server's folder or --config")))
            }
            _ => Ok(self),
        }
    }

    /// Must not be called, nor the connection used, on an async thread.
    pub fn connect(&self) -> Result<Box<dyn Sql>> {
        match self {
            Self::Sqlite(path) => sqlite::connect(path),
            Self::Postgres(address) => Ok(Box::new(postgres::Connection::new(address)?)),
        }
    }

    /// Connects, creating or migrating what is there.
    pub fn open(&self) -> Result<Box<dyn Sql>> {
        let open = || self.connect().and_then(|mut connection| migrate::run(connection.as_mut()).map(|()| connection));
        let opened = std::thread::scope(|scope| scope.spawn(open).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        opened.map_err(|error| StoreError(format!("cannot open {self}: {error}")))
    }
}

/// Never shows a password.
impl std::fmt::Display for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(address) => write!(f, "the PostgreSQL database {}", address.name()),
        }
    }
}
