//! A runtime with one eventlet's modules loaded and sealed.

use std::rc::Rc;
use std::sync::Arc;

use eventlets_engine::{Failure, Watch};
use eventlets_model::time::format_duration;
use eventlets_model::{Diagnostic, Place};
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Module, Value};

use crate::convert::Converter;
use crate::quickjs::{Js, Stop, Thrown, Val, Vm};
use crate::source::Sources;
use crate::{Budget, host};

/// Loading may take this much memory, however little a hook may.
const MIN_LOAD_BYTES: usize = 256 << 20;

pub(crate) struct Realm {
    pub converter: Rc<Converter>,
    pub exports: Val,
    /// The default export.
    pub class: Val,
    /// Undoes a hook's writes to shared variables, if the modules have any.
    unshare: Option<Val>,
    pub sources: Arc<Sources>,
    pub budget: Budget,
    // Dropped last: the values above belong to it.
    pub vm: Vm,
}

impl Realm {
    pub fn new(sources: &Arc<Sources>, budget: Budget, watch: &Arc<Watch>) -> Result<Self, Diagnostic> {
        let failed = || Diagnostic::new(format!("{}: cannot start the JavaScript runtime", sources.entry));
        let vm = Vm::new(&sources.entry, watch).map_err(|_| failed())?;
        vm.context.runtime().set_loader(Imports(sources.clone()), Imports(sources.clone()));
        let js = vm.js;
        let start = || {
            let (_, exports) =
                vm.context.with(|ctx| evaluate(js, ctx, "<eventlets>", include_str!("prelude.js")))?;
            let (_, upgrade) =
                vm.context.with(|ctx| evaluate(js, ctx, "<upgrade>", include_str!("upgrade.js")))?;
            Converter::new(
                js,
                exports.named("default")?.apply([&host::natives(js)?, &upgrade.named("default")?])?,
            )
        };
        let converter = Rc::new(js.ok(start()).ok_or_else(failed)?);
        Ok(Self {
            converter,
            exports: js.undefined(),
            class: js.undefined(),
            unshare: None,
            sources: sources.clone(),
            budget,
            vm,
        })
    }

    /// Runs the top-level code, and returns what it logged.
    pub fn load(&mut self, is_timed: bool) -> Result<Vec<String>, Diagnostic> {
        let (js, context, sources) = (self.vm.js, self.vm.context.clone(), self.sources.clone());
        let mut exports = js.undefined();
        let memory_bytes = self.budget.memory_bytes.max(MIN_LOAD_BYTES);
        let evaluated = self.vm.run(memory_bytes, is_timed, || {
            let promise;
            (promise, exports) =
                context.with(|ctx| evaluate(js, ctx, &sources.entry, &sources.main().runnable_text()))?;
            Ok(promise)
        });
        evaluated.map_err(|stop| self.explain_load(stop))?;

        let mut log = Vec::new();
        let sealed = self.vm.run(memory_bytes, is_timed, || {
            self.unshare = Some(self.converter.help("seal", &exports)?).filter(Val::is_function);
            (self.class, self.exports) = (exports.named("default")?, exports.clone());
            log =
                self.converter.helpers.named("loadLog")?.items()?.iter().filter_map(Val::as_string).collect();
            Ok(js.undefined())
        });
        sealed.map(|()| log).map_err(|stop| self.explain_load(stop))
    }

    fn explain_load(&self, stop: Stop) -> Diagnostic {
        let is_overrun = matches!(stop, Stop::OutOfTime(_) | Stop::OutOfMemory(_));
        let failure = *self.explain(stop, "");
        let message = if is_overrun {
            "the top-level code takes too long or too much memory"
        } else {
            &failure.message
        };
        let place = self.sources.place_of_missing_export(message).map(Box::new).or(failure.place);
        Diagnostic { message: format!("cannot load {}: {message}", self.sources.entry), place }
    }

    /// Fails if the hook that just ran assigned a variable of a module, and undoes that.
    #[inline]
    pub fn check_sharing(&self) -> Result<(), Failure> {
        let Some(unshare) = &self.unshare else { return Ok(()) };
        let site = unshare.apply([]).map_err(|thrown| self.explain_thrown(thrown, ""))?;
        if site.is_nullish() {
            return Ok(());
        }
        let part = |index| self.vm.js.ok(site.item(index));
        let text = |index| part(index).and_then(|text| text.as_string()).unwrap_or_default();
        let offset = part(2).and_then(|offset| offset.as_number()).unwrap_or(0.0);
        let message = format!(
            "cannot change `{}`: module and static values are read-only; keep what changes in the instance's fields",
            text(0)
        );
        Err(Diagnostic::at(self.sources.get(&text(1)).map(|module| module.place(offset as usize)), message)
            .into())
    }

    pub fn explain_thrown(&self, thrown: Thrown, member: &str) -> Failure {
        self.explain(Stop::Threw(self.vm.js.catch(thrown)), member)
    }

    /// Where the error names no place, it is put at `member` of the class.
    pub fn explain(&self, stop: Stop, member: &str) -> Failure {
        let (thrown, cause) = match stop {
            Stop::Threw(thrown) => (Some(thrown), None),
            Stop::OutOfTime(thrown) => {
                let budget = format_duration(self.budget.time_ms);
                (thrown, Some(format!("the hook overran its time budget of {budget} (--hook-time)")))
            }
            Stop::OutOfMemory(thrown) => {
                let budget = self.budget.memory_bytes >> 20;
                (thrown, Some(format!("the hook overran its memory budget of {budget} MiB (--hook-memory)")))
            }
            Stop::NeverSettles => (None, Some("it awaits a promise that nothing will settle".to_owned())),
        };
        let (message, place) = thrown.and_then(|thrown| self.read_error(&thrown)).unzip();
        let message = cause.or(message).unwrap_or_else(|| "threw a value that cannot be shown".to_owned());
        Diagnostic::at(place.flatten().unwrap_or_else(|| self.sources.place_of_member(member)), message)
            .into()
    }

    fn read_error(&self, thrown: &Val) -> Option<(String, Option<Place>)> {
        let mut parts = Vec::new();
        // A thrown object can have getters, which are the user's code like any other.
        let read = || {
            parts = self
                .converter
                .help("explain", thrown)?
                .items()?
                .iter()
                .map(Val::to_text)
                .collect::<Result<_, _>>()?;
            Ok(self.vm.js.undefined())
        };
        self.vm.run(self.budget.memory_bytes, true, read).ok()?;
        let [mut message, stack] = <[String; 2]>::try_from(parts).ok()?;
        message.truncate(message.floor_char_boundary(4096));
        if message.ends_with("is read-only") || message.ends_with("not extensible") {
            message += " (module and static values are read-only once loaded)";
        }
        Some((message, self.sources.place_in_stack(&stack)))
    }
}

/// Returns the promise of the module's evaluation, and its exports.
fn evaluate(js: Js, ctx: Ctx<'_>, name: &str, text: &str) -> Result<(Val, Val), Thrown> {
    let run = || {
        let (module, promise) = Module::declare(ctx, name, text)?.eval()?;
        Ok((js.adopt(&promise), js.adopt(&Value::from(module.namespace()?))))
    };
    run().map_err(|error: rquickjs::Error| if error.is_exception() { Thrown } else { js.throw(error) })
}

/// Serves the modules that were read in advance, and nothing else.
struct Imports(Arc<Sources>);

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        self.0.resolve(base, name).cloned().ok_or_else(|| {
            rquickjs::Error::new_resolving_message(
                base,
                name,
                "only an import statement can load a file of the app",
            )
        })
    }
}

impl Loader for Imports {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        let module = self.0.get(name).ok_or_else(|| rquickjs::Error::new_loading(name))?;
        Module::declare(ctx.clone(), name, module.runnable_text())
    }
}
