//! Functions that a module exports, for contexts and relationships.
//!
//! They run where events are routed, on any thread and outside any hook. So each thread has its own runtimes, and the
//! budget is one of steps, which unlike time is the same in a recovery.

use std::cell::RefCell;
use std::sync::Arc;

use eventlets_engine::Watch;
use eventlets_model::{Diagnostic, Function, Value, did_you_mean};

use crate::publish::write_request;
use crate::quickjs::{Kind, Val};
use crate::realm::Realm;
use crate::source::Sources;
use crate::{Budget, Files};

const MAX_STEPS: u64 = 1_000_000;
const STEPS_PER_POLL: u64 = 10_000;
/// Those of earlier versions make way beyond this.
const MAX_REALMS: usize = 32;

thread_local! {
    /// By the fingerprint of their sources, the one that was used last at the end.
    static REALMS: RefCell<Vec<(u64, Realm)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub struct Module {
    sources: Arc<Sources>,
    fingerprint: u64,
    budget: Budget,
    functions: Arc<[String]>,
}

impl Module {
    /// Its top-level code runs under `watch`.
    pub fn load(
        files: &dyn Files,
        file: &str,
        budget: Budget,
        watch: &Arc<Watch>,
    ) -> Result<Self, Diagnostic> {
        let sources = Arc::new(Sources::read(files, file)?);
        let mut realm = Realm::new(&sources, budget, watch)?;
        realm.load(true)?;
        let list = || {
            let mut names = Vec::new();
            for name in realm.exports.keys()?.to_vec() {
                if realm.exports.get(&name)?.is_function() {
                    names.push(name.to_text()?);
                }
            }
            Ok(names)
        };
        let functions = realm.vm.js.ok(list()).unwrap_or_default().into();
        let fingerprint = xxhash_rust::xxh3::xxh3_64_with_seed(
            file.as_bytes(),
            sources.fingerprint() ^ budget.memory_bytes as u64,
        );
        Ok(Self { sources, fingerprint, budget, functions })
    }

    /// Itself and all that it imports.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.sources.names()
    }

    pub fn function(&self, name: &str) -> Result<Arc<dyn Function>, String> {
        if self.functions.iter().all(|known| known != name) {
            let hint = did_you_mean(name, self.functions.iter().map(String::as_str));
            return Err(format!("{} exports no function `{name}`{hint}", self.sources.entry));
        }
        Ok(Arc::new(Exported { module: self.clone(), name: name.to_owned() }))
    }

    fn with_realm<T>(&self, work: impl FnOnce(&Realm) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        REALMS.with_borrow_mut(|realms| {
            let known = realms.iter().rposition(|(fingerprint, _)| *fingerprint == self.fingerprint);
            let realm = match known {
                Some(index) => realms.remove(index).1,
                None => {
                    let mut realm = Realm::new(&self.sources, self.budget, &Arc::default())?;
                    // It has loaded once, and loading is deterministic.
                    realm.load(false).map(|_| realm)?
                }
            };
            let result = work(&realm);
            realms.drain(..realms.len().saturating_sub(MAX_REALMS));
            realms.push((self.fingerprint, realm));
            result
        })
    }
}

struct Exported {
    module: Module,
    name: String,
}

impl Function for Exported {
    fn write(&self, [first, second, third]: [Value<'_>; 3], out: &mut Vec<u8>) -> Result<(), Diagnostic> {
        self.module.with_realm(|realm| {
            let Realm { vm, converter, exports, budget, .. } = realm;
            vm.polls_left.set(MAX_STEPS / STEPS_PER_POLL);
            let ran = vm.run(budget.memory_bytes, false, || {
                let arguments =
                    [&converter.value(first)?, &converter.value(second)?, &converter.value(third)?];
                let result: Val = exports.named(&self.name)?.apply(arguments)?;
                if !result.is_nullish() && result.named("then")?.is_function() {
                    return Err(vm.js.throw("it cannot be async"));
                }
                let json = if result.kind() == Kind::Undefined {
                    "null".to_owned()
                } else {
                    write_request(converter, &result)?
                };
                out.extend_from_slice(json.as_bytes());
                Ok(vm.js.undefined())
            });
            // Reading an error runs the user's getters, so it has a budget too.
            let has_overrun = vm.polls_left.replace(MAX_STEPS / STEPS_PER_POLL) == 0;
            let result = ran.map_err(|stop| realm.explain(stop, ""));
            result.and(realm.check_sharing()).map_err(|failure| {
                let cause = if has_overrun {
                    format!("it took over {MAX_STEPS} steps")
                } else {
                    failure.message.clone()
                };
                Diagnostic { message: format!("{} failed: {cause}", self.name), ..*failure }
            })
        })
    }

    fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(self.name.as_bytes(), self.module.fingerprint)
    }
}
