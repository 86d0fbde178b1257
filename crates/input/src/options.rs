//! What the user can say about the input.

use encoding_rs::Encoding;
use eventlets_model::number::Decimal;
use eventlets_model::time::{DAY, DateOrder};
use eventlets_model::{Millis, Typing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Lines, an array, or objects one after another.
    Json,
    JsonLines,
    Csv,
    Tsv,
    Xml,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Millis,
    Micros,
    Nanos,
    /// Days since 1899-12-30, as spreadsheets count.
    SerialDays,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeUse {
    /// An event without a time is unreadable.
    Required,
    #[default]
    Optional,
    /// An event whose time cannot be read has none.
    IfReadable,
    Ignored,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Header {
    #[default]
    Detect,
    /// The first row, even if it looks like data.
    Present,
    /// There is none. The columns have these names, and any further ones `c` and their number.
    Absent(Vec<String>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    AsGiven,
    Sorted,
    /// Each event waits until one this much later has been read.
    MaxDelay(Millis),
}

#[derive(Clone, Debug)]
pub struct Options {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub time_use: TimeUse,
    pub time_field: Option<String>,
    pub time_unit: Option<TimeUnit>,
    /// In the notation of `strptime`.
    pub time_format: Option<String>,
    pub date_order: Option<DateOrder>,
    pub type_field: Option<String>,
    pub text_fields: Vec<String>,
    pub number_fields: Vec<String>,
    pub decimal: Option<Decimal>,
    pub assumed: crate::Assumed,
    pub delimiter: Option<u8>,
    pub header: Header,
    pub skip_rows: Option<usize>,
    pub xml_event: Option<String>,
    /// Whether XML events need their tree for XPath.
    pub xml_tree: bool,
    pub order: Order,
    pub max_jump: Millis,
    /// How much of the input a sort holds in memory.
    pub sort_bytes: usize,
}

impl Options {
    pub(crate) fn typing(&self) -> Typing {
        let (text, number) = (self.text_fields.clone(), self.number_fields.clone());
        Typing { text, number, decimal: self.decimal.unwrap_or_default() }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            format: None,
            encoding: None,
            time_use: TimeUse::default(),
            time_field: None,
            time_unit: None,
            time_format: None,
            date_order: None,
            type_field: None,
            text_fields: Vec::new(),
            number_fields: Vec::new(),
            decimal: None,
            assumed: Default::default(),
            delimiter: None,
            header: Header::default(),
            skip_rows: None,
            xml_event: None,
            xml_tree: false,
            order: Order::default(),
            max_jump: DAY,
            sort_bytes: 32 << 20,
        }
    }
}
