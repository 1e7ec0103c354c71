//! The `x-` keywords: checked at admission, told to models in words, and never sent as keywords.

use std::collections::HashSet;

use serde_json::Value;

use crate::json::parse_strict;
use crate::rules::{self, Rules};
use crate::{Conforming, Schema, budget};

pub(crate) const EVIDENCE: &str = "x-evidence";
/// Marks, in a copy of the schema, the subschemas that list their values.
const LISTED: &str = "x-aloi-listed";

/// Where in a value its schema's marks apply, as JSON Pointers. A mark holds for all that is below it too.
#[derive(Default)]
pub struct Marks {
    /// These must stand in the source.
    pub evidenced: HashSet<String>,
    /// These were chosen from a list, so the source need not spell them.
    pub listed: HashSet<String>,
}

/// Changes each subschema that is written in `root`, outermost first.
fn rewrite(root: &Value, change: impl Fn(&mut serde_json::Map<String, Value>)) -> Value {
    let mut copy = root.clone();
    let mut pending = vec![&mut copy];
    while let Some(schema) = pending.pop() {
        let Value::Object(keywords) = schema else { continue };
        change(keywords);
        for (keyword, value) in keywords {
            match (crate::admit::holding(keyword), value) {
                (Some((true, _)), Value::Object(named)) => pending.extend(named.values_mut()),
                (Some(_), Value::Array(listed)) => pending.extend(listed),
                (Some(_), single) => pending.push(single),
                (None, _) => {}
            }
        }
    }
    copy
}

/// The schema with its rules in its descriptions and no `x-` keyword, if it has any.
pub(crate) fn in_words(root: &Value, text: &str) -> Option<(Value, String)> {
    let plain = text.contains("\"x-").then(|| {
        rewrite(root, |keywords| {
            let mut words: Vec<String> = keywords.get(rules::KEYWORD).into_iter().flat_map(Rules::in_words).collect();
            words.extend(
                keywords.get(EVIDENCE).filter(|demand| **demand == true).map(|_| "Must stand in the source.".into()),
            );
            if !words.is_empty() {
                words.splice(..0, keywords.get("description").and_then(Value::as_str).map(String::from));
                keywords.insert("description".into(), words.join(" ").into());
            }
            keywords.retain(|keyword, _| !keyword.starts_with("x-"));
        })
    })?;
    let text = plain.to_string();
    Some((plain, text))
}

impl Schema {
    pub fn demands_evidence(&self) -> bool {
        self.admitted.demands_evidence
    }

    /// The rules on the whole value, in words.
    pub fn root_rules(&self) -> impl Iterator<Item = String> {
        Rules::in_words(&self.value()[rules::KEYWORD])
    }

    /// In a union, only the branches that match count. If that is too much work to tell, every value is marked.
    pub fn marks(&self, value: &Conforming) -> Marks {
        let marking = self.marking.get_or_init(|| {
            let marked = rewrite(self.value(), |keywords| {
                if keywords.contains_key("enum") || keywords.contains_key("const") {
                    keywords.insert(LISTED.into(), true.into());
                }
            });
            let has_marks = self.demands_evidence() || marked != *self.value();
            has_marks.then(|| Self::admit(&marked, self.text().len()).ok().map(Box::new)).flatten()
        });
        let read = marking.as_ref().zip(parse_strict(value.json()).ok()).and_then(|(marking, document)| {
            budget::timed(|| self.on(&document, |root| marking.validator.evaluate(root))).ok()
        });
        let Some(evaluation) = read else {
            return Marks {
                evidenced: self.demands_evidence().then(String::new).into_iter().collect(),
                listed: HashSet::new(),
            };
        };
        let marked = |keyword: &str| {
            let entries = evaluation.iter_annotations().filter(|entry| entry.annotations.value()[keyword] == true);
            entries.map(|entry| entry.instance_location.as_str().to_owned()).collect()
        };
        Marks { evidenced: marked(EVIDENCE), listed: marked(LISTED) }
    }
}
