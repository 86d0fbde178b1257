//! An HTTP service on loopback, which keeps the requests that it gets.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::eventually;

#[derive(Clone, Debug)]
pub struct Received {
    /// The method and the path.
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let line = reader.by_ref().lines().next()?.ok()?.replace(" HTTP/1.1", "");
        let headers: BTreeMap<_, _> = reader.by_ref().lines().map_while(|line| header(line.ok()?)).collect();
        let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |length| length.parse()).ok()?];
        reader.read_exact(&mut body).ok()?;
        Some(Self { line, headers, body: String::from_utf8(body).ok()? })
    }
}

#[derive(Default)]
struct Shared {
    received: Mutex<Vec<Received>>,
    is_mended: AtomicBool,
    is_over: AtomicBool,
}

pub struct Mock {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Mock {
    /// `answer` is told whether the mock has been [mended](Self::mend). With `None` the request is held.
    /// A body with `$text` is that text.
    pub fn start(answer: fn(&Received, bool) -> Option<(u16, Value)>) -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let mock = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        let respond = move |mut stream: TcpStream, shared: &Shared| {
            let request = Received::read(&stream)?;
            let at_once = answer(&request, shared.is_mended.load(Ordering::SeqCst));
            shared.received.lock().unwrap().push(request.clone());
            let later = || answer(&request, shared.is_mended.load(Ordering::SeqCst));
            let (status, body) = at_once.unwrap_or_else(|| eventually("the mock to be mended", later));
            let body = body["$text"].as_str().map_or_else(|| body.to_string(), str::to_owned);
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
            )
            .ok()
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.is_over.load(Ordering::SeqCst))
            {
                let shared = shared.clone();
                std::thread::spawn(move || respond(stream, &shared));
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub fn mend(&self) {
        self.shared.is_mended.store(true, Ordering::SeqCst);
    }

    /// Waits until there are at least so many.
    #[track_caller]
    pub fn await_requests(&self, count: usize) -> Vec<Received> {
        eventually("requests to the mock", || Some(self.requests()).filter(|all| all.len() >= count))
    }

    pub fn requests(&self) -> Vec<Received> {
        self.shared.received.lock().unwrap().clone()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.mend();
        self.shared.is_over.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}
