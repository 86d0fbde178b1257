//! Reading options by name, as one request gives them, and what a body leaves for the next part of its file.

use eventlets_model::key::stable_name_hash;
use eventlets_model::number::Decimal;
use eventlets_model::time::DateOrder;

use crate::csv::Marks;
use crate::decode::{Plan, Syntax};
use crate::{Encoding, Options, TimeUnit};

const ORDERS: [(&str, DateOrder); 2] = [("dmy", DateOrder::DayFirst), ("mdy", DateOrder::MonthFirst)];
const DECIMALS: [(&str, Decimal); 2] = [("point", Decimal::Point), ("comma", Decimal::Comma)];
const MARKS: [(&str, Marks); 3] =
    [("point", Marks::Point), ("either", Marks::Either), ("comma", Marks::Comma)];
const UNITS: [(&str, TimeUnit); 5] = [
    ("s", TimeUnit::Seconds),
    ("ms", TimeUnit::Millis),
    ("us", TimeUnit::Micros),
    ("ns", TimeUnit::Nanos),
    ("days", TimeUnit::SerialDays),
];

fn choose<T: Copy>(choices: &[(&str, T)], word: &str) -> Result<T, String> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let word = match word {
        "sec" | "seconds" => "s",
        "millis" | "milliseconds" => "ms",
        "µs" | "micros" | "microseconds" => "us",
        "nanos" | "nanoseconds" => "ns",
        "." => "point",
        "," => "comma",
        word => word,
    };
    choices
        .iter()
        .find(|(name, _)| *name == word)
        .map(|(_, value)| *value)
        .ok_or_else(|| format!("write one of {}", names()))
}

fn name_of<T: PartialEq>(choices: &[(&'static str, T)], value: Option<T>) -> Option<&'static str> {
    choices.iter().find(|(_, other)| Some(other) == value.as_ref()).map(|(name, _)| *name)
}

/// What the sample of an earlier part of the same file showed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assumed {
    pub(crate) marks: Option<Marks>,
    pub(crate) order: Option<DateOrder>,
    pub(crate) unit: Option<TimeUnit>,
    pub(crate) delimiter: Option<u8>,
    /// The hash of the header's text.
    pub(crate) header: Option<u64>,
    /// How many columns a table without a header has. A later part of that starts with its data.
    pub headless: Option<usize>,
}

impl Assumed {
    /// From what [`Plan::layout`] gave.
    pub fn of(layout: &str) -> Self {
        let words = || layout.split(',');
        Self {
            marks: words().find_map(|word| choose(&MARKS, word).ok()),
            order: words().find_map(|word| choose(&ORDERS, word).ok()),
            unit: words().find_map(|word| choose(&UNITS, word).ok()),
            delimiter: words()
                .find_map(|word| word.strip_prefix("by")?.parse().ok())
                .filter(|byte| matches!(byte, 1..0x80) && !b"\"\r\n".contains(byte)),
            header: words().find_map(|word| word.strip_prefix("head")?.parse().ok()),
            headless: words()
                .find_map(|word| word.strip_prefix("columns")?.parse::<u16>().ok())
                .map(usize::from),
        }
    }
}

impl Plan {
    /// For the option `layout`.
    pub fn layout(&self) -> Option<String> {
        let Syntax::Csv(table) = &self.syntax else { return None };
        let (order, unit) = self.times.learnt();
        let words = [name_of(&MARKS, Some(table.marks)), name_of(&ORDERS, order), name_of(&UNITS, unit)];
        let header = match &table.header {
            Some(text) => format!("head{}", stable_name_hash(text)),
            None => format!("columns{}", table.columns.len().min(u16::MAX.into())),
        };
        let words: String = words.into_iter().flatten().flat_map(|word| [word, ","]).collect();
        Some(format!("{words}by{},{header}", table.rows.delimiter))
    }
}

impl Options {
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "time" => self.time_field = Some(value.to_owned()),
            "timeUnit" => self.time_unit = Some(choose(&UNITS, value)?),
            "timeFormat" => self.time_format = Some(value.to_owned()),
            "dateOrder" => self.date_order = Some(choose(&ORDERS, value)?),
            "type" => self.type_field = Some(value.to_owned()),
            "text" => self.text_fields.push(value.to_owned()),
            "number" => self.number_fields.push(value.to_owned()),
            "decimal" => self.decimal = Some(choose(&DECIMALS, value)?),
            "encoding" => self.encoding = Some(encoding(value)?),
            "layout" => self.assumed = Assumed::of(value),
            _ => return Err("there is no such option".to_owned()),
        }
        Ok(())
    }
}

pub fn encoding(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("try a name like utf-8, windows-1252 or shift_jis".into())
}
