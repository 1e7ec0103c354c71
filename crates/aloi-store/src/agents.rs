//! Agents, each kept as one JSON text.

use std::sync::Arc;

use crate::{Page, Result, Store};

impl Store {
    pub async fn create_agent(&self, account: &Arc<str>, id: &str, body: String) -> Result<()> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let insert = "INSERT INTO agents (account, id, body) VALUES (?1, ?2, ?3)";
        self.write(move |sql| sql.execute(insert, &[&account, &id, &body]).map(drop)).await
    }

    pub async fn agent(&self, account: &Arc<str>, id: &str) -> Result<Option<String>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        self.read(move |sql| sql.one("SELECT body FROM agents WHERE account = ?1 AND id = ?2", &[&account, &id])).await
    }

    pub async fn agents(&self, account: &Arc<str>, page: Page) -> Result<(Vec<String>, Option<String>)> {
        let account = Arc::clone(account);
        let query = "SELECT id, body FROM agents WHERE account = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3";
        self.read(move |sql| Ok(page.cut(sql.all(query, &[&account, &page.bound(), &page.rows()])?))).await
    }

    /// Changes nothing, and says so, if the agent is no longer `old`.
    pub async fn replace_agent(&self, account: &Arc<str>, id: &str, old: String, new: String) -> Result<bool> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let update = "UPDATE agents SET body = ?4 WHERE account = ?1 AND id = ?2 AND body = ?3";
        self.write(move |sql| Ok(sql.execute(update, &[&account, &id, &old, &new])? > 0)).await
    }

    pub async fn delete_agent(&self, account: &Arc<str>, id: &str) -> Result<bool> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let delete = "DELETE FROM agents WHERE account = ?1 AND id = ?2";
        let deleted = self.write(move |sql| sql.execute(delete, &[&account, &id])).await? > 0;
        if deleted {
            self.writer.scrub().await?;
        }
        Ok(deleted)
    }
}
