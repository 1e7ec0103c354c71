//! A tool behind a URL.

use aloi_run::Requested;
use aloi_schema::Conforming;
use encoding_rs::{Encoding, UTF_8};
use mime_guess::Mime;
use reqwest::header::CONTENT_TYPE;

use super::{MAX_RESULT_BYTES, RunTools, ToolDefinition, too_long};
use crate::Signed;

#[derive(serde::Serialize)]
struct Body<'a> {
    name: &'a str,
    arguments: &'a Conforming,
    run: &'a str,
    call_id: &'a str,
}

pub(super) async fn call(
    tools: &RunTools<'_>,
    definition: &ToolDefinition,
    call: &Requested,
    arguments: &Conforming,
) -> Result<String, String> {
    let body = Body { name: &call.call.name, arguments, run: tools.run, call_id: &call.call_id };
    let message = Signed {
        id: &call.call_id,
        secret: &tools.secret,
        body: serde_json::to_string(&body).expect("only string keys"),
    };
    let sent = tools.outbound.send(definition.url(), definition.headers()?, message).await;
    let (mut response, mut bytes) = (sent.map_err(|cause| format!("the tool cannot be reached: {cause}"))?, Vec::new());
    while bytes.len() <= MAX_RESULT_BYTES
        && let Some(chunk) = response.chunk().await.map_err(|_| "the tool broke off its answer")?
    {
        bytes.extend_from_slice(&chunk);
    }
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse::<Mime>().ok());
    let encoding =
        media_type.and_then(|media_type| Encoding::for_label(media_type.get_param("charset")?.as_str().as_bytes()));
    let (text, _, is_malformed) = encoding.unwrap_or(UTF_8).decode(&bytes);
    match (response.status(), text) {
        (status, text) if !status.is_success() => Err(format!("the tool answered HTTP {}: {text}", status.as_u16())),
        _ if bytes.len() > MAX_RESULT_BYTES => Err(too_long()),
        _ if is_malformed => Err("the tool's answer is not text".into()),
        (_, text) => Ok(text.into_owned()),
    }
}
