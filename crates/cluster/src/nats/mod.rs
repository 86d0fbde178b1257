//! The connection to NATS, and the few requests to JetStream that a cluster needs.
//!
//! They use no consumer, so they need only a stream's own leader, and each is repeated until it is answered.

mod connect;
mod stream;

use std::time::Duration;

use async_nats::{Client, HeaderMap, Request};
use bytes::Bytes;
use parking_lot::Mutex;

pub use connect::Connection;
pub(crate) use stream::{Appended, Stored, Stream};

const ATTEMPT: Duration = Duration::from_millis(1500);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(100);
/// Room for the headers of a message, also when it is passed on.
const HEADER_BYTES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(crate) struct Nats {
    pub client: Client,
    name: String,
    /// Why the last request failed, if it did.
    trouble: Mutex<Option<String>>,
}

impl Nats {
    pub fn subject(&self, rest: &str) -> String {
        format!("{}.{rest}", self.name)
    }

    pub fn max_payload(&self) -> usize {
        self.client.max_payload().min(MAX_MESSAGE_BYTES).saturating_sub(HEADER_BYTES).max(HEADER_BYTES)
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }

    async fn request(
        &self,
        subject: String,
        headers: Option<HeaderMap>,
        payload: Bytes,
    ) -> Result<async_nats::Message, String> {
        let mut request = Request::new().payload(payload).timeout(None);
        if let Some(headers) = headers {
            request = request.headers(headers);
        }
        match tokio::time::timeout(ATTEMPT, self.client.send_request(subject, request)).await {
            Ok(reply) => reply.map_err(|error| format!("JetStream does not answer: {error}")),
            Err(_) => Err("JetStream does not answer in time".to_owned()),
        }
    }

    /// Repeats `attempt` until it works. Whoever cannot wait so long drops the future.
    async fn persist<T, F: Future<Output = Result<T, String>>>(&self, attempt: impl Fn() -> F) -> T {
        loop {
            match attempt().await {
                Ok(result) => {
                    self.trouble.lock().take().inspect(|_| tracing::info!("JetStream answers again"));
                    return result;
                }
                Err(error) => {
                    if self.trouble.lock().replace(error.clone()).is_none() {
                        tracing::warn!(error, "a request to JetStream failed, and will be repeated");
                    }
                    tokio::time::sleep(BETWEEN_ATTEMPTS).await;
                }
            }
        }
    }
}
