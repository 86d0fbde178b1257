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
    /// Deploy APP again whenever one of its files is saved. Instances keep their state
    #[arg(long, requires = "app")]
    watch: bool,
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
    /// The address by which sensors reach this server [default: where it listens]
    #[arg(long, value_name = "URL", value_parser = public_url, help_heading = "Access")]
    public_url: Option<String>,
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
    /// Keep no index of the history, so that each search reads all of it
    #[arg(long, help_heading = "Storage")]
    no_index: bool,
    /// After a crash, let this binary's Rust eventlets take events that another binary had
    #[arg(long, help_heading = "Storage")]
    accept_other_binary: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    budgets: Budgets,
    #[command(flatten)]
    reading: ReadingArgs,
}

/// Holds `USER:PASSWORD` or a token for NATS.
const LOGIN_VARIABLE: &str = "EVENTLETS_CLUSTER_LOGIN";

#[derive(Args)]
struct ClusterArgs {
    /// Join the cluster on these NATS servers, as in nats://a:4222,nats://b:4222.
    /// EVENTLETS_CLUSTER_LOGIN can hold USER:PASSWORD or a token
    #[arg(long, value_name = "URLS", help_heading = "Cluster")]
    cluster: Option<String>,
    /// Tells clusters on the same NATS apart
    #[arg(
        long,
        value_name = "NAME",
        default_value = "eventlets",
        requires = "cluster",
        help_heading = "Cluster"
    )]
    cluster_name: String,
    /// What this node is shown as [default: the machine's name and the port]
    #[arg(long, value_name = "NAME", requires = "cluster", help_heading = "Cluster")]
    node_name: Option<String>,
    /// For a new cluster: its partitions, and so the most nodes that can share the work [default: 12]
    #[arg(long, value_name = "N", requires = "cluster", value_parser = clap::value_parser!(u16).range(1..=256), help_heading = "Cluster")]
    partitions: Option<u16>,
    /// For a new cluster: the copies that JetStream keeps [default: 3, or 1 on a single NATS server]
    #[arg(long, value_name = "N", requires = "cluster", value_parser = clap::value_parser!(u8).range(1..=5), help_heading = "Cluster")]
    replicas: Option<u8>,
    /// A NATS user's .creds file, or a file with an NKey seed
    #[arg(long, value_name = "FILE", requires = "cluster", help_heading = "Cluster")]
    cluster_credentials: Option<PathBuf>,
    /// The authority in PEM that NATS has its certificate from
    #[arg(long, value_name = "FILE", requires = "cluster", help_heading = "Cluster")]
    cluster_ca: Option<PathBuf>,
    /// This node's certificate for NATS, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["cluster", "cluster_key"], help_heading = "Cluster")]
    cluster_cert: Option<PathBuf>,
    /// Its private key in PEM
    #[arg(long, value_name = "FILE", requires = "cluster_cert", help_heading = "Cluster")]
    cluster_key: Option<PathBuf>,
}

impl ClusterArgs {
    fn config(self) -> Option<server::ClusterConfig> {
        let connection = server::Connection {
            urls: self.cluster?,
            name: self.cluster_name,
            login: std::env::var(LOGIN_VARIABLE).ok().filter(|login| !login.is_empty()),
            credentials_file: self.cluster_credentials,
            ca_file: self.cluster_ca,
            identity: self.cluster_cert.zip(self.cluster_key).map(Into::into),
        };
        Some(server::ClusterConfig {
            connection,
            node_name: self.node_name,
            partitions: self.partitions,
            replicas: self.replicas,
        })
    }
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

pub(super) fn serve(
    compiled: &[Compiled],
    args: ServeArgs,
    on_listening: server::OnListening,
) -> Result<(), Stop> {
    // It sets the environment, which is only safe before there are other threads.
    eventlets_js::use_utc();
    let given =
        args.app.as_deref().map(|path| load::load(compiled, Some(path), args.budgets, true)).transpose()?;
    let (given, app_folder) = given.map(|loaded| (loaded.contents, loaded.folder)).unzip();
    let watch = args.app.filter(|_| args.watch).map(|path| {
        let mut watcher = load::Watcher::new(compiled, path, args.budgets);
        Box::new(move || watcher.look()) as server::Watch
    });
    let (compiled, budgets) = (compiled.to_vec(), args.budgets);
    let config = Config {
        cluster: args.cluster.config(),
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
            .chain([LOGIN_VARIABLE.to_owned()])
            .collect(),
        allowed_hosts: args.allow_host,
        public_url: args.public_url,
        allowed_origins: args.allow_origin,
        console: eventlets_console::FILES,
        on_listening,
        loader: Arc::new(move |contents| load::load_contents(&compiled, contents, budgets)),
        given,
        watch: watch.map(Into::into),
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
        keeps_index: !args.no_index,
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

fn public_url(text: &str) -> Result<String, String> {
    eventlets_connect::check_address(text).map_err(|cause| format!("it {cause}"))?;
    Ok(text.trim_end_matches('/').to_owned())
}
