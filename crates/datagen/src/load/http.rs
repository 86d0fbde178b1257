//! Just enough of an HTTP/1.1 client.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub struct Connection {
    stream: BufReader<TcpStream>,
    line: String,
    /// What has been read of the current response's body.
    pub body: Vec<u8>,
    /// The length of the part still to be read, or none if it comes in chunks.
    unread: Option<u64>,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream: BufReader::new(stream), line: String::new(), body: Vec::new(), unread: Some(0) })
    }

    /// Gives the status, once the whole body is read.
    pub async fn exchange(&mut self, request: &[u8]) -> io::Result<u16> {
        let status = self.begin(request).await?;
        while self.read_more().await? {}
        Ok(status)
    }

    /// Gives the status, and leaves the body unread.
    pub async fn begin(&mut self, request: &[u8]) -> io::Result<u16> {
        self.stream.write_all(request).await?;
        let status = self.read_line().await?.split(' ').nth(1).and_then(|code| code.parse().ok());
        let status = status.ok_or_else(|| self.malformed())?;
        let mut unread = Some(0);
        while let Some((name, value)) = self.read_line().await?.split_once(':') {
            if name.eq_ignore_ascii_case("content-length") {
                unread = Some(value.trim().parse().map_err(|_| self.malformed())?);
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                unread = None;
            }
        }
        self.unread = unread;
        self.body.clear();
        Ok(status)
    }

    /// Adds to the body. False at its end.
    pub async fn read_more(&mut self) -> io::Result<bool> {
        let length = match self.unread {
            Some(length) => length,
            None => u64::from_str_radix(self.read_line().await?, 16).map_err(|_| self.malformed())?,
        };
        if (&mut self.stream).take(length).read_to_end(&mut self.body).await? as u64 != length {
            return Err(closed());
        }
        if self.unread.is_none() {
            self.read_line().await?;
        }
        if self.unread.is_some() || length == 0 {
            self.unread = Some(0);
        }
        Ok(length > 0)
    }

    pub fn require_success(&self, status: u16) -> io::Result<()> {
        if (200..300).contains(&status) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "the server answered {status}: {}",
            String::from_utf8_lossy(&self.body)
        )))
    }

    async fn read_line(&mut self) -> io::Result<&str> {
        self.line.clear();
        self.stream.read_line(&mut self.line).await?;
        self.line.strip_suffix("\r\n").ok_or_else(closed)
    }

    fn malformed(&self) -> io::Error {
        io::Error::new(ErrorKind::InvalidData, format!("this is not HTTP: {:?}", self.line))
    }
}

fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection")
}
