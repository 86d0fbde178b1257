//! `GET /v1/network`: who feeds whom, as far as declarations and code tell.

use std::collections::{BTreeMap, BTreeSet};

use axum::response::IntoResponse;
use eventlets_engine::{Audience, Network};

use super::json::Object;
use super::{Call, Reply};
use crate::deployed::Deployed;

/// A part's kind and name.
type Part<'a> = (&'static str, &'a str);

const HTTP: Part<'_> = ("http", "");
const OUTPUT: Part<'_> = ("output", "");

/// With the types that go over each; none where they are not known.
#[derive(Default)]
struct Links<'a>(BTreeMap<(Part<'a>, Part<'a>), BTreeSet<String>>);

impl<'a> Links<'a> {
    fn add(&mut self, from: Part<'a>, to: Part<'a>, event_type: Option<&str>) {
        self.0.entry((from, to)).or_default().extend(event_type.map(str::to_owned));
    }

    fn of(deployed: &'a Deployed) -> Self {
        let (app, mut links, mut made_within) = (&deployed.app, Self::default(), BTreeSet::new());
        let (network, eventlet) =
            (Network::likely(app), |id: usize| ("eventlet", &*app.prototypes()[id].name));
        for (id, prototype) in app.prototypes().iter().enumerate() {
            prototype.directs.iter().for_each(|next| links.add(eventlet(id), ("eventlet", next), None));
            if let Audience::Only(next) | Audience::Monitor { eventlet: next, .. } = &prototype.audience {
                links.add(eventlet(id), ("eventlet", next), None);
                continue;
            }
            for event_type in Network::likely_types(prototype) {
                let mut takers = Vec::new();
                if !matches!(prototype.audience, Audience::Output) {
                    let consumers = network.consumers(&event_type, Some(id)).into_iter();
                    takers.extend(consumers.filter(|&consumer| app.may_feed(id, consumer)).map(eventlet));
                    made_within.extend((!takers.is_empty()).then(|| event_type.clone()));
                }
                if !matches!(prototype.audience, Audience::Eventlets) {
                    let sinks =
                        deployed.sinks.iter().filter(|(_, (filter, _))| filter.may_accept_type(&event_type));
                    takers.extend(sinks.map(|(name, _)| ("sink", name.as_str())));
                    takers.extend(takers.is_empty().then_some(OUTPUT));
                }
                takers.into_iter().for_each(|taker| links.add(eventlet(id), taker, Some(&event_type)));
            }
        }

        // Anything can come from outside, but only what no eventlet publishes is expected to.
        let untyped = deployed.sources.iter().filter(|(_, source)| source.event_type.is_none());
        let inlets: Vec<_> = untyped.map(|(name, _)| ("source", name.as_str())).chain([HTTP]).collect();
        for (id, prototype) in app.prototypes().iter().enumerate() {
            for filter in
                prototype.subscriptions().filter(|_| prototype.part_of.as_ref() != Some(&prototype.name))
            {
                let types =
                    filter.required_types().map_or(vec![None], |types| types.into_iter().map(Some).collect());
                for event_type in
                    types.into_iter().filter(|name| name.is_none_or(|name| !made_within.contains(name)))
                {
                    inlets.iter().for_each(|&inlet| links.add(inlet, eventlet(id), event_type));
                }
            }
        }
        for (name, source) in &deployed.sources {
            for id in source.event_type.iter().flat_map(|event_type| network.consumers(event_type, None)) {
                links.add(("source", name), eventlet(id), source.event_type.as_deref());
            }
        }
        links
    }
}

fn describe(deployed: &Deployed) -> Object {
    let links = Links::of(deployed).0;
    let parts: Vec<Part<'_>> = [HTTP]
        .into_iter()
        .chain(deployed.sources.keys().map(|name| ("source", name.as_str())))
        .chain(deployed.app.prototypes().iter().map(|prototype| ("eventlet", prototype.name.as_str())))
        .chain(deployed.sinks.keys().map(|name| ("sink", name.as_str())))
        .chain(links.keys().any(|(_, to)| *to == OUTPUT).then_some(OUTPUT))
        .collect();
    let indices: BTreeMap<_, _> = parts.iter().zip(0..).collect();
    let part = |(kind, name): &Part<'_>| Object::new().put("kind", kind).put("name", name).end();
    let link = |((from, to), types)| {
        Object::new().put("from", indices.get(&from)).put("to", indices.get(&to)).put("types", types).end()
    };
    Object::new()
        .put("version", deployed.version)
        .list("parts", parts.iter().map(part))
        .list("links", links.into_iter().map(link))
}

pub(super) async fn get(call: Call) -> Reply {
    let deployed = call.shared.deployed();
    call.shared.blocking(&call.shared.limits.scans, move || Ok(describe(&deployed).into_response())).await
}
