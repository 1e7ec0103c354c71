//! The fields of a run, as flags.

use std::path::PathBuf;

use aloi_run::{InvalidField, OutputMode, Settings};
use anyhow::{Result, anyhow};

use crate::input::read_text;

#[derive(clap::Args)]
#[command(next_help_heading = "Run")]
pub(crate) struct RunFlags {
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
    pub fn settings(self) -> Result<Settings> {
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

pub(crate) fn as_usage(InvalidField { field, problem }: InvalidField) -> anyhow::Error {
    match field {
        "input" => anyhow!("there is no text to read; give it as an argument or on standard input"),
        _ => anyhow!("--{} {problem}", field.replace('_', "-")),
    }
}
