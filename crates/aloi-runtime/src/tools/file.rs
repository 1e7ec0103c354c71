//! `create_file`.

use aloi_run::Artifact;
use aloi_schema::Conforming;

pub(super) const DECLARATION: (&str, &str, &str) = (
    "create_file",
    "Attaches a text file to your answer.",
    r#"{"type": "object", "required": ["name", "content"], "additionalProperties": false, "properties": {
        "name": {"type": "string", "minLength": 1, "maxLength": 200, "description": "With its extension, such as report.csv."},
        "content": {"type": "string"}}}"#,
);

#[derive(serde::Deserialize)]
struct File {
    name: String,
    content: String,
}

pub(super) fn create(arguments: &Conforming) -> Result<Artifact, String> {
    let File { name, content } = serde_json::from_str(arguments.json()).map_err(|error| error.to_string())?;
    Ok(artifact(&name, content, false))
}

/// Clients save a file under its name, so the name is never a path, and never hides its extension.
pub(super) fn artifact(name: &str, content: String, is_chart: bool) -> Artifact {
    let is_unsafe = |c: char| {
        c.is_control() || r#"/\:*?"<>|"#.contains(c) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let name = name.replace(is_unsafe, "_").replace("..", "_");
    let name = Some(name.trim_matches(['.', ' '])).filter(|name| !name.is_empty()).unwrap_or("file");
    Artifact {
        id: format!("file_{}", ulid::Ulid::generate()).to_lowercase(),
        name: name.to_owned(),
        media_type: mime_guess::from_path(name).first_raw().unwrap_or("text/plain").to_owned(),
        size: content.len() as u64,
        is_chart,
        content: content.into_bytes(),
    }
}
