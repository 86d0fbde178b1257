//! The commands that talk to a running server.

mod app;
mod args;
mod backup;
mod cluster;
mod control;
mod dead_letters;
mod json;
mod list;
mod publish;
mod replay;
mod request;
mod server;
mod tail;
mod terminal;
mod trace;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

pub use args::Command;
#[cfg(feature = "exercise")]
pub use publish::exercise::exercise;

/// What the commands need of the program around them.
#[allow(clippy::type_complexity, reason = "aliases would hide the two signatures from the caller")]
pub struct Local<'a> {
    /// The files of an app by their relative paths, for a file or a folder.
    pub read_app: &'a dyn Fn(&Path) -> Result<BTreeMap<String, Vec<u8>>, String>,
    pub verify_backup: &'a dyn Fn(&mut dyn Read) -> Result<(), String>,
}

/// Returns the exit status: 0, or 1 for rejected records, failed retries, or a replay that differs.
/// An error has its control characters escaped, and is yet to be printed.
pub fn run(command: Command, local: &Local<'_>) -> Result<u8, String> {
    match dispatch(command, local) {
        Ok(Outcome::Done) | Err(Stop::OutputClosed) => Ok(0),
        Ok(Outcome::NeedsAttention) => Ok(1),
        Err(Stop::Error(message)) => Err(terminal::escape_lines(&message)),
    }
}

fn dispatch(command: Command, local: &Local<'_>) -> Result<Outcome, Stop> {
    match command {
        Command::Publish(args) => return publish::publish(&args),
        Command::Retry(args) => return dead_letters::retry(&args),
        Command::Replay(args) => return replay::replay(&args, local),
        Command::Deploy(args) => app::deploy(&args, local),
        Command::Versions(args) => app::versions(&args),
        Command::Rollback(args) => app::rollback(&args),
        Command::Undeploy(args) => app::undeploy(&args),
        Command::List(args) => list::list(&args),
        Command::History(args) => list::history(&args),
        Command::Tail(args) => tail::tail(&args),
        Command::Inspect(args) => control::inspect(&args),
        Command::Instantiate(args) => control::instantiate(&args),
        Command::Complete(args) => control::end("complete", &args),
        Command::Remove(args) => control::end("remove", &args),
        Command::Pause(args) => control::switch("pause", &args),
        Command::Resume(args) => control::switch("resume", &args),
        Command::Cluster(args) => cluster::show(&args),
        Command::Clock(args) => control::clock(&args),
        Command::DeadLetters(args) => dead_letters::list(&args),
        Command::Discard(args) => dead_letters::discard(&args),
        Command::Trace(args) => trace::trace(&args),
        Command::Replies(args) => replay::replies(&args),
        Command::Backup(args) => backup::backup(&args, local),
    }
    .map(|()| Outcome::Done)
}

enum Outcome {
    Done,
    NeedsAttention,
}

impl Outcome {
    fn of(problems: u64) -> Self {
        if problems == 0 { Self::Done } else { Self::NeedsAttention }
    }
}

/// Why a command did not finish.
#[derive(Debug)]
enum Stop {
    Error(String),
    /// Whoever read the output has had enough, as `head` does.
    OutputClosed,
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}
