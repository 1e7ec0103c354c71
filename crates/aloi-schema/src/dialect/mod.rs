//! Each host takes its own subset of JSON Schema. A schema is reduced to plain shapes, those are written out as far
//! as the host's table allows, and a reply is mapped back along the same shapes.

mod constraints;
mod facets;
mod fitness;
mod limits;
mod outline;
mod restore;
mod shape;
mod table;
mod walk;
mod write;

use serde_json::value::{RawValue, to_raw_value};

use crate::Schema;
use crate::json::Document;
pub use outline::Outline;
pub(crate) use restore::Nulls;
use shape::Shapes;
pub use table::Dialect;

/// How a host is asked to keep to a schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The host holds the model to the rewritten schema.
    Strict,
    /// The host takes the rewritten schema as a hint.
    Hint,
    /// The host holds the model to JSON, and the schema is in the prompt alone.
    Json,
    /// The schema is in the prompt alone.
    Prompt,
}

/// A schema as one host is sent it.
#[derive(Debug)]
pub struct Rewrite {
    pub mode: Mode,
    /// Present in the modes `Strict` and `Hint`.
    pub schema: Option<Box<RawValue>>,
    /// For the prompt: some hosts enforce a schema without letting the model read it.
    pub instruction: String,
    /// What was changed, and where.
    pub notes: Vec<String>,
    /// Kept only if replies need mapping back.
    shapes: Option<Shapes>,
}

/// Why a schema is beyond a table, in words that follow "since".
type Beyond = String;

const LEAD: &str = "Reply with one JSON object that conforms to this JSON Schema:";

impl Rewrite {
    pub(crate) fn new(schema: &Schema, dialect: Dialect) -> Self {
        let (shapes, mut notes) = (walk::shapes_of(schema), Vec::new());
        let (tables, last_resort) = dialect.tables();
        for (mode, table) in tables {
            match shapes.as_ref().map_err(Clone::clone).and_then(|shapes| write::schema(shapes, table)) {
                Ok(mut written) => {
                    let text = to_raw_value(&written.schema).expect("a value is JSON");
                    let mut instruction = format!("{LEAD}\n{text}");
                    if written.cites_full_schema {
                        instruction = format!("{instruction}\n\nThe full schema:\n{}", schema.shown().1);
                    }
                    notes.append(&mut written.notes);
                    let shapes = shapes.ok().filter(|_| written.encodes);
                    return Self { mode: *mode, schema: Some(text), instruction, notes, shapes };
                }
                Err(reason) if notes.is_empty() => notes.push(format!("not sent as strict, since {reason}")),
                Err(_) => {}
            }
        }
        Self {
            mode: last_resort,
            schema: None,
            instruction: format!("{LEAD}\n{}", schema.shown().1),
            notes,
            shapes: None,
        }
    }

    pub(crate) fn encodes(&self) -> bool {
        self.shapes.is_some()
    }

    /// A reply's text in the original schema's terms.
    pub(crate) fn restore(&self, document: &Document, nulls: Nulls) -> String {
        self.shapes
            .as_ref()
            .map_or_else(|| document.text().into(), |shapes| restore::text(shapes, document.root(), nulls))
    }
}
