//! What differs between hosts, as data.

#[derive(Debug, PartialEq, Eq)]
pub struct Preset {
    pub kind: &'static str,
    /// `None` where each installation has its own.
    pub base_url: Option<&'static str>,
    /// The variable that the host's own tools read. A host that has one needs a key.
    pub api_key_env: Option<&'static str>,
    /// The field that limits output tokens. Hosts refuse or ignore the other name.
    pub(crate) cap_field: &'static str,
    /// Whether the host takes `stream_options`. Those that do not send usage unasked.
    pub(crate) stream_options: bool,
}

const CHAT: Preset = Preset {
    kind: "openai-chat",
    base_url: None,
    api_key_env: None,
    cap_field: "max_completion_tokens",
    stream_options: true,
};

pub const PRESETS: &[Preset] = &[
    CHAT,
    Preset { kind: "openai", base_url: Some("https://api.openai.com/v1"), api_key_env: Some("OPENAI_API_KEY"), ..CHAT },
    Preset {
        kind: "mistral",
        base_url: Some("https://api.mistral.ai/v1"),
        api_key_env: Some("MISTRAL_API_KEY"),
        cap_field: "max_tokens",
        stream_options: false,
    },
    Preset {
        kind: "groq",
        base_url: Some("https://api.groq.com/openai/v1"),
        api_key_env: Some("GROQ_API_KEY"),
        ..CHAT
    },
    Preset { kind: "ollama", base_url: Some("http://localhost:11434/v1"), cap_field: "max_tokens", ..CHAT },
];

impl Preset {
    pub fn named(kind: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.kind == kind)
    }
}
