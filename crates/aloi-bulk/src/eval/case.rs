//! A file of labelled cases.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use aloi_schema::{Schema, parse_value};
use aloi_source::{Input, Part};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::compare::Labels;
use crate::records::read_file;

pub struct Case {
    pub(super) id: Value,
    pub(super) input: Input,
    pub(super) schema: Arc<Schema>,
    pub(super) labels: Labels,
}

impl Case {
    /// Any bad line is refused before anything is spent. `usual` is for the cases that have no schema.
    pub fn read_all(path: &Path, usual: Option<Schema>) -> Result<Vec<Self>> {
        let file = read_file(path).map_err(|problem| anyhow!("cannot read {}: {problem}", path.display()))?;
        let Part::Text { text, .. } = file else {
            bail!("{} is not text; write the cases as JSON Lines", path.display())
        };
        let mut schemas: HashMap<_, _> =
            usual.map(|schema| (Value::Null.to_string(), Arc::new(schema))).into_iter().collect();
        let lines = (1_u64..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let cases = lines.map(|(number, line)| {
            Self::read(line, number, path, &mut schemas).with_context(|| format!("line {number} of {}", path.display()))
        });
        let cases = cases.collect::<Result<Vec<_>>>()?;
        ensure!(!cases.is_empty(), "{} holds no case", path.display());
        Ok(cases)
    }

    fn read(line: &str, number: u64, path: &Path, schemas: &mut HashMap<String, Arc<Schema>>) -> Result<Self> {
        let case = parse_value(line)?;
        let input = match (case["input"].as_str(), case["file"].as_str()) {
            (Some(input), None) => input.to_owned().into(),
            (None, Some(file)) => read_file(&path.parent().unwrap_or(path).join(file))
                .map(|part| Input(vec![part]))
                .map_err(|problem| anyhow!("cannot read {file}: {problem}"))?,
            _ => bail!("a case needs either `input` or `file`, as a string"),
        };
        ensure!(!Input::is_blank(&input), "there is no text");
        let text = case["schema"].to_string();
        if !schemas.contains_key(&text) {
            ensure!(!case["schema"].is_null(), "the case has no `schema`, and there is no --schema");
            schemas.insert(
                text.clone(),
                Arc::new(Schema::from_text(&text).map_err(|error| anyhow!("the schema is refused {error}"))?),
            );
        }
        let labels = Labels::of(&case).context("a case needs `expect`, an object; or `accept`, an object of lists")?;
        Ok(Self {
            id: case.get("id").cloned().unwrap_or(number.into()),
            input,
            schema: Arc::clone(&schemas[&text]),
            labels,
        })
    }
}
