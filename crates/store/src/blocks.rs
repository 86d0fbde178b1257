//! A stream of bytes in checksummed blocks, of which deltas and archives are made.
//!
//! Each checksum is the seed of the next, so blocks cannot be lost or swapped unnoticed. No byte is
//! handed out before its block is verified.

use std::fmt::Display;
use std::io::{self, Read, Write};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Error, ErrorKind, Result};

const BLOCK_BYTES: usize = 256 << 10;
const HEADER_BYTES: usize = 12;
const VERSION: u64 = 1;

pub(crate) type Magic = [u8; 8];

pub(crate) struct BlockWriter<W> {
    out: W,
    name: String,
    /// Room for the header, then the bytes so far.
    block: Vec<u8>,
    checksum: u64,
    written_bytes: u64,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(out: W, name: String, magic: &Magic) -> Result<Self> {
        let mut writer = Self { out, name, block: magic.to_vec(), checksum: 0, written_bytes: 0 };
        writer.write_out()?;
        writer.number(VERSION)?;
        Ok(writer)
    }

    pub fn bytes(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((head, rest)) = bytes.split_at_checked(HEADER_BYTES + BLOCK_BYTES - self.block.len()) {
            self.block.extend_from_slice(head);
            self.end_block()?;
            bytes = rest;
        }
        self.block.extend_from_slice(bytes);
        Ok(())
    }

    /// As LEB128.
    pub fn number(&mut self, mut number: u64) -> Result<()> {
        while number >= 0x80 {
            self.bytes(&[number as u8 | 0x80])?;
            number >>= 7;
        }
        self.bytes(&[number as u8])
    }

    /// Ends the stream with an empty block, and returns its size.
    pub fn finish(mut self) -> Result<u64> {
        if self.block.len() > HEADER_BYTES {
            self.end_block()?;
        }
        self.end_block()?;
        self.out.flush().map_err(|cause| Error::io("write", &self.name, &cause))?;
        Ok(self.written_bytes)
    }

    fn end_block(&mut self) -> Result<()> {
        let (header, body) = self.block.split_at_mut(HEADER_BYTES);
        self.checksum = xxh3_64_with_seed(body, self.checksum);
        header[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&self.checksum.to_le_bytes());
        self.write_out()
    }

    fn write_out(&mut self) -> Result<()> {
        self.out.write_all(&self.block).map_err(|cause| Error::io("write", &self.name, &cause))?;
        self.written_bytes += self.block.len() as u64;
        self.block.resize(HEADER_BYTES, 0);
        Ok(())
    }
}

pub(crate) struct BlockReader<R> {
    input: R,
    name: String,
    block: Vec<u8>,
    taken_bytes: usize,
    checksum: u64,
    block_offset: u64,
    next_offset: u64,
}

impl<R: Read> BlockReader<R> {
    pub fn new(input: R, name: String, magic: &Magic) -> Result<Self> {
        let block = Vec::new();
        let mut reader =
            Self { input, name, block, taken_bytes: 0, checksum: 0, block_offset: 0, next_offset: 0 };
        if reader.read_array()? != *magic {
            return Err(reader.damage("it is not a file of this kind"));
        }
        reader.read_block()?;
        match reader.number()? {
            VERSION => Ok(reader),
            version => {
                let message = format!("{} has format {version}; use a newer Eventlets", reader.name);
                Err(Error::new(ErrorKind::Unsupported, message))
            }
        }
    }

    /// `out` grows only by bytes that exist, whatever `count` claims.
    pub fn append_to(&mut self, out: &mut Vec<u8>, mut count: u64) -> Result<()> {
        while count > 0 {
            let available = self.available()?;
            let step = count.min(available.len() as u64) as usize;
            out.extend_from_slice(&available[..step]);
            self.taken_bytes += step;
            count -= step as u64;
        }
        Ok(())
    }

    pub fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.available()?[0];
            self.taken_bytes += 1;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(self.damage("a number is too long"))
    }

    /// Checks that the stream ends here.
    pub fn finish(mut self) -> Result<()> {
        if self.taken_bytes == self.block.len() {
            self.read_block()?;
            if self.block.is_empty() {
                self.read_up_to(1)?;
            }
        }
        if self.block.is_empty() { Ok(()) } else { Err(self.damage("bytes follow its end")) }
    }

    pub fn damage(&self, cause: impl Display) -> Error {
        Error::corrupt(&self.name, format_args!("damaged at offset {}: {cause}", self.block_offset))
    }

    fn available(&mut self) -> Result<&[u8]> {
        if self.taken_bytes == self.block.len() {
            self.read_block()?;
            if self.block.is_empty() {
                return Err(self.damage("it ends too early"));
            }
        }
        Ok(&self.block[self.taken_bytes..])
    }

    fn read_block(&mut self) -> Result<()> {
        self.block_offset = self.next_offset;
        let length = u32::from_le_bytes(self.read_array()?) as usize;
        let checksum = u64::from_le_bytes(self.read_array()?);
        if length > BLOCK_BYTES {
            return Err(self.damage("a block is too long"));
        }
        self.read_exactly(length)?;
        self.checksum = xxh3_64_with_seed(&self.block, self.checksum);
        if self.checksum == checksum { Ok(()) } else { Err(self.damage("a checksum does not match")) }
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.read_exactly(N)?;
        Ok(std::array::from_fn(|index| self.block[index]))
    }

    fn read_exactly(&mut self, length: usize) -> Result<()> {
        self.read_up_to(length)?;
        if self.block.len() == length { Ok(()) } else { Err(self.damage("it is cut short")) }
    }

    fn read_up_to(&mut self, length: usize) -> Result<()> {
        self.block.clear();
        self.block.reserve(length);
        self.taken_bytes = 0;
        let read: io::Result<_> = self.input.by_ref().take(length as u64).read_to_end(&mut self.block);
        self.next_offset += read.map_err(|cause| Error::io("read", &self.name, &cause))? as u64;
        Ok(())
    }
}
