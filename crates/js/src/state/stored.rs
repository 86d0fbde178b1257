//! The stored form of a state: a mark, and the packed bytes with every name spelled out.
//!
//! The layout is in `docs/storage.md`. Changing it takes a new mark.

use std::ops::Range;

use eventlets_model::time::{INSTANTS, format_instant};
use eventlets_model::{MAX_DEPTH, Number, json};

use super::{END_OF_FIELDS, Names, SPELLED_OUT, tag};

const MARK: u8 = b'J';
/// An object that the state has in several places is shown in each, up to this much in all.
const MAX_REPEATED_BYTES: usize = 64 << 20;

pub(crate) fn store(packed: &[u8], names: &Names, out: &mut Vec<u8>) -> Option<()> {
    out.push(MARK);
    Speller { bytes: Bytes(packed), names, out }.fields()
}

/// The packed bytes of a stored state. `None` if it is of another language, or damaged.
pub(crate) fn open(stored: &[u8]) -> Option<&[u8]> {
    let packed = stored.strip_prefix(&[MARK])?;
    Checker { bytes: Bytes(packed), objects: 0 }.fields(0).map(|()| packed)
}

/// Writes a stored state as `publish` would.
pub(crate) fn show(stored: &[u8], out: &mut Vec<u8>) -> Option<()> {
    Shower { bytes: Bytes(open(stored)?), out, objects: Vec::new() }.fields()
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn length(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.take()?) as usize)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.0.split_off(..length)
    }
}

/// Finds whether the packer can have written it, which unpacking relies on.
struct Checker<'a> {
    bytes: Bytes<'a>,
    objects: usize,
}

impl Checker<'_> {
    fn fields(&mut self, depth: usize) -> Option<()> {
        loop {
            match u16::from_le_bytes(self.bytes.take()?) {
                END_OF_FIELDS => return Some(()),
                SPELLED_OUT => self.bytes.text().and_then(|_| self.value(depth))?,
                _ => return None,
            }
        }
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        match self.bytes.take()? {
            [tag::UNDEFINED | tag::NULL | tag::FALSE | tag::TRUE] => Some(()),
            [tag::INT] => self.bytes.take::<4>().map(drop),
            [tag::FLOAT] => self.bytes.take::<8>().map(drop),
            [tag::STRING] => self.bytes.text().map(drop),
            [tag::BIG_INT] => {
                let text = self.bytes.text()?;
                let digits = text.strip_prefix(b"-").unwrap_or(text);
                (!digits.is_empty() && digits.iter().all(u8::is_ascii_digit)).then_some(())
            }
            [tag::AGAIN] => (self.bytes.length()? < self.objects).then_some(()),
            [tag] if depth <= MAX_DEPTH => self.object(tag, depth + 1).map(|()| self.objects += 1),
            _ => None,
        }
    }

    fn object(&mut self, tag: u8, depth: usize) -> Option<()> {
        match tag {
            tag::OBJECT | tag::BARE_OBJECT => self.fields(depth),
            tag::DATE => self.bytes.take::<8>().map(drop),
            tag::ARRAY | tag::MAP | tag::SET => {
                let items = self.bytes.length().filter(|items| tag != tag::MAP || items % 2 == 0)?;
                (0..items).try_for_each(|_| self.value(depth))
            }
            _ => None,
        }
    }
}

struct Speller<'a> {
    bytes: Bytes<'a>,
    names: &'a Names,
    out: &'a mut Vec<u8>,
}

impl Speller<'_> {
    fn fields(&mut self) -> Option<()> {
        loop {
            let name = match u16::from_le_bytes(self.bytes.take()?) {
                END_OF_FIELDS => break,
                SPELLED_OUT => self.bytes.text()?,
                index => self.names.texts.get(usize::from(index))?,
            };
            self.out.extend(SPELLED_OUT.to_le_bytes());
            self.out.extend((name.len() as u32).to_le_bytes());
            self.out.extend_from_slice(name);
            self.value()?;
        }
        self.out.extend(END_OF_FIELDS.to_le_bytes());
        Some(())
    }

    fn value(&mut self) -> Option<()> {
        let start = self.bytes.0;
        let [tag] = self.bytes.take()?;
        let mut items = 0;
        match tag {
            tag::INT | tag::AGAIN => _ = self.bytes.take::<4>()?,
            tag::FLOAT | tag::DATE => _ = self.bytes.take::<8>()?,
            tag::BIG_INT | tag::STRING => _ = self.bytes.text()?,
            tag::ARRAY | tag::MAP | tag::SET => items = self.bytes.length()?,
            _ => {}
        }
        self.out.extend_from_slice(&start[..start.len() - self.bytes.0.len()]);
        if matches!(tag, tag::OBJECT | tag::BARE_OBJECT) {
            self.fields()
        } else {
            (0..items).try_for_each(|_| self.value())
        }
    }
}

struct Shower<'a> {
    bytes: Bytes<'a>,
    out: &'a mut Vec<u8>,
    /// Where each completed object was written.
    objects: Vec<Range<usize>>,
}

impl Shower<'_> {
    fn fields(&mut self) -> Option<()> {
        self.out.push(b'{');
        while u16::from_le_bytes(self.bytes.take()?) != END_OF_FIELDS {
            let name = self.bytes.text()?;
            if self.bytes.0.first() == Some(&tag::UNDEFINED) {
                self.bytes.take::<1>();
                continue;
            }
            json::write_text(self.out, &String::from_utf8_lossy(name));
            self.out.push(b':');
            self.value()?;
            self.out.push(b',');
        }
        json::close(self.out, b'}');
        Some(())
    }

    fn value(&mut self) -> Option<()> {
        match self.bytes.take()? {
            [tag::UNDEFINED | tag::NULL] => self.out.extend_from_slice(b"null"),
            [tag::FALSE] => self.out.extend_from_slice(b"false"),
            [tag::TRUE] => self.out.extend_from_slice(b"true"),
            [tag::INT] => {
                json::write_number(self.out, Number::Int(i32::from_le_bytes(self.bytes.take()?).into()))
            }
            [tag::FLOAT] => {
                json::write_number(self.out, Number::Float(f64::from_le_bytes(self.bytes.take()?)))
            }
            [tag::BIG_INT] => self.out.extend_from_slice(self.bytes.text()?),
            [tag::STRING] => json::write_text(self.out, &String::from_utf8_lossy(self.bytes.text()?)),
            [tag::AGAIN] => match self.objects.get(self.bytes.length()?)?.clone() {
                object if self.out.len() + object.len() < MAX_REPEATED_BYTES => {
                    self.out.extend_from_within(object)
                }
                _ => self.out.extend_from_slice(b"\"...\""),
            },
            [tag] => self.object(tag)?,
        }
        Some(())
    }

    fn object(&mut self, tag: u8) -> Option<()> {
        let start = self.out.len();
        match tag {
            tag::OBJECT | tag::BARE_OBJECT => self.fields()?,
            tag::DATE => match f64::from_le_bytes(self.bytes.take()?) {
                time if !time.is_nan() && INSTANTS.contains(&(time as i64)) => {
                    json::write_text(self.out, &format_instant(time as i64))
                }
                _ => self.out.extend_from_slice(b"null"),
            },
            tag::MAP => self.map()?,
            _ => {
                self.out.push(b'[');
                for _ in 0..self.bytes.length()? {
                    self.value()?;
                    self.out.push(b',');
                }
                json::close(self.out, b']');
            }
        }
        self.objects.push(start..self.out.len());
        Some(())
    }

    /// A key that is not text is named by its JSON.
    fn map(&mut self) -> Option<()> {
        self.out.push(b'{');
        for _ in 0..self.bytes.length()? / 2 {
            let (start, objects) = (self.out.len(), self.objects.len());
            self.value()?;
            if self.out[start] != b'"' {
                let key = self.out.split_off(start);
                json::write_text(self.out, &String::from_utf8_lossy(&key));
                let quoted = start..self.out.len();
                self.objects[objects..].fill(quoted);
            }
            self.out.push(b':');
            self.value()?;
            self.out.push(b',');
        }
        json::close(self.out, b'}');
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_state_is_refused() {
        let state = |value: &[u8]| {
            [&[MARK][..], &SPELLED_OUT.to_le_bytes(), &[0; 4], value, &END_OF_FIELDS.to_le_bytes()].concat()
        };
        let nested = |depth| [[tag::ARRAY, 1, 0, 0, 0].repeat(depth), vec![tag::NULL]].concat();
        let whole = state(&nested(MAX_DEPTH));
        assert!(open(&whole).is_some());
        assert!((0..whole.len()).all(|length| open(&whole[..length]).is_none()));
        for value in [&nested(100_000)[..], &[tag::AGAIN, 0, 0, 0, 0], &[tag::BIG_INT, 0, 0, 0, 0], &[99]] {
            assert_eq!(open(&state(value)), None);
        }
        assert_eq!(open(&[MARK, 7, 0, tag::NULL, 0xff, 0xff]), None);
    }
}
