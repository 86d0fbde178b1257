//! Events from XML: as fields for selectors and scripts, and as a tree for XPath.
//!
//! The reader is our own because it fills both views in one pass without allocating; general
//! parsers alone take longer per event than a whole JSON run. It reads no DTD and expands no
//! entity beyond the predefined ones, so a record cannot reach a file or grow.

mod fields;
mod reader;
mod text;
mod tree;

pub use reader::{Options, decode};
pub(crate) use tree::TreeNode;
pub use tree::{NodeId, NodeKind, Tree};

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
    use crate::{Block, Typing, Value};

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
    fn no_prefix_of_a_record_panics() {
        let xml = "<é:e é='é&lt;' b = \"2\"><!--é--><?é é?><a><![CDATA[é]]>&#xe9;</a ></é:e>";
        assert!(fields(xml).is_ok());
        for (end, _) in xml.char_indices() {
            assert!(fields(&xml[..end]).is_err());
        }
    }
}
