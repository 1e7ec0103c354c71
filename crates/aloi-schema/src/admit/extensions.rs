//! Checks and compiles the `x-` keywords of every subschema, used or not.

use std::collections::HashMap;

use jsonschema::Draft;
use serde_json::Value;

use super::{SchemaError, locate};
use crate::extensions::EVIDENCE;
use crate::rules::{self, Rules};

#[derive(Default)]
pub(super) struct Extensions {
    /// By their JSON.
    pub rules: HashMap<String, Rules>,
    pub demands_evidence: bool,
}

impl Extensions {
    pub fn of<'a>(
        root: &Value,
        draft: Draft,
        subschemas: impl Iterator<Item = &'a Value>,
    ) -> Result<Self, SchemaError> {
        let mut found = Self::default();
        for schema in subschemas {
            let (rules, evidence) = (schema.get(rules::KEYWORD), schema.get(EVIDENCE));
            if let Some(keyword) = rules.or(evidence).filter(|_| draft <= Draft::Draft7 && schema.get("$ref").is_some())
            {
                return Err(SchemaError::new(
                    locate(root, keyword),
                    "this draft ignores what stands beside $ref; put the $ref in an allOf",
                ));
            }
            if let Some(written) = rules {
                let compiled = Rules::compile(written)
                    .map_err(|(below, problem)| SchemaError::new(locate(root, written) + &below, problem))?;
                found.rules.insert(written.to_string(), compiled);
            }
            if let Some(demand) = evidence {
                found.demands_evidence |= demand
                    .as_bool()
                    .ok_or_else(|| SchemaError::new(locate(root, demand), "this must be true or false"))?;
            }
        }
        Ok(found)
    }
}
