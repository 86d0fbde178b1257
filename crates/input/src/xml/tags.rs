//! Finds markup without checking it.

use memchr::memmem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TagKind {
    Start,
    End,
    Empty,
    /// A comment, a CDATA section, an instruction or a declaration.
    Other,
}

pub(super) struct Tag<'a> {
    pub kind: TagKind,
    pub name: &'a [u8],
    pub len: usize,
    pub has_attributes: bool,
}

impl<'a> Tag<'a> {
    /// Reads the markup that `bytes` starts with. `None` if it is incomplete.
    #[inline]
    pub fn at(bytes: &'a [u8]) -> Option<Self> {
        if matches!(bytes.get(1)?, b'!' | b'?') {
            return Some(Self {
                kind: TagKind::Other,
                name: b"",
                len: other_len(bytes)?,
                has_attributes: false,
            });
        }
        let start = 1 + usize::from(bytes[1] == b'/');
        let name_end =
            start + bytes[start..].iter().position(|byte| matches!(byte, 0..=b' ' | b'/' | b'>' | b'<'))?;
        let (mut quote, mut has_attributes) = (0, false);
        // A `<` cannot be part of a tag, so one that is cut short ends before the next.
        let last = name_end
            + bytes[name_end..].iter().position(|&byte| {
                if (byte == b'"' || byte == b'\'') && (quote == 0 || quote == byte) {
                    quote ^= byte;
                    has_attributes = true;
                }
                byte == b'<' || (byte == b'>' && quote == 0)
            })?;
        let kind = match bytes[last - 1] {
            _ if start == 2 => TagKind::End,
            b'/' => TagKind::Empty,
            _ => TagKind::Start,
        };
        Some(Self {
            kind,
            name: &bytes[start..name_end],
            len: last + usize::from(bytes[last] == b'>'),
            has_attributes,
        })
    }
}

pub(super) fn local(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| byte == b':').next().unwrap_or(name)
}

fn other_len(bytes: &[u8]) -> Option<usize> {
    let end: &[u8] = match bytes {
        [_, b'?', ..] => b"?>",
        [_, _, b'-', ..] => b"-->",
        [_, _, b'[', ..] => b"]]>",
        _ => {
            // A document type may have an internal subset, with markup of its own.
            let open = memchr::memchr2(b'[', b'>', bytes)?;
            let subset_end =
                if bytes[open] == b'[' { open + memchr::memchr(b']', &bytes[open..])? } else { open };
            return Some(subset_end + memchr::memchr(b'>', &bytes[subset_end..])? + 1);
        }
    };
    Some(2 + memmem::find(&bytes[2..], end)? + end.len())
}

/// Each complete piece of markup, with its offset.
pub(super) fn tags(bytes: &[u8]) -> impl Iterator<Item = (usize, Tag<'_>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'<', &bytes[at..])?;
        let tag = Tag::at(&bytes[start..])?;
        at = start + tag.len;
        Some((start, tag))
    })
}
