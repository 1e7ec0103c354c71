//! Erases old runs and batches, a few at a time. The ledger keeps its lines.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use ulid::Ulid;

use crate::{BATCH_PREFIX, Result, Run, Store, runs};

impl Store {
    /// Erases what ended longer ago than `age`, and gives the number of runs.
    pub async fn erase_older_than(&self, age: Duration) -> Result<u64> {
        let cutoff = SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH);
        let (time, ulid) = (
            format!("{:.3}", Timestamp::try_from(cutoff).unwrap_or_default()),
            Ulid::from_datetime(cutoff).to_string().to_lowercase(),
        );
        let mut erased = 0;
        for account in self.read(|sql| sql.all::<String>("SELECT id FROM accounts", &[])).await? {
            let mut after = String::new();
            loop {
                // What ended before the cutoff was created before it. A batch keeps its runs until it is that old itself.
                let query = "SELECT object FROM runs WHERE account = ?1 AND id > ?2 AND id < ?3 AND NOT EXISTS (
                        SELECT 1 FROM batches WHERE batches.account = ?1 AND batches.id = batch AND COALESCE(finished_at, ?4) >= ?4
                    ) ORDER BY id LIMIT 100";
                let (owner, bound, cutoff) = (account.clone(), format!("run_{ulid}"), time.clone());
                let objects =
                    self.read(move |sql| sql.all::<String>(query, &[&owner, &after, &bound, &cutoff])).await?;
                let mut page = objects
                    .iter()
                    .map(|object| serde_json::from_str(object))
                    .collect::<serde_json::Result<Vec<Run>>>()?;
                let Some(last) = page.last() else { break };
                after = last.id.clone();
                page.retain(|run| run.finished_at.as_ref().is_some_and(|finished_at| *finished_at < time));
                erased += page.len() as u64;
                let owner = account.clone();
                self.write_for(Some(owner.as_str().into()), move |sql| {
                    page.iter().try_for_each(|run| runs::erase(sql, &owner, &run.id))
                })
                .await?;
            }
            let (bound, cutoff) = (format!("{BATCH_PREFIX}{ulid}"), time.clone());
            self.write(move |sql| {
                let delete = "DELETE FROM batches WHERE account = ?1 AND id < ?2 AND finished_at < ?3 RETURNING id";
                for batch in sql.all::<String>(delete, &[&account, &bound, &cutoff])? {
                    sql.send("DELETE FROM batch_failures WHERE batch = ?1", &[&batch])?;
                    runs::erase(sql, &account, &batch)?;
                }
                Ok(())
            })
            .await?;
        }
        if erased > 0 {
            self.writer.scrub().await?;
        }
        Ok(erased)
    }
}
