//! Finds the outermost JSON values of a reply, outside its reasoning.

use std::ops::Range;

use super::skip::{self, Skipped, THINK_CLOSE, THINK_OPEN};
use super::{too_deep, truncated};
use crate::json::{Fault, Kind, Parsed, Parser, Problem};
use crate::{MAX_DEPTH, Reason, Rejection, Repair, RepairKind};

const MAX_CANDIDATES: usize = 10_000;

pub(super) struct Candidate {
    pub parsed: Parsed,
    pub span: Range<usize>,
    /// The value was sent inside a JSON string.
    pub encoded: bool,
}

/// A value that began as JSON and is not.
pub(super) struct Broken {
    pub at: usize,
    pub problem: Problem,
    pub length: usize,
}

#[derive(Default)]
pub(super) struct Scan {
    pub candidates: Vec<Candidate>,
    /// The longest one.
    pub broken: Option<Broken>,
    pub wrapping: Wrapping,
    /// The reply ends within a bracket that has no key and colon yet.
    pub ends_on_opening: bool,
}

#[derive(Default)]
pub(super) struct Wrapping {
    /// From the start of the first reasoning block to the end of the last.
    reasoning: Option<Range<usize>>,
}

impl Wrapping {
    pub fn reasoned(&self) -> bool {
        self.reasoning.is_some()
    }

    /// What has to be taken from around `span` to leave it alone.
    pub fn repairs(&self, reply: &str, span: &Range<usize>) -> Vec<Repair> {
        let (mut before, mut after) = (&reply[..span.start], &reply[span.end..]);
        let mut kinds = Vec::new();
        if let Some(rest) = before.strip_prefix('\u{feff}') {
            kinds.push(RepairKind::Bom);
            before = rest;
        }
        if let Some(reasoning) = &self.reasoning {
            kinds.push(RepairKind::Think);
            before = reply.get(reasoning.end..span.start).unwrap_or(before);
            after = reply.get(span.end..reasoning.start).unwrap_or(after);
        }
        let blank = [' ', '\n', '\r', '\t'];
        (before, after) = (before.trim_end_matches(blank), after.trim_start_matches(blank));
        let untagged = before.trim_end_matches(|character: char| character.is_ascii_alphanumeric());
        if untagged.ends_with("```") || untagged.ends_with("~~~") {
            kinds.push(RepairKind::Fence);
            (before, after) = (untagged.trim_end_matches(['`', '~']), after.trim_start_matches(['`', '~']));
        }
        if !before.trim_start_matches(blank).is_empty() || !after.trim_start_matches(blank).is_empty() {
            kinds.push(RepairKind::Prose);
        }
        kinds.into_iter().map(|kind| Repair { kind, path: String::new() }).collect()
    }
}

pub(super) fn scan(reply: &str) -> Result<Scan, Rejection> {
    let mut scanner = Scanner { reply, found: Scan::default(), reread: 0 };
    let mut at = 0;
    while let Some(offset) = memchr::memchr3(b'{', b'[', b'<', &reply.as_bytes()[at..]) {
        let start = at + offset;
        at = if reply.as_bytes()[start] == b'<' { scanner.tag(start) } else { scanner.bracket(start, at)? };
        // Prose is read again from each of its brackets, which a hostile reply could make quadratic.
        if scanner.found.candidates.len() > MAX_CANDIDATES || scanner.reread > 4 * reply.len() + (1 << 20) {
            return Err(Rejection::new(Reason::TooLarge, "the reply has too many brackets to search for JSON"));
        }
    }
    Ok(scanner.found)
}

/// Each method takes where something starts, and gives where to go on.
struct Scanner<'a> {
    reply: &'a str,
    found: Scan,
    reread: usize,
}

impl Scanner<'_> {
    fn tag(&mut self, start: usize) -> usize {
        let rest = &self.reply[start..];
        if rest.starts_with(THINK_CLOSE) {
            return self.end_reasoning(start);
        }
        if !rest.starts_with(THINK_OPEN) {
            return start + 1;
        }
        let end = rest.find(THINK_CLOSE).map_or(self.reply.len(), |close| start + close + THINK_CLOSE.len());
        self.found.wrapping.reasoning.get_or_insert(start..end).end = end;
        end
    }

    /// All that came before a lone closing tag was reasoning.
    fn end_reasoning(&mut self, tag: usize) -> usize {
        let end = tag + THINK_CLOSE.len();
        self.found = Scan { wrapping: Wrapping { reasoning: Some(0..end) }, ..Scan::default() };
        end
    }

    fn bracket(&mut self, start: usize, prose_start: usize) -> Result<usize, Rejection> {
        if self.reply[prose_start..start].ends_with('"')
            && let Some(end) = self.encoded(start - 1)?
        {
            return Ok(end);
        }
        if skip::opens_url(&self.reply[start..]) {
            return Ok(start + 1);
        }
        let parser = Parser::new(self.reply, start, MAX_DEPTH);
        let is_first = self.reread == 0 && self.found.candidates.is_empty();
        match if is_first { parser.reserve() } else { parser }.prefix() {
            Ok(parsed) => {
                let span = start..parsed.end;
                let (before, after) = (&self.reply[prose_start..start], &self.reply[span.end..]);
                let in_broken_list = self.reply[..prose_start].ends_with('[') && !before.contains(']');
                if skip::is_fragment(before, after) || (in_broken_list && after.trim_start().starts_with(',')) {
                    let problem = Problem::Expected("the end of the value");
                    return self.step_over(start, skip::rest_of_value(self.reply, span.end), span.end, problem);
                }
                let end = span.end;
                self.found.candidates.push(Candidate { parsed, span, encoded: false });
                Ok(end)
            }
            Err(fault) => {
                self.reread += fault.at - start + 1;
                if fault.saw_object || skip::opens_member(&self.reply[start..]) {
                    return self.broken(start, &fault);
                }
                if matches!(fault.problem, Problem::TooDeep(_)) {
                    return Err(too_deep());
                }
                self.found.ends_on_opening |= fault.problem == Problem::End;
                // Braces inside an unfinished first key are text.
                let in_first_key = fault.problem == Problem::End && self.reply[start..].starts_with('{');
                Ok(if in_first_key { self.reply.len() } else { start + 1 })
            }
        }
    }

    /// Reads the string at `quote` as a value, if it holds an object or the start of one.
    fn encoded(&mut self, quote: usize) -> Result<Option<usize>, Rejection> {
        if self.reply[..quote].ends_with('\\') {
            return Ok(None);
        }
        let holds_keys = skip::opens_escaped_member(self.reply[quote + 1..].trim_start_matches('['));
        let string = match Parser::new(self.reply, quote, 0).prefix() {
            Ok(string) => string,
            Err(fault) if holds_keys && fault.problem == Problem::End => return Err(truncated()),
            Err(_) => return Ok(None),
        };
        let span = quote..string.end;
        match Parser::new(string.document.root().string(), 0, MAX_DEPTH).whole() {
            Ok(parsed) if holds_keys || parsed.document.root().kind() == Kind::Object => {
                self.found.candidates.push(Candidate { parsed, span, encoded: true });
            }
            Err(fault) if holds_keys => match fault.problem {
                Problem::End => return Err(truncated()),
                Problem::TooDeep(_) => return Err(too_deep()),
                problem => self.note_broken(quote, problem, span.len()),
            },
            _ => return Ok(None),
        }
        Ok(Some(string.end))
    }

    /// Steps over a value that is not JSON, so that nothing inside it becomes a candidate.
    fn broken(&mut self, start: usize, fault: &Fault) -> Result<usize, Rejection> {
        match fault.problem {
            Problem::TooDeep(_) => return Err(too_deep()),
            Problem::End => return Err(truncated()),
            _ => {}
        }
        // Reasoning may break off inside a string, which then runs on to the answer's first quote.
        let last_string = &self.reply[fault.last_string..self.reply.floor_char_boundary(fault.at)];
        if let Some(tag) = last_string.find(THINK_CLOSE)
            && last_string[tag..].trim_end().strip_suffix('"').is_some_and(|rest| rest.trim_end().ends_with('{'))
        {
            return Ok(self.end_reasoning(fault.last_string + tag));
        }
        self.step_over(start, skip::broken_value(self.reply, start), fault.at, fault.problem)
    }

    fn step_over(
        &mut self,
        start: usize,
        end: Option<Skipped>,
        at: usize,
        problem: Problem,
    ) -> Result<usize, Rejection> {
        match end.ok_or_else(truncated)? {
            Skipped::ReasoningEnds(tag) => Ok(self.end_reasoning(tag)),
            Skipped::Closed(end) => {
                self.note_broken(at, problem, end - start);
                Ok(end)
            }
        }
    }

    fn note_broken(&mut self, at: usize, problem: Problem, length: usize) {
        if self.found.broken.as_ref().is_none_or(|longest| length > longest.length) {
            self.found.broken = Some(Broken { at, problem, length });
        }
    }
}
