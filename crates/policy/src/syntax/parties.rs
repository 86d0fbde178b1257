//! A concept or an alias, and the conditions on its attributes.

use eventlets_expr::Comparison;

use super::lexer::{Kind, Token};
use super::{Parser, Result, is_free_word, suggest};
use crate::advice::can_all_hold;
use crate::datum::Datum;
use crate::model::{self, Concept};
use crate::tree::{Constraint, MAX_PARTIES, Party};

/// Whether they can all hold is worked out anew for each, and against all the others.
const MAX_COMPARISONS: usize = 64;

/// The other attributes of an action's event.
const RESERVED: [&str; 5] = ["type", "time", "policy", "action", "facts"];

impl<'a> Parser<'a> {
    pub(super) fn party(&mut self) -> Result<usize> {
        if let (Kind::Word, Kind::Comparison(_)) = (&self.ahead(0).kind, &self.ahead(1).kind) {
            let (name, concept) = (
                self.ahead(0).text,
                self.model.concepts.iter().find(|it| it.attribute(self.ahead(0).text).is_some()),
            );
            let example = concept.map_or("CONCEPT", |concept| &concept.name);
            return Err(self.ahead(0).error(format!("say whose '{name}' this is, as in: {example} A with attribute {name}. After OR, name it again")));
        }
        if ["a", "an", "the", "any", "some", "every"].iter().any(|it| self.ahead(0).is(it))
            && self.model.concept(self.ahead(0).text).is_none()
            && self.model.concept(self.ahead(1).text).is_some()
        {
            self.next += 1;
        }
        let word = self.take();
        if word.kind != Kind::Word || !is_free_word(word.text) {
            let example = self
                .model
                .concept_names()
                .next()
                .map(|name| format!(" such as '{name}'"))
                .unwrap_or_default();
            return Err(
                word.error(format!("a concept{example}, or an alias, is missing before {}", word.quoted()))
            );
        }
        let party = match self.model.concept(word.text) {
            Some(concept) if self.is_alias_next() => {
                let alias = self.take();
                self.declare(concept, Some(&alias), &word)?
            }
            Some(concept) => self.declare(concept, None, &word)?,
            None => self.refer(&word)?,
        };
        while self.ahead(0).is("with") {
            self.next += 1;
            let _ = self.accept("attribute") || self.accept("attributes");
            self.constraint(party)?;
            while let Some(skipped) = self.further_constraint() {
                self.next += skipped;
                self.constraint(party)?;
            }
        }
        if let (Kind::Word, Kind::Comparison(_)) = (&self.ahead(0).kind, &self.ahead(1).kind) {
            return Err(self
                .ahead(0)
                .error(format!("write 'with attribute' before {}", self.ahead(0).quoted())));
        }
        Ok(party)
    }

    fn is_alias_next(&self) -> bool {
        let next = self.ahead(0);
        next.kind == Kind::Word
            && is_free_word(next.text)
            && self.relationship_at(0).is_none()
            && !matches!(self.ahead(1).kind, Kind::Number(..))
            && !matches!(self.ahead(1).kind, Kind::Comparison(_))
    }

    fn declare(&mut self, concept: usize, alias: Option<&Token<'_>>, at: &Token<'_>) -> Result<usize> {
        if let Some(alias) = alias {
            if RESERVED.contains(&alias.text) || self.model.concept(alias.text).is_some() {
                return Err(
                    alias.error(format!("{} cannot be an alias; choose another, such as A", alias.quoted()))
                );
            }
            match self.parties.iter().position(|party| party.alias.as_deref() == Some(alias.text)) {
                Some(known) if self.parties[known].concept == concept => return Ok(known),
                Some(known) => {
                    let [first, second] = [self.parties[known].concept, concept]
                        .map(|concept| &self.model.concepts[concept].name);
                    return Err(
                        alias.error(format!("{} is a {first}, and cannot also be a {second}", alias.text))
                    );
                }
                None => {}
            }
        }
        if self.parties.len() == MAX_PARTIES {
            return Err(at.error(format!("a policy can speak of at most {MAX_PARTIES} things")));
        }
        self.parties.push(Party {
            concept,
            alias: alias.map(|alias| alias.text.to_owned()),
            constraints: Vec::new(),
            is_negated: false,
        });
        Ok(self.parties.len() - 1)
    }

    /// The alias may be introduced further on.
    fn refer(&mut self, word: &Token<'_>) -> Result<usize> {
        let introductions = || {
            self.tokens
                .array_windows()
                .filter_map(|[concept, alias]| Some((self.model.concept(concept.text)?, alias.text)))
        };
        let found = introductions().find(|(_, alias)| *alias == word.text);
        if let Some((concept, _)) = found {
            return self.declare(concept, Some(word), word);
        }
        if let Some(concept) = self.model.concepts.iter().find(|concept| concept.rows.contains_key(word.text))
        {
            let (name, column) = (&concept.name, concept.attribute_names().next().unwrap_or("id"));
            return Err(word.error(format!(
                "to name one {name}, write: {name} with attribute {column} = '{}'",
                word.text
            )));
        }
        let message = match (
            introductions().find(|(_, alias)| alias.eq_ignore_ascii_case(word.text)),
            self.model.concept_names().next(),
        ) {
            (Some((_, alias)), _) => format!("there is no alias {}; did you mean '{alias}'?", word.quoted()),
            (None, None) => format!(
                "the app has no concepts yet; declare this one as [concepts.{}] in eventlets.toml",
                word.text
            ),
            (None, Some(example)) if word.text.chars().count() <= 2 => {
                format!("the policy does not say what {0} is; introduce it as in '{example} {0}'", word.text)
            }
            _ => format!(
                "there is no concept {}{}",
                word.quoted(),
                suggest(word.text, self.model.concept_names())
            ),
        };
        Err(word.error(message))
    }

    /// How many tokens come before the next condition on an attribute, if one follows.
    fn further_constraint(&self) -> Option<usize> {
        let skipped = usize::from(self.ahead(0).kind == Kind::Comma || self.ahead(0).is("and"));
        matches!(
            (&self.ahead(skipped).kind, &self.ahead(skipped + 1).kind),
            (Kind::Word | Kind::Text(_), Kind::Comparison(_))
        )
        .then_some(skipped)
    }

    fn constraint(&mut self, party: usize) -> Result<()> {
        let (concept, word) = (&self.model.concepts[self.parties[party].concept], self.take());
        let name = match &word.kind {
            Kind::Text(name) => name.as_str(),
            Kind::Word if is_free_word(word.text) || concept.attribute(word.text).is_some() => word.text,
            _ => {
                return Err(
                    word.error(format!("the name of an attribute is missing before {}", word.quoted()))
                );
            }
        };
        let lack = || {
            word.error(format!(
                "{} has no attribute '{name}'{}",
                concept.name,
                suggest(name, concept.attribute_names())
            ))
        };
        let attribute = concept.attribute(name).ok_or_else(lack)?;
        let form = &concept.attributes[attribute].form;
        if form.kind() != model::Kind::Plain {
            return Err(word.error(format!(
                "'{name}' is a place, which has no single value; use IS INSIDE or IS WITHIN"
            )));
        }
        let sign = self.take();
        let Kind::Comparison(comparison) = sign.kind else {
            return Err(sign.error(format!(
                "after '{name}' comes one of = != < > <= >=, but here is {}",
                sign.quoted()
            )));
        };
        let literal = self.literal()?;
        let (value, text) = (
            literal.in_unit(form.unit(), &format!("'{name}'"))?,
            format!("{name} {} {}", sign.text, literal.token.text),
        );
        let constraint = Constraint { attribute, comparison, value, text };
        self.doubts.extend(doubt(concept, &constraint).map(|message| literal.token.error(message)));
        let constraints = &mut self.parties[party].constraints;
        if constraints.len() == MAX_COMPARISONS {
            return Err(word.error(format!(
                "one {} can have at most {MAX_COMPARISONS} comparisons of its attributes",
                concept.name
            )));
        }
        let could_hold = can_all_hold(&Vec::from_iter(&*constraints), None);
        constraints.push(constraint);
        if could_hold && !can_all_hold(&Vec::from_iter(&*constraints), None) {
            self.doubts.push(word.error(format!("no {} can meet all these conditions on '{name}' at once; to allow either, use OR and another alias", concept.name)));
        }
        Ok(())
    }
}

/// A misspelt value would never match, or with `!=` always.
fn doubt(concept: &Concept, constraint: &Constraint) -> Option<String> {
    let Constraint { attribute, comparison, value, .. } = constraint;
    let attribute = &concept.attributes[*attribute];
    let equal = Constraint {
        comparison: Comparison::Equal,
        value: value.clone(),
        text: String::new(),
        ..*constraint
    };
    let is_absent =
        !attribute.rows().is_empty() && !attribute.rows().iter().any(|row| equal.is_met_by(row.as_ref()));
    let is_number = |datum: &Datum| datum.value().as_number().is_some();
    if is_number(value) && !attribute.texts().is_empty() && !attribute.rows().iter().flatten().any(is_number)
    {
        return Some(format!("'{}' is text in the table, and never a number", attribute.name));
    }
    let Datum::Text(text) = value else { return None };
    let respelt = attribute
        .texts()
        .into_iter()
        .find(|other| *other != &**text && eventlets_model::folded(other).eq(eventlets_model::folded(text)));
    if let Some(other) = respelt.filter(|_| !is_absent && comparison.is_equality()) {
        return Some(format!(
            "the table also has the {} '{other}', which does not count as {value}",
            attribute.name
        ));
    }
    (is_absent && comparison.is_equality()).then(|| {
        format!(
            "no {} has the {} {value}{}",
            concept.name,
            attribute.name,
            suggest(text, attribute.texts().into_iter())
        )
    })
}
