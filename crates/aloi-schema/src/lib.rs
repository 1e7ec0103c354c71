//! Reads a model's reply as JSON that conforms to a JSON Schema: losslessly, or not at all.
//!
//! ```
//! use aloi_schema::{Reason, Schema};
//!
//! let schema = Schema::from_text(r#"{"type": "object", "properties": {"total": {"type": "number"}}}"#)?;
//!
//! let value = schema.read("Here it is: {'total': '45000',}").unwrap();
//! assert_eq!(value.json(), r#"{"total":45000}"#);
//!
//! let refusal = schema.read(r#"{"total": 450"#).unwrap_err();
//! assert_eq!(refusal.reason, Reason::Truncated);
//! # Ok::<(), aloi_schema::SchemaError>(())
//! ```
//!
//! The crate does no I/O. It stops a validation that passes its budget by unwinding, so it needs the default
//! `panic = "unwind"`.

mod admit;
mod budget;
mod dialect;
mod extensions;
mod fields;
mod json;
mod read;
mod rules;
mod schema;
mod verdict;

pub use admit::SchemaError;
pub use dialect::{Dialect, Mode, Outline, Rewrite};
pub use extensions::Marks;
pub use fields::{Field, Fields, FieldsError, Resultat, valider_sortie};
pub use json::{Document, Kind, Node, RawJson, SyntaxError, compact, parse_value, push_segment};
pub use schema::Schema;
pub use verdict::{Conforming, Reason, Rejection, Repair, RepairKind, Report, Violation};

/// The largest schema, in bytes of compact UTF-8 JSON.
pub const MAX_SCHEMA_BYTES: usize = 32_768;
/// The largest output, in Unicode scalar values of compact JSON.
pub const MAX_OUTPUT_CHARS: usize = 100_000;
/// The deepest output, counting its root.
pub const MAX_DEPTH: usize = 100;
/// The largest reply that is searched for JSON, reasoning and indentation included.
pub const MAX_REPLY_BYTES: usize = 8 << 20;
