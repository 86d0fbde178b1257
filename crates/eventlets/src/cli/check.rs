//! `eventlets check`: loads an app, and compares its subscriptions with its advertisements.

use std::collections::BTreeMap;
use std::path::Path;

use eventlets_connect::Source;
use eventlets_engine::{App, Audience, Instantiation, Network, Prototype};
use eventlets_model::{Diagnostic, did_you_mean, nearest};
use eventlets_private::{PAILLIER_LEAKS, Subscriber, Wire};

use super::args::AppArgs;
use super::terminal::{self, count};
use super::{Stop, load};
use crate::native::Compiled;

pub(super) fn check(compiled: &[Compiled], args: &AppArgs) -> Result<(), Stop> {
    let load::Loaded { app, settings, folder, .. } =
        load::load(compiled, args.app.as_deref(), args.budgets, false)?;
    let mut publishers = Publishers::new();
    for (id, prototype) in
        app.prototypes().iter().enumerate().filter(|(_, it)| !matches!(it.audience, Audience::Only(_)))
    {
        let declared = prototype.publishes.iter().flatten().map(String::as_str);
        for event_type in declared.chain(prototype.lifecycle_types().map(|name| -> &str { name })) {
            publishers.entry(event_type).or_default().push(id);
        }
    }
    let checker = Checker { app: &app, network: Network::of(&app), publishers };
    for (id, prototype) in app.prototypes().iter().enumerate() {
        terminal::print(checker.describe(id, prototype).as_bytes())?;
        checker.warnings(id, prototype).iter().for_each(terminal::warning);
    }
    for (name, source) in &settings.sources {
        check_routing(name, source, &app, &folder).map_err(|cause| format!("source {name}: {cause}"))?;
    }
    let (eventlets, tables) =
        (app.prototypes().len() as u64, (app.tables().len() + settings.tables.len()) as u64);
    terminal::say(format!(
        "{} and {} load without errors",
        count(eventlets, "eventlet"),
        count(tables, "table")
    ));
    Ok(())
}

/// The keys may well be on another machine, but only they know the routes.
fn check_routing(name: &str, source: &Source, app: &App, folder: &Path) -> Result<(), String> {
    let Some(private) = &source.private else { return Ok(()) };
    let (wanted, keys) = (app.wanted_from_outside(private.filter.as_deref())?, folder.join(&private.keys));
    if !keys.exists() {
        terminal::warning(format!(
            "source {name}: there is no {}, so how its filters are routed is not checked",
            keys.display()
        ));
        return Ok(());
    }
    let (subscriber, wire) =
        (Subscriber::open(&keys)?, if source.takes_selectors() { Wire::Events } else { Wire::Subjects });
    if subscriber.is_blinded() {
        terminal::warning(format!("source {name}: {PAILLIER_LEAKS}"));
    }
    let lines = subscriber
        .explain(&wanted, wire, private.refuses_wider)?
        .into_iter()
        .map(|line| format!("  {line}\n"));
    terminal::print(terminal::printable(&format!("source {name}\n{}", String::from_iter(lines))).as_bytes())
        .map_err(|error| error.to_string())
}

/// Who advertises each type.
type Publishers<'a> = BTreeMap<&'a str, Vec<usize>>;

struct Checker<'a> {
    app: &'a App,
    network: Network<'a>,
    publishers: Publishers<'a>,
}

impl Checker<'_> {
    fn names<'i>(&self, ids: impl IntoIterator<Item = &'i usize>) -> Vec<&str> {
        ids.into_iter().map(|&id| self.app.prototypes()[id].name.as_str()).collect()
    }

    fn sources(&self, id: usize, event_type: &str) -> Vec<&str> {
        let is_it = |name: &str, other: usize| self.app.type_as_seen(name, Some(other), id) == event_type;
        let publishers: Vec<_> = match self.app.contexts() {
            None => self.publishers.get(event_type).into_iter().flatten().collect(),
            Some(_) => self
                .publishers
                .iter()
                .flat_map(|(name, all)| all.iter().filter(|&&other| is_it(name, other)))
                .collect(),
        };
        self.names(publishers.into_iter().filter(|&&other| self.app.may_feed(other, id)))
    }

    fn consumers(&self, id: usize, event_type: &str) -> String {
        if let Audience::Only(consumer) = &self.app.prototypes()[id].audience {
            return consumer.clone();
        }
        self.names(
            self.network
                .consumers(event_type, Some(id))
                .iter()
                .filter(|&&other| self.app.may_feed(id, other)),
        )
        .join(", ")
    }

    fn describe(&self, id: usize, prototype: &Prototype) -> String {
        let key = prototype.key.texts().collect::<Vec<_>>().join(", ");
        let mut rows = vec![
            ("filter", prototype.filter.text().to_owned()),
            ("key", if key.is_empty() { "none: one instance".to_owned() } else { key }),
            ("context", prototype.context.clone().unwrap_or_default()),
            ("validity", prototype.validity.to_string()),
        ];
        for event_type in subscribed_types(prototype) {
            rows.push(match self.sources(id, event_type).join(", ") {
                sources if sources.is_empty() => {
                    ("takes", format!("{event_type} from the input only: no eventlet advertises it"))
                }
                sources => ("takes", format!("{event_type} from {sources}")),
            });
        }
        for event_type in prototype.publishes.iter().flatten() {
            rows.push(match self.consumers(id, event_type) {
                consumers if consumers.is_empty() => {
                    ("publishes", format!("{event_type} to the output only: no eventlet takes it"))
                }
                consumers => ("publishes", format!("{event_type} to {consumers}")),
            });
        }
        let rows = rows
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(label, text)| format!("  {label:<10} {text}\n"));
        [format!("{}\n", prototype.name)].into_iter().chain(rows).collect()
    }

    fn warnings(&self, id: usize, prototype: &Prototype) -> Vec<Diagnostic> {
        let name = &prototype.name;
        // A process has checks of its own.
        if prototype.openers.is_some() {
            return Vec::new();
        }
        let mut messages = Vec::new();
        for event_type in
            subscribed_types(prototype).filter(|event_type| self.sources(id, event_type).is_empty())
        {
            if self.publishers.contains_key(event_type) {
                // A query has no such setting, and its compiler warns.
                messages.extend((!prototype.is_statement).then(|| {
                    format!(
                        "{name} takes `{event_type}`, but gets its own only with `static feedback = true`"
                    )
                }));
            } else if let Some(near) = self.likely_meant(id, event_type) {
                messages.push(format!(
                    "{name} takes `{event_type}`, which no eventlet advertises; did you mean `{near}`?"
                ));
            }
        }
        if prototype.supervisor.is_none() && self.network.downstream(id).contains(&id) {
            messages.push(format!(
                "what {name} publishes can come back to it; a run stops if that cycle never ends"
            ));
        }
        if prototype.instantiation == Instantiation::Explicit && prototype.supervisor.is_none() {
            messages
                .push(format!("{name} is instantiated only on command, so `run` creates no instance of it"));
        }
        let mut warnings: Vec<_> =
            messages.into_iter().map(|message| Diagnostic::at(prototype.place.clone(), message)).collect();
        warnings.extend(prototype.program.growth());
        for (event_type, place) in prototype.program.published_types() {
            let consumers = self.consumers(id, &event_type);
            let message = match &prototype.publishes {
                Some(types) if !types.contains(&event_type) => {
                    let hint = did_you_mean(&event_type, types.iter().map(String::as_str));
                    format!("{name} publishes `{event_type}`, which it does not advertise{hint}")
                }
                None if !consumers.is_empty() && prototype.supervisor.is_none() => format!(
                    "{name} publishes `{event_type}`, which {consumers} can take; advertise it in `static publishes`, \
                     so that {name} is removed first at the end of input"
                ),
                _ => continue,
            };
            warnings.push(Diagnostic::at(place, message));
        }
        warnings
    }

    /// A type that another eventlet advertises, and that `event_type` may be a slip for.
    fn likely_meant(&self, id: usize, event_type: &str) -> Option<&str> {
        let is_named =
            |other: &str| self.app.prototypes().iter().flat_map(subscribed_types).any(|named| named == other);
        let is_slip = |other: &&str| {
            let is_close =
                strsim::damerau_levenshtein(&other.to_lowercase(), &event_type.to_lowercase()) <= 2;
            // That nobody takes a type hints at a slip, but policies' actions mostly go to sinks.
            let is_orphan = !is_named(other) && *other != eventlets_policy::ACTION_TYPE;
            !self.sources(id, other).is_empty() && (is_close || is_orphan)
        };
        nearest(event_type, self.publishers.keys().copied().filter(is_slip))
    }
}

fn subscribed_types(prototype: &Prototype) -> impl Iterator<Item = &str> {
    prototype
        .subscriptions()
        .flat_map(|filter| filter.named_types())
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
}
