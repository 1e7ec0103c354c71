//! Totals by day and model, kept in the same transactions as the runs that they count.

use std::sync::Arc;

use aloi_run::{CallKind, Step, Totals};
use serde::Serialize;

use crate::sql::{Sql, row};
use crate::{Result, Status, Store, now};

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

row! {
    #[derive(Serialize, utoipa::ToSchema)]
    pub struct DailyStats {
        /// In UTC.
        pub day: String,
        pub succeeded: i64,
        pub failed: i64,
        pub cancelled: i64,
        pub corrections: i64,
        pub credits: i64,
    }
}

/// What one write adds.
pub(crate) struct Tally {
    model: String,
    totals: Totals,
    is_correction: bool,
    status: Status,
}

impl Tally {
    /// For a run that stands at `status` after `step`.
    pub fn new(model: &str, step: Option<&Step>, status: Status) -> Self {
        let call = step.and_then(Step::call);
        Self {
            model: call.map_or(model, |call| &call.model).to_owned(),
            totals: Totals::of(step.map_or(&[], std::slice::from_ref)),
            is_correction: call.is_some_and(|call| call.kind == CallKind::Correction),
            status,
        }
    }

    pub fn add(&self, sql: &mut dyn Sql, account: &str) -> Result<()> {
        let Self { model, totals: Totals { calls, input_tokens, output_tokens, credits }, is_correction, status } =
            self;
        let add = "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
            ON CONFLICT (account, day, model) DO UPDATE SET calls = usage.calls + ?4, input_tokens = usage.input_tokens + ?5,
            output_tokens = usage.output_tokens + ?6, credits = usage.credits + ?7, corrections = usage.corrections + ?8,
            succeeded = usage.succeeded + ?9, failed = usage.failed + ?10, cancelled = usage.cancelled + ?11";
        let [succeeded, failed, cancelled] =
            [Status::Succeeded, Status::Failed, Status::Cancelled].map(|ended| ended == *status);
        sql.send(
            add,
            &[
                &account,
                &&now()[..10],
                model,
                calls,
                input_tokens,
                output_tokens,
                credits,
                is_correction,
                &succeeded,
                &failed,
                &cancelled,
            ],
        )
    }
}

impl Store {
    /// The days are `YYYY-MM-DD`, both included.
    pub async fn usage(&self, account: &Arc<str>, [from, to]: [String; 2]) -> Result<Vec<DailyUsage>> {
        let account = Arc::clone(account);
        let query = "SELECT day, model, calls, input_tokens, output_tokens, credits FROM usage
            WHERE account = ?1 AND day >= ?2 AND day <= ?3 AND calls > 0 ORDER BY day DESC, model";
        self.read(move |sql| sql.all(query, &[&account, &from, &to])).await
    }

    pub async fn stats(&self, account: &Arc<str>, [from, to]: [String; 2]) -> Result<Vec<DailyStats>> {
        let account = Arc::clone(account);
        let sums = ["succeeded", "failed", "cancelled", "corrections", "credits"]
            .map(|name| format!("CAST(SUM({name}) AS BIGINT)"));
        let query = format!(
            "SELECT day, {} FROM usage WHERE account = ?1 AND day >= ?2 AND day <= ?3 GROUP BY day ORDER BY day DESC",
            sums.join(", ")
        );
        self.read(move |sql| sql.all(&query, &[&account, &from, &to])).await
    }
}
