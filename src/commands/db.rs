use anyhow::Result;

use crate::Status;

/// Move the server's data to another database
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Copy everything into an empty database, keys included. Stop the server first
    Copy {
        /// Such as sqlite://aloi.db
        #[arg(long, value_name = "URL")]
        from: String,
        /// Such as postgres://USER:PASSWORD@HOST/NAME
        #[arg(long, value_name = "URL")]
        to: String,
    },
}

pub(crate) fn run(Command::Copy { from, to }: Command) -> Result<Status> {
    eprintln!("Copied {} rows. Set `database` to the new URL, and start the server.", aloi_store::copy(&from, &to)?);
    Ok(Status::Conforms)
}
