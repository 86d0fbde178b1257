//! What connections can hold, and for how long.

use std::time::Duration;

const MAX_CONNECTIONS: usize = 10_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub connections: usize,
    pub header_bytes: usize,
    pub handshake: Duration,
    /// From the end of one request to the end of the next one's header, so also the idle time.
    pub header: Duration,
    /// How long a client may send nothing of its body, or take nothing of the response.
    pub stall: Duration,
    /// How long requests in flight get after the stop.
    pub shutdown: Duration,
}

impl Limits {
    /// Leaves half of the process's files to the store, which must not run out because of clients.
    pub fn for_open_files(open_files: Option<usize>) -> Self {
        Self {
            connections: open_files.map_or(MAX_CONNECTIONS, |files| (files / 2).clamp(1, MAX_CONNECTIONS)),
            header_bytes: 64 << 10,
            handshake: Duration::from_secs(10),
            header: Duration::from_secs(60),
            stall: Duration::from_secs(60),
            shutdown: Duration::from_secs(10),
        }
    }
}

/// Raises the soft limit, which is often 1,024, and gives the one in force.
#[cfg(unix)]
pub(crate) fn raise_open_files() -> Option<usize> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current?;
    // macOS reports no hard limit, yet may refuse more than 10,240.
    let raised = [65_536, 10_240]
        .into_iter()
        .map(|wanted| maximum.map_or(wanted, |maximum| maximum.min(wanted)))
        .filter(|&wanted| wanted > current)
        .find(|&wanted| setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok());
    raised.unwrap_or(current).try_into().ok()
}

#[cfg(not(unix))]
pub(crate) fn raise_open_files() -> Option<usize> {
    None
}
