//! What every route shares: who is asking, what they sent, and the envelopes of the answers.

mod auth;
mod error;
mod members;
mod reply;
mod request;

pub(crate) use auth::{Authorised, LastSeen, bearer};
pub(crate) use error::{ApiError, Code, ErrorBody};
pub(crate) use members::Members;
pub(crate) use reply::{Data, Gone, List, data, list, raw_data, raw_list};
pub(crate) use request::{AgentId, BatchId, Body, FileId, PageQuery, Query, RunId};

pub(crate) type Answer = Result<axum::response::Response, ApiError>;
pub(crate) type Shared = axum::extract::State<std::sync::Arc<crate::node::Node>>;
