//! Undo for state that is too large to copy before each hook.

use std::ops::Range;

use compact_str::CompactString;
use eventlets_model::{Block, Diagnostic, Millis};

use crate::context::{Situation, Staged};
use crate::{DeadLetter, Expiry, Hook, HookContext};

enum Logged {
    Event,
    Row,
    Timer(CompactString),
    Expiration(Expiry),
}

struct Entry {
    hook: Logged,
    event: Option<usize>,
    now: Millis,
    random: Option<u64>,
}

/// The hooks that ran on an instance since its last snapshot. Hooks are deterministic, so running
/// them again on the snapshot rebuilds the state that a failed hook spoiled.
#[derive(Default)]
pub struct Journal {
    events: Block,
    entries: Vec<Entry>,
}

impl Journal {
    /// Notes a hook that succeeded.
    pub fn record(&mut self, hook: Hook<'_>, ctx: &HookContext<'_>) {
        let hook = match hook {
            Hook::Event(_) => Logged::Event,
            Hook::Timer(name) => Logged::Timer(name.into()),
            Hook::Expiration(reason) => Logged::Expiration(reason),
            Hook::Row(_) => Logged::Row,
            Hook::Instantiation | Hook::Remove(_) | Hook::Until(_) => return,
        };
        let Situation { event, now, random, .. } = *ctx.situation;
        let event = event.map(|event| {
            self.events.push(event);
            self.events.len() - 1
        });
        self.entries.push(Entry { hook, event, now, random });
    }

    /// Whether a new snapshot of this size is due. Taking it then costs each hook a constant share.
    pub fn outweighs(&self, state_bytes: usize) -> bool {
        self.events.text_len() + self.entries.len() * size_of::<Entry>() >= state_bytes
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.events.clear();
        self.entries.clear();
    }

    pub fn hook(&self, index: usize) -> Hook<'_> {
        let entry = &self.entries[index];
        match &entry.hook {
            Logged::Event => Hook::Event(self.events.event(entry.event.unwrap_or_default())),
            Logged::Row => Hook::Row(self.events.event(entry.event.unwrap_or_default())),
            Logged::Timer(name) => Hook::Timer(name),
            Logged::Expiration(reason) => Hook::Expiration(*reason),
        }
    }

    /// Hands each hook to `run` with the context it had. Nothing that it does takes effect.
    pub fn replay(
        &self,
        hooks: Range<usize>,
        ctx: &HookContext<'_>,
        mut run: impl FnMut(Hook<'_>, &mut HookContext<'_>),
    ) {
        let (mut staged, mut lines) = (Staged::default(), Vec::new());
        for index in hooks {
            let Entry { now, random, event, .. } = self.entries[index];
            let (hook, event) = (self.hook(index), event.map(|index| self.events.event(index)));
            let is_expiring = matches!(hook, Hook::Expiration(_));
            let situation =
                &Situation { event, now, random, is_expiring, timers: &[], exchanges: &[], ..*ctx.situation };
            run(hook, &mut HookContext { situation, staged: &mut staged, lines: &mut lines });
            staged.reset();
            lines.clear();
        }
    }

    /// Makes a dead letter of a hook that seemed to succeed, and whose change has now been dropped.
    pub fn disown(&self, index: usize, mut failure: Diagnostic, ctx: &mut HookContext<'_>) {
        failure.message += "; this was found only later, so what the hook published and its timers stand";
        let event = self.entries[index].event.map(|index| self.events.event(index));
        let letter =
            DeadLetter::new(&ctx.situation.prototype.name, ctx.key(), self.hook(index), event, failure);
        ctx.stage().disowned.push(letter);
    }
}
