//! `eventlets serve` and `restore`, and the way to the commands that talk to a server.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueEnum};
use eventlets_model::Millis;
use eventlets_server::{self as server, Config, Folder, Retention, Tls};

use super::args::{Budgets, ReadingArgs, positive_duration, size_within};
use super::{Stop, give_up_on, load, terminal};
use crate::native::Compiled;

#[derive(Args)]
pub(super) struct ServeArgs {
    /// An app to deploy, if it has changed since the last start
    #[arg(value_name = "APP")]
    app: Option<PathBuf>,
    /// The folder for all that the server stores
    #[arg(long, value_name = "DIR", default_value = "eventlets-data")]
    data: PathBuf,
    /// Any address but a loopback one needs tokens
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7400")]
    listen: String,
    /// What the engine's time is [default: that of the data folder, or arrival]
    #[arg(long)]
    clock: Option<Clock>,
    /// How the log on standard error is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// Also log each checkpoint
    #[arg(long)]
    verbose: bool,

    /// An environment variable that holds a token, with its roles and perhaps event types:
    /// OPS=admin, TRUCKS=publish+read:Reading,Delivered (repeatable)
    // Parsed later, since clap's errors would quote a secret that someone pastes here.
    #[arg(long, value_name = "VARIABLE=ROLES[:TYPES]", help_heading = "Access")]
    token: Vec<String>,
    /// A certificate chain in PEM, to serve HTTPS
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "Access")]
    tls_cert: Option<PathBuf>,
    /// Its private key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "Access")]
    tls_key: Option<PathBuf>,
    /// A host name that requests may use (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Access")]
    allow_host: Vec<String>,
    /// A web origin whose pages may call the server (repeatable)
    #[arg(long, value_name = "ORIGIN", help_heading = "Access")]
    allow_origin: Vec<String>,

    /// Beyond this much memory, idle instances stay on disk
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = large_size, help_heading = "Storage")]
    state_memory: usize,
    /// History older than this is dropped
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = positive_duration, help_heading = "Storage")]
    retain: Millis,
    /// So is the oldest history beyond this size
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = large_size, help_heading = "Storage")]
    retain_size: usize,
    /// The longest time between checkpoints
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration, help_heading = "Storage")]
    checkpoint_every: Millis,
    /// The most log between checkpoints, which is what a restart has to run again
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = large_size, help_heading = "Storage")]
    checkpoint_size: usize,
    /// After a crash, let this binary's Rust eventlets take events that another binary had
    #[arg(long, help_heading = "Storage")]
    accept_other_binary: bool,

    #[command(flatten)]
    budgets: Budgets,
    #[command(flatten)]
    reading: ReadingArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Clock {
    /// The time of day when an event is taken
    Arrival,
    /// The events' own times
    Event,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub(super) struct RestoreArgs {
    /// What `backup` wrote; - is standard input
    #[arg(value_name = "FILE")]
    archive: PathBuf,
    /// A folder that does not exist, or is empty
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
}

fn large_size(text: &str) -> Result<usize, String> {
    size_within(text, 1 << 30).ok_or_else(|| "write a size like 512MiB or 4GiB".to_owned())
}

pub(super) fn serve(compiled: &[Compiled], args: ServeArgs) -> Result<(), Stop> {
    // It sets the environment, which is only safe before there are other threads.
    eventlets_js::use_utc();
    let given =
        args.app.as_deref().map(|path| load::load(compiled, Some(path), args.budgets, true)).transpose()?;
    let (given, app_folder) = given.map(|loaded| (loaded.contents, loaded.folder)).unzip();
    let (compiled, budgets) = (compiled.to_vec(), args.budgets);
    let config = Config {
        data: args.data,
        listen: args.listen,
        tls: args.tls_cert.zip(args.tls_key).map(|(certificate, key)| Tls { certificate, key }),
        tokens: args
            .token
            .iter()
            .map(|token| token.parse().map_err(|cause| format!("--token: {cause}")))
            .collect::<Result<_, _>>()?,
        token_variables: args
            .token
            .iter()
            .filter_map(|token| Some(token.split_once('=')?.0.to_owned()))
            .collect(),
        allowed_hosts: args.allow_host,
        allowed_origins: args.allow_origin,
        loader: Arc::new(move |contents| load::load_contents(&compiled, contents, budgets)),
        given,
        app_folder: std::env::current_dir().unwrap_or_default().join(app_folder.unwrap_or_default()),
        accepts_other_binary: args.accept_other_binary,
        clock: args.clock.map(|clock| {
            if matches!(clock, Clock::Event) { server::Clock::Event } else { server::Clock::Arrival }
        }),
        input: args.reading.options()?,
        hook_time: budgets.hook_time,
        on_stuck: give_up_on,
        memory_bytes: args.state_memory,
        checkpoint_bytes: args.checkpoint_size as u64,
        checkpoint_ms: args.checkpoint_every,
        retention: Retention { age_ms: args.retain, bytes: args.retain_size as u64 },
    };
    server::log_to_stderr(args.log_format == LogFormat::Json, args.verbose);
    Ok(server::serve(config)?)
}

pub(super) fn restore(RestoreArgs { archive, data }: &RestoreArgs) -> Result<(), Stop> {
    let input: Box<dyn io::Read> = match archive == Path::new("-") {
        true => Box::new(io::stdin()),
        false => Box::new(
            File::open(archive).map_err(|error| format!("cannot read {}: {error}", archive.display()))?,
        ),
    };
    Folder::restore(&mut BufReader::new(input), data).map_err(|error| error.to_string())?;
    terminal::say(format!("restored into {}", data.display()));
    Ok(())
}

/// Returns the exit status.
pub(super) fn talk(compiled: &[Compiled], command: eventlets_client::Command) -> Result<u8, Stop> {
    let local = eventlets_client::Local {
        read_app: &|path| load::contents(compiled, path).map_err(|stop| stop.to_string()),
        verify_backup: &|archive| Folder::verify_backup(archive).map_err(|error| error.to_string()),
    };
    Ok(eventlets_client::run(command, &local)?)
}
