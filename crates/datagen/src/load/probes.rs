//! Times marked events from their request to the output.

use std::collections::HashSet;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use super::http::Connection;
use super::requests;
use super::schedule::Schedule;

const FIELD: &str = "\"probe\":";

/// Marks the last event, so that the output waits for the whole batch.
pub fn mark(body: &mut Vec<u8>, request: usize) -> io::Result<()> {
    let open = body.trim_ascii_end().strip_suffix(b"}");
    body.truncate(open.ok_or_else(|| io::Error::other("a probe's line is not a JSON object"))?.len());
    writeln!(body, ",{FIELD}{request}}}")
}

pub struct Probes {
    stream: Connection,
    awaited: HashSet<usize>,
}

impl Probes {
    pub async fn subscribe(address: SocketAddr, marked: impl Iterator<Item = usize>) -> io::Result<Self> {
        let mut stream = Connection::open(address).await?;
        let status = stream.begin(&requests::get(address, "/v1/stream?kind=published")).await?;
        while status != 200 && stream.read_more().await? {}
        stream.require_success(status)?;
        Ok(Self { stream, awaited: marked.collect() })
    }

    /// In ascending order, once every probe has come.
    pub async fn latencies(mut self, schedule: &Schedule) -> io::Result<Vec<Duration>> {
        let mut latencies = Vec::new();
        while !self.awaited.is_empty() {
            if !self.stream.read_more().await? {
                return Err(io::Error::other(format!(
                    "the stream ended {} probes short",
                    self.awaited.len()
                )));
            }
            let whole_lines =
                self.stream.body.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            let lines = self.stream.body.drain(..whole_lines);
            for request in String::from_utf8_lossy(lines.as_slice()).lines().filter_map(marked_request) {
                if self.awaited.remove(&request) {
                    latencies.push(schedule.since_due(request));
                }
            }
        }
        latencies.sort_unstable();
        Ok(latencies)
    }
}

fn marked_request(line: &str) -> Option<usize> {
    let (_, value) = line.strip_prefix("data:")?.split_once(FIELD)?;
    value.split([',', '}']).next()?.trim().parse().ok()
}
