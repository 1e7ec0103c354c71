//! What the failures of many runs have in common.

use aloi_model::FailureKind;
use aloi_schema::Reason;
use serde::{Deserialize, Serialize};

use crate::{ErrorCode, RunError, Step};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Cause {
    pub code: ErrorCode,
    pub reason: Option<Reason>,
    /// A JSON Pointer, with `*` for any index.
    pub path: Option<String>,
    pub keyword: Option<String>,
}

impl Cause {
    /// The distinct causes of a failure, each with the words that first gave it.
    pub fn of(error: &RunError) -> Vec<(Self, &str)> {
        let (plain, mut causes) =
            (Self { code: error.code, reason: error.reason, path: None, keyword: None }, Vec::new());
        for violation in error.violations.iter().flatten() {
            let segments =
                violation.path.split('/').map(|segment| if segment.parse::<u32>().is_ok() { "*" } else { segment });
            let path = format!("{:.200}", segments.collect::<Vec<_>>().join("/"));
            let cause = Self { path: Some(path), keyword: Some(violation.keyword.clone()), ..plain };
            if causes.iter().all(|(other, _)| *other != cause) {
                causes.push((cause, violation.message.as_str()));
            }
        }
        if causes.is_empty() { vec![(plain, &error.message)] } else { causes }
    }
}

/// Whether a run that ended on these steps was refused in a way that every other run of its job would be.
pub fn stops_job(steps: &[Step]) -> bool {
    use FailureKind::{Key, Quota, SchemaRejected, SchemaUnsupported};
    matches!(steps.last(), Some(Step::Failed { cause: Key | Quota | SchemaRejected | SchemaUnsupported, .. }))
}
