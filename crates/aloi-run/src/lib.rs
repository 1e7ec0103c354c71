//! The run machine. A run is a frozen [`Spec`] and an append-only list of [`Step`]s; [`next`] is a pure function of
//! the two, and [`drive`] does what it says.

mod calling;
mod cause;
mod documents;
mod driver;
mod evidence;
mod machine;
mod outcome;
mod price;
mod prompt;
mod purse;
mod spec;
mod step;
mod tools;
pub mod trace;

pub use calling::read;
pub use cause::{Cause, stops_job};
pub use driver::{InMemory, Journal, Models, TextEvent, drive, run};
pub use evidence::passages;
pub use machine::{Next, next};
pub use outcome::{Ending, ErrorCode, Outcome, RunError, Totals};
pub use price::Prices;
pub use purse::{Hold, Purse};
pub use spec::{InvalidField, ModelChoice, OutputMode, Settings, Spec, Tools};
pub use step::{Artifact, Call, CallKind, Halt, ListedTool, Requested, Step, ToolStep};
pub use tools::{NoTools, ToolOutput, Toolbox, answered};
