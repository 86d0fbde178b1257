//! Calls and probes a revision. It blocks.

use std::time::{Duration, Instant};

use eventlets_connect::{Exchange, Outbound, as_json};
use eventlets_model::json;
use serde::{Deserialize, Serialize};

use crate::Bound;
use crate::description::Interface;
use crate::revisions::{Probing, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blame {
    /// It is worth trying another revision.
    Service,
    Caller,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub blame: Blame,
    pub cause: String,
}

impl Failure {
    pub(crate) fn of_service(cause: impl ToString) -> Self {
        Self { blame: Blame::Service, cause: cause.to_string() }
    }

    /// A redirection means that the registered address is wrong.
    pub(crate) fn of_status(status: u16) -> Self {
        let is_ours = matches!(status, 400..500) && !matches!(status, 408 | 429);
        Self { blame: if is_ours { Blame::Caller } else { Blame::Service }, cause: Outbound::explain(status) }
    }
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

fn exchange(
    settings: &Settings,
    interface: Option<&Interface>,
    operation: Option<&str>,
    request: &str,
) -> Result<Exchange, String> {
    let endpoint = settings.endpoint.as_deref().unwrap_or_default();
    let Some(interface) = interface else {
        return Ok(Exchange::post(endpoint, "application/json", request.to_owned()));
    };
    let block = json::decode_one(&format!("{{\"\":{request}}}"))
        .map_err(|error| format!("the request cannot be read: {error}"))?;
    interface.write(
        endpoint,
        interface.find(operation)?,
        block.event(0).get("").unwrap_or(eventlets_model::Value::Null),
    )
}

impl Probing {
    fn is_call(&self) -> bool {
        self.operation.is_some() || self.request.is_some()
    }

    pub fn exchange(&self, settings: &Settings, interface: Option<&Interface>) -> Result<Exchange, String> {
        match self.is_call() {
            true => exchange(
                settings,
                interface,
                self.operation.as_deref(),
                &self.request.as_ref().map_or("{}".to_owned(), ToString::to_string),
            ),
            false => {
                Ok(Exchange::get(self.url.as_ref().or(settings.endpoint.as_ref()).map_or("", String::as_str)))
            }
        }
    }
}

impl Bound {
    fn complete(&self, mut exchange: Exchange, variables: Variables<'_>) -> Result<Exchange, String> {
        let secret = |variable: &str| {
            let value = variables(variable).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
            value.ok_or_else(|| format!("the environment variable {variable} is not set"))
        };
        let Settings { token_env, headers_env, .. } = &self.settings;
        let bearer = token_env.iter().map(|variable| ("authorization", "Bearer ", variable));
        for (name, prefix, variable) in
            bearer.chain(headers_env.iter().map(|(name, variable)| (name.as_str(), "", variable)))
        {
            exchange.headers.retain(|(given, _)| !given.eq_ignore_ascii_case(name));
            exchange = exchange.with(name, &format!("{prefix}{}", secret(variable)?));
        }
        exchange.timeout = Duration::from_millis(self.settings.timeout_ms().unwrap_or(0) as u64);
        Ok(exchange)
    }

    pub fn reply(&self, operation: Option<&str>, (status, body): (u16, Vec<u8>)) -> Result<String, Failure> {
        match self.interface.as_deref() {
            Some(interface @ Interface::Soap(soap)) => {
                soap.read(interface.find(operation).map_err(Failure::of_service)?, status, &body)
            }
            _ if (200..300).contains(&status) => as_json(&body).map_err(Failure::of_service),
            _ => Err(Failure::of_status(status)),
        }
    }

    /// The error says why nothing could be sent.
    pub fn prepare(
        &self,
        request: &str,
        idempotency_key: &str,
        variables: Variables<'_>,
    ) -> Result<Exchange, String> {
        let exchange =
            exchange(&self.settings, self.interface.as_deref(), self.operation.as_deref(), request)?;
        self.complete(exchange.with("idempotency-key", idempotency_key), variables)
    }

    /// The reply as JSON, and how many milliseconds it took.
    pub fn call(&self, exchange: &Exchange, outbound: &Outbound) -> (Result<String, Failure>, f64) {
        let (sent, millis) = timed(|| outbound.send(exchange));
        (
            sent.map_err(Failure::of_service)
                .and_then(|answer| self.reply(self.operation.as_deref(), answer)),
            millis,
        )
    }

    /// Why it failed if it did, and how many milliseconds it took. `None` if it asks for no probe.
    pub fn probe(&self, outbound: &Outbound, variables: Variables<'_>) -> Option<(Option<String>, f64)> {
        let probe = self.settings.probe.as_ref()?;
        let exchange = probe
            .exchange(&self.settings, self.interface.as_deref())
            .and_then(|it| self.complete(it, variables));
        let (sent, millis) = timed(|| outbound.send(&exchange?));
        let failure = match sent {
            Err(cause) => Some(cause),
            Ok(answer) if probe.is_call() => {
                self.reply(probe.operation.as_deref(), answer).err().map(|it| it.cause)
            }
            // An endpoint need not take a GET to show that it is there.
            Ok((status, _)) if probe.url.is_none() && (status < 500 || status == 501) => None,
            Ok((status, _)) => (!(200..300).contains(&status)).then(|| Outbound::explain(status)),
        };
        Some((failure, millis))
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1000.0)
}
