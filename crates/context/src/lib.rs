//! Contexts: how producers and consumers each name, arrange and measure the same events.
//!
//! Every context is described against the root, so `n` of them need `n` descriptions. An event goes from its producer's
//! context to the root, and from there to each consumer's. [`Contexts::read`] checks the descriptions and compiles them to
//! steps; [`Contexts::bind`] keeps those steps that the consumers need; a [`Conversion`] runs them for one event.

mod compile;
mod conversion;
mod pass;
mod producers;
mod rules;
mod step;
mod types;
mod walk;
mod written;

use eventlets_expr::{Filter, SyntaxError};
use eventlets_model::{Fields, Functions, did_you_mean};
use hashbrown::HashMap;

pub use conversion::Conversion;
use pass::Pass;
use producers::Producers;
use step::Step;

/// The attribute that names the broker source of an event, if a producer asks for that source.
pub const SOURCE: &str = "$source";

/// An index into the contexts.
pub type ContextId = u16;
/// That of a participant who names none: for each type of event, its root.
pub const ROOT: ContextId = 0;

/// Gives the rows of a table, whose first field is the key, or says why not.
pub type TableRows<'a, 'b> = &'a dyn Fn(&str) -> Result<Vec<Fields<'b>>, String>;

/// One type of event, as one context has it.
#[derive(Default)]
struct Dialect {
    /// Its names there; consumers get the first.
    names: Vec<String>,
    to_root: Vec<Step>,
    from_root: Vec<Step>,
    /// Once bound. `None` where nothing changes.
    inbound: Option<Pass>,
    outbound: Option<Pass>,
    is_wanted: bool,
}

/// What the name of an event's type stands for.
#[derive(Clone, Copy)]
struct Named {
    kind: usize,
    /// That which the name implies.
    context: ContextId,
    is_root_name: bool,
}

struct Context {
    name: String,
    by_name: HashMap<String, Named>,
    /// By type.
    dialects: Vec<Dialect>,
    /// The eventlets that `eventlets.toml` puts here, each with its offset there.
    eventlets: Vec<(String, usize)>,
}

/// A type of event as its root declares it.
pub struct RootType {
    pub name: String,
    /// Dotted paths, each with its unit.
    pub attributes: Vec<(String, Option<eventlets_model::unit::Unit>)>,
}

pub struct Contexts {
    pub root_types: Vec<RootType>,
    /// What is legal, but likely a slip.
    pub doubts: Vec<SyntaxError>,
    contexts: Vec<Context>,
    producers: Producers,
    /// Those that have consumers, once bound.
    consumed: Vec<ContextId>,
}

/// What an eventlet needs of events.
pub struct Consumer<'a> {
    pub name: &'a str,
    pub context: ContextId,
    pub filters: Vec<&'a Filter>,
    /// The attributes that its filters and its key read.
    pub routes_by: Vec<String>,
    /// Those that it reads beside them, if that is known.
    pub reads: Option<Vec<String>>,
}

impl Contexts {
    /// From the text of `eventlets.toml`. `None` if that has no context.
    pub fn read(
        text: &str,
        functions: Functions<'_>,
        tables: TableRows<'_, '_>,
    ) -> Result<Option<Self>, SyntaxError> {
        let written = written::read(text)?;
        if written.contexts.is_empty() && written.producers.is_empty() {
            return Ok(None);
        }
        compile::compile(&written, functions, tables).map(Some)
    }

    pub fn id_of(&self, name: &str) -> Result<ContextId, String> {
        let names = || self.contexts.iter().map(|context| context.name.as_str());
        let found = names().skip(1).position(|known| known == name).map(|index| index as ContextId + 1);
        found.ok_or_else(|| {
            format!("there is no context `{name}` in eventlets.toml{}", did_you_mean(name, names()))
        })
    }

    /// The eventlets that contexts list: each with its context's name, and its offset in the text.
    pub fn listed_eventlets(&self) -> impl Iterator<Item = (&str, &str, usize)> {
        self.contexts.iter().flat_map(|context| {
            context
                .eventlets
                .iter()
                .map(|(eventlet, offset)| (eventlet.as_str(), context.name.as_str(), *offset))
        })
    }

    /// The broker sources that producers name, each with its offset in the text.
    pub fn sources(&self) -> impl Iterator<Item = (&str, usize)> {
        self.producers.sources()
    }

    pub fn consumed(&self) -> &[ContextId] {
        &self.consumed
    }

    /// What a consumer in `to` has as the type of an event that is published in `from`.
    pub fn type_as_seen<'a>(&'a self, name: &'a str, from: ContextId, to: ContextId) -> &'a str {
        self.type_in(from, name).map_or(name, |named| &self.dialect(to, named.kind).names[0])
    }

    /// A name that the context itself has comes before that of another.
    #[inline(always)]
    fn type_in(&self, context: ContextId, name: &str) -> Option<Named> {
        let own = self.contexts[usize::from(context)].by_name.get(name).copied();
        own.or_else(|| Some(Named { context, ..*self.contexts[usize::from(ROOT)].by_name.get(name)? }))
    }

    #[inline]
    fn dialect(&self, context: ContextId, kind: usize) -> &Dialect {
        &self.contexts[usize::from(context)].dialects[kind]
    }

    /// For `eventlets explain`: what each context does to each type, on the way to the root.
    pub fn explain(&self) -> String {
        let mut text = String::new();
        for context in &self.contexts[1..] {
            text += &format!("context {}\n", context.name);
            let before = text.len();
            for (dialect, root) in context.dialects.iter().zip(&self.contexts[0].dialects) {
                if dialect.names != root.names || !dialect.to_root.is_empty() {
                    text += &format!("  {} → {}\n", dialect.names.join(", "), root.names[0]);
                    text.extend(dialect.to_root.iter().map(|step| format!("    {step}\n")));
                }
            }
            text += if text.len() == before { "  has all events as their roots do\n" } else { "" };
        }
        text
    }
}
