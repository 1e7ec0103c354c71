//! Ids sort by creation, so they serve as cursors too.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use ulid::{Generator, Ulid};

/// A prefix such as `run_`, then a lower-case ULID.
pub fn new_id(prefix: &str) -> String {
    static GENERATOR: Mutex<Generator> = Mutex::new(Generator::new());
    let mut generator = GENERATOR.lock().unwrap_or_else(PoisonError::into_inner);
    let ulid = generator.generate().unwrap_or_else(|overflow| overflow.commit_overflow_increment());
    let mut buffer = [0; ulid::ULID_LEN];
    let digits = ulid.array_to_str(&mut buffer);
    digits.make_ascii_lowercase();
    [prefix, digits].concat()
}

pub fn is_id(prefix: &str, text: &str) -> bool {
    text.strip_prefix(prefix).is_some_and(|digits| Ulid::from_string(digits).is_ok())
}

/// RFC 3339, always with milliseconds, so that times sort as text.
pub fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

/// Which part of a list, newest first.
#[derive(Debug, Clone)]
pub struct Page {
    pub limit: u64,
    /// The last id of the page before.
    pub cursor: Option<String>,
}

impl Page {
    /// Every id on the page sorts before this.
    pub(crate) fn bound(&self) -> &str {
        self.cursor.as_deref().unwrap_or("z")
    }

    /// One row more than is shown tells whether there is a next page.
    pub(crate) fn rows(&self) -> u64 {
        self.limit + 1
    }

    /// The page's items and the next page's cursor.
    pub(crate) fn cut<T>(&self, mut rows: Vec<(String, T)>) -> (Vec<T>, Option<String>) {
        let has_more = rows.len() as u64 > self.limit;
        rows.truncate(self.limit as usize);
        let cursor = rows.last().filter(|_| has_more).map(|(id, _)| id.clone());
        (rows.into_iter().map(|(_, item)| item).collect(), cursor)
    }
}
