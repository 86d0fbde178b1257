//! One QuickJS runtime, and running code in it against a budget.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Once};

use eventlets_engine::{Watch, Watched};
use hashbrown::HashMap;
use rquickjs::{Context, Runtime, qjs};

use super::heap::{Heap, Metered};
use super::{Js, Thrown, Val};

/// The thread that runs scripts needs this much stack, and some for itself.
const STACK_BYTES: usize = 1 << 20;
const MIN_COLLECTED_BYTES: usize = 8 << 20;

/// Why code did not finish.
pub(crate) enum Stop {
    Threw(Val),
    /// With what was thrown to stop it, if anything.
    OutOfTime(Option<Val>),
    OutOfMemory(Option<Val>),
    NeverSettles,
}

/// Rejected promises that nothing handles, by address: their turn, the promise, and the reason.
type Rejections = Rc<RefCell<HashMap<usize, (u64, Val, Val)>>>;

pub(crate) struct Vm {
    // Dropped first: its alarm points at the runtime.
    watched: Watched,
    rejections: Rejections,
    heap: Rc<Heap>,
    collect_at_bytes: Cell<usize>,
    /// How many more times QuickJS may ask whether to go on, which it does once in 10,000 steps.
    pub polls_left: Rc<Cell<u64>>,
    raw: RawRuntime,
    pub js: Js,
    pub context: Context,
}

#[derive(Clone, Copy)]
struct RawRuntime(*mut qjs::JSRuntime);

// SAFETY: the only use from another thread is the alarm's `set_stack_size`, see there.
unsafe impl Send for RawRuntime {}

impl RawRuntime {
    /// With a size of 1 every function call throws, which is how the alarm stops a loop over a slow
    /// built-in: QuickJS polls its interrupt handler only once in 10,000 steps.
    fn set_stack_size(self, bytes: usize) {
        // SAFETY: the runtime outlives `Watched`, and so the alarm. The call stores two aligned words,
        // of which the running hook only reads one and is right with either value; `Watched::run`
        // orders it before whatever the owning thread writes next.
        unsafe { qjs::JS_SetMaxStackSize(self.0, bytes as _) }
    }
}

impl Vm {
    pub fn new(name: &str, watch: &Arc<Watch>) -> rquickjs::Result<Self> {
        use_utc();
        let limit = Cell::new(usize::MAX);
        let heap =
            Rc::new(Heap { used: Cell::new(0), limit, is_exhausted: Cell::new(false), watch: watch.clone() });
        let runtime = Runtime::new_with_alloc(Metered(heap.clone()))?;
        let context = Context::full(&runtime)?;
        let (js, raw) = (Js(context.as_raw()), RawRuntime(context.get_runtime_ptr()));
        raw.set_stack_size(STACK_BYTES);

        let polls_left = Rc::new(Cell::new(u64::MAX));
        let (polled, polls) = (heap.clone(), polls_left.clone());
        runtime.set_interrupt_handler(Some(Box::new(move || {
            polls.replace(polls.get().saturating_sub(1)) == 0
                || polled.is_exhausted.get()
                || polled.watch.is_overrun()
        })));
        let (rejections, turn) = (Rejections::default(), Cell::new(0));
        let tracked = rejections.clone();
        runtime.set_host_promise_rejection_tracker(Some(Box::new(move |_, promise, reason, is_handled| {
            let promise = js.adopt(&promise);
            if is_handled {
                tracked.borrow_mut().remove(&promise.address());
            } else {
                tracked
                    .borrow_mut()
                    .insert(promise.address(), (turn.replace(turn.get() + 1), promise, js.adopt(&reason)));
            }
        })));
        let watched = watch.register(name, Some(Box::new(move || raw.set_stack_size(1))));
        Ok(Self {
            watched,
            rejections,
            heap,
            collect_at_bytes: Cell::new(MIN_COLLECTED_BYTES),
            polls_left,
            raw,
            js,
            context,
        })
    }

    #[inline]
    pub fn used_bytes(&self) -> usize {
        self.heap.used.get()
    }

    /// Runs `script` and the promise jobs that it starts. With `is_timed`, the watch can stop it.
    #[inline]
    pub fn run(
        &self,
        memory_bytes: usize,
        is_timed: bool,
        script: impl FnOnce() -> Result<Val, Thrown>,
    ) -> Result<(), Stop> {
        self.prepare(memory_bytes);
        let Self { heap, raw, js, .. } = self;
        let work = || {
            let result = script().map_err(|thrown| js.catch(thrown));
            // SAFETY: the runtime is live.
            if unsafe { qjs::JS_IsJobPending(raw.0) } { run_jobs(*raw, *js, heap, result) } else { result }
        };
        let (result, overran) = if is_timed { self.watched.run(work) } else { (work(), false) };
        self.heap.limit.set(usize::MAX);
        let is_exhausted = self.heap.is_exhausted.take();
        match result {
            Ok(value)
                if value.address() == 0
                    && !overran
                    && !is_exhausted
                    && self.rejections.borrow().is_empty() =>
            {
                Ok(())
            }
            _ => self.conclude(result, overran, is_exhausted),
        }
    }

    fn conclude(&self, result: Result<Val, Val>, overran: bool, is_exhausted: bool) -> Result<(), Stop> {
        self.raw.set_stack_size(STACK_BYTES);
        let rejections = self.rejections.take().into_values();
        let rejection = rejections.min_by_key(|(turn, ..)| *turn).map(|(_, _, reason)| reason);
        let is_pending = result.as_ref().is_ok_and(Val::is_pending_promise);
        match result.err().or(rejection) {
            thrown if is_exhausted => Err(Stop::OutOfMemory(thrown)),
            thrown if overran => Err(Stop::OutOfTime(thrown)),
            Some(thrown) => Err(Stop::Threw(thrown)),
            None if is_pending => Err(Stop::NeverSettles),
            None => Ok(()),
        }
    }

    /// Collects cycles between hooks, so that no hook pays with its time for all the others.
    #[inline]
    fn prepare(&self, memory_bytes: usize) {
        // SAFETY: the runtime is live, and idle on this thread.
        unsafe {
            if self.used_bytes() > self.collect_at_bytes.get() {
                qjs::JS_RunGC(self.raw.0);
                self.collect_at_bytes.set(MIN_COLLECTED_BYTES + self.used_bytes() * 3 / 2);
            }
            qjs::JS_UpdateStackTop(self.raw.0);
            qjs::JS_SetGCThreshold(self.raw.0, (self.used_bytes() + memory_bytes / 2) as _);
        }
        self.heap.limit.set(self.used_bytes().saturating_add(self.allowance(memory_bytes)));
    }

    /// The budget, unless budgets are lifted.
    #[inline]
    pub fn allowance(&self, memory_bytes: usize) -> usize {
        if self.heap.watch.is_lenient() { usize::MAX / 2 } else { memory_bytes }
    }
}

/// Leaves no job for the next hook: after a failure they are run with no stack, and so do nothing.
fn run_jobs(raw: RawRuntime, js: Js, heap: &Heap, mut result: Result<Val, Val>) -> Result<Val, Val> {
    loop {
        if result.is_err() || heap.is_exhausted.get() {
            raw.set_stack_size(1);
        }
        let mut context = std::ptr::null_mut();
        // SAFETY: the runtime is live, and has `js` as its only context.
        match unsafe { qjs::JS_ExecutePendingJob(raw.0, &raw mut context) } {
            0 => return result,
            ..0 => result = result.and(Err(js.catch(Thrown))),
            _ => {}
        }
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        self.rejections.take();
    }
}

/// QuickJS asks the C library for the local time zone, which only the environment can set.
/// Loading a script calls this; a process that has threads by then must have called it before.
pub fn use_utc() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: Rust's own reads of the environment take the same lock, and scripts load before
        // anything starts that would read it from C.
        unsafe { std::env::set_var("TZ", "UTC0") };
    });
}
