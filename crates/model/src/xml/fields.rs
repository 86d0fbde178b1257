//! How an element's attributes, children and text become fields.

use std::collections::HashMap;

use super::reader::Scalars;
use crate::block::{Kind, Node};
use crate::{Draft, Malformed, Name, Number};

/// The field that holds the text of an element which also has attributes or children.
pub(super) const TEXT_FIELD: &str = "value";

/// Adds text as a number or as text. Blank text is absent.
#[inline(always)]
pub(super) fn push_scalar(
    draft: &mut Draft<'_>,
    scalars: Scalars<'_>,
    field: &str,
    text: &str,
) -> Result<(), Malformed> {
    let text = super::trim(text);
    if text.is_empty() {
        return Ok(());
    }
    let name = draft.name(field);
    let Scalars::Typed(typing) = scalars else {
        draft.text(name, text);
        return Ok(());
    };
    if !typing.is_empty() && typing.covers(field) {
        return typing.push(draft, name, field, text);
    }
    match Number::infer(text) {
        Some(number) => draft.number(name, number),
        None => draft.text(name, text),
    }
    Ok(())
}

/// Among the fields pushed since `mark`, turns those that share a name into one array.
#[inline]
pub(super) fn group_repeats(draft: &mut Draft<'_>, mark: usize) {
    let block = &*draft.block;
    let fields = &block.open[mark..];
    let same = |a: &Node, b: &Node| a.tag == b.tag && block.str(a.name) == block.str(b.name);
    let repeats = |(i, field): (usize, &Node)| fields[..i].iter().any(|other| same(field, other));
    if fields.len() > 64 || fields.iter().enumerate().any(repeats) {
        regroup(draft, mark);
    }
}

fn regroup(draft: &mut Draft<'_>, mark: usize) {
    let mut groups: Vec<Vec<Node>> = Vec::new();
    let mut by_name = HashMap::new();
    for field in draft.block.open.split_off(mark) {
        let index = *by_name.entry(draft.block.str(field.name)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(field);
    }
    for group in groups {
        let mark = draft.mark();
        draft.block.open.extend_from_slice(&group);
        if let [first, _, ..] = group[..] {
            draft.close(Name { tag: first.tag, span: first.name }, Kind::Array, mark);
        }
    }
}
