//! One model call, over all its attempts.

use std::sync::Arc;
use std::time::Duration;

use aloi_model::{Failure, FailureKind, Model, Reply, Request, Stop, Usage, estimate_tokens};
use aloi_schema::{Conforming, Dialect, Reason, Rejection, Schema};
use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep, timeout_at};

use crate::machine::{GARBLED, refusal};
use crate::{Call, CallKind, Halt, Journal, ModelChoice, Models, Requested, Spec, Step, TextEvent, evidence, prompt};

/// A turn that asks for more has run away.
const MAX_TOOL_CALLS: usize = 64;
const ATTEMPTS: usize = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// Output tokens that a call is expected to use, where the run sets no limit.
const USUAL_OUTPUT_TOKENS: u32 = 256;
/// More than any model takes or gives in one call.
const MAX_TOKENS: u64 = 1 << 40;

/// Makes a call within the time `allowed`, unless `halted` resolves first.
pub(crate) async fn call(
    (spec, steps): (&Spec, &[Step]),
    (kind, choice): (CallKind, &ModelChoice),
    allowed: Duration,
    models: &impl Models,
    journal: &mut impl Journal,
    halted: impl Future<Output = Halt>,
) -> Step {
    if kind == CallKind::Turn && !spec.text(steps).is_empty() {
        journal.text(TextEvent::Reset);
    }
    let request = match prompt::request(spec, steps, kind, choice) {
        Ok(request) => request,
        Err(Failure { kind: cause, message, .. }) => {
            return Step::Failed { kind, model: choice.id.clone(), cause, message, duration_ms: 0 };
        }
    };
    let (started, streamed) = (Instant::now(), String::new());
    let mut call = Calling { spec, steps, choice, dialect: None, kind, request, allowed, started, streamed };
    let result = tokio::select! {
        biased;
        halt = halted => Err(Interruption::Halt(halt)),
        result = call.with_retries(models, journal) => result,
    };
    call.into_step(result, journal).await
}

enum Interruption {
    Failure(Failure),
    Halt(Halt),
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

struct Calling<'a> {
    spec: &'a Spec,
    steps: &'a [Step],
    choice: &'a ModelChoice,
    dialect: Option<Dialect>,
    kind: CallKind,
    request: Request<'a>,
    allowed: Duration,
    /// Moved forward by each wait that the time-out leaves out.
    started: Instant,
    /// What the current attempt has sent.
    streamed: String,
}

impl Calling<'_> {
    async fn with_retries(&mut self, models: &impl Models, journal: &mut impl Journal) -> Result<Reply, Interruption> {
        let choice = self.choice;
        let model = models.get(&choice.id, self.spec.schema.is_some())?;
        self.dialect = model.dialect();
        let input_tokens = self.request.estimated_tokens();
        if let Some(limit) = choice.context_tokens.filter(|&limit| input_tokens > limit) {
            let message = format!("the input takes about {input_tokens} tokens, and {} holds {limit}", choice.id);
            return Err(Failure::new(FailureKind::InputTooLong, message).into());
        }
        let output_tokens = self.request.max_output_tokens.unwrap_or(USUAL_OUTPUT_TOKENS).into();
        let estimate = choice.prices.credits(&Usage { input_tokens, cached_input_tokens: 0, output_tokens });
        self.untimed(journal.reserve(estimate)).await.map_err(Interruption::Halt)?;
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_BACKOFF).with_max_times(ATTEMPTS - 1);
        let mut delays = None;
        loop {
            let failure = match self.attempt(model.as_ref(), journal).await {
                Err(Interruption::Failure(failure)) => failure,
                other => return other,
            };
            if !std::mem::take(&mut self.streamed).is_empty() {
                journal.text(TextEvent::Reset);
            }
            if failure.kind == FailureKind::SchemaUnsupported {
                models.mark_unstructured(&choice.id);
            }
            let delay = delays.get_or_insert_with(|| backoff.with_jitter().build()).next();
            let Some(delay) = delay.filter(|_| failure.kind == FailureKind::Transient) else {
                return Err(failure.into());
            };
            let asked = failure.retry_after.unwrap_or_default();
            if asked > self.allowed.saturating_sub(self.started.elapsed()) {
                let message = format!("{failure}; it asks for a wait of {} s, past the run's timeout", asked.as_secs());
                return Err(Failure { message, ..failure }.into());
            }
            self.timed(sleep(delay.max(asked))).await?;
        }
    }

    async fn attempt(&mut self, model: &dyn Model, journal: &mut impl Journal) -> Result<Reply, Interruption> {
        let _slot = self.untimed(model.slot(self.spec.background)).await?;
        let mut on_text = |text: &str| {
            self.streamed.push_str(text);
            journal.text(TextEvent::Delta(text));
        };
        let call = model.call(&self.request, (self.kind == CallKind::Turn).then_some(&mut on_text));
        Ok(within(self.started + self.allowed, call).await??)
    }

    async fn timed<T>(&self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        within(self.started + self.allowed, work).await
    }

    async fn untimed<T>(&mut self, wait: impl Future<Output = T>) -> T {
        let before = Instant::now();
        let result = wait.await;
        self.started += before.elapsed();
        result
    }

    async fn into_step(mut self, result: Result<Reply, Interruption>, journal: &mut impl Journal) -> Step {
        let streamed = std::mem::take(&mut self.streamed);
        match result {
            Ok(reply) => {
                if self.kind == CallKind::Turn {
                    complete_text(journal, &streamed, &reply.text);
                }
                let verdict = match self.request.schema {
                    Some(schema) => Some(judge(schema, self.dialect, &reply).await),
                    None => None,
                };
                let mut call = self.billed(reply, verdict);
                self.add_evidence(&mut call);
                if let Some(value) = &call.value
                    && let Err(rejection) = journal.review(value).await
                {
                    (call.value, call.evidence, call.rejection) = (None, None, Some(rejection));
                }
                Step::Served(call)
            }
            Err(Interruption::Failure(Failure { kind: cause, message, .. })) => {
                let (model, duration_ms) = (self.choice.id.clone(), self.duration_ms());
                Step::Failed { kind: self.kind, model, cause, message, duration_ms }
            }
            Err(Interruption::Halt(halt)) => {
                let reply =
                    (!streamed.is_empty()).then_some(Reply { text: streamed, stop: Stop::Length, ..Reply::default() });
                Step::Halted { halt, cut_off: reply.map(|reply| self.billed(reply, None)) }
            }
        }
    }

    fn add_evidence(&self, call: &mut Call) {
        let schema = self.request.schema.filter(|schema| self.spec.settings.evidence || schema.demands_evidence());
        let Some((schema, value)) = schema.zip(call.value.as_ref()) else { return };
        let weigh = || evidence::weigh(self.spec, self.steps, schema, value);
        let is_server =
            tokio::runtime::Handle::current().runtime_flavor() == tokio::runtime::RuntimeFlavor::MultiThread;
        match if is_server { tokio::task::block_in_place(weigh) } else { weigh() } {
            Ok(evidence) => call.evidence = self.spec.settings.evidence.then_some(evidence),
            Err(rejection) => (call.value, call.rejection) = (None, Some(rejection)),
        }
    }

    fn billed(&self, mut reply: Reply, verdict: Option<Result<Conforming, Rejection>>) -> Call {
        let written = reply.text.len() + reply.tool_calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let (input_tokens, output_tokens) = (self.request.estimated_tokens(), estimate_tokens(written));
        if reply.tool_calls.len() > MAX_TOOL_CALLS {
            reply.stop = Stop::Garbled;
        }
        // A call in a reply that was cut off or filtered is never made.
        let calls = reply.tool_calls.into_iter().filter(|_| reply.stop == Stop::Finished);
        let requested = |call| Requested { call_id: format!("call_{}", ulid::Ulid::generate()).to_lowercase(), call };
        let mut usage = reply.usage.unwrap_or(Usage { input_tokens, cached_input_tokens: 0, output_tokens });
        (usage.input_tokens, usage.output_tokens) =
            (usage.input_tokens.min(MAX_TOKENS), usage.output_tokens.min(MAX_TOKENS));
        let (value, rejection) = match verdict {
            Some(Ok(value)) => (Some(value), None),
            Some(Err(rejection)) => (None, Some(rejection)),
            None => (None, None),
        };
        Call {
            kind: self.kind,
            model: self.choice.id.clone(),
            text: reply.text,
            stop: reply.stop,
            tool_calls: calls.map(requested).collect(),
            echo: reply.echo,
            usage,
            estimated: reply.usage.is_none(),
            credits: self.choice.prices.credits(&usage),
            duration_ms: self.duration_ms(),
            rejection,
            value,
            evidence: None,
        }
    }

    fn duration_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }
}

async fn within<T>(deadline: Instant, work: impl Future<Output = T>) -> Result<T, Interruption> {
    timeout_at(deadline, work).await.map_err(|_| Interruption::Halt(Halt::Timeout))
}

/// Makes the deltas add up to `text`, whatever the host streamed.
fn complete_text(journal: &mut impl Journal, streamed: &str, text: &str) {
    let rest = text.strip_prefix(streamed).unwrap_or_else(|| {
        journal.text(TextEvent::Reset);
        text
    });
    if !rest.is_empty() {
        journal.text(TextEvent::Delta(rest));
    }
}

async fn judge(schema: &Arc<Schema>, dialect: Option<Dialect>, reply: &Reply) -> Result<Conforming, Rejection> {
    match reply.stop {
        Stop::Refusal => Err(refusal(&reply.text)),
        Stop::Length => Err(Rejection::new(Reason::Truncated, "the reply was stopped before its end, for its length")),
        Stop::Garbled => Err(Rejection::new(Reason::NoJson, GARBLED)),
        Stop::Finished => read(schema, dialect, &reply.text).await,
    }
}

/// Reads a reply, on a blocking thread unless it is quick.
pub async fn read(schema: &Arc<Schema>, dialect: Option<Dialect>, text: &str) -> Result<Conforming, Rejection> {
    if let Some(verdict) = schema.read_briefly(dialect, text) {
        return verdict;
    }
    let (schema, text) = (Arc::clone(schema), text.to_owned());
    let verdict = tokio::task::spawn_blocking(move || schema.read_from(dialect, &text)).await;
    verdict.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
