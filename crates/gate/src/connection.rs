//! One connection, from its handshake to its close.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::{BoxError, Router};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::limits::Limits;
use crate::stall::Impatient;

const LINGER_TIME: Duration = Duration::from_secs(10);
const LINGER_SILENCE: Duration = Duration::from_secs(2);

/// What all connections share.
pub(crate) struct Connections {
    service: TowerToHyperService<Router>,
    http: http1::Builder,
    tls: Option<TlsAcceptor>,
    limits: Limits,
    is_stopping: watch::Sender<bool>,
}

impl Connections {
    pub fn new(router: Router, tls: Option<TlsAcceptor>, limits: Limits) -> Self {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(limits.header).max_header_size(limits.header_bytes);
        // Until it has its state, a router builds a handler's service anew for each request.
        let service = TowerToHyperService::new(router.with_state(()));
        Self { service, http, tls, limits, is_stopping: watch::Sender::new(false) }
    }

    /// Idle connections close at once, the others after their response.
    pub fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    pub async fn serve(self: Arc<Self>, mut socket: TcpStream, peer: SocketAddr) {
        if let Err(error) = self.converse(&mut socket).await {
            tracing::debug!(%peer, %error, "a connection ended early");
        }
        tokio::select! {
            _ = timeout(LINGER_TIME, linger(&mut socket)) => {}
            () = self.stopping() => {}
        }
    }

    async fn stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|&is_stopping| is_stopping).await;
    }

    async fn converse(&self, socket: &mut TcpStream) -> Result<(), BoxError> {
        socket.set_nodelay(true)?;
        let stream = Impatient::new(socket, self.limits.stall);
        let Some(tls) = &self.tls else { return self.answer_requests(stream).await };
        let stream = tokio::select! {
            handshake = timeout(self.limits.handshake, tls.accept(stream)) => handshake??,
            () = self.stopping() => return Ok(()),
        };
        self.answer_requests(stream).await
    }

    async fn answer_requests(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Result<(), BoxError> {
        let service = service_fn(|request: Request<Incoming>| {
            self.service.call(request.map(|body| Impatient::new(body, self.limits.stall)))
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            outcome = connection.as_mut() => return Ok(outcome?),
            () = self.stopping() => connection.as_mut().graceful_shutdown(),
        }
        Ok(connection.await?)
    }
}

/// Closing with unread input resets the connection, and a client that is still sending its body
/// would see that instead of the 401 or 429 that it was given.
async fn linger(socket: &mut TcpStream) {
    let _ = socket.shutdown().await;
    let mut discarded = vec![0; 16 << 10];
    while let Ok(Ok(1..)) = timeout(LINGER_SILENCE, socket.read(&mut discarded)).await {}
}
