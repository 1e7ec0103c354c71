//! Where each string and number of an output stands in its source. Each kind of value takes one pass over the text.

mod dates;
mod numbers;
mod strings;

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A text that is searched: a part of the input, one page of it, or a tool's result.
#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Passage<'a> {
    pub part: usize,
    pub page: Option<usize>,
    /// A file's, or a tool's.
    pub name: Option<&'a str>,
    pub text: &'a str,
}

/// A string or a number of the output.
pub struct Sought<'a> {
    pub path: String,
    pub value: &'a Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum EvidenceStatus {
    /// Present in the source, which does not make it right.
    Found,
    Missing,
    Unchecked,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Evidence {
    pub path: String,
    pub status: EvidenceStatus,
    /// From 0: the parts of the input, then the results of tools.
    pub part: Option<usize>,
    /// From 1, in a PDF.
    pub page: Option<usize>,
    /// In characters of the part's text, or of the page's.
    pub start: Option<usize>,
    pub end: Option<usize>,
    pub quote: Option<String>,
}

impl Evidence {
    pub fn nowhere(path: String, status: EvidenceStatus) -> Self {
        Self { path, status, part: None, page: None, start: None, end: None, quote: None }
    }
}

pub fn leaves(value: &Value) -> Vec<Sought<'_>> {
    let (mut pending, mut found) = (vec![(String::new(), value)], Vec::new());
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(members) => {
                pending.extend(
                    members
                        .iter()
                        .rev()
                        .map(|(key, member)| (format!("{path}/{}", key.replace('~', "~0").replace('/', "~1")), member)),
                );
            }
            Value::Array(items) => {
                pending.extend(items.iter().enumerate().rev().map(|(index, item)| (format!("{path}/{index}"), item)))
            }
            Value::String(_) | Value::Number(_) => found.push(Sought { path, value }),
            Value::Null | Value::Bool(_) => {}
        }
    }
    found
}

/// The values not found yet, by what a text must give for them: their indices among those sought.
type Wanted<K> = HashMap<K, Vec<usize>>;
/// A value's index, and its bytes in a text.
type Hit = (usize, Range<usize>);

/// An entry for each value, in order: its first place, or `missing`.
pub fn find(sought: &[&Sought<'_>], passages: &[Passage<'_>]) -> Vec<Evidence> {
    let (mut texts, mut numbers, mut dates) = (Wanted::new(), Wanted::new(), Wanted::new());
    for (index, Sought { value, .. }) in sought.iter().enumerate() {
        let (text, number) = (value.as_str(), value.as_number().map(serde_json::Number::as_str));
        text.into_iter().for_each(|text| texts.entry(strings::fold(text)).or_default().push(index));
        text.and_then(dates::key).into_iter().for_each(|key| dates.entry(key).or_default().push(index));
        // Money is often a string, to stay exact.
        let amount = text.filter(|text| text.contains('.') && text.parse::<serde_json::Number>().is_ok());
        number
            .or(amount)
            .and_then(numbers::key)
            .into_iter()
            .for_each(|key| numbers.entry(key).or_default().push(index));
    }
    let mut texts = strings::Searcher::new(texts);
    let mut entries: Vec<_> =
        sought.iter().map(|sought| Evidence::nowhere(sought.path.clone(), EvidenceStatus::Missing)).collect();
    for Passage { part, page, text, .. } in passages {
        let mut hits = Vec::new();
        texts.search(text, &mut hits);
        numbers::search(text, &mut numbers, &mut hits);
        dates::search(text, &mut dates, &mut hits);
        hits.sort_by_key(|(_, bytes)| bytes.start);
        let (mut counted, mut start) = (0, 0);
        for (index, bytes) in hits {
            (start, counted) = (start + text[counted..bytes.start].chars().count(), bytes.start);
            let (entry, quote) = (&mut entries[index], &text[bytes]);
            if entry.status == EvidenceStatus::Missing {
                (entry.status, entry.part, entry.page) = (EvidenceStatus::Found, Some(*part), *page);
                (entry.start, entry.end, entry.quote) =
                    (Some(start), Some(start + quote.chars().count()), Some(quote.to_owned()));
            }
        }
    }
    entries
}
