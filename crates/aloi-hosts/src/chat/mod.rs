//! Chat Completions, as OpenAI defined it and most hosts imitate it.

mod request;
mod response;

use crate::protocol::Protocol;

pub(crate) const PROTOCOL: Protocol = Protocol {
    path: |_, _| "/chat/completions".into(),
    header: |_| None,
    body: request::body,
    calls: response::calls,
    read_whole: response::whole,
    read_event: response::event,
};
