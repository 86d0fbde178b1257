//! `datagen load` against a mock server.

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Copy)]
enum Answer {
    Accept,
    AcceptAfter(Duration),
    Refuse(u16),
    RefuseAndClose,
    Close,
}

#[derive(Default)]
struct Seen {
    requests: usize,
    lines: Vec<String>,
    subscriber: Option<TcpStream>,
}

struct Mock {
    address: SocketAddr,
    seen: Arc<Mutex<Seen>>,
}

impl Mock {
    /// `answer` gets the number of each request.
    fn start(answer: fn(usize) -> Answer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), seen: Arc::default() };
        let seen = Arc::clone(&mock.seen);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let seen = Arc::clone(&seen);
                thread::spawn(move || converse(&stream, &seen, answer));
            }
        });
        mock
    }

    fn load(&self, events: Option<usize>, options: &str) -> Result<Value, String> {
        let input = tempfile::NamedTempFile::new().unwrap();
        let mut arguments = vec!["load".to_owned(), self.address.to_string()];
        if let Some(events) = events {
            fs::write(&input, lines(events).join("\n")).unwrap();
            arguments.push(format!("--input={}", input.path().display()));
        }
        arguments.extend(options.split_whitespace().map(str::to_owned));
        datagen(&arguments).map(|report| serde_json::from_str(&report).unwrap())
    }

    fn sorted_lines(&self) -> Vec<String> {
        let mut lines = self.seen.lock().unwrap().lines.clone();
        lines.sort();
        lines
    }
}

fn converse(mut stream: &TcpStream, seen: &Mutex<Seen>, answer: fn(usize) -> Answer) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<_> =
            (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let Some(request_line) = head.first() else { return Ok(()) };
        let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        let body = io::read_to_string((&mut reader).take(length.unwrap_or(0)))?;
        let mut seen = seen.lock().unwrap();
        if request_line.starts_with("GET /v1/stream?kind=published ") {
            seen.subscriber = Some(stream.try_clone()?);
            return stream.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n");
        }
        seen.requests += 1;
        let refusal = |status| format!("HTTP/1.1 {status} No\r\ncontent-length: 3\r\n\r\nwhy");
        match answer(seen.requests) {
            Answer::Accept => {}
            Answer::AcceptAfter(delay) => thread::sleep(delay),
            Answer::Refuse(status) => {
                stream.write_all(refusal(status).as_bytes())?;
                continue;
            }
            Answer::RefuseAndClose => return stream.write_all(refusal(429).as_bytes()),
            Answer::Close => return Ok(()),
        }
        seen.lines.extend(body.lines().map(str::to_owned));
        if let (Some(subscriber), Some(probe)) =
            (&mut seen.subscriber, body.lines().find(|it| it.contains("probe")))
        {
            // A chunk can end anywhere, even inside a number.
            for byte in format!(": alive\n\nid: 1\ndata: {probe}\n\n").bytes() {
                subscriber.write_all(&[b'1', b'\r', b'\n', byte, b'\r', b'\n'])?;
            }
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n")?;
    }
}

fn lines(events: usize) -> Vec<String> {
    (0..events).map(|id| format!(r#"{{"id":"{id:05}"}}"#)).collect()
}

fn datagen(arguments: &[String]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_datagen")).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn every_line_is_accepted_once_despite_refusals() {
    let mock = Mock::start(|request| match request {
        2 | 3 | 11 => Answer::Refuse(429),
        5 | 20 => Answer::RefuseAndClose,
        _ => Answer::Accept,
    });
    let report = mock.load(Some(305), "--batch 10 --connections 4").unwrap();
    assert_eq!([&report["requests"], &report["events"], &report["retries"]], [31, 305, 5]);
    assert_eq!(mock.sorted_lines(), lines(305));
}

#[test]
fn any_other_failure_ends_the_load() {
    let failure = |answer| Mock::start(answer).load(Some(10), "--connections 2").unwrap_err();
    assert!(
        failure(|request| if request == 3 { Answer::Refuse(503) } else { Answer::Accept })
            .contains("503: why")
    );
    assert!(failure(|_| Answer::Close).contains("closed the connection"));
}

#[test]
fn health_is_asked_as_often_as_told() {
    let mock = Mock::start(|_| Answer::Accept);
    assert_eq!(mock.load(None, "--requests 100 --connections 8").unwrap()["requests"], 100);
    assert_eq!(mock.seen.lock().unwrap().requests, 100);
}

#[test]
fn a_time_limit_leaves_the_end_of_the_input_unsent() {
    let mock = Mock::start(|_| Answer::AcceptAfter(Duration::from_millis(50)));
    let events =
        mock.load(Some(1000), "--batch 2 --connections 3 --seconds 1").unwrap()["events"].as_u64().unwrap();
    assert!(events < 100);
    assert_eq!(mock.sorted_lines(), lines(events as usize));
}

#[test]
fn latency_counts_from_when_a_request_was_due() {
    let stall =
        |request| if request == 1 { Answer::AcceptAfter(Duration::from_millis(500)) } else { Answer::Accept };
    let report = Mock::start(stall).load(Some(60), "--batch 3 --rate 100 --probe-every 2").unwrap();
    assert_eq!(report["probes"], 10);
    // All were due in the first 200 ms, and queued behind the first.
    assert!(
        report["p50_ms"].as_f64().unwrap() >= 400.0 && report["p99_ms"].as_f64().unwrap() >= 500.0,
        "{report}"
    );
}

#[test]
fn a_rate_holds_requests_back() {
    let report =
        Mock::start(|_| Answer::Accept).load(None, "--requests 31 --rate 100 --connections 4").unwrap();
    assert!(report["seconds"].as_f64().unwrap() >= 0.3, "{report}");
}

#[test]
fn ids_in_turn_reach_every_id() {
    let events = datagen(&["count", "1000", "1000", "jsonl-in-turn"].map(str::to_owned)).unwrap();
    let ids = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].as_u64().unwrap());
    assert_eq!(ids.collect::<HashSet<_>>(), (0..1000).collect());
}
