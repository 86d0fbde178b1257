//! The command line.

mod answers;
mod args;
mod check;
mod convert;
#[cfg(feature = "server")]
mod demo;
mod discover;
mod documents;
mod explain;
mod filter;
mod keys;
mod load;
mod plan;
mod reporter;
mod run;
#[cfg(feature = "server")]
mod serve;
mod starter;
mod summary;
mod terminal;
mod testing;

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use eventlets_input::{InputError, decode_text};
use eventlets_model::Diagnostic;
use eventlets_replay::Halt;

use crate::native::Compiled;
use args::{Cli, Command};

const EXIT_DEAD_LETTERS: u8 = 1;
const EXIT_WRONG: u8 = 2;

/// Why a command did not finish.
enum Stop {
    Errors(Vec<Diagnostic>),
    /// Whoever read the output has had enough, as `head` does.
    OutputClosed,
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Errors(errors) = self else { return f.write_str("the output was closed") };
        f.write_str(&errors.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Errors(vec![error])
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Diagnostic::new(message).into()
    }
}

impl From<InputError> for Stop {
    fn from(error: InputError) -> Self {
        error.0.into()
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::OutputClosed } else { error.to_string().into() }
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::App(error) => error.into(),
            Halt::Input(error) => error.into(),
            Halt::Io(error) => error.into(),
        }
    }
}

pub(crate) fn main(compiled: Vec<Compiled>, arguments: Vec<OsString>) -> ExitCode {
    let has_own_eventlets = compiled.iter().any(|part| matches!(part, Compiled::Eventlet(_)));
    let program = arguments.first().and_then(|path| Path::new(path).file_name()?.to_str()).map(str::to_owned);
    // A binary of the user's completes and documents its own name.
    let named_syntax = || match program.filter(|_| has_own_eventlets) {
        Some(name) => syntax(true).name(&*name.leak()),
        None => syntax(false),
    };
    let parsed = syntax(has_own_eventlets)
        .try_get_matches_from(arguments)
        .and_then(|matches| Cli::from_arg_matches(&matches));
    let command = match parsed {
        Ok(cli) => cli.command,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { EXIT_WRONG } else { 0 });
        }
    };
    let problems = match command {
        Command::New(args) => starter::new(&args).map(|()| 0),
        Command::Types => starter::types().map(|()| 0),
        Command::Completions { shell } => documents::completions(shell, named_syntax()).map(|()| 0),
        Command::Man(args) => documents::man(&args, named_syntax()).map(|()| 0),
        Command::Test(args) => testing::test(&compiled, &args),
        Command::Run(args) => run::run(&compiled, &args),
        Command::Query(args) => run::query(&args),
        Command::Filter(args) => filter::filter(&args),
        Command::Explain(args) => explain::explain(&compiled, &args).map(|()| 0),
        Command::Convert(args) => convert::convert(&args).map(|()| 0),
        Command::Plan(args) => plan::plan(&compiled, &args),
        Command::Discover(args) => discover::discover(&args).map(|()| 0),
        Command::Keys(command) => keys::keys(command).map(|()| 0),
        Command::Check(args) => check::check(&compiled, &args).map(|()| 0),
        #[cfg(feature = "server")]
        Command::Serve(args) => serve::serve(&compiled, *args, Box::new(|_| {})).map(|()| 0),
        #[cfg(feature = "server")]
        Command::Demo(args) => demo::demo(&args).map(|()| 0),
        #[cfg(feature = "server")]
        Command::Client(command) => serve::talk(&compiled, *command).map(u64::from),
        #[cfg(feature = "server")]
        Command::Restore(args) => serve::restore(&args).map(|()| 0),
    };
    match problems {
        Ok(0) | Err(Stop::OutputClosed) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::from(EXIT_DEAD_LETTERS),
        Err(Stop::Errors(errors)) => {
            errors.iter().for_each(terminal::error);
            ExitCode::from(EXIT_WRONG)
        }
    }
}

/// A binary with eventlets of its own is its own app, and takes a further one only as an option.
fn syntax(has_own_eventlets: bool) -> clap::Command {
    let as_option = |command: clap::Command| {
        command.mut_arg("app", |app| {
            app.long("app").required(false).help("Scripts and tables to run beside the built-in eventlets")
        })
    };
    match has_own_eventlets {
        true => Cli::command().mut_subcommands(|command| match command.get_name() {
            "run" | "check" | "test" | "explain" | "serve" => as_option(command),
            _ => command,
        }),
        false => Cli::command(),
    }
}

fn read_file(path: &Path, limit_bytes: usize) -> Result<Vec<u8>, String> {
    let (shown, mut bytes) = (path.display(), Vec::new());
    std::fs::File::open(path)
        .and_then(|file| file.take(limit_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {shown}: {error}"))?;
    match bytes.len() > limit_bytes {
        true => Err(format!("{shown} is larger than the limit of {} MiB", limit_bytes >> 20)),
        false => Ok(bytes),
    }
}

fn read_text(path: &Path, limit_bytes: usize) -> Result<String, String> {
    decode_text(&read_file(path, limit_bytes)?)
        .map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

/// Neither Rust code nor one endless call of a built-in can be stopped from outside.
fn give_up_on(name: &str) {
    terminal::error(format!(
        "a hook of {name} is far over its time budget (--hook-time) and cannot be stopped"
    ));
    std::process::exit(EXIT_WRONG.into());
}
