//! Converts one event, once for each context and only when asked.

use std::sync::LazyLock;

use eventlets_model::{Block, Diagnostic, Event, Fields, Path, Value, ViewId};

use crate::pass::Pass;
use crate::step::Job;
use crate::{ContextId, Contexts, Named, ROOT};

static TYPE: LazyLock<Path> = LazyLock::new(|| Path::new(&["type"]));

type Failure = Box<Diagnostic>;

/// How far a pass has got.
#[derive(Clone, Copy, Default)]
struct Progress {
    view: Option<ViewId>,
    is_routable: bool,
    is_whole: bool,
}

/// A view of `None` is the event as it came.
pub struct Conversion<'a> {
    contexts: &'a Contexts,
    index: usize,
    kind: usize,
    from: ContextId,
    has_root_name: bool,
    metadata: Option<Fields<'a>>,
    root: Progress,
    /// That of the context that was last asked for.
    last: (ContextId, Progress),
}

impl Contexts {
    /// For the event with this index: one that an eventlet `published` in its context, or else one from outside.
    /// `None` if no root declares its type, so that everyone gets it as it is.
    #[inline(always)]
    pub fn convert(
        &self,
        event: Event<'_>,
        index: usize,
        published: Option<ContextId>,
        scratch: &mut Vec<u32>,
    ) -> Option<Conversion<'_>> {
        let producer = if published.is_none() { self.producers.of_event(event, scratch) } else { None };
        let (name, context) = (
            event.get("type").and_then(Value::as_text),
            producer.map(|it| it.context).or(published).unwrap_or(ROOT),
        );
        let Named { kind, context: from, is_root_name: has_root_name } =
            match producer.and_then(|producer| producer.kind) {
                Some(kind) => {
                    Named { kind, context, is_root_name: name == Some(&self.dialect(ROOT, kind).names[0]) }
                }
                None => self.type_in(context, name?)?,
            };
        let metadata = producer.and_then(|it| it.metadata(event));
        Some(Conversion {
            contexts: self,
            index,
            kind,
            from,
            has_root_name,
            metadata,
            root: Progress::default(),
            last: Default::default(),
        })
    }
}

impl Conversion<'_> {
    /// The event's type in a context, unless no consumer there takes that.
    #[inline]
    pub fn type_in(&self, context: ContextId) -> Option<&str> {
        Some(self.contexts.dialect(context, self.kind))
            .filter(|dialect| dialect.is_wanted)
            .map(|dialect| dialect.names[0].as_str())
    }

    /// Unless it is to be whole, only what filters and keys read is right. Ask for one context after the other.
    #[inline(always)]
    pub fn view(
        &mut self,
        block: &mut Block,
        context: ContextId,
        whole: bool,
    ) -> Result<Option<ViewId>, Failure> {
        let (own, root) = (self.contexts.dialect(context, self.kind), self.contexts.dialect(ROOT, self.kind));
        let is_named_alike =
            || block.event(self.index).get("type").and_then(Value::as_text) == Some(&own.names[0]);
        if context == self.from && (context == ROOT || self.metadata.is_none() && is_named_alike()) {
            return Ok(None);
        }
        if let Some(pass) = &self.contexts.dialect(self.from, self.kind).inbound {
            let name = Some(root.names[0].as_str()).filter(|_| !self.has_root_name);
            self.root.advance(pass, block, (self.index, None), name, self.metadata, whole)?;
        }
        let Some(pass) = &own.outbound else { return Ok(self.root.view) };
        if self.last.0 != context {
            self.last = (context, Progress::default());
        }
        if whole && self.last.1.is_routable && self.root_had_late_steps() {
            self.last.1.rebase(pass, block, (self.index, self.root.view));
        }
        let name = Some(own.names[0].as_str()).filter(|name| *name != root.names[0]);
        self.last.1.advance(pass, block, (self.index, self.root.view), name, None, whole)?;
        Ok(self.last.1.view.or(self.root.view))
    }

    fn root_had_late_steps(&self) -> bool {
        let inbound = self.contexts.dialect(self.from, self.kind).inbound.as_ref();
        inbound.is_some_and(|pass| !pass.late.is_empty() || !pass.removals.is_empty())
    }
}

#[inline(never)]
fn rearrange(block: &mut Block, view: ViewId, pass: &Pass, new_type: Option<&str>) {
    pass.removals.iter().for_each(|path| block.edit_view(view, path, None));
    if let Some(name) = new_type {
        let name = block.import(Value::Text(name));
        block.edit_view(view, &TYPE, Some(name));
    }
}

impl Progress {
    /// The view was copied from a source that has gained attributes since. It starts from that again, with its results.
    fn rebase(&mut self, pass: &Pass, block: &mut Block, (index, source): (usize, Option<ViewId>)) {
        let Some(old) = self.view.filter(|_| pass.early.iter().all(|step| !step.to.is_empty())) else {
            return;
        };
        let new = block.add_view(index, source);
        pass.removals.iter().for_each(|path| block.edit_view(new, path, None));
        for path in pass.early.iter().flat_map(|step| &step.to).chain([&*TYPE]) {
            block.edit_view(new, path, block.view(old).cell(path));
        }
        self.view = Some(new);
    }

    #[inline(always)]
    fn advance(
        &mut self,
        pass: &Pass,
        block: &mut Block,
        (index, source): (usize, Option<ViewId>),
        new_type: Option<&str>,
        metadata: Option<Fields<'_>>,
        whole: bool,
    ) -> Result<(), Failure> {
        let is_needed = new_type.is_some()
            || pass.hides
            || !pass.early.is_empty()
            || whole && !(pass.late.is_empty() && pass.removals.is_empty());
        if !is_needed || self.is_whole || self.is_routable && !whole {
            return Ok(());
        }
        let target = match self.view {
            Some(view) => view,
            None => {
                let view = *self.view.insert(block.add_view(index, source));
                if new_type.is_some() || !pass.removals.is_empty() {
                    rearrange(block, view, pass, new_type);
                }
                view
            }
        };
        let job = Job { index, source, target, metadata };
        if !self.is_routable {
            for step in &pass.early {
                step.run(block, job)?;
            }
            self.is_routable = true;
        }
        if whole {
            pass.late.iter().try_for_each(|step| step.run(block, job))?;
            self.is_whole = true;
        }
        Ok(())
    }
}
