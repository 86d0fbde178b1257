//! Loads a module, and stops any of its code that runs on.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use eventlets_engine::{Prototype, Watch};
use eventlets_js::{Budget, Files};
use eventlets_model::Diagnostic;
use eventlets_replay::Watchdog;

const BUDGET: Budget = Budget { time_ms: 2000, memory_bytes: 8 << 20 };

pub static WATCH: LazyLock<Arc<Watch>> = LazyLock::new(|| {
    let (watch, time) = (Arc::<Watch>::default(), Duration::from_millis(BUDGET.time_ms as u64));
    std::mem::forget(Watchdog::start(vec![watch.clone()], time, |_| {}).unwrap());
    watch
});

struct Only<'a>(&'a [u8]);

impl Files for Only<'_> {
    fn read(&self, name: &str, _: usize, _: bool) -> Result<Vec<u8>, String> {
        matches!(name, "a.js" | "a.ts")
            .then(|| self.0.to_vec())
            .ok_or_else(|| "there is no such file".to_owned())
    }

    fn path_of(&self, name: &str) -> String {
        name.to_owned()
    }
}

pub fn load(source: &[u8]) -> Result<Option<Prototype>, Diagnostic> {
    load_as("a.js", source)
}

pub fn load_as(name: &str, source: &[u8]) -> Result<Option<Prototype>, Diagnostic> {
    eventlets_js::load(&Only(source), name, BUDGET, &WATCH).map(|loaded| loaded.prototype)
}
