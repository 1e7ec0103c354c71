//! From a reply to its one conforming value: find the candidates, judge each, and accept only a sole winner.

mod coerce;
mod scan;
mod skip;
mod violations;

use jsonschema::ValidationError;

use crate::dialect::Nulls;
use crate::json::{Document, Kind, Parsed, Parser, Problem, SyntaxError, parse_strict};
use crate::{
    Conforming, MAX_DEPTH, MAX_OUTPUT_CHARS, MAX_REPLY_BYTES, Reason, Rejection, Repair, RepairKind, Rewrite, Schema,
    Violation, budget,
};
use scan::Candidate;
pub(crate) use violations::preview;

/// Errors that one listing may build. A full-sized output can have one for each of its values.
const MAX_ERRORS: usize = 60_000;

pub(crate) fn strict(schema: &Schema, reply: &str) -> Result<Conforming, Rejection> {
    within_limits(reply, || {
        let parsed = Parser::new(reply, 0, MAX_DEPTH).reserve().whole().map_err(|fault| match fault.problem {
            Problem::TooDeep(_) => too_deep(),
            _ if fault.saw_object && skip::broken_value(reply, 0).is_none() => truncated(),
            problem => not_json(&SyntaxError::new(reply, fault.at, problem)),
        })?;
        let document = prepare(schema, parsed.into_strict(reply).map_err(|error| not_json(&error))?)?;
        if is_echo(schema, &document) {
            return Err(echoed());
        }
        let verdict = if conforms(schema, &document) { Ok(()) } else { Err(list_violations(schema, &document)) };
        check_size(&document)?;
        verdict.map_err(Rejection::from_violations)?;
        Ok(Conforming::new(document, Vec::new()))
    })
}

pub(crate) fn lenient(schema: &Schema, rewrite: Option<&Rewrite>, reply: &str) -> Result<Conforming, Rejection> {
    within_limits(reply, || {
        if let Some(document) = short_and_clean(schema, reply) {
            return Ok(Conforming::new(document, Vec::new()));
        }
        let scan = scan::scan(reply)?;
        let mut winner: Option<(Document, Vec<Repair>)> = None;
        // Of the failures, the longest is the likeliest to have been meant as the answer.
        let mut failure = scan
            .broken
            .as_ref()
            .map(|broken| (broken.length, not_json(&SyntaxError::new(reply, broken.at, broken.problem))));
        let mut fail = |length: usize, rejection: Rejection| {
            if failure.as_ref().is_none_or(|(longest, _)| length >= *longest) {
                failure = Some((length, rejection));
            }
        };
        for Candidate { parsed, span, encoded } in scan.candidates {
            let mut repairs = scan.wrapping.repairs(reply, &span);
            let is_object = parsed.document.root().kind() == Kind::Object;
            // A bracket in prose, such as a citation, is no attempt at an answer.
            if !is_object && repairs.iter().any(|r| r.kind == RepairKind::Prose) && !reply[span.clone()].contains('{') {
                continue;
            }
            repairs.extend(encoded.then(|| Repair { kind: RepairKind::JsonString, path: String::new() }));
            repairs.extend(syntax_repairs(&parsed, ""));
            let document = prepare(schema, parsed.document)?;
            if is_echo(schema, &document) {
                fail(0, echoed());
                continue;
            }
            match (judge_in_dialect(schema, rewrite, document, &mut repairs)?, &winner) {
                (Err(violations), _) => fail(span.len(), Rejection::from_violations(violations)),
                (Ok(document), None) => winner = Some((document, repairs)),
                (Ok(document), Some((first, _))) if first.root().same_value(document.root()) => {}
                (Ok(_), Some(_)) => {
                    return Err(Rejection::new(Reason::Ambiguous, "the reply holds two different conforming values"));
                }
            }
        }
        match (winner, failure) {
            // Beside a real attempt, a pair of braces is prose. An echo of the schema has no length, and is no attempt.
            (Some((document, _)), Some((3.., rejection))) if document.text() == "{}" => Err(rejection),
            (Some((document, repairs)), _) => Ok(Conforming::new(document, repairs)),
            (None, Some((_, rejection))) => Err(rejection),
            (None, None) if scan.ends_on_opening => Err(truncated()),
            (None, None) if scan.wrapping.reasoned() => {
                Err(Rejection::new(Reason::NoJson, "the reply holds no JSON object outside its reasoning"))
            }
            (None, None) => Err(Rejection::new(Reason::NoJson, "the reply holds no JSON object")),
        }
    })
}

/// For a short reply, the search for candidates would cost more than reading it twice.
#[inline(always)]
fn short_and_clean(schema: &Schema, reply: &str) -> Option<Document> {
    let is_likely = reply.len() < 1024 && reply.starts_with('{') && reply.ends_with('}') && !schema.admitted.backtracks;
    let Parsed { document, liberties, .. } =
        is_likely.then(|| Parser::new(reply, 0, MAX_DEPTH).reserve().whole().ok())??;
    let is_clean = liberties.is_empty() && !document.repeats_keys() && !is_echo(schema, &document);
    (is_clean && conforms(schema, &document)).then_some(document)
}

fn within_limits(reply: &str, read: impl FnOnce() -> Result<Conforming, Rejection>) -> Result<Conforming, Rejection> {
    if reply.len() > MAX_REPLY_BYTES {
        return Err(Rejection::new(Reason::TooLarge, format!("the reply is over {MAX_REPLY_BYTES} bytes")));
    }
    budget::timed(read).unwrap_or_else(|_| {
        let message = "checking this value takes too much work; simplify the schema's references or patterns";
        Err(Rejection::from_violations(vec![at_root(message)]))
    })
}

/// The outer error ends the whole reading.
type Judgement = Result<Result<Document, Vec<Violation>>, Rejection>;

/// Maps a document back from its host's dialect, unless it conforms as it stands.
fn judge_in_dialect(
    schema: &Schema,
    rewrite: Option<&Rewrite>,
    document: Document,
    repairs: &mut Vec<Repair>,
) -> Judgement {
    let Some(rewrite) = rewrite.filter(|rewrite| rewrite.encodes() && !conforms(schema, &document)) else {
        return judge(schema, document, repairs);
    };
    let restored = |nulls| reparse(schema, &rewrite.restore(&document, nulls));
    let listed = repairs.len();
    match judge(schema, restored(Nulls::Forbidden)?, repairs)? {
        // A null that its own property allows may still break a rule on which keys are present.
        Err(mut violations) => {
            // The model was asked for a string there, and could not send an object if it tried.
            for violation in violations.iter_mut().filter(|violation| violation.message.starts_with('"')) {
                violation.message =
                    violation.message.replace(r#"is not of type "object""#, "does not hold a valid JSON object");
            }
            repairs.truncate(listed);
            Ok(judge(schema, restored(Nulls::All)?, repairs)?.map_err(|_| violations))
        }
        conforming => Ok(conforming),
    }
}

fn reparse(schema: &Schema, text: &str) -> Result<Document, Rejection> {
    prepare(schema, Parser::new(text, 0, MAX_DEPTH).reserve().whole().map_err(|_| too_deep())?.document)
}

/// Coerces a document until it conforms or nothing is left to coerce.
fn judge(schema: &Schema, mut document: Document, repairs: &mut Vec<Repair>) -> Judgement {
    let mut dropped = Vec::new();
    // Each round unquotes, recases or drops values, and only decoded JSON can need another round.
    for _ in 0..MAX_DEPTH {
        if conforms(schema, &document) {
            check_size(&document)?;
            return Ok(Ok(document));
        }
        let round = with_errors(schema, &document, |errors| match coerce::plan(errors) {
            edits if edits.is_empty() => Err(violations::describe(errors, &dropped)),
            edits => Ok(edits),
        });
        let edits = match round.unwrap_or_else(|| Err(vec![unlisted()])) {
            Ok(edits) => edits,
            Err(violations) => return check_size(&document).map(|()| Err(violations)),
        };
        document = reparse(schema, &coerce::apply(&document, &edits))?;
        for edit in edits {
            dropped.extend(edit.dropped);
            repairs.extend(edit.repairs);
        }
    }
    Ok(Err(list_violations(schema, &document)))
}

/// Leaves one member for each key, and prices the document's strings for the budget.
fn prepare(schema: &Schema, mut document: Document) -> Result<Document, Rejection> {
    if let Some(path) = document.conflicting_key() {
        return Err(Rejection::new(
            Reason::Ambiguous,
            format!("the key at {path} is given twice, with different values"),
        ));
    }
    if document.repeats_keys() {
        document = parse_strict(&document.root().to_value().to_string()).map_err(|error| not_json(&error))?;
    }
    if let Some(key) = schema.list_key.as_ref().filter(|_| document.root().kind() == Kind::Array) {
        return reparse(schema, &format!("{{{key}:{}}}", document.text()));
    }
    document.string_cost = if schema.admitted.backtracks { budget::PERIOD } else { 1 };
    Ok(document)
}

fn is_echo(schema: &Schema, document: &Document) -> bool {
    document.root().kind() == Kind::Object && schema.is_echoed_by(document.root())
}

fn conforms(schema: &Schema, document: &Document) -> bool {
    // Drafts before 2019 ignore a `type` that stands beside the root's `$ref`.
    document.root().kind() == Kind::Object && schema.on(document, |root| schema.admitted.validator.is_valid(root))
}

/// Hands `inspect` all the errors of a document, unless listing them passes the budget.
fn with_errors<T>(
    schema: &Schema,
    document: &Document,
    inspect: impl FnOnce(&[ValidationError<'_>]) -> T,
) -> Option<T> {
    let list = |root| inspect(&schema.admitted.validator.iter_errors(root).collect::<Vec<_>>());
    budget::with_error_limit(MAX_ERRORS, || schema.on(document, list)).ok()
}

fn list_violations(schema: &Schema, document: &Document) -> Vec<Violation> {
    with_errors(schema, document, |errors| violations::describe(errors, &[])).unwrap_or_else(|| vec![unlisted()])
}

fn syntax_repairs<'a>(parsed: &'a Parsed, base: &'a str) -> impl Iterator<Item = Repair> + 'a {
    let path = move |token| format!("{base}{}", parsed.document.path_of(token));
    parsed.liberties.iter().map(move |liberty| Repair { kind: liberty.kind, path: path(liberty.token) })
}

fn check_size(document: &Document) -> Result<(), Rejection> {
    let text = document.text();
    if text.len() > MAX_OUTPUT_CHARS && text.chars().count() > MAX_OUTPUT_CHARS {
        return Err(Rejection::new(Reason::TooLarge, format!("the JSON is over {MAX_OUTPUT_CHARS} characters")));
    }
    Ok(())
}

fn at_root(message: &str) -> Violation {
    Violation { path: String::new(), keyword: "schema".into(), message: message.into() }
}

fn unlisted() -> Violation {
    at_root("the value does not conform, in too many ways to list")
}

fn not_json(error: &SyntaxError) -> Rejection {
    Rejection::new(Reason::NoJson, format!("the reply is not valid JSON: {error}"))
}

fn truncated() -> Rejection {
    Rejection::new(Reason::Truncated, "the reply ends before its JSON does")
}

fn too_deep() -> Rejection {
    Rejection::new(Reason::TooLarge, format!("the JSON is nested more than {MAX_DEPTH} deep"))
}

fn echoed() -> Rejection {
    Rejection::new(Reason::NoJson, "the reply repeats the schema instead of giving a value")
}
