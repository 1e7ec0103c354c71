//! The run object. It is kept as the very text that `GET`, the last event and the webhook carry.

use std::sync::Arc;

use aloi_run::{Artifact, Ending, Outcome, OutputMode, RunError, Spec, Step, ToolStep, Totals};
use aloi_schema::Repair;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{Result, new_id, now};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub(crate) fn named(name: String) -> Result<Self> {
        Ok(serde_json::from_value(name.into())?)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub id: String,
    pub agent: Option<String>,
    pub batch: Option<String>,
    /// In a batch, the id of the run's input.
    #[schema(value_type = Option<Value>)]
    pub input_id: Option<Box<RawValue>>,
    pub model: String,
    pub status: Status,
    /// Whether `output.json` is expected.
    pub output_schema: bool,
    pub output_mode: OutputMode,
    pub output: Output,
    pub error: Option<RunError>,
    pub usage: Totals,
    #[schema(value_type = Object)]
    pub metadata: Box<RawValue>,
    pub created_at: String,
    pub started_at: Option<String>,
    pub finished_at: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Output {
    /// Conforms to the run's schema if the run succeeded with one; null otherwise.
    #[schema(value_type = Option<Object>)]
    pub json: Option<Box<RawValue>>,
    /// The agent's answer or, in direct mode, the model's last raw reply.
    pub text: String,
    pub files: Vec<Attachment>,
    pub charts: Vec<Attachment>,
    pub repairs: Vec<Repair>,
    /// With `evidence`, where each string and number of `json` stands in the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Vec<aloi_source::Evidence>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    id: String,
    name: String,
    media_type: String,
    /// In bytes.
    size: u64,
    /// A path on this server, which takes the account's key.
    url: String,
}

/// A run object as JSON.
#[derive(Debug, Clone)]
pub struct RunText {
    pub status: Status,
    pub json: Arc<str>,
}

impl RunText {
    pub fn parse(&self) -> Result<Run> {
        Ok(serde_json::from_str(&self.json)?)
    }
}

impl Run {
    pub fn new(spec: &Spec, agent: Option<String>, metadata: Box<RawValue>) -> Self {
        Self {
            id: new_id("run_"),
            agent,
            batch: None,
            input_id: None,
            model: spec.model.id.clone(),
            status: Status::Queued,
            output_schema: spec.schema.is_some(),
            output_mode: spec.settings.output_mode,
            output: Output::default(),
            error: None,
            usage: Totals::default(),
            metadata,
            created_at: now(),
            started_at: None,
            finished_at: None,
        }
    }

    pub fn start(&mut self) {
        self.status = Status::Running;
        self.started_at.get_or_insert_with(now);
    }

    /// Takes in the last of these steps, and the outcome if they end the run.
    pub fn advance(&mut self, text: &str, steps: &[Step], outcome: Option<&Outcome>) {
        text.clone_into(&mut self.output.text);
        self.usage = Totals::of(steps);
        if let Some(Step::Tool(ToolStep { artifact: Some(artifact), .. })) = steps.last() {
            let Artifact { id, name, media_type, size, is_chart, .. } = artifact.clone();
            let attachments = if is_chart { &mut self.output.charts } else { &mut self.output.files };
            attachments.push(Attachment { url: format!("/v1/files/{id}/content"), id, name, media_type, size });
        }
        let Some(outcome) = outcome else { return };
        if let Some(value) = outcome.json() {
            self.output.json = Some(serde_json::value::to_raw_value(value).expect("conforming JSON is JSON"));
            self.output.repairs = value.repairs().to_vec();
        }
        self.output.evidence.clone_from(&outcome.evidence);
        self.model.clone_from(&outcome.model);
        self.error = outcome.error().cloned();
        self.finished_at = Some(now());
        self.status = match outcome.ending {
            Ending::Conformed(_) | Ending::Answered => Status::Succeeded,
            Ending::Failed(_) => Status::Failed,
            Ending::Cancelled => Status::Cancelled,
        };
    }

    pub fn to_text(&self) -> RunText {
        RunText { status: self.status, json: serde_json::to_string(self).expect("a run has only string keys").into() }
    }
}
