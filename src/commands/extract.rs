use std::io::Write;
use std::sync::Arc;

use aloi_run::{ErrorCode, RunError, Settings, Spec};
use aloi_runtime::Catalog;
use aloi_schema::Reason;
use anyhow::Result;

use super::bulk::Bulk;
use crate::Status;
use crate::input::{Shape, read_text};
use crate::run_flags::{RunFlags, as_usage};

/// Have a model read a text, and print JSON that conforms to a schema
///
/// With no --model, a model runs inside aloi and the text stays on this machine. Its first use downloads 3.4 GB.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("shape").required(true), after_help = "\
Examples:
  aloi extract --schema order.json \"Order CMD-9912 shipped yesterday, for a total of 45000.\"
  aloi extract --schema order.json < email.txt
  aloi extract --schema order.json --input emails.csv --column body --output orders.xlsx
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

    /// Also say where each value stands in the source; prints {"json", "evidence"}
    #[arg(long)]
    evidence: bool,

    /// The text to read [default: standard input]
    #[arg(conflicts_with = "input")]
    text: Option<String>,

    #[command(flatten)]
    run: RunFlags,

    #[command(flatten)]
    bulk: Bulk,
}

pub(crate) fn run(args: Args, catalog: &Catalog) -> Result<Status> {
    let schema = Some(Arc::new(args.shape.schema()?));
    let settings = Settings { evidence: args.evidence, ..args.run.settings()? };
    let model = catalog.choose(args.model.as_deref().unwrap_or(catalog.default_model()))?;
    let fallbacks = args.fallback_models.iter().map(|id| catalog.choose(id)).collect::<Result<_, _>>()?;
    let spec = Spec { fallbacks, ..Spec::new(Default::default(), schema, model, settings) };
    if args.bulk.is_asked() {
        return args.bulk.run(spec, catalog);
    }
    let input = args.text.filter(|text| text != "-").map_or_else(|| read_text(None), Ok)?;
    if input.len() < 256 && std::path::Path::new(&input).is_file() {
        eprintln!("aloi: reading the words `{input}`, not that file; for the file, write: --input {input}");
    }
    let spec = Spec { input: input.into(), ..spec };
    spec.validate().map_err(as_usage)?;
    let outcome = crate::block_on(aloi_run::run(&spec, catalog))?;
    if let Some(value) = outcome.json() {
        match &outcome.evidence {
            Some(evidence) => writeln!(
                std::io::stdout(),
                r#"{{"json":{},"evidence":{}}}"#,
                value.json(),
                serde_json::to_string(evidence)?
            )?,
            None => writeln!(std::io::stdout(), "{}", value.json())?,
        }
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
