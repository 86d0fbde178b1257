//! What a test expects, and how an output differs from that.

use std::collections::BTreeMap;
use std::path::Path;

use eventlets_model::time::parse_instant;
use serde_json::value::RawValue;

use super::MAX_TEST_BYTES;
use crate::cli::read_text;

const SHOWN_LINES: usize = 10;
const SHOWN_CHARACTERS: usize = 1000;
const ERROR: &str = "$error";

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default)]
pub(super) struct Output {
    /// As JSON Lines.
    pub events: String,
    pub letters: Vec<Letter>,
}

pub(super) struct Letter {
    pub cause: String,
    /// With its place.
    pub shown: String,
}

/// Each with its line.
#[derive(Default)]
pub(super) struct Expected {
    events: Vec<(usize, String)>,
    causes: Vec<(usize, String)>,
}

impl Expected {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut expected = Self::default();
        let text = read_text(path, MAX_TEST_BYTES)?;
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let wrong = |wanted| format!("{}:{number}: {wanted}", path.display());
            let members: Members<'_> = serde_json::from_str(line).map_err(|_| {
                wrong("each line must be one JSON object; mend it, or delete the file and pass --update")
            })?;
            match members.get(ERROR).map(|cause| serde_json::from_str(cause.get())) {
                Some(cause) => {
                    expected.causes.push((number, cause.map_err(|_| wrong("$error must be text"))?))
                }
                None => expected.events.push((number, line.trim().to_owned())),
            }
        }
        Ok(expected)
    }

    /// The file for these events. A dead letter is never expected unless its author has said so.
    pub fn updated(&self, output: &Output) -> String {
        let is_met = |(_, cause): &&(usize, String)| output.letters.iter().any(|it| it.cause.contains(cause));
        let line = |(_, cause): &(usize, String)| format!("{}\n", serde_json::json!({ ERROR: cause }));
        output.events.clone() + &self.causes.iter().filter(is_met).map(line).collect::<String>()
    }

    /// Empty if there are none.
    pub fn differences(&self, output: &Output, path: &Path) -> String {
        let events: Vec<&str> = output.events.lines().collect();
        let (missing, extra) = unmatched(&self.events, &events, |(_, line), event| is_event(line, event));
        let (unmet, unforeseen) =
            unmatched(&self.causes, &output.letters, |(_, cause), letter| letter.cause.contains(cause));
        let first_line = missing.iter().chain(unmet).map(|(line, _)| format!("{}:{line}:\n", path.display()));
        String::from_iter(first_line.take(1))
            + &listed("- ", missing.iter().map(|(_, line)| line.as_str()))
            + &listed("+ ", extra.iter().copied())
            + &listed("- dead letter: ", unmet.iter().map(|(_, cause)| cause.as_str()))
            + &listed("+ dead letter: ", unforeseen.iter().map(|letter| letter.shown.as_str()))
    }
}

/// What lies between the start and the end that agree.
fn unmatched<'a, A, B>(left: &'a [A], right: &'a [B], agree: impl Fn(&A, &B) -> bool) -> (&'a [A], &'a [B]) {
    let start = left.iter().zip(right).take_while(|(a, b)| agree(a, b)).count();
    let (left, right) = (&left[start..], &right[start..]);
    let end = left.iter().rev().zip(right.iter().rev()).take_while(|(a, b)| agree(a, b)).count();
    (&left[..left.len() - end], &right[..right.len() - end])
}

fn listed<'a>(mark: &str, lines: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more =
        (lines.len() > SHOWN_LINES).then(|| format!("{mark}... and {} more\n", lines.len() - SHOWN_LINES));
    let shown = |line: &str| match line.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{mark}{}...\n", &line[..end]),
        None => format!("{mark}{line}\n"),
    };
    lines.take(SHOWN_LINES).map(shown).chain(more).collect()
}

/// One that is expected without a `time` may have any, and what a server adds does not count.
fn is_event(expected: &str, actual: &str) -> bool {
    let members = serde_json::from_str::<Members<'_>>;
    expected == actual
        || members(expected).ok().zip(members(actual).ok()).is_some_and(|(mut expected, mut actual)| {
            expected.retain(|name, _| name != "$id" && name != "$cause");
            let (wanted, found) = (expected.remove("time"), actual.remove("time"));
            wanted.is_none_or(|wanted| found.is_some_and(|found| is_same_time(wanted, found)))
                && have_same_members(&expected, &actual)
        })
}

fn is_same_time(a: &RawValue, b: &RawValue) -> bool {
    let instant =
        |time: &RawValue| parse_instant(&serde_json::from_str::<String>(time.get()).ok()?, None).ok();
    is_same(a, b) || instant(a).is_some_and(|a| instant(b) == Some(a))
}

fn have_same_members(a: &Members<'_>, b: &Members<'_>) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && is_same(a.1, b.1))
}

/// By their text, so that integers of any length are exact.
fn is_same(a: &RawValue, b: &RawValue) -> bool {
    fn both<'a, T: serde::Deserialize<'a>>(texts: [&'a str; 2]) -> Option<(T, T)> {
        serde_json::from_str(texts[0]).ok().zip(serde_json::from_str(texts[1]).ok())
    }
    let texts = [a.get(), b.get()];
    match texts[0].as_bytes()[0] {
        _ if texts[0] == texts[1] => true,
        b'{' => both(texts).is_some_and(|(a, b)| have_same_members(&a, &b)),
        b'[' => both::<Vec<&RawValue>>(texts)
            .is_some_and(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))),
        b'"' => both::<String>(texts).is_some_and(|(a, b)| a == b),
        _ if texts.concat().contains(['.', 'e', 'E']) => {
            matches!(texts.map(str::parse::<f64>), [Ok(a), Ok(b)] if a == b)
        }
        _ => false,
    }
}
