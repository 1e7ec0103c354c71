//! The `aloi` command line. Results go to standard output, and everything else to standard error.

mod commands;
mod input;
mod progress;
mod run_flags;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;

use aloi_runtime::{Catalog, Config};
use anyhow::Result;
use clap::{Parser, Subcommand};
use commands::{check, credits, db, eval, extract, keys, models, schema, serve};
pub use progress::Bar;

/// Text and a JSON Schema in; conforming JSON out, or a precise error.
#[derive(Parser)]
#[command(
    name = "aloi",
    version,
    max_term_width = 100,
    after_help = "\
Start here (no key needed: the default model runs on this machine):
  aloi extract --schema order.json \"Order CMD-9912 shipped yesterday, for a total of 45000.\"

Exit status: 0 everything conforms, 1 something does not, 2 bad usage or a refused schema."
)]
struct Cli {
    /// Read this configuration instead of ./aloi.toml
    #[arg(long, global = true, value_name = "FILE", env = "ALOI_CONFIG", display_order = 900)]
    config: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Extract(extract::Args),
    Check(check::Args),
    Eval(eval::Args),
    Schema(schema::Args),
    Models(models::Args),
    Serve(serve::Args),
    #[command(subcommand)]
    Keys(keys::Command),
    #[command(subcommand)]
    Credits(credits::Command),
    #[command(subcommand)]
    Db(db::Command),
    #[command(name = aloi_source::pdf::COMMAND, hide = true)]
    ReadPdf,
}

/// The exit status of a command that ran.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Conforms = 0,
    Fails = 1,
    BadUsage = 2,
}

impl Status {
    fn of(conforms: bool) -> Self {
        if conforms { Self::Conforms } else { Self::Fails }
    }
}

/// Runs the command line and gives its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { config, command } = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let config = || Ok(Config::load(config.as_deref())?);
    let catalog = || Ok(Catalog::new(config()?, Arc::new(Bar::default()))?);
    let result: Result<Status> = match command {
        Command::ReadPdf => aloi_source::pdf::serve().map(|()| Status::Conforms).map_err(Into::into),
        Command::Db(command) => db::run(command),
        Command::Check(args) => check::run(&args),
        Command::Extract(args) => catalog().and_then(|catalog| extract::run(args, &catalog)),
        Command::Eval(args) => catalog().and_then(|catalog| eval::run(args, &catalog)),
        Command::Schema(args) => catalog().and_then(|catalog| schema::run(&args, &catalog)),
        Command::Models(args) => catalog().and_then(|catalog| models::run(&args, &catalog)),
        Command::Serve(args) => config().and_then(|config| serve::run(args, config)),
        Command::Keys(command) => config().and_then(|config| block_on(keys::run(command, &config))?),
        Command::Credits(command) => config().and_then(|config| block_on(credits::run(command, &config))?),
    };
    result.unwrap_or_else(|error| {
        // A reader that has seen enough, such as `head`, needs no message.
        if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) {
            eprintln!("aloi: {error:#}");
        }
        Status::BadUsage
    }) as u8
}

/// Returns as soon as `work` does, whatever it left running.
fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(result)
}

fn print_json(output: &mut impl Write, value: &impl serde::Serialize) -> std::io::Result<()> {
    serde_json::to_writer(&mut *output, value)?;
    writeln!(output)
}
