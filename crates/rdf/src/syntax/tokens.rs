//! As much of SPARQL's tokens as it takes to find our keywords.

use std::ops::Range;

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || !c.is_ascii() && !c.is_whitespace()
}

/// To just after the closing quotes.
fn string_length(text: &str) -> usize {
    let triple = ["\"\"\"", "'''"].into_iter().find(|quotes| text.starts_with(quotes));
    let quotes = triple.unwrap_or(&text[..1]);
    let mut characters = text.char_indices().skip(quotes.len());
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if text[at..].starts_with(quotes) {
            return at + quotes.len();
        }
    }
    text.len()
}

fn word_length(text: &str) -> usize {
    let (mut characters, mut has_prefix) = (text.char_indices().peekable(), text.starts_with(':'));
    characters.next();
    while let Some((at, character)) = characters.next() {
        match character {
            ':' => has_prefix = true,
            '\\' if has_prefix => _ = characters.next(),
            '.' if has_prefix && characters.peek().is_some_and(|&(_, next)| is_name_part(next)) => {}
            _ if is_name_part(character) || "-%".contains(character) => {}
            _ => return at,
        }
    }
    text.len()
}

/// Without comments.
pub(super) fn tokens(text: &str) -> Vec<Range<usize>> {
    let (mut all, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let length = match first {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => string_length(rest),
            '<' => match rest[1..].find(|c: char| c <= ' ' || "<>\"{}|^`".contains(c)) {
                Some(end) if rest[1 + end..].starts_with('>') => end + 2,
                _ => 1,
            },
            '?' | '$' => 1 + rest[1..].find(|c| !is_name_part(c)).unwrap_or(rest.len() - 1),
            _ if is_name_part(first) || ":@".contains(first) => word_length(rest),
            _ => first.len_utf8(),
        };
        all.extend((first != '#' && !first.is_whitespace()).then_some(at..at + length));
        at += length;
    }
    all
}
