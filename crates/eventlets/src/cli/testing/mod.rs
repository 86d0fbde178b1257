//! `eventlets test`: replays recorded inputs, and holds the output against what is expected.

mod case;
mod clock;
mod expected;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use eventlets_engine::App;
use eventlets_input::Decoder;
use eventlets_model::did_you_mean;
use eventlets_replay::{Census, Halt, Notice, Observer, replay};

use super::answers::Answers;
use super::args::{AppArgs, Budgets};
use super::{Stop, load, reporter, run, terminal};
use crate::native::Compiled;
use case::Case;
use expected::{Expected, Letter, Output};

/// Beyond this a run is stopped, as its output is held in memory.
const MAX_TEST_BYTES: usize = 256 << 20;

#[derive(Args)]
pub(super) struct TestArgs {
    #[command(flatten)]
    app: AppArgs,
    /// Run only the tests whose names contain one of these
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Where the tests are [default: tests/ in the app's folder]
    #[arg(long, value_name = "DIR")]
    tests: Option<PathBuf>,
    /// Where a test's output is not as expected, write it as what is expected
    #[arg(long)]
    update: bool,
}

/// Returns the number of tests that failed.
pub(super) fn test(compiled: &[Compiled], args: &TestArgs) -> Result<u64, Stop> {
    let mut loaded = load::load(compiled, args.app.app.as_deref(), args.app.budgets, false)?;
    Arc::get_mut(&mut loaded.app).into_iter().for_each(App::allow_registry);
    let cases = Case::all_in(&args.tests.clone().unwrap_or_else(|| loaded.folder.join("tests")))?;
    if let Some(name) = args.names.iter().find(|name| !cases.iter().any(|case| case.name.contains(*name))) {
        let hint = did_you_mean(name, cases.iter().map(|case| case.name.as_str()));
        return Err(format!("no test has `{name}` in its name{hint}").into());
    }
    let is_chosen =
        |case: &&Case| args.names.is_empty() || args.names.iter().any(|it| case.name.contains(it));
    let (mut passed, mut failed) = (0, 0);
    for case in cases.iter().filter(is_chosen) {
        let verdict = judge(&loaded.app, case, args).unwrap_or_else(|stop| Verdict::Failed(stop.to_string()));
        *if matches!(verdict, Verdict::Failed(_)) { &mut failed } else { &mut passed } += 1;
        let (word, detail) = match verdict {
            Verdict::Passed => ("ok", String::new()),
            Verdict::Updated(differences) => ("updated", differences),
            Verdict::Failed(cause) => ("FAILED", cause),
        };
        let indented = detail.lines().map(|line| format!("\n    {line}")).collect::<String>();
        print(&format!("{word} {}{indented}", case.name))?;
    }
    print(&format!("{passed} passed, {failed} failed"))?;
    Ok(failed)
}

/// The exit status is the result, so the tests go on even if nobody reads on.
fn print(line: &str) -> io::Result<()> {
    let printed = terminal::print((terminal::printable(line) + "\n").as_bytes());
    printed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

enum Verdict {
    Passed,
    Updated(String),
    Failed(String),
}

fn judge(app: &Arc<App>, case: &Case, args: &TestArgs) -> Result<Verdict, Stop> {
    let (Collector { output, log, .. }, path) = (run_case(app, case, args.app.budgets)?, case.expected());
    let expected = path.exists().then(|| Expected::read(&path)).transpose()?;
    let differences = expected.as_ref().unwrap_or(&Expected::default()).differences(&output, &path);
    Ok(match expected {
        Some(_) if differences.is_empty() => Verdict::Passed,
        _ if args.update => {
            write(&path, &output)?;
            Verdict::Updated(differences)
        }
        Some(_) => Verdict::Failed(differences + &log),
        None => Verdict::Failed(format!("there is no {}; --update writes it\n{differences}", path.display())),
    })
}

fn write(path: &Path, output: &Output) -> Result<(), String> {
    std::fs::write(path, output.as_expected())
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn run_case(app: &Arc<App>, case: &Case, budgets: Budgets) -> Result<Collector, Stop> {
    let options = case.options()?;
    let (input, moves) = clock::open(&case.input, &run::input_options(app, &options.input)?, options.clock)?;
    let mut settings = run::settings(Answers::recorded(&case.replies())?, &options.input, budgets);
    settings.moves = moves;
    let mut collector = Collector {
        decoder: input.decoder.clone(),
        output: Output::default(),
        log: input.notes.iter().map(|note| format!("warning: {note}\n")).collect(),
        bytes: 0,
    };
    let census = Census::of_app(app);
    replay(app, input, &census, &settings, &mut collector).map_err(|halt| match halt {
        Halt::Io(error) => Stop::from(error.to_string()),
        other => other.into(),
    })?;
    collector.log.extend(census.warnings().iter().map(|warning| format!("warning: {warning}\n")));
    Ok(collector)
}

struct Collector {
    decoder: Arc<Decoder>,
    output: Output,
    /// Shown only if the test fails.
    log: String,
    bytes: usize,
}

impl Collector {
    fn count(&mut self, bytes: usize) -> io::Result<()> {
        self.bytes += bytes;
        match self.bytes > MAX_TEST_BYTES {
            true => Err(io::Error::other(format!("a test's output is at most {} MiB", MAX_TEST_BYTES >> 20))),
            false => Ok(()),
        }
    }
}

impl Observer for Collector {
    fn output(&mut self, lines: &[u8]) -> io::Result<()> {
        self.output.events += &String::from_utf8_lossy(lines);
        self.count(lines.len())
    }

    fn notice(&mut self, notice: Notice<'_>) -> io::Result<()> {
        let (cause, shown) = match notice {
            Notice::Unreadable(reject) => (&reject.reason, reporter::describe_reject(&self.decoder, reject)),
            Notice::Failed { letter, clock } => {
                (&letter.error.message, reporter::describe_failure(&self.decoder, letter, clock))
            }
            Notice::Log(line) => {
                self.log.extend([line, "\n"]);
                return self.count(line.len());
            }
            Notice::Doubt(_) | Notice::Stray { .. } => return Ok(()),
        };
        self.count(cause.len() + shown.len())?;
        self.output.letters.push(Letter { cause: cause.clone(), shown });
        Ok(())
    }

    fn progress(&mut self, _: u64) {}
}
