//! Models on hosts: one folder for each wire protocol, and the HTTP handling that they share.

mod chat;
mod classify;
mod host;
mod presets;

pub use host::{Endpoint, Host};
pub use presets::{PRESETS, Preset};
