//! A client of the API.

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::PATIENCE;

#[derive(Clone)]
pub struct Client {
    pub(super) http: reqwest::Client,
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
