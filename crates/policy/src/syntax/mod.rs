//! Reads a file of policies. Its messages are for people who do not program.
//!
//! ```text
//! file       = { [ "POLICY" name ] "IF" conditions "THEN" actions }
//! conditions = condition | conditions ( "AND" | "OR" ) conditions | "(" conditions ")"
//! condition  = party [ [ "IS" ] [ "NOT" ] relationship [ parameter ] [ "OF" ] party ]
//! party      = ( concept [ alias ] | alias ) [ "WITH ATTRIBUTE" { attribute comparison value } ]
//! ```

mod actions;
mod conditions;
mod lexer;
mod parties;

use eventlets_expr::SyntaxError;
use eventlets_model::Place;

pub(crate) use lexer::comparison;
use lexer::{Kind, Token};

use crate::tree::{Edge, Party, Tree};
use crate::{Model, Source};

type Result<T> = std::result::Result<T, SyntaxError>;

const KEYWORDS: [&str; 10] = ["if", "then", "and", "or", "not", "is", "of", "with", "attribute", "policy"];
const MAX_TOKENS: usize = 5000;
const MAX_POLICIES: usize = 1000;

/// Whether it can name a concept or an alias.
pub(crate) fn is_free_word(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text.chars().all(lexer::is_in_word)
        && !KEYWORDS.contains(&text.to_lowercase().as_str())
}

/// For a message: which of the names was likely meant, or else what there is.
fn suggest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.collect();
    match eventlets_model::nearest(word, names.iter().copied()) {
        Some(near) => format!("; did you mean '{near}'?"),
        None if names.is_empty() => String::new(),
        None => format!(
            "; there {} {}",
            if names.len() == 1 { "is" } else { "are" },
            names[..names.len().min(12)].join(", ")
        ),
    }
}

/// Reads the situation of one policy.
struct Parser<'a> {
    model: &'a Model,
    source: &'a str,
    /// They end with THEN, or with the end of the text.
    tokens: Vec<Token<'a>>,
    next: usize,
    parties: Vec<Party>,
    edges: Vec<Edge>,
    standing_alone: Vec<usize>,
    doubts: &'a mut Vec<SyntaxError>,
}

impl<'a> Parser<'a> {
    fn ahead(&self, distance: usize) -> &Token<'a> {
        &self.tokens[(self.next + distance).min(self.tokens.len() - 1)]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.ahead(0).clone();
        self.next += 1;
        token
    }

    fn accept(&mut self, keyword: &str) -> bool {
        self.ahead(0).is(keyword).then(|| self.next += 1).is_some()
    }

    /// All that was written from this token to the last that was taken.
    fn since(&self, first: &Token<'_>) -> &'a str {
        &self.source[first.offset..self.tokens[self.next.min(self.tokens.len()) - 1].end()]
    }
}

/// Adds to `doubts` what is legal, but likely a slip.
pub(crate) fn parse(source: &Source, model: &Model, doubts: &mut Vec<SyntaxError>) -> Result<Vec<Tree>> {
    let (text, mut trees, mut offset) = (source.text.as_str(), Vec::<Tree>::new(), 0);
    loop {
        let start = lexer::token(text, offset)?;
        if start.kind == Kind::End {
            return if trees.is_empty() {
                Err(start.error("the file has no policy; one starts with IF"))
            } else {
                Ok(trees)
            };
        }
        let (name, opening) = heading(text, &start)?;
        if name.is_none() && trees.iter().any(|tree| tree.name == source.stem) || trees.len() >= MAX_POLICIES
        {
            return Err(start.error(format!("a further policy needs a name: put POLICY and one word before its IF. A file has at most {MAX_POLICIES}")));
        }
        let tokens = situation(text, &opening)?;
        let then = tokens[tokens.len() - 1].clone();
        let (parties, edges, standing_alone) = Default::default();
        let mut parser =
            Parser { model, source: text, tokens, next: 0, parties, edges, standing_alone, doubts };
        let root = parser.situation()?;
        let Parser { parties, edges, standing_alone, .. } = parser;
        let actions;
        (actions, offset) = actions::read(text, &then, model, doubts)?;
        let (name, place) =
            (name.unwrap_or_else(|| source.stem.clone()), Place::in_source(&source.path, text, start.offset));
        let mut tree = Tree {
            name,
            place,
            text: text[start.offset..offset].trim_end().to_owned(),
            parties,
            edges,
            root,
            actions,
        };
        tree.settle_negation(&standing_alone);
        trees.push(tree);
    }
}

/// The name if it has one, and the IF.
fn heading<'a>(text: &'a str, start: &Token<'a>) -> Result<(Option<String>, Token<'a>)> {
    let (mut name, mut opening) = (None, start.clone());
    if start.is("policy") {
        let named = lexer::token(text, start.end())?;
        name = Some(match &named.kind {
            Kind::Word if is_free_word(named.text) => named.text.to_owned(),
            Kind::Text(name) if !name.trim().is_empty() => name.trim().to_owned(),
            _ => return Err(named.error("after POLICY comes its name: one word, or several in quotes")),
        });
        opening = lexer::token(text, named.end() + usize::from(text[named.end()..].starts_with(':')))?;
    }
    match opening.is("if") {
        true => Ok((name, opening)),
        false => Err(opening.error(format!("a policy starts with IF, but here is {}", opening.quoted()))),
    }
}

fn situation<'a>(text: &'a str, opening: &Token<'a>) -> Result<Vec<Token<'a>>> {
    let mut tokens = vec![lexer::token(text, opening.end())?];
    while let Some(last) = tokens.last().filter(|last| !last.is("then") && last.kind != Kind::End) {
        if tokens.len() > MAX_TOKENS {
            return Err(opening.error("this policy is too long, or lacks its THEN"));
        }
        tokens.push(lexer::token(text, last.end())?);
    }
    Ok(tokens)
}
