//! What the parser meets seldom: escapes, and all that is not strict JSON.

use super::{Kind, Liberty, Parser, Problem, RepairKind, Stopped, Token, is_bare_key_char, string};

impl Parser<'_> {
    #[cold]
    pub(super) fn drop_comma(&mut self, comma: usize, close: usize) {
        self.at = close;
        self.skip_to(close);
        self.document.text.pop();
        self.note(RepairKind::TrailingComma, comma, self.container);
    }

    #[cold]
    pub(super) fn bare_key(&mut self) -> Result<(), Stopped> {
        let rest = &self.source[self.at..];
        let name = &rest[..rest.find(|character| !is_bare_key_char(character)).unwrap_or(rest.len())];
        if name.is_empty() {
            return self.expected("a key");
        }
        self.note(RepairKind::BareKey, self.at, self.next_token());
        self.replace_with_string(name.to_owned(), self.at + name.len());
        Ok(())
    }

    pub(super) fn unusual_string(&mut self) -> Result<(), Stopped> {
        self.last_string = self.at;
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
        let start = self.offset(self.at);
        let mut token = Token { kind: Kind::String, start, end: 0, next: self.next_token() + 1, detail: 0 };
        if string::plain_run_end(content.as_bytes(), 0) == content.len() {
            self.document.text.extend(["\"", &content, "\""]);
        } else {
            self.document.text.push_str(&serde_json::to_string(&content).expect("a string serialises"));
            (token.kind, token.detail) = (Kind::EscapedString, self.document.unescaped.len() as u32);
            self.document.unescaped.push(content);
        }
        token.end = self.offset(self.at);
        self.document.tokens.push(token);
    }

    #[cold]
    pub(super) fn comment(&mut self) -> Result<(), Stopped> {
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

    pub(super) fn note(&mut self, kind: RepairKind, at: usize, token: u32) {
        if self.liberties.iter().all(|liberty| liberty.kind != kind) {
            self.liberties.push(Liberty { kind, at, token });
        }
    }
}
