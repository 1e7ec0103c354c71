//! The binary, as people run it.

mod bulk;
mod check;
mod docs;
mod eval;
mod extract;
#[cfg(feature = "local")]
mod hub;
mod records;
mod support;
