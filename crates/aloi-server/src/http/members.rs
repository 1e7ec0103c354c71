//! A request's JSON object, one member at a time. Values stay as they were written until something needs them.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{ApiError, Code};

#[derive(Default, Clone)]
pub(crate) struct Members<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Members<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, ApiError> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let refusal = |error| ApiError::new(Code::InvalidJson, format!("the body must be one JSON object: {error}"));
        serde_json::from_slice(body).map(Self).map_err(refusal)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `None` for a member that is absent or null.
    pub fn take<T: Deserialize<'a>>(&mut self, name: &str) -> Result<Option<T>, ApiError> {
        self.0.remove(name).map_or(Ok(None), |value| Option::deserialize(value).map_err(|error| misread(name, error)))
    }

    pub fn require<T: Deserialize<'a>>(&mut self, name: &str) -> Result<T, ApiError> {
        self.take(name)?.ok_or_else(|| ApiError::invalid(name, "is required"))
    }

    /// Puts `changes` on top, each of which must be known. A null takes a member away.
    pub fn overlay(&mut self, mut changes: Self, is_known: impl Fn(&str) -> bool) -> Result<(), ApiError> {
        if let Some(name) = changes.0.keys().find(|name| !is_known(name)) {
            return Err(misread(name, "unknown field"));
        }
        self.0.append(&mut changes.0);
        self.0.retain(|_, value| value.get() != "null");
        Ok(())
    }

    pub fn into_struct<T: Deserialize<'a>>(self) -> Result<T, ApiError> {
        let members = MapDeserializer::<_, serde_json::Error>::new(self.0.into_iter());
        serde_path_to_error::deserialize(members).map_err(|error| misread(&error.path().to_string(), error.inner()))
    }

    pub fn rest(self) -> impl Iterator<Item = (String, &'a RawValue)> {
        self.0.into_iter()
    }

    pub fn finish(self) -> Result<(), ApiError> {
        self.0.keys().next().map_or(Ok(()), |name| Err(misread(name, "unknown field")))
    }

    /// The same for two bodies that differ only in white space and in the order of their fields.
    pub fn fingerprint(&self) -> String {
        let mut hasher = Sha256::new();
        for (name, value) in &self.0 {
            let compact = aloi_schema::compact(value.get());
            [&format!("{name:?}"), compact.as_deref().unwrap_or(value.get()), "\n"]
                .iter()
                .for_each(|part| hasher.update(part));
        }
        hex::encode(hasher.finalize())
    }
}

/// Puts a deserialiser's complaint in the API's words.
pub(super) fn misread(name: &str, error: impl Display) -> ApiError {
    let (said, field) = (error.to_string(), name.split('[').next().unwrap_or(name));
    if said.starts_with("unknown field") {
        return ApiError::invalid(name, "is not a known parameter; /openapi.json lists those that are").about(field);
    }
    let said = said.rsplit_once(" at line ").map_or(said.as_str(), |(problem, _)| problem);
    let name = said.strip_prefix("duplicate field ").map_or(name, |field| field.trim_matches('`'));
    let said = said.replace("expected u32", "expected a whole number in the field's range");
    let said = said.replace("expected f64", "expected a number").replace("invalid float literal", "expected a number");
    ApiError::invalid(name, format!("cannot be used: {said}")).about(field)
}
