//! Tells where text that only looks like JSON begins and ends. Nothing here can accept a value.

use crate::json::is_bare_key_char;

pub(super) const THINK_OPEN: &str = "<think>";
pub(super) const THINK_CLOSE: &str = "</think>";
/// Keeps the look-ahead from each bracket short.
const MAX_KEY_CHARS: usize = 200;

pub(super) enum Skipped {
    Closed(usize),
    ReasoningEnds(usize),
}

/// Whether `text` starts with `{` (in arrays or not), then a key in any kind of quotes or none, and a colon.
pub(super) fn opens_member(text: &str) -> bool {
    let start = text.char_indices().take(MAX_KEY_CHARS).find(|&(_, c)| c != '[' && !c.is_whitespace());
    let Some(inside) = start.and_then(|(at, _)| text[at..].strip_prefix('{')) else { return false };
    let is_key_char = |c: char| is_bare_key_char(c) || c.is_whitespace() || "\"'`\\“”‘’«».".contains(c);
    let mut rest = inside.chars().take(MAX_KEY_CHARS).skip_while(|c| c.is_whitespace() || *c == ',').peekable();
    let Some(&first) = rest.peek() else { return false };
    let key: String = std::iter::from_fn(|| rest.next_if(|&c| is_key_char(c))).collect();
    // Several bare words up to a colon are a sentence, unless they are few and a value follows on their line.
    let is_sentence = is_bare_key_char(first) && !key.chars().all(|c| is_bare_key_char(c) || c == '.');
    let is_short = key.split_whitespace().count() <= 4 && !key.contains(". ");
    let starts_value = |c: char| c.is_ascii_digit() || "\"'{[".contains(c);
    !key.is_empty()
        && rest.next() == Some(':')
        && (!is_sentence || (is_short && rest.find(|c| *c != ' ').is_some_and(starts_value)))
}

/// Whether `text` starts with a URL in braces, which would read as a key and a comment.
pub(super) fn opens_url(text: &str) -> bool {
    ["{http://", "{https://"].iter().any(|opening| text.starts_with(opening))
}

/// Whether `text` starts like an object written inside a JSON string.
pub(super) fn opens_escaped_member(text: &str) -> bool {
    let Some(mut inside) = text.strip_prefix('{') else { return false };
    while let Some(rest) = [" ", r"\n", r"\r", r"\t"].iter().find_map(|blank| inside.strip_prefix(blank)) {
        inside = rest;
    }
    inside.starts_with(r#"\""#)
}

/// Whether a value with these neighbours is a member of a larger one, whose opening is lost or closed too early.
pub(super) fn is_fragment(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end(), after.trim_start());
    let prose = &after[..memchr::memchr(b'{', after.as_bytes()).unwrap_or(after.len())];
    let first_line = prose.lines().next().unwrap_or_default();
    starts_member(after.strip_prefix(',').unwrap_or(after))
        || first_line.split("\",").skip(1).any(starts_member)
        || prose.split_once('}').is_some_and(|(rest, _)| is_rest_of_object(rest))
        || (before.ends_with("\":") && after.starts_with('}'))
        || (before.ends_with(',') && after.starts_with(']'))
}

/// Whether the text up to a stray closing brace reads as members, and not as prose.
fn is_rest_of_object(text: &str) -> bool {
    text.contains("\":") || text.starts_with('"') || (text.starts_with(',') && text.contains(':'))
}

fn starts_member(text: &str) -> bool {
    let key_and_rest = text.trim_start().strip_prefix('"').and_then(|rest| rest.split_once('"'));
    key_and_rest.is_some_and(|(_, rest)| rest.trim_start().starts_with(':'))
}

/// The end of the value that opens at `start`; `None` if the text ends first.
pub(super) fn broken_value(text: &str, start: usize) -> Option<Skipped> {
    balance(text, start, 0)
}

/// The end of the value that `at` is inside of.
pub(super) fn rest_of_value(text: &str, at: usize) -> Option<Skipped> {
    balance(text, at, 1)
}

fn balance(text: &str, mut at: usize, mut depth: usize) -> Option<Skipped> {
    let bytes = text.as_bytes();
    let mut previous = b' ';
    loop {
        let byte = *bytes.get(at)?;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(Skipped::Closed(at + 1)),
            b'}' | b']' => depth -= 1,
            // Elsewhere a quote is an apostrophe, an inch sign or one that should have been escaped.
            b'"' | b'\'' if matches!(previous, b'{' | b'[' | b',' | b':') => at = closing_quote(bytes, at)?,
            b'/' if bytes.get(at + 1) == Some(&b'*') => {
                at += text[at..].find("*/")? + 2;
                continue;
            }
            b'/' if bytes.get(at + 1) == Some(&b'/') && previous != b':' => {
                at += text[at..].find('\n')?;
                continue;
            }
            b'<' if text[at..].starts_with(THINK_CLOSE) => return Some(Skipped::ReasoningEnds(at)),
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
        at += 1;
    }
}

fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr::memchr2(bytes[open], b'\\', bytes.get(at..)?)?;
        if bytes[at] != b'\\' {
            return Some(at);
        }
        at += 2;
    }
}
