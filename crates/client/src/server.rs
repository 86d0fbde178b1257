//! The connection to a server, and what can go wrong with it.

use std::fmt::Display;
use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::time::Duration;

use eventlets_connect::http_tls;
use eventlets_model::excerpt;
use serde::de::DeserializeOwned;
use ureq::http::{self, HeaderValue, Method, Response, Uri, header};
use ureq::{Agent, AsSendBody, Body, Error};

use crate::args::{DEFAULT_SERVER, Remote};
use crate::json::{self, Json, Object};
use crate::request::Request;
use crate::{Stop, terminal};

const TOKEN_VARIABLE: &str = "EVENTLETS_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PAGE_ITEMS: u64 = 1000;
const MAX_PROBLEM_BYTES: u64 = 1 << 20;

/// A server that refuses a longer body hangs up while it is still being sent, and the reason is lost.
const ASK_FIRST_ABOVE_BYTES: usize = 64 << 10;

pub(crate) struct Server {
    agent: Agent,
    url: String,
    authorization: Option<HeaderValue>,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub message: String,
    retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FailureKind {
    Status(u16),
    /// Nothing was sent.
    Unreachable,
    /// The request may have been carried out.
    ConnectionLost,
    Other,
}

impl Server {
    pub fn new(remote: &Remote) -> Result<Self, String> {
        let url = if remote.server.is_empty() { DEFAULT_SERVER } else { remote.server.trim_end_matches('/') };
        let uri = check_url(url)?;
        let authorization = authorization()?;
        if authorization.is_some() && uri.scheme_str() == Some("http") && !is_loopback(&uri) {
            terminal::warning(format_args!("the token goes to {url} unencrypted; use https://"));
        }
        let config = Agent::config_builder()
            .tls_config(http_tls(remote.ca_file.as_deref())?)
            // By default, any proxy variable would capture every scheme and host, loopback included.
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .user_agent(concat!("eventlets/", env!("CARGO_PKG_VERSION")));
        Ok(Self { agent: config.build().into(), url: url.to_owned(), authorization })
    }

    /// The body of a 2xx answer, as it arrives.
    pub fn open(&self, request: &Request<'_>) -> Result<Body, Failure> {
        let mut head =
            http::Request::builder().method(&request.method).uri(self.url.clone() + &request.target);
        for (name, value) in &request.headers {
            head = head.header(*name, value);
        }
        if let Some(authorization) = &self.authorization {
            head = head.header(header::AUTHORIZATION, authorization);
        }
        if request.body.len() > ASK_FIRST_ABOVE_BYTES {
            head = head.header(header::EXPECT, "100-continue");
        }
        let response = match request.method {
            Method::GET | Method::DELETE => self.send(head, (), request.longest_silence),
            _ => self.send(head, request.body, request.longest_silence),
        };
        let response = response.map_err(|error| self.failure(error))?;
        if response.status().is_success() { Ok(response.into_body()) } else { Err(self.refusal(response)) }
    }

    pub fn fetch<T: DeserializeOwned>(&self, request: &Request<'_>) -> Result<T, Failure> {
        let mut body = Vec::new();
        self.open(request)?.into_reader().read_to_end(&mut body).map_err(|error| self.lost(error))?;
        json::parse(&body).map_err(|cause| Failure::new(FailureKind::Other, format!("{}: {cause}", self.url)))
    }

    /// Prints the answer as a line of JSON.
    pub fn show(&self, request: &Request<'_>) -> Result<(), Stop> {
        terminal::print_json(&[self.fetch(request)?])
    }

    /// Hands over the array `member` of one page after another, up to `limit` items in all.
    pub fn pages(
        &self,
        request: &Request<'_>,
        member: &str,
        limit: Option<u64>,
        mut take: impl FnMut(&[Json]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let (mut wanted, mut cursor) = (limit.unwrap_or(u64::MAX), None);
        while wanted > 0 {
            let size = wanted.min(PAGE_ITEMS);
            let page: Object =
                self.fetch(&request.clone().query("limit", Some(size)).query("cursor", cursor))?;
            let mut items: Vec<Json> = page.get(member)?;
            items.truncate(usize::try_from(wanted).unwrap_or(usize::MAX));
            wanted -= items.len() as u64;
            take(&items)?;
            cursor = page.text("next");
            if cursor.is_none() {
                break;
            }
        }
        Ok(())
    }

    pub fn lost(&self, cause: impl Display) -> Failure {
        Failure::new(FailureKind::ConnectionLost, format!("lost the connection to {}: {cause}", self.url))
    }

    fn send(
        &self,
        head: http::request::Builder,
        body: impl AsSendBody,
        longest_silence: Option<Duration>,
    ) -> Result<Response<Body>, Error> {
        let request = self.agent.configure_request(head.body(body)?);
        self.agent.run(request.timeout_per_read(longest_silence).timeout_per_write(longest_silence).build())
    }

    fn failure(&self, error: Error) -> Failure {
        let url = &self.url;
        let unreachable = |cause: &dyn Display| {
            Failure::new(FailureKind::Unreachable, format!("cannot reach {url}: {cause}"))
        };
        match &error {
            Error::Io(error) => {
                match (error.kind(), error.get_ref().and_then(|inner| inner.downcast_ref())) {
                    (_, Some(tls)) => self.tls_failure(tls),
                    (ErrorKind::ConnectionRefused, _) => unreachable(
                        &"connection refused; start a server with `eventlets serve`, or name another with \
                          --server or EVENTLETS_URL",
                    ),
                    (
                        ErrorKind::ConnectionReset
                        | ErrorKind::ConnectionAborted
                        | ErrorKind::BrokenPipe
                        | ErrorKind::UnexpectedEof
                        | ErrorKind::TimedOut,
                        _,
                    ) => self.lost(error),
                    _ => unreachable(error),
                }
            }
            Error::Rustls(tls) => self.tls_failure(tls),
            Error::HostNotFound | Error::ConnectionFailed | Error::Timeout(ureq::Timeout::Connect) => {
                unreachable(&error)
            }
            Error::Timeout(_) => self.lost("it has gone silent"),
            Error::Protocol(_) if url.starts_with("http:") => Failure::new(
                FailureKind::Other,
                format!("{url} does not answer in HTTP; does it need https://?"),
            ),
            _ => Failure::new(FailureKind::Other, format!("cannot ask {url}: {error}")),
        }
    }

    fn tls_failure(&self, error: &rustls::Error) -> Failure {
        let hint = match error {
            rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer) => {
                "; --ca-file names a certificate to trust"
            }
            _ if error.to_string().contains("CaUsedAsEndEntity") => {
                "; the server's own certificate must not be a CA's: make it with `-addext basicConstraints=CA:FALSE`"
            }
            rustls::Error::InvalidMessage(_) => "; does it need http://?",
            _ => "",
        };
        Failure::new(FailureKind::Other, format!("TLS with {} failed: {error}{hint}", self.url))
    }

    fn refusal(&self, response: Response<Body>) -> Failure {
        let status = response.status();
        let retry_after = response.headers().get(header::RETRY_AFTER);
        let retry_after =
            retry_after.and_then(|value| value.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let mut body = Vec::new();
        // The status says enough if the body breaks off.
        let _ = response.into_body().into_reader().take(MAX_PROBLEM_BYTES).read_to_end(&mut body);
        let mut message = Failure::of_problem(&body).map(|problem| problem.message).unwrap_or_else(|| {
            let body = String::from_utf8_lossy(&body);
            format!("{} answered {status} {}", self.url, excerpt(body.trim())).trim_end().to_owned()
        });
        if status == http::StatusCode::UNAUTHORIZED {
            let state = if self.authorization.is_some() { "" } else { ", which is not set" };
            message += &format!("\n  note: the token is taken from {TOKEN_VARIABLE}{state}");
        }
        Failure { kind: FailureKind::Status(status.as_u16()), message, retry_after }
    }
}

impl Failure {
    fn new(kind: FailureKind, message: String) -> Self {
        Self { kind, message, retry_after: None }
    }

    /// Reads an RFC 9457 document.
    pub fn of_problem(document: &[u8]) -> Option<Self> {
        let problem: Object = json::parse(document).ok()?;
        let kind = problem.get("status").map_or(FailureKind::Other, FailureKind::Status);
        Some(Self::new(kind, problem.text("detail").or_else(|| problem.text("title"))?))
    }

    /// A server that was never reached is more likely a wrong address than one that is restarting.
    pub fn may_pass(&self, was_reached: bool) -> bool {
        match self.kind {
            FailureKind::Status(429 | 502..=504) | FailureKind::ConnectionLost => true,
            FailureKind::Unreachable => was_reached,
            FailureKind::Status(_) | FailureKind::Other => false,
        }
    }

    /// Waits before the next attempt, the longer the more have failed.
    pub fn back_off(&self, earlier_failures: u32) {
        let ceiling = Duration::from_millis(100 << earlier_failures.min(5));
        let asked = self.retry_after.unwrap_or_default().min(Duration::from_secs(30));
        std::thread::sleep(asked + ceiling.mul_f64(0.5 + fastrand::f64() / 2.0));
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Error(failure.message)
    }
}

fn check_url(url: &str) -> Result<Uri, String> {
    if url.contains(['@', '?', '#']) {
        return Err(format!(
            "the server's URL takes no credentials or query; put a token in {TOKEN_VARIABLE}"
        ));
    }
    // `Uri` takes a port that is out of range for no port.
    let is_usable = |uri: &Uri| {
        let (Some(authority), Some(host)) = (uri.authority(), uri.host()) else { return false };
        matches!(uri.scheme_str(), Some("http" | "https"))
            && !host.is_empty()
            && (uri.port_u16().is_some() || authority.as_str() == host)
    };
    url.parse()
        .ok()
        .filter(is_usable)
        .ok_or_else(|| format!("{url:?} is not a server's URL, like {DEFAULT_SERVER}"))
}

fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn authorization() -> Result<Option<HeaderValue>, String> {
    let token = std::env::var_os(TOKEN_VARIABLE).unwrap_or_default();
    let token = token.to_string_lossy();
    if token.trim().is_empty() {
        return Ok(None);
    }
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| format!("{TOKEN_VARIABLE} holds a control character"))?;
    value.set_sensitive(true);
    Ok(Some(value))
}
