//! A real program that listens on a port, for as long as a test needs it.

use std::process::{Child, Command, Stdio};

use crate::server::eventually;

/// Displays as its origin.
pub struct Service {
    process: Child,
    pub port: String,
}

impl Service {
    /// `command` is given a free port, which is also in `PORT`.
    pub async fn start(command: impl FnOnce(&str) -> Command) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let process = command(&port).env("PORT", &port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let service = Self { process, port };
        eventually(async || std::net::TcpStream::connect(format!("127.0.0.1:{}", service.port)).ok()).await;
        service
    }

    pub async fn python(script: &str) -> Self {
        Self::start(|_| {
            let mut command = Command::new("python");
            command.arg(format!("{}/{script}", env!("CARGO_MANIFEST_DIR")));
            command
        })
        .await
    }
}

impl std::fmt::Display for Service {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "http://127.0.0.1:{}", self.port)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
