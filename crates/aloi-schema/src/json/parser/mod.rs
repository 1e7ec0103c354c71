//! One pass from lenient JSON to a strict, compact [`Document`] and the liberties that the text took.

mod liberties;

use std::collections::HashSet;

use super::document::{Document, Kind, Node, Token};
use super::string;
use crate::RepairKind;

pub(crate) struct Parsed {
    pub document: Document,
    /// The first of each kind, in the order of the text.
    pub liberties: Vec<Liberty>,
    pub end: usize,
}

pub(crate) struct Liberty {
    pub kind: RepairKind,
    pub at: usize,
    pub token: u32,
}

pub(crate) struct Fault {
    pub at: usize,
    pub problem: Problem,
    /// Where the last string before the fault began.
    pub last_string: usize,
    /// Whether an object was under way: a key with its colon, or `{}`, had been read.
    pub saw_object: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("the text ends")]
    End,
    #[error("{0} is expected")]
    Expected(&'static str),
    #[error("a string has an invalid escape")]
    Escape,
    #[error("a comment stands for omitted content")]
    Elision,
    #[error("values are nested more than {0} deep")]
    TooDeep(usize),
    #[error("the text is over 512 MiB")]
    TooLong,
}

/// The details stay in the parser, which keeps a result small.
struct Stopped;

/// Where reading stopped.
type Step = Result<usize, Stopped>;

pub(crate) struct Parser<'a> {
    source: &'a str,
    at: usize,
    /// The source up to here is in the document's text. What follows is copied in one piece when it must be.
    copied: usize,
    document: Document,
    liberties: Vec<Liberty>,
    container: u32,
    max_depth: usize,
    problem: Problem,
    last_string: usize,
    saw_object: bool,
}

impl<'a> Parser<'a> {
    #[inline(always)]
    pub fn new(source: &'a str, at: usize, max_depth: usize) -> Self {
        let (document, liberties, problem) = (Document::default(), Vec::new(), Problem::End);
        let (copied, last_string) = (at, at);
        Self {
            source,
            at,
            copied,
            document,
            liberties,
            container: 0,
            max_depth,
            problem,
            last_string,
            saw_object: false,
        }
    }

    /// Allocates for a value that takes the rest of the source.
    #[inline(always)]
    pub fn reserve(mut self) -> Self {
        let length = self.source.len() - self.at;
        self.document.text = String::with_capacity(length);
        self.document.tokens = Vec::with_capacity(length / 6 + 8);
        self
    }

    /// Reads one value and leaves what follows it.
    pub fn prefix(self) -> Result<Parsed, Fault> {
        self.finish(|parser| parser.value(parser.at, 0))
    }

    /// Reads a source that holds one value and nothing else.
    #[inline(always)]
    pub fn whole(self) -> Result<Parsed, Fault> {
        self.finish(|parser| {
            let end = parser.value(parser.at, 0)?;
            match if end == parser.source.len() { end } else { parser.past_blanks(end)? } {
                at if at == parser.source.len() => Ok(at),
                at => parser.expected_at(at, "the end of the text"),
            }
        })
    }

    #[inline(always)]
    fn finish(mut self, read: impl FnOnce(&mut Self) -> Step) -> Result<Parsed, Fault> {
        let too_long = self.source.len() > i32::MAX as usize / 4;
        if (if too_long { self.stop(Problem::TooLong) } else { read(&mut self).map(|end| self.at = end) }).is_err() {
            let Self { at, problem, last_string, saw_object, .. } = self;
            return Err(Fault { at, problem, last_string, saw_object });
        }
        self.skip_to(self.at);
        Ok(Parsed { document: self.document, liberties: self.liberties, end: self.at })
    }

    /// Like the methods that it calls, takes where to start and gives where it stopped. That keeps the position in a
    /// register; `self.at` is set only for what is rare.
    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Step {
        let (at, byte) = self.peek(at)?;
        match byte {
            b'"' => self.string(at),
            b'-' | b'0'..=b'9' => self.number(at),
            b'{' => self.container::<true>(at, depth + 1),
            b'[' => self.container::<false>(at, depth + 1),
            b'\'' => self.rare(at, Self::unusual_string),
            _ => self.rare(at, Self::literal),
        }
    }

    #[inline(never)]
    fn container<const OBJECT: bool>(&mut self, start: usize, depth: usize) -> Step {
        if depth > self.max_depth {
            return self.rare(start, |parser| parser.stop(Problem::TooDeep(parser.max_depth)));
        }
        self.document.depth = self.document.depth.max(depth);
        let (kind, close) = if OBJECT { (Kind::Object, b'}') } else { (Kind::Array, b']') };
        let index = self.next_token();
        let outer = std::mem::replace(&mut self.container, index);
        self.take(kind, start, start + 1);
        let (mut count, mut keys) = (0, KeyFilter::default());
        let (mut at, mut byte) = self.peek(start + 1)?;
        while byte != close {
            if OBJECT {
                at = self.key(at, byte, &mut keys)?;
            }
            at = self.value(at, depth)?;
            count += 1;
            (at, byte) = self.peek_for(b',', at)?;
            if byte == b',' {
                let comma = at;
                (at, byte) = self.peek(comma + 1)?;
                if byte == close {
                    self.drop_comma(comma, at);
                }
            } else if byte != close {
                return self.expected_at(
                    at,
                    if OBJECT { "a comma or a closing brace" } else { "a comma or a closing bracket" },
                );
            }
        }
        self.container = outer;
        self.saw_object |= OBJECT;
        let (end, next) = (self.offset(at + 1), self.next_token());
        let token = &mut self.document.tokens[index as usize];
        (token.end, token.next, token.detail) = (end, next, count);
        if keys.may_repeat {
            self.at = at + 1;
            self.check_keys(index);
        }
        Ok(at + 1)
    }

    /// With its colon.
    #[inline(always)]
    fn key(&mut self, start: usize, first: u8, keys: &mut KeyFilter) -> Step {
        let end = match (first == b'"').then(|| self.plain_string(start)).flatten() {
            Some(end) => {
                keys.add(&self.source.as_bytes()[start..end]);
                end
            }
            None => {
                // It may be another spelling of any other key.
                keys.may_repeat = true;
                self.rare(start, if matches!(first, b'"' | b'\'') { Self::unusual_string } else { Self::bare_key })?
            }
        };
        match self.peek_for(b':', end)? {
            (at, b':') => {
                self.saw_object = true;
                Ok(at + 1)
            }
            (at, _) => self.expected_at(at, "a colon"),
        }
    }

    #[cold]
    fn check_keys(&mut self, index: u32) {
        self.skip_to(self.at);
        let object = Node { document: &self.document, index };
        let keys = || object.members().map(|(key, _)| key.text());
        let repeats = if object.count() <= 16 {
            keys().enumerate().any(|(position, key)| keys().take(position).any(|earlier| earlier == key))
        } else {
            keys().collect::<HashSet<_>>().len() < object.count()
        };
        self.document.repeats_keys |= repeats;
    }

    #[inline(always)]
    fn string(&mut self, start: usize) -> Step {
        self.plain_string(start).map_or_else(|| self.rare(start, Self::unusual_string), Ok)
    }

    #[inline(always)]
    fn plain_string(&mut self, start: usize) -> Option<usize> {
        let bytes = self.source.as_bytes();
        let end = string::plain_run_end(bytes, start + 1);
        self.last_string = start;
        (bytes.get(end) == Some(&b'"')).then(|| self.take(Kind::String, start, end + 1))
    }

    #[inline(always)]
    fn number(&mut self, start: usize) -> Step {
        match scan_number(self.source.as_bytes(), start) {
            Some((kind, end)) => Ok(self.take(if end - start > 18 { Kind::LongNumber } else { kind }, start, end)),
            None => self.expected_at(start, "a number"),
        }
    }

    fn literal(&mut self) -> Result<(), Stopped> {
        let rest = &self.source[self.at..];
        for (kind, json, python) in
            [(Kind::True, "true", "True"), (Kind::False, "false", "False"), (Kind::Null, "null", "None")]
        {
            if rest.starts_with(json) {
                self.at = self.take(kind, self.at, self.at + json.len());
                return Ok(());
            }
            if rest.starts_with(python) {
                self.note(RepairKind::PythonLiteral, self.at, self.next_token());
                self.skip_to(self.at);
                self.at = self.take(kind, self.at, self.at + python.len());
                self.document.text.push_str(json);
                self.copied = self.at;
                return Ok(());
            }
        }
        self.expected("a value")
    }

    /// The next byte that is neither white space nor comment, and its place. At the end of the text, zero.
    #[inline(always)]
    fn peek(&mut self, at: usize) -> Result<(usize, u8), Stopped> {
        match self.source.as_bytes().get(at) {
            Some(&byte) if byte > b' ' && byte != b'/' && byte != b'#' => Ok((at, byte)),
            _ => {
                let at = self.past_blanks(at)?;
                Ok((at, self.source.as_bytes().get(at).copied().unwrap_or(0)))
            }
        }
    }

    #[inline(always)]
    fn peek_for(&mut self, likely: u8, at: usize) -> Result<(usize, u8), Stopped> {
        if self.source.as_bytes().get(at) == Some(&likely) { Ok((at, likely)) } else { self.peek(at) }
    }

    #[inline(never)]
    fn past_blanks(&mut self, at: usize) -> Step {
        let bytes = self.source.as_bytes();
        self.at = at;
        loop {
            let blanks =
                bytes[self.at..].iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count();
            self.skip_to(self.at + blanks);
            match bytes[self.at..] {
                // Without its space, `#` more likely opens an unquoted tag or colour than a comment.
                [b'/', b'/' | b'*', ..] | [b'#', b' ', ..] => self.comment()?,
                _ => return Ok(self.at),
            }
        }
    }

    #[inline(always)]
    fn rare(&mut self, at: usize, read: impl FnOnce(&mut Self) -> Result<(), Stopped>) -> Step {
        self.at = at;
        read(self).map(|()| self.at)
    }

    /// Makes a token of these bytes, which stay as they are, and gives their end.
    #[inline(always)]
    fn take(&mut self, kind: Kind, start: usize, end: usize) -> usize {
        let next = self.next_token() + 1;
        self.document.tokens.push(Token { kind, start: self.offset(start), end: self.offset(end), next, detail: 0 });
        end
    }

    /// Copies what was read so far, and leaves the source from here to `end` out of the document.
    #[inline]
    fn skip_to(&mut self, end: usize) {
        self.document.text.push_str(&self.source[self.copied..self.at]);
        (self.at, self.copied) = (end, end);
    }

    /// Where a source byte that is not yet copied will stand in the document's text.
    #[inline(always)]
    fn offset(&self, at: usize) -> u32 {
        (self.document.text.len() + at - self.copied) as u32
    }

    #[inline]
    fn next_token(&self) -> u32 {
        self.document.tokens.len() as u32
    }

    #[cold]
    fn expected_at(&mut self, at: usize, what: &'static str) -> Step {
        self.rare(at, |parser| parser.expected(what))
    }

    #[cold]
    fn expected<T>(&mut self, what: &'static str) -> Result<T, Stopped> {
        self.stop(if self.at == self.source.len() { Problem::End } else { Problem::Expected(what) })
    }

    #[cold]
    fn stop<T>(&mut self, problem: Problem) -> Result<T, Stopped> {
        self.problem = problem;
        Err(Stopped)
    }
}

#[inline(always)]
fn scan_number(bytes: &[u8], start: usize) -> Option<(Kind, usize)> {
    let digits_end = |from: usize| {
        let mut end = from;
        while bytes.get(end).is_some_and(u8::is_ascii_digit) {
            end += 1;
        }
        (end > from).then_some(end)
    };
    let first = start + usize::from(bytes[start] == b'-');
    let mut end = if bytes.get(first) == Some(&b'0') { first + 1 } else { digits_end(first)? };
    let mut kind = Kind::Integer;
    if bytes.get(end) == Some(&b'.') {
        (end, kind) = (digits_end(end + 1)?, Kind::Decimal);
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let signed = matches!(bytes.get(end + 1), Some(b'+' | b'-'));
        (end, kind) = (digits_end(end + 1 + usize::from(signed))?, Kind::LongNumber);
    }
    Some((kind, end))
}

pub(crate) fn is_bare_key_char(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '-')
}

/// Tells most objects free of repeated keys without comparing any.
#[derive(Default)]
struct KeyFilter {
    seen: [u64; 4],
    may_repeat: bool,
}

impl KeyFilter {
    #[inline(always)]
    fn add(&mut self, quoted: &[u8]) {
        let length = quoted.len();
        let sample = u32::from_le_bytes([length as u8, quoted[1], quoted[length / 2], quoted[length - 2]]);
        let slot = sample.wrapping_mul(0x9E37_79B1) >> 24;
        let (word, bit) = (&mut self.seen[slot as usize / 64], 1 << (slot % 64));
        self.may_repeat |= *word & bit != 0;
        *word |= bit;
    }
}
