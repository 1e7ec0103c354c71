//! Reads the reply so far for what comes next: a copy from the source, or a loop.

use memchr::memmem;

const MAX_MATCH_BYTES: usize = 24;
const GUESS_BYTES: usize = 40;
/// A reply loops once this many tokens, and this many rounds, have repeated.
const LOOP_TOKENS: usize = 48;
const LOOP_ROUNDS: usize = 4;
const MAX_PERIOD: usize = 128;

/// What follows the reply's longest ending where that ending stands in the source, or earlier in the reply.
pub(super) fn continuation<'a>(source: &'a [u8], reply: &'a [u8]) -> Option<&'a [u8]> {
    let earlier = &reply[..reply.len().checked_sub(1)?];
    (1..=MAX_MATCH_BYTES.min(reply.len())).rev().find_map(|length| {
        let ending = &reply[reply.len() - length..];
        let starts_word = |text: &[u8], at: usize| at == 0 || !text[at - 1].is_ascii_alphanumeric();
        let in_source = memmem::find_iter(source, ending).take(64).min_by_key(|&at| !starts_word(source, at));
        let rest = in_source
            .map(|at| &source[at + length..])
            .or_else(|| Some(&reply[memmem::rfind(earlier, ending)? + length..]))?;
        Some(&rest[..rest.len().min(GUESS_BYTES)])
    })
}

/// How many of the reply's last tokens go round in a loop, if they do.
pub(super) fn looping_tail(tokens: &[u32]) -> Option<usize> {
    (1..=MAX_PERIOD).map(|period| (period, LOOP_TOKENS.max(period * LOOP_ROUNDS))).find_map(|(period, span)| {
        let tail = &tokens[tokens.len().checked_sub(span)?..];
        (tail[period..] == tail[..span - period]).then_some(span)
    })
}
