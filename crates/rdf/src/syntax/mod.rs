//! Stream SPARQL, rewritten so that a parser of plain SPARQL reads it.
//!
//! `STREAM`, `REPEAT` and `SEQ` become calls of marked services, and what else they say is noted beside.

mod tokens;
mod window;

use std::ops::Range;

use eventlets_expr::SyntaxError;
use eventlets_model::excerpt;
use spargebra::algebra::GraphPattern;
use spargebra::term::NamedNodePattern;
use spargebra::{Query, SparqlParser};

pub(crate) use window::Extent;

use crate::vocabulary::{BASE, PREFIXES};

const MARK: &str = "urn:eventlets:mark:";
/// The parser puts an error as far ahead as the longest keyword that it tried, so that is left free after each token.
const GAP: &str = "                ";
const MAX_TOKENS: usize = 20_000;
const MAX_NESTING: usize = 100;
/// The parser reads the arguments of some functions several times over.
const MAX_NESTED_CALLS: usize = 10;
const MAX_REPEATS: usize = 1000;

pub(crate) enum Block {
    Stream(Extent),
    Repeat { times: usize, event: String, by: Vec<String> },
    Seq,
}

pub(crate) struct Syntax<'a> {
    text: &'a str,
    tokens: Vec<Range<usize>>,
    pub pattern: GraphPattern,
    pub row_type: Option<String>,
    pub partition: Vec<String>,
    pub consumes: bool,
    /// Each with its offset.
    blocks: Vec<(Block, usize)>,
}

struct Rewriter<'a> {
    syntax: Syntax<'a>,
    next: usize,
    plain: String,
    /// Where each piece of `plain` starts, and the token that it came from.
    origins: Vec<(usize, usize)>,
    /// For each open bracket: what closes it in `plain`, and whether it is that of a call.
    open: Vec<(&'static str, bool)>,
}

impl<'a> Syntax<'a> {
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let (tokens, (pattern, row_type, partition, consumes, blocks)) =
            (tokens::tokens(text), Default::default());
        if let Some(beyond) = tokens.get(MAX_TOKENS) {
            return Err(SyntaxError::at(
                beyond.clone(),
                format!("the query is longer than the limit of {MAX_TOKENS} words"),
            ));
        }
        let syntax = Self { text, tokens, pattern, row_type, partition, consumes, blocks };
        let mut rewriter =
            Rewriter { syntax, next: 0, plain: String::new(), origins: Vec::new(), open: Vec::new() };
        while rewriter.next < rewriter.syntax.tokens.len() {
            rewriter.step()?;
        }
        let with_prefixes = |parser| {
            PREFIXES.iter().try_fold(parser, |it: SparqlParser, (name, iri)| it.with_prefix(*name, *iri))
        };
        let parser = SparqlParser::new().with_base_iri(BASE).and_then(with_prefixes);
        match parser.map_err(|error| SyntaxError::new(0, error.to_string()))?.parse_query(&rewriter.plain) {
            Ok(Query::Select { pattern, .. }) => Ok(Self { pattern, ..rewriter.syntax }),
            Ok(_) => Err(rewriter
                .syntax
                .error(&["construct", "ask", "describe"], "only SELECT gives rows to publish")),
            Err(error) => Err(rewriter.explain(&error.to_string())),
        }
    }

    fn token(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |range| &self.text[range.clone()])
    }

    fn offset(&self, index: usize) -> usize {
        self.tokens.get(index).map_or(self.text.trim_end().len(), |range| range.start)
    }

    /// At the first token that ends in one of the words, as the algebra has no places.
    pub fn error(&self, words: &[&str], message: impl Into<String>) -> SyntaxError {
        let is_it = |token: &str| {
            let last = token.trim_end_matches('>').rsplit([':', '/', '#']).next().unwrap_or(token);
            words.iter().any(|word| last.eq_ignore_ascii_case(word))
        };
        let found = (0..self.tokens.len()).find(|&index| is_it(self.token(index)));
        SyntaxError::new(self.offset(found.unwrap_or(0)), message)
    }

    /// What a pattern stands for if it is one of ours, with its offset and what is in it.
    pub fn block<'p>(&self, pattern: &'p GraphPattern) -> Option<(&Block, usize, &'p GraphPattern)> {
        let GraphPattern::Service { name: NamedNodePattern::NamedNode(name), inner, .. } = pattern else {
            return None;
        };
        let (block, offset) = self.blocks.get(name.as_str().strip_prefix(MARK)?.parse::<usize>().ok()?)?;
        Some((block, *offset, inner))
    }
}

impl<'a> Rewriter<'a> {
    fn take(&mut self) -> &'a str {
        self.next += 1;
        self.syntax.token(self.next - 1)
    }

    fn take_if(&mut self, word: &str) -> bool {
        let is_there = self.syntax.token(self.next).eq_ignore_ascii_case(word);
        self.next += usize::from(is_there);
        is_there
    }

    fn variables(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        while self.syntax.token(self.next).starts_with(['?', '$']) {
            names.push(self.take()[1..].to_owned());
            self.take_if(",");
        }
        names
    }

    /// Tokens that touched still do, as `<=` and `1.5` are several each.
    fn write(&mut self, token: usize, text: &str) {
        let Syntax { tokens, .. } = &self.syntax;
        let touches = self
            .origins
            .last()
            .is_some_and(|&(_, last)| last + 1 == token && tokens[last].end == tokens[token].start);
        // The parser allows no space after `COALESCE`.
        let is_call = text == "(" && self.plain.ends_with(char::is_alphabetic);
        let is_apart = text.starts_with([')', '{', '}']) || self.plain.ends_with([')', '}']);
        self.plain += if is_call || touches && !is_apart { "" } else { GAP };
        self.origins.push((self.plain.len(), token));
        self.plain += text;
    }

    fn mark(&mut self, block: Block, token: usize) -> String {
        self.syntax.blocks.push((block, self.syntax.offset(token)));
        format!("SERVICE <{MARK}{}>", self.syntax.blocks.len() - 1)
    }

    fn step(&mut self) -> Result<(), SyntaxError> {
        let (at, token) = (self.next, self.take());
        let offset = self.syntax.offset(at);
        let refuse = |message: &str| Err(SyntaxError::new(offset, message));
        match token.to_lowercase().as_str() {
            "stream" => self.stream(at)?,
            "repeat" => {
                let times = self.take().parse().ok().filter(|times| (1..=MAX_REPEATS).contains(times));
                let (mut event, by) =
                    (self.variables(), if self.take_if("by") { self.variables() } else { Vec::new() });
                let (Some(times), Some(event), true, "{") =
                    (times, event.pop(), event.is_empty(), self.take())
                else {
                    return refuse(&format!(
                        "write REPEAT 10 ?event BY ?key {{ ... }}, with at most {MAX_REPEATS} times"
                    ));
                };
                let mark = self.mark(Block::Repeat { times, event, by }, at);
                self.write(at, &format!("{{ {mark} {{ "));
                self.open.push(("} }", false));
            }
            "seq" => {
                let mark = self.mark(Block::Seq, at);
                self.write(at, &format!("UNION {{ {mark} {{}} }} UNION "));
            }
            "graph"
                if self.syntax.token(at + 1).starts_with(['?', '$'])
                    || self.open.iter().any(|it| it.0 == "} } }") =>
            {
                return refuse(
                    "the knowledge base is one graph; leave GRAPH out, and write its triples outside STREAM",
                );
            }
            "graph" => self.next += 1,
            "service" => return refuse("a query cannot call a SERVICE; put its data in the knowledge base"),
            "register" if self.open.is_empty() => {
                self.take_if("query");
                let name = self.take();
                let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
                let name = quoted.map_or(name.to_owned(), |it| {
                    it.split("\\\\").map(|it| it.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\")
                });
                if name.is_empty() || !self.take_if("as") {
                    return refuse("write REGISTER Type AS SELECT ...");
                }
                self.syntax.row_type = Some(name);
            }
            "partition" if self.open.is_empty() => {
                self.syntax.partition = if self.take_if("by") { self.variables() } else { Vec::new() };
                if self.syntax.partition.is_empty() {
                    return refuse("write PARTITION BY ?key");
                }
            }
            "consume" if self.open.is_empty() => self.syntax.consumes = true,
            "{" | "(" | "[" => {
                let is_call = token == "("
                    && at > 0
                    && self.syntax.token(at - 1).ends_with(|c: char| c.is_alphanumeric() || c == '>');
                self.open
                    .push((if token == "{" { "}" } else { "" }, is_call && self.syntax.token(at - 1) != ">"));
                self.write(at, token);
            }
            "}" | ")" | "]" => {
                let closer =
                    self.open.pop().map(|it| it.0).filter(|closer| token == "}" && !closer.is_empty());
                self.write(at, closer.unwrap_or(token));
            }
            _ => self.write(at, token),
        }
        if self.open.len() > MAX_NESTING || self.open.iter().filter(|it| it.1).count() > MAX_NESTED_CALLS {
            return refuse(&format!(
                "the query nests deeper than the limits of {MAX_NESTING} brackets and {MAX_NESTED_CALLS} calls"
            ));
        }
        Ok(())
    }

    fn stream(&mut self, at: usize) -> Result<(), SyntaxError> {
        let (name, bracket) = (self.take(), self.next);
        let close = (bracket..self.syntax.tokens.len()).find(|&index| self.syntax.token(index) == "]");
        let (Some(close), "[") = (close, self.take()) else {
            return Err(SyntaxError::new(
                self.syntax.offset(bracket),
                "a stream needs a window: STREAM <Reading> [RANGE 5m] { ... }",
            ));
        };
        let [start, end] = [bracket, close].map(|index| self.syntax.offset(index));
        let extent = Extent::parse(&self.syntax.text[start + 1..end])
            .map_err(|cause| SyntaxError::new(start, cause))?;
        self.next = close + 1;
        if !self.take_if("{") {
            return Err(SyntaxError::new(
                self.syntax.offset(self.next),
                "a window is followed by its triples, in { }",
            ));
        }
        let mark = self.mark(Block::Stream(extent), at);
        self.write(at, &format!("{{ {mark} {{ GRAPH "));
        self.write(at + 1, &format!("{name} {{ "));
        self.open.push(("} } }", false));
        Ok(())
    }

    /// The parser says `error at 1:5: expected one of`, and lists sentences among the tokens.
    fn explain(&self, error: &str) -> SyntaxError {
        let position = || {
            let (line, column) = error.strip_prefix("error at ")?.split_once(": ")?.0.split_once(':')?;
            let before: usize =
                self.plain.split_inclusive('\n').take(line.parse::<usize>().ok()? - 1).map(str::len).sum();
            let within = self.plain[before..].char_indices().nth(column.parse::<usize>().ok()? - 1);
            Some(within.map_or(self.plain.len(), |(offset, _)| before + offset))
        };
        let Some(offset) = position() else { return SyntaxError::new(0, error) };
        let token_at =
            |offset| self.origins.iter().rfind(|origin| origin.0 <= offset).map_or(0, |origin| origin.1);
        let expected = error.split_once("expected ").unwrap_or_default().1.trim_start_matches("one of ");
        let is_sentence = |it: &&str| it.starts_with(char::is_uppercase) && it.contains(' ');
        let (token, before) = (token_at(offset), token_at(offset.saturating_sub(1)));
        let is_declared = |prefix: &str| {
            let declares = |at| {
                self.syntax.token(at).eq_ignore_ascii_case("prefix")
                    && self.syntax.token(at + 1) == format!("{prefix}:")
            };
            PREFIXES.iter().any(|known| known.0 == prefix) || (0..self.syntax.tokens.len()).any(declares)
        };
        let prefix = self.syntax.token(before).split_once(':').map(|it| it.0);
        let undeclared = prefix.filter(|it| !it.starts_with(['<', '"', '\'', '_']) && !is_declared(it));
        let (token, message) = match (undeclared, expected.split(", ").find(is_sentence)) {
            (Some(prefix), _) => (before, format!("the prefix `{}:` is not declared", excerpt(prefix))),
            (_, Some(sentence)) if sentence.contains("SELECT") => {
                let hint = if sentence.contains("unbound") {
                    "; with aggregates, it must be in GROUP BY"
                } else {
                    ""
                };
                return self.syntax.error(&["select"], format!("{sentence}{hint}"));
            }
            (_, Some(sentence)) => (before, sentence.to_owned()),
            _ if offset == self.plain.len() => (usize::MAX, "the query ends too early".to_owned()),
            _ => (
                token,
                format!("this is not SPARQL: `{}` was not expected", excerpt(self.syntax.token(token))),
            ),
        };
        SyntaxError::new(self.syntax.offset(token), message)
    }
}
