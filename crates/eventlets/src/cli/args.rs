//! The command line's syntax.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use eventlets_input::{self as input, Header, Options, Order, TimeUse};
use eventlets_model::Millis;
use eventlets_model::number::Decimal;
use eventlets_model::time::{DateOrder, parse_duration};

/// Runs one stateful instance per key over an event stream.
#[derive(Parser)]
#[command(name = "eventlets", version, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 done; 1 done, but some input was unreadable or some hook or test failed; 2 the app or the call is wrong."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a small working app, with a test and types for editors
    New(super::starter::NewArgs),
    /// Replay files, or standard input, through an app in event time
    Run(Box<RunArgs>),
    /// Replay files, or standard input, through EPL statements, and print the last one's rows
    Query(Box<QueryArgs>),
    /// Print the events that match a filter, as JSON Lines
    Filter(Box<FilterArgs>),
    /// Find what is wrong with an app without running it
    Check(AppArgs),
    /// Replay the inputs in an app's tests/ against their expected outputs
    Test(super::testing::TestArgs),
    /// Show each policy's logic tree and generated components, and what each context converts
    Explain(AppArgs),
    /// Print a model, in BPMN or EPML, in another notation
    Convert(ConvertArgs),
    /// Find described sensors by what they observe, and where
    Discover(super::discover::DiscoverArgs),
    /// Find the cheapest choice of simple and derived publishers for the required events
    Plan(super::plan::PlanArgs),
    /// Be the key authority of a stream that its broker cannot read
    #[command(subcommand)]
    Keys(super::keys::KeysCommand),
    /// Run an app as a durable server
    #[cfg(feature = "server")]
    Serve(Box<super::serve::ServeArgs>),
    /// Start a server with the cold-chain example and a simulated fleet, to see in a browser
    #[cfg(feature = "server")]
    Demo(super::demo::DemoArgs),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Client(Box<eventlets_client::Command>),
    /// Make a data folder from a backup
    #[cfg(feature = "server")]
    Restore(super::serve::RestoreArgs),
    /// Print the TypeScript declarations of `ctx` and the hooks
    Types,
    /// Print a script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man(super::documents::ManArgs),
}

#[derive(Args)]
pub(super) struct AppArgs {
    /// A .js, .ts, .epl, .rq, .dpl, .bpmn or .epml file, or a folder of them with optional tables/ and knowledge/
    #[arg(value_name = "APP", required = true)]
    pub app: Option<PathBuf>,
    #[command(flatten)]
    pub budgets: Budgets,
}

#[derive(Args)]
pub(super) struct ConvertArgs {
    /// A .bpmn or .epml file
    pub file: PathBuf,
    /// The notation to print
    #[arg(long, ignore_case = true)]
    pub to: Notation,
    /// Which process or pattern to convert, if the file has several
    #[arg(long, value_name = "ID")]
    pub process: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Notation {
    /// BPMN 2.0, with a diagram
    Bpmn,
    /// WS-BPEL 2.0, for a process that is block-structured
    Bpel,
    /// Stream SPARQL, for a drawn pattern
    Sparql,
}

#[derive(Args, Clone, Copy)]
pub(super) struct Budgets {
    /// How long one hook may run
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = positive_duration, help_heading = "Budgets")]
    pub hook_time: Millis,
    /// How much memory one JavaScript hook may take, and one instance may keep
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = size, help_heading = "Budgets")]
    pub hook_memory: usize,
}

#[derive(Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub app: AppArgs,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub replies: ReplyArgs,
}

#[derive(Args)]
pub(super) struct QueryArgs {
    /// Statements split by `;`, such as "select avg(temp) from Reading#time(5 min)"
    pub epl: String,
    /// Take the tables of this app
    #[arg(long, value_name = "FOLDER")]
    pub app: Option<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub replies: ReplyArgs,
}

#[derive(Args)]
pub(super) struct ReplyArgs {
    /// Answer calls and database look-ups only from this file
    #[arg(long, value_name = "FILE", help_heading = "Services")]
    pub replies: Option<PathBuf>,
    /// Write the replies to this new file, for --replies
    #[arg(long, value_name = "FILE", conflicts_with = "replies", help_heading = "Services")]
    pub record_replies: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct FilterArgs {
    /// A JMS selector, such as "type = 'Reading' AND temp > 8", or XPath if it starts with /
    pub expression: String,
    #[command(flatten)]
    pub input: InputArgs,
}

#[derive(Args)]
pub(super) struct InputArgs {
    /// Files of JSON, CSV or XML, gzipped or not, merged by time; none, or -, is standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Write every dead letter, with its raw record, to this file as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub dead_letters: Option<PathBuf>,
    /// How many threads share the work of `run`; the output is the same for any [default: the cores, up to 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,

    /// Read no times, and keep the clock at 0
    #[arg(long, conflicts_with_all = ["time", "sort", "max_delay"], help_heading = "Time")]
    no_time: bool,
    /// Sort the input by time first, keeping the order of equal times
    #[arg(long, help_heading = "Time")]
    sort: bool,
    /// Put events in order that are at most this late
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "sort", help_heading = "Time")]
    max_delay: Option<Millis>,
    /// The format of the input [default: told by its name and content]
    #[arg(long, ignore_case = true, help_heading = "Format")]
    format: Option<Format>,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

/// How records become events, in files and in requests alike.
#[derive(Args)]
pub(super) struct ReadingArgs {
    /// The field with the event's time, or DATE+TIME for two [default: time, timestamp or ts]
    #[arg(long, value_name = "FIELD", help_heading = "Time")]
    time: Option<String>,
    /// The unit of times that are numbers [default: told by their size]
    #[arg(long, value_name = "UNIT", help_heading = "Time")]
    time_unit: Option<TimeUnit>,
    /// How times are written, as for strptime: '%d.%m.%y %H:%M'
    #[arg(long, value_name = "FORMAT", conflicts_with_all = ["time_unit", "date_order"], help_heading = "Time")]
    time_format: Option<String>,
    /// How to read a date like 01/02/2026
    #[arg(long, value_name = "ORDER", help_heading = "Time")]
    date_order: Option<DayAndMonth>,
    /// A lone event this far ahead is a stray, and does not move the clock
    #[arg(long, value_name = "DURATION", default_value = "1d", value_parser = parse_duration, help_heading = "Time")]
    pub max_jump: Millis,

    /// The encoding, such as windows-1251 or shift_jis [default: UTF-8, or as the file says]
    #[arg(long, value_name = "NAME", value_parser = input::encoding, help_heading = "Format")]
    encoding: Option<&'static input::Encoding>,
    /// The field to use as `type`; for XML, #element is the name of the event's element
    #[arg(long = "type", value_name = "FIELD", help_heading = "Format")]
    type_field: Option<String>,
    /// Read this field as text, whatever it looks like (repeatable)
    #[arg(long, value_name = "FIELD", help_heading = "Format")]
    text: Vec<String>,
    /// Read this field as a number, also if written like 007, 1,234.5 or (12) (repeatable)
    #[arg(long, value_name = "FIELD", help_heading = "Format")]
    number: Vec<String>,
    /// The name of the XML elements that are the events
    #[arg(long, value_name = "NAME", help_heading = "Format")]
    xml_event: Option<String>,

    /// The character between cells, or tab or space [default: told by the first rows]
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = "CSV")]
    delimiter: Option<u8>,
    /// The decimal mark [default: told by the first rows]
    #[arg(long, value_name = "MARK", help_heading = "CSV")]
    decimal: Option<Mark>,
    /// The file has no header; these are its columns
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', help_heading = "CSV")]
    columns: Vec<String>,
    /// The file has no header; call its columns c1, c2, ...
    #[arg(long, help_heading = "CSV")]
    no_header: bool,
    /// The first row is the header, even if it looks like data
    #[arg(long, conflicts_with_all = ["columns", "no_header"], help_heading = "CSV")]
    header: bool,
    /// Skip this many lines above the table [default: told by the first rows]
    #[arg(long, value_name = "N", help_heading = "CSV")]
    skip_rows: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "ndjson")]
    Jsonl,
    Json,
    Cloudevents,
    Csv,
    Tsv,
    Xml,
}

#[derive(Clone, Copy, ValueEnum)]
enum TimeUnit {
    #[value(aliases = ["sec", "seconds"])]
    S,
    #[value(aliases = ["millis", "milliseconds"])]
    Ms,
    #[value(aliases = ["µs", "micros", "microseconds"])]
    Us,
    #[value(aliases = ["nanos", "nanoseconds"])]
    Ns,
    Days,
}

#[derive(Clone, Copy, ValueEnum)]
enum DayAndMonth {
    Dmy,
    Mdy,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

impl Budgets {
    /// Where no hook of the user's is run.
    pub const AMPLE: Self = Self { hook_time: 60_000, hook_memory: 2 << 30 };
}

impl InputArgs {
    pub fn paths(&self) -> Vec<PathBuf> {
        if self.inputs.is_empty() { vec!["-".into()] } else { self.inputs.clone() }
    }

    pub fn names_files(&self) -> bool {
        !self.inputs.is_empty() || self.dead_letters.is_some()
    }

    /// Whether the order of events depends on their times.
    pub fn orders_by_time(&self) -> bool {
        self.sort || self.max_delay.is_some() || self.inputs.len() > 1
    }

    /// `time_use` is what the command needs; ordering needs times too.
    pub fn options(&self, time_use: TimeUse, xml_tree: bool) -> Result<Options, String> {
        if self.no_time && time_use == TimeUse::Required {
            return Err(
                "the app has timeouts, timers or windows in time, so it cannot run with --no-time".to_owned()
            );
        }
        if self.inputs.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err("standard input can be read only once".to_owned());
        }
        let order =
            self.max_delay.map_or(if self.sort { Order::Sorted } else { Order::AsGiven }, Order::MaxDelay);
        Ok(Options {
            format: self.format.map(|format| match format {
                Format::Jsonl => input::Format::JsonLines,
                Format::Json | Format::Cloudevents => input::Format::Json,
                Format::Csv => input::Format::Csv,
                Format::Tsv => input::Format::Tsv,
                Format::Xml => input::Format::Xml,
            }),
            time_use: match order {
                _ if self.no_time => TimeUse::Ignored,
                Order::AsGiven => time_use,
                Order::Sorted | Order::MaxDelay(_) => TimeUse::Required,
            },
            xml_tree,
            order,
            ..self.reading.options()?
        })
    }
}

impl ReadingArgs {
    pub fn options(&self) -> Result<Options, String> {
        if let Some(field) = self.text.iter().find(|field| self.number.contains(field)) {
            return Err(format!("`{field}` cannot be both --text and --number"));
        }
        Ok(Options {
            encoding: self.encoding,
            time_field: self.time.clone(),
            time_unit: self.time_unit.map(|unit| match unit {
                TimeUnit::S => input::TimeUnit::Seconds,
                TimeUnit::Ms => input::TimeUnit::Millis,
                TimeUnit::Us => input::TimeUnit::Micros,
                TimeUnit::Ns => input::TimeUnit::Nanos,
                TimeUnit::Days => input::TimeUnit::SerialDays,
            }),
            time_format: self.time_format.clone(),
            date_order: self.date_order.map(|order| match order {
                DayAndMonth::Dmy => DateOrder::DayFirst,
                DayAndMonth::Mdy => DateOrder::MonthFirst,
            }),
            type_field: self.type_field.clone(),
            text_fields: self.text.clone(),
            number_fields: self.number.clone(),
            decimal: self
                .decimal
                .map(|mark| if matches!(mark, Mark::Comma) { Decimal::Comma } else { Decimal::Point }),
            delimiter: self.delimiter,
            header: match self.no_header || !self.columns.is_empty() {
                true => Header::Absent(self.columns.iter().map(|name| name.trim().to_owned()).collect()),
                false if self.header => Header::Present,
                false => Header::Detect,
            },
            skip_rows: self.skip_rows,
            xml_event: self.xml_event.clone(),
            max_jump: self.max_jump,
            ..Options::default()
        })
    }
}

pub(super) fn positive_duration(text: &str) -> Result<Millis, String> {
    Some(parse_duration(text).map_err(|error| error.to_string())?)
        .filter(|&millis| millis > 0)
        .ok_or("it must be above zero".into())
}

fn size(text: &str) -> Result<usize, String> {
    size_within(text, 2048).ok_or("write a size from 1MiB to 2GiB".into())
}

pub(super) fn size_within(text: &str, max_mebibytes: usize) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let mebibytes = match unit.trim().to_lowercase().as_str() {
        "m" | "mb" | "mib" => digits.parse::<usize>().ok(),
        "g" | "gb" | "gib" => digits.parse::<usize>().ok()?.checked_mul(1 << 10),
        _ => None,
    };
    mebibytes.filter(|size| (1..=max_mebibytes).contains(size)).map(|size| size << 20)
}

fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("write one ASCII character, or tab or space".to_owned()),
    }
}
