//! Anthropic's Messages.

mod request;
mod response;

use crate::protocol::Protocol;

pub(crate) const PROTOCOL: Protocol = Protocol {
    path: |_, _| "/messages".into(),
    header: request::version,
    body: request::body,
    calls: response::calls,
    read_whole: response::whole,
    read_event: response::event,
};
