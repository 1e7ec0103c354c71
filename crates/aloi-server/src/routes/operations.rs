//! For operators and their probes.

use aloi_store::KeyHash;
use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{Answer, ApiError, Code, Data, ErrorBody, Shared, bearer, data};

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// The process is up
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = 200, body = Data<Health>)))]
pub(super) async fn health() -> Response {
    data(Health { status: "ok" })
}

/// New runs can be kept
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()),
    responses((status = 200, body = Data<Health>), (status = 503, body = ErrorBody)))]
pub(super) async fn readiness(State(node): Shared) -> Answer {
    node.store.check().await?;
    Ok(data(Health { status: "ok" }))
}

/// Prometheus metrics, for the bearer of `metrics_token`
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = 200, body = String), (status = 401, body = ErrorBody), (status = 404, body = ErrorBody)))]
pub(super) async fn metrics(
    State(node): Shared,
    recorder: Option<Extension<PrometheusHandle>>,
    headers: HeaderMap,
) -> Answer {
    let Some((token, recorder)) = node.catalog.config().metrics_token.as_ref().zip(recorder) else {
        return Err(ApiError::new(Code::NotFound, "metrics are off; set `metrics_token`"));
    };
    // Comparing hashes tells nothing of the token by its timing.
    if bearer(&headers).ok() != Some(KeyHash::of(token)) {
        return Err(ApiError::new(Code::Unauthorized, "send `metrics_token` as `Authorization: Bearer TOKEN`"));
    }
    metrics::gauge!("aloi_runs_in_hand").set(node.run_lanes.in_hand() as f64);
    metrics::gauge!("aloi_webhooks_in_hand").set(node.webhook_lanes.in_hand() as f64);
    Ok(recorder.render().into_response())
}
