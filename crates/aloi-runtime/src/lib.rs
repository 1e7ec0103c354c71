//! Configuration, the models that it makes available, and the guard on other outbound requests.

mod catalog;
mod config;
mod outbound;
mod text;

pub use aloi_model::Progress;
pub use catalog::{Catalog, DEFAULT_MODEL, ModelError, ModelInfo};
pub use config::{Config, ConfigError, ModelConfig, OutboundConfig, ProviderConfig};
pub use outbound::{Outbound, Posted, Signed};
pub use text::{decode_text, read_text};

/// The start of every HTTP client: rustls with the system's roots.
pub fn http_client() -> reqwest::ClientBuilder {
    let agent = concat!("aloi/", env!("CARGO_PKG_VERSION"));
    reqwest::Client::builder().user_agent(agent).connect_timeout(std::time::Duration::from_secs(10))
}
