//! The routes. The OpenAPI document is built from the same handlers.

mod account;
mod agents;
mod batch_creation;
mod batches;
mod console;
mod creation;
mod events;
mod files;
mod openai;
mod openapi;
mod operations;
mod runs;
mod steps;
mod validate;

use std::sync::Arc;

use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use tower_http::catch_panic::CatchPanicLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::http::{ApiError, Code};
use crate::node::Node;
use crate::telemetry;

pub(crate) fn router(node: &Arc<Node>) -> anyhow::Result<Router> {
    let (router, document) = OpenApiRouter::with_openapi(openapi::outline())
        .routes(routes!(account::models))
        .routes(routes!(agents::create_agent, agents::list_agents))
        .routes(routes!(agents::get_agent, agents::update_agent, agents::delete_agent))
        .routes(routes!(creation::create_run, runs::list_runs))
        .routes(routes!(runs::get_run, runs::delete_run))
        .routes(routes!(runs::cancel_run))
        .routes(routes!(runs::get_input))
        .routes(routes!(steps::get_source))
        .routes(routes!(runs::list_deliveries))
        .routes(routes!(steps::list_steps))
        .routes(routes!(events::stream_events))
        .routes(routes!(batch_creation::create_batch, batches::list_batches))
        .routes(routes!(batches::get_batch))
        .routes(routes!(batches::get_results))
        .routes(routes!(batches::cancel_batch))
        .routes(routes!(batch_creation::retry_batch))
        .routes(routes!(files::upload))
        .routes(routes!(files::get_file, files::delete_file))
        .routes(routes!(files::download))
        .routes(routes!(account::get_account))
        .routes(routes!(account::list_ledger))
        .routes(routes!(account::get_usage))
        .routes(routes!(account::get_stats))
        .routes(routes!(validate::validate))
        .routes(routes!(openai::complete))
        .routes(routes!(openai::list_models))
        .routes(routes!(operations::health))
        .routes(routes!(operations::readiness))
        .routes(routes!(operations::metrics))
        .split_for_parts();
    let document = Arc::new(openapi::with_errors(document));
    let mut router = router
        .route("/openapi.json", get(async move || axum::Json(&*document).into_response()))
        .merge(console::router())
        .fallback(async |uri| stray(uri, Code::NotFound, "there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(async |uri| {
            stray(uri, Code::MethodNotAllowed, "this route does not take that method")
        })
        .layer(CatchPanicLayer::custom(|_| ApiError::internal().into_response()));
    if node.catalog.config().metrics_token.is_some() {
        router = router
            .layer(Extension(telemetry::start_metrics()?))
            .layer(axum::middleware::from_fn(telemetry::count_request));
    }
    Ok(router.with_state(Arc::clone(node)))
}

fn stray(uri: Uri, code: Code, message: &str) -> Response {
    let error = ApiError::new(code, message);
    if uri.path().starts_with("/openai/") {
        openai::Refusal::from(error).into_response()
    } else {
        error.into_response()
    }
}
