//! Everything that a run needs, frozen at its creation.

use std::ops::RangeInclusive;
use std::sync::Arc;

use aloi_model::{Role, Tool};
use aloi_schema::Schema;
use aloi_source::Input;
use serde::{Deserialize, Serialize};

use crate::Prices;

#[derive(Debug, Clone)]
pub struct Spec {
    /// The conversation before the input, if the caller brings one.
    pub history: Vec<(Role, String)>,
    pub input: Input,
    pub schema: Option<Arc<Schema>>,
    pub model: ModelChoice,
    /// Tried in order, each from the stage at which the one before failed.
    pub fallbacks: Vec<ModelChoice>,
    pub tools: Tools,
    /// Its calls give way to those of other runs.
    pub background: bool,
    pub settings: Settings,
}

#[derive(Debug, Clone, Default)]
pub struct Tools {
    /// Those that are known when the run is created.
    pub known: Vec<Tool>,
    /// Whether there are servers to ask for more.
    pub need_listing: bool,
}

/// A model, with what was true of it when the run was created.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelChoice {
    pub id: String,
    pub prices: Prices,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<u64>,
    /// Whether it takes PDFs whole, and images.
    #[serde(default)]
    pub pdf: bool,
    #[serde(default)]
    pub images: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub instructions: String,
    pub output_mode: OutputMode,
    pub max_corrections: u32,
    pub max_turns: u32,
    /// Say where each value of the output stands in the source.
    pub evidence: bool,
    /// Seconds.
    pub timeout: f64,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            instructions: String::new(),
            output_mode: OutputMode::default(),
            max_corrections: 1,
            max_turns: 10,
            evidence: false,
            timeout: 600.0,
            temperature: None,
            max_output_tokens: None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OutputMode {
    /// The agent answers in its own words, then one more call formats that answer.
    #[default]
    Format,
    /// One call, straight to JSON.
    Direct,
}

/// A run field with a value that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field} {problem}")]
pub struct InvalidField {
    pub field: &'static str,
    pub problem: String,
}

impl Settings {
    pub fn validate(&self, has_schema: bool) -> Result<(), InvalidField> {
        if self.output_mode == OutputMode::Direct && !has_schema {
            return Err(InvalidField {
                field: "output_mode",
                problem: "\"direct\" needs an output_schema; with none, set it to \"format\"".into(),
            });
        }
        within("max_turns", Some(self.max_turns), 1..=100)?;
        within("max_corrections", Some(self.max_corrections), 0..=3)?;
        within("timeout", Some(self.timeout), 0.001..=86_400.0)?;
        within("temperature", self.temperature, 0.0..=2.0)?;
        within("max_output_tokens", self.max_output_tokens, 1..=1_000_000)
    }
}

impl Spec {
    /// A run with no earlier conversation, no fallback and no tools.
    pub fn new(input: Input, schema: Option<Arc<Schema>>, model: ModelChoice, settings: Settings) -> Self {
        Self {
            history: Vec::new(),
            input,
            schema,
            model,
            fallbacks: Vec::new(),
            tools: Tools::default(),
            background: false,
            settings,
        }
    }

    /// The run's model at 0, then its fallbacks.
    pub fn model_at(&self, index: usize) -> &ModelChoice {
        index.checked_sub(1).map_or(&self.model, |index| &self.fallbacks[index])
    }

    pub fn validate(&self) -> Result<(), InvalidField> {
        if self.input.is_blank() {
            return Err(InvalidField { field: "input", problem: "is empty".into() });
        }
        self.settings.validate(self.schema.is_some())
    }
}

fn within<T>(field: &'static str, value: Option<T>, range: RangeInclusive<T>) -> Result<(), InvalidField>
where
    T: PartialOrd + std::fmt::Display,
{
    match value {
        Some(value) if !range.contains(&value) => Err(InvalidField {
            field,
            problem: format!("must be from {} to {}, not {value}", range.start(), range.end()),
        }),
        _ => Ok(()),
    }
}
