//! What differs between hosts, as data.

use aloi_schema::Dialect;

use crate::protocol::Protocol;
use crate::{chat, gemini, messages, responses};

#[derive(Debug)]
pub struct Preset {
    pub kind: &'static str,
    /// `None` where each installation has its own.
    pub base_url: Option<&'static str>,
    /// The variable in which the host's own tools look for a base URL that has no default.
    pub base_url_env: Option<&'static str>,
    /// The variables that the host's own tools read, in order. A host that has any needs a key.
    pub api_key_env: &'static [&'static str],
    /// What the host's own SDK puts after its base URL.
    pub(crate) version_path: &'static str,
    /// The header that carries the key alone. With none, it is a bearer token.
    pub(crate) key_header: Option<&'static str>,
    pub(crate) protocol: &'static Protocol,
    dialect: Dialect,
    /// For a router, the dialects of the models whose names start so.
    upstreams: &'static [(&'static str, Dialect)],
    pub(crate) chat: ChatQuirks,
}

#[derive(Debug)]
pub(crate) struct ChatQuirks {
    /// The limit on output has its older name. Hosts refuse or ignore the name that is not theirs.
    pub max_tokens: bool,
    /// Whether the host takes `stream_options`. Those that do not send usage unasked.
    pub stream_options: bool,
    /// The host routes to others, and drops what they lack unless it is told not to.
    pub routes: bool,
    /// A turn that called tools must come back with its reasoning, if only an empty one.
    pub needs_reasoning: bool,
    /// A PDF is a `document_url` part.
    pub document_url: bool,
}

const CHAT: Preset = Preset {
    kind: "openai-chat",
    base_url: None,
    base_url_env: None,
    api_key_env: &[],
    version_path: "",
    key_header: None,
    protocol: &chat::PROTOCOL,
    dialect: Dialect::OpenAi,
    upstreams: &[],
    chat: ChatQuirks {
        max_tokens: false,
        stream_options: true,
        routes: false,
        needs_reasoning: false,
        document_url: false,
    },
};

const IMITATOR: Preset = Preset { version_path: "/v1", chat: ChatQuirks { max_tokens: true, ..CHAT.chat }, ..CHAT };

pub const PRESETS: &[Preset] = &[
    CHAT,
    Preset {
        kind: "openai",
        base_url: Some("https://api.openai.com/v1"),
        api_key_env: &["OPENAI_API_KEY"],
        protocol: &responses::PROTOCOL,
        ..CHAT
    },
    Preset {
        kind: "azure",
        base_url_env: Some("AZURE_OPENAI_ENDPOINT"),
        api_key_env: &["AZURE_OPENAI_API_KEY"],
        version_path: "/openai/v1",
        key_header: Some("api-key"),
        protocol: &responses::PROTOCOL,
        dialect: Dialect::Azure,
        ..CHAT
    },
    Preset {
        kind: "anthropic",
        base_url: Some("https://api.anthropic.com"),
        api_key_env: &["ANTHROPIC_API_KEY"],
        version_path: "/v1",
        key_header: Some("x-api-key"),
        protocol: &messages::PROTOCOL,
        dialect: Dialect::Anthropic,
        ..CHAT
    },
    Preset {
        kind: "gemini",
        base_url: Some("https://generativelanguage.googleapis.com"),
        api_key_env: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        version_path: "/v1beta",
        key_header: Some("x-goog-api-key"),
        protocol: &gemini::PROTOCOL,
        dialect: Dialect::Gemini,
        ..CHAT
    },
    Preset {
        kind: "mistral",
        base_url: Some("https://api.mistral.ai"),
        api_key_env: &["MISTRAL_API_KEY"],
        dialect: Dialect::Mistral,
        chat: ChatQuirks { stream_options: false, document_url: true, ..IMITATOR.chat },
        ..IMITATOR
    },
    Preset {
        kind: "groq",
        base_url: Some("https://api.groq.com"),
        api_key_env: &["GROQ_API_KEY"],
        version_path: "/openai/v1",
        dialect: Dialect::Groq,
        ..CHAT
    },
    Preset {
        kind: "deepseek",
        base_url: Some("https://api.deepseek.com"),
        api_key_env: &["DEEPSEEK_API_KEY"],
        version_path: "",
        dialect: Dialect::JsonOnly,
        chat: ChatQuirks { needs_reasoning: true, ..IMITATOR.chat },
        ..IMITATOR
    },
    Preset {
        kind: "openrouter",
        base_url: Some("https://openrouter.ai/api/v1"),
        api_key_env: &["OPENROUTER_API_KEY"],
        upstreams: &[
            ("anthropic/", Dialect::Anthropic),
            ("google/gemini", Dialect::Gemini),
            ("mistralai/", Dialect::Mistral),
        ],
        chat: ChatQuirks { routes: true, ..IMITATOR.chat },
        ..CHAT
    },
    Preset { kind: "ollama", base_url: Some("http://localhost:11434"), dialect: Dialect::LlamaCpp, ..IMITATOR },
    Preset { kind: "vllm", base_url: Some("http://localhost:8000"), dialect: Dialect::Vllm, ..IMITATOR },
    Preset { kind: "llamacpp", base_url: Some("http://localhost:8080"), dialect: Dialect::LlamaCpp, ..IMITATOR },
];

impl Preset {
    pub fn named(kind: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.kind == kind)
    }

    pub fn dialect(&self, model: &str) -> Dialect {
        self.upstreams
            .iter()
            .find(|(prefix, _)| model.starts_with(prefix))
            .map_or(self.dialect, |(_, dialect)| *dialect)
    }
}
