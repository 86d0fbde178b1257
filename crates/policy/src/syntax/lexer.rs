//! The words of a policy's situation.

use eventlets_expr::{Comparison, SyntaxError};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    /// With the unit that is joined to it.
    Number(String, String),
    Text(String),
    Comparison(Comparison),
    Open,
    Close,
    Comma,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
}

impl Token<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        self.kind == Kind::Word && self.text.to_lowercase() == keyword
    }

    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.offset, message)
    }

    /// For a message.
    pub fn quoted(&self) -> String {
        match self.kind {
            Kind::End => "the end of the text".to_owned(),
            Kind::Text(_) => eventlets_model::excerpt(self.text).into_owned(),
            _ => format!("'{}'", eventlets_model::excerpt(self.text)),
        }
    }
}

const COMPARISONS: [(&str, Comparison); 11] = [
    ("<=", Comparison::LessOrEqual),
    (">=", Comparison::GreaterOrEqual),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("==", Comparison::Equal),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
    ("≤", Comparison::LessOrEqual),
    ("≥", Comparison::GreaterOrEqual),
    ("≠", Comparison::NotEqual),
];
/// A word processor turns plain quotes into these.
const QUOTES: [&str; 2] = ["'‘’‚", "\"“”„"];

pub(crate) fn comparison(text: &str) -> Option<Comparison> {
    COMPARISONS.iter().find(|(sign, _)| *sign == text).map(|(_, comparison)| *comparison)
}

pub(super) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Where the next word starts.
pub(super) fn skip_blank(text: &str, mut offset: usize) -> usize {
    loop {
        let rest = text[offset..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        offset = text.len() - rest.len();
        if !["//", "#", "--"].iter().any(|mark| rest.starts_with(mark)) {
            return offset;
        }
        offset += rest.find('\n').unwrap_or(rest.len());
    }
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// The value, and the length with the quotes. A quote within is written twice.
fn quoted(text: &str, quotes: &str) -> Option<(String, usize)> {
    let (mut value, mut characters) = (String::new(), text.char_indices().skip(1).peekable());
    while let Some((at, c)) = characters.next().filter(|(_, c)| *c != '\n') {
        if quotes.contains(c) && characters.next_if(|(_, next)| *next == c).is_none() {
            return Some((value, at + c.len_utf8()));
        }
        value.push(c);
    }
    None
}

pub(super) fn token(text: &str, offset: usize) -> Result<Token<'_>, SyntaxError> {
    let offset = skip_blank(text, offset);
    let (rest, error) = (&text[offset..], |message: String| SyntaxError::new(offset, message));
    let Some(first) = rest.chars().next() else { return Ok(Token { kind: Kind::End, text: "", offset }) };
    let sign = usize::from(first == '-' || first == '+');
    let (kind, length) =
        if let Some((sign, comparison)) = COMPARISONS.iter().find(|(sign, _)| rest.starts_with(sign)) {
            (Kind::Comparison(*comparison), sign.len())
        } else if let Some(quotes) = QUOTES.iter().find(|quotes| quotes.contains(first)) {
            let (value, length) = quoted(rest, quotes)
                .ok_or_else(|| error("this quote is not closed on its line".to_owned()))?;
            (Kind::Text(value), length)
        } else if rest[sign..].trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) {
            let digits = sign + run(&rest[sign..], |c| c.is_ascii_digit() || c == '.');
            if rest[digits..]
                .strip_prefix(',')
                .is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()))
            {
                return Err(error("write a number without commas, such as 2.5 or 1000".to_owned()));
            }
            let length = digits + run(&rest[digits..], |c| c.is_alphanumeric() || "°/%℃℉".contains(c));
            (Kind::Number(rest[..digits].to_owned(), rest[digits..length].to_owned()), length)
        } else if first.is_alphabetic() || "_°%℃℉".contains(first) {
            (Kind::Word, first.len_utf8() + run(&rest[first.len_utf8()..], |c| is_in_word(c) || c == '/'))
        } else {
            match first {
                '(' => (Kind::Open, 1),
                ')' => (Kind::Close, 1),
                ',' => (Kind::Comma, 1),
                '&' | '|' => return Err(error("write AND or OR to join conditions".to_owned())),
                other => {
                    return Err(error(format!(
                        "a policy cannot have {other:?} here; put text in quotes, as in status = 'guest'"
                    )));
                }
            }
        };
    // A unit may have a slash, but two start a comment.
    let length = rest[..length].find("//").filter(|_| kind == Kind::Word).unwrap_or(length);
    Ok(Token { kind, text: &rest[..length], offset })
}
