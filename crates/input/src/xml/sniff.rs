//! Works out which elements of an XML input are the events.

use std::collections::HashSet;

use encoding_rs::Encoding;
use eventlets_model::time::is_time_name;
use eventlets_model::xml::{self, NodeKind};
use eventlets_model::{Block, Typing, did_you_mean};

use super::elements::{Elements, Pick};
use super::tags::{TagKind, local, tags};
use crate::frame::{Framer, Lines, sample_lines};

type Namespaces = Vec<(String, String)>;

/// An element of the sample, down to a few levels.
#[derive(Default)]
struct Element<'a> {
    name: &'a [u8],
    start_tag: &'a [u8],
    has_attributes: bool,
    is_closed: bool,
    children: Vec<Element<'a>>,
}

impl<'a> Element<'a> {
    fn outline(sample: &'a [u8]) -> Vec<Self> {
        let mut open = vec![Self::default()];
        let close = |open: &mut Vec<Self>, is_closed: bool| {
            if let (Some(element), Some(parent)) = (open.pop(), open.last_mut()) {
                parent.children.push(Self { is_closed, ..element });
            }
        };
        for (at, tag) in tags(sample) {
            if matches!(tag.kind, TagKind::Start | TagKind::Empty) {
                if open.len() > 64 {
                    break;
                }
                let (name, start_tag) = (local(tag.name), &sample[at..at + tag.len]);
                open.push(Self { name, start_tag, has_attributes: tag.has_attributes, ..Self::default() });
            }
            if matches!(tag.kind, TagKind::End | TagKind::Empty) && open.len() > 1 {
                close(&mut open, true);
            }
        }
        while open.len() > 1 {
            close(&mut open, false);
        }
        open.remove(0).children
    }

    fn is_structured(&self) -> bool {
        self.has_attributes || !self.children.is_empty()
    }

    fn records(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| child.is_structured())
    }

    fn texts(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| !child.is_structured() && child.is_closed)
    }

    fn has_repeats(&self) -> bool {
        let mut names = HashSet::new();
        self.records().any(|child| !names.insert(child.name))
    }

    /// Whether it is called like `events` and holds an `event`.
    fn is_plural(&self) -> bool {
        self.records()
            .any(|child| self.name.strip_suffix(b"s").is_some_and(|one| one.eq_ignore_ascii_case(child.name)))
    }

    fn has_time(&self) -> bool {
        let is_time = |name: &[u8]| is_time_name(&String::from_utf8_lossy(local(name)));
        let attributes = self
            .start_tag
            .split(|byte| byte.is_ascii_whitespace())
            .filter_map(|word| word.split(|&b| b == b'=').next());
        attributes.skip(1).chain(self.texts().map(|child| child.name)).any(is_time)
    }

    /// Whether it holds the events rather than being one.
    fn is_container(&self) -> bool {
        match self.records().next() {
            _ if self.is_plural() || self.records().any(Self::has_time) && !self.has_time() => true,
            _ if self.has_time() || self.name.eq_ignore_ascii_case(b"event") => false,
            None => !self.is_structured() || (self.children.is_empty() && self.name.ends_with(b"s")),
            Some(_) => self.texts().next().is_none() || self.has_repeats(),
        }
    }

    /// The one child that holds the events, as in `<export><events><event>`.
    fn inner_container(&self) -> Option<&Self> {
        let holds_list =
            |child: &&Self| child.is_plural() || (child.has_repeats() && child.texts().next().is_none());
        let is_wrapper = !self.is_plural()
            && !self.has_repeats()
            && !self.has_time()
            && !self.records().any(Self::has_time);
        self.records().filter(|_| is_wrapper).find(holds_list)
    }
}

/// Returns the framer, and the namespaces declared around the events. `None` if it takes more input.
pub(crate) fn sniff(
    sample: &[u8],
    is_whole: bool,
    event_name: Option<&str>,
    notes: &mut Vec<String>,
) -> Option<(Box<dyn Framer>, Namespaces)> {
    let top = Element::outline(sample);
    let is_telling = |root: &Element<'_>| root.is_closed || root.records().any(|child| child.is_closed);
    let Some(root) = top.first().filter(|root| is_whole || is_telling(root)) else {
        return is_whole.then(|| (Box::new(Elements::new(Pick::AtDepth(0))) as _, Vec::new()));
    };
    let is_alone = top.len() == 1 || root.is_plural();
    let mut around = vec![root];
    let pick = match event_name {
        Some(name) if name.as_bytes() != root.name => {
            let names: Vec<_> =
                tags(sample).map(|(_, tag)| String::from_utf8_lossy(local(tag.name))).collect();
            if !names.iter().any(|other| other.as_bytes() == local(name.as_bytes())) {
                let hint = did_you_mean(name, names.iter().take(1000).map(|name| &**name));
                notes.push(format!("its start has no element <{name}> (--xml-event){hint}"));
            }
            Pick::Named(name.to_owned())
        }
        _ if is_one_a_line(sample, is_whole, event_name.is_some()) => {
            return Some((Box::new(Lines), Vec::new()));
        }
        None if is_alone && (root.is_container() || root.inner_container().is_some()) => {
            around = std::iter::successors(Some(root), |element| element.inner_container()).collect();
            explain_choice(&around, notes);
            match around[around.len() - 1].records().next() {
                Some(first) if around.len() > 1 => {
                    Pick::Named(String::from_utf8_lossy(first.name).into_owned())
                }
                _ => Pick::AtDepth(1),
            }
        }
        _ => return Some((Box::new(Elements::new(Pick::AtDepth(0))), Vec::new())),
    };
    Some((
        Box::new(Elements::new(pick)),
        around.iter().flat_map(|element| declarations(element.start_tag)).collect(),
    ))
}

fn is_one_a_line(sample: &[u8], is_whole: bool, is_root_the_event: bool) -> bool {
    let outlines: Vec<_> =
        sample_lines(sample, is_whole).map(Element::outline).filter(|line| !line.is_empty()).collect();
    let is_whole_element = |line: &Vec<Element<'_>>| matches!(&line[..], [only] if only.is_closed);
    let mostly_whole = 2 * outlines.iter().filter(|line| is_whole_element(line)).count() >= outlines.len();
    match &outlines[..] {
        [only] if is_whole_element(only) => {
            let is_flat = only[0].texts().next().is_some()
                && !only[0].is_plural()
                && !only[0].records().any(Element::has_time);
            is_root_the_event || is_flat || !(only[0].is_container() || only[0].inner_container().is_some())
        }
        [first, second, ..] => mostly_whole && (is_whole_element(first) || first[0].name == second[0].name),
        _ => false,
    }
}

fn explain_choice(around: &[&Element<'_>], notes: &mut Vec<String>) {
    let name = |element: &Element<'_>| String::from_utf8_lossy(element.name).into_owned();
    let Some(container) = around.last() else { return };
    let hint = "--xml-event NAME says which elements are the events";
    if let Some(first) = container.records().next().filter(|_| around.len() > 1) {
        notes.push(format!("the events are taken to be the <{}> elements; {hint}", name(first)));
    } else if let Some(text) = container.texts().next() {
        notes.push(format!(
            "<{}> and any other child of <{}> that holds only text is skipped; {hint}",
            name(text),
            name(container)
        ));
    }
}

fn declarations(start_tag: &[u8]) -> Namespaces {
    let empty_element = format!("{}/>", String::from_utf8_lossy(start_tag).trim_end_matches(['>', '/']));
    let mut block = Block::default();
    let _ = xml::decode(
        &empty_element,
        &Typing::default(),
        &xml::Options { tree: true, ..Default::default() },
        &mut block,
    );
    let Some(tree) = block.last().and_then(|event| event.tree()) else { return Vec::new() };
    let declarations = tree.within(0).filter(|&node| tree.kind(node) == NodeKind::Namespace);
    declarations.map(|node| (tree.name(node).to_owned(), tree.string_value(node).into_owned())).collect()
}

/// The encoding in an XML declaration that could be read as ASCII, and so is not UTF-16.
pub(crate) fn declared_encoding(sample: &[u8]) -> Option<&'static Encoding> {
    let (_, tag) = tags(sample).next().filter(|_| sample.starts_with(b"<?xml"))?;
    let after = &sample[memchr::memmem::find(&sample[..tag.len], b"encoding")?..tag.len];
    Encoding::for_label_no_replacement(after.split(|byte| matches!(byte, b'"' | b'\'')).nth(1)?)
        .map(Encoding::output_encoding)
}
