//! An HTTP server that gives the answers that it was told, in order, and keeps the requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};

/// Hangs up without an answer.
pub const HANG_UP: &str = "";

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

pub fn problem(status: u16, detail: &str) -> String {
    answer(&format!("{status} No"), &serde_json::json!({ "status": status, "detail": detail }).to_string())
}

impl Mock {
    pub fn start(answers: impl Into<Vec<String>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = channel();
        let answers = answers.into().into_iter().chain(std::iter::repeat(problem(410, "no more answers")));
        std::thread::spawn(move || {
            for (stream, answer) in listener.incoming().zip(answers) {
                serve(&stream.unwrap(), &answer, &sender);
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }
}

fn serve(mut stream: &TcpStream, answer: &str, requests: &Sender<Request>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = head.next()?.trim_end_matches(" HTTP/1.1").to_owned();
    let mut request = Request { line, headers: head.collect(), body: String::new() };
    let asks_first = request.header("expect").is_some();
    if !asks_first || answer.starts_with("HTTP/1.1 2") {
        if asks_first {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").ok()?;
        }
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut request.body).ok()?;
    }
    requests.send(request).ok()?;
    stream.write_all(answer.as_bytes()).ok()
}
