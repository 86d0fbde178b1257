//! What a run says when it is done.

use eventlets_engine::{App, Prototype, Stats};
use eventlets_input::Decoder;
use eventlets_model::Origin;
use eventlets_model::time::format_duration;
use eventlets_replay::{Census, Summary, Timing};

use super::reporter::Reporter;
use super::terminal::{self, count};

pub(super) fn warnings(app: &App, summary: &Summary, census: &Census, decoder: &Decoder) -> Vec<String> {
    let locate = |origin: Option<Origin>| match origin {
        Some(origin) if !origin.is_published() => format!("the first at {}", decoder.locate(origin)),
        _ => "the first a published one".to_owned(),
    };
    let unknown_names = census.warnings();
    let timing = &summary.timing;
    let mut warnings = about_times(timing, decoder.has_times(), &locate);
    for (prototype, stats) in app.prototypes().iter().zip(&summary.stats) {
        // What serves a process, and what a process starts, may well have had nothing to do.
        if prototype.openers.is_some() && prototype.part_of.is_some() {
            continue;
        }
        if stats.matched == 0
            && prototype.supervisor.is_none()
            && !prototype.starts_at_once
            && timing.events > 0
            && unknown_names.is_empty()
        {
            warnings.push(format!(
                "no event passed the filter of {}: {}",
                prototype.name,
                prototype.filter.text()
            ));
        }
        warnings.extend(about_eventlet(prototype, stats, &locate));
    }
    warnings.into_iter().take(50).chain(unknown_names.into_iter().take(50)).collect()
}

pub(super) fn print(app: &App, summary: &Summary, census: &Census, reporter: &Reporter) {
    warnings(app, summary, census, &reporter.decoder).iter().for_each(terminal::warning);
    let timing = &summary.timing;
    let total = |of: fn(&Stats) -> u64| summary.stats.iter().map(of).sum::<u64>();
    terminal::say(format!(
        "{}, {} ({} expired), {} published, {} late, {} keyless, {} in {:.2}s",
        count(timing.events, "event"),
        count(total(|stats| stats.created), "instance"),
        total(|stats| stats.expired),
        summary.published,
        timing.late,
        total(|stats| stats.keyless),
        count(reporter.dead_letters, "dead letter"),
        reporter.started.elapsed().as_secs_f64(),
    ));
}

type Locate<'a> = &'a dyn Fn(Option<Origin>) -> String;

fn about_times(timing: &Timing, has_times: bool, locate: Locate<'_>) -> Vec<String> {
    let late = || {
        let worst = format_duration(timing.worst_lateness);
        format!(
            "the input is out of order: {} came late, by up to {worst}, {}; each was delivered at the clock's time; \
             --sort or --max-delay {worst} puts them in order",
            count(timing.late, "event"),
            locate(timing.first_late),
        )
    };
    let strays = || {
        format!(
            "{} had a stray date; if the input is not in order, pass --sort",
            count(timing.strays, "event")
        )
    };
    let untimed =
        || format!("{} had no time; each was delivered at the clock's", count(timing.untimed, "event"));
    [
        (timing.late > 0).then(late),
        (timing.strays > 0).then(strays),
        (timing.untimed > 0 && has_times).then(untimed),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn about_eventlet(prototype: &Prototype, stats: &Stats, locate: Locate<'_>) -> Vec<String> {
    let name = &prototype.name;
    let key = prototype.key.texts().collect::<Vec<_>>().join(", ");
    let unclaimed = if prototype.barrier.is_some() {
        "its `instantiation` had not let one be created"
    } else if prototype.supervisor.is_some() {
        "no process ran its stream task for that key"
    } else if prototype.openers.is_some() {
        "the process had not started for that key, or had ended"
    } else {
        "its instantiation is explicit, and a run has no commands"
    };
    let counted = [
        (stats.keyless, "event", format!("passed the filter without the key ({key}), {}", locate(stats.first_keyless))),
        (stats.barred, "event", "came for a key whose instance was gone (recreate = false)".to_owned()),
        (stats.unclaimed, "event", format!("found no instance: {unclaimed}")),
        (stats.held, "event", "came for a paused instance, which a run never resumes".to_owned()),
        (
            if prototype.is_statement { 0 } else { stats.created - stats.removed },
            "instance",
            "came about after its turn at the end of input, and got no onRemove; list what feeds it in `publishes`".to_owned(),
        ),
    ];
    let counted = counted.into_iter().filter(|(number, ..)| *number > 0);
    let unadvertised = stats
        .unadvertised
        .iter()
        .map(|event_type| format!("{name} published `{event_type}`, which it does not advertise"));
    counted
        .map(|(number, noun, what)| format!("{name}: {} {what}", count(number, noun)))
        .chain(unadvertised)
        .collect()
}
