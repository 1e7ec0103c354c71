//! The guarantee, with no socket and no database.

mod failures;
mod stages;
mod support;
