//! One HTTP exchange with a host.

use std::error::Error;
use std::sync::Arc;

use aloi_model::{Failure, FailureKind, Model, Reply, Request, Slot, Stop, TextSink, Usage, async_trait};
use aloi_schema::{Dialect, MAX_REPLY_BYTES};
use bytes::Bytes;
use futures_util::StreamExt;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use sse_stream::SseByteStream;
use tokio::time::Instant;

use crate::classify::{HostError, retry_after};
use crate::protocol::{Call, Fault, Gathered, Reader};
use crate::{Limiter, Preset};

/// Requests that one reply may be spread over.
const MAX_HOPS: usize = 16;
/// A reply at its size limit, with room for escapes.
const MAX_BODY_BYTES: usize = 4 * MAX_REPLY_BYTES;
/// A stream spends a few hundred bytes on each token.
const MAX_STREAM_BYTES: usize = 32 * MAX_REPLY_BYTES;

/// A provider: where it is, and how many calls it takes at once.
pub struct Endpoint {
    pub name: String,
    pub preset: &'static Preset,
    pub base_url: Url,
    pub api_key: Option<SecretString>,
    pub client: Client,
    pub limiter: Arc<Limiter>,
}

/// One model on an endpoint.
pub struct Host {
    endpoint: Arc<Endpoint>,
    model: String,
    dialect: Dialect,
    /// For a whole reply, and for a stream.
    urls: [Url; 2],
}

impl Host {
    pub fn new(endpoint: Arc<Endpoint>, model: &str) -> Self {
        let (preset, base) = (endpoint.preset, endpoint.base_url.path().trim_end_matches('/'));
        let names_version = base.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
        let urls = [false, true].map(|stream| {
            let (mut url, rest) = (endpoint.base_url.clone(), (preset.protocol.path)(model, stream));
            let (path, query) = rest.split_once('?').unwrap_or((&rest, ""));
            url.set_path(&[base, if names_version { "" } else { preset.version_path }, path].concat());
            if let Some((name, value)) = query.split_once('=') {
                url.query_pairs_mut().append_pair(name, value);
            }
            url
        });
        Self { dialect: preset.dialect(model), endpoint, model: model.to_owned(), urls }
    }

    async fn exchange(
        &self,
        call: &Call<'_>,
        body: Bytes,
        reply: &mut Gathered,
        on_text: &mut Option<TextSink<'_>>,
    ) -> Result<(), Fault> {
        let (url, protocol) = (&self.urls[usize::from(call.stream)], call.preset.protocol);
        let mut post = self.endpoint.client.post(url.clone());
        post = post.header(CONTENT_TYPE, HeaderValue::from_static("application/json")).body(body);
        if let Some((name, value)) = (protocol.header)(call) {
            post = post.header(name, value);
        }
        post = match (&self.endpoint.api_key, call.preset.key_header) {
            (Some(key), Some(name)) => post.header(name, key.expose_secret()),
            (Some(key), None) => post.bearer_auth(key.expose_secret()),
            (None, _) => post,
        };
        let response = post.send().await.map_err(|error| {
            let place = url.origin().ascii_serialization();
            Fault::Broken(format!(
                "cannot be reached at {place} ({}); check the network and base_url",
                root_cause(&error)
            ))
        })?;
        let status = response.status();
        if !status.is_success() {
            let asked = retry_after(response.headers());
            let error = HostError::in_body(&read_body(response).await.unwrap_or_default());
            let (status, retry_after) = (Some(status.as_u16()), asked.or(error.retry_after));
            return Err(Fault::Said(HostError { status, retry_after, ..error }));
        }
        let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        if media_type.is_some_and(|media_type| media_type.starts_with(b"text/event-stream")) {
            read_stream(response, protocol.read_event, reply, on_text).await?;
        } else {
            (protocol.read_whole)(reply, &read_body(response).await?)?;
        }
        reply.check()
    }

    /// What a fault comes to: a failure or, for some errors, a reply that was served.
    fn sorted(&self, fault: Fault, sent: &[u8], carried_schema: bool) -> Result<Reply, Failure> {
        match fault {
            Fault::Broken(what_happened) => Err(self.failure(FailureKind::Transient, &what_happened)),
            Fault::Said(error) => error.served_reply().ok_or_else(|| {
                let kind = error.kind(sent, carried_schema);
                if kind == FailureKind::Transient && error.status() == Some(429) {
                    self.endpoint.limiter.throttled();
                }
                Failure { retry_after: error.retry_after, ..self.failure(kind, &error.describe(kind)) }
            }),
        }
    }

    fn failure(&self, kind: FailureKind, what_happened: &str) -> Failure {
        let mut message = format!("{} {what_happened}", self.endpoint.name);
        if let Some(key) = &self.endpoint.api_key {
            message = message.replace(key.expose_secret(), "[key]");
        }
        // Shortened only now, so that no key is cut in two and missed.
        let words: Vec<&str> = message.split_whitespace().collect();
        Failure::new(kind, words.join(" ").chars().filter(|c| !c.is_control()).take(600).collect::<String>())
    }
}

#[async_trait]
impl Model for Host {
    async fn slot(&self, background: bool) -> Result<Slot, Failure> {
        Ok(Box::new(self.endpoint.limiter.acquire(background).await))
    }

    fn dialect(&self) -> Option<Dialect> {
        Some(self.dialect)
    }

    async fn call(&self, request: &Request<'_>, mut on_text: Option<TextSink<'_>>) -> Result<Reply, Failure> {
        let (preset, started) = (self.endpoint.preset, Instant::now());
        let (rewrite, stream) = (request.schema.map(|schema| schema.rewritten(self.dialect)), on_text.is_some());
        let mut earlier = Gathered::default();
        for _ in 0..MAX_HOPS {
            let continuation = earlier.continuation.take();
            let call =
                Call { preset, model: &self.model, request, rewrite, stream, continuation: continuation.as_deref() };
            let (body, mut reply) = (
                Bytes::from((preset.protocol.body)(&call)),
                Gathered { text: earlier.text, parts: earlier.parts, ..Gathered::default() },
            );
            if let Err(fault) = self.exchange(&call, body.clone(), &mut reply, &mut on_text).await {
                return self.sorted(fault, &body, rewrite.is_some());
            }
            earlier = Gathered { usage: reply.usage.into_iter().chain(earlier.usage).reduce(Usage::plus), ..reply };
            if earlier.continuation.is_none() {
                break;
            }
        }
        self.endpoint.limiter.served(started);
        Ok(earlier.into_reply(preset.protocol, !request.tools.is_empty()))
    }
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| cut_short(&error))? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err(Fault::Broken(format!("sent a body of over {MAX_BODY_BYTES} bytes")));
        }
    }
    Ok(body)
}

async fn read_stream(
    response: Response,
    read: Reader,
    reply: &mut Gathered,
    on_text: &mut Option<TextSink<'_>>,
) -> Result<(), Fault> {
    let mut received = 0;
    let bounded = response.bytes_stream().take_while(|chunk| {
        received += chunk.as_ref().map_or(0, Bytes::len);
        std::future::ready(received <= MAX_STREAM_BYTES)
    });
    let mut events = std::pin::pin!(SseByteStream::new(bounded));
    while let Some(event) = events.next().await {
        let data = event.map_err(|error| cut_short(&error))?.data.unwrap_or_default();
        if data.trim().is_empty() {
            continue;
        }
        let before = reply.text.len();
        read(reply, data.trim().as_bytes())?;
        if let Some((on_text, new)) = on_text.as_mut().zip(reply.text.get(before..).filter(|new| !new.is_empty())) {
            on_text(new);
        }
        if reply.text.len() > MAX_REPLY_BYTES {
            (reply.stop, reply.usage, reply.done) = (Stop::Length, None, true);
        }
        if reply.done {
            // Reading on to the body's end is what lets the connection be used again.
            let _ = tokio::time::timeout(std::time::Duration::from_millis(20), events.next()).await;
            break;
        }
    }
    Ok(())
}

fn cut_short(error: &(dyn Error + 'static)) -> Fault {
    Fault::Broken(format!("broke off its reply ({})", root_cause(error)))
}

/// The outer errors of an HTTP client repeat the URL, which may hold a secret, and say little else.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
