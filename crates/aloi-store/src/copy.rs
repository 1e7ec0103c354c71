//! Moves everything from one database to another, in one transaction.

use crate::database::Database;
use crate::sql::{Cell, Sql, ToParameter};
use crate::{Result, StoreError, sqlite};

/// Each table that outlives its nodes, and its key.
const TABLES: [(&str, &str); 15] = [
    ("accounts", "id"),
    ("keys", "hash"),
    ("agents", "account, id"),
    ("runs", "account, id"),
    ("specs", "run"),
    ("steps", "run, number"),
    ("batches", "account, id"),
    ("batch_failures", "batch, cause"),
    ("files", "account, id"),
    ("contents", "account, sha256"),
    ("idempotency", "account, key"),
    ("ledger", "account, id"),
    ("usage", "account, day, model"),
    ("webhooks", "run"),
    ("deliveries", "run, attempt"),
];

/// Gives the number of rows copied. Must not be called on an async thread.
pub fn copy(from: &str, to: &str) -> Result<u64> {
    let (from, to) = (Database::named(from)?.existing()?, Database::named(to)?);
    let mut source = from.open()?;
    // What a server wrote after the copy would be lost.
    let in_use = || StoreError(format!("a server is using {from}; stop it first"));
    let _lock = if let Database::Sqlite(path) = &from { Some(sqlite::lock(path).map_err(|_| in_use())?) } else { None };
    if source.one::<String>("SELECT id FROM nodes WHERE expires_at > {now} LIMIT 1", &[])?.is_some() {
        return Err(in_use());
    }
    to.open()?.transaction(&["migration"], |target| {
        if target.one::<String>("SELECT id FROM accounts LIMIT 1", &[])?.is_some() {
            return Err(StoreError(format!("{to} already has accounts; copy into an empty database")));
        }
        TABLES.into_iter().map(|(table, key)| copy_table(source.as_mut(), target, table, key)).sum()
    })
}

fn marks(count: usize) -> String {
    (1..=count).map(|number| format!("?{number}")).collect::<Vec<_>>().join(", ")
}

fn parameters(cells: &[Cell]) -> Vec<&dyn ToParameter> {
    cells.iter().map(|cell| cell as _).collect()
}

fn copy_table(source: &mut dyn Sql, target: &mut dyn Sql, table: &str, key: &str) -> Result<u64> {
    let (parts, mut after, mut copied) = (key.split(',').count(), Vec::new(), 0);
    loop {
        let rest = if after.is_empty() { String::new() } else { format!("WHERE ({key}) > ({})", marks(parts)) };
        let mut rows = source
            .query(&format!("SELECT {key}, * FROM {table} {rest} ORDER BY {key} LIMIT 200"), &parameters(&after))?;
        let Some(last) = rows.pop() else { return Ok(copied) };
        let insert = format!("INSERT INTO {table} VALUES ({})", marks(last.len() - parts));
        rows.iter().try_for_each(|row| target.send(&insert, &parameters(&row[parts..])))?;
        target.execute(&insert, &parameters(&last[parts..]))?;
        (copied, after) = (copied + rows.len() as u64 + 1, last[..parts].to_vec());
    }
}
