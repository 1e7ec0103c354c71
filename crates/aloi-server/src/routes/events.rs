//! A run's events. Nothing is queued for a listener: it is sent the difference between the run's text and what it
//! has. An event's id is the length and hash of that text, and a count of tool events, so any server can tell
//! whether a listener may go on.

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

    /// With the count of tool events.
    fn of_event(id: &str) -> Option<(Self, usize)> {
        let mut parts = id.split('-');
        let position = Self { length: parts.next()?.parse().ok()?, hash: u64::from_str_radix(parts.next()?, 16).ok()? };
        Some((position, parts.next()?.parse().ok()?))
    }
}

struct Listener {
    run: String,
    position: Position,
    /// The draft of the text that `position` is known to be in.
    draft: Option<u64>,
    knows_of_start: bool,
    tool_events: usize,
    events: Vec<Event>,
}

impl Listener {
    fn send(&mut self, name: &str, data: &str) {
        let Position { length, hash } = self.position;
        self.events
            .push(Event::default().event(name).id(format!("{length}-{hash:x}-{}-{name}", self.tool_events)).data(data));
    }

    fn follow(&mut self, live: &Live) {
        self.catch_up(live, live.started, &live.text, Some(live.draft));
    }

    fn finish(&mut self, live: &Live, ended: &RunText) {
        if let Ok(run) = ended.parse() {
            let text = if run.output_mode == OutputMode::Direct { "" } else { &run.output.text };
            self.catch_up(live, run.started_at.is_some(), text, None);
        }
        self.send(&format!("run.{}", ended.status.name()), &ended.json);
    }

    fn tell_of_tools(&mut self, live: &Live) {
        for (name, data) in live.tool_events.iter().skip(self.tool_events) {
            self.tool_events += 1;
            self.send(name, data);
        }
    }

    fn catch_up(&mut self, live: &Live, started: bool, text: &str, draft: Option<u64>) {
        if started && !std::mem::replace(&mut self.knows_of_start, true) {
            self.send("run.started", &json!({"id": self.run}).to_string());
        }
        let is_same_draft = draft.is_some() && std::mem::replace(&mut self.draft, draft) == draft;
        // A turn's text comes before its calls, and they before the next turn's text.
        if !is_same_draft {
            self.tell_of_tools(live);
        }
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
        self.tell_of_tools(live);
    }
}

/// Follow a run, until its last event
///
/// `run.started`, `text.delta`, `text.reset`, `tool.call` and `tool.result`, then `run.succeeded`, `run.failed` or `run.cancelled` with the run.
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
        watch.tell_of_tools(&node.store.steps(&account, &id.0).await?.unwrap_or_default(), true);
        watch.end(stored);
    }
    node.follow(&account, &watch);
    let last = headers.get("last-event-id").filter(|id| !id.is_empty());
    let last = last.map(|id| id.to_str().ok().and_then(Position::of_event).unwrap_or((Position::LOST, 0)));
    let (position, tool_events) = last.unwrap_or((Position::START, 0));
    let listener =
        Listener { run: id.0, position, draft: None, knows_of_start: last.is_some(), tool_events, events: Vec::new() };
    let mut changes = watch.subscribe();
    changes.mark_changed();
    let bursts = stream::unfold(Some((listener, changes, watch)), async |following| {
        let (mut listener, mut changes, watch) = following?;
        changes.changed().await.ok()?;
        let has_ended = {
            let live = changes.borrow_and_update();
            match &live.ended {
                Some(ended) => listener.finish(&live, ended),
                None => listener.follow(&live),
            }
            live.ended.is_some()
        };
        Some((std::mem::take(&mut listener.events), (!has_ended).then_some((listener, changes, watch))))
    });
    let events =
        bursts.take_until(node.stopped.clone().cancelled_owned()).flat_map(stream::iter).map(Ok::<_, Infallible>);
    // The header keeps nginx from holding events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}
