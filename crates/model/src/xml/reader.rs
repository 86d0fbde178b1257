//! Reads one XML element into a draft.

use std::borrow::Cow;
use std::collections::HashSet;

use super::fields::{TEXT_FIELD, group_repeats, push_scalar};
use super::text::{normalize_line_ends, unescape};
use super::{NodeKind, Options, TreeNode, local_name, trim};
use crate::block::{Kind, Span};
use crate::{Block, Draft, MAX_DEPTH, Malformed, Typing, excerpt, json};

/// How text becomes a field.
#[derive(Clone, Copy)]
pub(super) enum Scalars<'a> {
    Typed(&'a Typing),
    AllText,
}

/// Appends the element `raw` to `block` as an event.
pub(super) fn read(
    raw: &str,
    scalars: Scalars<'_>,
    options: &Options,
    block: &mut Block,
) -> Result<(), Malformed> {
    let mut reader = Reader { raw, at: 0, draft: Draft::new(block, raw), scalars, options };
    let root = reader.node(NodeKind::Root, "", "", 0);
    reader.skip_misc()?;
    if !reader.rest().starts_with(b"<") {
        return Err(reader.invalid("an event must be an element"));
    }
    reader.element(root, 1)?;
    reader.end_node(root);
    reader.skip_misc()?;
    if reader.at < raw.len() {
        return Err(reader.invalid("something comes after the event's element"));
    }
    reader.draft.finish();
    Ok(())
}

const ENDS_NAME: u8 = 1;
const ENDS_PLAIN_TEXT: u8 = 2;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        if !byte.is_ascii_alphanumeric() && !matches!(byte, b'_' | b'-' | b'.') {
            classes[byte as usize] |= ENDS_NAME;
        }
        if matches!(byte, b'<' | b'&' | b'\r') {
            classes[byte as usize] |= ENDS_PLAIN_TEXT;
        }
        byte += 1;
    }
    classes
};

#[derive(Clone, Copy)]
struct QName<'a> {
    whole: &'a str,
    local: &'a str,
}

struct Reader<'a> {
    raw: &'a str,
    at: usize,
    draft: Draft<'a>,
    scalars: Scalars<'a>,
    options: &'a Options,
}

impl<'a> Reader<'a> {
    /// Reads from an element's `<` to its end. The event's own element leaves its fields ungathered.
    fn element(&mut self, parent: u32, depth: usize) -> Result<(), Malformed> {
        if depth > MAX_DEPTH {
            return Err(json::too_deep(self.at));
        }
        self.at += 1;
        let name = self.name()?;
        let node = self.node(NodeKind::Element, name.whole, "", parent);
        let mark = self.draft.mark();
        if depth == 1 {
            self.inherit_namespaces(node);
        }
        let has_content = self.eat(b">") || self.attributes(node)?;
        let text = if has_content { self.content(name.whole, node, depth)? } else { Cow::Borrowed("") };
        self.end_node(node);

        if depth > 1 && self.draft.mark() == mark {
            return push_scalar(&mut self.draft, self.scalars, name.local, &text);
        }
        push_scalar(&mut self.draft, self.scalars, TEXT_FIELD, &text)?;
        group_repeats(&mut self.draft, mark);
        if depth > 1 {
            let name = self.draft.name(name.local);
            self.draft.close(name, Kind::Object, mark);
        } else if let Some(field) = &self.options.element_field {
            let field = self.draft.name(field);
            self.draft.text(field, name.local);
        }
        Ok(())
    }

    /// Reads to the end of a start tag, and says whether content follows.
    fn attributes(&mut self, element: u32) -> Result<bool, Malformed> {
        let mut seen = Seen::default();
        loop {
            let spaced = self.skip_space();
            if self.eat(b">") {
                return Ok(true);
            }
            if self.eat(b"/>") {
                return Ok(false);
            }
            if !spaced {
                return Err(self.invalid("the tag is not closed by >"));
            }
            let name = self.name()?;
            if !seen.insert(name.whole) {
                return Err(self.invalid(&format!("the attribute {} is given twice", excerpt(name.whole))));
            }
            let value = self.attribute_value()?;
            if name.whole == "xmlns" || name.whole.starts_with("xmlns:") {
                self.node(NodeKind::Namespace, name.whole.get(6..).unwrap_or(""), &value, element);
            } else {
                self.node(NodeKind::Attribute, name.whole, &value, element);
                push_scalar(&mut self.draft, self.scalars, name.local, &value)?;
            }
        }
    }

    #[inline]
    fn attribute_value(&mut self) -> Result<Cow<'a, str>, Malformed> {
        self.skip_space();
        let has_equals = self.eat(b"=");
        self.skip_space();
        let (true, [quote @ (b'"' | b'\''), rest @ ..]) = (has_equals, self.rest()) else {
            return Err(self.invalid("an attribute needs = and a value in quotes"));
        };
        let mut is_plain = true;
        let len = rest.iter().position(|byte| {
            is_plain &= *byte != b'&' && *byte >= b' ';
            byte == quote || *byte == b'<'
        });
        let Some(len) = len.filter(|&len| rest[len] == *quote) else {
            return Err(self.invalid("the quotes around an attribute's value are not closed"));
        };
        let start = self.at + 1;
        self.at = start + len + 1;
        let value = &self.raw[start..start + len];
        if is_plain { Ok(Cow::Borrowed(value)) } else { unescape(value, start, true).map(Cow::Owned) }
    }

    /// Reads to past the end tag, and returns the text directly within the element.
    #[inline(always)]
    fn content(&mut self, name: &str, node: u32, depth: usize) -> Result<Cow<'a, str>, Malformed> {
        let mut own_text = Cow::Borrowed("");
        loop {
            let text = self.character_data()?;
            if !text.is_empty() {
                self.node(NodeKind::Text, "", &text, node);
                if trim(&own_text).is_empty() {
                    own_text = text;
                } else {
                    own_text.to_mut().push_str(&text);
                }
            }
            match self.rest() {
                [_, b'/', ..] => return self.end_tag(name).map(|()| own_text),
                [_, b'!' | b'?', ..] => self.comment_or_instruction(Some(node))?,
                [_, _, ..] => self.element(node, depth + 1)?,
                _ => return Err(self.invalid(&format!("<{}> is not closed", excerpt(name)))),
            }
        }
    }

    #[inline(always)]
    fn end_tag(&mut self, open: &str) -> Result<(), Malformed> {
        self.at += 2;
        let rest = self.rest();
        if rest.get(open.len()) == Some(&b'>') && rest.iter().zip(open.as_bytes()).all(|(a, b)| a == b) {
            self.at += open.len() + 1;
            return Ok(());
        }
        let closed = self.name()?.whole;
        self.skip_space();
        if closed != open {
            return Err(self.invalid(&format!("</{}> closes <{}>", excerpt(closed), excerpt(open))));
        }
        if self.eat(b">") { Ok(()) } else { Err(self.invalid("the tag is not closed by >")) }
    }

    /// Reads text and CDATA sections up to other markup or the end.
    #[inline(always)]
    fn character_data(&mut self) -> Result<Cow<'a, str>, Malformed> {
        let start = self.at;
        self.skip_until(ENDS_PLAIN_TEXT);
        if matches!(self.rest(), [b'<', next, ..] if *next != b'!') {
            return Ok(Cow::Borrowed(&self.raw[start..self.at]));
        }
        self.at = start;
        self.escaped_data().map(Cow::Owned)
    }

    fn escaped_data(&mut self) -> Result<String, Malformed> {
        let mut text = String::new();
        loop {
            let end = memchr::memchr(b'<', self.rest()).map_or(self.raw.len(), |len| self.at + len);
            text += &unescape(&self.raw[self.at..end], self.at, false)?;
            self.at = end;
            if !self.eat(b"<![CDATA[") {
                return Ok(text);
            }
            text += &normalize_line_ends(self.take_through("]]>")?);
        }
    }

    fn comment_or_instruction(&mut self, parent: Option<u32>) -> Result<(), Malformed> {
        let (kind, name, value) = if self.eat(b"<!--") {
            (NodeKind::Comment, "", self.take_through("-->")?)
        } else if self.eat(b"<?") {
            (NodeKind::Instruction, self.name()?.whole, self.take_through("?>")?.trim_ascii_start())
        } else {
            return Err(self.invalid("a declaration such as <!DOCTYPE> cannot be part of an event"));
        };
        if let Some(parent) = parent {
            self.node(kind, name, value, parent);
        }
        Ok(())
    }

    #[inline]
    fn skip_misc(&mut self) -> Result<(), Malformed> {
        self.skip_space();
        while matches!(self.rest(), [b'<', b'!' | b'?', ..]) {
            self.comment_or_instruction(None)?;
            self.skip_space();
        }
        Ok(())
    }

    #[inline(always)]
    fn name(&mut self) -> Result<QName<'a>, Malformed> {
        let start = self.at;
        self.skip_until(ENDS_NAME);
        let prefixed = self.eat(b":");
        if prefixed {
            self.skip_until(ENDS_NAME);
        }
        let whole = &self.raw[start..self.at];
        if matches!(whole.as_bytes(), [] | [b'0'..=b'9' | b'-' | b'.' | b':', ..]) {
            return Err(self.invalid("a name is missing; a lone < must be written &lt;"));
        }
        Ok(QName { whole, local: if prefixed { local_name(whole) } else { whole } })
    }

    fn inherit_namespaces(&mut self, element: u32) {
        for (prefix, uri) in &self.options.namespaces {
            self.node(NodeKind::Namespace, prefix, uri, element);
        }
    }

    /// Adds a node without members to the tree, if one is wanted, and returns its id.
    #[inline(always)]
    fn node(&mut self, kind: NodeKind, name: &str, value: &str, parent: u32) -> u32 {
        if !self.options.tree {
            return 0;
        }
        let id = (self.draft.block.tree.len() - self.draft.tree_start) as u32;
        let mut store = |text: &str| if text.is_empty() { Span::default() } else { self.draft.store(text) };
        let (name, value) = (store(name), store(value));
        self.draft.block.tree.push(TreeNode { kind, name, value, parent, end: id + 1 });
        id
    }

    #[inline(always)]
    fn end_node(&mut self, node: u32) {
        let tree = &mut self.draft.block.tree[self.draft.tree_start..];
        let end = tree.len() as u32;
        if let Some(node) = tree.get_mut(node as usize) {
            node.end = end;
        }
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.raw.as_bytes()[self.at..]
    }

    #[inline(always)]
    fn eat(&mut self, token: &[u8]) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    #[inline(always)]
    fn skip_until(&mut self, class: u8) {
        self.at += self.rest().iter().take_while(|byte| CLASSES[usize::from(**byte)] & class == 0).count();
    }

    #[inline(always)]
    fn skip_space(&mut self) -> bool {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        self.at += count;
        count > 0
    }

    fn take_through(&mut self, end: &str) -> Result<&'a str, Malformed> {
        let rest = &self.raw[self.at..];
        let len = rest.find(end).ok_or_else(|| self.invalid(&format!("{end} is missing")))?;
        self.at += len + end.len();
        Ok(&rest[..len])
    }

    #[cold]
    fn invalid(&self, cause: &str) -> Malformed {
        Malformed::at(self.at, format!("invalid XML: {cause}"))
    }
}

/// The attribute names of one tag. Most tags have few, which need no allocation.
#[derive(Default)]
struct Seen<'a> {
    few: [&'a str; 8],
    count: usize,
    more: Option<HashSet<&'a str>>,
}

impl<'a> Seen<'a> {
    #[inline]
    fn insert(&mut self, name: &'a str) -> bool {
        if self.few[..self.count].contains(&name) {
            return false;
        }
        if self.count == self.few.len() {
            return self.more.get_or_insert_default().insert(name);
        }
        self.few[self.count] = name;
        self.count += 1;
        true
    }
}
