//! Reads EPL. What Esper has and this lacks is refused here by its name, where that can be told.

mod call;
mod expression;
mod lexer;
mod pattern;
mod recognize;
mod statement;
mod stream;
pub(crate) mod tree;

use std::borrow::Cow;

use eventlets_expr::{Constant, MAX_NESTING, SyntaxError};
use eventlets_model::time::{DAY, duration_from_f64};
use eventlets_model::{Millis, excerpt};

use crate::Parsed;
use lexer::{Kind, Token};
use tree::{Item, Name, Query, Select, Statement};

/// Words that end an expression or a stream, and so need back quotes to be names.
const RESERVED: [&str; 33] = [
    "select",
    "from",
    "where",
    "group",
    "having",
    "output",
    "order",
    "limit",
    "as",
    "and",
    "or",
    "not",
    "in",
    "is",
    "like",
    "regexp",
    "between",
    "when",
    "then",
    "else",
    "on",
    "join",
    "inner",
    "left",
    "right",
    "full",
    "until",
    "while",
    "unidirectional",
    "match_recognize",
    "insert",
    "for",
    "case",
];

const UNITS: [(&[&str], f64); 7] = [
    (&["usec", "microsecond", "microseconds"], 0.001),
    (&["msec", "millisecond", "milliseconds"], 1.0),
    (&["sec", "second", "seconds"], 1000.0),
    (&["min", "minute", "minutes"], 60_000.0),
    (&["hour", "hours"], 3_600_000.0),
    (&["day", "days"], DAY as f64),
    (&["week", "weeks"], 7.0 * DAY as f64),
];

pub(crate) fn parse(source: &str) -> Parsed<Vec<Statement>> {
    let (mut parser, mut statements) = (Parser::new(source)?, Vec::new());
    while !parser.is_at_end() {
        if !parser.take(";") {
            statements.push(parser.statement()?);
            if !parser.is_at_end() && !parser.is(";") {
                return Err(parser.unexpected("the next clause, or `;`"));
            }
        }
    }
    Ok(statements)
}

/// A query within an eventlet: one `select`, or `pattern [...]` for `select * from` that.
pub(crate) fn parse_declared(source: &str) -> Parsed<Query> {
    let mut parser = Parser::new(source)?;
    parser.refuse(&[
        ("insert", "`insert into` in an eventlet's query"),
        ("context", "a context in an eventlet's query"),
    ])?;
    let select = match parser.is("pattern") {
        true => Select {
            items: vec![Item::Everything(0, None)],
            streams: parser.streams()?,
            from_text: parser.essence_since(0, false),
            ..Select::default()
        },
        false if parser.is("select") => parser.select()?,
        false => return Err(parser.unexpected("`select` or `pattern [`")),
    };
    parser.take(";");
    if parser.is_at_end() {
        Ok(Query { select, ..Query::default() })
    } else {
        Err(parser.unexpected("the end"))
    }
}

pub(crate) fn unsupported(at: usize, what: impl std::fmt::Display) -> SyntaxError {
    SyntaxError::new(at, format!("{what} is not supported"))
}

fn unit_of(word: &str) -> Option<f64> {
    UNITS
        .iter()
        .find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(word)))
        .map(|(_, millis)| *millis)
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn new(source: &'a str) -> Parsed<Self> {
        Ok(Self { tokens: lexer::tokens(source)?, next: 0, depth: 0 })
    }

    fn ahead(&self, by: usize) -> &Token<'a> {
        &self.tokens[(self.next + by).min(self.tokens.len() - 1)]
    }

    fn at(&self) -> usize {
        self.ahead(0).at
    }

    fn is_at_end(&self) -> bool {
        matches!(self.ahead(0).kind, Kind::End)
    }

    /// `wanted` is keywords and symbols with spaces between.
    fn is(&self, wanted: &str) -> bool {
        self.is_ahead(0, wanted)
    }

    fn is_ahead(&self, by: usize, wanted: &str) -> bool {
        // Nearly always the first letter tells.
        let first = |text: &str| text.bytes().next().map(|byte| byte.to_ascii_lowercase());
        first(self.ahead(by).text) == first(wanted)
            && (by..).zip(wanted.split(' ')).all(|(by, text)| self.ahead(by).text.eq_ignore_ascii_case(text))
    }

    fn take(&mut self, wanted: &str) -> bool {
        let is_there = self.is(wanted);
        self.next += if is_there { wanted.split(' ').count() } else { 0 };
        is_there
    }

    fn take_one<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(text, _)| self.take(text)).map(|(_, value)| value.clone())
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.unexpected(&format!("`{wanted}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> SyntaxError {
        let found = if self.is_at_end() {
            "the end".to_owned()
        } else {
            format!("`{}`", excerpt(self.ahead(0).text))
        };
        SyntaxError::new(self.at(), format!("expected {wanted}, but found {found}"))
    }

    /// Fails if one of these comes next.
    fn refuse(&self, features: &[(&str, &str)]) -> Parsed<()> {
        features
            .iter()
            .find(|(start, _)| self.is(start))
            .map_or(Ok(()), |(_, what)| Err(unsupported(self.at(), what)))
    }

    fn is_name(&self, by: usize) -> bool {
        matches!(self.ahead(by).kind, Kind::Word | Kind::Quoted(_))
    }

    fn is_free_name(&self) -> bool {
        self.is_name(0) && !RESERVED.iter().any(|word| self.is(word))
    }

    /// Any word, reserved or not.
    fn name(&mut self, what: &str) -> Parsed<Name> {
        let Token { kind, text, at } = self.ahead(0).clone();
        let text = match kind {
            Kind::Word => text.to_owned(),
            Kind::Quoted(name) if !name.is_empty() => name,
            _ => return Err(self.unexpected(what)),
        };
        self.next += 1;
        Ok(Name { at, text })
    }

    fn alias(&mut self) -> Parsed<Option<Name>> {
        if self.take("as") || self.is_free_name() { self.name("a name").map(Some) } else { Ok(None) }
    }

    fn literal(&self) -> Option<&Constant> {
        if let Kind::Literal(constant) = &self.ahead(0).kind { Some(constant) } else { None }
    }

    fn text_literal(&mut self) -> Parsed<String> {
        let Some(Constant::Text(text)) = self.literal().cloned() else {
            return Err(self.unexpected("text in quotes"));
        };
        self.next += 1;
        Ok(text)
    }

    fn count(&mut self) -> Parsed<u64> {
        let Some(&Constant::Int(count)) = self.literal() else {
            return Err(self.unexpected("a whole number"));
        };
        self.next += 1;
        Ok(count as u64)
    }

    /// In milliseconds.
    fn unit(&self, by: usize) -> Option<f64> {
        unit_of(self.ahead(by).text)
    }

    /// Like `1 minute 30 seconds`.
    fn period(&mut self) -> Parsed<Option<Millis>> {
        let (at, mut millis) = (self.at(), None);
        while let Some(number) =
            self.literal().and_then(|constant| constant.value().as_number()).map(|number| number.to_f64())
        {
            if ["month", "months", "year", "years"].iter().any(|unit| self.is_ahead(1, unit)) {
                return Err(unsupported(self.at(), "a period of months or years, whose length varies,"));
            }
            let Some(scale) = self.unit(1) else {
                if ["ms", "s", "m", "h", "secs", "mins"].iter().any(|unit| self.is_ahead(1, unit))
                    && self.is_ahead(2, ")")
                {
                    return Err(SyntaxError::new(
                        self.ahead(1).at,
                        "the units of EPL are msec, sec, min, hours, days and weeks",
                    ));
                }
                break;
            };
            millis = Some(millis.unwrap_or(0.0) + number * scale);
            self.next += 2;
        }
        millis
            .map(|millis| {
                duration_from_f64(millis.round())
                    .ok_or_else(|| SyntaxError::new(at, "the period is too long"))
            })
            .transpose()
    }

    fn list<T>(&mut self, separator: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Items in parentheses, which may be none.
    fn arguments<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let items = if self.is(")") { Vec::new() } else { self.list(",", item)? };
        self.expect(")").map(|()| items)
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(SyntaxError::too_deep(self.at())) } else { Ok(()) }
    }

    /// Whatever `parse` adds by `deepen` ends with it.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        let result = self.deepen().and_then(|()| parse(self));
        self.depth = depth;
        result
    }

    /// The tokens from `start` on, spaced as Esper names a column.
    fn text_since(&self, start: usize) -> String {
        spaced(
            self.tokens[start..self.next]
                .iter()
                .map(|token| (token.text.into(), matches!(token.kind, Kind::Symbol))),
        )
    }

    /// The same with one spelling of periods, windows, functions and keywords, so that an upgrade may respell them.
    fn essence_since(&self, start: usize, is_call: bool) -> String {
        let (mut rest, mut pieces) = (&self.tokens[start..self.next], Vec::<(Cow<'_, str>, bool)>::new());
        while let [token, after @ ..] = rest {
            let text = |index: usize| after.get(index).map_or("", |token| token.text);
            let number =
                if let Kind::Literal(constant) = &token.kind { constant.value().as_number() } else { None };
            let is_builtin = pieces.last().map_or(is_call, |(before, _)| before == "#")
                || !pieces.is_empty() && RESERVED.iter().any(|word| word.eq_ignore_ascii_case(token.text));
            let (piece, len) = match number.zip(unit_of(text(0))) {
                Some((number, millis)) => (format!("{} msec", number.to_f64() * millis).into(), 2),
                None if token.text == "." && text(1) == ":" => ("#".into(), 3),
                None if is_builtin => (token.text.to_lowercase().into(), 1),
                None => (token.text.into(), 1),
            };
            pieces.push((piece, matches!(token.kind, Kind::Symbol)));
            rest = &rest[len..];
        }
        spaced(pieces.into_iter())
    }
}

/// Takes pieces of text, each with whether it is a symbol.
fn spaced<'a>(pieces: impl Iterator<Item = (Cow<'a, str>, bool)>) -> String {
    let (mut text, mut needs_space) = (String::new(), false);
    for (piece, is_symbol) in pieces {
        text.extend((needs_space && !is_symbol).then_some(" ").into_iter().chain([&*piece]));
        needs_space = !is_symbol || matches!(&*piece, ")" | "]");
    }
    text
}
