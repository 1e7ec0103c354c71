//! The parts of the OpenAPI document that no single handler owns.

use utoipa::OpenApi as _;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, ResponseBuilder};

use crate::http::{Code, ErrorBody};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "aloi", description = "A succeeded run always carries JSON that conforms to the caller's schema."),
    components(schemas(ErrorBody)),
    security(("key" = [])),
)]
struct Outline;

pub(super) fn outline() -> OpenApi {
    let mut document = Outline::openapi();
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    document
}

/// Adds the errors that any route under `/v1` may give.
pub(super) fn with_errors(mut document: OpenApi) -> OpenApi {
    for (_, item) in document.paths.paths.iter_mut().filter(|(path, _)| path.starts_with("/v1/")) {
        for operation in [&mut item.get, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten() {
            let common =
                [Code::InvalidParameter, Code::Unauthorized, Code::NotFound, Code::RateLimited, Code::Unavailable];
            for code in common.into_iter().chain(operation.request_body.is_some().then_some(Code::PayloadTooLarge)) {
                let response = ResponseBuilder::new()
                    .description(code.status().canonical_reason().unwrap_or_default())
                    .content("application/json", Content::new(Some(Ref::from_schema_name("ErrorBody"))));
                operation.responses.responses.insert(code.status().as_str().into(), RefOr::T(response.build()));
            }
        }
    }
    document
}
