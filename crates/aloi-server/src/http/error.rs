//! The one shape of every error.

use std::fmt::Display;

use aloi_run::InvalidField;
use aloi_store::StoreError;
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

/// A message may quote what the caller sent, which can be megabytes.
const MAX_CHARS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Code {
    InvalidParameter,
    InvalidJson,
    Unauthorized,
    InsufficientCredits,
    NotFound,
    MethodNotAllowed,
    Conflict,
    PayloadTooLarge,
    OutputSchemaUnsupported,
    RateLimited,
    InternalError,
    Unavailable,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::InvalidParameter | Self::InvalidJson => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::InsufficientCredits => StatusCode::PAYMENT_REQUIRED,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Conflict => StatusCode::CONFLICT,
            Self::PayloadTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::OutputSchemaUnsupported => StatusCode::UNPROCESSABLE_ENTITY,
            Self::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Self::InternalError => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ApiError {
    pub code: Code,
    pub message: String,
    /// The field, query parameter or header at fault.
    pub param: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ErrorBody {
    error: ApiError,
}

fn shortened(text: impl Display) -> String {
    text.to_string().chars().take(MAX_CHARS).collect()
}

impl ApiError {
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, message: shortened(message), param: None }
    }

    pub fn about(self, param: &str) -> Self {
        Self { param: Some(shortened(param)), ..self }
    }

    pub fn invalid(param: &str, problem: impl Display) -> Self {
        Self::new(Code::InvalidParameter, format!("{param} {problem}")).about(param)
    }

    /// Another account's object gets the same answer as one that never was.
    pub fn missing(param: &str) -> Self {
        Self::new(Code::NotFound, format!("this account has no such {param}")).about(param)
    }

    pub fn unauthorized() -> Self {
        Self::new(Code::Unauthorized, "send a valid key as `Authorization: Bearer KEY`; `aloi keys create` makes one")
    }

    pub fn internal() -> Self {
        Self::new(Code::InternalError, "the server failed on this request")
    }
}

impl From<InvalidField> for ApiError {
    fn from(InvalidField { field, problem }: InvalidField) -> Self {
        Self::invalid(field, problem)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the database failed");
        Self::new(Code::Unavailable, "the database cannot be used just now; try again")
    }
}

/// For what the server itself wrote. A caller's JSON is read by `Members`.
impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        tracing::error!(error = %StoreError::from(error), "a request failed");
        Self::internal()
    }
}

impl ApiError {
    /// Sends `body` with this error's status and headers.
    pub fn respond(code: Code, body: impl Serialize) -> Response {
        let mut response = (code.status(), Json(body)).into_response();
        let (name, value) = match code {
            // The limit is by the second, so there is always room again within one.
            Code::RateLimited | Code::Unavailable => (header::RETRY_AFTER, "1"),
            Code::Unauthorized => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        Self::respond(self.code, ErrorBody { error: self })
    }
}
