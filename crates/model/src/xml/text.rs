//! Character data: references and line ends.

use crate::{Malformed, excerpt};

/// Resolves references and normalises line ends; in an attribute, all white space becomes spaces.
/// `offset` is where `raw` starts in the record.
#[cold]
pub(super) fn unescape(raw: &str, offset: usize, is_attribute: bool) -> Result<String, Malformed> {
    let literal = |text: &str| {
        let text = normalize_line_ends(text);
        if is_attribute { text.replace(['\n', '\t'], " ") } else { text }
    };
    let mut out = String::with_capacity(raw.len());
    let mut rest = raw;
    while let Some((before, after)) = rest.split_once('&') {
        out += &literal(before);
        let at = offset + raw.len() - after.len() - 1;
        let (name, tail) = after
            .split_once(';')
            .filter(|(name, _)| !name.contains([' ', '&']))
            .ok_or_else(|| Malformed::at(at, "invalid XML: a lone & must be written &amp;"))?;
        out.push(reference(name).ok_or_else(|| {
            let name = excerpt(name);
            Malformed::at(at, format!("invalid XML: &{name}; is not a predefined entity or a character"))
        })?);
        rest = tail;
    }
    Ok(out + &literal(rest))
}

pub(super) fn normalize_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn reference(name: &str) -> Option<char> {
    let code = match name {
        "lt" => return Some('<'),
        "gt" => return Some('>'),
        "amp" => return Some('&'),
        "quot" => return Some('"'),
        "apos" => return Some('\''),
        _ => name.strip_prefix('#')?,
    };
    let code = code.strip_prefix('x').map_or_else(|| code.parse(), |hex| u32::from_str_radix(hex, 16));
    char::from_u32(code.ok()?).filter(|&character| character != '\0')
}
