//! Configuration, the models that it makes available, tools, and the guard on outbound requests.

mod catalog;
mod config;
mod outbound;
mod schemas;
mod text;
mod tools;

pub use aloi_hosts::background_share;
pub use aloi_model::Progress;
pub use catalog::{Catalog, DEFAULT_MODEL, ModelError, ModelInfo};
pub use config::{Config, ConfigError, ModelConfig, OutboundConfig, ProviderConfig};
pub use outbound::{Outbound, Posted, Signed};
pub use schemas::Schemas;
pub use text::{decode_text, read_text};
pub use tools::{RunTools, ToolDefinition, admit_tools, offered_tools};

/// The start of every HTTP client: rustls with the system's roots.
pub fn http_client() -> reqwest::ClientBuilder {
    let agent = concat!("aloi/", env!("CARGO_PKG_VERSION"));
    reqwest::Client::builder().user_agent(agent).connect_timeout(std::time::Duration::from_secs(10))
}
