//! The files and standard input that commands read.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use aloi_runtime::decode_text;
use aloi_schema::{Fields, Schema, parse_value};
use anyhow::{Context, Result, anyhow};

/// The shape that the output must have.
#[derive(clap::Args)]
pub(crate) struct Shape {
    /// A JSON Schema whose root has "type": "object"
    #[arg(long, value_name = "FILE", group = "shape")]
    pub schema: Option<PathBuf>,

    /// A list of fields, such as {"nom": {"type": "str", "obligatoire": true}}
    #[arg(long, value_name = "FILE", group = "shape")]
    pub fields: Option<PathBuf>,
}

impl Shape {
    pub fn schema(&self) -> Result<Schema> {
        match (&self.schema, &self.fields) {
            (Some(path), _) => read_schema(path),
            (None, Some(path)) => Ok(read_fields(path)?.to_schema()?),
            (None, None) => Err(anyhow!("name a schema with --schema FILE")),
        }
    }
}

pub(crate) fn read_schema(path: &Path) -> Result<Schema> {
    let text = read_text(Some(path))?;
    Schema::from_text(&text).map_err(|error| {
        let is_field_list =
            parse_value(&text).is_ok_and(|value| value != serde_json::json!({}) && Fields::from_value(&value).is_ok());
        let hint = if is_field_list { " (this looks like a list of fields: use --fields)" } else { "" };
        anyhow!("the schema in {} is refused {error}{hint}", path.display())
    })
}

pub(crate) fn read_fields(path: &Path) -> Result<Fields> {
    let text = read_text(Some(path))?;
    let parse = || Ok::<_, anyhow::Error>(Fields::from_value(&parse_value(&text)?)?);
    parse().with_context(|| format!("the field list in {} is refused", path.display()))
}

/// Reads a file, or standard input for `None` or `-`.
pub(crate) fn read_text(path: Option<&Path>) -> Result<String> {
    if let Some(path) = path.filter(|path| *path != "-") {
        return aloi_runtime::read_text(path).with_context(|| format!("cannot read {}", path.display()));
    }
    if std::io::stdin().is_terminal() {
        eprintln!("Reading standard input; end it with Ctrl-D.");
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).and_then(|_| decode_text(&bytes)).context("cannot read standard input")
}
