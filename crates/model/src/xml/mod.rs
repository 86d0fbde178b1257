//! Events from XML: as fields for selectors and scripts, and as a tree for XPath.
//!
//! The reader is our own because it fills both views in one pass without allocating; general
//! parsers alone take longer per event than a whole JSON run. It reads no DTD and expands no
//! entity beyond the predefined ones, so a record cannot reach a file or grow.

mod fields;
mod reader;
mod template;
mod text;
mod tree;

pub(crate) use template::Templates;
pub(crate) use tree::TreeNode;
pub use tree::{NodeId, NodeKind, Tree};

use crate::{Block, Malformed, Typing};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Also build the tree that XPath needs.
    pub tree: bool,
    /// The prefixes and URIs that the enclosing document declares.
    pub namespaces: Vec<(String, String)>,
    /// Give the event its element's name as this field.
    pub element_field: Option<String>,
}

/// Appends the element `raw` to `block` as an event.
pub fn decode(raw: &str, typing: &Typing, options: &Options, block: &mut Block) -> Result<(), Malformed> {
    let mut templates = block.templates.take().unwrap_or_else(Templates::new);
    let is_done = typing.is_empty() && templates.decode(raw, options, block);
    block.templates = Some(templates);
    if is_done { Ok(()) } else { reader::read(raw, reader::Scalars::Typed(typing), options, block) }
}

/// A name without its prefix.
#[inline]
pub fn local_name(qualified: &str) -> &str {
    qualified.bytes().position(|byte| byte == b':').map_or(qualified, |colon| &qualified[colon + 1..])
}

/// Strips what XML calls white space.
#[inline]
pub fn trim(text: &str) -> &str {
    text.trim_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Value};

    fn fields(raw: &str) -> Result<String, String> {
        let mut block = Block::default();
        let options = Options { tree: true, ..Options::default() };
        decode(raw, &Typing::default(), &options, &mut block).map_err(|error| error.reason)?;
        Ok(Value::Object(block.event(0).fields()).to_string())
    }

    #[test]
    fn attributes_and_children_become_fields() {
        for (xml, json) in [
            (
                "<e id='007' n=\"5\"><t> 1.5 </t><empty/><s>a b</s></e>",
                r#"{"id":"007","n":5,"t":1.5,"s":"a b"}"#,
            ),
            ("<e><t unit='C'>4</t><p><x>1</x></p></e>", r#"{"t":{"unit":"C","value":4},"p":{"x":1}}"#),
            ("<e a='0'><a>1</a><b>x</b><a><c>2</c></a></e>", r#"{"a":[0,1,{"c":2}],"b":"x"}"#),
            ("<n:e xmlns:n='u' xmlns='v' n:a='1'><n:b>2</n:b></n:e>", r#"{"a":1,"b":2}"#),
            ("<e><a>x &amp; &#233;<!-- c --><![CDATA[<y>]]></a><?pi?></e>", r#"{"a":"x & é<y>"}"#),
            ("<?xml version='1.0'?><e a='1\n2'>x\r\ny</e>", r#"{"a":"1 2","value":"x\ny"}"#),
        ] {
            assert_eq!(fields(xml).as_deref(), Ok(json), "{xml}");
        }
    }

    #[test]
    fn ill_formed_records_are_refused() {
        let deep = "<a>".repeat(1000);
        for (xml, cause) in [
            ("<e><a>1</b></e>", "</b> closes <a>"),
            ("<e><a>1</ab></e>", "</ab> closes <a>"),
            ("<e><a>1</a>", "<e> is not closed"),
            ("<e a=1/>", "quotes"),
            ("<e a='1' a='2'/>", "twice"),
            ("<e>&ext;</e>", "&ext;"),
            ("<e>a & b</e>", "&amp;"),
            ("<e>&#0;</e>", "&#0;"),
            ("<e/><e/>", "after"),
            ("text", "element"),
            ("<e><!DOCTYPE x></e>", "declaration"),
            (&deep, "128 levels"),
        ] {
            let reason = fields(xml).unwrap_err();
            assert!(reason.contains(cause), "{xml}: {reason}");
        }
    }

    #[test]
    fn templates_agree_with_the_reader() {
        let shapes = [
            "<e><a>@</a><b>@</b></e>",
            "<n:e xmlns:n='u' k='@' n:l=\"@\">\r\n  <a u='@'>@</a><a><c>@</c><d/></a><!--c-->\n</n:e>",
            "<e>@<a>@</a> <b><![CDATA[@]]></b></e>",
            "<e><a> @</a><b>@ </b>@</e>",
        ];
        let odd = ["", " ", " x", "x ", "&amp;", "<i>1</i>", "'", "\"", "<", "a\nb", "a\r"];
        let plain = ["1", "007", "-2.50", "+18446744073709551616.0", "é and a longer text", "a>b"];
        let describe = |event: Event<'_>| {
            let tree = event.tree().unwrap();
            let nodes = tree
                .within(0)
                .map(|n| (tree.kind(n), tree.name(n), tree.string_value(n), tree.parent(n), tree.within(n)));
            format!("{event:?} {:?} {}", nodes.collect::<Vec<_>>(), event.raw())
        };
        let mut rng = fastrand::Rng::with_seed(5);
        for round in 0..400 {
            let namespaces = vec![("p".to_owned(), "urn:p".to_owned()); round % 2];
            let options =
                Options { tree: true, namespaces, element_field: rng.bool().then(|| "type".to_owned()) };
            let (shape, mut quick) = (rng.choice(shapes).unwrap(), Block::default());
            for _ in 0..30 {
                let mut value =
                    || if rng.u8(..8) == 0 { rng.choice(odd) } else { rng.choice(plain) }.unwrap();
                let raw: String = shape
                    .chars()
                    .map(|c| if c == '@' { value().to_owned() } else { c.to_string() })
                    .collect();
                let (typing, mut general) = (Typing::default(), Block::default());
                let want = reader::read(&raw, reader::Scalars::Typed(&typing), &options, &mut general);
                assert_eq!(decode(&raw, &typing, &options, &mut quick), want, "{raw}");
                if want.is_ok() {
                    let copy = crate::OwnedEvent::from(quick.last().unwrap());
                    assert_eq!(describe(copy.event()), describe(general.event(0)));
                }
            }
        }
    }

    #[test]
    fn no_prefix_of_a_record_panics() {
        let xml = "<é:e é='é&lt;' b = \"2\"><!--é--><?é é?><a><![CDATA[é]]>&#xe9;</a ></é:e>";
        assert!(fields(xml).is_ok());
        for (end, _) in xml.char_indices() {
            assert!(fields(&xml[..end]).is_err());
        }
    }
}
