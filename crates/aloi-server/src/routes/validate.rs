use aloi_schema::{Reason, Repair, Report, Violation};
use axum::extract::State;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::http::{Answer, ApiError, Authorised, Body, Data, Members, Shared, data};

#[derive(ToSchema)]
struct Validation {
    #[schema(value_type = Object)]
    schema: Box<RawValue>,
    /// A model's reply.
    text: String,
    /// Repair nothing.
    strict: Option<bool>,
}

/// `json` and `repairs` if the text is valid; else `reason`, `message` and `violations`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "describes what `Report` writes")]
struct Verdict {
    valid: bool,
    #[schema(value_type = Option<Object>)]
    json: Option<Box<RawValue>>,
    repairs: Option<Vec<Repair>>,
    reason: Option<Reason>,
    message: Option<String>,
    violations: Option<Vec<Violation>>,
}

/// Judge a text against a schema, with no model and no credits
#[utoipa::path(post, path = "/v1/validate", tag = "validation", request_body = Validation, responses((status = 200, body = Data<Verdict>)))]
pub(super) async fn validate(State(node): Shared, _: Authorised, Body(body): Body) -> Answer {
    let mut members = Members::parse(&body)?;
    let Validation { schema, text, strict } = Validation {
        schema: members.require("schema")?,
        text: members.require("text")?,
        strict: members.take("strict")?,
    };
    members.finish()?;
    let schema = node
        .schemas
        .admit(schema.get())
        .await
        .map_err(|error| ApiError::invalid("schema", format!("is refused {error}")))?;
    let _core = node.schemas.cores.acquire().await;
    let verdict = match strict {
        Some(true) => {
            tokio::task::spawn_blocking(move || schema.read_strict(&text)).await.map_err(|_| ApiError::internal())?
        }
        _ => aloi_run::read(&schema, None, &text).await,
    };
    Ok(data(Report(&verdict)))
}
