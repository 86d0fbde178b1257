//! A set of eventlets that run together.

use std::any::Any;

use eventlets_expr::Filter;
use eventlets_model::Diagnostic;

use crate::converting::Converter;
use crate::route::Monitors;
use crate::{Prototype, Remotes, Tables};

const MAX_NAME_BYTES: usize = 256;

/// Immutable, and shared by all the engines that run it.
pub struct App {
    /// In name order. An eventlet's index here is its id.
    prototypes: Vec<Prototype>,
    tables: Tables,
    pub(crate) remotes: Remotes,
    pub(crate) monitors: Monitors,
    pub(crate) converter: Option<Converter>,
    annexes: Vec<Box<dyn Any + Send + Sync>>,
}

impl App {
    pub fn new(mut prototypes: Vec<Prototype>, tables: Tables) -> Result<Self, Diagnostic> {
        prototypes.sort_by(|a, b| a.name.cmp(&b.name));
        if let Some([first, second]) = prototypes.array_windows().find(|[a, b]| a.name == b.name) {
            let other =
                first.place.as_ref().map(|place| format!("; the other is at {place}")).unwrap_or_default();
            return Err(Diagnostic::at(
                second.place.clone(),
                format!("two eventlets are named {}{other}", first.name),
            ));
        }
        let is_odd = |name: &str| name.len() > MAX_NAME_BYTES || name.contains(char::is_control);
        if let Some(odd) = prototypes.iter().find(|prototype| is_odd(&prototype.name)) {
            let rule =
                format!("an eventlet's name has at most {MAX_NAME_BYTES} bytes, and no control characters");
            return Err(Diagnostic::at(odd.place.clone(), rule));
        }
        Ok(Self {
            monitors: Monitors::new(&prototypes),
            prototypes,
            tables,
            remotes: Remotes::default(),
            converter: None,
            annexes: Vec::new(),
        })
    }

    pub fn with_remotes(self, remotes: Remotes) -> Self {
        Self { remotes, ..self }
    }

    /// Lets hooks call services that the app does not name.
    pub fn allow_registry(&mut self) {
        self.remotes.has_registry = true;
    }

    pub fn services(&self) -> impl Iterator<Item = &str> {
        self.remotes.services.iter().map(String::as_str).filter(|name| !name.starts_with('('))
    }

    pub fn has_service(&self, name: &str) -> bool {
        self.remotes.services.contains(name)
    }

    /// Keeps what a front end knows of the app beyond its eventlets, for whoever shows it.
    pub fn with_annex(mut self, annex: impl Any + Send + Sync) -> Self {
        self.annexes.push(Box::new(annex));
        self
    }

    pub fn annex<T: Any>(&self) -> Option<&T> {
        self.annexes.iter().find_map(|annex| annex.downcast_ref())
    }

    pub fn has_remotes(&self) -> bool {
        self.remotes.has_registry || !(self.remotes.services.is_empty() && self.remotes.tables.is_empty())
    }

    pub fn prototype(&self, name: &str) -> Option<&Prototype> {
        self.id_of(name).map(|id| &self.prototypes[id])
    }

    pub fn prototypes(&self) -> &[Prototype] {
        &self.prototypes
    }

    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    pub fn id_of(&self, name: &str) -> Option<usize> {
        self.prototypes.binary_search_by(|prototype| prototype.name.as_str().cmp(name)).ok()
    }

    /// Whether one eventlet's events are offered to the filter of another, or to its own.
    #[inline]
    pub fn may_feed(&self, publisher: usize, consumer: usize) -> bool {
        let from = &self.prototypes[publisher];
        (consumer != publisher || from.feedback)
            && !(from.is_statement && self.prototypes[consumer].skips_rows)
    }

    /// Whether a published event can reach an instance. If none can, instances are independent.
    pub fn is_network(&self) -> bool {
        self.prototypes.len() > 1
            || self.prototypes.iter().any(|prototype| prototype.feedback || prototype.starts_at_once)
    }

    /// The filters of all eventlets, each with whose it is, or else the one that is given. With contexts, only a converted event can be tested.
    pub fn wanted_from_outside(&self, given: Option<&str>) -> Result<Vec<(String, Filter)>, String> {
        if let Some(text) = given {
            return Ok(vec![(
                "its filter".to_owned(),
                Filter::parse(text).map_err(|error| format!("its filter: {error}"))?,
            )]);
        } else if self.converter.is_some() || self.prototypes.is_empty() {
            return Ok(vec![("the app".to_owned(), Filter::default())]);
        }
        Ok(self
            .prototypes
            .iter()
            .flat_map(|it| it.subscriptions().map(|filter| (it.name.clone(), filter.clone())))
            .collect())
    }

    /// Whether XML events must be decoded with their tree.
    pub fn uses_xpath(&self) -> bool {
        let uses = |prototype: &Prototype| {
            prototype.key.is_xpath() || prototype.subscriptions().any(|f| f.is_xpath())
        };
        self.prototypes.iter().any(uses)
    }
}
