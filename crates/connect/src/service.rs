//! Calls to an HTTP service.

use std::io::Read;
use std::time::Duration;

use ureq::Agent;
use ureq::http::{HeaderMap, HeaderValue, Method, Request, header};

use crate::environment::Environment;
use crate::http::{self, Failure};
use crate::settings::{Header, Service};
use crate::template::Template;
use crate::{Answer, MAX_ANSWER_BYTES, json};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

pub(crate) struct Caller {
    agent: Agent,
    url: Template,
    method: Method,
    headers: HeaderMap,
    retries: u32,
    concurrency: usize,
}

impl Caller {
    pub fn new(service: &Service, environment: &Environment<'_>) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"));
        if has_body(&service.method) {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        for (name, value) in &service.headers {
            let value = header_value(value, environment)?;
            headers.try_insert(name, value).map_err(|_| "it has too many headers")?;
        }
        Ok(Self {
            agent: http::agent(
                service.timeout,
                service.concurrency,
                service.ca_file.as_deref(),
                environment,
            )?,
            url: service.url.resolve(environment)?,
            method: service.method.clone(),
            headers,
            retries: service.retries,
            concurrency: service.concurrency,
        })
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    pub fn call(&self, request: &str, idempotency_key: &str) -> Answer {
        let url = self.url.fill(request, !has_body(&self.method))?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.attempt(&url, request, idempotency_key) {
                Ok(reply) => return Ok(reply),
                Err(failure) if failure.may_pass && attempts <= self.retries => {
                    std::thread::sleep(pause_after(attempts, failure.retry_after));
                }
                Err(failure) if attempts == 1 => return Err(failure.cause),
                Err(failure) => return Err(format!("{} (tried {attempts} times)", failure.cause)),
            }
        }
    }

    fn attempt(&self, url: &str, body: &str, idempotency_key: &str) -> Result<String, Failure> {
        let failed = |error: ureq::Error| Failure::of_transport(&error, &self.agent);
        let mut request = Request::builder().method(&self.method).uri(url);
        if let Some(headers) = request.headers_mut() {
            headers.clone_from(&self.headers);
        }
        let request = request.header("idempotency-key", idempotency_key).body(());
        let request = request.map_err(|error| failed(error.into()))?;
        let sent = match has_body(&self.method) {
            true => self.agent.run(request.map(|()| body)),
            false => self.agent.run(request),
        };
        let response = sent.map_err(failed)?;
        if !response.status().is_success() {
            return Err(Failure::of_response(&response));
        }
        let mut reply = Vec::new();
        let mut reader = response.into_body().into_reader().take(MAX_ANSWER_BYTES as u64 + 1);
        reader.read_to_end(&mut reply).map_err(|error| failed(error.into()))?;
        as_json(&reply).map_err(Failure::lasting)
    }
}

fn has_body(method: &Method) -> bool {
    !matches!(*method, Method::GET | Method::DELETE)
}

fn header_value(header: &Header, environment: &Environment<'_>) -> Result<HeaderValue, String> {
    match header {
        Header::Written(value) => Ok(value.clone()),
        Header::Variable { prefix, variable } => {
            let mut value = HeaderValue::try_from(format!("{prefix}{}", environment.secret(variable)?))
                .map_err(|_| format!("{variable} holds a control character, which a header cannot"))?;
            value.set_sensitive(true);
            Ok(value)
        }
    }
}

/// The jitter keeps instances that failed together from coming back together.
fn pause_after(attempts: u32, retry_after: Option<Duration>) -> Duration {
    let ceiling = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(attempts - 1)).min(LONGEST_PAUSE);
    retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER) + ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// The body of a reply: JSON as it is, and other text as a string.
pub fn as_json(body: &[u8]) -> Answer {
    if body.len() > MAX_ANSWER_BYTES {
        return Err(format!("its reply is longer than {} MiB", MAX_ANSWER_BYTES >> 20));
    }
    let text = std::str::from_utf8(body).map_err(|_| "its reply is not text in UTF-8")?;
    Ok(match text.strip_prefix('\u{feff}').unwrap_or(text) {
        text if text.trim().is_empty() => "null".to_owned(),
        text if json::is_valid(text) => json::compact(text),
        text => json::quote(text),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_are_bounded() {
        assert!((FIRST_PAUSE / 2..=FIRST_PAUSE).contains(&pause_after(1, None)));
        assert!((LONGEST_PAUSE / 2..=LONGEST_PAUSE).contains(&pause_after(100, None)));
        assert!(pause_after(1, Some(Duration::MAX)) <= LONGEST_RETRY_AFTER + FIRST_PAUSE);
    }
}
