//! The fields that an agent has and a run may override.

use std::sync::{Arc, LazyLock};

use aloi_model::Role;
use aloi_run::{ModelChoice, OutputMode, Settings, Spec};
use aloi_runtime::{ToolDefinition, admit_tools, offered_tools};
use aloi_schema::Schema;
use aloi_source::Input;
use aloi_store::StoredSpec;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use crate::http::{ApiError, Code, Members};
use crate::input::StoredInput;
use crate::node::Node;

const MAX_FALLBACKS: usize = 8;

/// On a run, a field that is absent takes the agent's value. Anywhere, null means the default.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub(crate) struct Profile {
    pub instructions: String,
    /// One of `GET /v1/models`; by default, the first.
    pub model: Option<String>,
    /// A JSON Schema whose root has `"type": "object"`.
    #[schema(value_type = Option<Object>)]
    pub output_schema: Option<Box<RawValue>>,
    pub output_mode: OutputMode,
    #[schema(maximum = 3)]
    pub max_corrections: u32,
    #[schema(minimum = 1, maximum = 100)]
    pub max_turns: u32,
    /// Say where each value of the output stands in the source.
    pub evidence: bool,
    /// Seconds, not counting time spent waiting for a turn.
    #[schema(minimum = 0.001, maximum = 86400)]
    pub timeout: f64,
    #[schema(minimum = 0, maximum = 2)]
    pub temperature: Option<f64>,
    #[schema(minimum = 1, maximum = 1000000)]
    pub max_output_tokens: Option<u32>,
    #[schema(max_items = 64)]
    pub tools: Vec<ToolDefinition>,
    /// Tried in order, each from the stage at which the one before failed.
    #[schema(max_items = 8)]
    pub fallback_models: Vec<String>,
    /// Told when the run ends.
    pub webhook_url: Option<String>,
}

impl Default for Profile {
    fn default() -> Self {
        let Settings {
            instructions,
            output_mode,
            max_corrections,
            max_turns,
            evidence,
            timeout,
            temperature,
            max_output_tokens,
        } = Settings::default();
        let (model, output_schema, webhook_url) = (None, None, None);
        Self {
            instructions,
            model,
            output_schema,
            output_mode,
            max_corrections,
            max_turns,
            evidence,
            timeout,
            temperature,
            max_output_tokens,
            tools: Vec::new(),
            fallback_models: Vec::new(),
            webhook_url,
        }
    }
}

impl Profile {
    /// `base`, or the defaults, with a request's remaining members on top.
    pub fn merged(base: Option<&Self>, changes: Members<'_>) -> Result<Self, ApiError> {
        static DEFAULTS: LazyLock<Value> =
            LazyLock::new(|| serde_json::to_value(Profile::default()).unwrap_or_default());
        let text = base.map(serde_json::to_vec).transpose()?;
        let mut members = text.as_deref().map(Members::parse).transpose()?.unwrap_or_default();
        members.overlay(changes, |name| DEFAULTS.get(name).is_some())?;
        let mut merged: Self = members.into_struct()?;
        merged.tools.iter_mut().for_each(|tool| tool.inherit_headers(base.map_or(&[], |base| &base.tools)));
        Ok(merged)
    }

    /// As a caller may see it.
    pub fn shown(mut self) -> Self {
        self.tools.iter_mut().for_each(ToolDefinition::hide_headers);
        self
    }

    pub fn settings(&self) -> Settings {
        let Self { output_mode, max_corrections, max_turns, evidence, timeout, temperature, max_output_tokens, .. } =
            *self;
        let instructions = self.instructions.clone();
        Settings {
            instructions,
            output_mode,
            max_corrections,
            max_turns,
            evidence,
            timeout,
            temperature,
            max_output_tokens,
        }
    }

    /// Checks each field but the model, and gives the admitted schema.
    pub async fn admit(&mut self, node: &Node) -> Result<Option<Arc<Schema>>, ApiError> {
        self.settings().validate(self.output_schema.is_some())?;
        if self.output_mode == OutputMode::Direct && !self.tools.is_empty() {
            return Err(ApiError::invalid("output_mode", "\"direct\" takes no tools"));
        }
        let admitted = admit_tools(&self.tools, &node.outbound, &node.schemas).await;
        admitted.map_err(|problem| ApiError::new(Code::InvalidParameter, format!("tools{problem}")).about("tools"))?;
        if let Some(url) = &self.webhook_url {
            node.outbound.check(url).map_err(|refusal| ApiError::invalid("webhook_url", refusal))?;
        }
        let Some(text) = &mut self.output_schema else { return Ok(None) };
        let schema = node.schemas.admit(text.get()).await;
        let schema = schema.map_err(|error| ApiError::invalid("output_schema", format!("is refused {error}")))?;
        if schema.text().len() < text.get().len() {
            *text = to_raw_value(&aloi_schema::RawJson(schema.text()))?;
        }
        Ok(Some(schema))
    }

    pub fn choose_model(&self, node: &Node) -> Result<ModelChoice, ApiError> {
        self.choose(node, "model", self.model.as_deref().unwrap_or(node.catalog.default_model()))
    }

    pub fn choose_fallbacks(&self, node: &Node) -> Result<Vec<ModelChoice>, ApiError> {
        if self.fallback_models.len() > MAX_FALLBACKS {
            return Err(ApiError::invalid("fallback_models", format!("takes at most {MAX_FALLBACKS} models")));
        }
        self.fallback_models.iter().map(|id| self.choose(node, "fallback_models", id)).collect()
    }

    /// The server serves only the models that its operator listed.
    fn choose(&self, node: &Node, param: &str, id: &str) -> Result<ModelChoice, ApiError> {
        if !node.catalog.listed().any(|listed| listed == id) {
            return Err(ApiError::invalid(
                param,
                format!("names {id:?}, which is not served here; GET /v1/models lists those that are"),
            ));
        }
        if self.output_schema.is_some() && !node.catalog.is_structured(id) {
            let message = format!("{id} has no structured output; choose a model that has in GET /v1/models");
            return Err(ApiError::new(Code::OutputSchemaUnsupported, message).about(param));
        }
        node.catalog.choose(id).map_err(|error| ApiError::invalid(param, format!("cannot be used: {error}")))
    }
}

/// All that a run was given, as it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Frozen {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<(Role, String)>,
    pub input: StoredInput,
    pub model: ModelChoice,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<ModelChoice>,
    pub profile: Profile,
}

/// What a worker needs of a run beyond its spec.
#[derive(Default)]
pub(crate) struct Contacts {
    pub tools: Vec<ToolDefinition>,
    pub webhook_url: Option<String>,
}

impl Frozen {
    pub fn parse(stored: StoredSpec) -> serde_json::Result<Self> {
        match stored {
            StoredSpec::Whole(whole) => serde_json::from_str(&whole),
            StoredSpec::InBatch { shared, input } => {
                Ok(Self { input: serde_json::from_str(&input)?, ..serde_json::from_str(&shared)? })
            }
        }
    }

    /// `input` is the stored one, with its files' contents.
    pub async fn thaw(self, node: &Node, input: Input, schema: Option<Arc<Schema>>) -> (Spec, Contacts) {
        let Self { history, model, fallbacks, profile, .. } = self;
        let (tools, settings) = (offered_tools(&profile.tools, &node.schemas).await, profile.settings());
        let contacts = Contacts { tools: profile.tools, webhook_url: profile.webhook_url };
        (Spec { history, input, schema, model, fallbacks, tools, background: false, settings }, contacts)
    }
}
