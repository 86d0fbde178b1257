//! How well each revision does, by probes, real calls and what others report.

use std::collections::VecDeque;

use eventlets_model::Millis;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::events::with;
use crate::given::{Members, members};
use crate::table::Entity;
use crate::{Blame, Bound, Failure, Registry};

const MEASURED: [&str; 2] = ["ResponseTime", "Availability"];
const KEPT_SAMPLES: usize = 20;
const SAMPLE_AGE_MS: Millis = 300_000;
/// Real calls give a `QoSEvent` at most this often.
const PUBLISH_EVERY_MS: Millis = 1000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Quality {
    /// When each was taken, and its response time unless it failed.
    samples: VecDeque<(Millis, Option<f64>)>,
    /// What was reported from outside. It goes before what was measured.
    reported: Members,
    reported_at: Millis,
    /// When it last failed, while it is unavailable.
    pub failed: Option<Millis>,
    published: Millis,
    is_unpublished: bool,
}

impl Entity for Quality {
    const KIND: &str = "quality";
}

/// A call that has been made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub revision: u64,
    pub operation: Option<String>,
    pub response_ms: Option<f64>,
    pub failure: Option<Failure>,
    /// The token or the eventlet that made it.
    pub token: Option<String>,
    pub eventlet: Option<String>,
}

/// A revision that asks to be probed.
pub struct Probe {
    pub every_ms: Millis,
    pub revision: u64,
}

fn rounded(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0
}

impl Registry {
    /// `None` if nothing is known of it lately.
    pub(crate) fn figures(&self, id: u64) -> Option<Members> {
        let (quality, probe_ms) =
            (self.qualities.get(id)?, self.revisions.get(id)?.settings.probe_ms().ok()?);
        let since = self.now - SAMPLE_AGE_MS.max(2 * probe_ms.unwrap_or(0));
        let samples: Vec<_> =
            quality.samples.iter().filter(|(time, _)| *time >= since).map(|(_, ms)| *ms).collect();
        let (sum, answered) =
            samples.iter().flatten().fold((0.0, 0.0), |(sum, count), ms| (sum + ms, count + 1.0));
        let mut figures = members(json!({
            "ResponseTime": (answered > 0.0).then(|| rounded(sum / answered)),
            "Availability": (!samples.is_empty()).then(|| rounded(answered / samples.len() as f64)),
            "Available": quality.failed.is_none(),
            "Samples": samples.len(),
        }));
        // Else one report could keep a revision from the calls that would correct it.
        let stands = |name: &str| quality.reported_at >= since || !MEASURED.contains(&name);
        let reported =
            Members::from_iter(quality.reported.clone().into_iter().filter(|(name, _)| stands(name)));
        let is_known = !(samples.is_empty() && reported.is_empty());
        figures.extend(reported);
        is_known.then_some(figures)
    }

    pub(crate) fn quality_facts(&self, id: u64) -> Members {
        with(self.revision_facts(id), json!({ "QoS": self.figures(id) }))
    }

    fn quality_of(&mut self, id: u64) -> Option<&mut Quality> {
        if self.revisions.get(id).is_some() && self.qualities.get(id).is_none() {
            self.qualities.put(id, Quality::default());
        }
        self.qualities.change(id)
    }

    /// `failure` says why it is not.
    pub(crate) fn set_availability(&mut self, id: u64, failure: Option<&str>) {
        let failed = failure.map(|_| self.now);
        let Some(quality) = self.quality_of(id) else { return };
        if std::mem::replace(&mut quality.failed, failed).is_some() != failed.is_some() {
            let event_type =
                if failed.is_some() { "RevisionGetsUnavailableEvent" } else { "RevisionGetsAvailableEvent" };
            // They are `QoSEvent`s too, and with figures would count twice in an average of those.
            self.publish(event_type, with(self.revision_facts(id), json!({ "Error": failure })));
        }
    }

    fn measure(&mut self, id: u64, response_ms: Option<f64>, failure: Option<&Failure>) {
        let (now, failure) = (self.now, failure.filter(|it| it.blame == Blame::Service));
        let Some(quality) = self.quality_of(id) else { return };
        if failure.is_some() || response_ms.is_some() {
            quality.samples.push_back((now, response_ms.filter(|_| failure.is_none())));
            quality.samples.drain(..quality.samples.len().saturating_sub(KEPT_SAMPLES));
            quality.reported.retain(|name, _| !MEASURED.contains(&name.as_str()));
            quality.is_unpublished = true;
        }
        self.set_availability(id, failure.map(|it| it.cause.as_str()));
    }

    fn publish_quality(&mut self, id: u64, source: &str, more: Members) {
        let now = self.now;
        let Some(quality) = self.quality_of(id) else { return };
        (quality.published, quality.is_unpublished) = (now, false);
        self.publish(
            "QoSEvent",
            with(with(self.quality_facts(id), json!({ "Source": source })), more.into()),
        );
    }

    pub fn note_invocation(&mut self, invocation: &Invocation) {
        let Invocation { revision, operation, response_ms, failure, token, eventlet } = invocation;
        let mut facts = self.revision_facts(*revision);
        // Its service may have been deleted during the call.
        facts.entry("ServiceRevisionId").or_insert((*revision).into());
        facts.extend(token.iter().flat_map(|token| self.token_facts(token)));
        let more = json!({
            "Operation": operation,
            "ResponseTime": response_ms.map(rounded),
            "Eventlet": eventlet,
            "Error": failure.as_ref().map(|it| &it.cause),
            "Blame": failure.as_ref().map(|it| it.blame),
        });
        self.publish(
            if failure.is_some() { "ServiceInvocationFailedEvent" } else { "ServiceInvokedEvent" },
            with(facts, more),
        );
        self.measure(*revision, *response_ms, failure.as_ref());
    }

    pub fn note_probe(&mut self, id: u64, response_ms: f64, failure: Option<String>) {
        self.measure(id, Some(response_ms), failure.map(Failure::of_service).as_ref());
        self.publish_quality(id, "probe", Members::new());
    }

    pub(crate) fn note_report(&mut self, id: u64, figures: Members, token: &str) {
        let now = self.now;
        let Some(quality) = self.quality_of(id) else { return };
        (quality.reported, quality.reported_at) = (figures, now);
        self.publish_quality(id, "report", self.token_facts(token));
    }

    /// Whether there are figures to publish, or a version of the app to list.
    pub fn has_news(&self, app_version: u64) -> bool {
        app_version > self.app_version() || self.qualities.iter().any(|(_, quality)| quality.is_unpublished)
    }

    /// Publishes what real calls have shown since the last time.
    pub fn publish_qualities(&mut self) {
        let is_due = |quality: &Quality| {
            quality.is_unpublished && (self.now - quality.published).abs() >= PUBLISH_EVERY_MS
        };
        for id in
            Vec::from_iter(self.qualities.iter().filter(|(_, quality)| is_due(quality)).map(|(id, _)| id))
        {
            self.publish_quality(id, "calls", Members::new());
        }
    }

    pub fn probes(&self) -> impl Iterator<Item = Probe> {
        self.revisions.iter().filter_map(|(revision, it)| {
            Some(Probe { every_ms: it.settings.probe_ms().ok()??, revision })
                .filter(|_| self.is_active(revision))
        })
    }

    /// For [`Bound::probe`].
    pub fn probe_target(&self, revision: u64) -> Option<Bound> {
        self.bound(revision, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::revisions::Revision;

    #[test]
    fn a_reported_response_time_ages_as_a_measured_one_does() {
        let mut registry = Registry::default();
        registry.revisions.put(1, Revision::default());
        registry.note_report(1, members(json!({ "ResponseTime": 900, "Accuracy": 1 })), "");
        assert_eq!(registry.figures(1).unwrap()["ResponseTime"], 900);
        registry.set_time(SAMPLE_AGE_MS + 1, 0);
        let figures = registry.figures(1).unwrap();
        assert_eq!((&figures["ResponseTime"], &figures["Accuracy"]), (&json!(null), &json!(1)));
    }
}
