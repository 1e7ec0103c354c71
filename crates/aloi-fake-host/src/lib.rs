//! A model host on loopback that does what a test scripts, and remembers what it was sent. A request's path tells
//! it which protocol to speak.

mod answer;
mod chat;
mod gemini;
mod messages;
mod responses;
pub mod tiny_model;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::oneshot;

pub use answer::{Answer, Finish, INPUT_TOKENS, OUTPUT_TOKENS};

/// A request that the host received.
#[derive(Debug, Clone)]
pub struct Received {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub bytes: Bytes,
}

impl Received {
    /// The schema of the request's structured output, in whichever protocol.
    pub fn schema(&self) -> Option<&Value> {
        let places = [
            "/response_format/json_schema/schema",
            "/text/format/schema",
            "/output_config/format/schema",
            "/generationConfig/responseJsonSchema",
        ];
        places.into_iter().find_map(|place| self.body.pointer(place))
    }
}

type Responder = Box<dyn FnMut(&Received) -> Answer + Send>;

struct Shared {
    responder: Responder,
    received: Vec<Received>,
}

/// Runs on a thread of its own, so plain and async tests can both use it. Stops when dropped.
pub struct FakeHost {
    origin: String,
    shared: Arc<Mutex<Shared>>,
    _stop: oneshot::Sender<()>,
}

impl FakeHost {
    /// Gives these answers in order, then repeats the last.
    pub fn scripted(answers: impl IntoIterator<Item = Answer>) -> Self {
        Self::responding(in_order(answers))
    }

    pub fn responding(responder: impl FnMut(&Received) -> Answer + Send + 'static) -> Self {
        let shared = Arc::new(Mutex::new(Shared { responder: Box::new(responder), received: Vec::new() }));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let listener = {
            let _context = runtime.enter();
            let socket = tokio::net::TcpSocket::new_v4().expect("a socket");
            socket.set_nodelay(true).and_then(|()| socket.bind(([127, 0, 0, 1], 0).into())).expect("a free port");
            socket.listen(4096).expect("a listener")
        };
        let origin = format!("http://{}", listener.local_addr().expect("a bound address"));
        let app =
            axum::Router::new().fallback(respond).layer(DefaultBodyLimit::disable()).with_state(Arc::clone(&shared));
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime.spawn(axum::serve(listener, app).into_future());
            runtime.block_on(stopped)
        });
        Self { origin, shared, _stop: stop }
    }

    /// Replaces the script, and forgets what was received.
    pub fn script(&self, answers: impl IntoIterator<Item = Answer>) {
        *self.shared.lock().expect("no responder panicked") =
            Shared { responder: Box::new(in_order(answers)), received: Vec::new() };
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    pub fn received(&self) -> Vec<Received> {
        self.shared.lock().expect("no responder panicked").received.clone()
    }
}

fn in_order(answers: impl IntoIterator<Item = Answer>) -> impl FnMut(&Received) -> Answer + Send + 'static {
    let mut answers: VecDeque<Answer> = answers.into_iter().collect();
    move |_| if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() }.expect("a scripted answer")
}

async fn respond(State(shared): State<Arc<Mutex<Shared>>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let request = Received {
        path: uri.to_string(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        bytes: body,
    };
    let answer = {
        let mut shared = shared.lock().expect("no responder panicked");
        shared.received.push(request.clone());
        (shared.responder)(&request)
    };
    answer.send(&request).await
}
