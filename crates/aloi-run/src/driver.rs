//! Does what [`next`] says, and turns what happens into steps. Every interface runs through here.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use aloi_model::{Failure, Model};
use aloi_schema::{Conforming, Rejection};
use futures_util::StreamExt;
use tokio::time::{Instant, sleep};

use crate::{Halt, Next, NoTools, Outcome, Spec, Step, Toolbox, calling, documents, next, tools};

/// The models that runs may call.
pub trait Models: Sync {
    /// Fails for a model that is gone, or that is asked for structured output and has none.
    fn get(&self, id: &str, structured: bool) -> Result<Arc<dyn Model>, Failure>;

    /// The model's host said that it has no structured output.
    fn mark_unstructured(&self, id: &str);
}

/// Where a run's steps are kept and paid for.
pub trait Journal: Send {
    type Error;

    /// Waits until a call of about this cost may start, or refuses it.
    fn reserve(&mut self, credits: u64) -> impl Future<Output = Result<(), Halt>> + Send;

    /// Keeps the last of `steps`, with the outcome if it ends the run. Nothing more happens until this returns.
    fn record(
        &mut self,
        steps: &[Step],
        outcome: Option<&Outcome>,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// The caller's own check of a conforming value. A rejection is corrected like any other.
    fn review(&mut self, _: &Conforming) -> impl Future<Output = Result<(), Rejection>> + Send {
        std::future::ready(Ok(()))
    }

    /// The agent's answer, as it is produced.
    fn text(&mut self, event: TextEvent<'_>);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextEvent<'a> {
    Delta(&'a str),
    /// Drop the text so far.
    Reset,
}

/// Keeps nothing, and lets every call start.
pub struct InMemory;

impl Journal for InMemory {
    type Error = Infallible;

    async fn reserve(&mut self, _: u64) -> Result<(), Halt> {
        Ok(())
    }

    async fn record(&mut self, _: &[Step], _: Option<&Outcome>) -> Result<(), Infallible> {
        Ok(())
    }

    fn text(&mut self, _: TextEvent<'_>) {}
}

/// Runs `spec` from the start, in memory.
pub async fn run(spec: &Spec, models: &impl Models) -> Outcome {
    let Ok(outcome) = drive(spec, &mut Vec::new(), models, &NoTools, &mut InMemory, std::future::pending()).await;
    outcome
}

/// Takes a run from its `steps` to its end, or until `halted` resolves.
pub async fn drive<J: Journal>(
    spec: &Spec,
    steps: &mut Vec<Step>,
    models: &impl Models,
    toolbox: &impl Toolbox,
    journal: &mut J,
    halted: impl Future<Output = Halt> + Send,
) -> Result<Outcome, J::Error> {
    let (mut halted, mut action, mut in_flight) = (pin!(halted), next(spec, steps), None);
    let mut last_step = Instant::now();
    loop {
        let spent = Duration::from_millis(steps.iter().map(Step::duration_ms).sum());
        let allowed = Duration::from_secs_f64(spec.settings.timeout).saturating_sub(spent);
        let step = match action {
            Next::Finish(outcome) => return Ok(outcome),
            Next::Call { kind, model } => {
                calling::call((spec, steps), (kind, spec.model_at(model)), allowed, models, journal, &mut halted).await
            }
            // Each file has a limit of its own, and the wait for a reader does not count.
            Next::ReadFiles => unless_stopped(Box::pin(documents::read(spec)), Duration::MAX, &mut halted).await,
            Next::ListTools => {
                let listing = Box::pin(async {
                    let tools = toolbox.list().await;
                    Step::Listed { tools, duration_ms: last_step.elapsed().as_millis() as u64 }
                });
                unless_stopped(listing, allowed, &mut halted).await
            }
            Next::RunTools => {
                let calls = in_flight.get_or_insert_with(|| tools::start(steps, toolbox));
                let finishing = async {
                    let mut step = calls.next().await.expect("a call with no result");
                    step.elapsed_ms = last_step.elapsed().as_millis() as u64;
                    Step::Tool(step)
                };
                unless_stopped(finishing, allowed, &mut halted).await
            }
        };
        steps.push(step);
        action = next(spec, steps);
        in_flight = in_flight.filter(|_| matches!(action, Next::RunTools));
        journal.record(steps, if let Next::Finish(outcome) = &action { Some(outcome) } else { None }).await?;
        last_step = Instant::now();
    }
}

async fn unless_stopped(
    work: impl Future<Output = Step>,
    allowed: Duration,
    halted: impl Future<Output = Halt>,
) -> Step {
    let halt = tokio::select! {
        biased;
        halt = halted => halt,
        step = work => return step,
        () = sleep(allowed) => Halt::Timeout,
    };
    Step::Halted { halt, cut_off: None }
}
