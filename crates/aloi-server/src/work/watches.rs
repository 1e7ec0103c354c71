//! Where a run's worker meets those who wait for it, listen to it or cancel it. Whoever comes first makes the place.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use aloi_run::trace::arguments;
use aloi_run::{Step, TextEvent, answered};
use aloi_store::RunText;
use serde_json::json;
use tokio::sync::{SetOnce, watch};

#[derive(Default)]
pub(crate) struct Watches(Mutex<HashMap<Arc<str>, Weak<Meeting>>>);

pub(crate) type Watch = Arc<Meeting>;

pub(crate) struct Meeting {
    watches: Arc<Watches>,
    pub run: Arc<str>,
    live: watch::Sender<Live>,
    /// Apart from `live`, so that those who only wait are not woken by each delta.
    ended: SetOnce<RunText>,
    cancel: SetOnce<()>,
    /// The run's account, once someone waits or listens here.
    follower: OnceLock<Arc<str>>,
    workers: AtomicUsize,
}

/// Shows that this node has a worker on a run, until it is dropped.
pub(crate) struct AtWork(Watch);

impl Drop for AtWork {
    fn drop(&mut self) {
        self.0.workers.fetch_sub(1, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Live {
    pub started: bool,
    /// Changes whenever `text` does anything but grow.
    pub draft: u64,
    pub text: String,
    /// For a text that is another node's, which of its drafts it is.
    pub mirrored: u64,
    /// The name and data of each `tool.call` and `tool.result`.
    pub tool_events: Vec<(&'static str, String)>,
    pub ended: Option<RunText>,
}

impl Watches {
    /// The runs that someone here waits for and no worker here has, each with its account.
    pub fn followed_from_afar(&self) -> Vec<(Arc<str>, Watch)> {
        let all: Vec<Watch> =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).values().filter_map(Weak::upgrade).collect();
        let afar = all.into_iter().filter(|watch| !watch.has_worker() && watch.ended.get().is_none());
        afar.filter_map(|watch| Some((Arc::clone(watch.follower.get()?), watch))).collect()
    }

    pub fn get(self: &Arc<Self>, run: &str) -> Watch {
        let mut meetings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        meetings.get(run).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (live, ended, cancel, follower, workers) = Default::default();
            let meeting = Arc::new(Meeting {
                watches: Arc::clone(self),
                run: run.into(),
                live,
                ended,
                cancel,
                follower,
                workers,
            });
            meetings.insert(Arc::clone(&meeting.run), Arc::downgrade(&meeting));
            meeting
        })
    }
}

impl Drop for Meeting {
    fn drop(&mut self) {
        let mut meetings = self.watches.0.lock().unwrap_or_else(PoisonError::into_inner);
        if meetings.get(&self.run).is_some_and(|meeting| meeting.strong_count() == 0) {
            meetings.remove(&self.run);
        }
    }
}

impl Meeting {
    pub fn at_work(self: &Arc<Self>) -> AtWork {
        self.workers.fetch_add(1, Ordering::Relaxed);
        AtWork(Arc::clone(self))
    }

    pub fn has_worker(&self) -> bool {
        self.workers.load(Ordering::Relaxed) > 0
    }

    /// Tells whether this is the first to follow the run here.
    pub fn follow(&self, account: &Arc<str>) -> bool {
        self.follower.set(Arc::clone(account)).is_ok()
    }

    pub fn follower(&self) -> Option<&Arc<str>> {
        self.follower.get()
    }

    /// Changes what listeners are shown, for a run that another node has.
    pub fn mirror<T: Default>(&self, change: impl FnOnce(&mut Live) -> T) -> T {
        let mut result = T::default();
        self.live.send_modify(|live| result = change(live));
        result
    }

    /// `text` is what earlier attempts finished.
    pub fn start(&self, text: &str) {
        self.live.send_modify(|live| {
            (live.started, live.draft, live.mirrored, live.text) = (true, live.draft + 1, 0, text.into())
        });
    }

    pub fn write(&self, event: TextEvent<'_>) {
        self.live.send_modify(|live| match event {
            TextEvent::Delta(text) => live.text.push_str(text),
            TextEvent::Reset => (live.draft, live.text) = (live.draft + 1, String::new()),
        });
    }

    /// Adds the tool events of these steps that listeners do not have yet.
    pub fn tell_of_tools(&self, steps: &[Step], has_ended: bool) {
        // The calls of a turn that ends its run are never made.
        let steps = &steps[..steps.len().saturating_sub(has_ended.into())];
        let all = answered(steps).flat_map(|(turn, results)| {
            let results = results.into_iter().map(|result| (&turn.tool_calls[result.index], Some(result)));
            turn.tool_calls.iter().map(|call| (call, None)).chain(results)
        });
        self.live.send_if_modified(|live| {
            let known = live.tool_events.len();
            live.tool_events.extend(all.skip(known).map(|(requested, result)| {
                let (call_id, name) = (&requested.call_id, &requested.call.name);
                let (event, data) = match result {
                    None => (
                        "tool.call",
                        json!({"call_id": call_id, "name": name, "arguments": arguments(&requested.call)}),
                    ),
                    Some(step) => (
                        "tool.result",
                        json!({"call_id": call_id, "name": name, "result": step.result, "is_error": step.is_error}),
                    ),
                };
                (event, data.to_string())
            }));
            live.tool_events.len() > known
        });
    }

    pub fn end(&self, run: RunText) {
        if self.ended.set(run.clone()).is_ok() {
            self.live.send_modify(|live| live.ended = Some(run));
        }
    }

    pub async fn ended(&self) -> RunText {
        self.ended.wait().await.clone()
    }

    pub fn cancel(&self) {
        let _ = self.cancel.set(());
    }

    pub async fn cancelled(&self) {
        self.cancel.wait().await;
    }

    pub fn subscribe(&self) -> watch::Receiver<Live> {
        self.live.subscribe()
    }
}
