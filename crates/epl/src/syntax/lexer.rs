//! Cuts EPL into tokens.

use eventlets_expr::{Constant, SyntaxError};
use eventlets_model::Number;

use crate::Parsed;

const SYMBOLS: [&str; 31] = [
    "->", "<=", ">=", "<>", "!=", "||", "=>", "=", "<", ">", "+", "-", "*", "/", "%", "(", ")", "[", "]",
    "{", "}", ",", ".", ":", ";", "#", "@", "?", "|", "&", "^",
];

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Word,
    /// A name in back quotes.
    Quoted(String),
    Literal(Constant),
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
}

/// The last is always [`Kind::End`].
pub(super) fn tokens(source: &str) -> Parsed<Vec<Token<'_>>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    loop {
        at = skip_blanks(source, at)?;
        let rest = &source[at..];
        let (kind, len) = token(rest).map_err(|message| SyntaxError::new(at, message))?;
        tokens.push(Token { kind, text: &rest[..len], at });
        if len == 0 {
            return Ok(tokens);
        }
        at += len;
    }
}

fn skip_blanks(source: &str, mut at: usize) -> Parsed<usize> {
    loop {
        let rest = source[at..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        at = source.len() - rest.len();
        at += match rest.as_bytes() {
            [b'/', b'/', ..] | [b'-', b'-'] | [b'-', b'-', b' ' | b'-' | b'\t' | b'\r' | b'\n', ..] => {
                rest.find('\n').unwrap_or(rest.len())
            }
            [b'/', b'*', ..] => {
                rest[2..].find("*/").ok_or_else(|| SyntaxError::new(at, "the comment is not closed"))? + 4
            }
            _ => return Ok(at),
        };
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

fn token(rest: &str) -> Result<(Kind, usize), String> {
    let Some(first) = rest.chars().next() else { return Ok((Kind::End, 0)) };
    match first {
        '\'' | '"' => quoted(rest, first).map(|(text, len)| (Kind::Literal(Constant::Text(text)), len)),
        '`' => quoted(rest, first).map(|(name, len)| (Kind::Quoted(name), len)),
        '0'..='9' => number(rest),
        '.' if rest[1..].starts_with(|c: char| c.is_ascii_digit()) => number(rest),
        _ if is_in_word(first) => Ok((Kind::Word, rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()))),
        _ if rest.starts_with("==") => Err("EPL compares with a single `=`".to_owned()),
        _ if rest.starts_with("&&") => Err("EPL has `and` for this".to_owned()),
        '‘' | '’' | '“' | '”' => Err("this is a typographic quote; write a plain one".to_owned()),
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => Ok((Kind::Symbol, symbol.len())),
            None => Err(format!("{first:?} has no meaning in EPL")),
        },
    }
}

/// An unknown escape keeps its backslash, so that `\d` reaches a regular expression.
fn quoted(rest: &str, quote: char) -> Result<(String, usize), String> {
    let (mut text, mut characters) = (String::new(), rest.char_indices().skip(1));
    while let Some((at, character)) = characters.next() {
        match character {
            _ if character == quote => return Ok((text, at + 1)),
            '\\' if quote != '`' => match characters.next().map(|(_, escaped)| escaped) {
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).map(|(_, digit)| digit).collect();
                    let code = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
                    text.push(code.ok_or("`\\u` takes the four hexadecimal digits of a character")?);
                }
                Some(escaped @ ('\\' | '\'' | '"')) => text.push(escaped),
                other => text.extend(['\\'].into_iter().chain(other)),
            },
            _ => text.push(character),
        }
    }
    Err("the quote is not closed".to_owned())
}

fn number(rest: &str) -> Result<(Kind, usize), String> {
    let digits_from =
        |from: usize| from + rest[from..].find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len() - from);
    let starts_digits = |at: usize| rest.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    if let Some(hex) = rest.strip_prefix("0x") {
        let len = hex.find(|c| !is_in_word(c)).unwrap_or(hex.len());
        let int = i64::from_str_radix(&hex[..len], 16)
            .map_err(|_| "this is not a hexadecimal number of 63 bits")?;
        return Ok((Kind::Literal(Constant::Int(int)), len + 2));
    }
    let mut len = digits_from(0);
    if rest[len..].starts_with('.') && starts_digits(len + 1) {
        len = digits_from(len + 1);
    }
    let sign = usize::from(rest[len..].starts_with(['e', 'E']) && rest[len + 1..].starts_with(['+', '-']));
    if rest[len..].starts_with(['e', 'E']) && starts_digits(len + 1 + sign) {
        len = digits_from(len + 1 + sign);
    }
    // A unit may follow at once, as in `5sec`. Only a lone letter is Java's mark of a type.
    let suffix = &rest[len..len + rest[len..].find(|c| !is_in_word(c)).unwrap_or(rest.len() - len)];
    let constant = match (Number::parse(&rest[..len]).ok_or("this is not a number")?, suffix) {
        (number, "d" | "D" | "f" | "F") => Constant::Float(number.to_f64()),
        (Number::Int(int), _) => Constant::Int(int),
        (Number::Float(float), _) => Constant::Float(float),
        (Number::Big(digits), _) => Constant::BigInt(digits.to_owned()),
    };
    Ok((Kind::Literal(constant), len + usize::from(matches!(suffix, "l" | "L" | "d" | "D" | "f" | "F"))))
}
