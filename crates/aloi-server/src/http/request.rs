//! Extractors whose refusals have the API's envelope and name their parameter.

use aloi_store::{Page, is_id};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::header;
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::members::misread;
use super::{ApiError, Code};

const MAX_BODY_BYTES: usize = 32 << 20;
/// Many clients read no answer until they have sent all, so this much of a refused body is read and dropped.
const MAX_DRAINED_BYTES: usize = 8 * MAX_BODY_BYTES;
const MAX_PAGE: u32 = 100;
const DEFAULT_PAGE: u32 = 20;

pub(crate) struct Body(pub Vec<u8>);

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let too_large = || ApiError::new(Code::PayloadTooLarge, format!("the body is over {MAX_BODY_BYTES} bytes"));
        let announced = axum::body::HttpBody::size_hint(request.body()).lower() as usize;
        let awaits_leave = request.headers().contains_key(header::EXPECT);
        if announced > if awaits_leave { MAX_BODY_BYTES } else { MAX_DRAINED_BYTES } {
            return Err(too_large());
        }
        let (mut chunks, mut body, mut received) = (request.into_body().into_data_stream(), Vec::new(), 0);
        while received <= MAX_DRAINED_BYTES
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|_| ApiError::new(Code::InvalidJson, "the body broke off"))?;
            received += chunk.len();
            if received.max(announced) <= MAX_BODY_BYTES {
                body.extend_from_slice(&chunk);
            }
        }
        if received > MAX_BODY_BYTES { Err(too_large()) } else { Ok(Self(body)) }
    }
}

pub(crate) struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        query.map(Self).map_err(|error| misread(&error.path().to_string(), error.inner()))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageQuery {
    #[param(minimum = 1, maximum = 100, default = 20)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

impl PageQuery {
    pub fn page(self, prefix: &str) -> Result<Page, ApiError> {
        let limit = self.limit.unwrap_or(DEFAULT_PAGE);
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(ApiError::invalid("limit", format!("must be from 1 to {MAX_PAGE}")));
        }
        match self.cursor.filter(|cursor| !cursor.is_empty()) {
            Some(cursor) if !is_id(prefix, &cursor) => {
                Err(ApiError::invalid("cursor", "is no next_cursor of this list"))
            }
            cursor => Ok(Page { limit: limit.into(), cursor }),
        }
    }
}

/// An id in the path. One that is malformed names nothing.
macro_rules! path_id {
    ($name:ident, $param:literal, $prefix:literal) => {
        #[derive(IntoParams)]
        #[into_params(names($param), parameter_in = Path)]
        pub(crate) struct $name(pub String);

        impl $name {
            pub const PREFIX: &str = $prefix;

            pub fn parse(text: String) -> Result<Self, ApiError> {
                is_id(Self::PREFIX, &text).then_some(Self(text)).ok_or_else(Self::missing)
            }

            pub fn missing() -> ApiError {
                ApiError::missing($param)
            }
        }

        impl<S: Send + Sync> FromRequestParts<S> for $name {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
                Self::parse(Path::from_request_parts(parts, state).await.map_err(|_| Self::missing())?.0)
            }
        }
    };
}

path_id!(RunId, "run", "run_");
path_id!(AgentId, "agent", "agt_");
path_id!(FileId, "file", "file_");
path_id!(BatchId, "batch", "bat_");
