//! `publish`.

mod batches;
#[cfg(feature = "exercise")]
pub(crate) mod exercise;
mod feed;
mod layout;
mod sealed;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::digest::{Context, SHA256};
use ring::rand::{SystemRandom, generate};
use serde::Deserialize;

use crate::args::PublishArgs;
use crate::request::Request;
use crate::server::{Failure, FailureKind, Server};
use crate::terminal::count;
use crate::{Outcome, Stop, terminal};
use batches::{Batch, Batches, Piece};
use feed::Feed;

/// How long a batch from a pipe waits for more records.
const LINGER: Duration = Duration::from_millis(20);
/// How long one batch is tried again.
const PATIENCE: Duration = Duration::from_secs(300);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const MAX_WARNINGS: usize = 20;

#[derive(Deserialize)]
struct Receipt {
    accepted: u64,
    #[serde(default)]
    late: u64,
    #[serde(default)]
    strays: u64,
    #[serde(default)]
    rejected: Vec<Rejection>,
    #[serde(default, rename = "moreRejected")]
    more_rejected: u64,
    #[serde(default)]
    warnings: Vec<String>,
    layout: Option<String>,
}

#[derive(Deserialize)]
struct Rejection {
    line: Option<u64>,
    column: Option<u64>,
    error: String,
}

struct Publisher<'a> {
    args: &'a PublishArgs,
    server: Server,
    /// What the batches' idempotency keys are made from.
    seed: Vec<u8>,
    batches: u64,
    was_reached: bool,
    /// What the server made of the present input so far.
    layout: Option<String>,
    warnings: HashSet<String>,
    totals: Totals,
}

#[derive(Default)]
struct Totals {
    accepted: u64,
    late: u64,
    strays: u64,
    rejected: u64,
}

pub(crate) fn publish(args: &PublishArgs) -> Result<Outcome, Stop> {
    // A misspelt name must stop the command before the files ahead of it are published.
    for path in args.files.iter().filter(|path| !is_standard_input(path)) {
        if path.metadata().map_err(|error| cannot_read(path, &error))?.is_dir() {
            return Err(format!("{} is a folder; name the files in it", path.display()).into());
        }
    }
    let seed = match &args.idempotency_key {
        Some(key) => key.clone().into_bytes(),
        None => generate::<[u8; 16]>(&SystemRandom::new())
            .map_err(|_| "the system gives no random bytes for idempotency keys".to_owned())?
            .expose()
            .to_vec(),
    };
    let mut publisher = Publisher {
        args,
        server: Server::new(&args.remote)?,
        seed,
        batches: 0,
        was_reached: false,
        layout: None,
        warnings: HashSet::new(),
        totals: Totals::default(),
    };
    let result = match &args.sealing.keys {
        Some(keys) => publisher.publish_sealed(keys),
        None => args.files.iter().try_for_each(|path| publisher.publish_input(path)),
    };
    let Totals { accepted, late, strays, rejected } = publisher.totals;
    if result.is_ok() || accepted > 0 {
        let (events, strays) = (count(accepted, "event"), count(strays, "stray"));
        terminal::say(format_args!("{events} accepted ({late} late, {strays}), {rejected} rejected"));
    }
    result?;
    Ok(Outcome::of(rejected))
}

impl Publisher<'_> {
    fn publish_input(&mut self, path: &Path) -> Result<(), String> {
        let (name, input): (String, Box<dyn Read + Send>) = match is_standard_input(path) {
            true => ("<stdin>".to_owned(), Box::new(io::stdin())),
            false => {
                (path.display().to_string(), Box::new(File::open(path).map_err(|e| cannot_read(path, &e))?))
            }
        };
        // Only batches that do not depend on timing are the same when the command is repeated.
        let is_live = (is_standard_input(path) || !path.is_file()) && self.args.idempotency_key.is_none();
        self.layout = None;
        let in_input = |cause: String| format!("{name}: {cause}");
        let feed = Feed::start(input).map_err(in_input)?;
        let mut batches = Batches::new(feed, &name, self.args.batch, is_live.then_some(LINGER));
        while let Some(piece) = batches.next().map_err(in_input)? {
            match piece {
                Piece::Batch(batch) => {
                    let receipt = self.send(&batch).map_err(|failure| explain(&name, &batch, &failure))?;
                    if receipt
                        .layout
                        .as_ref()
                        .is_some_and(|layout| eventlets_input::Assumed::of(layout).headless.is_some())
                    {
                        batches.forget_header();
                    }
                    self.note(&name, &batch, receipt);
                }
                Piece::TooLong { line } => {
                    terminal::error(format_args!("{name}:{line}: the record is too long, and was not sent"));
                    self.totals.rejected += 1;
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, batch: &Batch) -> Result<Receipt, Failure> {
        let request = Request::post(&["events"]).query("layout", self.layout.as_ref());
        // What is sealed has been read already.
        let request = (self.args.reading.parameters().filter(|_| self.args.sealing.keys.is_none()))
            .fold(request, |request, (name, value)| request.query(name, Some(value)))
            .header("idempotency-key", Some(self.next_key(batch)))
            .body(batch.media_type, &batch.body)
            .longest_silence(LONGEST_SILENCE);
        let (started, mut failures, mut has_warned) = (Instant::now(), 0, false);
        loop {
            let result = self.server.fetch(&request);
            self.was_reached |= !matches!(&result, Err(failure) if failure.kind == FailureKind::Unreachable);
            let failure = match result {
                Err(failure) if failure.may_pass(self.was_reached) && started.elapsed() < PATIENCE => failure,
                settled => return settled,
            };
            // To be slowed down now and then is normal for a large file.
            if !has_warned && (failure.kind != FailureKind::Status(429) || failures >= 5) {
                terminal::warning(format_args!("{}; trying again", failure.message));
                has_warned = true;
            }
            failure.back_off(failures);
            failures += 1;
        }
    }

    /// The content is part of the key, so that other events under a used key are never taken for a repeat.
    fn next_key(&mut self, batch: &Batch) -> String {
        self.batches += 1;
        let mut hash = Context::new(&SHA256);
        hash.update(format!("{} {} ", self.batches, self.seed.len()).as_bytes());
        hash.update(&self.seed);
        hash.update(&batch.body);
        BASE64_URL_SAFE_NO_PAD.encode(hash.finish())
    }

    fn note(&mut self, name: &str, batch: &Batch, receipt: Receipt) {
        self.layout = receipt.layout;
        for warning in receipt.warnings {
            let warning = format!("{name}: {warning}");
            if self.warnings.len() < MAX_WARNINGS && self.warnings.insert(warning.clone()) {
                terminal::warning(warning);
            }
        }
        for Rejection { line, column, error } in &receipt.rejected {
            let numbers = [line.map(|line| batch.line_in_input(line)), line.and(*column)];
            let place: String = numbers.into_iter().flatten().map(|number| format!(":{number}")).collect();
            terminal::error(format_args!("{name}{place}: {error}"));
        }
        let totals = &mut self.totals;
        totals.accepted = totals.accepted.saturating_add(receipt.accepted);
        totals.late = totals.late.saturating_add(receipt.late);
        totals.strays = totals.strays.saturating_add(receipt.strays);
        totals.rejected =
            (totals.rejected + receipt.rejected.len() as u64).saturating_add(receipt.more_rejected);
    }
}

fn explain(name: &str, batch: &Batch, failure: &Failure) -> String {
    format!("{}\n  note: {name} is not confirmed from line {} on", failure.message, batch.first_line)
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

fn cannot_read(path: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}
