//! Another server of ours, as a broker of sealed events. A source pulls a subscription there that lasts as long as the connection.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use eventlets_model::excerpt;
use eventlets_model::time::format_instant;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{Method, Request};

use super::{Broker, Endpoint, Inlet, Message, Offsets, Outlet};
use crate::environment::Environment;
use crate::http::{self, Failure};

const LEASE: &str = "10m";
const RENEW_EVERY: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: u64 = 64 << 20;
/// The two parts of the last event's id, or until there is one, the time to start from.
const OFFSETS: [&str; 3] = ["position", "index", "since"];

pub(super) struct Eventlets;

struct Puller {
    agent: Agent,
    endpoint: Endpoint,
    /// Of the subscription.
    path: String,
    after: u64,
    renewed: Instant,
    waiting: VecDeque<Value>,
    offsets: Offsets,
}

impl Puller {
    /// An error has the status, if there was one.
    fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value, (u16, String)> {
        let (scheme, address) = (
            if self.endpoint.link.tls.is_some() { "https" } else { "http" },
            self.endpoint.addresses().concat(),
        );
        let request =
            Request::builder().method(method).uri(format!("{scheme}://{address}/v1/subscriptions{path}"));
        let request = self
            .endpoint
            .token
            .iter()
            .fold(request, |request, token| request.header("authorization", format!("Bearer {token}")));
        let failed = |error: ureq::Error| (0, Failure::of_transport(&error, &self.agent).cause);
        let sent = match body {
            Some(body) => request
                .header("content-type", "application/json")
                .body(body.to_string())
                .map(|it| self.agent.run(it)),
            None => request.body(()).map(|it| self.agent.run(it)),
        };
        let mut response = sent.map_err(Into::into).flatten().map_err(failed)?;
        let bytes =
            response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(failed)?;
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let detail =
            answer["detail"].as_str().map(|detail| format!(": {}", excerpt(detail))).unwrap_or_default();
        if response.status().is_success() {
            Ok(answer)
        } else {
            Err((response.status().as_u16(), Failure::of_response(&response).cause + &detail))
        }
    }

    fn pull(&mut self, patience: Duration) -> Result<(), (u16, String)> {
        if self.renewed.elapsed() > RENEW_EVERY {
            self.call(Method::POST, &format!("{}/renew", self.path), Some(json!({ "expires": LEASE })))?;
            self.renewed = Instant::now();
        }
        let path = format!(
            "{}/notifications?after={}&wait={}ms&limit=1000",
            self.path,
            self.after,
            patience.as_millis()
        );
        let mut page = self.call(Method::GET, &path, None)?;
        let (Some(after), Value::Array(all)) = (page["after"].as_u64(), page["notifications"].take()) else {
            return Err((0, "it does not answer as a server of Eventlets does".to_owned()));
        };
        (self.after, self.waiting) = (after, all.into());
        Ok(())
    }
}

impl Broker for Eventlets {
    fn subscribe(
        &self,
        endpoint: &Endpoint,
        client: &str,
        saved: &Offsets,
    ) -> Result<Box<dyn Inlet>, String> {
        let (link, environment) =
            (&endpoint.link, Environment { folder: Path::new(""), variables: &|_| None });
        let agent = http::agent(
            link.timeout,
            1,
            link.tls.as_ref().and_then(|tls| tls.ca_file.as_deref()),
            &environment,
        )?;
        let [position, index, since] = OFFSETS.map(|name| saved.get(name).copied());
        let since =
            since.unwrap_or(if link.starts_at_latest { http::since_1970().as_millis() as u64 } else { 0 });
        let (offsets, (path, after, waiting)) = ([(OFFSETS[2].to_owned(), since)].into(), Default::default());
        let mut puller = Puller {
            agent,
            endpoint: endpoint.clone(),
            path,
            after,
            renewed: Instant::now(),
            waiting,
            offsets,
        };
        let selector = endpoint.routes.as_ref().map(|routes| &routes.selector);
        let start = |name: &str, place: String| {
            puller.call(
                Method::POST,
                "",
                Some(json!({ "name": client, "filter": selector, "expires": LEASE, name: place })),
            )
        };
        let made = match position
            .zip(index)
            .map(|(position, index)| start("after", format!("{position}-{index}")))
        {
            Some(Err((400 | 404 | 410, cause))) if !link.skips_missing => {
                return Err(format!(
                    "cannot go on after the last event ({cause}); `missing_offset = \"skip\"` goes on from the earliest"
                ));
            }
            None | Some(Err((400 | 404 | 410, _))) => start("from", format_instant(since as i64)),
            Some(made) => made,
        };
        let id = made.map_err(|(_, cause)| format!("cannot subscribe: {cause}"))?["id"].take();
        puller.path = format!(
            "/{}",
            percent_encoding::utf8_percent_encode(
                id.as_str().unwrap_or_default(),
                percent_encoding::NON_ALPHANUMERIC
            )
        );
        Ok(Box::new(puller))
    }

    fn outlet<'e>(&self, _: &'e Endpoint, _: &str) -> Result<Box<dyn Outlet + 'e>, String> {
        Err("a sink reaches a server by a webhook".to_owned())
    }
}

impl Inlet for Puller {
    fn receive(&mut self, patience: Duration) -> Result<Option<Message>, String> {
        if self.waiting.is_empty() && !patience.is_zero() {
            self.pull(patience).map_err(|(_, cause)| cause)?;
        }
        let Some(event) = self.waiting.pop_front() else { return Ok(None) };
        let id = event["$id"].as_str().and_then(|id| id.split_once('-'));
        let Some([Ok(position), Ok(index)]) = id.map(|id| <[_; 2]>::from(id).map(str::parse)) else {
            return Err(format!("the subscription has ended: {}", excerpt(&event["reason"].to_string())));
        };
        self.offsets.extend(OFFSETS.map(str::to_owned).into_iter().zip([position, index]));
        let (place, payload) = (format!("event {position}-{index}"), Ok(event.to_string().into_bytes()));
        Ok(Some(Message { place, payload, parts: Vec::new(), properties: Vec::new() }))
    }

    fn offsets(&self) -> Offsets {
        self.offsets.clone()
    }

    fn redelivers(&self) -> bool {
        true
    }

    fn close(self: Box<Self>) {
        let _ = self.call(Method::DELETE, &self.path, None);
    }
}
