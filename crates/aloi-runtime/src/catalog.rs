//! From a model id to a model that can be called.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aloi_hosts::{Endpoint, Host, Limiter, PRESETS, Preset};
use aloi_model::{Failure, FailureKind, Model, Progress};
use aloi_run::{ModelChoice, Models, Prices};
use aloi_schema::Dialect;
use reqwest::Url;
use serde::Serialize;

use crate::{Config, ConfigError, ProviderConfig, http_client};

/// What runs where no model is named: the embedded engine, so that no text leaves the machine.
pub const DEFAULT_MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";
const LOCAL: &str = "local";
/// How long a host's word that a model has no structured output is believed.
const UNSTRUCTURED_FOR: Duration = Duration::from_secs(600);
const DEFAULT_CONCURRENCY: u32 = 256;
const DEFAULT_TIMEOUT_SECONDS: u32 = 300;

/// Why a model id cannot be used. The message says what to do.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ModelError(String);

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ModelInfo {
    pub id: String,
    pub structured_output: bool,
    pub pdf: bool,
    pub images: bool,
    pub input_price: u64,
    pub output_price: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input_price: Option<u64>,
}

pub struct Catalog {
    config: Config,
    #[cfg_attr(not(feature = "local"), expect(dead_code))]
    progress: Arc<dyn Progress>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    endpoints: HashMap<String, Arc<Endpoint>>,
    models: HashMap<String, Arc<dyn Model>>,
    unstructured_until: HashMap<String, Instant>,
}

impl Catalog {
    /// Checks the configuration's providers and model ids. Keys are looked for when a model is first used.
    pub fn new(config: Config, progress: Arc<dyn Progress>) -> Result<Self, ConfigError> {
        let catalog = Self { config, progress, state: Mutex::default() };
        if catalog.config.providers.contains_key(LOCAL) {
            return Err(ConfigError(format!("the provider name `{LOCAL}` is taken by the embedded engine")));
        }
        let named = catalog.listed().map(|id| split(id).map(|(provider, _)| provider));
        for provider in catalog.config.providers.keys().map(|name| Ok(name.as_str())).chain(named) {
            let checked =
                provider.and_then(|name| if name == LOCAL { Ok(()) } else { catalog.provider(name).map(drop) });
            checked.map_err(|error| ConfigError(error.0))?;
        }
        Ok(catalog)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn default_model(&self) -> &str {
        self.config.default_model.as_deref().unwrap_or(DEFAULT_MODEL)
    }

    /// The default model, then those of `[models]`.
    pub fn listed(&self) -> impl Iterator<Item = &str> {
        let others = self.config.models.keys().map(String::as_str).filter(|id| *id != self.default_model());
        std::iter::once(self.default_model()).chain(others)
    }

    pub fn info(&self, id: &str) -> ModelInfo {
        let ModelChoice { prices: Prices { input_price, output_price, cached_input_price }, pdf, images, .. } =
            self.frozen(id);
        ModelInfo {
            id: id.to_owned(),
            structured_output: self.is_structured(id),
            pdf,
            images,
            input_price,
            output_price,
            cached_input_price,
        }
    }

    /// The hosts that need no configuration but their variables.
    pub fn presets() -> impl Iterator<Item = &'static Preset> {
        PRESETS.iter().filter(|preset| preset.base_url.or(preset.base_url_env).is_some())
    }

    /// The dialect of a kind of host, a provider or a model id.
    pub fn dialect(&self, name: &str) -> Result<Dialect, ModelError> {
        let (provider, model) = name.split_once('/').unwrap_or((name, ""));
        let kind = self.config.providers.get(provider).and_then(|provider| provider.kind.as_deref());
        let preset = Preset::named(kind.unwrap_or(provider)).ok_or_else(|| {
            ModelError(format!(
                "`{name}` is no kind of host; use one of {}",
                listing(PRESETS.iter().map(|preset| preset.kind))
            ))
        });
        Ok(preset?.dialect(model))
    }

    /// Freezes a model for a run, after checking that it can be called.
    pub fn choose(&self, id: &str) -> Result<ModelChoice, ModelError> {
        self.model(id).map(|_| self.frozen(id))
    }

    /// How many calls a provider takes at once.
    pub fn concurrency(&self, provider: &str) -> usize {
        match self.config.providers.get(provider).and_then(|provider| provider.max_concurrency) {
            #[cfg(feature = "local")]
            _ if provider == LOCAL => aloi_local::MAX_SEQUENCES,
            limit => limit.map_or(DEFAULT_CONCURRENCY, u32::from) as usize,
        }
    }

    pub fn is_structured(&self, id: &str) -> bool {
        self.config.models.get(id).and_then(|model| model.structured_output).unwrap_or(true)
            && self.unstructured_for(id).is_none()
    }

    /// How much longer a host's word that a model has no structured output holds.
    pub fn unstructured_for(&self, id: &str) -> Option<Duration> {
        self.state().unstructured_until.get(id)?.checked_duration_since(Instant::now())
    }

    pub fn mark_unstructured_for(&self, id: &str, time: Duration) {
        self.state().unstructured_until.insert(id.to_owned(), Instant::now() + time);
    }

    fn frozen(&self, id: &str) -> ModelChoice {
        let model = self.config.models.get(id).cloned().unwrap_or_default();
        let sees = !id.starts_with("local/");
        let (pdf, images) = (model.pdf && sees, model.images && sees);
        ModelChoice { id: id.to_owned(), prices: model.prices(), context_tokens: model.context_tokens, pdf, images }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn model(&self, id: &str) -> Result<Arc<dyn Model>, ModelError> {
        let mut state = self.state();
        if let Some(model) = state.models.get(id) {
            return Ok(Arc::clone(model));
        }
        let model = match split(id)? {
            (LOCAL, name) => self.local(name)?,
            (provider, name) => {
                let endpoint = match state.endpoints.get(provider) {
                    Some(endpoint) => Arc::clone(endpoint),
                    None => Arc::new(self.endpoint(provider)?),
                };
                state.endpoints.insert(provider.to_owned(), Arc::clone(&endpoint));
                Arc::new(Host::new(endpoint, name))
            }
        };
        state.models.insert(id.to_owned(), Arc::clone(&model));
        Ok(model)
    }

    #[cfg(feature = "local")]
    fn local(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let hub = aloi_local::Hub::new(self.config.cache_dir.clone(), http_client, Arc::clone(&self.progress));
        let model = hub.and_then(|hub| aloi_local::LocalModel::new(name, hub));
        Ok(Arc::new(model.map_err(|error| ModelError(format!("{error:#}")))?))
    }

    #[cfg(not(feature = "local"))]
    fn local(&self, _: &str) -> Result<Arc<dyn Model>, ModelError> {
        Err(ModelError("this build has no embedded engine; name a model on a host, such as openai/NAME".into()))
    }

    fn provider(&self, name: &str) -> Result<(ProviderConfig, &'static Preset, Url), ModelError> {
        let refuse = |problem: String| ModelError(format!("provider `{name}`: {problem}"));
        let configured = self.config.providers.get(name);
        let provider = configured.cloned().unwrap_or_default();
        let preset = Preset::named(provider.kind.as_deref().unwrap_or(name)).ok_or_else(|| match configured {
            Some(_) => refuse(format!("`kind` must be one of {}", listing(PRESETS.iter().map(|preset| preset.kind)))),
            None => {
                let own = self.config.providers.keys().map(String::as_str);
                let known = listing([LOCAL].into_iter().chain(own).chain(Self::presets().map(|preset| preset.kind)));
                ModelError(format!(
                    "unknown provider `{name}`; use one of {known}, or add [providers.{name}] to aloi.toml"
                ))
            }
        })?;
        let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !provider.api_key_env.as_ref().is_none_or(is_name) {
            return Err(refuse(
                "`api_key_env` takes the name of a variable, such as ACME_KEY, not the key itself".into(),
            ));
        }
        let base_url = provider.base_url.clone().or(preset.base_url.map(String::from));
        let base_url = base_url.or_else(|| variable(preset.base_url_env?)).ok_or_else(|| {
            let other = preset.base_url_env.map(|variable| format!("the {variable} variable, or ")).unwrap_or_default();
            refuse(format!("set {other}`base_url` under [providers.{name}] in aloi.toml"))
        })?;
        let url = Url::parse(&base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok((provider, preset, url.ok_or_else(|| refuse("`base_url` must be an http:// or https:// URL".into()))?))
    }

    fn endpoint(&self, name: &str) -> Result<Endpoint, ModelError> {
        let (provider, preset, base_url) = self.provider(name)?;
        // A host's usual key goes only where its own name leads, never to another provider of the same kind.
        let usual = preset.api_key_env.iter().copied().filter(|_| name == preset.kind || provider.base_url.is_none());
        let names: Vec<&str> = provider.api_key_env.as_deref().map_or_else(|| usual.collect(), |own| vec![own]);
        let api_key = names.first().map(|first| match names.iter().find_map(|name| Some((name, variable(name)?))) {
            None => Err(ModelError(format!("provider `{name}` needs an API key; set the {first} variable"))),
            Some((name, key)) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(ModelError(format!("{name} holds spaces or other characters that no API key has")))
            }
            Some((_, key)) => Ok(key.into()),
        });
        let silence = Duration::from_secs(provider.timeout.map_or(DEFAULT_TIMEOUT_SECONDS, u32::from).into());
        // A redirect could carry the key and the text to a host that nobody named.
        let mut client = http_client().read_timeout(silence).redirect(reqwest::redirect::Policy::none());
        if base_url.scheme() == "http" {
            // Loading the system's roots takes longer than a call to a local host.
            client = client.tls_certs_only([]);
        }
        Ok(Endpoint {
            name: name.to_owned(),
            preset,
            base_url,
            api_key: api_key.transpose()?,
            client: client.build().map_err(|error| ModelError(format!("cannot set up HTTPS: {error}")))?,
            limiter: Limiter::new(self.concurrency(name)),
        })
    }
}

impl Models for Catalog {
    fn get(&self, id: &str, structured: bool) -> Result<Arc<dyn Model>, Failure> {
        if structured && !self.is_structured(id) {
            let message = format!("{id} has no structured output; choose a model that has");
            return Err(Failure::new(FailureKind::SchemaUnsupported, message));
        }
        self.model(id).map_err(|error| Failure::new(FailureKind::Other, error.0))
    }

    fn mark_unstructured(&self, id: &str) {
        self.mark_unstructured_for(id, UNSTRUCTURED_FOR);
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn split(id: &str) -> Result<(&str, &str), ModelError> {
    id.split_once('/').filter(|(provider, name)| !provider.is_empty() && !name.is_empty()).ok_or_else(|| {
        ModelError(format!("`{id}` is not a model id; write PROVIDER/NAME, such as openai/NAME or local/OWNER/REPO"))
    })
}

fn listing<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}
