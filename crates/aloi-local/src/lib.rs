//! The embedded engine: small language models of the Llama family on the CPU, decoding under a schema.
//!
//! Extraction is mostly reading the prompt, and its output is mostly keys and copied words. Both let many tokens
//! share one pass over the weights, which is what the engine is built around.

mod chat;
mod decode;
mod engine;
mod grammar;
mod hub;
mod network;
mod prompt;
mod tools;
mod vocabulary;

use std::sync::{Arc, Mutex, PoisonError};

use aloi_model::{Failure, FailureKind, Model, Reply, Request, Slot, TextSink, async_trait};
use tokio::sync::{OnceCell, Semaphore};

use decode::Event;
use engine::Engine;
pub use engine::MAX_SEQUENCES;
pub use hub::Hub;
use hub::Source;
pub use network::Network;

/// A model that is fetched and loaded when it is first needed.
pub struct LocalModel {
    loader: Arc<Loader>,
    slots: Arc<Semaphore>,
}

struct Loader {
    source: Source,
    hub: Hub,
    engine: OnceCell<Arc<Engine>>,
    /// The last failed load and when it ended, so that runs that waited for it do not each try again.
    failed: Mutex<Option<(std::time::Instant, Failure)>>,
}

impl LocalModel {
    /// `name` is `OWNER/REPO` on Hugging Face, or a folder.
    pub fn new(name: &str, hub: Hub) -> anyhow::Result<Self> {
        let loader = Loader { source: Source::named(name)?, hub, engine: OnceCell::new(), failed: Mutex::default() };
        Ok(Self { loader: Arc::new(loader), slots: Arc::new(Semaphore::new(MAX_SEQUENCES)) })
    }

    async fn engine(&self) -> Result<Arc<Engine>, Failure> {
        if let Some(engine) = self.loader.engine.get() {
            return Ok(Arc::clone(engine));
        }
        // On a task of its own, so that cancelling one run does not abandon a download.
        tokio::spawn(Arc::clone(&self.loader).load()).await.map_err(broken)?
    }
}

impl Loader {
    async fn load(self: Arc<Self>) -> Result<Arc<Engine>, Failure> {
        let asked = std::time::Instant::now();
        let last_failure = || self.failed.lock().unwrap_or_else(PoisonError::into_inner);
        let attempt = || async {
            if let Some((_, failure)) = last_failure().clone().filter(|(ended, _)| *ended > asked) {
                return Err(failure);
            }
            let loaded = async {
                let (folder, hub) = (self.hub.fetch(&self.source).await?, self.hub.clone());
                tokio::task::spawn_blocking(move || Engine::load(&folder, &hub)).await?
            };
            loaded.await.map(Arc::new).map_err(|error| {
                let failure = Failure::new(FailureKind::Other, format!("{error:#}"));
                last_failure().insert((std::time::Instant::now(), failure)).1.clone()
            })
        };
        self.engine.get_or_try_init(attempt).await.cloned()
    }
}

#[async_trait]
impl Model for LocalModel {
    async fn slot(&self, _: bool) -> Result<Slot, Failure> {
        self.engine().await?;
        Ok(Box::new(Arc::clone(&self.slots).acquire_owned().await))
    }

    async fn call(&self, request: &Request<'_>, on_text: Option<TextSink<'_>>) -> Result<Reply, Failure> {
        match request.tools.is_empty() {
            true => self.generate(prompt::Task::new(request), on_text).await,
            false => tools::turn(self, request, on_text).await,
        }
    }
}

impl LocalModel {
    async fn generate(&self, task: prompt::Task, mut on_text: Option<TextSink<'_>>) -> Result<Reply, Failure> {
        let engine = self.engine().await?;
        let mut events = tokio::task::spawn_blocking(move || engine.submit(task)).await.map_err(broken)??;
        loop {
            match events.recv().await.ok_or_else(|| broken("it stopped"))? {
                Event::Text(text) => on_text.iter_mut().for_each(|on_text| on_text(&text)),
                Event::Done(result) => return result,
            }
        }
    }
}

/// The roles and texts that the model is shown for a request.
pub fn conversation(request: &Request<'_>) -> Vec<(&'static str, String)> {
    prompt::Task::new(request).messages
}

fn broken(cause: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Other, format!("the embedded engine failed: {cause}"))
}
