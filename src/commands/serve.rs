use std::sync::Arc;

use aloi_runtime::{Catalog, Config, Progress};
use aloi_server::Server;
use anyhow::Result;

use crate::Status;

/// Serve the agents and runs API
///
/// With no configuration it listens on 127.0.0.1:8080, keeps its data in ./aloi.db and serves the embedded model.
/// On an empty database it creates the account `default` and prints its key, once.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Such as 0.0.0.0:8080
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// sqlite://FILE or postgres://USER:PASSWORD@HOST/NAME
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

struct Logged;

impl Progress for Logged {
    fn begin(&self, task: &str, _: u64) {
        tracing::info!("{task}");
    }

    fn advance(&self, _: u64) {}

    fn end(&self) {}
}

pub(crate) fn run(args: Args, config: Config) -> Result<Status> {
    let (listen, database) = (args.listen.unwrap_or(config.listen), args.database.unwrap_or(config.database));
    aloi_server::start_logs(&config.log_level)?;
    let catalog = Catalog::new(Config { listen, database, ..config }, Arc::new(Logged))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(async {
        let (stop, server) = (stop_signal()?, Server::bind(catalog).await?);
        if let Some(key) = server.store().create_first_key().await? {
            tracing::info!("created the account `default`; its key is on standard output, and is shown only this once");
            println!("{key}");
        }
        tracing::info!("listening on http://{}", server.address()?);
        server.serve(stop).await
    });
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    served.map(|()| Status::Conforms)
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
