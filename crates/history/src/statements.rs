//! EPL on an engine of its own, which is fed from the log: for a subscription, or over the past.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use eventlets_engine::shelf::Shelf;
use eventlets_engine::{App, Config, Effect, Engine, Progress, Report, Route, Standing, Tables};
use eventlets_epl::{Compiler, Purpose};
use eventlets_expr::Filter;
use eventlets_model::{Block, Diagnostic, Event, Millis};
use serde::{Deserialize, Serialize};

use crate::Need;

const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_STATEMENTS: usize = 32;
/// Of the rows that one event or one instant gives.
const MAX_BURST_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Compiled {
    app: Arc<App>,
    /// Whether each row is just the event that it came of.
    pub only_filters: bool,
}

impl Compiled {
    /// As for `eventlets query`: the rows are those of the last statement.
    pub fn new(text: &str, tables: &Tables) -> Result<Self, String> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(format!("it is longer than the limit of {} KiB", MAX_TEXT_BYTES >> 10));
        }
        let databases = Default::default();
        let mut compiler = Compiler::new(tables, &databases);
        compiler.add("<query>", "Query", text.to_owned(), Purpose::LastRows);
        let (only_filters, mut prototypes) = (compiler.only_filters(), compiler.statements());
        if !compiler.errors.is_empty() {
            return Err(compiler
                .errors
                .iter()
                .take(10)
                .map(Diagnostic::to_string)
                .collect::<Vec<_>>()
                .join("\n"));
        }
        if prototypes.len() > MAX_STATEMENTS {
            return Err(format!("it has more than {MAX_STATEMENTS} statements"));
        }
        // A hook's rows are all written before any is seen here. This leaves room to tell a burst beyond the limit.
        prototypes.iter_mut().for_each(|prototype| prototype.output_bytes = 2 * MAX_BURST_BYTES);
        let app = App::new(prototypes, Tables::new()).map_err(|error| error.to_string())?;
        Ok(Self { app: Arc::new(app), only_filters })
    }

    /// Only an event that passes one of them makes a difference.
    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.app.prototypes().iter().map(|prototype| &prototype.filter)
    }

    pub fn need(&self) -> Need {
        Need::any(self.filters().map(Need::of))
    }
}

/// Stored as it is declared here.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// `None` before they have started.
    now: Option<Millis>,
    standings: Vec<Standing>,
    entries: BTreeMap<Vec<u8>, Vec<u8>>,
}

#[derive(Clone, Default)]
struct Kept(Rc<RefCell<(Saved, Option<String>)>>);

impl Shelf for Kept {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) {
        let value = self.0.borrow().0.entries.get(key).cloned();
        value.iter().for_each(|value| found(value));
    }

    fn keys(&self, from: &[u8], to: &[u8], limit: usize, each: &mut dyn FnMut(&[u8])) {
        let (saved, _) = &*self.0.borrow();
        saved
            .entries
            .range(from.to_vec()..)
            .map(|(key, _)| key)
            .take_while(|key| &key[..] < to)
            .take(limit)
            .for_each(|key| each(key));
    }

    fn fail(&self, cause: String) {
        self.0.borrow_mut().1.get_or_insert(cause);
    }
}

/// Is given each row as JSON.
type Give<'a> = &'a mut dyn FnMut(&[u8]);

/// After an error it is good for nothing.
pub struct Statements {
    engine: Engine,
    kept: Kept,
    is_started: bool,
    scratch: (Block, Vec<u32>, Vec<Route>),
}

impl Statements {
    /// `saved` is empty for new ones.
    pub fn new(Compiled { app, .. }: &Compiled, saved: &[u8]) -> Result<Self, String> {
        let saved: Saved = match saved {
            [] => Saved::default(),
            bytes => {
                eventlets_node::decode(bytes, || "its state".to_owned()).map_err(|error| error.to_string())?
            }
        };
        let mut engine = Engine::new(app.clone(), Config::default(), &Arc::default())
            .map_err(|error| error.to_string())?;
        let (now, standings, kept) =
            (saved.now, saved.standings.clone(), Kept(Rc::new(RefCell::new((saved, None)))));
        engine.take_up(Box::new(kept.clone()), now.unwrap_or(engine.now()), 0, |name| {
            standings.get(app.id_of(name)?).cloned()
        });
        Ok(Self { engine, kept, is_started: now.is_some(), scratch: Default::default() })
    }

    pub fn save(&mut self) -> Vec<u8> {
        let mut changes = Vec::new();
        self.engine.shelve(&mut |key, value| changes.push((key.to_vec(), value.map(<[u8]>::to_vec))));
        let bytes = {
            let (saved, _) = &mut *self.kept.0.borrow_mut();
            for (key, value) in changes {
                match value {
                    Some(value) => saved.entries.insert(key, value),
                    None => saved.entries.remove(&key),
                };
            }
            (saved.now, saved.standings) =
                (self.is_started.then(|| self.engine.now()), self.engine.standings().collect());
            eventlets_node::encoded(saved)
        };
        self.engine.reopen_shelf();
        bytes
    }

    pub fn held_bytes(&self) -> usize {
        self.engine.held_bytes()
    }

    /// Nothing happens by itself before then.
    pub fn next_due(&self) -> Millis {
        self.engine.next_due()
    }

    /// Does nothing the second time.
    pub fn start(&mut self, time: Millis, give: Give<'_>) -> Result<(), String> {
        if std::mem::replace(&mut self.is_started, true) {
            return Ok(());
        }
        self.advance(time, give)?;
        self.engine.start_all(0);
        self.advance(time, give)
    }

    /// Fires all that is due by then.
    pub fn advance(&mut self, time: Millis, give: Give<'_>) -> Result<(), String> {
        let mut bytes = 0;
        loop {
            let progress = self.engine.advance(time);
            let effects = self.engine.effects();
            for index in 0..effects.len() {
                match effects.get(index) {
                    Effect::Published(row) => {
                        bytes += row.len();
                        if bytes > MAX_BURST_BYTES {
                            let limit = MAX_BURST_BYTES >> 20;
                            return Err(format!("it gives more than {limit} MiB of rows at once"));
                        }
                        give(row.trim_ascii_end());
                    }
                    Effect::Report(Report::DeadLetter(letter)) => return Err(letter.error.message.clone()),
                    Effect::Report(Report::Fault(fault)) => return Err(fault.message.clone()),
                    _ => {}
                }
            }
            effects.clear();
            if progress == Progress::Done {
                return self.kept.0.borrow().1.clone().map_or(Ok(()), Err);
            }
        }
    }

    /// At the time that they have been advanced to.
    pub fn take(&mut self, event: Event<'_>, give: Give<'_>) -> Result<(), String> {
        let (block, candidates, routes) = &mut self.scratch;
        block.clear();
        routes.clear();
        block.push(event);
        self.engine.app().route(block, 0, candidates, |route| routes.push(route));
        self.engine.deliver(0, block.event(0), routes);
        self.advance(self.engine.now(), give)
    }
}
