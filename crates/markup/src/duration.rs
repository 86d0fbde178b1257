//! Durations as ISO 8601 and XML Schema write them.

use eventlets_model::time::{INSTANTS, parse_duration};
use eventlets_model::{Millis, excerpt};
use jiff::tz::Offset;
use jiff::{Span, Timestamp};

#[derive(Clone, Copy)]
pub struct Period {
    pub months: i64,
    pub millis: Millis,
}

impl Period {
    pub fn parse(text: &str) -> Result<Self, String> {
        let iso = || {
            let span: Span = Some(text).filter(|text| text.starts_with(['P', 'p']))?.parse().ok()?;
            let hours = (i64::from(span.get_weeks()) * 7 + i64::from(span.get_days())) * 24
                + i64::from(span.get_hours());
            let millis = ((hours * 60 + span.get_minutes()) * 60 + span.get_seconds()) * 1000
                + span.get_milliseconds();
            Some(Self { months: i64::from(span.get_years()) * 12 + i64::from(span.get_months()), millis })
        };
        let period = iso().or_else(|| Some(Self { months: 0, millis: parse_duration(text).ok()? }));
        period.ok_or_else(|| format!("`{}` is not a duration like PT10M, P2D or 10m", excerpt(text)))
    }

    /// `None` beyond the end of time.
    pub fn after(self, start: Millis, times: i64) -> Option<Millis> {
        let moved = match self.months {
            0 => start,
            months => {
                let civil = Offset::UTC.to_datetime(Timestamp::from_millisecond(start).ok()?);
                let later =
                    civil.checked_add(Span::new().try_months(months.checked_mul(times)?).ok()?).ok()?;
                Offset::UTC.to_timestamp(later).ok()?.as_millisecond()
            }
        };
        moved.checked_add(self.millis.checked_mul(times)?).filter(|due| INSTANTS.contains(due))
    }
}
