//! Models on hosts: one folder for each wire protocol, and the HTTP handling that they share.

mod chat;
mod classify;
mod gemini;
mod host;
mod limiter;
mod messages;
mod presets;
mod protocol;
mod responses;

pub use classify::retry_after;
pub use host::{Endpoint, Host, root_cause};
pub use limiter::{Limiter, background_share};
pub use presets::{PRESETS, Preset};
