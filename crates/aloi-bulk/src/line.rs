//! One record's result, as a line of JSON.

use std::borrow::Cow;

use aloi_run::{RunError, Totals};
use aloi_source::Evidence;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Serialize, Deserialize)]
pub struct Line<'a> {
    #[serde(borrow)]
    pub id: &'a RawValue,
    #[serde(borrow)]
    pub json: Option<&'a RawValue>,
    pub error: Option<Cow<'a, RunError>>,
    pub usage: Totals,
    /// The model's reply, if the record failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Cow<'a, [Evidence]>>,
    /// On a server, the run and its status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<&'a str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub fn new(
        id: &'a RawValue,
        json: Option<&'a RawValue>,
        error: Option<&'a RunError>,
        usage: Totals,
        text: &'a str,
    ) -> Self {
        Self {
            id,
            json,
            error: error.map(Cow::Borrowed),
            usage,
            text: error.map(|_| text.into()),
            evidence: None,
            run: None,
            status: None,
        }
    }

    /// With its line break.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec(self).expect("a line has only string keys");
        json.push(b'\n');
        json
    }
}
