//! The agents and runs API: routes, events, workers and webhooks.

mod cluster;
mod http;
mod input;
mod node;
mod profile;
mod routes;
mod telemetry;
mod work;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use aloi_runtime::Catalog;
use aloi_store::{ServerLock, Store};
use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;

use node::Node;
pub use telemetry::start_logs;

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;
/// For the last answers and writes, once work has stopped.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Server {
    node: Arc<Node>,
    listener: TcpListener,
    _lock: Option<ServerLock>,
}

impl Server {
    /// Takes the address and the database. Nothing is served yet.
    pub async fn bind(catalog: Catalog) -> Result<Self> {
        // Each listener and each call to a host is an open file, and the usual limit is a thousand.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let address = &catalog.config().listen;
        let listener = listen(address).await.with_context(|| format!("cannot listen on {address} (set `listen`)"))?;
        let store = Store::open(&catalog.config().database)?;
        let lock = store.join(Duration::from_secs(catalog.config().lease.get().into())).await?;
        for error in catalog.listed().filter_map(|id| catalog.choose(id).err()) {
            tracing::warn!(%error, "a configured model cannot be used");
        }
        Ok(Self { node: Arc::new(Node::new(store, catalog)?), listener, _lock: lock })
    }

    pub fn store(&self) -> &Store {
        &self.node.store
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Serves until `stop`, then lets the runs in hand end. Those that outlast the grace period go back in line.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<()> {
        let node = &self.node;
        let listener = self.listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let serving = axum::serve(listener, routes::router(node)?.into_make_service());
        let serving =
            tokio::spawn(serving.with_graceful_shutdown(node.stopping.clone().cancelled_owned()).into_future());
        work::start(node);
        cluster::start(node);
        stop.await;
        tracing::info!("stopping");
        node.stopping.cancel();
        node.tasks.close();
        let _ = timeout(Duration::from_secs(node.catalog.config().shutdown_grace.into()), node.tasks.wait()).await;
        node.stopped.cancel();
        let _ = timeout(LAST_WORDS, async { tokio::join!(serving, node.tasks.wait()) }).await;
        if node.store.is_shared() {
            let _ = timeout(LAST_WORDS, node.store.renew_lease(Duration::ZERO)).await;
        }
        Ok(())
    }
}

async fn listen(address: &str) -> Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.next().context("it names no address")?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let two servers share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}
