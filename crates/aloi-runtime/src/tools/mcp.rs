//! The tools of an MCP server, over streamable HTTP.

use std::error::Error;

use aloi_schema::Conforming;
use rmcp::model::{CallToolRequestParams, ContentBlock, ProtocolVersion};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};
use serde_json::Value;

use super::ToolDefinition;
use crate::Outbound;

const MAX_PAGES: usize = 16;
const MAX_MESSAGE_BYTES: usize = 2 << 20;

/// Ends when it is dropped.
pub(super) struct Session {
    service: RunningService<RoleClient, ()>,
    url: String,
}

pub(super) struct Offered {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// A URL may hold a secret, and an error goes to the model.
fn cause(error: &(dyn Error + 'static), url: &str) -> String {
    let chain = std::iter::successors(Some(error), |&error| match (error.downcast_ref(), error.downcast_ref()) {
        // These hold their cause without naming it as their source.
        (Some(ClientInitializeError::LegacyFallbackFailed { fallback, .. }), _) => Some(&**fallback as _),
        (Some(ClientInitializeError::TransportError { error, .. }), _) => Some(error as _),
        (_, Some(StreamableHttpError::<reqwest::Error>::Client(error))) => Some(error as _),
        _ => error.source(),
    });
    chain.last().unwrap_or(error).to_string().replace(url, "the MCP server")
}

pub(super) async fn connect(definition: &ToolDefinition, outbound: &Outbound) -> Result<Session, String> {
    let (client, url) = outbound.client_for(definition.url())?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(definition.headers()?.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        .max_json_response_size(MAX_MESSAGE_BYTES)
        .max_sse_event_size(MAX_MESSAGE_BYTES);
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let service =
        ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(client.clone(), config), lifecycle).await;
    Ok(Session { service: service.map_err(|error| cause(&error, url.as_str()))?, url: url.into() })
}

pub(super) async fn list(session: &Session) -> Result<Vec<Offered>, String> {
    let tools =
        session.service.list_all_tools_with_max_pages(MAX_PAGES).await.map_err(|error| cause(&error, &session.url))?;
    let offered = tools.items.into_iter().map(|tool| Offered {
        name: tool.name.into_owned(),
        description: tool.description.unwrap_or_default().into_owned(),
        parameters: Value::Object((*tool.input_schema).clone()),
    });
    Ok(offered.collect())
}

pub(super) async fn call(session: &Session, name: &str, arguments: &Conforming) -> Result<String, String> {
    let mut request = CallToolRequestParams::new(name.to_owned());
    request.arguments = arguments.to_value().as_object().cloned();
    let result = session.service.call_tool(request).await.map_err(|error| cause(&error, &session.url))?;
    let texts = result.content.into_iter().map(|block| match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::Resource(resource) => resource.get_text(),
        ContentBlock::ResourceLink(link) => link.uri,
        _ => "(an image or a sound, which is left out)".into(),
    });
    let texts: Vec<String> = texts.collect();
    let text = result
        .structured_content
        .filter(|_| texts.is_empty())
        .map_or_else(|| texts.join("\n"), |json| json.to_string());
    if result.is_error == Some(true) { Err(text) } else { Ok(text) }
}
