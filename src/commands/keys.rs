use std::io::Write;

use aloi_runtime::Config;
use aloi_store::Store;
use anyhow::{Result, ensure};

use crate::Status;

/// Create, list and revoke the server's keys, whether or not it is running
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new key, creating its account if need be. It is shown only this once
    Create {
        #[arg(long, value_name = "NAME")]
        account: String,
    },
    /// List the keys, each with its id and first characters
    List,
    /// Refuse a key from now on
    Revoke {
        /// The key, or its id from `aloi keys list`
        key: String,
    },
}

pub(crate) async fn run(command: Command, config: &Config) -> Result<Status> {
    let mut output = std::io::stdout();
    match command {
        Command::Create { account } => {
            let store = Store::open(&config.database)?;
            if store.keys().await?.is_empty() {
                eprintln!("This is the first key of {}.", store.name());
            }
            writeln!(output, "{}", store.create_key(&account).await?)?
        }
        Command::List => {
            let keys = Store::open_existing(&config.database)?.keys().await?;
            writeln!(output, "{:30}  {:10}  {:24}  {:7}  ACCOUNT", "ID", "KEY", "CREATED", "STATE")?;
            for key in keys {
                let state = if key.revoked_at.is_some() { "revoked" } else { "active" };
                writeln!(output, "{}  {}…  {}  {state:7}  {}", key.id, key.hint, key.created_at, key.account)?;
            }
        }
        Command::Revoke { key } => {
            let found = Store::open_existing(&config.database)?.revoke_key(key.trim()).await?;
            ensure!(found, "there is no such key; `aloi keys list` shows their ids");
            eprintln!("The key is revoked.");
        }
    }
    Ok(Status::Conforms)
}
