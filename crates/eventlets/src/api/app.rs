use std::ffi::OsString;
use std::fmt;
use std::process::ExitCode;

use crate::native::Compiled;
use crate::{Eventlet, Result, Value};

/// The Rust eventlets of a binary, and the way into its command line.
///
/// Its [`main`](Self::main) has the commands of `eventlets`: `run`, `check`, `serve` and the others.
#[derive(Default)]
#[must_use]
pub struct App {
    compiled: Vec<Compiled>,
}

impl App {
    /// An app without Rust eventlets, which is the `eventlets` command itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an eventlet. The commands of a binary that has some take no `APP` argument; `--app`
    /// adds scripts and tables to them.
    pub fn eventlet<E: Eventlet>(mut self) -> Self {
        self.compiled.push(Compiled::of::<E>());
        self
    }

    /// Adds a function that `eventlets.toml` can name. It must always give the same result for the same arguments.
    ///
    /// For a rule of a context these are the value, the event and its producer's metadata. For a relationship they are the
    /// two attributes and the parameter, and the result is a `bool`. What is absent is null.
    ///
    /// ```
    /// let app = eventlets::App::new().function("halve", |value, _, _| Ok(value.as_f64().map(|it| it / 2.0)));
    /// ```
    pub fn function<R: serde::Serialize>(
        mut self,
        name: impl Into<String>,
        function: impl Fn(Value<'_>, Value<'_>, Value<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        self.compiled.push(Compiled::function(name.into(), function));
        self
    }

    /// Runs the command line of this process. The status is 0 if all went well, 1 if some input was
    /// unreadable or some hook failed, and 2 if the app or the call is wrong.
    ///
    /// Call it before starting threads of your own: loading a script sets `TZ` in the environment.
    /// It also installs a panic hook, which passes on the panics that are not an eventlet's.
    pub fn main(self) -> ExitCode {
        self.main_with(std::env::args_os())
    }

    /// Like [`main`](Self::main) with other arguments, of which the first is the program's name.
    pub fn main_with(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        crate::cli::main(self.compiled, arguments.into_iter().map(Into::into).collect())
    }
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App").finish_non_exhaustive()
    }
}
