//! Errors in OpenAI's shape.

use aloi_run::{ErrorCode, RunError};
use aloi_schema::{Reason, Violation};
use aloi_store::Run;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::http::{ApiError, Code};

/// A run's fields, and the request's that fill them.
const NAMES: [(&str, &str); 3] = [
    ("output_schema", "response_format.json_schema.schema"),
    ("max_output_tokens", "max_completion_tokens"),
    ("input", "messages"),
];

#[derive(Serialize, ToSchema)]
pub(crate) struct Refusal {
    #[schema(inline)]
    error: Box<Detail>,
    #[serde(skip)]
    cause: Cause,
}

enum Cause {
    Request(Code),
    Run(StatusCode),
}

#[derive(Serialize, ToSchema)]
struct Detail {
    message: String,
    r#type: &'static str,
    param: Option<String>,
    #[schema(value_type = String)]
    code: Value,
    /// The run that failed, if the request made one.
    run: Option<String>,
    reason: Option<Reason>,
    violations: Option<Vec<Violation>>,
}

fn type_of(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 => "authentication_error",
        402 => "insufficient_quota",
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    }
}

impl From<ApiError> for Refusal {
    fn from(ApiError { code, mut message, mut param }: ApiError) -> Self {
        if let Some((ours, theirs)) = NAMES.iter().find(|(ours, _)| param.as_deref() == Some(ours)) {
            (message, param) = (message.replacen(ours, theirs, 1), Some((*theirs).into()));
        }
        let r#type = type_of(code.status());
        let detail = Detail { message, r#type, param, code: json!(code), run: None, reason: None, violations: None };
        Self { error: Box::new(detail), cause: Cause::Request(code) }
    }
}

impl Refusal {
    pub(super) fn of_run(run: Run) -> Self {
        let status = match run.error.as_ref().map(|error| error.code) {
            None => StatusCode::CONFLICT,
            Some(ErrorCode::ProviderError) => StatusCode::BAD_GATEWAY,
            Some(ErrorCode::RunTimeout) => StatusCode::GATEWAY_TIMEOUT,
            Some(ErrorCode::InternalError) => StatusCode::INTERNAL_SERVER_ERROR,
            Some(ErrorCode::InsufficientCredits | ErrorCode::BudgetExceeded) => StatusCode::PAYMENT_REQUIRED,
            Some(ErrorCode::InputTooLong) => StatusCode::BAD_REQUEST,
            Some(_) => StatusCode::UNPROCESSABLE_ENTITY,
        };
        let (code, message, reason, violations) = match run.error {
            Some(RunError { code, message, reason, violations }) => (json!(code), message, reason, violations),
            None => ("cancelled".into(), "the run was cancelled".into(), None, None),
        };
        let detail =
            Detail { message, r#type: type_of(status), param: None, code, run: Some(run.id), reason, violations };
        Self { error: Box::new(detail), cause: Cause::Run(status) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self.cause {
            Cause::Request(code) => ApiError::respond(code, self),
            // The run has had its retries, and a client's own would be paid for again.
            Cause::Run(status) => (status, [("x-should-retry", "false")], Json(self)).into_response(),
        }
    }
}
