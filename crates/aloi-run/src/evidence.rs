//! Looks an output's values up in the input and the tools' results, and never in the model's own answer.

use std::collections::HashSet;

use aloi_schema::{Conforming, Rejection, Schema, Violation};
use aloi_source::{Evidence, EvidenceStatus, Input, Part, Passage, Sought};

use crate::{Spec, Step, answered, documents};

const MAX_VIOLATIONS: usize = 100;

/// Whether `path`, or something that it is inside of, is among `marked`.
fn is_within(marked: &HashSet<String>, path: &str) -> bool {
    !marked.is_empty()
        && path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]).any(|outer| marked.contains(outer))
}

/// The texts of the input, page by page, then the results of tools.
pub fn passages<'a>(input: &'a Input, steps: &'a [Step]) -> Vec<Passage<'a>> {
    let mut passages = Vec::new();
    for (part, own) in documents::parts(input, steps).enumerate() {
        match own {
            (Part::Text { name, text }, _) => passages.push(Passage { part, page: None, name: name.as_deref(), text }),
            (Part::File(file), layer) => {
                let pages = layer.into_iter().flat_map(|layer| (1..).zip(&layer.pages));
                passages.extend(pages.map(|(page, text)| Passage {
                    part,
                    page: Some(page),
                    name: Some(&file.name),
                    text,
                }));
            }
        }
    }
    let results = answered(steps)
        .flat_map(|(turn, results)| results.into_iter().map(|tool| (&turn.tool_calls[tool.index].call.name, tool)));
    // An error may only repeat the model's own arguments.
    let results = (input.0.len()..).zip(results).filter(|(_, (_, tool))| !tool.is_error && tool.artifact.is_none());
    passages.extend(results.map(|(part, (name, tool))| Passage {
        part,
        page: None,
        name: Some(name),
        text: &tool.result,
    }));
    passages
}

/// The evidence, unless a value that must stand in the source does not.
pub(crate) fn weigh(
    spec: &Spec,
    steps: &[Step],
    schema: &Schema,
    output: &Conforming,
) -> Result<Vec<Evidence>, Rejection> {
    let passages = passages(&spec.input, steps);
    let has_pictures =
        documents::parts(&spec.input, steps).any(|(_, layer)| layer.is_some_and(documents::has_pictures));
    let (value, marks) = (output.to_value(), schema.marks(output));
    let leaves = aloi_source::leaves(&value);
    let is_checked = |leaf: &&Sought<'_>| {
        !is_within(&marks.listed, &leaf.path) && leaf.value.as_str().is_none_or(|text| !text.trim().is_empty())
    };
    let mut found = aloi_source::find(&leaves.iter().filter(is_checked).collect::<Vec<_>>(), &passages).into_iter();
    let (mut entries, mut violations) = (Vec::new(), Vec::new());
    for leaf in &leaves {
        let mut entry = is_checked(&leaf)
            .then(|| found.next())
            .flatten()
            .unwrap_or_else(|| Evidence::nowhere(leaf.path.clone(), EvidenceStatus::Unchecked));
        if entry.status == EvidenceStatus::Missing
            && is_within(&marks.evidenced, &leaf.path)
            && violations.len() < MAX_VIOLATIONS
        {
            let message = format!("{:.80} does not stand in the source", leaf.value.to_string());
            violations.push(Violation { path: leaf.path.clone(), keyword: "x-evidence".into(), message });
        }
        if entry.status == EvidenceStatus::Missing && has_pictures {
            entry.status = EvidenceStatus::Unchecked;
        }
        entries.push(entry);
    }
    if violations.is_empty() { Ok(entries) } else { Err(Rejection::from_violations(violations)) }
}
