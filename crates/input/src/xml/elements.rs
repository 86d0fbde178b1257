//! Cuts the elements that are events out of a document.

use memchr::memmem::Finder;

use super::tags::{Tag, TagKind, local};
use crate::frame::{Found, Framer};

pub(super) enum Pick {
    /// Those within this many others, unless they hold only text.
    AtDepth(usize),
    Named(String),
}

/// Within an event only tags of its own name are followed, so that a mistake in it stays in it.
pub(super) struct Elements {
    pick: Pick,
    depth: usize,
    /// The white space before the next element, if that is first on its line.
    indent: Option<usize>,
    /// Of the last event that had an end tag.
    name: Finder<'static>,
    event_depth: Option<usize>,
    /// Within an event: how far it has been scanned, and how many elements of its name are open.
    scan: Option<(usize, usize)>,
}

impl Elements {
    pub fn new(pick: Pick) -> Self {
        Self { pick, depth: 0, indent: Some(0), name: Finder::new(b""), event_depth: None, scan: None }
    }

    /// Most events are named like the last, and that name next occurs in their end tag, with no
    /// comment or CDATA before it.
    #[inline]
    fn like_the_last(&self, bytes: &[u8]) -> Option<Found> {
        let name = self.name.needle();
        let body =
            bytes.strip_prefix(b"<")?.strip_prefix(name).filter(|_| self.event_depth == Some(self.depth))?;
        let is_structured = match body {
            [b'>', rest @ ..] => matches!(rest.trim_ascii_start(), [b'<', next, ..] if *next != b'/'),
            [b' ', next, ..] => next.is_ascii_alphabetic(),
            _ => false,
        };
        let at = self.name.find(body).filter(|&at| is_structured && body[..at].ends_with(b"</"))?;
        let len = 1 + name.len() + at + name.len() + 1;
        match (memchr::memchr3(b'!', b'?', b'\n', &body[..at]), &bytes[len - 1..]) {
            (None, [b'>', b'\n', ..]) => Some(Found::Line(len + 1)),
            (None, [b'>', ..]) => Some(Found::Record(len)),
            (Some(from), [b'>', ..]) if memchr::memchr2(b'!', b'?', &body[from..at]).is_none() => {
                Some(Found::Record(len))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn between_events(&mut self, bytes: &[u8]) -> Found {
        if bytes[0] != b'<' {
            let spaces = bytes.iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            if spaces > 0 {
                self.indent = indent_after(&bytes[..spaces]).or(self.indent.map(|indent| indent + spaces));
                return Found::Gap(spaces);
            }
            return match (memchr::memchr2(b'<', b'\n', bytes), &self.pick) {
                (None, _) => Found::Incomplete,
                (Some(len), Pick::AtDepth(depth)) if self.depth == *depth || self.depth == 0 => {
                    Found::Broken(len, "invalid XML: there is text between the events")
                }
                (Some(len), _) => Found::Gap(len),
            };
        }
        let Some(tag) = Tag::at(bytes) else { return Found::Incomplete };
        let is_event = match (&self.pick, tag.kind) {
            (_, TagKind::End | TagKind::Other) => false,
            (Pick::Named(name), _) => tag.name == name.as_bytes() || local(tag.name) == name.as_bytes(),
            (Pick::AtDepth(depth), _) if self.depth != *depth => false,
            (Pick::AtDepth(depth), _) if *depth == 0 || tag.has_attributes => true,
            (_, TagKind::Empty) => false,
            _ => match bytes[tag.len..]
                .iter()
                .position(|&byte| byte == b'<')
                .and_then(|at| bytes.get(tag.len + at + 1))
            {
                Some(after_bracket) => *after_bracket != b'/',
                None => return Found::Incomplete,
            },
        };
        match tag.kind {
            TagKind::Empty if is_event => return Found::Record(tag.len),
            TagKind::Start if is_event => return self.begin_event(bytes, &tag),
            TagKind::Start => self.depth += 1,
            TagKind::End if self.depth == 0 => {
                return Found::Broken(tag.len, "invalid XML: this end tag closes nothing");
            }
            TagKind::End => self.depth -= 1,
            TagKind::Empty | TagKind::Other => {}
        }
        Found::Gap(tag.len)
    }

    fn begin_event(&mut self, bytes: &[u8], tag: &Tag<'_>) -> Found {
        self.event_depth = Some(self.depth);
        if self.name.needle() != tag.name {
            self.name = Finder::new(tag.name).into_owned();
        }
        self.within_event(bytes, tag.len, 1)
    }

    fn within_event(&mut self, bytes: &[u8], mut at: usize, mut open: usize) -> Found {
        while let Some(start) = memchr::memchr(b'<', &bytes[at..]).map(|len| at + len) {
            let Some(tag) = Tag::at(&bytes[start..]) else {
                self.scan = Some((start, open));
                return Found::Incomplete;
            };
            let is_outdented =
                || self.indent.zip(indent_after(&bytes[..start])).is_some_and(|(own, next)| next <= own);
            match tag.kind {
                _ if tag.name != self.name.needle() => {}
                TagKind::End if open == 1 => return Found::Record(start + tag.len),
                TagKind::End => open -= 1,
                _ if is_outdented() => return Found::Record(start),
                TagKind::Start => open += 1,
                _ => {}
            }
            at = start + tag.len;
        }
        self.scan = Some((bytes.len(), open));
        Found::Incomplete
    }
}

/// If `before` ends in a line end and then only white space, how much.
fn indent_after(before: &[u8]) -> Option<usize> {
    let indent = before.iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    before[..before.len() - indent].ends_with(b"\n").then_some(indent)
}

impl Framer for Elements {
    fn find(&mut self, bytes: &[u8], at_end: bool) -> Found {
        let found = match self.scan.take() {
            Some((at, open)) => self.within_event(bytes, at, open),
            None => self.like_the_last(bytes).unwrap_or_else(|| self.between_events(bytes)),
        };
        match found {
            Found::Incomplete if at_end => return Found::Record(bytes.len()),
            Found::Incomplete => {}
            Found::Gap(_) if bytes[0] != b'<' => {}
            Found::Line(_) => self.indent = Some(0),
            Found::Gap(len) | Found::Record(len) | Found::Broken(len, _) => {
                self.indent = indent_after(&bytes[..len]);
            }
        }
        found
    }

    fn shed(&mut self, bytes: &[u8]) -> usize {
        let (at, open) = self.scan.unwrap_or((0, 0));
        // Where one piece of markup is itself too long, scanning goes on within it.
        let dropped = if at == 0 { bytes.len() } else { at };
        self.scan = (open > 0).then_some((0, open));
        dropped
    }

    fn unfinished(&self) -> Option<&'static str> {
        (self.depth > 0).then_some("the file ends before its document is closed; it may be cut short")
    }
}
