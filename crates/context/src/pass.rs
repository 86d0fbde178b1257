//! Keeps the steps that consumers need, and puts off those that no filter or key needs.

use std::collections::BTreeSet;

use eventlets_model::Path;

use crate::step::{Step, Work};
use crate::{Consumer, ContextId, Contexts, ROOT};

/// The way of one type of event into or out of the root.
pub(crate) struct Pass {
    /// What would otherwise be there in the wrong place or unit.
    pub removals: Vec<Path>,
    /// Before routing, and only for an event that has found a consumer.
    pub early: Vec<Step>,
    pub late: Vec<Step>,
    /// Whether routing must not see the event as it came, though no step is early.
    pub hides: bool,
}

/// Attributes at the top of an event.
#[derive(Clone, Default)]
struct Names {
    is_all: bool,
    some: BTreeSet<String>,
}

fn top(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}

impl Names {
    fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>) {
        self.some.extend(paths.into_iter().map(|path| top(path).to_owned()));
    }

    fn absorb(&mut self, other: &Self) {
        self.is_all |= other.is_all;
        self.add(other.some.iter().map(String::as_str));
    }

    /// A function can read all of an event.
    fn add_inputs(&mut self, steps: &[Step]) {
        self.is_all |= steps.iter().any(|step| matches!(step.work, Work::Call(_)));
        self.add(steps.iter().flat_map(|step| &step.from).map(Path::as_str));
    }

    fn has(&self, path: &Path) -> bool {
        self.is_all || self.some.contains(top(path.as_str()))
    }

    fn needs(&self, step: &Step) -> bool {
        step.to.is_empty() || step.to.iter().any(|path| self.has(path))
    }
}

#[derive(Clone, Default)]
struct Needs {
    routing: Names,
    reading: Names,
}

impl Pass {
    fn of(steps: &[Step], Needs { routing, reading }: &Needs) -> Self {
        let (mut removals, mut early, mut late) = (Vec::new(), Vec::new(), Vec::new());
        for step in steps {
            let is_run = routing.needs(step) || reading.needs(step);
            if step.from != step.to && !matches!(step.work, Work::Metadata(_)) || !is_run {
                removals.extend(step.from.iter().cloned());
                // The others overwrite or remove their target in any case.
                removals.extend(
                    step.to.iter().filter(|_| !is_run || matches!(step.work, Work::Call(_))).cloned(),
                );
            }
            if routing.needs(step) { &mut early } else { &mut late }.extend(is_run.then(|| step.clone()));
        }
        Self { hides: removals.iter().any(|path| routing.has(path)), removals, early, late }
    }
}

impl Contexts {
    pub fn bind(&mut self, consumers: &[Consumer<'_>]) -> Result<(), String> {
        self.consumed =
            consumers.iter().map(|consumer| consumer.context).collect::<BTreeSet<_>>().into_iter().collect();
        for kind in 0..self.contexts[0].dialects.len() {
            let mut of_root = Needs::default();
            for context in self.consumed.clone() {
                let Some(mut needs) = self.needs(context, kind, consumers)? else { continue };
                let root_name = self.dialect(ROOT, kind).names[0].clone();
                let dialect = &mut self.contexts[usize::from(context)].dialects[kind];
                let pass = Pass::of(&dialect.from_root, &needs);
                needs.routing.add_inputs(&pass.early);
                needs.reading.add_inputs(&pass.late);
                of_root.routing.absorb(&needs.routing);
                of_root.reading.absorb(&needs.reading);
                dialect.is_wanted = true;
                dialect.outbound =
                    (!dialect.from_root.is_empty() || dialect.names[0] != root_name).then_some(pass);
            }
            for context in &mut self.contexts[1..] {
                let dialect = &mut context.dialects[kind];
                dialect.inbound = Some(Pass::of(&dialect.to_root, &of_root));
            }
        }
        Ok(())
    }

    /// `None` if nobody in the context takes the type.
    fn needs(
        &self,
        context: ContextId,
        kind: usize,
        consumers: &[Consumer<'_>],
    ) -> Result<Option<Needs>, String> {
        let (dialect, mut needs) = (self.dialect(context, kind), None::<Needs>);
        let takes = |consumer: &&Consumer<'_>| {
            let takes_by = |name: &String| {
                consumer.filters.iter().any(|filter| filter.is_xpath() || filter.may_accept_type(name))
            };
            consumer.context == context && dialect.names.iter().any(takes_by)
        };
        for consumer in consumers.iter().filter(takes) {
            let (context, root) =
                (&self.contexts[usize::from(context)].name, &self.dialect(ROOT, kind).names[0]);
            let refusal = |cause: String| {
                Err(format!("{} takes {root} in the context {context}, {cause}", consumer.name))
            };
            let lacks_origin =
                |step: &&Step| matches!(step.work, Work::Coordinates(frame) if frame.origin.is_none());
            if let [first, second, ..] = &dialect.names[..] {
                return refusal(format!("which has two names for it: {first} and {second}"));
            } else if let Some(step) =
                dialect.from_root.iter().find(|step| matches!(step.work, Work::Missing))
            {
                return refusal(format!("so {} needs an `inverse`", step.about));
            } else if let Some(step) = dialect.from_root.iter().find(lacks_origin) {
                return refusal(format!("so the rule for {step} needs an `origin`"));
            }
            let Needs { routing, reading } = needs.get_or_insert_default();
            routing.add(consumer.routes_by.iter().map(String::as_str));
            reading.add(consumer.reads.iter().flatten().map(String::as_str));
            reading.is_all |= consumer.reads.is_none();
        }
        Ok(needs)
    }
}
