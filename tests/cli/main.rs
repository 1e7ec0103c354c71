//! The binary, as people run it.

mod check;
mod docs;
mod extract;
#[cfg(feature = "local")]
mod hub;
mod support;
