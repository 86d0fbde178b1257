//! How a driver, which has a clock, tells a running hook that its time is up.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

const IDLE: u64 = 0;
const OVERRUN: u64 = 1 << 63;
const ID_BITS: u32 = 24;

type Alarm = Box<dyn Fn() + Send>;

/// Identifies one run of one hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call(u64);

/// Shows which hook an engine is in. It has a cache line to itself, as every hook writes to it.
#[derive(Default)]
#[repr(align(128))]
pub struct Watch {
    running: AtomicU64,
    is_lenient: AtomicBool,
    watched: Mutex<Vec<(String, Option<Alarm>)>>,
}

impl Watch {
    /// `alarm` is called from another thread to stop a hook, and only while that hook runs.
    pub fn register(self: &Arc<Self>, name: &str, alarm: Option<Alarm>) -> Watched {
        let mut watched = self.watched.lock();
        let has_alarm = alarm.is_some();
        watched.push((name.to_owned(), alarm));
        Watched { watch: self.clone(), call: Cell::new(watched.len() as u64), has_alarm }
    }

    pub fn current(&self) -> Option<Call> {
        Some(self.running.load(Ordering::Relaxed) & !OVERRUN)
            .filter(|&call| call != IDLE && !self.is_lenient())
            .map(Call)
    }

    /// Lifts all budgets, for hooks that are known to have kept to them before.
    pub fn set_lenient(&self, is_lenient: bool) {
        self.is_lenient.store(is_lenient, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_lenient(&self) -> bool {
        self.is_lenient.load(Ordering::Relaxed)
    }

    /// Fails the call if it is still running.
    pub fn interrupt(&self, Call(call): Call) {
        let watched = self.watched.lock();
        if self.running.compare_exchange(call, call | OVERRUN, Ordering::SeqCst, Ordering::SeqCst).is_ok()
            && let Some((_, Some(alarm))) = watched.get(index_of(call))
        {
            alarm();
        }
    }

    /// Whether the running hook has been interrupted.
    #[inline]
    pub fn is_overrun(&self) -> bool {
        self.running.load(Ordering::Relaxed) & OVERRUN != 0
    }

    /// Whose hook the call is.
    pub fn name_of(&self, Call(call): Call) -> String {
        self.watched.lock().get(index_of(call)).map(|(name, _)| name.clone()).unwrap_or_default()
    }
}

fn index_of(call: u64) -> usize {
    (call as usize & ((1 << ID_BITS) - 1)).wrapping_sub(1)
}

/// One eventlet's end of a [`Watch`]. Once it is dropped, its alarm is not called again.
pub struct Watched {
    watch: Arc<Watch>,
    call: Cell<u64>,
    has_alarm: bool,
}

impl Watched {
    /// Runs user code against the time budget, and says whether it overran.
    #[inline(always)]
    pub fn run<T>(&self, hook: impl FnOnce() -> T) -> (T, bool) {
        let running = &self.watch.running;
        self.call.update(|call| call.wrapping_add(1 << ID_BITS) & !OVERRUN);
        running.store(self.call.get(), Ordering::Relaxed);
        let result = hook();
        let state = if self.has_alarm {
            running.swap(IDLE, Ordering::SeqCst)
        } else {
            // Without an alarm, an interruption that races with the hook's end can simply be lost.
            let state = running.load(Ordering::Relaxed);
            running.store(IDLE, Ordering::Relaxed);
            state
        };
        let overran = state & OVERRUN != 0;
        if overran {
            // Waits for the alarm to return, so that the caller can undo what it did.
            drop(self.watch.watched.lock());
        }
        (result, overran)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        if let Some((_, alarm)) = self.watch.watched.lock().get_mut(index_of(self.call.get())) {
            *alarm = None;
        }
    }
}
