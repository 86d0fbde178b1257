//! What to ask a server.

use std::fmt::Display;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Method;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: &'a [u8],
    /// Without one, the server may work in silence for as long as it needs.
    pub longest_silence: Option<Duration>,
}

impl<'a> Request<'a> {
    /// `segments` follow `/v1`, and may be any text.
    pub fn new(method: Method, segments: &[&str]) -> Self {
        let path: String = segments.iter().map(|segment| format!("/{}", encode(segment))).collect();
        Self { method, target: format!("/v1{path}"), headers: Vec::new(), body: &[], longest_silence: None }
    }

    pub fn get(segments: &[&str]) -> Self {
        Self::new(Method::GET, segments)
    }

    pub fn post(segments: &[&str]) -> Self {
        Self::new(Method::POST, segments)
    }

    pub fn query(mut self, name: &str, value: Option<impl Display>) -> Self {
        if let Some(value) = value {
            let mark = if self.target.contains('?') { '&' } else { '?' };
            self.target += &format!("{mark}{name}={}", encode(&value.to_string()));
        }
        self
    }

    pub fn header(mut self, name: &'static str, value: Option<impl Display>) -> Self {
        self.headers.extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub fn body(self, media_type: &str, body: &'a [u8]) -> Self {
        Self { body, ..self.header("content-type", Some(media_type)) }
    }

    pub fn json(self, body: &'a str) -> Self {
        self.body("application/json", body.as_bytes())
    }

    pub fn longest_silence(self, limit: Duration) -> Self {
        Self { longest_silence: Some(limit), ..self }
    }
}

fn encode(text: &str) -> impl Display {
    utf8_percent_encode(text, ENCODED)
}
