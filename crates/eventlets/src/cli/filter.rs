//! `eventlets filter`.

use eventlets_expr::{Filter, SyntaxError};
use eventlets_input::{Chunk, Decoded, Reader, TimeUse};
use eventlets_model::{Diagnostic, Place};
use eventlets_replay::{Census, Notice, Observer};

use super::Stop;
use super::args::FilterArgs;
use super::reporter::Reporter;
use super::terminal::{self, count};

/// Returns the number of dead letters.
pub(super) fn filter(args: &FilterArgs) -> Result<u64, Stop> {
    let text = &args.expression;
    let locate =
        |error: &SyntaxError| Diagnostic::at(Place::in_source("filter", text, error.offset), &error.message);
    let filter = Filter::parse(text).map_err(|error| locate(&error))?;
    filter.doubts().iter().map(locate).for_each(terminal::warning);

    let time_use = if args.input.orders_by_time() { TimeUse::Optional } else { TimeUse::Ignored };
    let (input, mut reporter) =
        Reporter::open(&args.input, &args.input.options(time_use, filter.is_xpath())?)?;
    let census =
        Census::new(filter.references().into_iter().map(|reference| ("the filter".to_owned(), reference)));
    let result = print_matches(&filter, input.reader, &census, &mut reporter);
    reporter.finish();
    let (events, matches) = result?;
    census.warnings().iter().for_each(terminal::warning);
    terminal::say(format!(
        "{}, {matches} matched, {}",
        count(events, "event"),
        count(reporter.dead_letters, "dead letter")
    ));
    Ok(reporter.dead_letters)
}

/// Returns the numbers of events and of matches.
fn print_matches(
    filter: &Filter,
    mut reader: Reader,
    census: &Census,
    reporter: &mut Reporter,
) -> Result<(u64, u64), Stop> {
    let (mut chunk, mut decoded, mut lines) = (Chunk::default(), Decoded::default(), Vec::new());
    let (mut events, mut matches) = (0, 0);
    while reader.read(&mut chunk)? {
        reporter.decoder.decode(&chunk, &mut decoded);
        census.observe(&decoded.block);
        Notice::of_reading(&decoded).try_for_each(|notice| reporter.notice(notice))?;
        lines.clear();
        for event in decoded.block.events().filter(|event| filter.matches(*event)) {
            reporter.decoder.write_event(event, &mut lines);
            matches += 1;
        }
        events += decoded.block.len() as u64;
        reporter.output(&lines)?;
        reporter.progress(events);
    }
    Ok((events, matches))
}
