use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use aloi_run::{ErrorCode, InvalidField, OutputMode, RunError, Settings, Spec};
use aloi_runtime::Catalog;
use aloi_schema::Reason;
use anyhow::{Result, anyhow};

use crate::Status;
use crate::input::{Shape, read_text};

/// Have a model read a text, and print JSON that conforms to a schema
///
/// With no --model, a model runs inside aloi and the text stays on this machine. Its first use downloads 3.4 GB.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("shape").required(true), after_help = "\
Examples:
  aloi extract --schema order.json \"Order CMD-9912 shipped yesterday, for a total of 45000.\"
  aloi extract --schema order.json < email.txt
  OPENAI_API_KEY=… aloi extract --schema order.json --model openai/NAME < email.txt")]
pub(crate) struct Args {
    #[command(flatten)]
    shape: Shape,

    /// PROVIDER/NAME, local/OWNER/REPO or local/FOLDER; `aloi models` lists the providers
    #[arg(long, value_name = "ID")]
    model: Option<String>,

    /// Tried in order if the model before fails or gives nothing that conforms
    #[arg(long, alias = "fallback-model", value_name = "ID,…", value_delimiter = ',')]
    fallback_models: Vec<String>,

    #[command(flatten)]
    run: RunFlags,

    /// The text to read [default: standard input]
    text: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Run")]
struct RunFlags {
    /// What the model should know, beyond the schema
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,

    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "instructions")]
    instructions_file: Option<PathBuf>,

    /// direct: one call. format: the model answers in its own words, then a second call formats that
    #[arg(long, value_name = "MODE", default_value = "direct", value_parser = ["direct", "format"], hide_possible_values = true)]
    output_mode: String,

    /// How many times a reply that does not conform is sent back with its faults (0 to 3)
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_corrections)]
    max_corrections: u32,

    /// Give up after this long, not counting a download
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::default().timeout)]
    timeout: f64,

    /// From 0 to 2 [default: the host's own; 0 on the embedded engine]
    #[arg(long, value_name = "X")]
    temperature: Option<f64>,

    /// The longest reply
    #[arg(long, value_name = "N")]
    max_output_tokens: Option<u32>,
}

impl RunFlags {
    fn settings(self) -> Result<Settings> {
        let from_file = self.instructions_file.map(|path| read_text(Some(&path))).transpose()?;
        let settings = Settings {
            instructions: self.instructions.or(from_file).unwrap_or_default(),
            output_mode: if self.output_mode == "direct" { OutputMode::Direct } else { OutputMode::Format },
            max_corrections: self.max_corrections,
            timeout: self.timeout,
            temperature: self.temperature,
            max_output_tokens: self.max_output_tokens,
            ..Settings::default()
        };
        settings.validate(true).map_err(as_usage)?;
        Ok(settings)
    }
}

fn as_usage(InvalidField { field, problem }: InvalidField) -> anyhow::Error {
    match field {
        "input" => anyhow!("there is no text to read; give it as an argument or on standard input"),
        _ => anyhow!("--{} {problem}", field.replace('_', "-")),
    }
}

pub(crate) fn run(args: Args, catalog: &Catalog) -> Result<Status> {
    let schema = Some(Arc::new(args.shape.schema()?));
    let settings = args.run.settings()?;
    let model = catalog.choose(args.model.as_deref().unwrap_or(catalog.default_model()))?;
    let fallbacks = args.fallback_models.iter().map(|id| catalog.choose(id)).collect::<Result<_, _>>()?;
    let input = args.text.filter(|text| text != "-").map_or_else(|| read_text(None), Ok)?;
    if input.len() < 256 && std::path::Path::new(&input).is_file() {
        eprintln!("aloi: reading the words `{input}`, not that file; for the file, write: aloi extract … < {input}");
    }
    let spec = Spec { fallbacks, ..Spec::new(input, schema, model, settings) };
    spec.validate().map_err(as_usage)?;
    let outcome = crate::block_on(aloi_run::run(&spec, catalog))?;
    if let Some(value) = outcome.json() {
        writeln!(std::io::stdout(), "{}", value.json())?;
    }
    if let Some(error) = outcome.error() {
        eprintln!("aloi: {error}{}", advice(error).map(|advice| format!(" ({advice})")).unwrap_or_default());
        if !outcome.text.is_empty() {
            eprintln!("The model's reply: {}", serde_json::Value::from(outcome.text.as_str()));
        }
    }
    Ok(Status::of(outcome.json().is_some()))
}

fn advice(error: &RunError) -> Option<&'static str> {
    Some(match (error.code, error.reason) {
        (_, Some(Reason::Refusal)) => return None,
        (_, Some(Reason::Truncated)) => "raise --max-output-tokens or, if the model repeats itself, try a larger one",
        (ErrorCode::OutputInvalid, _) => "add --instructions, raise --max-corrections or try a larger model",
        (ErrorCode::OutputSchemaRejected, _) => "simplify the schema or try another --model",
        (ErrorCode::InputTooLong, _) => "split the text or try a --model with a longer context",
        (ErrorCode::RunTimeout, _) => "raise --timeout",
        _ => return None,
    })
}
