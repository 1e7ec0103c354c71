//! Sorts a host's errors. A status alone does not: a spent quota can be 400, 402 or 429, and errors come in 200s.

use std::time::{Duration, SystemTime};

use aloi_model::{FailureKind, Reply, Stop};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// OpenRouter says this of any parameter that no upstream has.
const NO_ROUTE: &str = "no endpoints found that can handle the requested parameters";

/// Lower-case marks of each kind, in the order that they are tried: codes, then whole fragments of wording.
const SIGNS: [(FailureKind, &[&str], &[&str]); 5] = [
    (FailureKind::Key, &["invalid_api_key", "authentication_error", "permission_error"], &["api_key_invalid"]),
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
            "output_config: extra inputs are not permitted",
            "json mode is not enabled for",
            "does not support response format `json_schema`",
            "this response_format type is unavailable now",
            NO_ROUTE,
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
        let delay = |entry: &Value| {
            Duration::try_from_secs_f64(entry["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()?).ok()
        };
        let retry_after = detail["details"].as_array().into_iter().flatten().find_map(delay);
        Self { status: None, retry_after, detail }
    }

    fn codes(&self) -> impl Iterator<Item = &str> {
        ["/code", "/type", "/details/error_code", "/metadata/error_type", "/status"]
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
            "tool_use_failed" => Some(Reply { stop: Stop::Garbled, ..Reply::default() }),
            "content_filter" => Some(Reply { stop: Stop::Refusal, ..Reply::default() }),
            _ => None,
        })
    }

    /// The response's status or, for an error inside a success, the one that it names.
    pub fn status(&self) -> Option<u64> {
        let embedded = ["code", "status_code"].iter().find_map(|key| self.detail.get(key)?.as_u64());
        let by_name = || self.has_code(&["rate_limit_error", "rate_limit_exceeded"]).then_some(429);
        self.status.map(u64::from).or(embedded.filter(|code| (400..600).contains(code))).or_else(by_name)
    }

    fn has_code(&self, known: &[&str]) -> bool {
        self.codes().any(|code| known.iter().any(|known| code.ends_with(known)))
    }

    pub fn kind(&self, sent: &[u8], carried_schema: bool) -> FailureKind {
        let (said, sent) = (self.detail.to_string().to_lowercase(), String::from_utf8_lossy(sent).to_lowercase());
        let about_schema = |kind| matches!(kind, FailureKind::SchemaUnsupported | FailureKind::SchemaRejected);
        let sign =
            SIGNS.iter().filter(|(kind, ..)| carried_schema || !about_schema(*kind)).find(|(_, codes, fragments)| {
                // Hosts quote requests in their errors, so wording that the caller wrote proves nothing.
                self.has_code(codes)
                    || fragments.iter().any(|fragment| said.contains(fragment) && !sent.contains(fragment))
            });
        match (sign, self.status()) {
            _ if said.contains(NO_ROUTE) && sent.contains(r#""temperature":"#) => FailureKind::Other,
            (Some((kind, ..)), _) => *kind,
            (None, Some(401 | 403)) => FailureKind::Key,
            (None, _) if self.has_code(&["FAILED_PRECONDITION"]) && said.contains("billing") => FailureKind::Quota,
            (None, Some(402)) => FailureKind::Quota,
            (None, Some(413)) => FailureKind::InputTooLong,
            (None, Some(408 | 429 | 498 | 500..)) => FailureKind::Transient,
            (None, Some(400 | 422)) if carried_schema && self.blames_schema() => FailureKind::SchemaRejected,
            (None, None)
                if !self.has_code(&[
                    "invalid_request_error",
                    "invalid_prompt",
                    "not_found_error",
                    "model_not_found",
                ]) =>
            {
                FailureKind::Transient
            }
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
            FailureKind::Transient | FailureKind::InputUnsupported | FailureKind::Other => "answered with an error",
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
