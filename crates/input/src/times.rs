//! Finds and reads the time of an event.

use eventlets_model::time::{
    DAY, DateOrder, INSTANTS, TIME_NAMES, TimeError, date_order_evidence, is_time_name, parse_instant,
};
use eventlets_model::{Block, Event, Malformed, Millis, Number, Path, Value, did_you_mean, excerpt};

use crate::{Options, TimeUnit, TimeUse};

/// Below this a number is too early for epoch seconds, which it would be in 1973.
const SMALL: f64 = 1e8;
const YEAR_1998: f64 = 9e8;
const PLAINLY_MILLIS: i64 = 100_000_000_000;

#[derive(Clone, Default)]
pub(crate) struct Times {
    /// `None` if events are not looked at for a time.
    field: Option<Path>,
    /// The time of day, where `field` has only the date.
    second_field: Option<Path>,
    /// Whether events may also use another of the default names.
    is_default: bool,
    is_required: bool,
    is_lenient: bool,
    /// Whether the unit of a small number is told by that number alone, as there is no sample.
    is_unsampled: bool,
    unit: Option<TimeUnit>,
    format: Option<String>,
    order: Option<DateOrder>,
}

impl Times {
    /// For input that comes in pieces too small to learn from.
    pub fn unsampled(options: &Options) -> Self {
        let stated = options.time_field.as_deref();
        let (field, second_field) = match stated.and_then(|stated| stated.split_once('+')) {
            Some((date, time)) => (date, Some(Path::dotted(time))),
            None => (stated.unwrap_or("time"), None),
        };
        let field = Some(Path::dotted(field)).filter(|_| options.time_use != TimeUse::Ignored);
        Self { is_unsampled: true, ..Self::new(field, second_field, options) }
    }

    fn new(field: Option<Path>, second_field: Option<Path>, options: &Options) -> Self {
        Self {
            field,
            is_default: options.time_field.is_none() && second_field.is_none(),
            second_field,
            is_required: options.time_use == TimeUse::Required,
            is_lenient: options.time_use == TimeUse::IfReadable,
            is_unsampled: false,
            unit: options.time_unit.or(options.assumed.unit),
            format: options.time_format.clone(),
            order: options.date_order.or(options.assumed.order),
        }
    }

    /// Decides from the first events how the input gives its times.
    pub fn plan(sample: &Block, options: &Options, notes: &mut Vec<String>) -> Result<Self, String> {
        if options.time_use == TimeUse::Ignored {
            return Ok(Self::default());
        }
        let names = field_names(sample);
        let spelled = |wanted: &str| {
            let exact = names.iter().find(|name| *name == wanted);
            exact
                .or_else(|| names.iter().find(|name| name.eq_ignore_ascii_case(wanted)))
                .map(|name| Path::dotted(name))
        };
        let stated = options.time_field.as_deref();
        let (field, second_field) = match stated.map(|stated| (stated, stated.split_once('+'))) {
            Some((stated, Some((date, time)))) if spelled(stated).is_none() && spelled(time).is_some() => {
                (spelled(date), spelled(time))
            }
            Some((stated, _)) => (spelled(stated).or_else(|| Some(Path::dotted(stated))), None),
            None => match (spelled("date"), TIME_NAMES.into_iter().find_map(spelled)) {
                (Some(date), Some(time)) if is_time_of_day(sample, &time) => (Some(date), Some(time)),
                (_, time) => (time, None),
            },
        };
        let field = field.or_else(|| Some(Path::dotted(stated.unwrap_or("time"))));
        let mut times = Self::new(field, second_field, options);
        let values: Vec<Value<'_>> = sample.events().filter_map(|event| times.value(event)).collect();
        let problem = match stated {
            _ if sample.is_empty() => None,
            _ if !values.is_empty() => times.learn(sample, &values, notes).err(),
            Some(stated) => Some(format!(
                "its events have no field `{stated}` (--time){}",
                did_you_mean(stated, names.iter().map(String::as_str))
            )),
            None if times.is_required => Some(no_time_field(sample, &names)),
            None => return Ok(Self::default()),
        };
        match problem {
            Some(_) if times.is_lenient => Ok(Self::default()),
            Some(problem) if times.is_required || stated.is_some() => Err(problem),
            Some(problem) => {
                notes.push(format!("{problem}; as no clock is needed, its times are not read"));
                Ok(Self::default())
            }
            None => Ok(times),
        }
    }

    pub fn learnt(&self) -> (Option<DateOrder>, Option<TimeUnit>) {
        (self.order, self.unit)
    }

    pub fn has_field(&self) -> bool {
        self.field.is_some()
    }

    /// Settles what one value alone could leave open.
    fn learn(&mut self, sample: &Block, values: &[Value<'_>], notes: &mut Vec<String>) -> Result<(), String> {
        let field = self.field.as_ref().map_or("time", Path::as_str).to_owned();
        if self.format.is_none() {
            self.order =
                self.order.or_else(|| values.iter().find_map(|value| date_order_evidence(value.as_text()?)));
            let is_ambiguous = |value: &&Value<'_>| {
                value
                    .as_text()
                    .is_some_and(|text| parse_instant(text, self.order) == Err(TimeError::Ambiguous))
            };
            if let Some(value) = values.iter().find(is_ambiguous) {
                return Err(format!(
                    "`{field}` is {value}, which could be day/month or month/day; pass --date-order dmy or --date-order mdy"
                ));
            }
            let numbers: Vec<f64> =
                values.iter().filter_map(|value| Some(as_number(*value)?.to_f64())).collect();
            if self.unit.is_none() && 2 * numbers.len() > values.len() {
                refuse_compact_dates(&field, values)?;
                let is_small = |number: &f64| number.abs() < SMALL;
                let starts_small = numbers.iter().take(2).all(is_small)
                    || is_small(&numbers[0]) && numbers.iter().all(|&number| number < YEAR_1998);
                if starts_small {
                    self.unit = Some(small_unit(&field, &numbers, notes)?);
                }
            }
        }
        // A few bad times are dead letters, but a file of nothing else is being misread.
        let mut readings =
            sample.events().filter(|event| self.value(*event).is_some()).map(|event| self.of(event));
        match readings.next() {
            Some(Err(first)) if values.len() >= 3 && readings.all(|reading| reading.is_err()) => {
                Err(first.reason)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn value<'a>(&self, event: Event<'a>) -> Option<Value<'a>> {
        let usual = self.field.as_ref()?.get(event.fields());
        let other = || {
            event
                .fields()
                .iter()
                .find(|field| self.is_default && is_time_name(field.name()))
                .map(|field| field.value())
        };
        usual.or_else(other).filter(|value| !matches!(value, Value::Null))
    }

    #[inline(always)]
    pub fn of(&self, event: Event<'_>) -> Result<Option<Millis>, Malformed> {
        let Some(field) = &self.field else { return Ok(None) };
        match field.get(event.fields()) {
            Some(Value::Int(millis @ PLAINLY_MILLIS..10_000_000_000_000))
                if self.unit.is_none() && self.format.is_none() =>
            {
                Ok(Some(millis))
            }
            _ => self.of_any(field, event),
        }
    }

    fn of_any(&self, field: &Path, event: Event<'_>) -> Result<Option<Millis>, Malformed> {
        let value = match self.value(event) {
            Some(value) => value,
            None if self.is_required && event.get("$clock").is_some() => {
                return Err(Malformed::new(
                    "$clock is for `eventlets test`, as a line of its own in JSON Lines",
                ));
            }
            None if self.is_required => {
                return Err(Malformed::new(format!("the event has no time in `{field}`")));
            }
            None => return Ok(None),
        };
        let time = self
            .read(value, event)
            .and_then(|time| if INSTANTS.contains(&time) { Ok(time) } else { Err(out_of_range()) });
        if self.is_lenient {
            return Ok(time.ok());
        }
        time.map(Some).map_err(|cause| {
            Malformed::new(format!(
                "`{field}` is {}, which is not a time: {cause}",
                excerpt(&value.to_string())
            ))
        })
    }

    fn read(&self, value: Value<'_>, event: Event<'_>) -> Result<Millis, String> {
        let time_of_day =
            self.second_field.as_ref().map(|field| field.get(event.fields()).unwrap_or(Value::Null));
        if time_of_day.is_some() || self.format.is_some() {
            let plain = |value: Value<'_>| value.as_text().map_or_else(|| value.to_string(), str::to_owned);
            return self
                .read_text(&[value].into_iter().chain(time_of_day).map(plain).collect::<Vec<_>>().join(" "));
        }
        match (as_number(value), value) {
            (Some(number @ Number::Int(int)), _)
                if self.is_unsampled && (int.unsigned_abs() as f64) < SMALL =>
            {
                from_epoch(number, self.unit.or(Some(TimeUnit::Millis)))
            }
            (Some(number), _) => from_epoch(number, self.unit),
            (None, Value::Text(text)) => self.read_text(text),
            _ => Err(format!("it is {}; --time FIELD names another field", value.kind_name())),
        }
    }

    fn read_text(&self, text: &str) -> Result<Millis, String> {
        let Some(format) = &self.format else {
            return parse_instant(text, self.order).map_err(|error| match error {
                TimeError::Ambiguous => format!("{error}; pass --date-order dmy or --date-order mdy"),
                TimeError::Unknown => {
                    format!("{error}; see --time FIELD, --time DATE+TIME and --time-format")
                }
                _ => error.to_string(),
            });
        };
        let read = || {
            let parsed = jiff::fmt::strtime::parse(format, text.trim())?;
            parsed.to_timestamp().or_else(|_| jiff::tz::Offset::UTC.to_timestamp(parsed.to_datetime()?))
        };
        read().map(|timestamp| timestamp.as_millisecond()).map_err(|error| format!("{error} (--time-format)"))
    }
}

fn is_time_of_day(sample: &Block, field: &Path) -> bool {
    let first = sample.events().find_map(|event| field.get(event.fields())?.as_text());
    first.is_some_and(|text| text.contains(':') && parse_instant(&format!("2000-01-01 {text}"), None).is_ok())
}

#[inline]
fn as_number(value: Value<'_>) -> Option<Number<'_>> {
    let is_numeric = |text: &&str| text.as_bytes().get(4) != Some(&b'-');
    value.as_number().or_else(|| Number::infer(value.as_text().filter(is_numeric)?.trim()))
}

fn out_of_range() -> String {
    "it is not within the years 1 to 9999; see --time-unit".to_owned()
}

/// Without a unit, the magnitude tells it: each covers the years 1973 to 5138.
fn from_epoch(number: Number<'_>, unit: Option<TimeUnit>) -> Result<Millis, String> {
    let float = number.to_f64();
    let unit = match (unit, float.abs(), number) {
        (Some(unit), ..) => unit,
        // As milliseconds, yyyyMMddHHmmss would be centuries away.
        (None, _, Number::Int(digits @ 19_000_101_000_000..21_000_000_000_000)) => {
            let text = format!("{}T{:06}", digits / 1_000_000, digits % 1_000_000);
            return Ok(parse_instant(&text, None).unwrap_or(digits));
        }
        (None, ..1e11, _) => TimeUnit::Seconds,
        (None, ..1e14, _) => TimeUnit::Millis,
        (None, ..1e17, _) => TimeUnit::Micros,
        (None, ..) => TimeUnit::Nanos,
    };
    let (times, per): (i64, i64) = match unit {
        TimeUnit::Seconds => (1000, 1),
        TimeUnit::Millis => (1, 1),
        TimeUnit::Micros => (1, 1000),
        TimeUnit::Nanos => (1, 1_000_000),
        TimeUnit::SerialDays => return Ok(((float - 25_569.0) * DAY as f64).round() as Millis),
    };
    match number {
        Number::Int(int) => int.div_euclid(per).checked_mul(times).ok_or_else(out_of_range),
        // Half a microsecond keeps a fraction such as .147, stored as .14699..., in its millisecond.
        _ => Ok((float * times as f64 / per as f64 + 0.0005).floor() as Millis),
    }
}

/// Digits such as 202601311200 are as good a date as an epoch time.
fn refuse_compact_dates(field: &str, values: &[Value<'_>]) -> Result<(), String> {
    let texts: Vec<String> =
        values.iter().filter_map(|value| Some(as_number(*value)?.with_text(str::to_owned))).collect();
    let formats =
        [(8, "%Y%m%d"), (10, "%Y%m%d%H"), (12, "%Y%m%d%H%M"), (12, "%y%m%d%H%M%S"), (17, "%Y%m%d%H%M%S%3f")];
    let fits = |(digits, format): &(usize, &str)| {
        let is_date = |text: &str| {
            let date = jiff::fmt::strtime::parse(format, text).and_then(|parsed| parsed.to_date());
            // From 2030 on, epoch seconds start with 19 too, but seldom go on like a date for long.
            date.is_ok_and(|date| (if *digits == 10 { 1950 } else { 1900 }..2100).contains(&date.year()))
        };
        texts.iter().all(|text| text.len() == *digits && is_date(text))
    };
    formats.into_iter().find(fits).map_or(Ok(()), |(_, format)| {
        Err(format!(
            "`{field}` is {}, which could be a date or a count; pass --time-format {format} or --time-unit",
            texts[0]
        ))
    })
}

/// Times that count from some start of their own do not show their unit.
fn small_unit(field: &str, numbers: &[f64], notes: &mut Vec<String>) -> Result<TimeUnit, String> {
    let first = numbers[0];
    let all = |test: fn(f64) -> bool| numbers.iter().all(|&number| test(number));
    let could_be_serial = all(|number| (25_569.0..73_051.0).contains(&number));
    let serial = if could_be_serial { ", or --time-unit days for a spreadsheet's dates" } else { "" };
    if !all(|number| number.fract() == 0.0) {
        return Err(format!(
            "`{field}` is {first}, which is too small to show its unit; pass --time-unit s or ms{serial}"
        ));
    }
    notes.push(format!("`{field}` is {first}, which is too small to show its unit; it is read as milliseconds, unless you pass --time-unit s{serial}"));
    Ok(TimeUnit::Millis)
}

/// The names in the first events, with those one level down as dotted paths.
fn field_names(sample: &Block) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for field in sample.events().flat_map(|event| event.fields().iter()) {
        if seen.insert(field.name()) {
            names.push(field.name().to_owned());
            if let Value::Object(inner) = field.value() {
                names.extend(inner.iter().map(|inner| format!("{}.{}", field.name(), inner.name())));
            }
        }
    }
    names
}

fn no_time_field(sample: &Block, names: &[String]) -> String {
    let is_time = |name: &&String| match Path::dotted(name).get(sample.event(0).fields()) {
        Some(Value::Text(text)) => {
            !matches!(parse_instant(text, None), Err(TimeError::Unknown | TimeError::OutOfRange))
        }
        Some(value) => value.as_number().is_some_and(|number| {
            [1e9..4e9, 1e12..4e12].iter().any(|range| range.contains(&number.to_f64()))
        }),
        None => false,
    };
    let list = |names: Vec<&String>| {
        names.iter().map(|name| format!("`{}`", excerpt(name))).collect::<Vec<_>>().join(", ")
    };
    let likely: Vec<&String> = names.iter().filter(is_time).take(5).collect();
    let hint = match likely.is_empty() {
        true => format!("the fields are {}", list(names.iter().take(20).collect())),
        false => format!("it could be {}", list(likely)),
    };
    format!(
        "the events need a time, but have no field called time, timestamp or ts; name it with --time FIELD: {hint}"
    )
}
