//! Runs many records side by side, and gives their results in order.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aloi_run::{
    ErrorCode, Halt, Hold, Models, NoTools, Outcome, Purse, RunError, Spec, Step, TextEvent, Totals, drive, stops_job,
};
use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};

use crate::journal::{Header, Journal};
use crate::output::{Output, publish};
use crate::records::{Record, extension};
use crate::table::MAX_SHEET_RECORDS;
use crate::{Columns, Line, Source, Summary};

/// Records that are read before their turn.
const READ_AHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    New,
    Resume,
    /// Resumes too.
    RetryFailed,
}

pub struct Job {
    pub source: Source,
    /// Each record takes the place of its input.
    pub spec: Spec,
    pub mode: Mode,
    pub concurrency: usize,
    pub limit: Option<usize>,
    pub max_credits: Option<u64>,
}

/// How far a job has come.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    /// The records that this sitting has to run, and has run.
    pub total: u64,
    pub done: u64,
    pub failed: u64,
    pub credits: u64,
}

struct State {
    journal: Journal,
    pace: Pace,
    summary: Summary,
    /// The records before this one have been written out.
    written: usize,
    /// Standard output takes results as soon as they are in order. A file is written at the end.
    output: Option<Output>,
}

struct Running<'a> {
    job: &'a Job,
    state: Mutex<State>,
    purse: Arc<Purse>,
}

impl Job {
    /// Also gives the name under which an edited output was put aside.
    pub async fn run(self, models: &impl Models, report: impl Fn(Pace)) -> Result<(Summary, Option<PathBuf>)> {
        let job = Arc::new(self);
        let journal = job.open_journal()?;
        let places = journal.places.iter().take(job.limit.unwrap_or(usize::MAX));
        let due: Vec<bool> =
            places.map(|place| place.is_empty() || (place.has_failed() && job.mode == Mode::RetryFailed)).collect();
        let pace =
            Pace { total: due.iter().filter(|due| **due).count() as u64, credits: journal.credits, ..Pace::default() };
        let output = job.source.output.is_none().then(Output::standard);
        let state = Mutex::new(State { journal, pace, summary: Summary::default(), written: 0, output });
        let (running, count) = (Running { job: &job, state, purse: Arc::default() }, due.len());
        report(pace);

        let ((sender, mut receiver), reader) = (tokio::sync::mpsc::channel(READ_AHEAD), Arc::clone(&job));
        let reading = tokio::task::spawn_blocking(move || {
            let mut indices = 0..;
            let read = reader.source.read(&mut |record| match indices.next().filter(|index| *index < due.len()) {
                Some(index) if due[index] => {
                    Ok(sender.blocking_send((index, record)).ok().context("the job has stopped")?)
                }
                Some(_) => Ok(()),
                None => bail!("the rest is past the limit"),
            });
            if indices.start >= due.len() || sender.is_closed() {
                Ok(())
            } else {
                read.and_then(|()| bail!("the input changed while it was read"))
            }
        });
        let records = stream::poll_fn(move |context| receiver.poll_recv(context));
        let records = records.take_while(|_| std::future::ready(running.state().summary.stopped_by.is_none()));
        let runs = records.map(|(index, record)| running.run(index, record, models)).buffer_unordered(job.concurrency);
        runs.map_ok(report).try_collect::<()>().await?;
        reading.await??;
        job.finish(running.state.into_inner().unwrap_or_else(PoisonError::into_inner), count)
    }

    fn open_journal(&self) -> Result<Journal> {
        let Some(output) = &self.source.output else { return Journal::temporary(self.source.survey()?.count) };
        ensure!(!["xls", "ods", "numbers"].contains(&extension(output).as_str()), "name a table .xlsx, .csv or .tsv");
        let path = output.with_added_extension("journal");
        match (self.mode, output.exists(), path.exists()) {
            (Mode::New, _, true) => bail!(
                "{} holds an earlier job; go on with --resume or --retry-failed, or use another --output",
                path.display()
            ),
            (_, true, false) => {
                bail!("{} exists, with no journal to go on from; use another --output", output.display())
            }
            (Mode::RetryFailed, _, false) => bail!("there is no {} to retry from", path.display()),
            _ => {}
        }
        let survey = self.source.survey()?;
        let rows = survey.count.min(self.limit.unwrap_or(usize::MAX));
        ensure!(
            extension(output) != "xlsx" || rows <= MAX_SHEET_RECORDS,
            "a sheet holds {MAX_SHEET_RECORDS} records; write CSV"
        );
        let schema = hex::encode(Sha256::digest(self.spec.schema.as_ref().map_or("", |schema| schema.text())));
        Journal::open(&path, &Header::new(survey.fingerprint, schema), survey.count)
    }

    /// Writes what is left: every result and, among the first `count`, why a record has none.
    fn finish(&self, mut state: State, count: usize) -> Result<(Summary, Option<PathBuf>)> {
        if let Some(path) = &self.source.output {
            let draft = Output::draft(path, Columns::new(self.spec.schema.as_deref(), self.spec.settings.evidence));
            state.output = Some(draft.with_context(|| format!("cannot write {}", path.display()))?);
        }
        state.write_ready()?;
        if state
            .journal
            .places
            .iter()
            .enumerate()
            .skip(state.written)
            .any(|(index, place)| index < count || !place.is_empty())
        {
            let stop = state.summary.stopped_by.clone().unwrap_or_else(RunError::budget_exceeded);
            let (stop, mut indices) = (RunError { message: format!("not finished: {}", stop.message), ..stop }, 0..);
            self.source.read(&mut |Record { id, .. }| {
                let Some(index) = indices.next().filter(|index| *index == state.written) else { return Ok(()) };
                if index < count {
                    let usage = state.journal.begun.get(&index).map(|steps| Totals::of(steps)).unwrap_or_default();
                    state.write(&Line::new(&id, None, Some(&stop), usage, "").to_json())?;
                }
                state.written += 1;
                state.write_ready()
            })?;
        }
        state.output.take().iter_mut().try_for_each(Output::flush)?;
        let aside = self.source.output.as_ref().map(|path| publish(path, &mut state.journal)).transpose()?.flatten();
        state.summary.credits = state.journal.credits;
        Ok((state.summary, aside))
    }
}

impl State {
    fn write(&mut self, json: &[u8]) -> Result<()> {
        let line = serde_json::from_slice(json)?;
        self.summary.add(&line);
        self.output.iter_mut().try_for_each(|output| output.write(&line, json))
    }

    fn write_ready(&mut self) -> Result<()> {
        while let Some(&place) = self.journal.places.get(self.written).filter(|place| !place.is_empty()) {
            let json = self.journal.read(place)?;
            self.write(&json)?;
            self.written += 1;
        }
        Ok(())
    }

    fn keep(&mut self, index: usize, credits: u64, line: &Line<'_>) -> Result<Pace> {
        self.journal.add_result(index, credits, line)?;
        if self.output.is_some() {
            self.write_ready()?;
            self.output.iter_mut().try_for_each(Output::flush)?;
        }
        let (done, failed) = (self.pace.done + 1, self.pace.failed + u64::from(line.error.is_some()));
        self.pace = Pace { done, failed, credits: self.journal.credits, ..self.pace };
        Ok(self.pace)
    }
}

impl Running<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(&self, index: usize, Record { id, input }: Record, models: &impl Models) -> Result<Pace> {
        let spec = match input {
            Ok(input) => Spec { input, ..self.job.spec.clone() },
            Err(problem) => {
                let error = RunError::new(ErrorCode::InputUnreadable, problem);
                return self.state().keep(index, 0, &Line::new(&id, None, Some(&error), Totals::default(), ""));
            }
        };
        let mut steps = self.state().journal.begun.get(&index).cloned().unwrap_or_default();
        let (mut keeper, kept) = (Keeper { running: self, index, hold: None }, steps.len());
        let outcome = drive(&spec, &mut steps, models, &NoTools, &mut keeper, std::future::pending()).await?;
        let mut state = self.state();
        // A record that the job's own stop left unfinished has no result, and so is resumed.
        if stops_job(&steps)
            || matches!(steps.last(), Some(Step::Halted { halt: Halt::BudgetExceeded | Halt::Cancelled, .. }))
        {
            state.summary.stopped_by = state.summary.stopped_by.take().or(outcome.error().cloned());
            return Ok(state.pace);
        }
        let json: Option<Box<RawValue>> = outcome.json().map(to_raw_value).transpose()?;
        let credits = Totals::of(&steps[kept.max(steps.len() - 1)..]).credits;
        let line = Line::new(&id, json.as_deref(), outcome.error(), outcome.usage, &outcome.text);
        state.keep(index, credits, &Line { evidence: outcome.evidence.as_deref().map(Into::into), ..line })
    }
}

struct Keeper<'a> {
    running: &'a Running<'a>,
    index: usize,
    hold: Option<Hold>,
}

impl aloi_run::Journal for Keeper<'_> {
    type Error = anyhow::Error;

    async fn reserve(&mut self, estimate: u64) -> Result<(), Halt> {
        let running = self.running;
        let left = || {
            let state = running.state();
            let left = running
                .job
                .max_credits
                .map(|most| most.saturating_sub(state.journal.credits).min(i64::MAX as u64) as i64);
            std::future::ready(if state.summary.stopped_by.is_some() { Err(Halt::Cancelled) } else { Ok(left) })
        };
        self.hold = running.purse.reserve(estimate, left, Halt::BudgetExceeded).await?;
        Ok(())
    }

    async fn record(&mut self, steps: &[Step], outcome: Option<&Outcome>) -> Result<()> {
        if let Some(step) = steps.last().filter(|_| outcome.is_none()) {
            self.running.state().journal.add_step(self.index, step)?;
            self.hold = None;
        }
        Ok(())
    }

    fn text(&mut self, _: TextEvent<'_>) {}
}
