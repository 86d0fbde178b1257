//! Patterns. From the weakest operator to the strongest: `->`, `or`, `and`, `until`, `every` and `not`, guards.

use eventlets_expr::{Constant, SyntaxError};

use super::Parser;
use super::expression::node;
use super::tree::{Form, Node, Pattern, PatternOperator as Operator};
use crate::Parsed;

fn of(at: usize, operator: Operator, parts: Vec<Pattern>) -> Pattern {
    Pattern { at, operator, parts }
}

impl Parser<'_> {
    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        let pattern = self.nested(|parser| {
            let all = |parser: &mut Self| parser.chain("and", Operator::And, Self::repetition);
            parser.chain("->", Operator::Sequence, |parser| parser.chain("or", Operator::Or, all))
        })?;
        self.refuse(&[("- [", "a limit on `->`")]).map(|()| pattern)
    }

    fn chain(
        &mut self,
        separator: &str,
        operator: Operator,
        part: impl FnMut(&mut Self) -> Parsed<Pattern>,
    ) -> Parsed<Pattern> {
        let (at, mut parts) = (self.at(), self.list(separator, part)?);
        Ok(if parts.len() == 1 { parts.remove(0) } else { of(at, operator, parts) })
    }

    fn repetition(&mut self) -> Parsed<Pattern> {
        let (at, range) = (self.at(), self.range()?);
        let repeated = self.qualified()?;
        if self.take("until") {
            let (min, max) = range.unwrap_or((0, None));
            return Ok(of(at, Operator::Repeat { min, max }, vec![repeated, self.qualified()?]));
        }
        exactly(at, range, repeated)
    }

    fn range(&mut self) -> Parsed<Option<(u64, Option<u64>)>> {
        let at = self.at();
        if !self.take("[") {
            return Ok(None);
        }
        let min = if self.is(":") { 0 } else { self.count()? };
        let max = match self.take(":") {
            true if self.is("]") => None,
            true => Some(self.count()?),
            false => Some(min),
        };
        if max.is_some_and(|max| max < min.max(1)) {
            return Err(SyntaxError::new(at, "the upper bound must be at least 1, and not below the lower"));
        }
        self.expect("]").map(|()| Some((min, max)))
    }

    fn qualified(&mut self) -> Parsed<Pattern> {
        let at = self.at();
        let operator = if self.take("every - distinct") {
            let mut keys = self.arguments(Self::expression)?;
            let expiry = keys.pop_if(|last| matches!(last.form, Form::Period(_)));
            if keys.is_empty() {
                return Err(SyntaxError::new(
                    at,
                    "every-distinct needs an expression to tell matches apart by",
                ));
            }
            Operator::Every(
                keys,
                expiry
                    .and_then(|last| if let Form::Period(period) = last.form { Some(period) } else { None }),
            )
        } else if let Some(operator) =
            self.take_one(&[("every", Operator::Every(Vec::new(), None)), ("not", Operator::Not)])
        {
            operator
        } else {
            return self.guarded();
        };
        let (range_at, range) = (self.at(), self.range()?);
        Ok(of(at, operator, vec![exactly(range_at, range, self.guarded()?)?]))
    }

    fn guarded(&mut self) -> Parsed<Pattern> {
        let pattern = self.atom()?;
        let at = self.at();
        let operator = if self.take("while") {
            Operator::While(self.primary()?)
        } else if !self.take("where") {
            return Ok(pattern);
        } else if let Some(has_max) =
            self.take_one(&[("timer : within (", false), ("timer : withinmax (", true)])
        {
            let period = self.seconds()?;
            let max = if has_max { Some(self.expect(",").and_then(|()| self.count())?) } else { None };
            self.expect(")").map(|()| Operator::Within(period, max))?
        } else {
            return Err(self.unexpected("`timer:within(...)` or `timer:withinmax(...)`"));
        };
        Ok(of(at, operator, vec![pattern]))
    }

    /// An expression, which may have a unit after it.
    fn seconds(&mut self) -> Parsed<Node> {
        let value = self.expression()?;
        let Some(millis) = self.unit(0) else { return Ok(value) };
        self.next += 1;
        let (at, scale) =
            (value.at, node(value.at, Form::Constant(Constant::Float(millis / 1000.0)), Vec::new()));
        Ok(node(at, Form::Arithmetic(eventlets_expr::Operator::Multiply), vec![value, scale]))
    }

    fn atom(&mut self) -> Parsed<Pattern> {
        self.refuse(&[("timer : at", "`timer:at`"), ("timer : schedule", "`timer:schedule`")])?;
        let at = self.at();
        if self.take("(") {
            let pattern = self.pattern()?;
            return self.expect(")").map(|()| pattern);
        }
        if self.take("timer : interval (") {
            let period = self.seconds()?;
            return self.expect(")").map(|()| of(at, Operator::Interval(period), Vec::new()));
        }
        if self.is("every") || self.is("not") {
            return Err(SyntaxError::new(at, "put this in parentheses"));
        }
        let tag = if self.is_ahead(1, "=") { Some(self.name("a tag")?) } else { None };
        self.take("=");
        Ok(of(at, Operator::Event(tag, self.events()?), Vec::new()))
    }
}

fn exactly(at: usize, range: Option<(u64, Option<u64>)>, pattern: Pattern) -> Parsed<Pattern> {
    match range {
        None => Ok(pattern),
        Some((min, max)) if max == Some(min) => Ok(of(at, Operator::Repeat { min, max }, vec![pattern])),
        Some(_) => Err(SyntaxError::new(
            at,
            "a range of repeats needs an `until`; after `every`, put both in parentheses",
        )),
    }
}
