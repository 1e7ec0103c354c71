//! The guarantee, with no socket and no database.

mod failures;
mod fallback;
mod stages;
mod support;
