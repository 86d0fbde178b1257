//! Splits a selector into tokens.

use eventlets_model::Number;

use crate::SyntaxError;
use crate::expr::{Comparison, Constant, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symbol {
    And,
    Or,
    Not,
    Between,
    In,
    Like,
    Escape,
    Is,
    Null,
    Open,
    Close,
    Comma,
    Compare(Comparison),
    Operator(Operator),
}

#[derive(Clone, Debug)]
pub(super) enum Token {
    Symbol(Symbol),
    Constant(Constant),
    Name(Vec<String>),
    End,
}

pub(super) struct Lexeme<'a> {
    pub token: Token,
    pub offset: usize,
    pub text: &'a str,
}

const PUNCTUATION: [(&str, Symbol); 17] = [
    ("==", Symbol::Compare(Comparison::Equal)),
    ("!=", Symbol::Compare(Comparison::NotEqual)),
    ("<>", Symbol::Compare(Comparison::NotEqual)),
    ("<=", Symbol::Compare(Comparison::LessOrEqual)),
    (">=", Symbol::Compare(Comparison::GreaterOrEqual)),
    ("=", Symbol::Compare(Comparison::Equal)),
    ("<", Symbol::Compare(Comparison::Less)),
    (">", Symbol::Compare(Comparison::Greater)),
    ("&&", Symbol::And),
    ("||", Symbol::Or),
    ("+", Symbol::Operator(Operator::Add)),
    ("-", Symbol::Operator(Operator::Subtract)),
    ("*", Symbol::Operator(Operator::Multiply)),
    ("/", Symbol::Operator(Operator::Divide)),
    ("(", Symbol::Open),
    (")", Symbol::Close),
    (",", Symbol::Comma),
];

pub(super) fn tokenize(source: &str) -> Result<Vec<Lexeme<'_>>, SyntaxError> {
    let mut lexer = Lexer { source, at: 0 };
    let mut lexemes = Vec::new();
    loop {
        lexer.take_while(char::is_whitespace);
        let offset = lexer.at;
        let token = lexer.token()?;
        let is_end = matches!(token, Token::End);
        lexemes.push(Lexeme { token, offset, text: &source[offset..lexer.at] });
        if is_end {
            return Ok(lexemes);
        }
    }
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn token(&mut self) -> Result<Token, SyntaxError> {
        let rest = self.rest();
        let Some(first) = rest.chars().next() else { return Ok(Token::End) };
        if let Some((text, symbol)) = PUNCTUATION.iter().find(|(text, _)| rest.starts_with(text)) {
            self.at += text.len();
            return Ok(Token::Symbol(*symbol));
        }
        let hint = match first {
            '\'' => return Ok(Token::Constant(Constant::Text(self.quoted('\'')?))),
            _ if matches!(rest.as_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) => {
                return self.number();
            }
            _ if first == '`' || is_name_part(first) => return self.name(),
            '"' | '\u{2018}' | '\u{2019}' | '\u{201c}' => {
                "; text goes in 'single quotes', a name in `back quotes`"
            }
            '!' => "; write NOT",
            _ => "; a name with special characters goes in `back quotes`",
        };
        Err(SyntaxError::new(self.at, format!("unexpected {first:?}{hint}")))
    }

    /// Reads from an opening quote. A doubled quote stands for one.
    fn quoted(&mut self, quote: char) -> Result<String, SyntaxError> {
        let start = self.at;
        let mut text = String::new();
        loop {
            self.at += 1;
            text += self.take_while(|character| character != quote);
            if self.rest().is_empty() {
                return Err(SyntaxError::new(
                    start,
                    format!("this {quote} is not closed; within quotes, write it twice"),
                ));
            }
            self.at += 1;
            if !self.rest().starts_with(quote) {
                return Ok(text);
            }
            text.push(quote);
        }
    }

    fn name(&mut self) -> Result<Token, SyntaxError> {
        let start = self.at;
        let mut steps = Vec::new();
        loop {
            let step = if self.rest().starts_with('`') {
                self.quoted('`')?
            } else {
                self.take_while(is_name_part).into()
            };
            if step.is_empty() {
                return Err(SyntaxError::new(self.at, "expected a name"));
            }
            steps.push(step);
            if !self.rest().starts_with('.') {
                return Ok(keyword(&self.source[start..self.at]).unwrap_or(Token::Name(steps)));
            }
            self.at += 1;
        }
    }

    /// Reads a Java literal: decimal, `0x` or octal integers with `L`, floats with `F` or `D`.
    fn number(&mut self) -> Result<Token, SyntaxError> {
        let start = self.at;
        let invalid = || SyntaxError::new(start, "this is not a number; if it is text, put it in 'quotes'");
        let is_digit = |character: char| character.is_ascii_digit();
        if matches!(self.rest().as_bytes(), [b'0', b'x' | b'X', ..]) {
            self.at += 2;
            let int =
                u64::from_str_radix(self.take_while(|c| c.is_ascii_hexdigit()), 16).map_err(|_| invalid())?;
            self.suffix(['l', 'L']);
            return Ok(Token::Constant(Constant::Int(int as i64)));
        }
        let whole = self.take_while(is_digit);
        if self.rest().starts_with('.') {
            self.at += 1;
            self.take_while(is_digit);
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.rest().as_bytes()
        {
            self.at += 2;
            self.take_while(is_digit);
        }
        let text = &self.source[start..self.at];
        if self.suffix(['f', 'F', 'd', 'D']) || text != whole {
            return Ok(Token::Constant(Constant::Float(text.parse().map_err(|_| invalid())?)));
        }
        self.suffix(['l', 'L']);
        Ok(Token::Constant(match Number::parse(text) {
            _ if text.starts_with('0') => Constant::Int(i64::from_str_radix(text, 8).map_err(|_| invalid())?),
            Some(Number::Int(int)) => Constant::Int(int),
            _ => Constant::BigInt(text.to_owned()),
        }))
    }

    /// Takes one of the letters unless a word goes on after it, as in `5LIKE`.
    fn suffix<const N: usize>(&mut self, letters: [char; N]) -> bool {
        let found = self.rest().strip_prefix(letters).is_some_and(|after| !after.starts_with(is_name_part));
        self.at += usize::from(found);
        found
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let len = rest.find(|character| !test(character)).unwrap_or(rest.len());
        self.at += len;
        &rest[..len]
    }
}

/// Java's identifier characters: letters, digits, combining marks, `_` and currency signs.
fn is_name_part(character: char) -> bool {
    character.is_alphanumeric()
        || matches!(character, '_' | '$' | '¢'..='¥' | '\u{300}'..='\u{36f}' | '₠'..='₿')
}

fn keyword(word: &str) -> Option<Token> {
    Some(Token::Symbol(match word.to_ascii_uppercase().as_str() {
        "TRUE" => return Some(Token::Constant(Constant::Bool(true))),
        "FALSE" => return Some(Token::Constant(Constant::Bool(false))),
        "AND" => Symbol::And,
        "OR" => Symbol::Or,
        "NOT" => Symbol::Not,
        "BETWEEN" => Symbol::Between,
        "IN" => Symbol::In,
        "LIKE" => Symbol::Like,
        "ESCAPE" => Symbol::Escape,
        "IS" => Symbol::Is,
        "NULL" => Symbol::Null,
        _ => return None,
    }))
}
