use std::io::Write;
use std::path::PathBuf;

use aloi_runtime::Catalog;
use aloi_schema::Mode;
use anyhow::Result;

use crate::Status;
use crate::input::read_schema;

/// Print the schema that a host would be sent, and say what was rewritten
///
/// Replies are mapped back and validated against your own schema, whatever the host was sent.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  aloi schema order.json --for anthropic")]
pub(crate) struct Args {
    file: PathBuf,

    /// A kind of host such as openai, anthropic or gemini; or a provider or model id
    #[arg(long = "for", value_name = "KIND")]
    kind: String,
}

pub(crate) fn run(args: &Args, catalog: &Catalog) -> Result<Status> {
    let schema = read_schema(&args.file)?;
    let rewrite = schema.rewritten(catalog.dialect(&args.kind)?);
    let sent = aloi_schema::parse_value(rewrite.schema.as_ref().map_or(schema.shown().1, |sent| sent.get()))?;
    writeln!(std::io::stdout(), "{sent:#}")?;
    let how = match rewrite.mode {
        Mode::Strict => "strict: the host holds the model to this schema",
        Mode::Hint => "non-strict: the host takes this schema as a hint",
        Mode::Json => "JSON mode: the schema goes in the prompt alone",
        Mode::Prompt => "prompt only: the schema goes in the prompt alone",
    };
    eprintln!("{how}");
    // A property's name may hold anything.
    rewrite.notes.iter().for_each(|note| eprintln!("- {}", note.replace(char::is_control, " ")));
    Ok(Status::Conforms)
}
