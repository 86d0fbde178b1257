//! Undo for state that is too large to copy before each hook.

use compact_str::CompactString;
use eventlets_model::{Block, Millis};

use crate::context::{Situation, Staged};
use crate::{Expiry, Hook, HookContext};

enum Logged {
    Event,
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
            Hook::Instantiation | Hook::Remove(_) => return,
        };
        let Situation { event, now, random, .. } = ctx.situation;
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

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.events.clear();
        self.entries.clear();
    }

    /// Hands each hook to `run` with the context it had. Nothing that it does takes effect.
    pub fn replay(&self, ctx: &HookContext<'_>, mut run: impl FnMut(Hook<'_>, &mut HookContext<'_>)) {
        let (mut staged, mut lines) = (Staged::default(), Vec::new());
        for entry in &self.entries {
            let event = entry.event.map(|index| self.events.event(index));
            let hook = match (&entry.hook, event) {
                (Logged::Event, Some(event)) => Hook::Event(event),
                (Logged::Event, None) => continue,
                (Logged::Timer(name), _) => Hook::Timer(name),
                (Logged::Expiration(reason), _) => Hook::Expiration(*reason),
            };
            let is_expiring = matches!(hook, Hook::Expiration(_));
            let Entry { now, random, .. } = *entry;
            let situation = Situation { event, now, random, is_expiring, timers: &[], ..ctx.situation };
            run(hook, &mut HookContext { situation, staged: &mut staged, lines: &mut lines });
            staged.reset();
            lines.clear();
        }
    }
}
