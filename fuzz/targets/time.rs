//! Instants, durations, `xs:duration` and rates.

use eventlets_engine::Rate;
use eventlets_markup::duration::Period;
use eventlets_model::time::{
    DateOrder, INSTANTS, MAX_DURATION, date_order_evidence, format_duration, format_instant, parse_duration,
    parse_instant,
};

use crate::support::seeds::{self, Seeds};
use crate::support::text;

pub fn run(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    let orders = [date_order_evidence(text), Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)];
    let instants = Vec::from_iter(orders.into_iter().flat_map(|order| parse_instant(text, order)));
    for &instant in &instants {
        assert!(INSTANTS.contains(&instant), "{instant}");
        assert_eq!(parse_instant(&format_instant(instant), None).ok(), Some(instant));
    }
    if let Ok(duration) = parse_duration(text) {
        assert!((0..=MAX_DURATION).contains(&duration), "{duration}");
        assert_eq!(parse_duration(&format_duration(duration)).ok(), Some(duration));
    }
    let period = Period::parse(text).inspect(|period| assert!(period.after(0, 3).is_none_or(|due| due >= 0)));
    (period.is_ok() | text.parse::<Rate>().is_ok() | !instants.is_empty()).then_some(())
}

pub fn seeds() -> Seeds {
    seeds::written("time")
}
