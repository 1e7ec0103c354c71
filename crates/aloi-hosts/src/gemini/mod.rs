//! Gemini's generateContent.

mod request;
mod response;

use crate::protocol::Protocol;

pub(crate) const PROTOCOL: Protocol = Protocol {
    path: request::path,
    header: |_| None,
    body: request::body,
    calls: response::calls,
    read_whole: response::whole,
    read_event: response::event,
};
