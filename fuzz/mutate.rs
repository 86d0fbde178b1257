//! Changes text by words, quoted values and lines. A changed byte seldom leaves XML or a query well-formed.

use std::ops::Range;

use fastrand::Rng;

const EXTREMES: &str = "0 -1 0.0 255 65536 4294967295 4294967296 9007199254740993 9223372036854775807 \
    -9223372036854775808 18446744073709551615 1e308 -1e308 1e-320 nan inf 9999 é İ ß 𝄞 \u{feff} \u{a0} \u{2028}";

/// Finds the parts of one kind in a text.
type Cut = fn(&str) -> Vec<Range<usize>>;

const CUTS: [Cut; 3] = [words, quoted, lines];

fn words(text: &str) -> Vec<Range<usize>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    ranges(text.as_bytes().chunk_by(|left, right| is_word(left) && is_word(right)).map(<[u8]>::len))
}

fn quoted(text: &str) -> Vec<Range<usize>> {
    let parts = ranges(text.split('"').map(|part| part.len() + 1));
    parts.into_iter().skip(1).step_by(2).map(|part| part.start..part.end - 1).collect()
}

fn lines(text: &str) -> Vec<Range<usize>> {
    ranges(text.split_inclusive('\n').map(str::len))
}

fn ranges(lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    lengths.scan(0, |start, length| Some(std::mem::replace(start, *start + length)..*start)).collect()
}

/// Has the parts of the seeds, for each cut.
pub struct Mutator([Vec<String>; 3]);

impl Mutator {
    pub fn new(seeds: &[Vec<u8>]) -> Self {
        let texts = || seeds.iter().filter_map(|seed| str::from_utf8(seed).ok());
        Self(CUTS.map(|cut| {
            texts().flat_map(|text| cut(text).into_iter().map(|part| text[part].to_owned())).collect()
        }))
    }

    /// `None` leaves it to libFuzzer.
    pub fn mutate(&self, input: &[u8], seed: u32) -> Option<String> {
        let mut rng = Rng::with_seed(seed.into());
        let kind = rng.usize(..=CUTS.len());
        let (cut, text) = (CUTS.get(kind)?, str::from_utf8(input).ok()?);
        let parts = cut(text);
        let (part, other) = (rng.choice(&parts)?.clone(), rng.choice(&parts)?.clone());
        let known = &self.0[kind];
        let first = rng.choice(0..known.len())?;
        let run = || known[first..known.len().min(first + 2 + first % 7)].concat();
        let replacement = match rng.u8(..20) {
            0..3 => String::new(),
            3..7 => text[other].to_owned(),
            7..11 => known[first].clone(),
            11..13 => known[first].clone() + &text[part.clone()],
            13..15 => run() + &text[part.clone()],
            15..19 => rng.choice(Vec::from_iter(EXTREMES.split(' ')))?.to_owned(),
            // For the limits on nesting and on length.
            _ => text
                [part.start..parts.iter().filter(|it| it.end >= part.end).take(rng.usize(1..4)).last()?.end]
                .repeat(1 << rng.u8(1..12)),
        };
        Some([&text[..part.start], &replacement, &text[part.end..]].concat())
    }
}
