//! Chat Completions, as OpenAI defined it and most hosts imitate it.

mod request;
mod response;

pub(crate) use request::request_body;
pub(crate) use response::{Stream, parse_reply};
