//! A real `aloi serve` in a folder of its own, and a client for it.

#![allow(dead_code)]

use std::fs::File;
use std::process::Child;
use std::time::{Duration, Instant};

use aloi_fake_host::{Answer, FakeHost, Received};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::{Folder, ORDER, ORDER_SCHEMA, SENTENCE};

pub const ANSWER: &str = "La commande CMD-9912 est expédiée, pour un total de 45000.";
/// A kind of host for each protocol.
pub const KINDS: [&str; 4] = ["openai-chat", "openai", "anthropic", "gemini"];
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
            [models.'acme/plain']\nstructured_output = false",
            host.base_url()
        );
        folder.write("aloi.toml", config);
        Self::in_folder(folder).await
    }

    pub async fn in_folder(folder: Folder) -> Self {
        let (process, origin) = launch(&folder, "").await;
        let key = std::fs::read_to_string(folder.path("stdout")).unwrap().trim().to_owned();
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        Self { folder, client: Client { http, origin, key }, process }
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Gives the exit status.
    pub async fn terminate(&mut self) -> Option<i32> {
        assert!(
            std::process::Command::new("sh").args(["-c", &format!("kill {}", self.pid())]).status().unwrap().success()
        );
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

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub origin: String,
    pub key: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    pub fn json(&self) -> Value {
        aloi_schema::parse_value(&self.text).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn data(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json()["data"].take()
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, param: impl Into<Value>) {
        let error = &self.json()["error"];
        assert_eq!(
            (self.status, error["code"].as_str(), error.get("param")),
            (status, Some(code), Some(&param.into())),
            "{error}"
        );
        assert!(error["message"].is_string());
    }
}

/// The path of a run, a batch or an agent, or of something below it.
pub fn path(object: &Value, rest: &str) -> String {
    let id = object["id"].as_str().unwrap();
    format!(
        "/v1/{}/{id}{rest}",
        [("run_", "runs"), ("bat_", "batches")]
            .iter()
            .find(|(prefix, _)| id.starts_with(prefix))
            .map_or("agents", |(_, route)| route)
    )
}

impl Client {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.origin)).bearer_auth(&self.key).timeout(PATIENCE)
    }

    pub async fn send(&self, method: Method, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(method, path).body(body.to_string())).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send(Method::POST, path, body).await
    }

    pub async fn start(&self, body: Value) -> Value {
        self.post("/v1/runs", body).await.data(202)
    }

    pub async fn run(&self, body: Value) -> Value {
        self.post("/v1/runs?wait=60", body).await.data(200)
    }

    pub async fn ended(&self, run: &Value) -> Value {
        self.get(&path(run, "?wait=60")).await.data(200)
    }

    pub async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await.data(200).as_array().unwrap().clone()
    }

    pub async fn all_pages(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = self.get(&format!("{path}&cursor={after}")).await.json();
            items.extend(page["data"].as_array().unwrap().clone());
            cursor = page["next_cursor"].as_str().map(String::from);
        }
        items
    }

    pub async fn listen(&self, run: &Value, last_event: Option<&str>) -> Listener {
        let request =
            self.request(Method::GET, &path(run, "/events")).header("last-event-id", last_event.unwrap_or_default());
        Listener { response: request.send().await.unwrap().error_for_status().unwrap(), unread: Vec::new() }
    }
}

pub struct Listener {
    response: reqwest::Response,
    unread: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub data: String,
}

impl Listener {
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let frame = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| frame.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
            if let Some(name) = field("event: ") {
                return Some(Event { name, id: field("id: ").unwrap(), data: field("data: ").unwrap() });
            }
        }
    }

    pub async fn rest(mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}

/// The text that a listener shows after these events.
pub fn text_of(events: &[Event]) -> String {
    let kept = events.rsplit(|event| event.name == "text.reset").next().unwrap();
    let delta =
        |event: &Event| serde_json::from_str::<Value>(&event.data).unwrap()["text"].as_str().unwrap().to_owned();
    kept.iter().filter(|event| event.name == "text.delta").map(delta).collect()
}

/// A tool named `lookup`, which takes an `id`.
pub fn lookup(service: &FakeHost) -> Value {
    let parameters = json!({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]});
    json!({"type": "http", "name": "lookup", "description": "Finds an order.", "parameters": parameters, "url": service.origin()})
}

/// A turn that looks these ids up.
pub fn looking_up(ids: &[&str]) -> Answer {
    ids.iter().fold(Answer::text("Let me look."), |answer, id| answer.call("lookup", json!({"id": id})))
}
