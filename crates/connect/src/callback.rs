//! One POST to an address that a caller of the API has given. Whoever asks for it also repeats it.

use std::path::Path;
use std::time::Duration;

use ureq::http::Uri;

use crate::environment::Environment;
use crate::http::{self, Failure};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_URL_BYTES: usize = 2048;

pub fn check_callback(url: &str) -> Result<(), &'static str> {
    let uri = url.parse::<Uri>().ok().filter(|_| url.len() <= MAX_URL_BYTES);
    let is_http = uri.is_some_and(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|host| !host.is_empty())
    });
    is_http.then_some(()).ok_or("is not an http or https URL")
}

pub fn call_back(url: &str, content_type: &str, body: &str, idempotency_key: &str) -> Result<(), String> {
    let agent = http::agent(TIMEOUT, 0, None, &Environment { folder: Path::new(""), variables: &|_| None })?;
    let mut request = agent.post(url).content_type(content_type).header("idempotency-key", idempotency_key);
    if content_type.starts_with("text/xml") {
        request = request.header("soapaction", "\"\"");
    }
    let response = request.send(body).map_err(|error| Failure::of_transport(&error, &agent).cause)?;
    if response.status().is_success() { Ok(()) } else { Err(Failure::of_response(&response).cause) }
}
