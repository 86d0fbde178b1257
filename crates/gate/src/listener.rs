//! Binds the address, and accepts connections until told to stop.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::connection::Connections;
use crate::limits::{Limits, raise_open_files};
use crate::site::is_loopback;
use crate::{Access, Tls};

const BACKLOG: i32 = 4096;
const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Listener {
    socket: std::net::TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    pub(crate) limits: Limits,
}

impl Listener {
    /// Binds `HOST:PORT`, which must be on loopback unless there are tokens. It needs no runtime,
    /// and raises the process's soft limit on open files.
    pub fn bind(address: &str, tls: Option<&Tls>, access: &Access) -> Result<Self, String> {
        let candidates = permitted_addresses(address, access)?;
        let tls = tls.map(Tls::acceptor).transpose()?;
        let limits = Limits::for_open_files(raise_open_files());
        let socket = listen_on_first(&candidates).map_err(|error| explain(address, &error))?;
        let address = socket.local_addr().map_err(|error| explain(address, &error))?;
        Ok(Self { socket, address, tls, limits })
    }

    /// With the port that was given out, if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(self.address.ip())
    }

    /// Serves HTTP/1.1 until `stop`, then gives requests in flight 10 s to finish. Responses that
    /// never end by themselves should also watch for the stop, or they take all of that time.
    pub async fn serve(self, router: Router, stop: impl Future<Output = ()> + Send) {
        let connections = Arc::new(Connections::new(router, self.tls, self.limits));
        let mut tasks = JoinSet::new();
        match TcpListener::from_std(self.socket) {
            Ok(socket) => accept_until(stop, socket, &connections, &mut tasks, self.limits.connections).await,
            Err(error) => tracing::error!(%error, "cannot accept connections"),
        }
        connections.stop();
        let all_finished = async { while tasks.join_next().await.is_some() {} };
        if timeout(self.limits.shutdown, all_finished).await.is_err() {
            tracing::warn!(connections = tasks.len(), "closing connections whose requests did not finish");
            tasks.shutdown().await;
        }
    }
}

async fn accept_until(
    stop: impl Future<Output = ()>,
    socket: TcpListener,
    connections: &Arc<Connections>,
    tasks: &mut JoinSet<()>,
    most: usize,
) {
    let mut stop = pin!(stop);
    let mut warned_at: Option<Instant> = None;
    loop {
        let is_full = tasks.len() >= most;
        if is_full && warned_at.is_none_or(|then| then.elapsed() > WARNING_INTERVAL) {
            tracing::warn!(connections = most, "at the limit of connections; new ones wait");
            warned_at = Some(Instant::now());
        }
        tokio::select! {
            biased;
            () = &mut stop => return,
            Some(_) = tasks.join_next() => {}
            (stream, peer) = accept(&socket), if !is_full => {
                tasks.spawn(Arc::clone(connections).serve(stream, peer));
            }
        }
    }
}

/// Outlasts every error. Lack of files or memory passes, but would spin without a pause.
async fn accept(socket: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut pause = FIRST_RETRY;
    loop {
        match socket.accept().await {
            Ok(accepted) => return accepted,
            Err(error)
                if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection; trying again");
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_RETRY);
            }
        }
    }
}

pub(crate) fn permitted_addresses(address: &str, access: &Access) -> Result<Vec<SocketAddr>, String> {
    let resolved = address.to_socket_addrs().map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => {
            format!("cannot listen on {address:?}; write HOST:PORT, like 127.0.0.1:7400 or [::1]:7400")
        }
        _ => explain(address, &error),
    })?;
    let mut candidates: Vec<_> = resolved.collect();
    if !access.has_tokens() && !candidates.iter().all(|candidate| is_loopback(candidate.ip())) {
        return Err(format!(
            "will not listen on {address} without tokens: anyone who can reach it would be an admin; \
             add --token VARIABLE=ROLES, or listen on 127.0.0.1"
        ));
    }
    // Where `localhost` is both, clients that know only 127.0.0.1 are the more common.
    candidates.sort_by_key(SocketAddr::is_ipv6);
    Ok(candidates)
}

/// A port in use ends the search, or two servers would share one name and port.
fn listen_on_first(candidates: &[SocketAddr]) -> io::Result<std::net::TcpListener> {
    let mut failure = io::Error::from(ErrorKind::AddrNotAvailable);
    for &candidate in candidates {
        match listen(candidate) {
            Err(error) if error.kind() != ErrorKind::AddrInUse => failure = error,
            outcome => return outcome,
        }
    }
    Err(failure)
}

fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // A restart must not wait for old connections to time out. On Windows this would share the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

fn explain(address: &str, error: &io::Error) -> String {
    let cause = match error.kind() {
        ErrorKind::AddrInUse => {
            "the port is in use; stop what has it, or choose another with --listen".to_owned()
        }
        ErrorKind::AddrNotAvailable => "it is not an address of this machine".to_owned(),
        _ => error.to_string(),
    };
    format!("cannot listen on {address}: {cause}")
}
