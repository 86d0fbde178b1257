//! `eventlets test`: replays recorded inputs, and holds the output against what is expected.

mod case;
mod clock;
mod expected;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use eventlets_engine::App;
use eventlets_input::Decoder;
use eventlets_model::did_you_mean;
use eventlets_replay::{Census, Notice, Observer, replay};

use super::answers::Answers;
use super::args::{AppArgs, Budgets};
use super::{Stop, load, reporter, run, summary, terminal};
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
        let (verdict, detail) =
            judge(&loaded.app, case, args).unwrap_or_else(|stop| (Verdict::Failed, stop.to_string()));
        *if verdict == Verdict::Failed { &mut failed } else { &mut passed } += 1;
        let word = ["ok", "updated", "FAILED"][verdict as usize];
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

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Passed,
    Updated,
    Failed,
}

/// With what there is to say about it.
fn judge(app: &Arc<App>, case: &Case, args: &TestArgs) -> Result<(Verdict, String), Stop> {
    let (run, path) = (run_case(app, case, args.app.budgets)?, case.expected());
    let is_there = path.exists();
    let expected = if is_there { Expected::read(&path)? } else { Expected::default() };
    let differences = expected.differences(&run.output, &path);
    if is_there && differences.is_empty() {
        return Ok((Verdict::Passed, if run.has_doubtful_input { run.warnings } else { String::new() }));
    }
    let told = differences + &run.warnings;
    if !args.update {
        let absence = format!("there is no {}; --update writes it\n", path.display());
        return Ok((Verdict::Failed, if is_there { told } else { absence + &told } + &run.log));
    }
    std::fs::write(&path, expected.updated(&run.output))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(match Expected::read(&path)?.differences(&run.output, &path).is_empty() {
        true => (Verdict::Updated, told),
        false => (
            Verdict::Failed,
            told + r#"the events are updated; to expect a dead letter, add {"$error": "its cause"}"#,
        ),
    })
}

fn run_case(app: &Arc<App>, case: &Case, budgets: Budgets) -> Result<Collector, Stop> {
    let options = case.options()?;
    let (input, moves) = clock::open(&case.input, &run::input_options(app, &options.input)?, options.clock)?;
    let mut settings = run::settings(Answers::recorded(&case.replies())?, &options.input, budgets);
    settings.moves = moves;
    let mut collector = Collector {
        decoder: input.decoder.clone(),
        output: Output::default(),
        log: String::new(),
        warnings: String::new(),
        has_doubtful_input: false,
        bytes: 0,
    };
    let (census, notes) = (Census::of_app(app), input.notes.clone());
    let done = replay(app, input, &census, &settings, &mut collector)?;
    let warnings = notes.into_iter().chain(summary::warnings(app, &done, &census, &collector.decoder));
    collector.warnings = warnings.map(|warning| format!("warning: {warning}\n")).collect();
    collector.has_doubtful_input =
        done.timing.late + done.timing.strays > 0 || done.stats.iter().any(|stats| stats.keyless > 0);
    Ok(collector)
}

struct Collector {
    decoder: Arc<Decoder>,
    output: Output,
    /// Shown only if the test fails.
    log: String,
    warnings: String,
    /// Otherwise a test that passes keeps its warnings to itself: it need not exercise the whole app.
    has_doubtful_input: bool,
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
