//! Requests to addresses that callers of the API have given: registered services, and the receivers of subscriptions.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use eventlets_model::time::format_duration;
use ureq::Agent;
use ureq::http::Request;

use crate::environment::Environment;
use crate::http::{self, Failure};
use crate::mail::{Letter, Mailer};
use crate::settings::{Reach, Settings};
use crate::template::Template;
use crate::{MAX_ANSWER_BYTES, webhook};

const TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_CONNECTIONS: usize = 256;

pub struct Exchange {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
    pub timeout: Duration,
}

impl Exchange {
    pub fn get(url: &str) -> Self {
        Self {
            method: "GET".to_owned(),
            url: url.to_owned(),
            headers: Vec::new(),
            body: None,
            timeout: TIMEOUT,
        }
    }

    pub fn post(url: &str, content_type: &str, body: String) -> Self {
        Self { method: "POST".to_owned(), body: Some(body), ..Self::get(url) }
            .with("content-type", content_type)
    }

    #[must_use]
    pub fn with(mut self, header: &str, value: &str) -> Self {
        self.headers.push((header.to_owned(), value.to_owned()));
        self
    }

    /// As a sink's requests are.
    #[must_use]
    pub fn signed(mut self, secret: &str, id: &str) -> Self {
        self.headers.extend(webhook::signed_headers(
            secret,
            id,
            self.body.as_deref().unwrap_or_default().as_bytes(),
        ));
        self
    }
}

/// Puts the members of a JSON object into a URL's `{member}`s, and the others into its query.
pub fn fill_url(template: &str, members: &str) -> Result<String, String> {
    Template::parse(template)?.fill(members, true)
}

pub struct Outbound {
    agent: Agent,
    reach: Reach,
    mailer: Option<Mailer>,
}

impl Outbound {
    pub fn new(
        settings: &Settings,
        folder: &Path,
        variables: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let (environment, reach) = (Environment { folder, variables }, settings.outbound.clone());
        let agent = http::agent(TIMEOUT, IDLE_CONNECTIONS, reach.ca_file.as_deref(), &environment);
        let mailer = settings.mail.as_ref().map(|relay| Mailer::new(relay, &environment)).transpose();
        Ok(Self {
            agent: agent.map_err(|cause| format!("[outbound]: {cause}"))?,
            mailer: mailer.map_err(|cause| format!("[mail]: {cause}"))?,
            reach,
        })
    }

    /// Whether it is on the list for those who are no admins.
    pub fn allows(&self, address: &str) -> bool {
        self.reach.allowed.iter().any(|entry| entry.covers(address))
    }

    /// How long a receiver may fail before its subscription ends.
    pub fn patience(&self) -> Duration {
        self.reach.give_up_after
    }

    pub fn has_mail(&self) -> bool {
        self.mailer.is_some()
    }

    pub fn mail(&self, letter: &Letter<'_>) -> Result<(), String> {
        self.mailer.as_ref().ok_or("eventlets.toml has no [mail]")?.send(letter)
    }

    /// One attempt. Gives any status, with a body that is cut one byte after the limit.
    pub fn send(
        &self,
        Exchange { method, url, headers, body, timeout }: &Exchange,
    ) -> Result<(u16, Vec<u8>), String> {
        let failed = |error: ureq::Error| match error {
            ureq::Error::Timeout(_) => {
                format!("no answer within {}", format_duration(timeout.as_millis() as i64))
            }
            other => Failure::of_transport(&other, &self.agent).cause,
        };
        let request = Request::builder().method(method.as_str()).uri(url);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(()).map_err(|error| failed(error.into()))?;
        let request = self.agent.configure_request(request).timeout_global(Some(*timeout)).build();
        let sent = match body {
            Some(body) => self.agent.run(request.map(|()| body.as_str())),
            None => self.agent.run(request),
        };
        let (response, mut reply) = (sent.map_err(failed)?, Vec::new());
        let status = response.status().as_u16();
        let mut reader = response.into_body().into_reader().take(MAX_ANSWER_BYTES as u64 + 1);
        reader.read_to_end(&mut reply).map_err(|error| failed(error.into()))?;
        Ok((status, reply))
    }

    /// The same, where anything but 2xx is a failure.
    pub fn fetch(&self, exchange: &Exchange) -> Result<Vec<u8>, String> {
        match self.send(exchange)? {
            (200..300, body) => Ok(body),
            (status, _) => Err(Self::explain(status)),
        }
    }

    pub fn explain(status: u16) -> String {
        let response = ureq::http::Response::builder().status(status).body(());
        response.map_or_else(
            |_| format!("it answered {status}"),
            |response| Failure::of_response(&response).cause,
        )
    }
}
