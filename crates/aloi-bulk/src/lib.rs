//! Many records with one schema: reading them, running them, and what comes of them.

mod eval;
mod job;
mod journal;
mod line;
mod output;
mod records;
mod summary;
mod table;

pub use eval::{Case, Score, Tally, evaluate};
pub use job::{Job, Mode, Pace};
pub use line::Line;
pub use records::Source;
pub use summary::Summary;
pub use table::Columns;
