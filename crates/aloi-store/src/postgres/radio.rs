//! Messages between nodes, by `LISTEN` and `NOTIFY`. They give speed, and may be lost.

use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_postgres::{AsyncMessage, Client};

use super::{Address, silent};
use crate::Result;

const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Radio {
    client: Client,
    heard: UnboundedReceiver<String>,
}

impl Radio {
    /// PostgreSQL refuses a longer message.
    pub const MAX_BYTES: usize = 7999;

    pub(crate) async fn open(address: &Address) -> Result<Self> {
        let ((client, mut socket), (sender, heard)) = (address.connect().await?, unbounded_channel());
        tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    let _ = sender.send(notification.payload().to_owned());
                }
            }
        });
        client.batch_execute("SET synchronous_commit = off; LISTEN aloi").await?;
        Ok(Self { client, heard })
    }

    /// Every node hears them, in order, this one too.
    pub async fn say(&self, messages: &[String]) -> Result<()> {
        let statement = "SELECT pg_notify('aloi', message) FROM unnest($1) AS message";
        let parameters = [(&messages as _, tokio_postgres::types::Type::TEXT_ARRAY)];
        Ok(tokio::time::timeout(TIMEOUT, self.client.execute_typed(statement, &parameters))
            .await
            .map_err(|_| silent())?
            .map(drop)?)
    }

    /// `None` once the connection is lost.
    pub async fn hear(&mut self) -> Option<String> {
        self.heard.recv().await
    }
}
