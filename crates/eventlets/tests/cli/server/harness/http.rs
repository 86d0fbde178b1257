//! Requests to a server.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request, Response};
use ureq::{Agent, Body};

use super::{eventually, patience};

/// For a path segment or a value in a query.
pub fn encoded(text: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") }
    };
    text.bytes().map(encode).collect()
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    /// The body, or `null` if it is not JSON.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    #[track_caller]
    pub fn is_problem(&self, status: u16, detail: &str) {
        let problem = self.is(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert!(problem["status"] == status && problem["type"].is_string() && problem["title"].is_string());
        assert!(problem["detail"].as_str().unwrap().contains(detail), "{detail:?} is not in {problem}");
    }
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    agent: Agent,
    headers: Vec<(String, String)>,
}

impl Api {
    pub fn new(url: &str) -> Self {
        let config =
            Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(patience()));
        Self { url: url.to_owned(), agent: config.build().into(), headers: Vec::new() }
    }

    /// The same, with one more header in each request.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name.to_owned(), value.to_owned()));
        api
    }

    fn open(&self, method: &str, path: &str, body: &[u8]) -> Result<Response<Body>, ureq::Error> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        match method {
            "POST" | "PUT" | "PATCH" => self.agent.run(request.body(body)?),
            _ => self.agent.run(request.body(())?),
        }
    }

    pub fn try_send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Result<Reply, ureq::Error> {
        let (head, body) = self.open(method, path, body.as_ref())?.into_parts();
        let text = String::from_utf8_lossy(&body.into_with_config().read_to_vec()?).into_owned();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.try_send(method, path, body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").is(200)
    }

    #[track_caller]
    pub fn post(&self, path: &str) -> Value {
        self.send("POST", path, "").is(200)
    }

    /// Returns what was created.
    #[track_caller]
    pub fn create(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, body.to_string()).is(201)
    }

    /// The same, with a bearer token.
    pub fn holding(&self, secret: &str) -> Self {
        self.with("authorization", &format!("Bearer {secret}"))
    }

    /// Returns the receipt.
    #[track_caller]
    pub fn publish(&self, events: impl ToString) -> Value {
        self.send("POST", "/v1/events", events.to_string()).is(200)
    }

    #[track_caller]
    pub fn advance(&self, by: &str) {
        self.send("POST", "/v1/clock", json!({ "by": by }).to_string()).is(200);
    }

    /// All pages of a list. `path` has a query.
    #[track_caller]
    pub fn all(&self, path: &str, member: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let mut page = self.get(&format!("{path}&cursor={cursor}"));
            items.append(page[member].as_array_mut().unwrap());
            let Some(next) = page["next"].as_str() else { return items };
            cursor = encoded(next);
        }
    }

    #[track_caller]
    pub fn published(&self) -> Vec<Value> {
        self.all("/v1/events?kind=published&limit=10000", "events")
    }

    /// Waits until there are at least so many.
    #[track_caller]
    pub fn await_published(&self, count: usize) -> Vec<Value> {
        eventually("published events", || Some(self.published()).filter(|events| events.len() >= count))
    }

    #[track_caller]
    pub fn instances(&self, eventlet: &str) -> Vec<Value> {
        self.all(&format!("/v1/eventlets/{eventlet}/instances?limit=10000"), "instances")
    }

    /// Of the eventlet `A`.
    #[track_caller]
    pub fn instance(&self, key: &str) -> Value {
        self.get(&format!("/v1/eventlets/A/instances/{}", encoded(key)))
    }

    #[track_caller]
    pub fn state(&self, key: &str) -> Value {
        self.instance(key)["state"].take()
    }

    #[track_caller]
    pub fn dead_letters(&self) -> Vec<Value> {
        self.all("/v1/dead-letters?limit=2", "deadLetters")
    }

    /// `series` is a name without the prefix, and its labels.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (text, start) = (self.send("GET", "/metrics", "").text, format!("eventlets_{series} "));
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap_or_else(|| panic!("{series} is not in:\n{text}")).parse().unwrap()
    }

    pub fn status_of(&self, method: &str, path: &str) -> u16 {
        self.open(method, path, b"").unwrap().status().as_u16()
    }

    /// The events of a stream, until it ends or breaks.
    #[track_caller]
    pub fn stream(&self, query: &str) -> impl Iterator<Item = Value> + Send + use<> {
        let response = self.open("GET", &format!("/v1/stream?{query}"), b"").unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let mut id = String::new();
        BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok).filter_map(
            move |line| {
                line.strip_prefix("id: ").inspect(|given| id = (*given).to_owned());
                let event: Value = serde_json::from_str(line.strip_prefix("data: ")?).ok()?;
                assert_eq!(event["$id"], id);
                Some(event)
            },
        )
    }
}
