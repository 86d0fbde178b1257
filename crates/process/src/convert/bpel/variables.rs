//! The variables of a process are the children of `$data`. BPEL can add a child only through XSLT.

use super::{Exporter, xpath};
use crate::xml::{Tag, as_name};

pub(super) const MERGE: &str = include_str!("merge.xsl");

pub(super) fn copy(from: Tag, to: Tag) -> Tag {
    Tag::new("copy").holding([from, to])
}

pub(super) fn assign(copies: impl IntoIterator<Item = Tag>) -> Tag {
    Tag::new("assign").holding(copies)
}

pub(super) fn to_variable(name: &str) -> Tag {
    Tag::new("to").with("variable", name)
}

/// Takes the children of what is at `source` as variables, or all of it as the one with that name.
pub(super) fn merge(source: &str, name: Option<&str>) -> Tag {
    let name = xpath::literal(&name.map(as_name).unwrap_or_default());
    let merged = format!("bpel:doXslTransform('merge.xsl', $data, 'more', ${source}, 'name', {name})");
    assign([copy(Tag::new("from").text(merged), to_variable("data"))])
}

impl Exporter<'_> {
    /// The variable for what comes in at a node.
    pub(super) fn inbox(&mut self, node: usize) -> String {
        self.variables.insert((format!("message{node}"), "tns:data".to_owned()));
        format!("message{node}")
    }

    pub(super) fn declarations(&self) -> Tag {
        let variable =
            |name: &str, kind, value: &str| Tag::new("variable").with("name", name).with(kind, value);
        let counter =
            |task| variable(&format!("round{task}"), "type", "xsd:int").holding([Tag::new("from").text(0)]);
        Tag::new("variables")
            .holding([
                variable("data", "element", "tns:data"),
                variable("interruption", "type", "xsd:string"),
            ])
            .holding(self.variables.iter().map(|(name, element)| variable(name, "element", element)))
            .holding(self.counters.iter().map(counter))
    }
}
