//! What a run reads: text and documents, and where each value of its output stands in them.

mod decode;
mod evidence;
mod input;
pub mod pdf;

pub use decode::legacy_encoding;
pub use evidence::{Evidence, EvidenceStatus, Passage, Sought, find, leaves};
pub use input::{File, Input, MAX_FILE_BYTES, Media, Part, SentPart};
