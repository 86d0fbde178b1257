//! An input's bytes, unpacked. A thread reads them, so that waiting for more can have a deadline.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Instant;

use flate2::read::MultiGzDecoder;

const CHUNK_BYTES: usize = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub(super) struct Feed {
    chunks: Receiver<io::Result<Vec<u8>>>,
    buffer: Vec<u8>,
    consumed: usize,
    pub is_at_end: bool,
}

impl Feed {
    pub fn start(input: impl Read + Send + 'static) -> Result<Self, String> {
        let (sender, chunks) = sync_channel(4);
        let read = move || {
            if let Err(error) = pump(input, &sender) {
                let _ = sender.send(Err(error));
            }
        };
        std::thread::Builder::new().spawn(read).map_err(|error| format!("cannot start reading: {error}"))?;
        Ok(Self { chunks, buffer: Vec::new(), consumed: 0, is_at_end: false })
    }

    pub fn ahead(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    pub fn consume(&mut self, length: usize) {
        self.consumed += length;
    }

    /// Waits for more bytes, or the end. `false` if the deadline came first.
    pub fn fill(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        let received = match deadline {
            Some(deadline) => self.chunks.recv_timeout(deadline.saturating_duration_since(Instant::now())),
            None => self.chunks.recv().map_err(RecvTimeoutError::from),
        };
        match received {
            Ok(chunk) => {
                self.buffer.drain(..std::mem::take(&mut self.consumed));
                self.buffer.extend(chunk?);
            }
            Err(RecvTimeoutError::Disconnected) => self.is_at_end = true,
            Err(RecvTimeoutError::Timeout) => return Ok(false),
        }
        Ok(true)
    }
}

fn pump(mut input: impl Read, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let mut start = Vec::new();
    input.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    let whole = start.as_slice().chain(input);
    let mut unpacked: Box<dyn Read + '_> =
        if start == GZIP_MAGIC { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) };
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let length = match unpacked.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            length => length?,
        };
        if length == 0 || sender.send(Ok(buffer[..length].to_vec())).is_err() {
            return Ok(());
        }
    }
}
