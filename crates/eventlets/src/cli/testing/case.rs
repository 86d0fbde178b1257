//! The files of a test: `NAME.jsonl` or another input, and what lies beside it.

use std::path::{Path, PathBuf};

use clap::Parser;
use eventlets_replay::ClockTarget;

use super::clock;
use crate::cli::args::InputArgs;
use crate::cli::terminal;

const INPUTS: [&str; 6] = ["jsonl", "ndjson", "json", "csv", "tsv", "xml"];
const EXPECTED: &str = ".expected.jsonl";
const REPLIES: &str = ".replies.jsonl";
const OPTIONS: &str = ".options";

pub(super) struct Case {
    pub name: String,
    pub input: PathBuf,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
pub(super) struct Options {
    #[command(flatten)]
    pub input: InputArgs,
    /// Where the clock moves after the last event.
    #[arg(long, value_parser = clock::target)]
    pub clock: Option<ClockTarget>,
}

impl Case {
    /// By name. A file that belongs to no input is an error, or its test would be passed over in silence.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>, String> {
        let none = format!(
            "there are no tests in {}: one is an input such as NAME.jsonl, with NAME{EXPECTED}",
            folder.display()
        );
        let unreadable = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::NotFound => none.clone(),
            _ => format!("cannot read {}: {error}", folder.display()),
        };
        let (mut cases, mut companions, mut others) = (Vec::<Self>::new(), Vec::new(), Vec::new());
        for entry in folder.read_dir().map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if file.starts_with(['.', '~']) {
                continue;
            }
            if path.is_dir() {
                let is_of_a_test =
                    |entry: std::fs::DirEntry| entry.path().to_string_lossy().ends_with(EXPECTED);
                if path.read_dir().is_ok_and(|inner| inner.flatten().any(is_of_a_test)) {
                    terminal::warning(format!(
                        "the tests in {0} are not run; --tests {0} runs them",
                        path.display()
                    ));
                }
            } else if let Some(name) =
                [EXPECTED, REPLIES, OPTIONS].iter().find_map(|end| file.strip_suffix(end))
            {
                companions.push((name.to_owned(), path));
            } else if let Some((name, extension)) = file.trim_end_matches(".gz").rsplit_once('.')
                && INPUTS.contains(&extension.to_lowercase().as_str())
            {
                cases.push(Self { name: name.to_owned(), input: path });
            } else {
                others.push(path);
            }
        }
        let is_named_as_a_test =
            |path: &&PathBuf| cases.iter().any(|it| path.file_stem() == Some(it.name.as_ref()));
        for path in others.iter().filter(is_named_as_a_test) {
            terminal::warning(format!(
                "{} is not used: it does not end in {OPTIONS} or as an input does",
                path.display()
            ));
        }
        cases.sort_by(|a, b| (&a.name, &a.input).cmp(&(&b.name, &b.input)));
        if let Some([first, second]) = cases.array_windows().find(|[a, b]| a.name == b.name) {
            let (first, second) = (first.input.display(), second.input.display());
            return Err(format!("{first} and {second} are inputs of one test; rename one"));
        }
        match companions.iter().filter(|(name, _)| cases.iter().all(|case| case.name != *name)).min() {
            Some((name, path)) => Err(format!("{} has no input, such as {name}.jsonl", path.display())),
            None if cases.is_empty() => Err(none),
            None => Ok(cases),
        }
    }

    fn beside(&self, ending: &str) -> PathBuf {
        self.input.with_file_name(format!("{}{ending}", self.name))
    }

    pub fn expected(&self) -> PathBuf {
        self.beside(EXPECTED)
    }

    pub fn replies(&self) -> PathBuf {
        self.beside(REPLIES)
    }

    pub fn options(&self) -> Result<Options, String> {
        let path = self.beside(OPTIONS);
        let wrong = |cause: &str| format!("{}: {cause}", path.display());
        let text = path.exists().then(|| crate::cli::read_text(&path, 1 << 20)).transpose()?;
        let words = shlex::split(&text.unwrap_or_default()).ok_or_else(|| wrong("a quote is not closed"))?;
        let options = Options::try_parse_from(words).map_err(|error| {
            wrong(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
        })?;
        match options.input.names_files() {
            true => Err(wrong("it says how the test's input is read, and names no files")),
            false => Ok(options),
        }
    }
}
