//! OpenAI's Responses, which Azure serves too.

mod request;
mod response;

use crate::protocol::Protocol;

pub(crate) const PROTOCOL: Protocol = Protocol {
    path: |_, _| "/responses".into(),
    header: |_| None,
    body: request::body,
    calls: response::calls,
    read_whole: response::whole,
    read_event: response::event,
};
