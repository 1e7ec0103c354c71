use aloi_source::SentPart;
use aloi_store::{Deleted, File};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::http::{Answer, ApiError, Authorised, Body, Code, Data, ErrorBody, FileId, Gone, Query, Shared, data};
use crate::input::new_file;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Naming {
    name: Option<String>,
}

/// Upload a file, for runs to name by its id
#[utoipa::path(post, path = "/v1/files", tag = "files", params(Naming), request_body(content = String, content_type = "application/octet-stream"), responses((status = 201, body = Data<File>)))]
pub(super) async fn upload(
    State(node): Shared,
    Authorised(account): Authorised,
    Query(naming): Query<Naming>,
    Body(body): Body,
) -> Answer {
    let name = naming.name.unwrap_or_else(|| "file".into());
    SentPart::check_name(&name).map_err(|problem| ApiError::invalid("name", problem))?;
    if body.is_empty() {
        return Err(ApiError::new(Code::InvalidParameter, "the body is empty; send the file's bytes as they are"));
    }
    let new = new_file(name, body.into());
    let file = new.file.clone();
    node.store.create_file(&account, new).await?;
    Ok((StatusCode::CREATED, data(file)).into_response())
}

/// Read a file's name, type and size
#[utoipa::path(get, path = "/v1/files/{file}", tag = "files", params(FileId), responses((status = 200, body = Data<File>)))]
pub(super) async fn get_file(State(node): Shared, Authorised(account): Authorised, FileId(id): FileId) -> Answer {
    Ok(data(node.store.file(&account, &id).await?.ok_or_else(FileId::missing)?))
}

/// Delete an upload; the runs that were given it keep its content
#[utoipa::path(delete, path = "/v1/files/{file}", tag = "files", params(FileId), responses((status = 200, body = Data<Gone>), (status = 409, body = ErrorBody)))]
pub(super) async fn delete_file(State(node): Shared, Authorised(account): Authorised, FileId(id): FileId) -> Answer {
    match node.store.delete_file(&account, &id).await? {
        Deleted::Erased => Ok(data(Gone { id, deleted: true })),
        Deleted::InUse => {
            Err(ApiError::new(Code::Conflict, "this file is a run's own, and goes with that run").about("file"))
        }
        Deleted::Missing => Err(FileId::missing()),
    }
}

/// Download a file or a chart
#[utoipa::path(get, path = "/v1/files/{file}/content", tag = "files", params(FileId), responses((status = 200, content_type = "*/*")))]
pub(super) async fn download(State(node): Shared, Authorised(account): Authorised, FileId(id): FileId) -> Answer {
    let file = node.store.file(&account, &id).await?.ok_or_else(FileId::missing)?;
    let content = node.store.content(&account, &file).await?.ok_or_else(FileId::missing)?;
    let (plain, escaped) = (
        file.name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_"),
        utf8_percent_encode(&file.name, ESCAPED),
    );
    // A caller or a model wrote this, so a browser must never run it as a page of this origin.
    let headers = [
        (header::CONTENT_TYPE, file.media_type),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{escaped}")),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ];
    Ok((headers, content).into_response())
}
