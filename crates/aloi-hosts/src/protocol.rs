//! What a wire protocol must supply, and what all of them share.

use std::borrow::Cow;

use aloi_model::{Json, Reply, Request, Round, Stop, Tool, ToolCall, Usage};
use aloi_schema::{Mode, Rewrite};
use aloi_source::File;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Preset;
use crate::classify::HostError;

#[derive(Debug)]
pub(crate) struct Protocol {
    /// The path and query below the base URL, for a model, streamed or not.
    pub path: fn(&str, bool) -> String,
    pub header: fn(&Call<'_>) -> Option<(&'static str, &'static str)>,
    pub body: fn(&Call<'_>) -> Vec<u8>,
    /// Takes the tool calls out of `parts`, and gives what must be sent back with their results.
    pub calls: fn(Gathered) -> (Vec<ToolCall>, Value),
    /// Reads a body that came whole.
    pub read_whole: Reader,
    /// Reads the data of one event of a stream.
    pub read_event: Reader,
}

pub(crate) type Reader = fn(&mut Gathered, &[u8]) -> Result<(), Fault>;

/// One request to a host.
pub(crate) struct Call<'a> {
    pub preset: &'a Preset,
    pub model: &'a str,
    pub request: &'a Request<'a>,
    pub rewrite: Option<&'a Rewrite>,
    pub stream: bool,
    /// From an unfinished reply, which this request carries on.
    pub continuation: Option<&'a str>,
}

/// OpenAI's two protocols describe structured output with these fields.
#[derive(Serialize)]
pub(crate) struct NamedSchema<'a> {
    name: &'static str,
    schema: &'a RawValue,
    strict: bool,
}

impl Call<'_> {
    pub fn system(&self) -> Option<Cow<'_, str>> {
        match (self.request.instructions.trim(), self.rewrite) {
            ("", None) => None,
            ("", Some(rewrite)) => Some(rewrite.instruction.as_str().into()),
            (instructions, None) => Some(instructions.into()),
            (instructions, Some(rewrite)) => Some([instructions, "\n\n", &rewrite.instruction].concat().into()),
        }
    }

    pub fn schema(&self) -> Option<&RawValue> {
        self.rewrite?.schema.as_deref()
    }

    pub fn named_schema(&self) -> Option<NamedSchema<'_>> {
        Some(NamedSchema { name: "output", schema: self.schema()?, strict: self.rewrite?.mode == Mode::Strict })
    }

    /// The `type` of an OpenAI response format.
    pub fn format_type(&self) -> Option<&'static str> {
        self.rewrite.map(|rewrite| if rewrite.schema.is_some() { "json_schema" } else { "json_object" })
    }
}

/// A tool under the name that the protocol gives its parameters.
pub(crate) struct Declared<'a> {
    pub tool: &'a Tool,
    pub parameters: &'static str,
    /// The protocol's own fields.
    pub others: &'static [(&'static str, Fixed)],
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Fixed {
    Text(&'static str),
    Flag(bool),
}

impl Serialize for Declared<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(None)?;
        self.others.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.serialize_entry("name", &self.tool.name)?;
        map.serialize_entry("description", &self.tool.description)?;
        map.serialize_entry(self.parameters, &self.tool.parameters)?;
        map.end()
    }
}

impl Call<'_> {
    pub fn tools(
        &self,
        parameters: &'static str,
        others: &'static [(&'static str, Fixed)],
    ) -> Option<Vec<Declared<'_>>> {
        let tools = &self.request.tools;
        (!tools.is_empty()).then(|| tools.iter().map(|tool| Declared { tool, parameters, others }).collect())
    }

    /// The content of the message at `index` as a list of parts, if files go with it.
    pub fn with_files(
        &self,
        index: usize,
        file: impl Fn(&File, String) -> Value,
        text: impl Fn(&str) -> Value,
    ) -> Option<Value> {
        let files = self.request.files.iter().map(|own| file(own, BASE64_STANDARD.encode(&own.bytes)));
        let has_files = index == self.request.files_at && files.len() > 0;
        has_files.then(|| files.chain([text(&self.request.messages[index].text)]).collect())
    }

    /// Each earlier round, with the ids that its calls go by.
    pub fn rounds(&self) -> impl Iterator<Item = (&Round<'_>, Vec<String>)> {
        self.request.rounds.iter().enumerate().map(|(number, round)| {
            let id = |(index, answered): (usize, &aloi_model::AnsweredCall<'_>)| match answered.call.id.as_str() {
                own if round.echo.is_some() && !own.is_empty() => own.to_owned(),
                // Nine letters and digits are what Mistral takes.
                _ => format!("c{number:04}{index:04}"),
            };
            (round, round.calls.iter().enumerate().map(id).collect())
        })
    }
}

/// Arguments as the object that some protocols need, whatever the model wrote.
pub(crate) fn as_object(arguments: &str) -> Value {
    aloi_schema::parse_value(arguments).ok().filter(Value::is_object).unwrap_or_else(|| serde_json::json!({}))
}

pub(crate) fn data_url(file: &File, base64: &str) -> String {
    format!("data:{};base64,{base64}", file.media.name())
}

pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Adds a streamed piece to a text.
pub(crate) fn append(whole: &mut Value, piece: &Value) {
    match (whole, piece) {
        (Value::String(whole), Value::String(piece)) => whole.push_str(piece),
        (_, Value::Null) => {}
        (whole, piece) => *whole = piece.clone(),
    }
}

/// Unlike `parse`, this gives no key of a tool's arguments a special meaning.
pub(crate) fn parse_tree(bytes: &[u8]) -> Result<Value, Fault> {
    let tree = str::from_utf8(bytes).ok().and_then(|text| aloi_schema::parse_value(text).ok());
    tree.filter(|tree| tree.is_object() && tree["error"].is_null()).ok_or_else(|| Fault::said(bytes))
}

pub(crate) fn to_bytes(body: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(2048);
    serde_json::to_writer(&mut bytes, body).expect("a request has only string keys");
    bytes
}

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}

/// Why an exchange gave no reply.
pub(crate) enum Fault {
    Said(HostError),
    /// The connection failed, or what came back was not the protocol.
    Broken(String),
}

impl Fault {
    pub fn said(body: &[u8]) -> Self {
        Self::Said(HostError::in_body(body))
    }
}

/// What is not the protocol is taken for an error, such as a proxy's page.
pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Fault> {
    serde_json::from_slice(bytes).map_err(|_| Fault::said(bytes))
}

/// A reply, as far as it has come.
#[derive(Default)]
pub(crate) struct Gathered {
    pub text: String,
    pub refusal: String,
    pub stop: Stop,
    /// The protocol's own pieces of the reply, from which its tool calls are taken.
    pub parts: Vec<Value>,
    /// For Chat Completions, the reasoning that goes back with the calls.
    pub reasoning: serde_json::Map<String, Value>,
    pub usage: Option<Usage>,
    /// For a protocol that sends its counts of tokens piecemeal.
    pub counts: [Option<u64>; 4],
    /// The stop reason by which the host said that it failed.
    pub given_up: Option<String>,
    pub continuation: Option<String>,
    /// Something came that is a reply, if only an empty one.
    pub begun: bool,
    /// The protocol's end signal came.
    pub done: bool,
}

impl Gathered {
    pub fn check(&self) -> Result<(), Fault> {
        Err(Fault::Broken(match &self.given_up {
            Some(reason) => format!("gave up on the reply ({reason})"),
            None if !self.begun => "answered with no reply in it".into(),
            None if !self.done => "stopped before the end of the reply".into(),
            None => return Ok(()),
        }))
    }

    pub fn into_reply(mut self, protocol: &Protocol, offered_tools: bool) -> Reply {
        let (text, refusal, usage) = (std::mem::take(&mut self.text), std::mem::take(&mut self.refusal), self.usage);
        let (text, stop) = if refusal.is_empty() { (text, self.stop) } else { (refusal, Stop::Refusal) };
        let (tool_calls, echo) = if offered_tools { (protocol.calls)(self) } else { Default::default() };
        Reply { text, stop, usage, echo: (!tool_calls.is_empty()).then(|| Json::of(&echo)), tool_calls }
    }
}
