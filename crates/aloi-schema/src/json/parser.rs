//! One pass from lenient JSON to a strict, compact [`Document`] and the liberties that the text took.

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

/// The details stay in the parser, which keeps this result as small as a flag.
struct Stopped;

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
    pub fn reserve(mut self) -> Self {
        let length = self.source.len() - self.at;
        self.document.text.reserve(length);
        self.document.tokens.reserve(length / 6 + 4);
        self
    }

    /// Reads one value and leaves what follows it.
    pub fn prefix(self) -> Result<Parsed, Fault> {
        self.finish(|parser| parser.value(0))
    }

    /// Reads a source that holds one value and nothing else.
    pub fn whole(self) -> Result<Parsed, Fault> {
        self.finish(|parser| {
            parser.value(0)?;
            match parser.peek()? {
                None => Ok(()),
                Some(_) => parser.expected("the end of the text"),
            }
        })
    }

    #[inline]
    fn finish(mut self, read: impl FnOnce(&mut Self) -> Result<(), Stopped>) -> Result<Parsed, Fault> {
        let too_long = self.source.len() > i32::MAX as usize / 4;
        if (if too_long { self.stop(Problem::TooLong) } else { read(&mut self) }).is_err() {
            let Self { at, problem, last_string, saw_object, .. } = self;
            return Err(Fault { at, problem, last_string, saw_object });
        }
        self.skip_to(self.at);
        Ok(Parsed { document: self.document, liberties: self.liberties, end: self.at })
    }

    #[inline]
    fn value(&mut self, depth: usize) -> Result<(), Stopped> {
        match self.peek()? {
            Some(b'"' | b'\'') => self.string(),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'{') => self.container::<true>(depth + 1),
            Some(b'[') => self.container::<false>(depth + 1),
            _ => self.literal(),
        }
    }

    fn container<const OBJECT: bool>(&mut self, depth: usize) -> Result<(), Stopped> {
        if depth > self.max_depth {
            return self.stop(Problem::TooDeep(self.max_depth));
        }
        self.document.depth = self.document.depth.max(depth);
        let (kind, close) = if OBJECT { (Kind::Object, b'}') } else { (Kind::Array, b']') };
        let index = self.next_token();
        let outer = std::mem::replace(&mut self.container, index);
        self.take(kind, 1);
        let (mut count, mut keys) = (0, KeyFilter::default());
        while self.peek()? != Some(close) {
            if OBJECT {
                self.key()?;
                keys.add(self.last_key());
                if self.peek()? != Some(b':') {
                    return self.expected("a colon");
                }
                self.at += 1;
                self.saw_object = true;
            }
            self.value(depth)?;
            count += 1;
            match self.peek()? {
                Some(b',') => self.comma(close)?,
                Some(byte) if byte == close => break,
                _ => {
                    return self.expected(if OBJECT {
                        "a comma or a closing brace"
                    } else {
                        "a comma or a closing bracket"
                    });
                }
            }
        }
        self.at += 1;
        self.container = outer;
        self.saw_object |= OBJECT;
        let (end, next) = (self.offset(), self.next_token());
        let token = &mut self.document.tokens[index as usize];
        (token.end, token.next, token.detail) = (end, next, count);
        if keys.may_repeat {
            self.check_keys(index);
        }
        Ok(())
    }

    #[inline]
    fn comma(&mut self, close: u8) -> Result<(), Stopped> {
        let comma = self.at;
        self.at += 1;
        if self.peek()? == Some(close) {
            self.skip_to(self.at);
            self.document.text.pop();
            self.note(RepairKind::TrailingComma, comma, self.container);
        }
        Ok(())
    }

    #[inline]
    fn key(&mut self) -> Result<(), Stopped> {
        if matches!(self.source.as_bytes().get(self.at), Some(b'"' | b'\'')) { self.string() } else { self.bare_key() }
    }

    #[cold]
    fn bare_key(&mut self) -> Result<(), Stopped> {
        let rest = &self.source[self.at..];
        let name = &rest[..rest.find(|character| !is_bare_key_char(character)).unwrap_or(rest.len())];
        if name.is_empty() {
            return self.expected("a key");
        }
        self.note(RepairKind::BareKey, self.at, self.next_token());
        self.replace_with_string(name.to_owned(), self.at + name.len());
        Ok(())
    }

    /// The key just read, in its one canonical spelling.
    #[inline]
    fn last_key(&self) -> &[u8] {
        let token = self.document.tokens[self.document.tokens.len() - 1];
        match self.document.text.as_bytes().get(token.start as usize..token.end as usize) {
            Some(copied) => copied,
            None => &self.source.as_bytes()[self.at - (token.end - token.start) as usize..self.at],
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

    #[inline]
    fn string(&mut self) -> Result<(), Stopped> {
        let bytes = self.source.as_bytes();
        self.last_string = self.at;
        if bytes[self.at] == b'"' {
            let end = string::plain_run_end(bytes, self.at + 1);
            if bytes.get(end) == Some(&b'"') {
                self.take(Kind::String, end + 1 - self.at);
                return Ok(());
            }
        }
        self.unusual_string()
    }

    fn unusual_string(&mut self) -> Result<(), Stopped> {
        let decoded = match string::decode(self.source, self.at) {
            Ok(decoded) => decoded,
            Err((at, problem)) => {
                self.at = at;
                return self.stop(problem);
            }
        };
        if self.source.as_bytes()[self.at] == b'\'' {
            self.note(RepairKind::SingleQuotes, self.at, self.next_token());
        }
        if let Some(at) = decoded.raw_control_at {
            self.note(RepairKind::RawControlCharacter, at, self.next_token());
        }
        self.replace_with_string(decoded.content, decoded.end);
        Ok(())
    }

    /// Writes `content` with the fewest escapes, so that equal strings have equal text.
    fn replace_with_string(&mut self, content: String, end: usize) {
        self.skip_to(end);
        let start = self.offset();
        let mut token = Token { kind: Kind::String, start, end: 0, next: self.next_token() + 1, detail: 0 };
        if string::plain_run_end(content.as_bytes(), 0) == content.len() {
            self.document.text.extend(["\"", &content, "\""]);
        } else {
            self.document.text.push_str(&serde_json::to_string(&content).expect("a string serialises"));
            (token.kind, token.detail) = (Kind::EscapedString, self.document.unescaped.len() as u32);
            self.document.unescaped.push(content);
        }
        token.end = self.offset();
        self.document.tokens.push(token);
    }

    #[inline]
    fn number(&mut self) -> Result<(), Stopped> {
        let bytes = self.source.as_bytes();
        let digits_end = |from: usize| {
            let length = bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (length > 0).then_some(from + length)
        };
        let scan = || {
            let first = self.at + usize::from(bytes[self.at] == b'-');
            let mut end = if bytes.get(first) == Some(&b'0') { first + 1 } else { digits_end(first)? };
            let mut kind = Kind::Integer;
            if bytes.get(end) == Some(&b'.') {
                (end, kind) = (digits_end(end + 1)?, Kind::Decimal);
            }
            if matches!(bytes.get(end), Some(b'e' | b'E')) {
                let signed = matches!(bytes.get(end + 1), Some(b'+' | b'-'));
                (end, kind) = (digits_end(end + 1 + usize::from(signed))?, Kind::LongNumber);
            }
            Some((kind, end - self.at))
        };
        let Some((kind, length)) = scan() else { return self.expected("a number") };
        self.take(if length > 18 { Kind::LongNumber } else { kind }, length);
        Ok(())
    }

    fn literal(&mut self) -> Result<(), Stopped> {
        let rest = &self.source[self.at..];
        for (kind, json, python) in
            [(Kind::True, "true", "True"), (Kind::False, "false", "False"), (Kind::Null, "null", "None")]
        {
            if rest.starts_with(json) {
                self.take(kind, json.len());
                return Ok(());
            }
            if rest.starts_with(python) {
                self.note(RepairKind::PythonLiteral, self.at, self.next_token());
                self.skip_to(self.at);
                self.take(kind, python.len());
                self.document.text.push_str(json);
                self.copied = self.at;
                return Ok(());
            }
        }
        self.expected("a value")
    }

    /// The next byte that is neither white space nor comment.
    #[inline]
    fn peek(&mut self) -> Result<Option<u8>, Stopped> {
        match self.source.as_bytes().get(self.at) {
            Some(b' ' | b'\n' | b'\r' | b'\t' | b'/' | b'#') => self.peek_past_blanks(),
            other => Ok(other.copied()),
        }
    }

    fn peek_past_blanks(&mut self) -> Result<Option<u8>, Stopped> {
        let bytes = self.source.as_bytes();
        loop {
            let blanks =
                bytes[self.at..].iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count();
            self.skip_to(self.at + blanks);
            match bytes[self.at..] {
                // Without its space, `#` more likely opens an unquoted tag or colour than a comment.
                [b'/', b'/' | b'*', ..] | [b'#', b' ', ..] => self.comment()?,
                _ => return Ok(bytes.get(self.at).copied()),
            }
        }
    }

    #[cold]
    fn comment(&mut self) -> Result<(), Stopped> {
        let body = &self.source[self.at + 2..];
        let length = if self.source[self.at..].starts_with("/*") {
            body.find("*/").map(|end| end + 2)
        } else {
            Some(body.find(['\n', '\r']).unwrap_or(body.len()))
        };
        let Some(length) = length else {
            self.at = self.source.len();
            return self.stop(Problem::End);
        };
        if ["...", "…"].iter().any(|dots| body[..length].trim_start().starts_with(dots)) {
            return self.stop(Problem::Elision);
        }
        self.note(RepairKind::Comment, self.at, self.container);
        self.skip_to(self.at + 2 + length);
        Ok(())
    }

    /// Makes a token of the next `length` bytes, which stay as they are.
    #[inline]
    fn take(&mut self, kind: Kind, length: usize) {
        let (start, next) = (self.offset(), self.next_token() + 1);
        self.document.tokens.push(Token { kind, start, end: start + length as u32, next, detail: 0 });
        self.at += length;
    }

    /// Copies what was read so far, and leaves the source from here to `end` out of the document.
    #[inline]
    fn skip_to(&mut self, end: usize) {
        self.document.text.push_str(&self.source[self.copied..self.at]);
        (self.at, self.copied) = (end, end);
    }

    /// Where the next source byte will stand in the document's text.
    #[inline]
    fn offset(&self) -> u32 {
        (self.document.text.len() + self.at - self.copied) as u32
    }

    #[inline]
    fn next_token(&self) -> u32 {
        self.document.tokens.len() as u32
    }

    fn note(&mut self, kind: RepairKind, at: usize, token: u32) {
        if self.liberties.iter().all(|liberty| liberty.kind != kind) {
            self.liberties.push(Liberty { kind, at, token });
        }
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
    #[inline]
    fn add(&mut self, quoted: &[u8]) {
        let length = quoted.len();
        let sample = u32::from_le_bytes([length as u8, quoted[1], quoted[length / 2], quoted[length - 2]]);
        let slot = sample.wrapping_mul(0x9E37_79B1) >> 24;
        let (word, bit) = (&mut self.seen[slot as usize / 64], 1 << (slot % 64));
        self.may_repeat |= *word & bit != 0;
        *word |= bit;
    }
}
