//! Runs in the background. What they need from Python, and what they end in, comes back as events, so that a model's own
//! validators run on the caller's thread.

use std::convert::Infallible;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use aloi_run::{ErrorCode, Halt, Hold, Journal, NoTools, Outcome, Purse, RunError, Spec, Step, TextEvent, trace};
use aloi_runtime::Catalog;
use aloi_schema::{Conforming, Rejection};
use aloi_store::{Run, Status};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::value::to_raw_value;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use crate::objects::from_serde;
use crate::schema::{Faults, Schema, judge};
use crate::{process, settings};

/// How often a wait looks for Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(100);

enum Event {
    Review(Review),
    Ended { index: usize, run: Box<Run>, steps: Vec<Step> },
    Lost,
}

/// A conforming value that waits for the word of a model's own validators.
#[pyclass(frozen, module = "aloi._native")]
pub(crate) struct Review {
    #[pyo3(get)]
    index: usize,
    value: Conforming,
    answer: Mutex<Option<oneshot::Sender<Faults>>>,
}

#[pymethods]
impl Review {
    #[getter]
    fn json(&self) -> &str {
        self.value.json()
    }

    fn answer(&self, faults: Faults) {
        self.answer.lock().unwrap_or_else(PoisonError::into_inner).take().map(|answer| answer.send(faults));
    }
}

struct Job {
    spec: Spec,
    catalog: Arc<Catalog>,
    is_reviewed: bool,
    credits: Option<AtomicI64>,
    purse: Arc<Purse>,
    events: mpsc::UnboundedSender<Event>,
}

/// Runs that share their fields and their budget.
#[pyclass(frozen, module = "aloi._native")]
pub(crate) struct Runs {
    job: Arc<Job>,
    runtime: Handle,
    events: tokio::sync::Mutex<mpsc::UnboundedReceiver<Event>>,
}

#[pymethods]
impl Runs {
    #[new]
    fn new(
        schema: &Schema,
        fields: &Bound<'_, PyDict>,
        is_reviewed: bool,
        max_credits: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (runtime, catalog) = process::shared(fields.py())?;
        let spec = settings::spec(Arc::clone(&schema.0), fields, &catalog)?;
        let credits = settings::number::<Option<u64>>("max_credits", max_credits)?;
        let credits = credits.map(|credits| AtomicI64::new(credits.try_into().unwrap_or(i64::MAX)));
        let (events, receiver) = mpsc::unbounded_channel();
        let job = Arc::new(Job { spec, catalog, is_reviewed, credits, purse: Arc::default(), events });
        Ok(Self { job, runtime, events: receiver.into() })
    }

    /// Among many, a source that cannot be read fails its own run instead of raising.
    fn start(&self, index: usize, source: &Bound<'_, PyAny>, is_among_many: bool) -> PyResult<()> {
        let (py, job) = (source.py(), Arc::clone(&self.job));
        let input = match settings::input(source) {
            Err(error)
                if is_among_many
                    && (error.is_instance_of::<PyOSError>(py) || error.is_instance_of::<PyValueError>(py)) =>
            {
                Err(RunError::new(ErrorCode::InputUnreadable, error.value(py).to_string()))
            }
            input => Ok(input?),
        };
        self.runtime.spawn(async move {
            let mut worker = Worker { job: &job, index, hold: None, has_ended: false };
            tokio::select! {
                biased;
                () = job.events.closed() => {}
                () = worker.run(input) => {}
            }
        });
        Ok(())
    }

    /// The next `Review`, or an ended run as its index, its object, its steps and whether all others would fail alike.
    fn wait(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        loop {
            let waiting = async { tokio::time::timeout(SIGNAL_PERIOD, self.next_event()).await };
            match py.detach(|| self.runtime.block_on(waiting)) {
                Ok(event) => return event.into_python(py),
                Err(_) => py.check_signals()?,
            }
        }
    }

    async fn wait_async(&self) -> PyResult<Py<PyAny>> {
        let event = self.next_event().await;
        Python::attach(|py| event.into_python(py))
    }

    /// Stops the runs that have not ended. So does dropping this.
    fn close(&self) {
        self.events.try_lock().iter_mut().for_each(|events| events.close());
    }
}

impl Runs {
    async fn next_event(&self) -> Event {
        self.events.lock().await.recv().await.unwrap_or(Event::Lost)
    }
}

impl Event {
    fn into_python(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match self {
            Self::Review(review) => review.into_py_any(py),
            Self::Ended { index, run, steps } => {
                (index, from_serde(py, &run)?, from_serde(py, &trace::of(&steps))?, aloi_run::stops_job(&steps))
                    .into_py_any(py)
            }
            Self::Lost => Err(PyRuntimeError::new_err("a run stopped on an internal error")),
        }
    }
}

struct Worker<'a> {
    job: &'a Job,
    index: usize,
    hold: Option<Hold>,
    has_ended: bool,
}

impl Worker<'_> {
    async fn run(&mut self, input: Result<aloi_source::Input, RunError>) {
        let (job, mut steps) = (self.job, Vec::new());
        let mut run = Run::new(&job.spec, None, to_raw_value(&serde_json::Map::new()).expect("an empty object"));
        run.start();
        match input {
            Ok(input) => {
                let (spec, never) = (Spec { input, ..job.spec.clone() }, std::future::pending());
                let Ok(outcome) = aloi_run::drive(&spec, &mut steps, &*job.catalog, &NoTools, self, never).await;
                run.advance(&outcome.text, &steps, Some(&outcome));
            }
            Err(error) => {
                (run.status, run.error, run.finished_at) = (Status::Failed, Some(error), run.started_at.clone())
            }
        }
        self.has_ended = job.events.send(Event::Ended { index: self.index, run: Box::new(run), steps }).is_ok();
    }
}

/// A panic must not leave the caller waiting.
impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            let _ = self.job.events.send(Event::Lost);
        }
    }
}

impl Journal for Worker<'_> {
    type Error = Infallible;

    async fn reserve(&mut self, estimate: u64) -> Result<(), Halt> {
        let job = self.job;
        let left = || std::future::ready(Ok(job.credits.as_ref().map(|left| left.load(Ordering::Relaxed))));
        self.hold = job.purse.reserve(estimate, left, Halt::BudgetExceeded).await?;
        Ok(())
    }

    async fn record(&mut self, steps: &[Step], _: Option<&Outcome>) -> Result<(), Infallible> {
        if let Some((left, call)) = self.job.credits.as_ref().zip(steps.last().and_then(Step::call)) {
            left.fetch_sub(call.credits.try_into().unwrap_or(i64::MAX), Ordering::Relaxed);
        }
        self.hold = None;
        Ok(())
    }

    async fn review(&mut self, value: &Conforming) -> Result<(), Rejection> {
        if !self.job.is_reviewed {
            return Ok(());
        }
        let (answer, answered) = oneshot::channel();
        let review = Review { index: self.index, value: value.clone(), answer: Mutex::new(Some(answer)) };
        let _ = self.job.events.send(Event::Review(review));
        // With no answer the caller has gone, and this task is about to be dropped.
        match answered.await {
            Ok(faults) => judge(faults),
            Err(_) => std::future::pending().await,
        }
    }

    fn text(&mut self, _: TextEvent<'_>) {}
}
