//! Shows what happens during a run: output, dead letters, warnings and progress.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use base64::Engine;
use eventlets_engine::DeadLetter;
use eventlets_input::{Decoder, Input, Options, Reject};
use eventlets_model::time::{format_duration, format_instant};
use eventlets_model::{Millis, Origin, excerpt};
use eventlets_replay::{Notice, Observer};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde_json::json;

use super::args::InputArgs;
use super::{Stop, terminal};

/// Beyond these, dead letters and strays are only counted.
const SHOWN_DEAD_LETTERS: u64 = 20;
const SHOWN_STRAYS: u64 = 5;
const LETTER_START: &[u8; 9] = b"{\"error\":";
const PROGRESS_AFTER: Duration = Duration::from_millis(200);

pub(super) struct Reporter {
    pub decoder: Arc<Decoder>,
    pub dead_letters: u64,
    pub started: Instant,
    strays: u64,
    doubted: HashSet<(u32, String)>,
    letter_file: Option<(PathBuf, BufWriter<File>)>,
    /// The size of the input where that is known, and how much has been read.
    bytes: (Option<u64>, Arc<AtomicU64>),
    bar: Option<ProgressBar>,
    wants_bar: bool,
}

impl Reporter {
    /// Opens the inputs, and says what was assumed about them.
    pub fn open(args: &InputArgs, options: &Options) -> Result<(Input, Self), Stop> {
        let (paths, started) = (args.paths(), Instant::now());
        let is_typed = paths.iter().any(|path| path == Path::new("-")) && io::stdin().is_terminal();
        if is_typed {
            terminal::say("reading events from the terminal; end them with Ctrl-D");
        }
        let input = Input::open(&paths, options)?;
        input.notes.iter().for_each(terminal::warning);
        let letter_file = args.dead_letters.as_ref().map(|path| create(path, &paths)).transpose()?;
        let reporter = Self {
            decoder: input.decoder.clone(),
            dead_letters: 0,
            started,
            strays: 0,
            doubted: HashSet::new(),
            letter_file,
            bytes: ((!input.is_live).then_some(input.total_bytes), input.read_bytes.clone()),
            bar: None,
            wants_bar: io::stderr().is_terminal() && !is_typed,
        };
        Ok((input, reporter))
    }

    /// Clears the progress bar, and says where the dead letters are.
    pub fn finish(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
        match (&self.letter_file, self.dead_letters) {
            (Some((path, _)), 1..) => {
                terminal::warning(format!("the dead letters are in {}", path.display()))
            }
            (None, count) if count > SHOWN_DEAD_LETTERS => {
                terminal::warning(format!(
                    "{} more dead letters are not shown; --dead-letters FILE keeps them all",
                    count - SHOWN_DEAD_LETTERS
                ));
            }
            _ => {}
        }
    }

    fn beside_bar<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn unreadable(&mut self, reject: &Reject) -> io::Result<()> {
        let record = json!({ "error": reject.reason });
        self.dead_letter(describe_reject(&self.decoder, reject), record, Some((reject.origin, &reject.raw)))
    }

    fn failed(&mut self, letter: &DeadLetter, clock: Millis) -> io::Result<()> {
        let (DeadLetter { eventlet, error, .. }, hook) = (letter, letter.hook_name());
        let event =
            letter.event.as_ref().map(|event| (event.event().origin(), event.event().raw().as_bytes()));
        let (key, time) = (letter.key.as_key(), format_instant(clock));
        let place = error.place.as_ref().map(|place| place.to_string());
        let shown = describe_failure(&self.decoder, letter, clock);
        let key = serde_json::to_value(crate::Key(key)).unwrap_or_else(|_| key.to_string().into());
        let record = json!({ "error": error.message, "at": place, "eventlet": eventlet, "hook": hook, "key": key, "time": time });
        self.dead_letter(shown, record, event)
    }

    fn dead_letter(
        &mut self,
        mut shown: String,
        mut record: serde_json::Value,
        event: Option<(Origin, &[u8])>,
    ) -> io::Result<()> {
        self.dead_letters += 1;
        if self.dead_letters <= SHOWN_DEAD_LETTERS {
            if let Some((_, raw @ [_, ..])) = event {
                shown += &format!("\n    {}", excerpt(&String::from_utf8_lossy(raw)).replace('\n', " "));
            }
            self.beside_bar(|| terminal::say(format!("dead letter: {shown}")));
        }
        let Some((path, file)) = &mut self.letter_file else { return Ok(()) };
        if let Some((origin, raw)) = event {
            if !origin.is_published() {
                (record["file"], record["line"]) = (self.decoder.name_of(origin).into(), origin.line.into());
            }
            match std::str::from_utf8(raw) {
                Ok(text) => record["raw"] = text.into(),
                Err(_) => record["rawBase64"] = base64::engine::general_purpose::STANDARD.encode(raw).into(),
            }
        }
        let written = writeln!(file, "{record}").and_then(|()| file.flush());
        written.map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
    }
}

pub(super) fn describe_reject(decoder: &Decoder, reject: &Reject) -> String {
    let place = match reject.position {
        Some((line, column)) => format!("{}:{line}:{column}", decoder.name_of(reject.origin)),
        None => decoder.locate(reject.origin),
    };
    format!("{place}: {}", reject.reason)
}

pub(super) fn describe_failure(decoder: &Decoder, letter: &DeadLetter, clock: Millis) -> String {
    let (DeadLetter { eventlet, error, .. }, time) = (letter, format_instant(clock));
    let cause = match letter.event.as_ref().map(|event| event.event().origin()) {
        Some(origin) if origin.is_published() => format!("on an event published at {time}"),
        Some(origin) => format!("on the event at {}", decoder.locate(origin)),
        None => format!("at {time}"),
    };
    let prefix = error.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
    format!(
        "{prefix}{}\n    in {eventlet}.{} for the key {}, {cause}",
        error.message,
        letter.hook_name(),
        excerpt(&letter.key.as_key().to_string())
    )
}

fn create(path: &Path, inputs: &[PathBuf]) -> Result<(PathBuf, BufWriter<File>), String> {
    if path.canonicalize().is_ok_and(|existing| {
        inputs.iter().flat_map(|input| input.canonicalize()).any(|input| input == existing)
    }) {
        return Err(format!("--dead-letters would overwrite the input {}", path.display()));
    }
    // Only earlier dead letters are overwritten. A device or pipe has no length, and is not read.
    let mut start = [0; LETTER_START.len()];
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && !File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok_and(|()| start == *LETTER_START)
    {
        return Err(format!("--dead-letters would overwrite {}, which holds something else", path.display()));
    }
    let file = File::create(path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok((path.to_owned(), BufWriter::new(file)))
}

impl Observer for Reporter {
    fn output(&mut self, lines: &[u8]) -> io::Result<()> {
        if self.bar.is_some() && io::stdout().is_terminal() {
            self.beside_bar(|| terminal::print(lines))
        } else {
            terminal::print(lines)
        }
    }

    fn notice(&mut self, notice: Notice<'_>) -> io::Result<()> {
        match notice {
            Notice::Unreadable(reject) => return self.unreadable(reject),
            Notice::Failed { letter, clock } => return self.failed(letter, clock),
            Notice::Log(line) => self.beside_bar(|| terminal::say(line)),
            Notice::Doubt(doubt) => {
                if self.doubted.len() < 100 && self.doubted.insert((doubt.origin.source, doubt.topic.clone()))
                {
                    self.beside_bar(|| {
                        terminal::warning(format!("{}: {}", self.decoder.locate(doubt.origin), doubt.message))
                    });
                }
            }
            Notice::Stray { origin, time, clock } => {
                self.strays += 1;
                if self.strays <= SHOWN_STRAYS {
                    let (place, date, lead) =
                        (self.decoder.locate(origin), format_instant(time), format_duration(time - clock));
                    self.beside_bar(|| {
                        terminal::warning(format!(
                            "{place}: the stray date {date} is {lead} ahead of the events around it; \
                             the event was delivered, but did not move the clock (--max-jump)"
                        ));
                    });
                }
            }
        }
        Ok(())
    }

    fn progress(&mut self, events: u64) {
        if !self.wants_bar || self.started.elapsed() < PROGRESS_AFTER {
            return;
        }
        let (total, read) = &self.bytes;
        let bar = self.bar.get_or_insert_with(|| {
            let template = if total.is_some() {
                "{wide_bar} {percent:>3}%  {msg}, {eta} left"
            } else {
                "{spinner} {msg}"
            };
            let style =
                ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
            total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style)
        });
        bar.set_message(format!("{} events", HumanCount(events)));
        bar.set_position(read.load(Ordering::Relaxed));
    }
}
