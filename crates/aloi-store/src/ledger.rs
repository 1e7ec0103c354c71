//! Credits. Once an account is metered, its balance is the sum of its ledger.

use std::sync::Arc;

use aloi_model::Usage;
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

row! {
    #[derive(Serialize, utoipa::ToSchema)]
    pub struct DailyUsage {
        /// In UTC.
        pub day: String,
        pub model: String,
        pub calls: i64,
        pub input_tokens: i64,
        pub output_tokens: i64,
        pub credits: i64,
    }
}

/// What one served call costs.
pub(crate) struct Debit {
    pub model: String,
    pub usage: Usage,
    pub credits: u64,
}

const INSERT_ENTRY: &str =
    "INSERT INTO ledger (account, id, kind, credits, run, model, created_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";

pub(crate) fn debit(sql: &mut dyn Sql, account: &str, run: &str, debit: &Debit) -> Result<()> {
    let (Debit { model, usage, credits }, time) = (debit, now());
    sql.send(INSERT_ENTRY, &[&account, &new_id("led_"), &"debit", &-(*credits as i64), &run, model, &time])?;
    let add = "INSERT INTO usage (account, day, model, calls, input_tokens, output_tokens, credits)
        VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6) ON CONFLICT (account, day, model) DO UPDATE SET calls = usage.calls + 1,
        input_tokens = usage.input_tokens + ?4, output_tokens = usage.output_tokens + ?5, credits = usage.credits + ?6";
    sql.send(add, &[&account, &&time[..10], model, &usage.input_tokens, &usage.output_tokens, credits])?;
    let charge = "UPDATE accounts SET balance = balance - ?2 WHERE id = ?1 AND balance IS NOT NULL";
    sql.send(charge, &[&account, credits])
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

    /// The days are `YYYY-MM-DD`, both included.
    pub async fn usage(&self, account: &Arc<str>, from: String, to: String) -> Result<Vec<DailyUsage>> {
        let account = Arc::clone(account);
        let query = "SELECT day, model, calls, input_tokens, output_tokens, credits FROM usage
            WHERE account = ?1 AND day >= ?2 AND day <= ?3 ORDER BY day DESC, model";
        self.read(move |sql| sql.all(query, &[&account, &from, &to])).await
    }
}
