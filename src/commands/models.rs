use std::io::Write;

use aloi_runtime::Catalog;
use anyhow::Result;

use crate::{Status, print_json};

/// List the configured models, and the hosts that need only a key
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object for each model
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, catalog: &Catalog) -> Result<Status> {
    let mut output = std::io::stdout().lock();
    let models: Vec<_> = catalog.listed().map(|id| catalog.info(id)).collect();
    if args.json {
        models.iter().try_for_each(|model| print_json(&mut output, model))?;
        return Ok(Status::Conforms);
    }
    let width = models.iter().map(|model| model.id.chars().count()).max().unwrap_or(0);
    writeln!(output, "{:width$}  STRUCTURED  INPUT PRICE  OUTPUT PRICE", "MODEL")?;
    for model in &models {
        let structured = if model.structured_output { "yes" } else { "no" };
        let mark = if model.id == catalog.default_model() { "  (default)" } else { "" };
        writeln!(
            output,
            "{:width$}  {structured:10}  {:11}  {:12}{mark}",
            model.id, model.input_price, model.output_price
        )?;
    }
    eprintln!("\nPrices are credits for a million tokens. --model also takes, with no configuration:");
    eprintln!("  {:18}any Llama, SmolLM2, Mistral or Qwen model on Hugging Face", "local/OWNER/REPO");
    for preset in Catalog::presets() {
        let is_set = |variable: &&&str| std::env::var_os(variable).is_some_and(|key| !key.is_empty());
        let state = match (preset.api_key_env.iter().find(is_set), preset.api_key_env.first()) {
            (Some(variable), _) => format!("{variable} is set"),
            (None, Some(variable)) => format!("needs {variable}"),
            (None, None) => format!("a server at {}", preset.base_url.unwrap_or_default()),
        };
        let place = preset.base_url_env.map(|variable| format!("; reads {variable}")).unwrap_or_default();
        eprintln!("  {:18}{state}{place}", format!("{}/NAME", preset.kind));
    }
    Ok(Status::Conforms)
}
