//! The servers that share a database. Each holds a lease, and the work of one whose lease has run out goes back in line.

use std::sync::Arc;
use std::time::Duration;

use crate::database::Database;
use crate::sql::{Sql, row};
use crate::{Claim, Radio, Result, ServerLock, Store, StoreError, batch, queue, sqlite, webhooks};

/// Follows the name of a column that holds a node.
pub(crate) const IS_GONE: &str = "NOT IN (SELECT id FROM nodes WHERE expires_at > {now})";

row! {
    /// How far a run has come.
    pub struct Standing {
        pub id: String,
        pub status: String,
    }
}

fn renew(sql: &mut dyn Sql, node: &str, lease: Duration) -> Result<()> {
    let upsert = "INSERT INTO nodes (id, expires_at) VALUES (?1, {now} + ?2) ON CONFLICT (id) DO UPDATE SET expires_at = {now} + ?2";
    sql.send(upsert, &[&node, &(lease.as_millis() as u64)])
}

fn recover(sql: &mut dyn Sql) -> Result<()> {
    batch::erase_drafts(sql).and_then(|()| queue::recover(sql)).and_then(|()| webhooks::recover(sql))?;
    sql.send("DELETE FROM nodes WHERE id IN (SELECT id FROM nodes WHERE expires_at <= {now} {skip_locked})", &[])
}

impl Store {
    /// Whether other servers may be at work on the database.
    pub fn is_shared(&self) -> bool {
        matches!(self.database, Database::Postgres(_))
    }

    /// Makes this process a node. On SQLite it is then the only one, and takes back at once what the last one left.
    pub async fn join(&self, lease: Duration) -> Result<Option<ServerLock>> {
        let Database::Sqlite(path) = &self.database else { return self.renew_lease(lease).await.map(|()| None) };
        let lock = sqlite::lock(path)?;
        self.take_back_lost_work().await.map(|()| Some(lock))
    }

    /// With no length, this gives the lease up.
    pub async fn renew_lease(&self, lease: Duration) -> Result<()> {
        let node = Arc::clone(&self.node);
        self.write(move |sql| renew(sql, &node, lease)).await
    }

    pub async fn take_back_lost_work(&self) -> Result<()> {
        self.write_for(Some("recovery".into()), recover).await
    }

    /// The runs that the database has this node down for: all of them, or those that someone wants cancelled.
    pub async fn held_runs(&self, all: bool) -> Result<Vec<Claim>> {
        let (node, query) =
            (Arc::clone(&self.node), "SELECT account, id, attempt FROM runs WHERE node = ?1 AND cancelling + ?2 > 0");
        let rows = self.read(move |sql| sql.all::<(String, String, i64)>(query, &[&node, &all])).await?;
        Ok(rows
            .into_iter()
            .map(|(account, run, attempt)| Claim { account: account.into(), run: run.into(), attempt })
            .collect())
    }

    /// For these accounts' runs, in one query. Only for a shared database.
    pub async fn standings(&self, runs: impl Iterator<Item = (&str, &str)>) -> Result<Vec<Standing>> {
        let keys = runs.map(|(account, run)| format!("{account} {run}")).collect::<Vec<_>>().join(",");
        let query = "SELECT id, status FROM unnest(string_to_array(?1, ',')) AS key
            JOIN runs ON account = split_part(key, ' ', 1) AND id = split_part(key, ' ', 2)";
        self.read(move |sql| sql.all(query, &[&keys])).await
    }

    pub async fn mark_unstructured(&self, model: &str, time: Duration) -> Result<()> {
        let (model, time) = (model.to_owned(), time.as_millis() as u64);
        let upsert = "INSERT INTO unstructured (model, expires_at) VALUES (?1, {now} + ?2) ON CONFLICT (model) DO UPDATE SET expires_at = {now} + ?2";
        self.write(move |sql| sql.send(upsert, &[&model, &time])).await
    }

    /// Each marked model, and how long its mark has left.
    pub async fn unstructured(&self) -> Result<Vec<(String, Duration)>> {
        let marks = self.read(|sql| {
            sql.all::<(String, i64)>("SELECT model, expires_at - {now} FROM unstructured WHERE expires_at > {now}", &[])
        });
        Ok(marks.await?.into_iter().map(|(model, left)| (model, Duration::from_millis(left as u64))).collect())
    }

    pub async fn radio(&self) -> Result<Radio> {
        let Database::Postgres(address) = &self.database else { return Err(StoreError("SQLite has one node".into())) };
        Radio::open(address).await
    }
}
