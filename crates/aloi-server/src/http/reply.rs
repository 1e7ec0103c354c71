//! The envelopes of a success.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub(crate) struct Data<T> {
    data: T,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct List<T> {
    data: Vec<T>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Gone {
    pub id: String,
    pub deleted: bool,
}

pub(crate) fn data(data: impl Serialize) -> Response {
    Json(Data { data }).into_response()
}

pub(crate) fn list<T: Serialize>(data: Vec<T>, next_cursor: Option<String>) -> Response {
    Json(List { data, next_cursor }).into_response()
}

/// For JSON that is already text.
pub(crate) fn raw_data(status: StatusCode, json: &str) -> Response {
    raw(status, [r#"{"data":"#, json, "}"].concat())
}

pub(crate) fn raw_list(items: &[String], next_cursor: Option<String>) -> Response {
    raw(StatusCode::OK, format!(r#"{{"data":[{}],"next_cursor":{}}}"#, items.join(","), json!(next_cursor)))
}

fn raw(status: StatusCode, body: String) -> Response {
    (status, [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}
