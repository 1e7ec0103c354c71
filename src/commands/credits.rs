use std::io::Write;

use aloi_runtime::Config;
use aloi_store::Store;
use anyhow::{Context, Result};

use crate::Status;

/// Give an account credits, whether or not the server is running
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add credits and print the new balance. An account is unmetered until its first grant
    Add {
        #[arg(long, value_name = "NAME")]
        account: String,
        #[arg(value_name = "N")]
        credits: u64,
    },
}

pub(crate) async fn run(Command::Add { account, credits }: Command, config: &Config) -> Result<Status> {
    let balance = Store::open_existing(&config.database)?.grant(&account, credits).await?;
    let balance = balance
        .with_context(|| format!("there is no account `{account}`; `aloi keys create --account NAME` makes one"))?;
    writeln!(std::io::stdout(), "{balance}")?;
    Ok(Status::Conforms)
}
