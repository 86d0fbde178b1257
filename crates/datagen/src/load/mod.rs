//! A load generator that leaves the cores to the server: one thread, and requests made beforehand.

mod http;
mod probes;
mod report;
mod requests;
mod schedule;

use std::io;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::sleep;

use http::Connection;
use probes::Probes;
use report::Report;
use requests::Requests;
use schedule::Schedule;

/// Far below `Retry-After`, which counts whole seconds and would leave the server idle.
const RETRY_PAUSE: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Options {
    /// IP:PORT
    address: SocketAddr,
    /// JSON Lines to post to /v1/events, each once. Without it, the requests are GET /healthz
    #[arg(long, required_unless_present = "requests")]
    input: Option<PathBuf>,
    /// Events in a request
    #[arg(long, default_value = "1")]
    batch: NonZeroUsize,
    #[arg(long, default_value = "1")]
    connections: NonZeroUsize,
    /// Send at most so many
    #[arg(long)]
    requests: Option<NonZeroUsize>,
    /// Start no request after so long
    #[arg(long, conflicts_with = "rate")]
    seconds: Option<NonZeroU32>,
    /// Requests a second, sent when due (open loop) rather than when a connection is free
    #[arg(long, value_parser = positive)]
    rate: Option<f64>,
    /// Add "probe":N to the last event of every so many requests, and time the published event that repeats it
    #[arg(long, requires_all = ["rate", "input"])]
    probe_every: Option<NonZeroUsize>,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (1e-3..1e9).contains(rate)).ok_or("must be between 0.001 and a billion")
}

struct Load {
    address: SocketAddr,
    requests: Requests,
    schedule: Schedule,
    answered: AtomicUsize,
    retries: AtomicUsize,
}

pub fn run(options: &Options) -> io::Result<Report> {
    let requests = Requests::prepare(options)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure(options, requests))
}

async fn measure(options: &Options, requests: Requests) -> io::Result<Report> {
    let address = options.address;
    let mut connections = Vec::new();
    for _ in 0..options.connections.get() {
        connections.push(Connection::open(address).await?);
    }
    let probes = match options.probe_every {
        Some(every) => Some(Probes::subscribe(address, (0..requests.count()).step_by(every.get())).await?),
        None => None,
    };
    let schedule = Schedule::start(requests.count(), options);
    let load = Arc::new(Load { address, requests, schedule, answered: 0.into(), retries: 0.into() });
    let senders = connections.into_iter().map(|connection| Arc::clone(&load).send_all(connection)).collect();
    let latencies = async {
        match probes {
            Some(probes) => probes.latencies(&load.schedule).await,
            None => Ok(Vec::new()),
        }
    };
    let (elapsed, latencies) = tokio::select! {
        outcome = async { tokio::try_join!(load.finish(senders), latencies) } => outcome?,
        error = load.standstill() => return Err(error),
    };
    let (requests, retries) = (load.answered.load(Relaxed), load.retries.load(Relaxed));
    Ok(Report { requests, events: load.requests.events_in_first(requests), retries, elapsed, latencies })
}

impl Load {
    async fn send_all(self: Arc<Self>, mut connection: Connection) -> io::Result<()> {
        while let Some(index) = self.schedule.next().await {
            self.send(&mut connection, self.requests.get(index)).await?;
            self.answered.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    async fn send(&self, connection: &mut Connection, request: &[u8]) -> io::Result<()> {
        let mut status = connection.exchange(request).await?;
        while status == 429 {
            self.retries.fetch_add(1, Relaxed);
            sleep(RETRY_PAUSE).await;
            status = match connection.exchange(request).await {
                Ok(status) => status,
                // A server that refuses without reading the body closes the connection.
                Err(_) => {
                    *connection = Connection::open(self.address).await?;
                    connection.exchange(request).await?
                }
            };
        }
        connection.require_success(status)
    }

    async fn finish(&self, mut senders: JoinSet<io::Result<()>>) -> io::Result<Duration> {
        while let Some(outcome) = senders.join_next().await {
            outcome??;
        }
        Ok(self.schedule.elapsed())
    }

    /// One watch over all connections spares each request a timer.
    async fn standstill(&self) -> io::Error {
        loop {
            let before = self.answered.load(Relaxed);
            sleep(PATIENCE).await;
            if self.answered.load(Relaxed) == before {
                let total = self.requests.count();
                return io::Error::other(format!(
                    "no progress for {PATIENCE:?}, at request {before} of {total}"
                ));
            }
        }
    }
}
