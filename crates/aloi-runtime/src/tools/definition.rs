//! Tools as a caller defines them.

use std::collections::{BTreeMap, HashSet};

use aloi_model::{Json, Tool};
use aloi_run::Tools;
use aloi_schema::{Dialect, RawJson, Schema};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{chart, file};
use crate::{Outbound, Schemas};

const MAX_DEFINITIONS: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 8 << 10;
const MAX_HEADER_BYTES: usize = 16 << 10;
pub(super) const MAX_NAME_CHARS: usize = 64;
pub(super) const ANY_OBJECT: &str = r#"{"type":"object","properties":{}}"#;
/// These belong to the connection, the body or the signature.
const OWN_HEADERS: &str = "host connection content-length content-type transfer-encoding upgrade te expect webhook-id \
                           webhook-timestamp webhook-signature";
/// A header is taken for a secret if its name holds one of these, or if its value is long.
const SECRET_NAMES: [&str; 7] = ["auth", "key", "token", "secret", "pass", "cookie", "credential"];
const LONG_VALUE_BYTES: usize = 20;
/// Blanking anything shorter would spoil ordinary text.
const MIN_SECRET_BYTES: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ToolType {
    Http,
    Mcp,
    Files,
    Charts,
}

/// `http` takes every field, `mcp` only `url` and `headers`, and the others none.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields, expecting = "an object with a `type`")]
pub struct ToolDefinition {
    pub(super) r#type: ToolType,
    name: Option<String>,
    description: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    parameters: Option<Json>,
    url: Option<String>,
    /// Never shown again. A tool sent again with the same `url` and no `headers` keeps them.
    #[serde(default, deserialize_with = "unquoted")]
    headers: Option<BTreeMap<String, String>>,
}

/// The usual complaint would quote a secret.
fn unquoted<'de, D: Deserializer<'de>>(headers: D) -> Result<Option<BTreeMap<String, String>>, D::Error> {
    serde_json::from_value(Value::deserialize(headers)?)
        .map_err(|_| serde::de::Error::custom("expected an object of strings"))
}

impl ToolDefinition {
    pub fn hide_headers(&mut self) {
        self.headers = None;
    }

    /// Headers go only to the URL that they were saved with.
    pub fn inherit_headers(&mut self, saved: &[Self]) {
        let alike = saved.iter().filter(|other| other.url == self.url && self.headers.is_none());
        if let Some(other) = alike.min_by_key(|other| (other.name != self.name, other.headers.is_none())) {
            self.headers = other.headers.clone();
        }
    }

    pub(super) fn url(&self) -> &str {
        self.url.as_deref().unwrap_or_default()
    }

    pub(super) fn headers(&self) -> Result<HeaderMap, String> {
        let header = |(name, value): (&String, &String)| {
            let name =
                HeaderName::try_from(name).ok().filter(|name| !OWN_HEADERS.split_whitespace().any(|own| own == name));
            let name = name.ok_or_else(|| {
                format!("headers has a name that is not valid, or is one of aloi's own: {OWN_HEADERS}")
            })?;
            let mut value = HeaderValue::try_from(value).map_err(|_| "headers has a value that cannot be sent")?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        self.headers.iter().flatten().map(header).collect()
    }

    /// A tool may echo what it was sent, and its result goes to the model and into the run's steps.
    /// An error loses every header; a result keeps those that may well be data too, such as a tenant's name.
    pub(super) fn redact(&self, text: String, is_error: bool) -> String {
        let is_secret = |name: &str, value: &str| {
            value.len() >= LONG_VALUE_BYTES || SECRET_NAMES.iter().any(|part| name.to_lowercase().contains(part))
        };
        let secret = self.headers.iter().flatten().filter(|(name, value)| is_error || is_secret(name, value));
        let secrets = secret.flat_map(|(_, value)| [value.as_str(), value.rsplit(' ').next().unwrap_or_default()]);
        secrets
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .fold(text, |text, secret| text.replace(secret, "[redacted]"))
    }

    /// Its name, description and parameters, unless a server is to list them.
    pub(super) fn declaration(&self) -> Option<(&str, &str, &str)> {
        let (name, description) =
            (self.name.as_deref().unwrap_or_default(), self.description.as_deref().unwrap_or_default());
        match self.r#type {
            ToolType::Http => Some((name, description, self.parameters.as_ref().map_or(ANY_OBJECT, Json::text))),
            ToolType::Files => Some(file::DECLARATION),
            ToolType::Charts => Some(chart::DECLARATION),
            ToolType::Mcp => None,
        }
    }

    async fn admit(&self, outbound: &Outbound, schemas: &Schemas) -> Result<(), String> {
        let (declares, calls) = (self.r#type == ToolType::Http, matches!(self.r#type, ToolType::Http | ToolType::Mcp));
        let fields = [
            ("name", self.name.is_some(), declares),
            ("description", self.description.is_some(), declares),
            ("parameters", self.parameters.is_some(), declares),
            ("url", self.url.is_some(), calls),
            ("headers", self.headers.is_some(), calls),
        ];
        if let Some((field, ..)) = fields.into_iter().find(|(_, is_given, is_taken)| *is_given && !is_taken) {
            return Err(format!("{field} does not apply to this type of tool"));
        }
        if calls {
            outbound.check(self.url()).map_err(|refusal| format!("url {refusal}"))?;
        }
        if self.headers.iter().flatten().map(|(name, value)| 64 + name.len() + value.len()).sum::<usize>()
            > MAX_HEADER_BYTES
        {
            return Err(format!("headers take over {MAX_HEADER_BYTES} bytes"));
        }
        self.headers()?;
        let Some((name, description, parameters)) = self.declaration() else { return Ok(()) };
        if !name.starts_with(starts_name) || name.len() > MAX_NAME_CHARS || !name.chars().all(is_in_name) {
            return Err(format!(
                "name takes 1 to {MAX_NAME_CHARS} letters, digits, _ and -, and starts with a letter or _"
            ));
        }
        if description.len() > MAX_DESCRIPTION_BYTES {
            return Err(format!("description is over {MAX_DESCRIPTION_BYTES} bytes"));
        }
        schemas.admit(parameters).await.map(drop).map_err(|error| format!("parameters is refused {error}"))
    }
}

pub(super) fn starts_name(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}

pub(super) fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

/// Hosts take any schema for a tool, provided that its root is a plain object.
pub(super) fn has_plain_root(schema: &Value) -> bool {
    schema["type"] == "object"
        && ["anyOf", "oneOf", "allOf", "not", "enum", "$ref"].iter().all(|keyword| schema.get(keyword).is_none())
}

pub(super) fn shown(schema: &Schema) -> Json {
    match has_plain_root(schema.value()) {
        true => Json::of(&RawJson(schema.shown().1)),
        false => {
            Json::of(&RawJson(schema.rewritten(Dialect::Plain).schema.as_ref().map_or(ANY_OBJECT, |plain| plain.get())))
        }
    }
}

/// Checks a run's tools. The error follows the word "tools".
pub async fn admit_tools(definitions: &[ToolDefinition], outbound: &Outbound, schemas: &Schemas) -> Result<(), String> {
    if definitions.len() > MAX_DEFINITIONS {
        return Err(format!(" takes at most {MAX_DEFINITIONS} entries"));
    }
    let mut names = HashSet::new();
    for (index, definition) in definitions.iter().enumerate() {
        definition.admit(outbound, schemas).await.map_err(|problem| format!("[{index}].{problem}"))?;
        if let Some((name, ..)) = definition.declaration().filter(|(name, ..)| !names.insert(*name)) {
            return Err(format!(" has two tools named {name}"));
        }
    }
    Ok(())
}

/// What a model is offered for admitted definitions.
pub async fn offered_tools(definitions: &[ToolDefinition], schemas: &Schemas) -> Tools {
    let mut tools = Tools::default();
    for definition in definitions {
        let Some((name, description, parameters)) = definition.declaration() else {
            tools.need_listing = true;
            continue;
        };
        let schema = schemas.admit(parameters).await;
        tools.known.extend(schema.map(|schema| Tool {
            name: name.into(),
            description: description.into(),
            parameters: shown(&schema),
        }));
    }
    tools
}
