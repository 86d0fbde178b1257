//! Conditions are selectors. What other engines' models write for the same is respelt first.

use eventlets_expr::{Filter, quoted};
use eventlets_model::excerpt;

/// Without `${ }`, `#{ }`, or the `=` of FEEL.
pub(crate) fn unwrapped(text: &str) -> &str {
    let text = text.trim();
    let inner = ["${", "#{"].iter().find_map(|opening| text.strip_prefix(opening)?.strip_suffix('}'));
    inner.or(text.strip_prefix('=')).unwrap_or(text).trim()
}

const RESPELLINGS: [(&str, &str); 9] = [
    ("===", "="),
    ("!==", "<>"),
    ("!=", "<>"),
    ("!", " NOT "),
    (".equals(", " = ("),
    ("true()", "TRUE"),
    ("false()", "FALSE"),
    ("<=", "<="),
    (">=", ">="),
];

/// At the start of the text, and what follows it.
fn null_test(text: &str) -> Option<(String, &str)> {
    let operand = text.strip_prefix('!').unwrap_or(text).strip_prefix('=')?.trim_start_matches('=');
    let after = operand.trim_start().strip_prefix("null")?;
    let spelling = if text.starts_with('!') { " IS NOT NULL" } else { " IS NULL" };
    (!after.starts_with(|c: char| c.is_alphanumeric() || c == '_')).then(|| (spelling.to_owned(), after))
}

/// The same. A backslash escapes a quote or another backslash.
fn text_in_double_quotes(text: &str) -> Option<(String, &str)> {
    let (mut rest, mut inner) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match rest.next()? {
            '"' => return Some((quoted(&inner), rest.as_str())),
            '\\' if rest.as_str().starts_with(['"', '\\']) => inner.extend(rest.next()),
            other => inner.push(other),
        }
    }
}

fn as_selector(text: &str) -> String {
    let (mut rest, mut out) = (unwrapped(text), String::new());
    while let Some(first) = rest.chars().next() {
        let data_object = ["bpmn:getDataObject(", "getDataObject("]
            .iter()
            .find_map(|call| rest.strip_prefix(call)?.split_once(')'));
        if let Some((name, after)) = data_object {
            out += &format!("`{}`", name.trim().trim_matches(['\'', '"']));
            rest = after;
        } else if let Some((spelling, after)) = null_test(rest).or_else(|| text_in_double_quotes(rest)) {
            out += &spelling;
            rest = after;
        } else if let Some((inner, after)) =
            "'`".contains(first).then(|| rest[1..].split_once(first)).flatten()
        {
            out += &format!("{first}{inner}{first}");
            rest = after;
        } else if let Some((from, to)) = RESPELLINGS.iter().find(|(from, _)| rest.starts_with(from)) {
            out += to;
            rest = &rest[from.len()..];
        } else {
            out.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    out.trim().to_owned()
}

pub(crate) fn parse(text: &str) -> Result<Filter, String> {
    let wrong = |cause: &str| format!("cannot read the condition `{}`: {cause}", excerpt(text.trim()));
    match Filter::parse(&as_selector(text)) {
        Ok(filter) if filter.is_xpath() => Err(wrong("it must be a selector, and not a path into XML")),
        Ok(filter) if filter.text().is_empty() => Err(wrong("it is empty")),
        parsed => parsed.map_err(|error| wrong(&error.message)),
    }
}

pub(crate) fn type_is(name: &str) -> String {
    format!("type = {}", quoted(name))
}

/// Of selectors that are known to parse. Without any, nothing passes.
pub(crate) fn any_of<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Filter {
    let texts: std::collections::BTreeSet<_> =
        texts.into_iter().map(|text| text.as_ref().to_owned()).collect();
    let exprs = texts.iter().filter_map(|text| Filter::parse(text).ok()?.selector().cloned()).collect();
    // Nothing binds less tightly than OR.
    let text = if texts.is_empty() { "FALSE".to_owned() } else { Vec::from_iter(texts).join(" OR ") };
    Filter::compiled(text, eventlets_expr::Expr::Or(exprs))
}

#[cfg(test)]
mod tests {
    #[test]
    fn other_engines_spellings_become_selectors() {
        for (written, selector) in [
            ("${x!=null || y===null}", "x IS NOT NULL || y IS NULL"),
            (r#"t = "a\\b\"c\d""#, r#"t = 'a\b"c\d'"#),
            ("${!approved}", "NOT approved"),
            (r#"= name = "O'Hara!" "#, "name = 'O''Hara!'"),
            ("not(bpmn:getDataObject('a b'))", "not(`a b`)"),
            ("destination.equals(location)", "destination = (location)"),
            ("#{a != null && b === nullish}", "a  IS NOT NULL && b = nullish"),
        ] {
            assert_eq!(super::parse(written).unwrap().text(), selector);
        }
    }
}
