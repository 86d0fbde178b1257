//! The commands' syntax. Types that are flattened have no doc comment: clap would show it as the
//! description of the command around them.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand, value_parser};
use serde_json::value::RawValue;

pub(crate) const DEFAULT_SERVER: &str = "http://127.0.0.1:7400";
const KINDS: [&str; 2] = ["received", "published"];

#[derive(Subcommand)]
pub enum Command {
    /// Deploy an app to a server, keeping live state
    Deploy(DeployArgs),
    /// List the deployed versions of the app
    Versions(TableArgs),
    /// Go back to an earlier version of the app
    Rollback(RollbackArgs),
    /// Remove an eventlet and its instances
    Undeploy(UndeployArgs),
    /// List the eventlets, or the instances of one
    List(ListArgs),
    /// Send events from files, or standard input, to a server
    Publish(Box<PublishArgs>),
    /// Print events as they happen
    Tail(TailArgs),
    /// Print stored events
    History(HistoryArgs),
    /// Print an instance's state, validity and timers
    Inspect(InstanceArgs),
    /// Create an instance, or update its parameters and validity
    Instantiate(InstantiateArgs),
    /// End instances with the reason "completed"
    Complete(EndArgs),
    /// End instances with the reason "removed"
    Remove(EndArgs),
    /// Pause an instance, an eventlet, or all of them
    Pause(SwitchArgs),
    /// Resume an instance, an eventlet, or all of them
    Resume(SwitchArgs),
    /// Show a cluster's nodes, and each partition's owner and lag
    Cluster(TableArgs),
    /// Print the server's clock, or advance its event time
    Clock(ClockArgs),
    /// Print the unreadable records and failed hooks that a server keeps
    DeadLetters(DeadLettersArgs),
    /// Run dead letters again
    Retry(RetryArgs),
    /// Delete dead letters
    Discard(DiscardArgs),
    /// Show one instance's timeline: its events, changes of state, and what it published
    Trace(TraceArgs),
    /// Run stored history against changed code, and show how the output differs
    Replay(ReplayArgs),
    /// Print the logged replies of services and tables, for `run --replies`
    Replies(Remote),
    /// Save a running server's data to a file
    Backup(BackupArgs),
}

#[derive(Args)]
pub struct Remote {
    /// The server's URL. A token is taken from EVENTLETS_TOKEN
    #[arg(long, value_name = "URL", env = "EVENTLETS_URL", default_value = DEFAULT_SERVER)]
    #[arg(hide_env_values = true, help_heading = "Server")]
    pub(crate) server: String,
    /// Trust the certificates in this PEM file, instead of the public authorities
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    pub(crate) ca_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct DeployArgs {
    /// A folder replaces the whole app; a single file is added to it, or replaces its namesake
    pub(crate) app: PathBuf,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct TableArgs {
    /// Print JSON Lines instead of a table
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct RollbackArgs {
    /// By default, the one before the current
    #[arg(value_name = "VERSION")]
    pub(crate) to: Option<u64>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct UndeployArgs {
    /// The eventlet's name
    #[arg(value_parser = filled())]
    pub(crate) eventlet: String,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct ListArgs {
    /// List this eventlet's instances, as JSON Lines
    #[arg(value_parser = filled())]
    pub(crate) eventlet: Option<String>,
    /// Only instances whose state matches this selector
    #[arg(long, value_name = "EXPRESSION", requires = "eventlet", allow_hyphen_values = true)]
    pub(crate) filter: Option<String>,
    /// Only instances with this status
    #[arg(long, requires = "eventlet", value_parser = ["active", "paused", "waiting", "barred", "pending"])]
    pub(crate) status: Option<String>,
    /// Stop after so many instances
    #[arg(long, value_name = "N", requires = "eventlet")]
    pub(crate) limit: Option<u64>,
    /// Print the eventlets as JSON Lines instead of a table
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct PublishArgs {
    /// Sent one after another; `-` is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    pub(crate) files: Vec<PathBuf>,
    /// The most records of JSON Lines or CSV in one request
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    pub(crate) batch: u32,
    /// Makes it safe to repeat this command for 24 hours: batches that already arrived count once.
    /// A batch then waits until it is full
    #[arg(long, value_name = "KEY", value_parser = filled())]
    pub(crate) idempotency_key: Option<String>,
    #[command(flatten)]
    pub(crate) remote: Remote,
    #[command(flatten)]
    pub(crate) reading: Reading,
    #[command(flatten)]
    pub(crate) sealing: Sealing,
}

#[derive(Args)]
#[command(next_help_heading = "Private streams")]
pub struct Sealing {
    /// Seal each event with the keys in this publisher's folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "idempotency_key")]
    pub(crate) keys: Option<PathBuf>,
    /// Seal all under this policy [default: the first whose `events` each passes]
    #[arg(long, value_name = "NAME", requires = "keys")]
    pub(crate) policy: Option<String>,
    /// Send to NATS or MQTT, in place of a server of ours
    #[arg(long, value_name = "URL", requires = "keys")]
    pub(crate) broker: Option<String>,
    /// The topic, which the routing values follow
    #[arg(long, value_name = "TOPIC", requires = "broker")]
    pub(crate) topic: Option<String>,
    /// A key of a sink, such as stream=WARD or token_env=NATS_TOKEN (repeatable)
    #[arg(long, value_name = "KEY=VALUE", requires = "broker")]
    pub(crate) broker_option: Vec<String>,
}

/// The server checks their values.
#[derive(Args)]
#[command(next_help_heading = "Reading, as for `run`")]
pub struct Reading {
    /// The field with the event's time, or DATE+TIME for two
    #[arg(long, value_name = "FIELD")]
    time: Option<String>,
    /// The unit of times that are numbers: s, ms, us, ns or days
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<String>,
    /// How times are written, as for strptime
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// How to read a date like 01/02/2026: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<String>,
    /// The field to use as `type`
    #[arg(long = "type", value_name = "FIELD")]
    type_field: Option<String>,
    /// Read this field as text (repeatable)
    #[arg(long, value_name = "FIELD")]
    text: Vec<String>,
    /// Read this field as a number (repeatable)
    #[arg(long, value_name = "FIELD")]
    number: Vec<String>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// The encoding, such as windows-1251
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

impl Reading {
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let all = [
            ("time", self.time.as_slice()),
            ("timeUnit", self.time_unit.as_slice()),
            ("timeFormat", self.time_format.as_slice()),
            ("dateOrder", self.date_order.as_slice()),
            ("type", self.type_field.as_slice()),
            ("text", &self.text),
            ("number", &self.number),
            ("decimal", self.decimal.as_slice()),
            ("encoding", self.encoding.as_slice()),
        ];
        all.into_iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)))
    }
}

#[derive(Args)]
pub struct Selection {
    /// Only events that match this selector or XPath
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub(crate) filter: Option<String>,
    /// Only events from outside, or only those from eventlets
    #[arg(long, value_parser = KINDS)]
    pub(crate) kind: Option<String>,
}

#[derive(Args)]
pub struct TailArgs {
    #[command(flatten)]
    pub(crate) selection: Selection,
    /// What to get of the events that pass while the connection is lost
    #[arg(long, value_name = "POLICY", value_parser = ["full", "recent", "change", "no"])]
    pub(crate) delivery: Option<String>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct HistoryArgs {
    #[command(flatten)]
    pub(crate) selection: Selection,
    /// Start at this time: RFC 3339, or epoch milliseconds
    #[arg(long, value_name = "TIME")]
    pub(crate) from: Option<String>,
    /// End at this time
    #[arg(long, value_name = "TIME")]
    pub(crate) to: Option<String>,
    /// Give each event that lacks a `time` the one that the server had for it, so that it can be replayed
    #[arg(long)]
    pub(crate) timed: bool,
    /// Stop after so many events
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<u64>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct InstanceArgs {
    /// The eventlet's name
    #[arg(value_parser = filled())]
    pub(crate) eventlet: String,
    /// The instance's key, if the eventlet has one; a JSON array for a compound key
    #[arg(value_parser = filled(), allow_negative_numbers = true)]
    pub(crate) key: Option<String>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct InstantiateArgs {
    #[command(flatten)]
    pub(crate) instance: InstanceArgs,
    /// The object that hooks see as ctx.params
    #[arg(long, value_name = "JSON", value_parser = object)]
    pub(crate) params: Option<Box<RawValue>>,
    /// Expire after so long without an event
    #[arg(long, value_name = "DURATION", help_heading = "Validity")]
    pub(crate) timeout: Option<String>,
    /// Expire below this rate of events, like 10/1m
    #[arg(long, help_heading = "Validity")]
    pub(crate) rate: Option<String>,
    /// Expire at this time: RFC 3339, or epoch milliseconds
    #[arg(long, value_name = "TIME", help_heading = "Validity")]
    pub(crate) at: Option<String>,
    /// Expire on an event that matches
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true, help_heading = "Validity")]
    pub(crate) until: Option<String>,
}

#[derive(Args)]
pub struct EndArgs {
    /// The eventlet's name
    #[arg(value_parser = filled())]
    pub(crate) eventlet: String,
    /// The instance's key; a JSON array for a compound key, and `-` if the eventlet has none
    #[arg(value_parser = filled(), allow_negative_numbers = true, required_unless_present = "all")]
    pub(crate) key: Option<String>,
    /// All instances of the eventlet
    #[arg(long, conflicts_with = "key")]
    pub(crate) all: bool,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct SwitchArgs {
    /// The eventlet's name
    #[arg(value_parser = filled(), required_unless_present = "all")]
    pub(crate) eventlet: Option<String>,
    /// Only this instance; a JSON array for a compound key
    #[arg(value_parser = filled(), allow_negative_numbers = true)]
    pub(crate) key: Option<String>,
    /// The eventlet's live instances, its monitor that creates new ones, or both, as by default
    #[arg(long, value_parser = ["all", "instances", "monitor"], conflicts_with = "key")]
    pub(crate) scope: Option<String>,
    /// Every eventlet
    #[arg(long, conflicts_with_all = ["eventlet", "scope"])]
    pub(crate) all: bool,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct ClockArgs {
    /// Advance to this time: RFC 3339, or epoch milliseconds
    pub(crate) time: Option<String>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct DeadLettersArgs {
    /// Only those of this eventlet
    #[arg(long, value_name = "NAME")]
    pub(crate) eventlet: Option<String>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct RetryArgs {
    /// As `dead-letters` prints them
    #[arg(value_name = "ID", value_parser = filled(), required_unless_present = "all")]
    pub(crate) ids: Vec<String>,
    /// Every dead letter
    #[arg(long, conflicts_with = "ids")]
    pub(crate) all: bool,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct DiscardArgs {
    /// As `dead-letters` prints them
    #[arg(value_name = "ID", value_parser = filled(), required = true)]
    pub(crate) ids: Vec<String>,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct TraceArgs {
    #[command(flatten)]
    pub(crate) instance: InstanceArgs,
    /// Start at this time: RFC 3339, or epoch milliseconds
    #[arg(long, value_name = "TIME")]
    pub(crate) from: Option<String>,
    /// Show only the last so many steps
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<u64>,
    /// Print the steps as JSON Lines
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// The changed code, as for `deploy`
    pub(crate) app: PathBuf,
    /// Start at this time: RFC 3339, or epoch milliseconds
    #[arg(long, value_name = "TIME")]
    pub(crate) from: Option<String>,
    /// Show only the first so many differences
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<u64>,
    /// Print the report as JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

#[derive(Args)]
pub struct BackupArgs {
    /// Where to write it; this must not exist yet
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

/// An empty shell variable must not turn a command on one instance into one on another path.
fn filled() -> NonEmptyStringValueParser {
    NonEmptyStringValueParser::new()
}

fn object(text: &str) -> Result<Box<RawValue>, String> {
    let value: Box<RawValue> = serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
    match value.get().starts_with('{') {
        true => Ok(value),
        false => Err(r#"it must be an object, like {"limit": 8}"#.to_owned()),
    }
}
