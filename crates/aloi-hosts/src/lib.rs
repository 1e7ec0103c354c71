//! Models on hosts: one folder for each wire protocol, and the HTTP handling that they share.

mod chat;
mod classify;
mod host;
mod presets;

pub use classify::retry_after;
pub use host::{Endpoint, Host, root_cause};
pub use presets::{PRESETS, Preset};
