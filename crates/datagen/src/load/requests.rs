//! The bytes of every request, made before the clock starts.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::num::NonZeroUsize;

use super::{Options, probes};

pub enum Requests {
    Health { request: Vec<u8>, count: usize },
    Posts { bytes: Vec<u8>, boundaries: Vec<usize>, batch: usize, events: usize },
}

impl Requests {
    pub fn prepare(options: &Options) -> io::Result<Self> {
        let most = options.requests.map_or(usize::MAX, NonZeroUsize::get);
        let Some(path) = &options.input else {
            return Ok(Self::Health { request: get(options.address, "/healthz"), count: most });
        };
        let (mut input, batch) = (BufReader::with_capacity(1 << 20, File::open(path)?), options.batch.get());
        let (mut bytes, mut boundaries, mut body, mut events) = (Vec::new(), vec![0], Vec::new(), 0);
        for index in 0..most {
            match read_lines(&mut input, batch, &mut body)? {
                0 => break,
                lines => events += lines,
            }
            if options.probe_every.is_some_and(|every| index % every == 0) {
                probes::mark(&mut body, index)?;
            }
            write!(bytes, "POST /v1/events HTTP/1.1\r\nHost: {}\r\n", options.address)?;
            write!(bytes, "Content-Type: application/x-ndjson\r\nContent-Length: {}\r\n\r\n", body.len())?;
            bytes.append(&mut body);
            boundaries.push(bytes.len());
        }
        Ok(Self::Posts { bytes, boundaries, batch, events })
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Health { count, .. } => *count,
            Self::Posts { boundaries, .. } => boundaries.len() - 1,
        }
    }

    pub fn get(&self, index: usize) -> &[u8] {
        match self {
            Self::Health { request, .. } => request,
            Self::Posts { bytes, boundaries, .. } => &bytes[boundaries[index]..boundaries[index + 1]],
        }
    }

    pub fn events_in_first(&self, requests: usize) -> usize {
        match self {
            Self::Health { .. } => 0,
            Self::Posts { batch, events, .. } => requests.saturating_mul(*batch).min(*events),
        }
    }
}

pub fn get(address: SocketAddr, target: &str) -> Vec<u8> {
    format!("GET {target} HTTP/1.1\r\nHost: {address}\r\n\r\n").into_bytes()
}

fn read_lines(input: &mut impl BufRead, most: usize, into: &mut Vec<u8>) -> io::Result<usize> {
    let mut lines = 0;
    while lines < most && input.read_until(b'\n', into)? > 0 {
        lines += 1;
    }
    Ok(lines)
}
