//! An HTTP server that gives the answers that it was told, in order, and keeps the requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Hangs up without an answer.
pub const HANG_UP: &str = "";
/// Says nothing until the client gives up.
pub const SILENCE: &str = "silence";

pub struct Mock {
    pub url: String,
    requests: Receiver<Request>,
}

pub struct Request {
    pub line: String,
    headers: Vec<String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|header| header.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// `head` is the status, with any headers after it.
pub fn answer(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

pub fn ok(body: &str) -> String {
    answer("200 OK", body)
}

impl Mock {
    pub fn start(answers: impl Into<Vec<String>>) -> Self {
        Self::listen(answers.into(), None)
    }

    /// Also returns its certificate, in PEM.
    #[allow(deprecated)]
    pub fn start_tls(answers: impl Into<Vec<String>>) -> (Self, String) {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key.into());
        (Self::listen(answers.into(), Some(Arc::new(config.unwrap()))), own.cert.pem())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }

    fn listen(answers: Vec<String>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url =
            format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            let answers = answers.into_iter().chain(std::iter::repeat(answer("410 Gone", "")));
            for (stream, answer) in listener.incoming().map(Result::unwrap).zip(answers) {
                stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
                let _ = match tls.clone().map(|config| ServerConnection::new(config).unwrap()) {
                    Some(connection) => serve(StreamOwned::new(connection, stream), &answer, &sender),
                    None => serve(stream, &answer, &sender),
                };
            }
        });
        Self { url, requests }
    }
}

fn serve(stream: impl Read + Write, answer: &str, requests: &Sender<Request>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let mut head = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = head.next()?.trim_end_matches(" HTTP/1.1").to_owned();
    let mut request = Request { line, headers: head.collect(), body: String::new() };
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    stream.by_ref().take(length).read_to_string(&mut request.body).ok()?;
    requests.send(request).ok()?;
    match answer {
        SILENCE => stream.fill_buf().map(drop).ok(),
        _ => stream.get_mut().write_all(answer.as_bytes()).ok(),
    }
}
