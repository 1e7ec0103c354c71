//! From a Chat Completions request to a run. What a run cannot honour is refused by name.

use aloi_model::Role;
use aloi_run::OutputMode;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::http::{ApiError, Members};
use crate::input::StoredInput;
use crate::node::Node;
use crate::profile::Profile;
use crate::routes::creation::{NewRun, metadata};

pub(super) struct Request {
    pub run: NewRun,
    pub delivery: Delivery,
}

pub(super) enum Delivery {
    Whole,
    Stream { with_usage: bool },
}

impl Request {
    pub fn read(node: &Node, mut members: Members<'_>) -> Result<Self, ApiError> {
        let (mut instructions, mut history) = conversation(members.require("messages")?)?;
        let Some((Role::User, input)) = history.pop() else {
            return Err(ApiError::invalid("messages", "must end with a user's message"));
        };
        let output_schema = match members.take("response_format")? {
            Some(format) => schema(format, &mut instructions)?,
            None => None,
        };
        let profile = Profile {
            instructions: instructions.join("\n\n"),
            model: Some(served_name(node, members.require("model")?)),
            output_mode: if output_schema.is_some() { OutputMode::Direct } else { OutputMode::Format },
            output_schema,
            temperature: members.take("temperature")?,
            max_output_tokens: members.take("max_completion_tokens")?.or(members.take("max_tokens")?),
            max_corrections: members.take("max_corrections")?.unwrap_or(Profile::default().max_corrections),
            fallback_models: members.take("fallback_models")?.unwrap_or_default(),
            ..Profile::default()
        };
        let mut options =
            members.take("stream_options")?.map(|raw| object("stream_options", raw)).transpose()?.unwrap_or_default();
        let with_usage = options.take("include_usage")?.unwrap_or(false);
        refuse_rest("stream_options.", options)?;
        let delivery =
            if members.take("stream")? == Some(true) { Delivery::Stream { with_usage } } else { Delivery::Whole };
        let mut labels: Map<String, Value> = members.take("metadata")?.unwrap_or_default();
        for name in ["user", "safety_identifier"] {
            labels.extend(members.take::<String>(name)?.map(|user| (name.to_owned(), user.into())));
        }
        refuse_rest("", members)?;
        let metadata = metadata(Some(&serde_json::value::to_raw_value(&labels)?))?;
        Ok(Self {
            run: NewRun { history, input: StoredInput::Text(input), files: Vec::new(), agent: None, metadata, profile },
            delivery,
        })
    }
}

/// A client that has changed only its base URL names a model without its provider.
fn served_name(node: &Node, name: String) -> String {
    let mut alike = node.catalog.listed().filter(|id| id.split_once('/').is_some_and(|(_, rest)| rest == name));
    match (alike.next(), alike.next()) {
        (Some(only), None) if node.catalog.listed().all(|id| id != name) => only.to_owned(),
        _ => name,
    }
}

fn object<'a>(param: &str, raw: &'a RawValue) -> Result<Members<'a>, ApiError> {
    Members::parse(raw.get().as_bytes()).map_err(|_| ApiError::invalid(param, "must be an object"))
}

/// Passes only what asks for nothing, or for what a run does anyway.
fn refuse_rest(prefix: &str, members: Members<'_>) -> Result<(), ApiError> {
    let mut rest = members.rest().map(|(name, raw)| (name, aloi_schema::parse_value(raw.get()).unwrap_or(true.into())));
    let asks = |(name, value): &(String, Value)| match name.as_str() {
        _ if value.is_null() => false,
        "n" | "top_p" => value.as_f64() != Some(1.0),
        "frequency_penalty" | "presence_penalty" => value.as_f64() != Some(0.0),
        "tools" | "tool_calls" | "annotations" | "stop" => *value != json!([]),
        "logprobs" | "include_obfuscation" => *value != false,
        "store" => *value != true,
        "tool_choice" => value != "none",
        "modalities" => *value != json!(["text"]),
        // The official clients keep their copy of an answer in a message that may be sent back.
        "parsed" => prefix.is_empty(),
        _ => true,
    };
    match rest.find(asks) {
        Some((name, _)) => Err(ApiError::invalid(&format!("{prefix}{name}"), "cannot be honoured here; leave it out")),
        None => Ok(()),
    }
}

type Conversation = (Vec<String>, Vec<(Role, String)>);

/// The system texts, and the other messages.
fn conversation(messages: Vec<&RawValue>) -> Result<Conversation, ApiError> {
    let (mut instructions, mut history) = Conversation::default();
    for (index, raw) in messages.into_iter().enumerate() {
        let prefix = format!("messages[{index}].");
        let refusal = |field: &str, problem: &str| ApiError::invalid(&format!("{prefix}{field}"), problem);
        let mut message = object("messages", raw)?;
        let (role, content) = (message.take::<Value>("role")?, message.take::<Value>("content")?);
        let role = match role.as_ref().and_then(Value::as_str) {
            Some("system" | "developer") => None,
            Some("user") => Some(Role::User),
            Some("assistant") => Some(Role::Assistant),
            _ => return Err(refusal("role", "must be system, developer, user or assistant")),
        };
        refuse_rest(&prefix, message)?;
        let text = match content {
            Some(Value::String(text)) => Some(text),
            Some(Value::Array(parts)) => {
                let texts = parts.iter().map(|part| part["text"].as_str().filter(|_| part["type"] == "text"));
                texts.collect::<Option<Vec<_>>>().map(|texts| texts.join("\n"))
            }
            _ => None,
        };
        match (role, text.ok_or_else(|| refusal("content", "must be a string or a list of text parts"))?) {
            (None, text) => instructions.push(text),
            (Some(_), text) if text.trim().is_empty() => return Err(refusal("content", "is empty")),
            (Some(role), text) => history.push((role, text)),
        }
    }
    Ok((instructions, history))
}

fn schema(format: &RawValue, instructions: &mut Vec<String>) -> Result<Option<Box<RawValue>>, ApiError> {
    const DETAILS: &str = "response_format.json_schema";
    let mut format = object("response_format", format)?;
    let schema = match format.take::<Value>("type")?.as_ref().and_then(Value::as_str) {
        Some("text") => None,
        Some("json_object") => Some(RawValue::from_string(r#"{"type":"object"}"#.into())?),
        Some("json_schema") => {
            let mut details = object(DETAILS, format.take("json_schema")?.unwrap_or(RawValue::NULL))?;
            // The result conforms whether or not `strict` is set.
            let _ = (details.take::<String>("name")?, details.take::<bool>("strict")?);
            instructions.extend(details.take("description")?);
            let schema = details.take("schema")?.ok_or_else(|| ApiError::invalid("output_schema", "is required"))?;
            refuse_rest(&format!("{DETAILS}."), details)?;
            Some(schema)
        }
        _ => return Err(ApiError::invalid("response_format.type", "must be json_schema, json_object or text")),
    };
    refuse_rest("response_format.", format).map(|()| schema)
}
