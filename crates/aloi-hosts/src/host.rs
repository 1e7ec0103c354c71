//! One HTTP exchange with a host.

use std::error::Error;
use std::sync::Arc;

use aloi_model::{Failure, FailureKind, Model, Reply, Request, Slot, Stop, TextSink, async_trait};
use aloi_schema::MAX_REPLY_BYTES;
use bytes::Bytes;
use futures_util::StreamExt;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use sse_stream::SseByteStream;
use tokio::sync::Semaphore;

use crate::classify::{HostError, retry_after};
use crate::{Preset, chat};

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
    pub slots: Arc<Semaphore>,
}

/// One model on an endpoint.
pub struct Host {
    endpoint: Arc<Endpoint>,
    model: String,
    url: Url,
}

/// Why an exchange gave no reply.
pub(crate) enum Fault {
    Said(HostError),
    /// The connection failed, or what came back was not the protocol.
    Broken(String),
}

impl Host {
    pub fn new(endpoint: Arc<Endpoint>, model: &str) -> Self {
        let mut url = endpoint.base_url.clone();
        url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
        Self { endpoint, model: model.to_owned(), url }
    }

    async fn exchange(&self, body: Bytes, on_text: Option<TextSink<'_>>) -> Result<Reply, Fault> {
        let mut post = self.endpoint.client.post(self.url.clone());
        post = post.header(CONTENT_TYPE, HeaderValue::from_static("application/json")).body(body);
        if let Some(key) = &self.endpoint.api_key {
            post = post.bearer_auth(key.expose_secret());
        }
        let response = post.send().await.map_err(|error| {
            let place = self.url.origin().ascii_serialization();
            Fault::Broken(format!(
                "cannot be reached at {place} ({}); check the network and base_url",
                root_cause(&error)
            ))
        })?;
        let status = response.status();
        if !status.is_success() {
            let retry_after = retry_after(response.headers());
            let body = read_body(response).await.unwrap_or_default();
            return Err(Fault::Said(HostError {
                status: Some(status.as_u16()),
                retry_after,
                ..HostError::in_body(&body)
            }));
        }
        let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        if media_type.is_some_and(|media_type| media_type.starts_with(b"text/event-stream")) {
            read_stream(response, on_text).await
        } else {
            chat::parse_reply(&read_body(response).await?)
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
    async fn slot(&self) -> Result<Slot, Failure> {
        Ok(Box::new(Arc::clone(&self.endpoint.slots).acquire_owned().await))
    }

    async fn call(&self, request: &Request<'_>, on_text: Option<TextSink<'_>>) -> Result<Reply, Failure> {
        let body = Bytes::from(chat::request_body(self.endpoint.preset, &self.model, request, on_text.is_some()));
        match self.exchange(body.clone(), on_text).await {
            Ok(reply) => Ok(reply),
            Err(Fault::Broken(what_happened)) => Err(self.failure(FailureKind::Transient, &what_happened)),
            Err(Fault::Said(error)) => error.served_reply().ok_or_else(|| {
                let kind = error.kind(&body, request.schema.is_some());
                Failure { retry_after: error.retry_after, ..self.failure(kind, &error.describe(kind)) }
            }),
        }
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

async fn read_stream(response: Response, mut on_text: Option<TextSink<'_>>) -> Result<Reply, Fault> {
    let mut received = 0;
    let bounded = response.bytes_stream().take_while(|chunk| {
        received += chunk.as_ref().map_or(0, Bytes::len);
        std::future::ready(received <= MAX_STREAM_BYTES)
    });
    let mut events = std::pin::pin!(SseByteStream::new(bounded));
    let mut stream = chat::Stream::default();
    while let Some(event) = events.next().await {
        let Some(data) = event.map_err(|error| cut_short(&error))?.data else { continue };
        let before = stream.text().len();
        stream.accept(&data)?;
        if let Some(on_text) = &mut on_text
            && stream.text().len() > before
        {
            on_text(&stream.text()[before..]);
        }
        if stream.text().len() > MAX_REPLY_BYTES {
            return Ok(Reply { text: stream.text().to_owned(), stop: Stop::Length, usage: None });
        }
        if stream.is_done() {
            // Reading on to the body's end is what lets the connection be used again.
            let _ = tokio::time::timeout(std::time::Duration::from_millis(20), events.next()).await;
            break;
        }
    }
    stream.finish()
}

fn cut_short(error: &(dyn Error + 'static)) -> Fault {
    Fault::Broken(format!("broke off its reply ({})", root_cause(error)))
}

/// The outer errors of an HTTP client repeat the URL, which may hold a secret, and say little else.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
