//! What processes and drawn patterns share of BPMN.

use eventlets_model::{did_you_mean, excerpt};

use crate::xml::{self, Element};

pub const BPMN: &str = "http://www.omg.org/spec/BPMN/20100524/MODEL";
/// The namespace of our extension elements.
pub const OURS: &str = "urn:eventlets:bpmn";

/// One of ours: its name, the elements that it can extend, and its attributes.
pub type Extension = (&'static str, &'static [&'static str], &'static [&'static str]);

pub fn is_bpmn(element: &Element<'_, '_>) -> bool {
    element.tag_name().namespace() == Some(BPMN)
}

pub fn extension<'a, 'i>(element: Element<'a, 'i>, name: &str) -> Option<Element<'a, 'i>> {
    let mut all = xml::children(element, "extensionElements").flat_map(|list| list.children());
    all.find(|child| child.has_tag_name((OURS, name)))
}

/// Whether it is a `process` that stands for an event pattern.
pub fn is_pattern(element: &Element<'_, '_>) -> bool {
    let is_sign =
        |it: Element<'_, '_>| ["pattern", "input"].iter().any(|name| it.has_tag_name((OURS, *name)));
    element.has_tag_name((BPMN, "process")) && element.descendants().any(is_sign)
}

/// What to call an element in a message.
pub fn title(tag: &str, id: &str, name: &str) -> String {
    let spaced =
        tag.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()));
    let words = String::from_iter(spaced);
    match (name, id) {
        ("", "") => format!("a {words}"),
        ("", id) => format!("the {words} {}", excerpt(id)),
        (name, id) => format!("the {words} '{}' ({})", excerpt(name), excerpt(id)),
    }
}

/// What is wrong with one of our extensions, said of its owner.
pub fn faults(element: Element<'_, '_>, owner: Element<'_, '_>, all: &[Extension]) -> Vec<String> {
    let name = element.tag_name().name();
    let Some((_, owners, known)) = all.iter().find(|(known, ..)| *known == name) else {
        let hint = did_you_mean(name, all.iter().map(|(known, ..)| *known));
        return vec![format!("has the extension `{name}`, which is not known{hint}")];
    };
    let misplaced = (!owners.contains(&owner.tag_name().name())).then(|| {
        format!("has the extension `{name}`, which belongs in the extensionElements of a {}", owners[0])
    });
    let unknown =
        element.attributes().filter(|it| it.namespace().is_none() && !known.contains(&it.name())).map(|it| {
            let hint = did_you_mean(it.name(), known.iter().copied());
            format!("has `{}` in its extension `{name}`, which is not known{hint}", it.name())
        });
    misplaced.into_iter().chain(unknown).collect()
}
