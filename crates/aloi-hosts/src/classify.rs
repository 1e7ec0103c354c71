//! Sorts a host's errors. A status alone does not: a spent quota can be 400, 402 or 429, and errors come in 200s.

use std::time::{Duration, SystemTime};

use aloi_model::{FailureKind, Reply, Stop};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Lower-case marks of each kind, in the order that they are tried: codes, then whole fragments of wording.
const SIGNS: [(FailureKind, &[&str], &[&str]); 5] = [
    (FailureKind::Key, &["invalid_api_key", "authentication_error"], &["api_key_invalid"]),
    (
        FailureKind::Quota,
        &[
            "insufficient_quota",
            "credit_balance_exhausted",
            "billing_hard_limit_reached",
            "_spend_limit_exceeded",
            "_spend_limit_reached",
            "organization_usage_limit_exceeded",
            "billing_error",
        ],
        &["credit balance is too low", "reached your specified", "tokens per day", "requests per day", "perday"],
    ),
    (
        FailureKind::InputTooLong,
        &["context_length_exceeded", "invalid_request_prompt_too_long", "exceed_context_size_error"],
        &[
            "maximum context length",
            "prompt is too long",
            "exceeds the maximum number of tokens allowed",
            "reduce the length of the messages",
            "longer than the context length",
            "request too large",
        ],
    ),
    (
        FailureKind::SchemaUnsupported,
        &[],
        &[
            "'response_format' of type 'json_schema' is not supported with this model",
            "'text.format' of type 'json_schema' is not supported with",
            "does not support output format",
            "json mode is not enabled for",
            "does not support response format `json_schema`",
            "this response_format type is unavailable now",
            "no endpoints found that can handle the requested parameters",
        ],
    ),
    (
        FailureKind::SchemaRejected,
        &["invalid_json_schema"],
        &[
            "invalid schema for response_format",
            "invalid json schema for response_format",
            "output_config.format.schema:",
            "schemas contains too many",
            "schema is too complex",
            "compiled grammar is too large",
            "too many states for serving",
            "exceeds the maximum allowed nesting depth",
            "ref loops are only supported",
            "requires unspecified property",
            "invalid structured output syntax",
            "features not supported by xgrammar",
            "failed to transform json schema into a grammar",
            "json schema conversion failed",
            "failed to parse grammar",
        ],
    ),
];

/// An error as a host sent it.
pub(crate) struct HostError {
    /// `None` for an error inside a successful response.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// The error object, whether it was nested or flat; else the body as a string.
    pub detail: Value,
}

impl HostError {
    pub fn in_body(body: &[u8]) -> Self {
        let text = String::from_utf8_lossy(body);
        let mut detail = aloi_schema::parse_value(&text).unwrap_or_else(|_| text.into());
        if let Some(nested) = detail.get_mut("error").filter(|nested| !nested.is_null()) {
            detail = nested.take();
        }
        Self { status: None, retry_after: None, detail }
    }

    fn codes(&self) -> impl Iterator<Item = &str> {
        ["/code", "/type", "/details/error_code", "/metadata/error_type"]
            .into_iter()
            .filter_map(|pointer| self.detail.pointer(pointer)?.as_str())
    }

    /// Some errors are really a model's bad or filtered reply.
    pub fn served_reply(&self) -> Option<Reply> {
        self.codes().find_map(|code| match code {
            "json_validate_failed" => {
                let text = self.detail["failed_generation"].as_str().unwrap_or_default().to_owned();
                Some(Reply { text, ..Reply::default() })
            }
            "content_filter" => Some(Reply { stop: Stop::Refusal, ..Reply::default() }),
            _ => None,
        })
    }

    pub fn kind(&self, sent: &[u8], carried_schema: bool) -> FailureKind {
        let embedded_status = ["code", "status_code"].iter().find_map(|key| self.detail.get(key)?.as_u64());
        let status = self.status.map(u64::from).or(embedded_status.filter(|code| (400..600).contains(code)));
        let (said, sent) = (self.detail.to_string().to_lowercase(), String::from_utf8_lossy(sent).to_lowercase());
        let about_schema = |kind| matches!(kind, FailureKind::SchemaUnsupported | FailureKind::SchemaRejected);
        let sign =
            SIGNS.iter().filter(|(kind, ..)| carried_schema || !about_schema(*kind)).find(|(_, codes, fragments)| {
                // Hosts quote requests in their errors, so wording that the caller wrote proves nothing.
                self.codes().any(|code| codes.iter().any(|known| code.ends_with(known)))
                    || fragments.iter().any(|fragment| said.contains(fragment) && !sent.contains(fragment))
            });
        match (sign, status) {
            (Some((kind, ..)), _) => *kind,
            (None, Some(401 | 403)) => FailureKind::Key,
            (None, Some(402)) => FailureKind::Quota,
            (None, Some(413)) => FailureKind::InputTooLong,
            (None, Some(408 | 429 | 498 | 500..)) => FailureKind::Transient,
            (None, Some(400 | 422)) if carried_schema && self.blames_schema() => FailureKind::SchemaRejected,
            (None, None) if !self.codes().any(|code| code == "invalid_request_error") => FailureKind::Transient,
            _ => FailureKind::Other,
        }
    }

    fn blames_schema(&self) -> bool {
        let param = self.detail["param"].as_str().unwrap_or_default();
        param.starts_with("response_format") || param.starts_with("text.format")
    }

    pub fn describe(&self, kind: FailureKind) -> String {
        let said = match self.detail.pointer("/metadata/raw").or(self.detail.get("message")).unwrap_or(&self.detail) {
            Value::String(text) if text.trim_start().starts_with('<') => "an HTML page".to_owned(),
            Value::String(text) if text.trim().is_empty() => "an empty body".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let what = match kind {
            FailureKind::Key => "refused the API key",
            FailureKind::Quota => "says that the quota is spent",
            FailureKind::InputTooLong => "says that the input is too long",
            FailureKind::SchemaUnsupported => "has no structured output on this model",
            FailureKind::SchemaRejected => "refused the schema",
            FailureKind::Transient | FailureKind::Other => "answered with an error",
        };
        let status = self.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        format!("{what}{status}: {said}")
    }
}

/// How long a response asks to be left alone.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds =
        |name, scale: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * scale).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date)
}
