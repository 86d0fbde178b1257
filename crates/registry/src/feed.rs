//! Events of clients that call services by themselves, or that measure them.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::events::with;
use crate::given::{Members, check_size, read};
use crate::{Blame, Failure, Invocation, Refusal, Registry, Result, invalid};

const MAX_EVENTS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Kind {
    #[serde(rename = "ServiceInvokedEvent")]
    Invoked,
    #[serde(rename = "ServiceInvocationFailedEvent")]
    Failed,
    #[serde(rename = "ProxyRebindingEvent")]
    Rebinding,
    #[serde(rename = "QoSEvent")]
    Quality,
    #[serde(rename = "RevisionGetsUnavailableEvent")]
    Unavailable,
    #[serde(rename = "RevisionGetsAvailableEvent")]
    Available,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Identified {
    id: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
struct Fed {
    #[serde(rename = "type")]
    kind: Kind,
    revision: Identified,
    previous: Option<Identified>,
    operation: Option<String>,
    response_time: Option<f64>,
    error: Option<String>,
    blame: Option<Blame>,
    reason: Option<String>,
    #[serde(rename = "QoS")]
    figures: Option<Members>,
}

impl Registry {
    fn vet_fed(&self, event: Value) -> Result<Fed> {
        check_size("an event", &event)?;
        let fed: Fed = read(event)?;
        self.revisions.find(&fed.revision.id.to_string()).map_err(|Refusal(_, message)| invalid(message))?;
        let is_within = |name, most: f64| {
            let figure = fed.figures.as_ref().and_then(|figures| figures.get(name));
            figure.is_none_or(|it| it.as_f64().is_some_and(|it| (0.0..=most).contains(&it)))
        };
        if !is_within("ResponseTime", 1e9)
            || !is_within("Availability", 1.0)
            || fed.response_time.is_some_and(|ms| !(0.0..=1e9).contains(&ms))
        {
            return Err(invalid(
                "a `ResponseTime` is a number of milliseconds, and an `Availability` is between 0 and 1",
            ));
        }
        if fed.figures.iter().flatten().any(|(name, _)| ["Available", "Samples"].contains(&name.as_str())) {
            return Err(invalid(
                "`Available` and `Samples` are the registry's own; there is RevisionGetsUnavailableEvent",
            ));
        }
        if (fed.kind == Kind::Quality) != fed.figures.as_ref().is_some_and(|figures| !figures.is_empty()) {
            return Err(invalid("a QoSEvent, and no other, has figures in `QoS`"));
        }
        Ok(fed)
    }

    /// All or none.
    pub fn feed(&mut self, events: Vec<Value>, token: &str) -> Result<()> {
        if events.len() > MAX_EVENTS {
            return Err(invalid(format!("one request has at most {MAX_EVENTS} events")));
        }
        let vet = |(number, event)| {
            self.vet_fed(event)
                .map_err(|Refusal(_, cause)| invalid(format!("event {number}: {cause}; none was taken")))
        };
        for fed in (1..).zip(events).map(vet).collect::<Result<Vec<_>>>()? {
            let (revision, cause) =
                (fed.revision.id, fed.error.unwrap_or_else(|| "a client reported it".to_owned()));
            match fed.kind {
                Kind::Invoked | Kind::Failed => self.note_invocation(&Invocation {
                    revision,
                    operation: fed.operation,
                    response_ms: fed.response_time,
                    failure: (fed.kind == Kind::Failed)
                        .then(|| Failure { blame: fed.blame.unwrap_or(Blame::Service), cause }),
                    token: Some(token.to_owned()),
                    eventlet: None,
                }),
                Kind::Rebinding => {
                    let more = json!({ "Previous": fed.previous.map(|it| json!({ "Id": it.id })), "Reason": fed.reason });
                    self.publish(
                        "ProxyRebindingEvent",
                        with(with(self.revision_facts(revision), self.token_facts(token).into()), more),
                    );
                }
                Kind::Quality => self.note_report(revision, fed.figures.unwrap_or_default(), token),
                Kind::Unavailable => self.set_availability(revision, Some(&cause)),
                Kind::Available => self.set_availability(revision, None),
            }
        }
        Ok(())
    }
}
