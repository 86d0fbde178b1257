//! Sinks, signed as the Standard Webhooks specification says.

use std::io::{self, Read};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use ring::hmac;
use ureq::Agent;

use crate::environment::Environment;
use crate::http::{self, Failure};
use crate::settings::Hook;
use crate::{Outgoing, Outlet};

pub const SECRET_PREFIX: &str = "whsec_";
pub(crate) const NO_MEMBERS: &str = "a webhook's URL cannot have a {member}";
const SHORTEST_SECRET: usize = 24;

pub(crate) struct Webhook {
    agent: Agent,
    url: String,
    key: hmac::Key,
}

impl Webhook {
    pub fn new(sink: &Hook, environment: &Environment<'_>) -> Result<Self, String> {
        let url = sink.url.resolve(environment)?.fill("null", false).map_err(|_| NO_MEMBERS)?;
        let key = signing_key(&environment.secret(&sink.secret_variable)?).ok_or_else(|| {
            format!(
                "{} must hold at least {SHORTEST_SECRET} bytes in base64; make such a secret with \
                 `echo {SECRET_PREFIX}$(openssl rand -base64 32)`",
                sink.secret_variable
            )
        })?;
        Ok(Self { agent: http::agent(sink.timeout, 1, sink.ca_file.as_deref(), environment)?, url, key })
    }

    fn deliver(&self, id: &str, event: &[u8]) -> Result<(), String> {
        let request = self.agent.post(&self.url).content_type("application/json");
        let response = (headers(Some(&self.key), id, event).into_iter())
            .fold(request, |request, (name, value)| request.header(name, value))
            .send(event)
            .map_err(|error| Failure::of_transport(&error, &self.agent).cause)?;
        if !response.status().is_success() {
            return Err(Failure::of_response(&response).cause);
        }
        // The status settles it. The body is read only so that the connection can be used again.
        let _ = io::copy(&mut response.into_body().into_reader().take(64 << 10), &mut io::sink());
        Ok(())
    }
}

impl Outlet for &Webhook {
    fn most_at_once(&self) -> usize {
        1
    }

    fn send(&mut self, events: &[Outgoing]) -> Result<(), String> {
        events.iter().try_for_each(|event| self.deliver(&event.id, &event.json))
    }
}

pub fn check_secret(secret: &str) -> Result<(), String> {
    signing_key(secret).map(drop).ok_or_else(|| format!("must be at least {SHORTEST_SECRET} bytes in base64"))
}

pub(crate) fn signed_headers(secret: &str, id: &str, body: &[u8]) -> [(String, String); 3] {
    headers(signing_key(secret).as_ref(), id, body).map(|(name, value)| (name.to_owned(), value))
}

fn headers(key: Option<&hmac::Key>, id: &str, body: &[u8]) -> [(&'static str, String); 3] {
    let timestamp = http::since_1970().as_secs();
    let signed = key.map(|key| signature(key, id, timestamp, body)).unwrap_or_default();
    [
        ("webhook-id", id.to_owned()),
        ("webhook-timestamp", timestamp.to_string()),
        ("webhook-signature", signed),
    ]
}

fn signing_key(secret: &str) -> Option<hmac::Key> {
    let encoded = secret.strip_prefix(SECRET_PREFIX).unwrap_or(secret).trim_end_matches('=');
    let bytes = BASE64_STANDARD_NO_PAD.decode(encoded).ok()?;
    (bytes.len() >= SHORTEST_SECRET).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn signature(key: &hmac::Key, id: &str, timestamp: u64, body: &[u8]) -> String {
    let mut signer = hmac::Context::with_key(key);
    signer.update(format!("{id}.{timestamp}.").as_bytes());
    signer.update(body);
    format!("v1,{}", BASE64_STANDARD.encode(signer.sign()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_vector_of_standard_webhooks_matches() {
        let key = signing_key("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        assert_eq!(
            signature(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, br#"{"test": 2432232314}"#),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }
}
