//! Conditions, and AND and OR between them.

use eventlets_expr::MAX_NESTING;
use eventlets_model::unit::Unit;

use super::lexer::{Kind, Token};
use super::{Parser, Result, suggest};
use crate::datum::Datum;
use crate::geometry::MAX_METRES;
use crate::model::{Means, Parameter, Relationship};
use crate::relation::{Relation, Test};
use crate::tree::{Edge, MAX_CONDITIONS, Node};

const BUILT_IN: [&str; 2] = ["inside", "within"];

const NO_DURATION: &str =
    "a policy fires as soon as its situation holds, and cannot wait FOR a time; a query can";

/// A value as it was written.
pub(super) struct Literal<'a> {
    pub token: Token<'a>,
    pub value: Datum,
    pub unit: Option<Unit>,
}

impl Literal<'_> {
    /// In that unit, of which `what` says whose it is.
    pub fn in_unit(&self, unit: Option<Unit>, what: &str) -> Result<Datum> {
        match (self.unit, unit, self.value.value().as_number()) {
            (None, None, _) => Ok(self.value.clone()),
            (Some(own), None, _) => Err(self
                .token
                .error(format!("the model gives {what} no unit, so leave out '{}'", own.symbol))),
            (_, Some(unit), None) => Err(self.token.error(format!(
                "{what} is a number of {}, but here is {}",
                unit.symbol,
                self.token.quoted()
            ))),
            (own, Some(unit), Some(number)) => {
                let mismatch = |_| {
                    self.token.error(format!(
                        "{what} is {}, but {} is {}",
                        unit.quantity,
                        self.token.quoted(),
                        own.unwrap_or(unit).quantity
                    ))
                };
                Ok(Datum::Float(own.unwrap_or(unit).to(unit).map_err(mismatch)?.apply(number.to_f64())))
            }
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn situation(&mut self) -> Result<Node> {
        let root = self.alternatives(0)?;
        match self.take() {
            last if last.is("then") => Ok(root),
            last if last.kind == Kind::End => {
                Err(last.error("the policy does not say what is to happen: add THEN and an action"))
            }
            other if other.kind == Kind::Close => Err(other.error("this bracket was never opened")),
            other if other.is("for") => Err(other.error(NO_DURATION)),
            other => Err(other
                .error(format!("after a condition comes AND, OR or THEN, but here is {}", other.quoted()))),
        }
    }

    fn joined(
        &mut self,
        keyword: &str,
        node: fn(Vec<Node>) -> Node,
        mut part: impl FnMut(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let mut parts = vec![part(self)?];
        while self.accept(keyword) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { node(parts) })
    }

    fn alternatives(&mut self, depth: usize) -> Result<Node> {
        self.joined("or", Node::Or, |parser| {
            parser.joined("and", Node::And, |parser| parser.condition(depth))
        })
    }

    fn condition(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_NESTING || self.edges.len() + self.standing_alone.len() >= MAX_CONDITIONS {
            return Err(self.ahead(0).error(format!(
                "a policy has at most {MAX_CONDITIONS} conditions, in at most {MAX_NESTING} brackets"
            )));
        }
        if self.ahead(0).kind == Kind::Open {
            let (open, inner) = (self.take(), self.alternatives(depth + 1)?);
            return if self.take().kind == Kind::Close {
                Ok(inner)
            } else {
                Err(open.error("this bracket is never closed"))
            };
        }
        let left = self.party()?;
        if ["and", "or", "then"].iter().any(|word| self.ahead(0).is(word))
            || matches!(self.ahead(0).kind, Kind::Close | Kind::End)
        {
            self.standing_alone.push(left);
            return Ok(Node::Party(left));
        }
        let is_negated = (self.accept("is"), self.accept("not")).1;
        let start = self.ahead(0).clone();
        let Some((name, words)) = self.relationship_at(0) else {
            if start.is("for") {
                return Err(start.error(NO_DURATION));
            }
            let hint = suggest(start.text, self.relationship_names());
            return Err(start.error(format!("{} is not a relationship{hint}", start.quoted())));
        };
        self.next += words;
        let parameter = matches!(self.ahead(0).kind, Kind::Number(..) | Kind::Text(_))
            .then(|| self.literal())
            .transpose()?;
        let text = parameter.as_ref().map_or(name.to_owned(), |given| format!("{name} {}", given.token.text));
        let text = if self.accept("of") || name == "within" { text + " of" } else { text };
        let (second, right) = (self.ahead(0).clone(), self.party()?);
        if left == right {
            return Err(second.error(format!(
                "{} is on both sides; give the other one an alias of its own",
                second.quoted()
            )));
        }
        let relationship = self.relationship(name, [left, right], &start)?;
        let relation = Relation { test: test(&relationship, parameter, &start)?, space: relationship.space };
        let attributes = relationship.sides.map(|(_, attribute)| attribute);
        self.edges.push(Edge {
            parties: [left, right],
            attributes,
            relation,
            is_negated,
            name: name.to_owned(),
            text,
        });
        Ok(Node::Edge(self.edges.len() - 1))
    }

    fn relationship_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.model.relationships.iter().map(|relationship| relationship.name.as_str()).chain(BUILT_IN)
    }

    /// The longest name of one that starts so far ahead, and how many words it has.
    pub(super) fn relationship_at(&self, distance: usize) -> Option<(&'a str, usize)> {
        let is_here = |name: &&str| {
            name.split(' ').enumerate().all(|(index, word)| self.ahead(distance + index).is(word))
        };
        self.relationship_names()
            .filter(is_here)
            .map(|name| (name, name.split(' ').count()))
            .max_by_key(|(_, words)| *words)
    }

    fn relationship(&self, name: &str, parties: [usize; 2], at: &Token<'_>) -> Result<Relationship> {
        let concepts = parties.map(|party| self.parties[party].concept);
        let named = || self.model.relationships.iter().filter(|relationship| relationship.name == name);
        if let Some(declared) =
            named().find(|relationship| relationship.sides.map(|(concept, _)| concept) == concepts)
        {
            return Ok(declared.clone());
        }
        let pair = |[left, right]: [usize; 2]| {
            format!("a {} and a {}", self.model.concepts[left].name, self.model.concepts[right].name)
        };
        match named().next().filter(|_| !BUILT_IN.contains(&name)) {
            Some(other) => Err(at.error(format!(
                "'{name}' goes between {}, and not between {}",
                pair(other.sides.map(|side| side.0)),
                pair(concepts)
            ))),
            None => Relationship::built_in(name, concepts, self.model).map_err(|cause| at.error(cause)),
        }
    }

    /// A number with its unit, text, or a bare word.
    pub(super) fn literal(&mut self) -> Result<Literal<'a>> {
        let token = self.take();
        let (value, unit) = match &token.kind {
            Kind::Text(text) => (Datum::Text(text.into()), None),
            Kind::Word if token.is("true") || token.is("false") => (Datum::Bool(token.is("true")), None),
            Kind::Word if super::is_free_word(token.text) => (Datum::Text(token.text.into()), None),
            Kind::Number(digits, joined) => {
                let number = eventlets_model::Number::parse(digits.trim_start_matches('+'))
                    .filter(|number| number.to_f64().is_finite());
                let value = number
                    .and_then(|number| Datum::plain(number.into()))
                    .ok_or_else(|| token.error(format!("{} is not a number", token.quoted())))?;
                let unknown = |cause: String| token.error(cause.replace('`', "'"));
                (
                    value,
                    if joined.is_empty() {
                        self.unit_apart()
                    } else {
                        Some(Unit::parse(joined).map_err(unknown)?)
                    },
                )
            }
            _ => return Err(token.error(format!("a value is missing before {}", token.quoted()))),
        };
        Ok(Literal { token: Token { text: self.since(&token), ..token }, value, unit })
    }

    /// A word that is a unit could also be the next attribute, a relationship, or an alias.
    fn unit_apart(&mut self) -> Option<Unit> {
        let (word, after) = (self.ahead(0), self.ahead(1));
        let is_alias = self.parties.iter().any(|party| party.alias.as_deref() == Some(word.text))
            && (after.kind != Kind::Word || ["and", "or", "then"].iter().any(|it| after.is(it)));
        let is_other = word.kind != Kind::Word
            || matches!(after.kind, Kind::Comparison(_))
            || self.relationship_at(0).is_some()
            || is_alias;
        Unit::parse(word.text).ok().filter(|_| !is_other).inspect(|_| self.next += 1)
    }
}

fn test(
    Relationship { name, means, parameter: wanted, .. }: &Relationship,
    given: Option<Literal<'_>>,
    at: &Token<'_>,
) -> Result<Test> {
    let what = format!("what follows '{name}'");
    let parameter = match (*wanted, &given) {
        (Parameter::None, None) => None,
        (Parameter::None, Some(given)) => {
            return Err(given
                .token
                .error(format!("'{name}' takes no value, so leave out {}", given.token.quoted())));
        }
        (Parameter::Quantity(unit), Some(given @ Literal { unit: Some(_), .. })) => {
            Some(given.in_unit(Some(unit), &what)?)
        }
        (Parameter::Number, Some(given)) if given.value.value().as_number().is_some() => {
            Some(given.in_unit(None, &what)?)
        }
        (Parameter::Text, Some(Literal { value: value @ Datum::Text(_), .. })) => Some(value.clone()),
        (Parameter::Quantity(unit), _) => {
            let at = given.as_ref().map_or(at, |given| &given.token);
            return Err(at.error(format!(
                "'{name}' needs {} with its unit, as in {name} 5{}",
                unit.quantity, unit.symbol
            )));
        }
        _ => {
            return Err(at.error(format!(
                "'{name}' needs a value, as in {name} {}",
                wanted.example().unwrap_or_default()
            )));
        }
    };
    Ok(match (means, parameter) {
        (Means::Inside, _) => Test::Inside,
        (Means::Within, Some(Datum::Float(metres))) if (0.0..=MAX_METRES).contains(&metres) => {
            Test::Within(metres)
        }
        (Means::Within, Some(Datum::Float(..0.0))) => return Err(at.error("a distance cannot be below zero")),
        (Means::Within, _) => return Err(at.error(format!("a distance can be at most {MAX_METRES:e} m"))),
        (Means::Compare(comparison, scale), _) => Test::Compare(*comparison, *scale),
        (Means::Own(function, reach), parameter) => {
            Test::Own { function: function.clone(), parameter, reach: *reach }
        }
    })
}
