//! Credits. Once an account is metered, its balance is the sum of its ledger.

use std::sync::Arc;

use serde::Serialize;

use crate::sql::{Sql, row};
use crate::{Page, Result, Store, StoreError, new_id, now};

/// Leaves room for any debits inside 64 bits, and is exact in every JSON reader.
const MAX_BALANCE: i64 = (1 << 53) - 1;

row! {
    #[derive(Serialize, utoipa::ToSchema)]
    pub struct Entry {
        pub id: String,
        /// `debit`, `grant`, or the `waiver` by which a first grant writes off earlier use.
        pub kind: String,
        /// Negative for a debit.
        pub credits: i64,
        pub run: Option<String>,
        pub model: Option<String>,
        pub created_at: String,
    }
}

/// What one served call costs.
pub(crate) struct Debit {
    pub model: String,
    pub credits: u64,
}

const INSERT_ENTRY: &str =
    "INSERT INTO ledger (account, id, kind, credits, run, model, created_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";

pub(crate) fn debit(sql: &mut dyn Sql, account: &str, run: &str, debit: &Debit, metered: bool) -> Result<()> {
    let (Debit { model, credits }, time) = (debit, now());
    sql.send(INSERT_ENTRY, &[&account, &new_id("led_"), &"debit", &-(*credits as i64), &run, model, &time])?;
    if metered {
        sql.send("UPDATE accounts SET balance = balance - ?2 WHERE id = ?1", &[&account, credits])?;
    }
    Ok(())
}

impl Store {
    /// Gives the new balance, or `None` if no account has that name.
    pub async fn grant(&self, name: &str, credits: u64) -> Result<Option<i64>> {
        let name = name.to_owned();
        let found =
            self.read(move |sql| sql.one::<String>("SELECT id FROM accounts WHERE name = ?1", &[&name])).await?;
        let Some(account) = found.map(Arc::<str>::from) else { return Ok(None) };
        self.write_for(Some(Arc::clone(&account)), move |sql| {
            let before = sql.one::<Option<i64>>("SELECT balance FROM accounts WHERE id = ?1", &[&account])?.flatten();
            let balance = before.unwrap_or(0).checked_add_unsigned(credits).filter(|balance| *balance <= MAX_BALANCE);
            let balance = balance.ok_or_else(|| StoreError(format!("a balance cannot pass {MAX_BALANCE}")))?;
            let used: i64 = match before {
                Some(_) => 0,
                None => sql.all::<i64>("SELECT credits FROM usage WHERE account = ?1", &[&account])?.iter().sum(),
            };
            let none = None::<&str>;
            for (kind, credits) in (used > 0).then_some(("waiver", used)).into_iter().chain([("grant", credits as i64)])
            {
                sql.execute(INSERT_ENTRY, &[&account, &new_id("led_"), &kind, &credits, &none, &none, &now()])?;
            }
            sql.execute("UPDATE accounts SET balance = ?2 WHERE id = ?1", &[&account, &balance])?;
            Ok(Some(balance))
        })
        .await
    }

    pub async fn ledger(&self, account: &Arc<str>, page: Page) -> Result<(Vec<Entry>, Option<String>)> {
        let account = Arc::clone(account);
        let query = "SELECT id, id, kind, credits, run, model, created_at FROM ledger
            WHERE account = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3";
        self.read(move |sql| Ok(page.cut(sql.all(query, &[&account, &page.bound(), &page.rows()])?))).await
    }
}
