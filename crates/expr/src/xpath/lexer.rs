//! Splits an XPath expression into tokens. Whether `*` or `div` is an operator is the parser's call.

use crate::SyntaxError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Symbol(&'static str),
    /// A name, with any prefix, or `prefix:*`.
    Name(&'a str),
    Literal(&'a str),
    Number(f64),
    End,
}

const SYMBOLS: [&str; 21] = [
    "//", "::", "..", "!=", "<=", ">=", "/", ".", "@", ",", "(", ")", "[", "]", "|", "+", "-", "*", "=", "<",
    ">",
];

/// Each token with its byte offset.
pub(super) fn tokenize(source: &str) -> Result<Vec<(Token<'_>, usize)>, SyntaxError> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while !rest.is_empty() {
        let offset = source.len() - rest.len();
        let (token, len) = token(rest).map_err(|message| SyntaxError::new(offset, message))?;
        tokens.push((token, offset));
        rest = rest[len..].trim_start();
    }
    tokens.push((Token::End, source.len()));
    Ok(tokens)
}

fn token(rest: &str) -> Result<(Token<'_>, usize), String> {
    match rest.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let len = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
            return Ok((Token::Number(rest[..len].parse().map_err(|_| "this is not a number")?), len));
        }
        [quote @ (b'\'' | b'"'), ..] => {
            let len = rest[1..].find(char::from(*quote)).ok_or("this quote is not closed")?;
            return Ok((Token::Literal(&rest[1..=len]), len + 2));
        }
        [b'=', b'=', ..] => return Err("XPath compares with a single =".into()),
        [b'$', ..] => return Err("a filter or key has no variables".into()),
        _ => {}
    }
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let mut len = name_len(rest);
    if len == 0 {
        return Err(format!("unexpected {:?} in XPath", rest.chars().next().unwrap_or_default()));
    }
    if let Some(local) = rest[len..].strip_prefix(':') {
        let local_len = if local.starts_with('*') { 1 } else { name_len(local) };
        len += if local_len > 0 { 1 + local_len } else { 0 };
    }
    Ok((Token::Name(&rest[..len]), len))
}

fn name_len(text: &str) -> usize {
    let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.') || (c > '\u{a0}');
    text.find(|character| !is_part(character)).unwrap_or(text.len())
}
