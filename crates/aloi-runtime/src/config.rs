//! `aloi.toml`, and the `ALOI_*` variables that override it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aloi_run::Prices;
use figment::Figment;
use figment::providers::{Env, Format, Toml};
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: String,
    pub database: String,
    pub default_model: Option<String>,
    /// Where the embedded engine keeps its models.
    pub cache_dir: Option<PathBuf>,
    /// For each account.
    pub requests_per_second: std::num::NonZeroU32,
    pub metrics_token: Option<String>,
    pub log_level: String,
    /// Seconds that a stopping server gives the runs in hand.
    pub shutdown_grace: u32,
    /// Seconds of silence after which a node's runs go to the others.
    pub lease: std::num::NonZeroU32,
    /// Ended runs and batches are erased after this long.
    pub retention_days: Option<f64>,
    pub outbound: OutboundConfig,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub models: BTreeMap<String, ModelConfig>,
}

/// The keys that a variable can set. Other `ALOI_*` variables are the user's own, such as one for a key.
const TEXT_VARIABLES: [&str; 6] = ["listen", "database", "default_model", "cache_dir", "metrics_token", "log_level"];
const NUMBER_VARIABLES: [&str; 4] = ["requests_per_second", "shutdown_grace", "lease", "retention_days"];

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8080".into(),
            database: "sqlite://aloi.db".into(),
            default_model: None,
            cache_dir: None,
            requests_per_second: 20_000.try_into().expect("not zero"),
            metrics_token: None,
            log_level: "info".into(),
            shutdown_grace: 8,
            lease: 8.try_into().expect("not zero"),
            retention_days: None,
            outbound: OutboundConfig::default(),
            providers: BTreeMap::new(),
            models: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutboundConfig {
    pub allow: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    /// The provider's own name, if absent.
    pub kind: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub max_concurrency: Option<std::num::NonZeroU32>,
    /// Seconds of silence after which an attempt is given up.
    pub timeout: Option<std::num::NonZeroU32>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    pub structured_output: Option<bool>,
    pub input_price: Option<u64>,
    pub output_price: Option<u64>,
    pub cached_input_price: Option<u64>,
    pub context_tokens: Option<u64>,
    pub pdf: bool,
    pub images: bool,
}

impl ModelConfig {
    pub fn prices(&self) -> Prices {
        let default = Prices::default();
        Prices {
            input_price: self.input_price.unwrap_or(default.input_price),
            output_price: self.output_price.unwrap_or(default.output_price),
            cached_input_price: self.cached_input_price,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

impl Config {
    pub const DEFAULT_FILE: &str = "aloi.toml";

    /// Reads `file`, or else `aloi.toml` if the working directory has one, then the environment.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let path = file.unwrap_or(Path::new(Self::DEFAULT_FILE));
        let text = match crate::read_text(path) {
            Err(error) if file.is_none() && error.kind() == std::io::ErrorKind::NotFound => String::new(),
            other => other.map_err(|error| ConfigError(format!("cannot read {}: {error}", path.display())))?,
        };
        let mut figment = Figment::from(Toml::string(&text)).merge(Env::prefixed("ALOI_").only(&NUMBER_VARIABLES));
        // `Env` would read a token of digits as a number.
        let variable = |key: &str| Env::var(&format!("ALOI_{key}")).filter(|value| !value.is_empty());
        for (key, value) in TEXT_VARIABLES.into_iter().filter_map(|key| Some((key, variable(key)?))) {
            figment = figment.merge((key, value));
        }
        if let Some(ranges) = Env::var("ALOI_OUTBOUND_ALLOW") {
            let ranges = ranges.split([',', ' ', '[', ']', '"']).filter(|range| !range.is_empty());
            figment = figment.merge(("outbound.allow", ranges.collect::<Vec<_>>()));
        }
        let mut config: Self = figment.extract().map_err(|error| {
            let from_variable = error.metadata.as_ref().is_some_and(|source| source.name.contains("environment"));
            let place = match error.path.as_slice() {
                keys if from_variable => format!("ALOI_{}", keys.join("_").to_uppercase()),
                [] => path.display().to_string(),
                keys => format!("{}, at {}", path.display(), keys.join(".")),
            };
            ConfigError(format!("{place}: {}", error.kind.to_string().trim_end()))
        })?;
        // So that every command given this file finds the same database, wherever it is run.
        if let Some((folder, file)) = path.parent().zip(config.database.strip_prefix("sqlite://"))
            && variable("database").is_none()
        {
            config.database = format!("sqlite://{}", folder.join(file).display());
        }
        Ok(config)
    }
}
