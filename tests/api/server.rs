//! A real `aloi serve` in a folder of its own, and a client for it.

#![allow(dead_code)]

#[path = "client.rs"]
mod client;

use std::fs::File;
use std::process::Child;
use std::time::{Duration, Instant};

use aloi_fake_host::{Answer, FakeHost, Received};
pub use client::*;
use serde_json::{Value, json};

use crate::support::{Folder, ORDER, ORDER_SCHEMA, SENTENCE};

pub const ANSWER: &str = "La commande CMD-9912 est expédiée, pour un total de 45000.";
/// A kind of host for each protocol.
pub const KINDS: [&str; 4] = ["openai-chat", "openai", "anthropic", "gemini"];
/// For the tests of what only SQLite has: its files and its one server. With `ALOI_TEST_POSTGRES`, the others use that.
pub const ON_SQLITE: &str = "database = 'sqlite://aloi.db'";
pub const FOREVER: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(60);

pub fn schema() -> Value {
    serde_json::from_str(ORDER_SCHEMA).unwrap()
}

/// A request for a run of the order schema, with these fields on top.
pub fn order(fields: Value) -> Value {
    let mut body = json!({"input": SENTENCE, "output_schema": schema()});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    body
}

pub fn obliging(request: &Received) -> Answer {
    Answer::text(if request.schema().is_some() { ORDER } else { ANSWER })
}

pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        match probe().await {
            Some(value) => return value,
            None => assert!(started.elapsed() < PATIENCE, "it never happened"),
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// The URL of a new database, on the PostgreSQL server that the usual `PG…` variables name.
pub fn new_postgres() -> String {
    let (name, variable) = (format!("test_{}", fastrand::u64(..)), |name| std::env::var(name).unwrap());
    assert!(std::process::Command::new("createdb").arg(&name).status().unwrap().success());
    format!(
        "postgres://{}:{}@{}:{}/{name}",
        variable("PGUSER"),
        variable("PGPASSWORD"),
        variable("PGHOST"),
        variable("PGPORT")
    )
}

pub struct Server {
    pub folder: Folder,
    pub client: Client,
    process: Child,
}

impl Server {
    pub async fn on(host: &FakeHost) -> Self {
        Self::configured(host, "", "").await
    }

    /// `top` goes at the top of the configuration, and `provider` in the section of the provider `acme`.
    pub async fn configured(host: &FakeHost, top: &str, provider: &str) -> Self {
        Self::of_kind("openai-chat", host, top, provider).await
    }

    pub async fn of_kind(kind: &str, host: &FakeHost, top: &str, provider: &str) -> Self {
        let folder = Folder::new().variable("ACME_KEY", "sk-host-secret");
        let config = format!(
            "{top}\ndefault_model = 'acme/m1'\noutbound.allow = ['127.0.0.1/32']
            [providers.acme]\nkind = '{kind}'\nbase_url = '{}'\napi_key_env = 'ACME_KEY'\n{provider}
            [models.'acme/dear']\ninput_price = 1500000\noutput_price = 2000001
            pdf = true\nimages = true
            [models.'acme/plain']\nstructured_output = false",
            host.base_url()
        );
        let database =
            (!top.contains("database") && std::env::var_os("ALOI_TEST_POSTGRES").is_some()).then(new_postgres);
        folder.write(
            "aloi.toml",
            database.map(|url| format!("database = '{url}'\nlease = 3\n")).unwrap_or_default() + &config,
        );
        Self::in_folder(folder).await
    }

    pub async fn in_folder(folder: Folder) -> Self {
        let (process, origin) = launch(&folder, "").await;
        let key = std::fs::read_to_string(folder.path("stdout")).unwrap().trim().to_owned();
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        Self { folder, client: Client { http, origin, key }, process }
    }

    /// Another node on the same database.
    pub async fn sibling(&self) -> Self {
        let folder = Folder::new().variable("ACME_KEY", "sk-host-secret");
        folder.write("aloi.toml", std::fs::read(self.folder.path("aloi.toml")).unwrap());
        let mut sibling = Self::in_folder(folder).await;
        sibling.client.key.clone_from(&self.key);
        sibling
    }

    pub fn signal(&self, name: &str) {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.pid())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Gives the exit status.
    pub async fn terminate(&mut self) -> Option<i32> {
        self.signal("TERM");
        eventually(async || self.process.try_wait().unwrap()).await.code()
    }

    pub async fn restart(&mut self) {
        self.restart_after("").await;
    }

    /// `commands` are run by the shell that becomes the server.
    pub async fn restart_after(&mut self, commands: &str) {
        self.kill();
        (self.process, self.client.origin) = launch(&self.folder, commands).await;
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path("log")).unwrap()
    }

    pub fn account(&self, name: &str) -> Client {
        Client {
            key: self.folder.run(&["keys", "create", "--account", name]).stdout.trim().to_owned(),
            ..self.client.clone()
        }
    }

    pub fn grant(&self, credits: u64) {
        assert_eq!(self.folder.run(&["credits", "add", "--account", "default", &credits.to_string()]).status, 0);
    }
}

async fn launch(folder: &Folder, commands: &str) -> (Child, String) {
    let file = |name| File::create(folder.path(name)).unwrap();
    let script = format!("{commands}\nexec \"$0\" serve --listen 127.0.0.1:0");
    let mut command = folder.command("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_aloi")]).stdout(file("stdout")).stderr(file("log"));
    let mut process = command.spawn().unwrap();
    let origin = eventually(async || {
        let log = std::fs::read_to_string(folder.path("log")).unwrap();
        assert!(process.try_wait().unwrap().is_none(), "{log}");
        Some(log.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
    });
    let origin = origin.await;
    (process, origin)
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub fn file_part(name: &str, bytes: &[u8]) -> Value {
    json!({"type": "file", "name": name, "data": base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)})
}

pub const PDF: &[u8] = include_bytes!("../documents/chromium.pdf");
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0";

/// A tool named `lookup`, which takes an `id`.
pub fn lookup(service: &FakeHost) -> Value {
    let parameters = json!({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]});
    json!({"type": "http", "name": "lookup", "description": "Finds an order.", "parameters": parameters, "url": service.origin()})
}

/// A turn that looks these ids up.
pub fn looking_up(ids: &[&str]) -> Answer {
    ids.iter().fold(Answer::text("Let me look."), |answer, id| answer.call("lookup", json!({"id": id})))
}
