//! A run's events. Nothing is queued for a listener: it is sent the difference between the run's text and what it
//! has. An event's id is the length and hash of that text, so any server can tell whether a listener may go on.

use std::convert::Infallible;

use aloi_run::OutputMode;
use aloi_store::RunText;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::runs::load;
use crate::http::{Answer, Authorised, RunId, Shared};
use crate::work::Live;

/// How much of the text a listener has.
#[derive(Clone, Copy, PartialEq)]
struct Position {
    length: usize,
    /// FNV-1a, which goes on from where it stopped and is the same in every release.
    hash: u64,
}

impl Position {
    const START: Self = Self { length: 0, hash: 0xcbf2_9ce4_8422_2325 };
    /// Matches no text.
    const LOST: Self = Self { length: usize::MAX, hash: 0 };

    fn after(self, text: &str) -> Self {
        let hash = text.bytes().fold(self.hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Self { length: self.length + text.len(), hash }
    }

    fn of_event(id: &str) -> Option<Self> {
        let mut parts = id.split('-');
        Some(Self { length: parts.next()?.parse().ok()?, hash: u64::from_str_radix(parts.next()?, 16).ok()? })
    }
}

struct Listener {
    run: String,
    position: Position,
    /// The draft of the text that `position` is known to be in.
    draft: Option<u64>,
    knows_of_start: bool,
    events: Vec<Event>,
}

impl Listener {
    fn send(&mut self, name: &str, data: &str) {
        let Position { length, hash } = self.position;
        self.events.push(Event::default().event(name).id(format!("{length}-{hash:x}-{name}")).data(data));
    }

    fn follow(&mut self, live: &Live) {
        self.catch_up(live.started, &live.text, Some(live.draft));
    }

    fn finish(&mut self, ended: &RunText) {
        if let Ok(run) = ended.parse() {
            let text = if run.output_mode == OutputMode::Direct { "" } else { &run.output.text };
            self.catch_up(run.started_at.is_some(), text, None);
        }
        self.send(&format!("run.{}", ended.status.name()), &ended.json);
    }

    fn catch_up(&mut self, started: bool, text: &str, draft: Option<u64>) {
        if started && !std::mem::replace(&mut self.knows_of_start, true) {
            self.send("run.started", &json!({"id": self.run}).to_string());
        }
        let is_same_draft = draft.is_some() && std::mem::replace(&mut self.draft, draft) == draft;
        if !is_same_draft
            && text.get(..self.position.length).map(|had| Position::START.after(had)) != Some(self.position)
        {
            self.position = Position::START;
            self.send("text.reset", "{}");
        }
        let rest = &text[self.position.length..];
        if !rest.is_empty() {
            self.position = self.position.after(rest);
            self.send("text.delta", &json!({"text": rest}).to_string());
        }
    }
}

/// Follow a run, until its last event
///
/// `run.started`, `text.delta` and `text.reset`, then `run.succeeded`, `run.failed` or `run.cancelled` with the run.
#[utoipa::path(get, path = "/v1/runs/{run}/events", tag = "runs",
    params(RunId, ("Last-Event-ID" = Option<String>, Header, description = "Go on after this event.")),
    responses((status = 200, content_type = "text/event-stream")))]
pub(super) async fn stream_events(
    State(node): Shared,
    Authorised(account): Authorised,
    id: RunId,
    headers: HeaderMap,
) -> Answer {
    let watch = node.watches.get(&id.0);
    let stored = load(&node, &account, &id).await?;
    if stored.status.has_ended() {
        watch.end(stored);
    }
    let last = headers.get("last-event-id").filter(|id| !id.is_empty());
    let last = last.map(|id| id.to_str().ok().and_then(Position::of_event).unwrap_or(Position::LOST));
    let position = last.unwrap_or(Position::START);
    let listener = Listener { run: id.0, position, draft: None, knows_of_start: last.is_some(), events: Vec::new() };
    let mut changes = watch.subscribe();
    changes.mark_changed();
    let bursts = stream::unfold(Some((listener, changes, watch)), async |following| {
        let (mut listener, mut changes, watch) = following?;
        changes.changed().await.ok()?;
        let ended = {
            let live = changes.borrow_and_update();
            live.ended.clone().or_else(|| {
                listener.follow(&live);
                None
            })
        };
        ended.iter().for_each(|ended| listener.finish(ended));
        Some((std::mem::take(&mut listener.events), ended.is_none().then_some((listener, changes, watch))))
    });
    let events =
        bursts.take_until(node.stopped.clone().cancelled_owned()).flat_map(stream::iter).map(Ok::<_, Infallible>);
    // The header keeps nginx from holding events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}
