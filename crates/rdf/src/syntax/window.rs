//! What stands in the brackets after a stream.

use eventlets_model::Millis;
use eventlets_model::time::{next_boundary, parse_duration};

const FORMS: &str = "[NOW], [ALL], [TRIPLES 100], [RANGE 5m], [RANGE 5m SLIDE 1m], [RANGE 5m TUMBLING] or [RANGE 5m DELAY 1m]";

/// Which events a window holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Now,
    Triples(usize),
    /// Without a range, all.
    Time {
        range: Option<Millis>,
        delay: Millis,
    },
    /// It changes only at multiples of the slide.
    Sliding {
        range: Millis,
        slide: Millis,
    },
}

impl Extent {
    /// When an event of this time comes in.
    pub fn entry(self, time: Millis) -> Millis {
        match self {
            Self::Time { delay, .. } => time + delay,
            Self::Sliding { slide, .. } => next_boundary(0, slide, time),
            Self::Now | Self::Triples(_) => time,
        }
    }

    pub fn exit(self, time: Millis) -> Option<Millis> {
        match self {
            Self::Time { range, delay } => Some(time + delay + range?),
            Self::Sliding { range, slide } => Some(next_boundary(0, slide, time + range)),
            Self::Now | Self::Triples(_) => None,
        }
    }

    pub fn slide(self) -> Option<Millis> {
        if let Self::Sliding { slide, .. } = self { Some(slide) } else { None }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut spaced = text.to_lowercase();
        for keyword in ["range", "slide", "tumbling", "delay"] {
            spaced = spaced.replace(keyword, &format!(";{keyword}:"));
        }
        let mut parts = spaced.split(';').map(|part| part.split_once(':').unwrap_or(("", part)));
        let head = parts.next().unwrap_or_default().1.trim();
        let read = || {
            Some(match (head, &Vec::from_iter(parts)[..]) {
                ("now", []) => Self::Now,
                ("all", []) => Self::Time { range: None, delay: 0 },
                ("all", [("delay", delay)]) => Self::Time { range: None, delay: duration(delay)? },
                (_, []) if let Some(count) = head.strip_prefix("triples") => {
                    Self::Triples(count.trim().parse().ok().filter(|&count| count > 0)?)
                }
                (range, []) | ("", &[("range", range)]) => {
                    Self::Time { range: Some(duration(range)?), delay: 0 }
                }
                ("", [("range", range), ("delay", delay)]) => {
                    Self::Time { range: Some(duration(range)?), delay: duration(delay)? }
                }
                ("", [("range", range), ("slide", slide)]) => {
                    Self::Sliding { range: duration(range)?, slide: duration(slide)? }
                }
                ("", [("range", range), ("tumbling", rest)]) if rest.trim().is_empty() => {
                    Self::Sliding { range: duration(range)?, slide: duration(range)? }
                }
                _ => return None,
            })
        };
        read().ok_or_else(|| format!("this is no window; write {FORMS}, with numbers above 0"))
    }
}

/// Units may be written out, as in `7 days`.
fn duration(text: &str) -> Option<Millis> {
    let units = [
        ("millisecond", "ms"),
        ("second", "s"),
        ("sec", "s"),
        ("minute", "m"),
        ("min", "m"),
        ("hour", "h"),
        ("day", "d"),
    ];
    let shorten = |text: String, (long, short)| text.replace(&format!("{long}s"), short).replace(long, short);
    parse_duration(&units.into_iter().fold(text.to_owned(), shorten)).ok().filter(|&millis| millis > 0)
}
