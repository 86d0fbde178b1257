//! When a timer event is due: after a duration, at an instant, or in a cycle, as ISO 8601 writes them.

use eventlets_markup::duration::Period;
use eventlets_model::time::parse_instant;
use eventlets_model::{Millis, excerpt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Duration,
    Date,
    Cycle,
}

#[derive(Clone, Debug)]
pub(crate) struct Timer {
    pub form: Form,
    /// Its value, or the name of a variable that has it.
    pub text: String,
    pub is_variable: bool,
}

pub(crate) struct Schedule {
    pub start: Option<Millis>,
    pub period: Period,
    times: Option<u32>,
}

fn instant(text: &str) -> Result<Millis, String> {
    parse_instant(text, None)
        .map_err(|_| format!("`{}` is not an instant like 2026-01-31T12:00:00Z", excerpt(text)))
}

impl Schedule {
    pub fn parse(form: Form, text: &str) -> Result<Self, String> {
        let wrong = || {
            format!("`{}` is not a cycle like R3/PT10M, R/P1D or R/2026-01-31T06:00:00Z/P1D", excerpt(text))
        };
        let (times, start, period) = match (form, &text.split('/').collect::<Vec<_>>()[..]) {
            (Form::Duration, _) => {
                return Ok(Self { start: None, period: Period::parse(text)?, times: Some(1) });
            }
            (Form::Date, _) => {
                return Ok(Self {
                    start: Some(instant(text)?),
                    period: Period { months: 0, millis: 0 },
                    times: Some(1),
                });
            }
            (Form::Cycle, [times, period]) => (*times, None, *period),
            (Form::Cycle, [times, start, period]) => (*times, Some(instant(start)?), *period),
            _ => return Err(wrong()),
        };
        let times = match times.strip_prefix('R').ok_or_else(wrong)? {
            "" | "-1" => None,
            digits => Some(digits.parse().map_err(|_| wrong())?),
        };
        match Period::parse(period)? {
            Period { months: 0, millis: 0 } => Err("a cycle must be longer than nothing".to_owned()),
            period => Ok(Self { start, period, times }),
        }
    }

    /// A date that has passed is due at once. A cycle with a start leaves out what has passed.
    pub fn next(&self, now: Millis, fired: u32) -> Option<Millis> {
        let has_turn = |turn: i64| self.times.is_none_or(|times| turn < i64::from(times));
        let longest = self.period.millis + self.period.months * 31 * 86_400_000;
        match self.start {
            None => self.period.after(now, 1).filter(|_| has_turn(fired.into())),
            Some(start) if longest == 0 => (fired == 0).then_some(start),
            Some(start) => {
                let turns = ((now - start).max(0) / longest..).take_while(|&turn| has_turn(turn));
                turns
                    .map_while(|turn| self.period.after(start, turn))
                    .find(|&due| due > now || due == now && fired == 0)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn months_follow_the_calendar_and_a_cycle_skips_what_has_passed() {
        let next = |form, text, now, fired| {
            let due = Schedule::parse(form, text).unwrap().next(instant(now).unwrap(), fired);
            due.map(|due| eventlets_model::time::format_instant(due)[..13].to_owned())
        };
        assert_eq!(next(Form::Duration, "P1MT2H", "2026-01-31T00:00:00Z", 0).unwrap(), "2026-02-28T02");
        assert_eq!(
            next(Form::Cycle, "R/2020-01-31T06:00:00Z/P1M", "2026-03-01T00:00:00Z", 0).unwrap(),
            "2026-03-31T06"
        );
        assert_eq!(next(Form::Cycle, "R2/2026-01-01T00:00:00Z/P1D", "2026-01-02T00:00:00Z", 2), None);
        assert_eq!(next(Form::Cycle, "R2/PT1H", "2026-01-01T00:00:00Z", 2), None);
    }
}
