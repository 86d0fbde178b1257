//! A source of sealed events: what it asks its broker for, and opening what comes.

use std::path::Path;

use eventlets_connect::{Message, Offsets, Routes, Source};
use eventlets_engine::App;
use eventlets_expr::{Filter, PredicateIndex};
use eventlets_model::{Block, json};
use eventlets_private::{Subscriber, Wire, order_of};

pub(crate) struct Opener {
    subscriber: Subscriber,
    wire: Wire,
    filters: Vec<Filter>,
    index: PredicateIndex,
}

fn decoded(json: &[u8]) -> Option<Block> {
    json::decode_one(str::from_utf8(json).ok()?).ok()
}

/// Each with whose it is.
fn wanted(source: &Source, app: &App) -> Result<Vec<(String, Filter)>, String> {
    app.wanted_from_outside(source.private.as_ref().and_then(|private| private.filter.as_deref()))
}

impl Opener {
    /// `None` for a source that is not private. `folder` is the app's.
    pub fn new(source: &Source, app: &App, folder: &Path) -> Result<Option<Self>, String> {
        let Some(private) = &source.private else { return Ok(None) };
        let note = "note: a relative `keys` starts at the app's folder that `serve` was given, or else at its working directory";
        let (keys, wanted) = (folder.join(&private.keys), wanted(source, app)?);
        let subscriber = Subscriber::open(&keys)
            .map_err(|cause| if keys.exists() { cause } else { format!("{cause}\n  {note}") })?;
        let wire = if source.takes_selectors() { Wire::Events } else { Wire::Subjects };
        subscriber.explain(&wanted, wire, private.refuses_wider)?;
        let filters = Vec::from_iter(wanted.into_iter().map(|(_, filter)| filter));
        Ok(Some(Self {
            index: PredicateIndex::new(&Vec::from_iter((0..).zip(&filters))),
            subscriber,
            wire,
            filters,
        }))
    }

    /// It goes on with what was logged beside the offsets.
    pub(super) fn routes(&mut self, saved: &Offsets) -> Routes {
        self.subscriber.restore_seen(saved);
        let mut routes =
            Routes { selector: String::new(), subjects: Vec::new(), outdated: Vec::new(), order_of };
        if self.wire == Wire::Events {
            routes.selector = self.subscriber.selector(&self.filters);
        } else {
            (routes.subjects, routes.outdated) =
                (self.subscriber.subjects(&self.filters), self.subscriber.earlier_subjects());
            routes.outdated.retain(|subject| !routes.subjects.contains(subject));
        }
        routes
    }

    /// Whether it is to subscribe anew, for a new grant.
    pub(super) fn has_new_keys(&mut self) -> Result<bool, String> {
        self.subscriber.refresh()
    }

    pub(super) fn serves(&self, source: &Source, app: &App) -> bool {
        wanted(source, app)
            .is_ok_and(|all| all.iter().map(|(_, it)| it.text()).eq(self.filters.iter().map(Filter::text)))
    }

    pub(super) fn take_seen(&mut self) -> Offsets {
        self.subscriber.take_seen()
    }

    /// `None` for an event that only a widened subscription has brought.
    pub(super) fn open(&mut self, message: &Message) -> Result<Option<Message>, String> {
        let (payload, mut candidates) = (message.payload.as_ref()?, Vec::new());
        let json = match self.wire {
            Wire::Events => self.subscriber.open_event(decoded(payload).ok_or("it is not JSON")?.event(0)),
            Wire::Subjects => self
                .subscriber
                .open_message(&Vec::from_iter(message.parts.iter().map(|(_, part)| part.as_str())), payload),
        }?;
        let block = decoded(&json).ok_or("what is sealed in it is no event")?;
        self.index.candidates(block.event(0), &mut candidates);
        let is_wanted = candidates
            .into_iter()
            .map(|id| &self.filters[id as usize])
            .any(|it| it.is_xpath() || it.matches(block.event(0)));
        Ok(is_wanted.then(|| Message {
            place: message.place.clone(),
            payload: Ok(json),
            parts: Vec::new(),
            properties: Vec::new(),
        }))
    }
}
