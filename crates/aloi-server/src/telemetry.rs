//! Logs and metrics. Neither ever holds a key, a prompt or an output.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use aloi_run::Step;
use aloi_store::Run;
use anyhow::{Context, Result};
use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::Response;
use metrics::{counter, histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const SECONDS: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];

/// Logs go to standard error: as JSON lines, unless a person is reading.
pub fn start_logs(level: &str) -> Result<()> {
    let level: Level = level.parse().ok().context("`log_level` must be error, warn, info or debug")?;
    // Libraries may log URLs and headers.
    let ours = tracing_subscriber::registry().with(Targets::new().with_target("aloi", level));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        ours.with(lines).try_init()
    } else {
        ours.with(lines.json().flatten_event(true)).try_init()
    }?;
    Ok(())
}

pub(crate) fn start_metrics() -> Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
    let tended = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            tended.run_upkeep();
        }
    });
    Ok(handle)
}

pub(crate) async fn count_request(request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    histogram!("aloi_http_request_seconds", "route" => route.clone()).record(started.elapsed());
    counter!("aloi_http_requests_total", "route" => route, "status" => response.status().as_str().to_owned())
        .increment(1);
    response
}

pub(crate) fn count_step(step: &Step) {
    let Some(call) = step.call() else { return };
    let model = [("model", call.model.clone())];
    histogram!("aloi_call_seconds", &model).record(Duration::from_millis(call.duration_ms));
    counter!("aloi_input_tokens_total", &model).increment(call.usage.input_tokens);
    counter!("aloi_output_tokens_total", &model).increment(call.usage.output_tokens);
    counter!("aloi_credits_total", &model).increment(call.credits);
}

pub(crate) fn count_ending(run: &Run) {
    let (status, credits) = (run.status.name(), run.usage.credits);
    let code = run.error.as_ref().map(|error| error.code.to_string()).unwrap_or_default();
    // An error's message may quote the output, so only its code is logged.
    match run.error {
        Some(_) => tracing::info!(run = run.id, model = run.model, code, credits, "run failed"),
        None => tracing::debug!(run = run.id, model = run.model, status, credits, "run ended"),
    }
    counter!("aloi_runs_total", "status" => status, "code" => code).increment(1);
}
