//! Eventlets written in JavaScript, run by QuickJS.
//!
//! Each eventlet gets a runtime of its own in each engine, so one cannot take another down. A
//! runtime holds no file, network or process functions, and after loading nothing in it can be
//! changed but the state of the instance whose hook is running.

mod convert;
mod declaration;
mod function;
mod host;
mod layout;
mod logic;
mod publish;
mod quickjs;
mod realm;
mod shape;
mod source;
mod state;

use std::sync::Arc;

use eventlets_engine::{Logic, Program, Prototype, StateOutline, Watch};
use eventlets_model::{Diagnostic, Millis, Place};

pub use function::Module;
pub use quickjs::use_utc;
use realm::Realm;
use source::Sources;
pub use source::{Files, looks_like_typescript};

/// What one hook may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Enforced by whoever interrupts the [`Watch`]; it is given here for messages.
    pub time_ms: Millis,
    /// Also the limit on one instance's state.
    pub memory_bytes: usize,
}

/// A file of JavaScript or TypeScript.
pub struct Loaded {
    /// `None` if its default export is not a class, or an abstract one.
    pub prototype: Option<Prototype>,
    /// The files that it imports, directly or not, relative to the app's folder.
    pub imports: Vec<String>,
    /// Whether it is TypeScript of which nothing is left to run.
    pub has_only_types: bool,
    pub warnings: Vec<Diagnostic>,
    /// What it logged while loading.
    pub log: Vec<String>,
}

/// Loads `file`, a name within the app's folder. Its top-level code runs under `watch`.
pub fn load(files: &dyn Files, file: &str, budget: Budget, watch: &Arc<Watch>) -> Result<Loaded, Diagnostic> {
    let sources = Arc::new(Sources::read(files, file)?);
    let mut realm = Realm::new(&sources, budget, watch)?;
    let log = realm.load(true)?;
    let imports = sources.names().filter(|name| *name != file).map(str::to_owned).collect();
    let (mut warnings, has_only_types) = (Vec::new(), sources.main().has_only_types());
    let is_abstract = sources.main().is_abstract();
    let program = |outline| Arc::new(Script { sources, budget, outline }) as Arc<dyn Program>;
    let prototype = if is_abstract { None } else { declaration::read(&realm, program, &mut warnings)? };
    Ok(Loaded { prototype, imports, has_only_types, warnings, log })
}

struct Script {
    sources: Arc<Sources>,
    budget: Budget,
    outline: StateOutline,
}

impl Program for Script {
    fn start(&self, watch: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        let mut realm = Realm::new(&self.sources, self.budget, watch)?;
        // It has loaded once, and loading is deterministic.
        realm.load(false)?;
        Ok(Box::new(logic::ScriptLogic::new(realm, self.outline.clone())?))
    }

    fn published_types(&self) -> Vec<(String, Place)> {
        self.sources.published_types()
    }

    fn fingerprint(&self) -> u64 {
        self.sources.fingerprint()
    }

    fn outline(&self) -> StateOutline {
        self.outline.clone()
    }

    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        state::show(state, json)
    }
}
