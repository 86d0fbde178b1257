//! Instants and durations, both in milliseconds.

mod parse;

pub use parse::{DateOrder, TimeError, date_order_evidence, parse_instant};

use jiff::Timestamp;
use jiff::tz::Offset;

/// Milliseconds: since 1970 in UTC for an instant.
pub type Millis = i64;

pub const DAY: Millis = 86_400_000;

/// The instants that RFC 3339 can write: the years 1 to 9999, less the last days.
pub const INSTANTS: std::ops::RangeInclusive<Millis> = -62_135_596_800_000..=253_402_128_000_000;

/// The longest duration. Adding it to any instant cannot overflow.
pub const MAX_DURATION: Millis = 10_000 * 366 * DAY;

/// The names under which an event's time is looked for, in this order and in any letter case.
///
/// The index of the history leaves these out, so a change here is a new format of it.
pub const TIME_NAMES: [&str; 3] = ["time", "timestamp", "ts"];

#[inline]
pub fn is_time_name(name: &str) -> bool {
    TIME_NAMES.iter().any(|usual| usual.eq_ignore_ascii_case(name))
}

/// The system's clock. It is for drivers: the engine and its eventlets are told the time.
pub fn wall_time() -> Millis {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as Millis)
}

/// The first multiple of `period` from `anchor` that is after `now`.
#[inline]
pub fn next_boundary(anchor: Millis, period: Millis, now: Millis) -> Millis {
    anchor + ((now - anchor).div_euclid(period) + 1) * period
}

const UNITS: [(&str, Millis); 5] = [("d", DAY), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration; write one like 500ms, 90s, 5m, 2h or 7d")]
pub struct DurationError(String);

/// Reads `500ms`, `90s`, `1.5h` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Millis, DurationError> {
    let read = || {
        let mut rest = Some(text.trim()).filter(|rest| !rest.is_empty())?;
        let mut total = 0.0;
        while !rest.is_empty() {
            let (amount, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let tail = tail.trim_start();
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            total += amount.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1 as f64;
            rest = tail.trim_start();
        }
        duration_from_f64(total)
    };
    read().ok_or_else(|| DurationError(crate::excerpt(text).into_owned()))
}

/// Rounds to a duration. `None` if negative, too long or NaN.
pub fn duration_from_f64(millis: f64) -> Option<Millis> {
    (0.0..=MAX_DURATION as f64).contains(&millis).then(|| millis.round() as Millis)
}

/// Writes a duration as [`parse_duration`] reads it.
pub fn format_duration(mut millis: Millis) -> String {
    let mut text = String::new();
    for (name, size) in UNITS {
        if millis >= size {
            text += &format!("{}{name}", millis / size);
            millis %= size;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

/// Writes instants as RFC 3339 in UTC with milliseconds, quickly when they are close together.
#[derive(Clone, Debug)]
pub struct InstantWriter {
    second: i64,
    text: [u8; 24],
}

impl Default for InstantWriter {
    fn default() -> Self {
        Self { second: 0, text: *b"1970-01-01T00:00:00.000Z" }
    }
}

impl InstantWriter {
    #[inline]
    pub fn write(&mut self, out: &mut Vec<u8>, instant: Millis) {
        let instant = instant.clamp(*INSTANTS.start(), *INSTANTS.end());
        let (second, millis) = (instant.div_euclid(1000), instant.rem_euclid(1000));
        if second != self.second {
            self.move_to(second);
        }
        out.extend_from_slice(&self.text[..20]);
        out.extend_from_slice(&[millis / 100, millis / 10 % 10, millis % 10].map(|digit| b'0' + digit as u8));
        out.push(b'Z');
    }

    fn move_to(&mut self, second: i64) {
        let civil = Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap_or(Timestamp::MAX));
        let (century, year) = ((civil.year() / 100) as i8, (civil.year() % 100) as i8);
        let pairs = [century, year, civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()];
        for (at, pair) in [0, 2, 5, 8, 11, 14, 17].into_iter().zip(pairs) {
            self.text[at] = b'0' + pair as u8 / 10;
            self.text[at + 1] = b'0' + pair as u8 % 10;
        }
        self.second = second;
    }
}

pub fn format_instant(instant: Millis) -> String {
    let mut out = Vec::new();
    InstantWriter::default().write(&mut out, instant);
    String::from_utf8_lossy(&out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_back() {
        for (text, millis) in
            [("500ms", 500), ("1m30s", 90_000), ("2h", 7_200_000), ("7d", 7 * DAY), ("0s", 0)]
        {
            assert_eq!(parse_duration(text), Ok(millis));
            assert_eq!(format_duration(millis), text);
        }
        assert_eq!(parse_duration("1.5 h"), Ok(5_400_000));
        for text in ["", "5", "m", "-1s", "5 minutes", "5M", "1e9d", "99999999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn instants_are_written_in_utc() {
        assert_eq!(format_instant(1_767_225_600_007), "2026-01-01T00:00:00.007Z");
        assert_eq!(format_instant(-1), "1969-12-31T23:59:59.999Z");
        assert_eq!(format_instant(*INSTANTS.start()), "0001-01-01T00:00:00.000Z");
        assert_eq!(format_instant(Millis::MAX), "9999-12-30T00:00:00.000Z");
    }
}
