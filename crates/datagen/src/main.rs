//! `datagen examples DIR` writes the examples' data. The other commands serve `bench/run`.

mod by_hand;
mod load;
mod private;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use eventlets_datagen::counting::{Format, Workload};

#[derive(Parser)]
#[command(name = "datagen")]
enum Command {
    /// Writes the examples' data into their folder
    Examples { folder: PathBuf },
    /// Prints events of the counting workload
    Count {
        events: u32,
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        ids: u32,
        form: Form,
    },
    /// Does the counting workload's job in a plain loop
    ByHand { file: PathBuf, timeout_ms: Option<i64> },
    /// Sums up files of ids and counts, whatever their order and format
    Digest { files: Vec<PathBuf> },
    /// Sends requests to a server, and prints what it measured as JSON
    Load(load::Options),
    /// Seals each line of standard input with a publisher's keys
    Seal { keys: PathBuf },
    /// Turns each line of standard input, a filter, into a subscription with a subscriber's keys
    Selectors { keys: PathBuf },
    /// Prints the microseconds that Paillier blinding takes, with a key of any size
    Blinding { bits: u32 },
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    Jsonl,
    /// JSON Lines whose ids take turns, rather than being drawn at random
    JsonlInTurn,
    XmlLines,
    Xml,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Examples { folder } => eventlets_datagen::example_files()
            .into_iter()
            .try_for_each(|(path, text)| fs::write(folder.join(path), text)),
        Command::Count { events, ids, form } => count(events, ids, form),
        Command::ByHand { file, timeout_ms } => by_hand::count(&file, timeout_ms),
        Command::Digest { files } => digest(&files).map(|digest| println!("{digest}")),
        Command::Seal { keys } => private::seal(&keys),
        Command::Selectors { keys } => private::selectors(&keys),
        Command::Blinding { bits } => private::blinding(bits),
        Command::Load(options) => load::run(&options).map(|report| println!("{report}")),
    };
    outcome
        .inspect_err(|error| eprintln!("datagen: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn count(events: u32, ids: u32, form: Form) -> io::Result<()> {
    let workload = |format| Workload { events, ids, step_ms: 1, format };
    let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    match form {
        Form::Jsonl => workload(Format::JsonLines).write(&mut out)?,
        Form::JsonlInTurn => workload(Format::JsonLines).write_ids_in_turn(&mut out)?,
        Form::XmlLines => workload(Format::XmlLines).write(&mut out)?,
        Form::Xml => workload(Format::XmlDocument).write(&mut out)?,
    }
    out.flush()
}

/// Sums up the last two numbers of each line, an id and its count, whatever the order and the format.
fn digest(paths: &[PathBuf]) -> io::Result<String> {
    let (mut lines, mut sum) = (0u64, 0u64);
    for path in paths {
        for line in BufReader::with_capacity(1 << 20, File::open(path)?).split(b'\n') {
            let (line, mut hasher) = (line?, DefaultHasher::new());
            let numbers = line.rsplit(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
            numbers.take(2).for_each(|digits| digits.hash(&mut hasher));
            (lines, sum) = (lines + 1, sum.wrapping_add(hasher.finish()));
        }
    }
    Ok(format!("{lines} lines, sum {sum:016x}"))
}
