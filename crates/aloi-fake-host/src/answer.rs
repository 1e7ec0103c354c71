//! What the host does with one request.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures_util::stream::{self, StreamExt};
use serde_json::Value;

use crate::{Received, chat, gemini, messages, responses};

/// The usage that a served reply reports, unless told otherwise.
pub const INPUT_TOKENS: u64 = 100;
pub const OUTPUT_TOKENS: u64 = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Stop,
    Length,
    Refusal,
    Filtered,
}

#[derive(Debug, Clone, Default)]
pub struct Answer {
    pub(crate) text: String,
    pub(crate) finish: Finish,
    /// Input, cached input and output tokens.
    pub(crate) usage: Option<[u64; 3]>,
    /// The name and arguments of each tool call.
    calls: Vec<(String, String)>,
    raw: Option<(u16, Vec<u8>)>,
    headers: Vec<(&'static str, String)>,
    delay: Duration,
    pace: Duration,
    cut_after: Option<usize>,
}

impl Answer {
    /// A served reply, streamed in pieces of eight characters if the request asks for a stream.
    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), usage: Some([INPUT_TOKENS, 0, OUTPUT_TOKENS]), ..Self::default() }
    }

    /// This status and body, whatever was asked.
    pub fn raw(status: u16, body: impl ToString) -> Self {
        Self::bytes(status, body.to_string().into_bytes())
    }

    pub fn bytes(status: u16, body: Vec<u8>) -> Self {
        Self { raw: Some((status, body)), ..Self::default() }
    }

    /// An error in OpenAI's shape.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::raw(status, serde_json::json!({"error": {"message": message, "type": "api_error", "code": code}}))
    }

    /// Adds a tool call, whose id is `t` and its place among the calls.
    pub fn call(mut self, name: &str, arguments: impl ToString) -> Self {
        self.calls.push((name.to_owned(), arguments.to_string()));
        self
    }

    /// The id, name and arguments of each tool call.
    pub(crate) fn calls(&self) -> impl Iterator<Item = (String, &str, &str)> {
        self.calls
            .iter()
            .enumerate()
            .map(|(index, (name, arguments))| (format!("t{index}"), name.as_str(), arguments.as_str()))
    }

    pub fn finish(self, finish: Finish) -> Self {
        Self { finish, ..self }
    }

    pub fn usage(self, usage: Option<[u64; 3]>) -> Self {
        Self { usage, ..self }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Waits before the response begins.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits between the frames of a stream.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Ends the body after this many bytes, as if it were whole.
    pub fn cut_after(self, bytes: usize) -> Self {
        Self { cut_after: Some(bytes), ..self }
    }

    pub(crate) fn pieces(&self) -> Vec<String> {
        pieces(&self.text)
    }

    pub(crate) async fn send(self, request: &Received) -> Response {
        wait(self.delay).await;
        type Shapes = (fn(&Answer) -> Value, fn(&Answer) -> Vec<String>);
        let (whole, frames): Shapes = match request.path.rsplit('/').next() {
            Some("responses") => (responses::whole, responses::frames),
            Some("messages") => (messages::whole, messages::frames),
            Some(last) if last.contains("enerateContent") => (gemini::whole, gemini::frames),
            _ => (chat::whole, chat::frames),
        };
        let (status, media_type, frames) = match &self.raw {
            Some((status, body)) => (*status, "application/json", vec![body.clone()]),
            None if request.body["stream"] == true || request.path.ends_with("alt=sse") => {
                (200, "text/event-stream", frames(&self).into_iter().map(String::into_bytes).collect())
            }
            None => (200, "application/json", vec![whole(&self).to_string().into_bytes()]),
        };
        let mut response = Response::builder().status(status);
        for (name, value) in &self.headers {
            response = response.header(*name, value);
        }
        if self.headers.iter().all(|(name, _)| *name != "content-type") {
            response = response.header("content-type", media_type);
        }
        let (mut left, pace) = (self.cut_after.unwrap_or(usize::MAX), self.pace);
        let frames = frames.into_iter().map_while(move |mut frame| {
            frame.truncate(left);
            left -= frame.len();
            (!frame.is_empty()).then_some(frame)
        });
        let body = stream::iter(frames.enumerate()).then(move |(index, frame)| async move {
            wait(if index == 0 { Duration::ZERO } else { pace }).await;
            Ok::<_, std::convert::Infallible>(frame)
        });
        response.body(Body::from_stream(body)).expect("a valid status and headers")
    }
}

pub(crate) fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(8).map(String::from_iter).collect()
}

/// Events that are named after their `type`.
pub(crate) fn named_events(events: &[Value]) -> Vec<String> {
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()))
        .collect()
}

/// A sleep of no length would still take a timer's tick.
async fn wait(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}
