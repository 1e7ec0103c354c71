//! What an account can use, and has used.

use aloi_runtime::ModelInfo;
use aloi_store::{Account, DailyStats, DailyUsage, Entry};
use axum::extract::State;
use jiff::civil::Date;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::{Answer, ApiError, Authorised, Data, List, PageQuery, Query, Shared, data, list};

/// List the models, the default first
#[utoipa::path(get, path = "/v1/models", tag = "models", responses((status = 200, body = List<ModelInfo>)))]
pub(super) async fn models(State(node): Shared, _: Authorised) -> Answer {
    Ok(list(node.catalog.listed().map(|id| node.catalog.info(id)).collect(), None))
}

/// Read the account
#[utoipa::path(get, path = "/v1/account", tag = "account", responses((status = 200, body = Data<Account>)))]
pub(super) async fn get_account(State(node): Shared, Authorised(account): Authorised) -> Answer {
    Ok(data(node.store.account(&account).await?))
}

/// List grants and debits
#[utoipa::path(get, path = "/v1/account/ledger", tag = "account", params(PageQuery), responses((status = 200, body = List<Entry>)))]
pub(super) async fn list_ledger(
    State(node): Shared,
    Authorised(account): Authorised,
    Query(query): Query<PageQuery>,
) -> Answer {
    let (entries, cursor) = node.store.ledger(&account, query.page("led_")?).await?;
    Ok(list(entries, cursor))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Days {
    /// The first day, in UTC.
    #[param(value_type = Option<String>, format = Date)]
    from: Option<Date>,
    /// The last day.
    #[param(value_type = Option<String>, format = Date)]
    to: Option<Date>,
}

impl Days {
    fn range(&self) -> Result<[String; 2], ApiError> {
        match (self.from.unwrap_or(Date::ZERO), self.to.unwrap_or(Date::MAX)) {
            (from, to) if from > to => Err(ApiError::invalid("from", "is after `to`")),
            (from, to) => Ok([from.to_string(), to.to_string()]),
        }
    }
}

/// Total the calls by day and model
#[utoipa::path(get, path = "/v1/usage", tag = "account", params(Days), responses((status = 200, body = List<DailyUsage>)))]
pub(super) async fn get_usage(
    State(node): Shared,
    Authorised(account): Authorised,
    Query(days): Query<Days>,
) -> Answer {
    Ok(list(node.store.usage(&account, days.range()?).await?, None))
}

/// Count the ended runs, corrections and credits by day
#[utoipa::path(get, path = "/v1/stats", tag = "account", params(Days), responses((status = 200, body = List<DailyStats>)))]
pub(super) async fn get_stats(
    State(node): Shared,
    Authorised(account): Authorised,
    Query(days): Query<Days>,
) -> Answer {
    Ok(list(node.store.stats(&account, days.range()?).await?, None))
}
