use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tokio::sync::{Notify, oneshot};

use super::{SECRET, access_with, without_tokens};
use crate::limits::Limits;
use crate::listener::permitted_addresses;
use crate::tls::provider;
use crate::{Listener, Tls};

const SHORT: Duration = Duration::from_millis(200);
const MORE_THAN_SOCKETS_BUFFER: usize = 32 << 20;

struct Server {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
    held_request_arrived: mpsc::Receiver<()>,
    release: Arc<Notify>,
}

impl Server {
    fn start(tls: Option<&Tls>, adjust: impl FnOnce(&mut Limits)) -> Self {
        let mut listener = Listener::bind("127.0.0.1:0", tls, &without_tokens()).unwrap();
        adjust(&mut listener.limits);
        let (address, release) = (listener.address(), Arc::new(Notify::new()));
        let ((stop, stopped), (arrived, held_request_arrived)) = (oneshot::channel(), mpsc::channel());
        let released = Arc::clone(&release);
        let hold = move || async move {
            arrived.send(()).unwrap();
            released.notified().await;
            "released"
        };
        let router = Router::new()
            .route("/", get(|| async { "hello" }).post(|body: String| async { body }))
            .route("/refuse", post(|| async { StatusCode::TOO_MANY_REQUESTS }))
            .route("/large", get(|| async { vec![0; MORE_THAN_SOCKETS_BUFFER] }))
            .route("/hold", get(hold));
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let serving = listener.serve(router, async { stopped.await.unwrap_or_default() });
            runtime.block_on(runtime.spawn(serving)).unwrap();
        });
        Self { address, stop, thread, held_request_arrived, release }
    }

    fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(9))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn hold(&self) -> TcpStream {
        let stream = self.send(&get_request("/hold"));
        self.held_request_arrived.recv().unwrap();
        stream
    }
}

fn get_request(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
}

fn until_closed(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn self_signed(folder: &Path, name: &str) -> (Tls, CertificateDer<'static>) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let tls =
        Tls { certificate: folder.join(format!("{name}.crt")), key: folder.join(format!("{name}.key")) };
    fs::write(&tls.certificate, made.cert.pem()).unwrap();
    fs::write(&tls.key, made.signing_key.serialize_pem()).unwrap();
    (tls, made.cert.der().clone())
}

#[test]
fn only_loopback_is_permitted_without_tokens() {
    let with_token = access_with(&["OPS=admin"], &[("OPS", SECRET)]).unwrap();
    for address in ["0.0.0.0:0", "[::]:0", "192.0.2.1:7400"] {
        assert!(permitted_addresses(address, &without_tokens()).unwrap_err().contains("without tokens"));
        assert!(permitted_addresses(address, &with_token).is_ok());
    }
    for address in ["127.0.0.1:0", "[::1]:0", "localhost:0"] {
        assert!(permitted_addresses(address, &without_tokens()).is_ok());
    }
}

#[test]
fn a_bad_address_and_a_port_in_use_are_explained() {
    let error = |address: &str| Listener::bind(address, None, &without_tokens()).err().unwrap();
    for address in ["", "7400", "127.0.0.1", "127.0.0.1:65536"] {
        assert!(error(address).contains("write HOST:PORT"), "{address}");
    }
    let first = Listener::bind("127.0.0.1:0", None, &without_tokens()).unwrap();
    let port = first.address().port();
    assert!(first.is_loopback() && first.url() == format!("http://127.0.0.1:{port}"));
    assert!(error(&format!("127.0.0.1:{port}")).contains("in use"));
    assert!(error(&format!("localhost:{port}")).contains("in use"));
}

#[test]
fn a_connection_serves_many_requests() {
    let server = Server::start(None, |_| {});
    let first = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4\r\n\r\necho";
    let answers = until_closed(server.send(&format!("{first}{}", get_request("/"))));
    assert!(answers.contains("\r\n\r\necho") && answers.ends_with("hello"), "{answers}");
}

#[test]
fn tls_serves_after_failed_and_abandoned_handshakes() {
    let folder = tempfile::tempdir().unwrap();
    let (tls, certificate) = self_signed(folder.path(), "server");
    let impatient = Server::start(Some(&tls), |limits| limits.handshake = SHORT);
    assert_eq!(until_closed(impatient.send("")), "");
    let server = Server::start(Some(&tls), |_| {});
    assert!(!until_closed(server.send(&get_request("/"))).contains("hello"));

    let mut roots = RootCertStore::empty();
    roots.add(certificate).unwrap();
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let client = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(client, server.send(""));
    stream.write_all(get_request("/").as_bytes()).unwrap();
    assert!(until_closed(&mut stream).ends_with("hello"));
    assert_eq!(stream.conn.alpn_protocol(), Some(&b"http/1.1"[..]));
}

#[test]
fn bad_pem_files_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    let [(ours, _), (other, _)] = ["ours", "other"].map(|name| self_signed(folder.path(), name));
    let bind = |certificate: &Path, key: &Path| {
        let tls = Tls { certificate: certificate.into(), key: key.into() };
        Listener::bind("127.0.0.1:0", Some(&tls), &without_tokens()).map_or_else(|error| error, |it| it.url())
    };
    let damaged = folder.path().join("damaged");
    let section = |label| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    fs::write(&damaged, section("CERTIFICATE") + &section("PRIVATE KEY")).unwrap();
    for (outcome, expected) in [
        (bind(&ours.certificate, &ours.key), "https://127.0.0.1:"),
        (bind(&folder.path().join("absent"), &ours.key), "cannot read --tls-cert"),
        (bind(&ours.key, &ours.key), "no readable PEM certificate"),
        (bind(&ours.certificate, &ours.certificate), "no readable PEM private key"),
        (bind(&ours.certificate, &other.key), "is not the key of"),
        (bind(&damaged, &ours.key), "a certificate that cannot be used"),
        (bind(&ours.certificate, &damaged), "damaged cannot be used"),
    ] {
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[test]
fn a_huge_header_is_refused() {
    let server = Server::start(None, |_| {});
    let with_header = |bytes| format!("GET / HTTP/1.0\r\nX: {}\r\n\r\n", "x".repeat(bytes));
    assert!(until_closed(server.send(&with_header(60_000))).ends_with("hello"));
    assert!(until_closed(server.send(&with_header(70_000))).contains(" 431 "));
}

#[test]
fn a_silent_client_is_dropped_but_a_slow_answer_is_not() {
    let server = Server::start(None, |limits| (limits.header, limits.stall) = (SHORT * 5, SHORT));
    let held = server.hold();
    let unfinished_body = "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf";
    let clients = ["", "GET / HT", "GET / HTTP/1.1\r\n\r\n", unfinished_body].map(|text| server.send(text));
    let [silent, in_header, idle, in_body] = clients.map(until_closed);
    assert!(silent.is_empty() && in_header.is_empty() && idle.ends_with("hello"));
    assert!(in_body.contains("the client stalled"), "{in_body}");
    server.release.notify_one();
    assert!(until_closed(held).ends_with("released"));
}

#[test]
fn a_client_that_does_not_read_gives_up_its_place() {
    let server = Server::start(None, |limits| (limits.connections, limits.stall) = (1, SHORT));
    let _not_reading = server.send(&get_request("/large"));
    assert!(until_closed(server.send(&get_request("/"))).ends_with("hello"));
}

#[test]
fn a_refusal_reaches_a_client_that_is_still_sending() {
    let server = Server::start(None, |_| {});
    let head = format!("POST /refuse HTTP/1.1\r\nContent-Length: {MORE_THAN_SOCKETS_BUFFER}\r\n\r\n");
    let mut stream = server.send(&head);
    stream.write_all(&vec![0; MORE_THAN_SOCKETS_BUFFER]).unwrap();
    assert!(until_closed(stream).contains(" 429 "));
}

#[test]
fn connections_beyond_the_limit_wait() {
    let server = Server::start(None, |limits| limits.connections = 1);
    let (held, mut waiting) = (server.hold(), server.send(&get_request("/")));
    waiting.set_read_timeout(Some(SHORT)).unwrap();
    let kind = waiting.read(&mut [0]).unwrap_err().kind();
    assert!(matches!(kind, ErrorKind::WouldBlock | ErrorKind::TimedOut));
    server.release.notify_one();
    until_closed(held);
    waiting.set_read_timeout(None).unwrap();
    assert!(until_closed(waiting).ends_with("hello"));
}

#[test]
fn a_stop_closes_idle_connections_and_lets_requests_finish() {
    let server = Server::start(None, |_| {});
    let (idle, held) = (server.send(""), server.hold());
    server.stop.send(()).unwrap();
    assert_eq!(until_closed(idle), "");
    assert!(!server.thread.is_finished());
    server.release.notify_one();
    assert!(until_closed(held).ends_with("released"));
    server.thread.join().unwrap();
}

#[test]
fn a_stop_does_not_wait_for_ever() {
    let server = Server::start(None, |limits| limits.shutdown = SHORT);
    let held = server.hold();
    server.stop.send(()).unwrap();
    assert_eq!(until_closed(held), "");
    server.thread.join().unwrap();
}
