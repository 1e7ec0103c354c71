use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::http::{Answer, Authorised, FileId, Shared};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Download a file or a chart
#[utoipa::path(get, path = "/v1/files/{file}/content", tag = "files", params(FileId), responses((status = 200, content_type = "*/*")))]
pub(super) async fn download(State(node): Shared, Authorised(account): Authorised, FileId(id): FileId) -> Answer {
    let file = node.store.file(&account, &id).await?.ok_or_else(FileId::missing)?;
    let (plain, escaped) = (
        file.name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_"),
        utf8_percent_encode(&file.name, ESCAPED),
    );
    // A model wrote this, so a browser must never run it as a page of this origin.
    let headers = [
        (header::CONTENT_TYPE, file.media_type),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{escaped}")),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ];
    Ok((headers, file.content).into_response())
}
