//! Reads RFC 3339 and the other ways in which people and programs spell a date and time.
//!
//! One pass reads every spelling, where trying a list of `strptime` formats would cost one failed
//! parse per format and event.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use super::{DAY, INSTANTS, Millis};

/// Which comes first in a date such as `01/02/2026`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("it is not a known way to write a date and time")]
    Unknown,
    #[error("there is no such date or time")]
    OutOfRange,
    #[error("it could be day/month or month/day")]
    Ambiguous,
    #[error("the name of a time zone does not fix its offset; write one like +01:00")]
    NamedZone,
}

/// Reads an instant; without a zone it is in UTC. Digits beyond the millisecond are dropped.
pub fn parse_instant(text: &str, order: Option<DateOrder>) -> Result<Millis, TimeError> {
    let mut text = Cursor(text.trim().as_bytes());
    let [year, month, day] = text.date(order)?;
    let date =
        Date::new(year as i16, month.min(99) as i8, day.min(99) as i8).map_err(|_| TimeError::OutOfRange)?;
    let (time, millis) = text.time_of_day()?;
    let offset_seconds = text.zone()?;
    let utc = Offset::UTC.to_timestamp(date.to_datetime(time)).map_err(|_| TimeError::OutOfRange)?;
    let instant = (utc.as_second() - offset_seconds) * 1000 + millis;
    if INSTANTS.contains(&instant) { Ok(instant) } else { Err(TimeError::OutOfRange) }
}

/// The only order in which `text` is a date, if there is just one.
pub fn date_order_evidence(text: &str) -> Option<DateOrder> {
    let reads = |order| parse_instant(text, Some(order)).is_ok();
    match (reads(DateOrder::DayFirst), reads(DateOrder::MonthFirst)) {
        (true, false) => Some(DateOrder::DayFirst),
        (false, true) => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn date(&mut self, order: Option<DateOrder>) -> Result<[u32; 3], TimeError> {
        if self.named(&WEEKDAYS).is_some() {
            self.skip(b", ");
        }
        if let Some(month) = self.named(&MONTHS) {
            self.skip(b" .-");
            let day = self.number(1, 2)?;
            self.skip(b", -");
            return Ok([self.year()?, month, day]);
        }
        let before = self.0.len();
        let first = self.number(1, 8)?;
        let width = before - self.0.len();
        if width == 8 {
            return Ok([first / 10_000, first / 100 % 100, first % 100]);
        }
        let dotted = self.0.first() == Some(&b'.');
        self.skip(b"-/. ");
        let named_month = self.named(&MONTHS);
        let second = named_month.map_or_else(|| self.number(1, 2), Ok)?;
        if self.skip(b"-/., ") == 0 && named_month.is_none() {
            return Err(TimeError::Unknown);
        }
        match width {
            4 => return Ok([first, second, self.number(1, 2)?]),
            1 | 2 => {}
            _ => return Err(TimeError::Unknown),
        }
        let year = self.year()?;
        match order {
            _ if named_month.is_some() || first == second => Ok([year, second, first]),
            Some(DateOrder::DayFirst) => Ok([year, second, first]),
            Some(DateOrder::MonthFirst) => Ok([year, first, second]),
            None if dotted || first > 12 => Ok([year, second, first]),
            None if second > 12 => Ok([year, first, second]),
            None => Err(TimeError::Ambiguous),
        }
    }

    /// Two digits are not accepted: `20/06/30` could start with the year or end with it.
    fn year(&mut self) -> Result<u32, TimeError> {
        self.number(4, 4)
    }

    fn time_of_day(&mut self) -> Result<(Time, Millis), TimeError> {
        if self.skip(b"Tt ,:_") == 0 || !self.0.first().is_some_and(u8::is_ascii_digit) {
            return Ok((Time::midnight(), 0));
        }
        let mut hour = self.number(1, 2)?;
        self.eat(b":");
        let minute = self.number(2, 2)?;
        let has_second = self.eat(b":") || self.0.first().is_some_and(u8::is_ascii_digit);
        let second = if has_second { self.number(2, 2)? } else { 0 };
        let mut millis = 0;
        if has_second && self.eat(b".,") {
            let digits = self.take_while(u8::is_ascii_digit);
            millis = (0..3)
                .fold(0, |sum, i| sum * 10 + digits.get(i).map_or(0, |digit| Millis::from(digit - b'0')));
        }
        self.skip(" \u{202f}".as_bytes());
        if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', rest @ ..]
        | [half @ (b'a' | b'A' | b'p' | b'P'), b'.', b'm' | b'M', b'.', rest @ ..] = self.0
        {
            if !(1..=12).contains(&hour) {
                return Err(TimeError::OutOfRange);
            }
            hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            self.0 = rest;
        }
        if (hour, minute, second, millis) == (24, 0, 0, 0) {
            return Ok((Time::midnight(), DAY));
        }
        // A leap second counts as the second before it.
        let second = if second == 60 { 59 } else { second };
        let time = Time::new(hour as i8, minute as i8, second as i8, 0).map_err(|_| TimeError::OutOfRange)?;
        Ok((time, millis))
    }

    /// Reads the rest of the text as an offset from UTC, in seconds.
    fn zone(&mut self) -> Result<i64, TimeError> {
        self.skip(b" ");
        let name = self.take_while(u8::is_ascii_alphabetic);
        if !["", "z", "ut", "utc", "gmt"].iter().any(|utc| name.eq_ignore_ascii_case(utc.as_bytes())) {
            return Err(TimeError::NamedZone);
        }
        let sign = match self.0.first() {
            Some(b'+') => 1,
            Some(b'-') => -1,
            _ => 0,
        };
        let mut seconds = 0;
        if self.eat(b"+-") {
            let hours = self.number(1, 2)?;
            let minutes = if self.eat(b":") { self.number(2, 2)? } else { self.number(2, 2).unwrap_or(0) };
            if hours > 23 || minutes > 59 {
                return Err(TimeError::OutOfRange);
            }
            seconds = sign * i64::from(hours * 3600 + minutes * 60);
        }
        self.skip(b" ");
        let has_offset = sign != 0 || !name.is_empty();
        match self.0 {
            [] => Ok(seconds),
            [b'[', .., b']'] | [b'(', .., b')'] if has_offset => Ok(seconds),
            word if has_offset && word.iter().all(u8::is_ascii_uppercase) => Ok(seconds),
            [b'[', ..] => Err(TimeError::NamedZone),
            _ => Err(TimeError::Unknown),
        }
    }

    /// Takes a name or its abbreviation, and returns its position from 1.
    fn named(&mut self, names: &[&str]) -> Option<u32> {
        let word = Cursor(self.0).take_while(u8::is_ascii_alphabetic);
        if word.len() < 3 {
            return None;
        }
        let starts =
            |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
        let position = names.iter().position(starts)?;
        self.0 = &self.0[word.len()..];
        Some(position as u32 + 1)
    }

    fn number(&mut self, min_digits: usize, max_digits: usize) -> Result<u32, TimeError> {
        let count = self.0.iter().take(max_digits).take_while(|byte| byte.is_ascii_digit()).count();
        if count < min_digits {
            return Err(TimeError::Unknown);
        }
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        Ok(digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')))
    }

    fn take_while(&mut self, test: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| test(byte)).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, any_of: &[u8]) -> usize {
        self.take_while(|byte| any_of.iter().any(|other| other == byte)).len()
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|byte| any_of.iter().any(|other| other == byte));
        self.0 = &self.0[usize::from(found)..];
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::format_instant;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2020-06-30T14:05:09Z",
            "2020-06-30t14:05:09.000z",
            "2020-06-30 14:05:09",
            "2020-06-30 14:05:09 UTC",
            "2020-06-30T16:05:09+02:00",
            "2020-06-30T19:35:09+0530",
            "2020-06-30 10:05:09-04",
            "2020-06-30T16:05:09+02:00[Europe/Berlin]",
            "2020-06-30 16:05:09 +0200 CEST",
            "20200630T140509Z",
            "2020/06/30 14:05:09",
            "30.06.2020 14:05:09",
            "30/06/2020 14:05:09",
            "6/30/2020 2:05:09 PM",
            "6/30/2020 2:05:09 p.m.",
            "30 Jun 2020 14:05:09",
            "30-JUN-2020 14:05:09",
            "June 30, 2020, 2:05:09 pm",
            "Tue, 30 Jun 2020 14:05:09 GMT",
            "Tue Jun 30 2020 16:05:09 GMT+0200 (Central European Summer Time)",
            "30/Jun/2020:14:05:09 +0000",
        ] {
            assert_eq!(
                parse_instant(text, None).map(format_instant).as_deref(),
                Ok("2020-06-30T14:05:09.000Z"),
                "{text}"
            );
        }
    }

    #[test]
    fn fractions_and_bare_dates() {
        assert_eq!(parse_instant("1970-01-01T00:00:00.5", None), Ok(500));
        assert_eq!(parse_instant("1970-01-01 00:00:00,123999", None), Ok(123));
        assert_eq!(parse_instant("1970-01-01T24:00:00", None), Ok(86_400_000));
        assert_eq!(parse_instant("1970-01-02", None), Ok(86_400_000));
        assert_eq!(parse_instant("1/1/1970 12:01 AM", None), Ok(60_000));
    }

    #[test]
    fn doubtful_times_are_refused() {
        assert_eq!(parse_instant("01/02/2020", None), Err(TimeError::Ambiguous));
        assert_eq!(parse_instant("13/02/2020", Some(DateOrder::MonthFirst)), Err(TimeError::OutOfRange));
        assert_eq!(parse_instant("2021-02-29", None), Err(TimeError::OutOfRange));
        assert_eq!(parse_instant("2020-06-30 14:05 EST", None), Err(TimeError::NamedZone));
        for text in [
            "",
            "14:05",
            "20/06/30",
            "yesterday",
            "2020-06",
            "2020-06-301",
            "2026-031",
            "2020-06-30T14:05:09+",
        ] {
            assert_eq!(parse_instant(text, None), Err(TimeError::Unknown), "{text}");
        }
    }
}
