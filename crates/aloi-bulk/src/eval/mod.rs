//! Scores a model on labelled cases.

mod case;
mod compare;

use std::collections::BTreeMap;

use aloi_run::{CallKind, Halt, InMemory, Models, NoTools, Spec, Step, Totals, drive, stops_job};
use anyhow::{Result, bail};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;

pub use case::Case;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub right: u64,
    pub fields: u64,
    pub accuracy: f64,
}

impl Tally {
    fn add(&mut self, is_right: bool) {
        (self.right, self.fields) = (self.right + u64::from(is_right), self.fields + 1);
        self.accuracy = self.right as f64 / self.fields as f64;
    }
}

#[derive(Default, Serialize)]
pub struct Score {
    pub model: String,
    pub cases: u64,
    pub conforming: u64,
    pub conformance: f64,
    #[serde(flatten)]
    pub tally: Tally,
    pub corrections: u64,
    pub usage: Totals,
    pub median_latency_ms: u64,
    pub p95_latency_ms: u64,
    pub paths: BTreeMap<String, Tally>,
    /// Each failed case, and each wrong field of the others.
    pub misses: Vec<Value>,
}

/// Each case takes the place of the input and the schema of `spec`. A case that fails has all its fields wrong.
pub async fn evaluate(
    cases: &[Case],
    spec: &Spec,
    concurrency: usize,
    models: &impl Models,
    advance: impl Fn(),
) -> Result<Score> {
    let run = async |(index, case): (usize, &Case)| {
        let (spec, mut steps) =
            (Spec { input: case.input.clone(), schema: Some(case.schema.clone()), ..spec.clone() }, Vec::new());
        let Ok(outcome) =
            drive(&spec, &mut steps, models, &NoTools, &mut InMemory, std::future::pending::<Halt>()).await;
        (index, outcome, steps)
    };
    let mut runs = stream::iter(cases.iter().enumerate()).map(run).buffer_unordered(concurrency);
    let (mut score, mut latencies, mut misses) =
        (Score { model: spec.model.id.clone(), ..Score::default() }, Vec::new(), Vec::new());
    while let Some((index, outcome, steps)) = runs.next().await {
        let (case, value) = (&cases[index], outcome.json().map(|json| json.to_value()));
        match outcome.error() {
            // A refused schema is one case's failure, where each has its own.
            Some(error) if stops_job(&steps) && error.code != aloi_run::ErrorCode::OutputSchemaRejected => {
                bail!("{error}")
            }
            Some(error) => misses.push((index, serde_json::json!({"id": case.id, "error": error}))),
            None => score.conforming += 1,
        }
        for field in case.labels.judge(value.as_ref()) {
            score.tally.add(field.is_right);
            score.paths.entry(field.path.clone()).or_default().add(field.is_right);
            if value.is_some() && !field.is_right {
                misses.push((index, serde_json::json!({"id": case.id, "path": field.path, "expected": field.expected, "given": field.given})));
            }
        }
        score.corrections +=
            steps.iter().filter_map(Step::call).filter(|call| call.kind == CallKind::Correction).count() as u64;
        (score.cases, score.usage) = (score.cases + 1, score.usage.plus(outcome.usage));
        latencies.push(steps.iter().map(Step::duration_ms).sum::<u64>());
        advance();
    }
    latencies.sort_unstable();
    misses.sort_by_key(|(index, _)| *index);
    let percentile = |percent: usize| latencies.get(latencies.len() * percent / 100).copied().unwrap_or_default();
    (score.median_latency_ms, score.p95_latency_ms) = (percentile(50), percentile(95));
    Ok(Score {
        conformance: score.conforming as f64 / score.cases as f64,
        misses: misses.into_iter().map(|(_, miss)| miss).collect(),
        ..score
    })
}
