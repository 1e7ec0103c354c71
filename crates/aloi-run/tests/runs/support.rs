//! A model that follows a script, and a journal that remembers.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aloi_model::{Failure, FailureKind, Model, Reply, Request, Slot, Stop, TextSink, Usage, async_trait};
use aloi_run::*;
use aloi_schema::Schema;
use tokio::time::sleep;

pub const GOOD: &str = r#"{"total":1}"#;
pub const BAD: &str = r#"{"total":"one"}"#;

#[derive(Clone)]
pub struct Line {
    pub streamed: String,
    pub takes: Duration,
    pub result: Result<Reply, Failure>,
}

pub fn stops(stop: Stop, text: &str) -> Line {
    let usage = Some(Usage { input_tokens: 100, cached_input_tokens: 0, output_tokens: 20 });
    Line {
        streamed: text.into(),
        takes: Duration::ZERO,
        result: Ok(Reply { text: text.into(), stop, usage, ..Reply::default() }),
    }
}

pub fn says(text: &str) -> Line {
    stops(Stop::Finished, text)
}

pub fn fails(kind: FailureKind) -> Line {
    Line { streamed: String::new(), takes: Duration::ZERO, result: Err(Failure::new(kind, "it failed")) }
}

pub struct Asked {
    pub conversation: String,
    pub has_schema: bool,
}

#[derive(Default)]
pub struct Script {
    lines: Mutex<VecDeque<Line>>,
    pub asked: Mutex<Vec<Asked>>,
    pub slot_wait: Mutex<Duration>,
    pub marked: AtomicBool,
}

#[async_trait]
impl Model for Script {
    async fn slot(&self, _: bool) -> Result<Slot, Failure> {
        let wait = *self.slot_wait.lock().unwrap();
        sleep(wait).await;
        Ok(Box::new(()))
    }

    async fn call(&self, request: &Request<'_>, on_text: Option<TextSink<'_>>) -> Result<Reply, Failure> {
        assert_eq!(request.messages.last().unwrap().role, aloi_model::Role::User);
        let texts: Vec<&str> = request.messages.iter().map(|message| message.text.as_ref()).collect();
        let conversation = format!("{}\n{}", request.instructions, texts.join("\n"));
        self.asked.lock().unwrap().push(Asked { conversation, has_schema: request.schema.is_some() });
        let line = self.lines.lock().unwrap().pop_front().expect("one call too many");
        if let Some(on_text) = on_text.filter(|_| !line.streamed.is_empty()) {
            on_text(&line.streamed);
        }
        sleep(line.takes).await;
        line.result
    }
}

pub struct Stage(pub Arc<Script>);

impl Models for Stage {
    fn get(&self, _: &str, _: bool) -> Result<Arc<dyn Model>, Failure> {
        Ok(self.0.clone())
    }

    fn mark_unstructured(&self, _: &str) {
        self.0.marked.store(true, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub struct Notes {
    /// How many calls may start, and the refusal of the next.
    pub allowance: Option<(usize, Halt)>,
    pub text: String,
    pub endings: usize,
}

impl Journal for Notes {
    type Error = Infallible;

    async fn reserve(&mut self, _: u64) -> Result<(), Halt> {
        let Some((left, halt)) = &mut self.allowance else { return Ok(()) };
        left.checked_sub(1).map(|fewer| *left = fewer).ok_or(*halt)
    }

    async fn record(&mut self, _: &[Step], outcome: Option<&Outcome>) -> Result<(), Infallible> {
        self.endings += usize::from(outcome.is_some());
        Ok(())
    }

    fn text(&mut self, event: TextEvent<'_>) {
        match event {
            TextEvent::Delta(text) => self.text.push_str(text),
            TextEvent::Reset => self.text.clear(),
        }
    }
}

pub struct Trial {
    pub spec: Spec,
    pub script: Arc<Script>,
    pub notes: Notes,
    pub steps: Vec<Step>,
    pub cancel_after: Duration,
}

impl Trial {
    pub fn new(lines: impl IntoIterator<Item = Line>) -> Self {
        let schema = r#"{"type":"object","properties":{"total":{"type":"number"}},"required":["total"],
            "additionalProperties":{"type":"null"}}"#;
        let spec = Spec {
            history: Vec::new(),
            background: false,
            tools: Default::default(),
            input: "the input".to_owned().into(),
            fallbacks: Vec::new(),
            schema: Some(Arc::new(Schema::from_text(schema).unwrap())),
            model: ModelChoice { id: "acme/m1".into(), ..ModelChoice::default() },
            settings: Settings { instructions: "the instructions".into(), ..Settings::default() },
        };
        let script = Arc::new(Script { lines: Mutex::new(lines.into_iter().collect()), ..Script::default() });
        Self { spec, script, notes: Notes::default(), steps: Vec::new(), cancel_after: Duration::from_secs(1 << 20) }
    }

    pub fn direct(lines: impl IntoIterator<Item = Line>) -> Self {
        let mut trial = Self::new(lines);
        trial.spec.settings.output_mode = OutputMode::Direct;
        trial
    }

    /// Also checks what holds for every run: the script is used up, the run ends once, and its steps give its outcome.
    pub async fn run(&mut self) -> Outcome {
        let cancel_after = self.cancel_after;
        let cancelled = async move {
            sleep(cancel_after).await;
            Halt::Cancelled
        };
        let stage = Stage(self.script.clone());
        let Ok(outcome) = drive(&self.spec, &mut self.steps, &stage, &NoTools, &mut self.notes, cancelled).await;
        assert_eq!((self.script.lines.lock().unwrap().len(), self.notes.endings), (0, 1), "{outcome:?}");
        assert_eq!(next(&self.spec, &self.steps), Next::Finish(outcome.clone()));
        outcome
    }

    pub async fn error(&mut self) -> (ErrorCode, u64) {
        let outcome = self.run().await;
        (outcome.error().expect("a failed run").code, outcome.usage.calls)
    }

    pub fn conversation(&self, call: usize) -> String {
        self.script.asked.lock().unwrap()[call].conversation.clone()
    }
}
