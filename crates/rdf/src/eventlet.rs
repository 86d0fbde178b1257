//! A query as an eventlet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use eventlets_engine::{
    Attributes, Failure, Hook, HookContext, Logic, Program, Prototype, Slot, StateOutline, Watch,
};
use eventlets_expr::{Constant, Expr, Filter, Reference, SyntaxError};
use eventlets_model::{Diagnostic, Millis, Path, Place, excerpt, time};
use serde::{Deserialize, Serialize};
use spareval::CancellationToken;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::compile::Product;
use crate::knowledge::Knowledge;
use crate::plan::Plan;
use crate::run::{Kept, Matcher};
use crate::syntax::{Extent, Syntax};
use crate::term::Row;
use crate::{MAX_KEPT, MAX_STEP_ROWS};

const MARK: u8 = b'S';
const TIMER: &str = "due";
const MAX_COMPILE_TIME: Duration = Duration::from_secs(60);
/// The parser and the optimiser recurse once for each operator of a chain.
const COMPILE_STACK_BYTES: usize = 256 << 20;
const ROW_BYTES: usize = 250;

pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
    /// Where a byte of the text is, for the user.
    pub place: &'a dyn Fn(usize) -> Place,
}

/// An app's knowledge base, and what its queries need of it.
#[derive(Default)]
pub struct Sensing {
    pub knowledge: Knowledge,
    /// For each sensor that is read, by its IRI: the eventlets that do.
    pub readers: BTreeMap<String, Vec<String>>,
}

fn plan(text: &str, knowledge: &Knowledge) -> Result<(Product, Option<String>), SyntaxError> {
    let (cancellation, (done, waiting)) = (CancellationToken::new(), mpsc::channel::<()>());
    let work = || {
        let (_done, syntax) = (done, Syntax::parse(text)?);
        Ok((crate::compile::compile(&syntax, knowledge, cancellation.clone())?, syntax.row_type))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(COMPILE_STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| SyntaxError::new(0, format!("cannot compile the query: {error}")))?;
        if waiting.recv_timeout(MAX_COMPILE_TIME) == Err(mpsc::RecvTimeoutError::Timeout) {
            cancellation.cancel();
        }
        thread.join().unwrap_or_else(|_| Err(SyntaxError::new(0, "cannot compile the query")))
    })
}

/// Sensors that are told by name share one list.
fn filter(plan: &Plan) -> Filter {
    let (mut names, mut others, mut texts) = (BTreeSet::new(), Vec::new(), Vec::new());
    for filter in plan.feeds.iter().map(|feed| &feed.filter) {
        match filter.selector() {
            Some(Expr::Constant(Constant::Bool(true))) | None => return Filter::default(),
            Some(Expr::In(subject, list)) if matches!(&**subject, Expr::Attribute(it) if it.as_str() == "sensor") => {
                names.extend(list.clone())
            }
            Some(other) => others.push(other.clone()),
        }
        texts.push(filter.text());
    }
    others.extend(
        (!names.is_empty())
            .then(|| Expr::In(Box::new(Expr::Attribute(Path::dotted("sensor"))), Vec::from_iter(names))),
    );
    let more = texts.drain(texts.len().min(10)..).len();
    let text = texts.join(" OR ")
        + &if more > 0 { format!(" OR those of {more} more streams") } else { String::new() };
    Filter::compiled(text, if others.len() == 1 { others.remove(0) } else { Expr::Or(others) })
}

impl Sensing {
    /// With the warnings.
    pub fn compile(&mut self, source: &Source<'_>) -> Result<(Prototype, Vec<Diagnostic>), Diagnostic> {
        let Self { knowledge, readers } = self;
        let located = |error: SyntaxError| Diagnostic::at((source.place)(error.offset), error.message);
        let (Product { plan, key, warnings, growth }, row_type) =
            plan(source.text, knowledge).map_err(located)?;
        let (row_type, place) = (row_type.unwrap_or(source.name.to_owned()), (source.place)(0));
        for sensor in plan.feeds.iter().flat_map(|feed| &feed.sensor) {
            readers.entry(sensor.iri.clone()).or_default().push(source.name.to_owned());
        }
        let wholes = plan.wanted.wholes.iter().map(|(path, _)| path.as_str());
        let reads = BTreeSet::from_iter(plan.wanted.attributes.keys().map(String::as_str).chain(wholes))
            .into_iter()
            .map(|it| Reference::attribute(&Path::dotted(it)));
        let is_timed = |extent: Extent| extent.entry(0) > 0 || extent.exit(0).is_some();
        let (filter, reads, has_timers) =
            (filter(&plan), reads.collect(), plan.windows.iter().any(|it| is_timed(it.extent)));
        let mut warnings = Vec::from_iter(warnings.into_iter().map(located));
        if filter.named_types().into_iter().any(|taken| taken == row_type) {
            let message = format!(
                "{} takes `{}`, which it publishes, but it never gets its own output",
                source.name,
                excerpt(&row_type)
            );
            warnings.push(Diagnostic::at(place.clone(), message));
        }
        let query = Query {
            is_punctual: plan.is_punctual(),
            is_keyed: key.texts().next().is_some(),
            plan,
            row_type: row_type.clone(),
            place: place.clone(),
            fingerprint: xxh3_64_with_seed(source.text.as_bytes(), knowledge.fingerprint),
            growth: growth.into_iter().take(2).map(located).collect(),
        };
        if Matcher::new(&query.plan, 0, 0, Vec::new()).is_none() {
            return Err(*query.overflow("the knowledge base alone"));
        }
        let prototype = Prototype {
            place: Some(place),
            filter,
            key,
            publishes: Some(vec![row_type]),
            has_timers,
            is_statement: true,
            output_bytes: eventlets_engine::MAX_STATEMENT_OUTPUT_BYTES,
            reads,
            ..Prototype::new(source.name, Arc::new(QueryProgram(Arc::new(query))))
        };
        Ok((prototype, warnings))
    }
}

struct Query {
    plan: Plan,
    is_punctual: bool,
    is_keyed: bool,
    row_type: String,
    place: Place,
    fingerprint: u64,
    growth: Vec<Diagnostic>,
}

impl Query {
    fn failure(&self, message: impl Into<String>) -> Failure {
        Diagnostic::at(self.place.clone(), message).into()
    }

    fn overflow(&self, cause: &str) -> Failure {
        self.failure(format!("{cause} makes more partial solutions than the limit of {MAX_STEP_ROWS}; join on a variable, or narrow the windows"))
    }
}

/// Stored as it is declared here.
#[derive(Serialize, Deserialize)]
struct Stored<E> {
    now: Millis,
    count: u64,
    timer: Option<Millis>,
    events: Vec<E>,
}

fn decode(state: &[u8]) -> Result<Stored<Kept>, Failure> {
    let stored = state.strip_prefix(&[MARK]).and_then(|bytes| postcard::from_bytes(bytes).ok());
    stored.ok_or_else(|| Diagnostic::new("its state is not that of a stream query").into())
}

struct QueryProgram(Arc<Query>);

impl Program for QueryProgram {
    fn start(&self, _: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        Ok(Box::new(QueryLogic {
            query: self.0.clone(),
            instances: Vec::new(),
            rows: Vec::new(),
            scratch: Attributes::default(),
        }))
    }

    fn growth(&self) -> Vec<Diagnostic> {
        self.0.growth.clone()
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        let events = decode(state).ok()?.events;
        let latest = Vec::from_iter(
            events[events.len().saturating_sub(20)..].iter().map(|it| String::from_utf8_lossy(&it.json)),
        );
        let since = events
            .first()
            .map_or("null".to_owned(), |it| format!("\"{}\"", time::format_instant(it.arrival)));
        json.extend(
            format!(r#"{{"events":{},"since":{since},"latest":[{}]}}"#, events.len(), latest.join(","))
                .bytes(),
        );
        Some(())
    }
}

struct Instance {
    matcher: Matcher,
    timer: Option<Millis>,
}

struct QueryLogic {
    query: Arc<Query>,
    instances: Vec<Option<Instance>>,
    rows: Vec<Row>,
    scratch: Attributes,
}

impl QueryLogic {
    fn fill(
        &mut self,
        slot: Slot,
        Stored { now, count, timer, events }: Stored<Kept>,
    ) -> Result<(), Failure> {
        let matcher = Matcher::new(&self.query.plan, now, count, events)
            .ok_or_else(|| self.query.overflow("a kept event"))?;
        self.instances.resize_with(self.instances.len().max(slot as usize + 1), || None);
        self.instances[slot as usize] = Some(Instance { matcher, timer });
        Ok(())
    }

    fn publish(&mut self, hook: Hook<'_>, ctx: &mut HookContext<'_>) {
        for row in self.rows.drain(..) {
            self.scratch.clear();
            for (name, term) in self.query.plan.selected.iter().zip(&*row).filter(|(_, term)| term.is_bound())
            {
                self.scratch.begin(name).into_iter().flatten().for_each(|out| term.write_json(out));
            }
            if let Err(cause) = ctx.publish(&self.query.row_type, &self.scratch) {
                return ctx.complain(hook, *self.query.failure(format!("rows are missing: {cause}")));
            }
        }
    }
}

impl Logic for QueryLogic {
    /// It fails only before it has changed anything. What goes wrong later is a dead letter too, but stands.
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        if let Hook::Instantiation = hook {
            return self.fill(slot, Stored { now: ctx.now(), count: 0, timer: None, events: Vec::new() });
        }
        let (query, plan) = (&*self.query, &self.query.plan);
        let Some(Some(Instance { matcher, timer })) = self.instances.get_mut(slot as usize) else {
            return Ok(());
        };
        match hook {
            Hook::Timer(_) => *timer = None,
            Hook::Event(_)
                if matcher.rows() >= MAX_KEPT && matcher.next_due(plan).is_none_or(|due| due > ctx.now()) =>
            {
                return Err(query.failure(format!(
                    "the query keeps {MAX_KEPT} events and partial solutions, which is the limit"
                )));
            }
            Hook::Event(_) => {}
            _ => return Ok(()),
        }
        let (now, mut overflows) = (ctx.now(), Vec::new());
        if matcher.pass_time(plan, now, &mut self.rows).is_err() {
            matcher.now = now;
            overflows.push(("the passing of time", matcher.recover(plan, None)));
        }
        if let Hook::Event(event) = hook
            && matcher.take(plan, event, &mut self.rows).is_err()
        {
            overflows.push(("the event", matcher.recover(plan, Some(matcher.count))));
        }
        for (cause, is_whole) in overflows {
            let loss = if is_whole { "rows are missing" } else { "its windows were emptied" };
            ctx.complain(hook, *query.overflow(&format!("{loss}: {cause}")));
        }
        // Where leaving brings no new solution, events need only leave before the next comes.
        let due = if query.is_punctual { matcher.next_due(plan) } else { matcher.last_due(plan) };
        if query.is_keyed && matcher.entries() == 0 {
            ctx.complete();
        } else if let Some(due) = due.filter(|&due| timer.is_none_or(|set| due < set))
            && ctx.set_timer(TIMER, due - now).is_ok()
        {
            *timer = Some(due);
        }
        self.publish(hook, ctx);
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.instances.get_mut(slot as usize).into_iter().for_each(|instance| *instance = None);
    }

    fn save(&mut self, slot: Slot, _: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        let Some(Some(Instance { matcher, timer })) = self.instances.get(slot as usize) else {
            return Ok(());
        };
        out.push(MARK);
        let stored =
            Stored { now: matcher.now, count: matcher.count, timer: *timer, events: matcher.events() };
        postcard::to_io(&stored, out)
            .map(drop)
            .map_err(|error| self.query.failure(format!("cannot store its state: {error}")))
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        self.fill(slot, decode(state)?)
    }

    /// The new version starts with the events that the old one kept.
    fn upgrade(
        &mut self,
        state: &[u8],
        _: &StateOutline,
        _: bool,
        ctx: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let stored = Stored { now: ctx.now(), ..decode(state)? };
        postcard::to_extend(&stored, vec![MARK]).map_err(|error| self.query.failure(error.to_string()))
    }

    fn timer_after_upgrade(&self) -> Option<&'static str> {
        Some(TIMER)
    }

    fn held_bytes(&self, states: usize, sample: &[Slot]) -> usize {
        let instances = sample.iter().filter_map(|&slot| self.instances.get(slot as usize)?.as_ref());
        let rows: usize = instances.map(|it| it.matcher.rows() + self.query.plan.operators.len()).sum();
        states * rows * ROW_BYTES / sample.len().max(1)
    }
}
