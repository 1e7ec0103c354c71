//! Leans a reply towards its source. Left alone, a small model fills in every optional property, and makes up words
//! to do so. The margins are in logits, so they settle only the choices that the model is unsure of.

use std::collections::BTreeSet;

use memchr::memmem;
use serde_json::Value;

use crate::prompt::Task;

/// Against a word that stands neither in the source nor among the schema's names and values.
const UNSEEN_WORD: f32 = 2.0;
/// For closing an object rather than adding an optional property.
pub(super) const CLOSING: f32 = 2.0;
/// After a reply that looped, against each repeat of a phrase beyond the source's own.
const REPEAT: f32 = 2.0;
/// A phrase is a token and this much of what comes before it.
const PHRASE_BYTES: usize = 6;

pub(super) struct Steering {
    source_words: Words,
    schema_words: Words,
    /// The source, if repeats are held against the reply.
    repeats_beyond: Option<Vec<u8>>,
}

impl Steering {
    pub fn new(task: &Task, schema: &Value) -> Self {
        let mut terms = "true false null".to_owned();
        collect_terms(schema, &mut terms);
        let repeats_beyond = task.follows_loop.then(|| task.source.clone().into_bytes());
        Self { source_words: Words::of(&task.source), schema_words: Words::of(&terms), repeats_beyond }
    }

    pub fn penalty(&self, reply: &[u8], token: &[u8]) -> f32 {
        let word_start = reply.iter().rposition(|byte| !is_letter(byte)).map_or(0, |at| at + 1);
        let text = [&reply[word_start..], token].concat().to_ascii_lowercase();
        let mut words = split(&text).peekable();
        let (mut is_seen, mut is_schemas) = (true, true);
        while let Some(word) = words.next() {
            let is_open = words.peek().is_none() && text.last().is_some_and(is_letter);
            let in_schema = self.schema_words.has(word, is_open);
            is_schemas &= in_schema;
            is_seen &= in_schema || self.source_words.has(word, is_open);
        }
        let repeats = self.repeats_beyond.as_ref().filter(|_| !is_schemas).map_or(0, |source| {
            let phrase = [&reply[reply.len().saturating_sub(PHRASE_BYTES)..], token].concat();
            let allowed = memmem::find_iter(source, token.trim_ascii()).count().saturating_sub(1);
            memmem::find_iter(reply, &phrase).count().saturating_sub(allowed)
        });
        REPEAT * repeats as f32 + if is_seen { 0.0 } else { UNSEEN_WORD }
    }
}

/// If `token` goes on to another member or item, its spelling with a closing brace instead.
pub(super) fn closing_twin(reply: &[u8], token: &[u8]) -> Option<Vec<u8>> {
    let before_comma = &token[..memchr::memchr(b',', token)?];
    let (mut in_string, mut bytes) = (false, reply.iter().chain(before_comma));
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            _ => {}
        }
    }
    (!in_string).then(|| [before_comma, b"}"].concat())
}

struct Words(BTreeSet<Vec<u8>>);

impl Words {
    fn of(text: &str) -> Self {
        Self(split(text.to_ascii_lowercase().as_bytes()).map(<[u8]>::to_vec).collect())
    }

    /// A word that is still open needs only to start one of these.
    fn has(&self, word: &[u8], is_open: bool) -> bool {
        let next = self.0.range(word.to_vec()..).next();
        next.is_some_and(|known| if is_open { known.starts_with(word) } else { known == word })
    }
}

pub(super) fn is_letter(byte: &u8) -> bool {
    !byte.is_ascii() || byte.is_ascii_alphanumeric()
}

/// Runs of letters, and runs of digits.
fn split(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let runs = text.chunk_by(|a, b| is_letter(a) && is_letter(b) && a.is_ascii_digit() == b.is_ascii_digit());
    runs.filter(|run| is_letter(&run[0]))
}

fn collect_terms(schema: &Value, terms: &mut String) {
    schema.as_array().into_iter().flatten().for_each(|member| collect_terms(member, terms));
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => terms.extend(properties.keys().flat_map(|name| [" ", name])),
            ("enum" | "const" | "default", _) => terms.extend([" ", &value.to_string()]),
            _ => {}
        }
        collect_terms(value, terms);
    }
}
