//! What a wire protocol must supply, and what all of them share.

use std::borrow::Cow;

use aloi_model::{Reply, Request, Stop, Usage};
use aloi_schema::{Mode, Rewrite};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Preset;
use crate::classify::HostError;

#[derive(Debug)]
pub(crate) struct Protocol {
    /// The path and query below the base URL, for a model, streamed or not.
    pub path: fn(&str, bool) -> String,
    pub header: fn(&Call<'_>) -> Option<(&'static str, &'static str)>,
    pub body: fn(&Call<'_>) -> Vec<u8>,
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

    pub fn into_reply(self) -> Reply {
        let (text, stop) = if self.refusal.is_empty() { (self.text, self.stop) } else { (self.refusal, Stop::Refusal) };
        Reply { text, stop, usage: self.usage }
    }
}
