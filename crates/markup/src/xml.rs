//! Reading and writing the XML of models and of SOAP.

use std::fmt::Write;

use eventlets_model::{Diagnostic, Place};
pub use roxmltree::{Document, Node as Element};

pub const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

const MAX_NESTING: usize = 256;

/// Where the name of the encoding is in the declaration.
fn encoding_in(text: &[u8]) -> Option<std::ops::Range<usize>> {
    let declaration = &text[..text.iter().position(|&byte| byte == b'>')?];
    let at =
        declaration.windows(8).position(|word| word == b"encoding").filter(|_| text.starts_with(b"<?xml"))?;
    let mut quotes = (at..declaration.len()).filter(|&index| b"\"'".contains(&declaration[index]));
    Some(quotes.next()? + 1..quotes.next()?)
}

/// By its byte-order mark, or else its declaration, which then says UTF-8.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let bytes = bytes.trim_ascii_start();
    let label = encoding_in(bytes).map_or(&b"utf-8"[..], |range| &bytes[range]);
    let unknown =
        || format!("its encoding `{}` is not known; save it as UTF-8", String::from_utf8_lossy(label));
    // A declaration that can be read bytewise is not in UTF-16, whatever it says.
    let declared = encoding_rs::Encoding::for_label(label).ok_or_else(unknown)?.output_encoding();
    let (text, used, has_errors) = declared.decode(bytes);
    if has_errors {
        return Err(format!("it is not {} text; save it as UTF-8, or declare its encoding", used.name()));
    }
    let mut text = text.trim_start().to_owned();
    encoding_in(text.as_bytes()).into_iter().for_each(|range| text.replace_range(range, "UTF-8"));
    Ok(text)
}

/// The first `>` outside quotes.
fn end_of_tag(text: &str) -> Option<usize> {
    let mut quote = None;
    text.find(|c: char| {
        quote = if quote == Some(c) { None } else { quote.or("\"'".contains(c).then_some(c)) };
        quote.is_none() && c == '>'
    })
}

/// Where elements nest deeper than the limit. What reads a document may recurse.
fn too_deep(text: &str) -> Option<usize> {
    let (mut depth, mut rest) = (0_usize, text);
    loop {
        rest = &rest[rest.find('<')?..];
        let skipped = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        if let Some((start, end)) = skipped.into_iter().find(|(start, _)| rest.starts_with(start)) {
            rest = rest[start.len()..].split_once(end)?.1;
            continue;
        }
        let end = end_of_tag(rest)?;
        match rest.starts_with("</") {
            true => depth = depth.saturating_sub(1),
            false => depth += usize::from(!rest[..end].ends_with('/')),
        }
        if depth > MAX_NESTING {
            return Some(text.len() - rest.len());
        }
        rest = &rest[end..];
    }
}

pub fn parse<'a>(path: &str, text: &'a str) -> Result<Document<'a>, Diagnostic> {
    if let Some(offset) = too_deep(text) {
        let message = format!("its elements nest deeper than the limit of {MAX_NESTING} levels");
        return Err(Diagnostic::at(Place::in_source(path, text, offset), message));
    }
    Document::parse(text).map_err(|error| {
        let is_at_end =
            matches!(error, roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode);
        let (line, column) = (error.pos().row as usize, error.pos().col as usize);
        let line_text = text.lines().nth(line.saturating_sub(1)).map(str::to_owned);
        let place = if is_at_end {
            Place::in_source(path, text, text.trim_end().len())
        } else {
            Place { file: path.to_owned(), line, column, line_text }
        };
        let cause = match error {
            roxmltree::Error::DtdDetected => "it has a DOCTYPE, which is not read; take that out".to_owned(),
            other => other.to_string().replace(&format!(" at {line}:{column}"), ""),
        };
        Diagnostic::at(place, format!("this is not well-formed XML: {cause}"))
    })
}

/// By their names without a namespace.
pub fn children<'a, 'i>(parent: Element<'a, 'i>, name: &str) -> impl Iterator<Item = Element<'a, 'i>> {
    parent.children().filter(move |child| child.is_element() && child.tag_name().name() == name)
}

pub fn child<'a, 'i>(parent: Element<'a, 'i>, name: &str) -> Option<Element<'a, 'i>> {
    children(parent, name).next()
}

pub fn text_of(element: Element<'_, '_>) -> String {
    element.children().filter(Element::is_text).filter_map(|child| child.text()).collect()
}

/// An empty one is absent.
pub fn attribute<'a>(element: Element<'a, '_>, name: &str) -> Option<&'a str> {
    let found = element.attributes().find(|it| it.namespace().is_none() && it.name() == name);
    found.map(|it| it.value().trim()).filter(|value| !value.is_empty())
}

/// Modellers break labels into lines.
pub fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The nearest text that can be an id.
pub fn as_name(text: &str) -> String {
    let is_allowed = |c: char| {
        c.is_ascii_alphanumeric()
            || "_-".contains(c)
            || ('À'..='ſ').contains(&c) && c.is_alphabetic() && !"ĲĳĿŀŉſ".contains(c)
    };
    let name: String =
        on_one_line(text).chars().take(100).map(|c| if is_allowed(c) { c } else { '_' }).collect();
    if name.starts_with(|c: char| c.is_alphabetic() || c == '_') { name } else { format!("_{name}") }
}

pub fn escaped(text: &str) -> String {
    let mut out = String::new();
    for character in text.chars() {
        match character {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '"' => out += "&quot;",
            '\n' | '\r' | '\t' => _ = write!(out, "&#{};", u32::from(character)),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => out.push(char::REPLACEMENT_CHARACTER),
            _ => out.push(character),
        }
    }
    out
}

/// An element as text that means the same in any document.
pub fn copy(element: Element<'_, '_>) -> String {
    let source = &element.document().input_text()[element.range()];
    let name_end = source.find(|c: char| c.is_whitespace() || "/>".contains(c)).unwrap_or(source.len());
    let mut out = source[..name_end].to_owned();
    for namespace in element.namespaces().filter(|it| it.name() != Some("xml")) {
        let prefix = namespace.name().map(|name| format!(":{name}")).unwrap_or_default();
        let _ = write!(out, " xmlns{prefix}=\"{}\"", escaped(namespace.uri()));
    }
    for attribute in element.attributes() {
        let _ = write!(out, " {}", &element.document().input_text()[attribute.range()]);
    }
    let end = end_of_tag(source).unwrap_or(0);
    out + if source[..end].ends_with('/') { "/>" } else { &source[end..] }
}

/// An element to write.
#[derive(Clone, Default)]
#[must_use]
pub struct Tag {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Tag>,
    text: String,
}

impl Tag {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Well-formed XML, which is written as it is.
    pub fn verbatim(xml: &str) -> Self {
        Self::default().text(xml)
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn with_some(self, name: &str, value: Option<impl ToString>) -> Self {
        value.into_iter().fold(self, |tag, value| tag.with(name, value))
    }

    pub fn holding(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn text(self, text: impl ToString) -> Self {
        Self { text: text.to_string(), ..self }
    }

    /// How many elements it is, with all in it.
    pub fn size(&self) -> usize {
        1 + self.children.iter().map(Self::size).sum::<usize>()
    }

    pub fn depth(&self) -> usize {
        1 + self.children.iter().map(Self::depth).max().unwrap_or(0)
    }

    pub fn write(&self, depth: usize, out: &mut String) {
        let (indent, name) = ("  ".repeat(depth), &self.name);
        if name.is_empty() {
            return out.extend([&indent, &self.text, "\n"]);
        }
        let _ = write!(out, "{indent}<{name}");
        self.attributes.iter().for_each(|(name, value)| _ = write!(out, " {name}=\"{}\"", escaped(value)));
        let _ = match (self.children.is_empty(), self.text.is_empty()) {
            (true, true) => writeln!(out, "/>"),
            (true, false) => writeln!(out, ">{}</{name}>", escaped(&self.text)),
            _ => {
                out.push_str(">\n");
                self.children.iter().for_each(|child| child.write(depth + 1, out));
                writeln!(out, "{indent}</{name}>")
            }
        };
    }

    pub fn document(&self) -> String {
        let mut out = DECLARATION.to_owned();
        self.write(0, &mut out);
        out
    }
}
