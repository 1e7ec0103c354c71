//! Brings a database up to this release's format. A migration that has been released never changes.

use crate::sql::Sql;
use crate::{Result, StoreError};

const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];

pub(crate) fn run(sql: &mut dyn Sql) -> Result<()> {
    // Nodes that start together take turns.
    sql.transaction(&["migration"], |sql| {
        sql.define("CREATE TABLE IF NOT EXISTS store (version BIGINT NOT NULL, probes BIGINT NOT NULL)")?;
        let version = sql.one::<i64>("SELECT version FROM store", &[])?.unwrap_or(0);
        let Some(pending) = MIGRATIONS.get(version as usize..) else {
            return Err(StoreError(format!("it has format {version}, from a newer aloi; upgrade this one")));
        };
        for (reached, migration) in (version + 1..).zip(pending) {
            sql.define(migration)?;
            sql.execute("UPDATE store SET version = ?1", &[&reached])?;
        }
        Ok(())
    })
}
