//! The `match_recognize` clause.

use eventlets_expr::SyntaxError;

use super::Parser;
use super::tree::{Recognize, Rows, Skip};
use crate::Parsed;

impl Parser<'_> {
    pub(super) fn recognize(&mut self) -> Parsed<Recognize> {
        let at = self.at();
        self.expect("match_recognize (")?;
        let partition = if self.take("partition by") { self.list(",", Self::term)? } else { Vec::new() };
        self.expect("measures")?;
        let measures = self.list(",", |parser| {
            Ok((parser.expression()?, parser.expect("as").and_then(|()| parser.name("a name"))?))
        })?;
        let (gives_all, mut skip) = (self.take("all matches"), Skip::PastLastRow);
        if self.take("after match skip") {
            let skips = [
                ("past last row", Skip::PastLastRow),
                ("to next row", Skip::ToNextRow),
                ("to current row", Skip::ToCurrentRow),
            ];
            skip = self
                .take_one(&skips)
                .ok_or_else(|| self.unexpected("`past last row`, `to next row` or `to current row`"))?;
        }
        self.expect("pattern")?;
        let pattern = self.grouped_rows()?;
        self.refuse(&[("interval", "`interval` in match_recognize")])?;
        let definition = |parser: &mut Self| {
            Ok((parser.name("a variable")?, parser.expect("as").and_then(|()| parser.expression())?))
        };
        let definitions = if self.take("define") { self.list(",", definition)? } else { Vec::new() };
        self.expect(")").map(|()| Recognize {
            at,
            partition,
            measures,
            gives_all,
            skip,
            pattern,
            definitions,
        })
    }

    fn grouped_rows(&mut self) -> Parsed<Rows> {
        self.expect("(")?;
        let sequence = |parser: &mut Self| {
            let mut rows = vec![parser.quantified_rows()?];
            while !parser.is("|") && !parser.is(")") {
                rows.push(parser.quantified_rows()?);
            }
            Ok(Rows::Sequence(rows))
        };
        let choices = self.nested(|parser| parser.list("|", sequence))?;
        self.expect(")").map(|()| Rows::Choice(choices))
    }

    fn quantified_rows(&mut self) -> Parsed<Rows> {
        self.refuse(&[("match_recognize_permute", "`match_recognize_permute`")])?;
        let rows = if self.is("(") { self.grouped_rows()? } else { Rows::Variable(self.name("a variable")?) };
        let at = self.at();
        let (min, max) = if self.take("{") {
            let min = if self.is(",") { 0 } else { self.count()? as usize };
            let max = match self.take(",") {
                true if self.is("}") => None,
                true => Some(self.count()? as usize),
                false => Some(min),
            };
            self.expect("}").map(|()| (min, max))?
        } else if let Some(range) = self.take_one(&[("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))])
        {
            range
        } else {
            return Ok(rows);
        };
        if max.is_some_and(|max| max < min.max(1)) {
            return Err(SyntaxError::new(at, "the upper bound must be at least 1, and not below the lower"));
        }
        Ok(Rows::Repeat { rows: Box::new(rows), min, max, is_greedy: !self.take("?") })
    }
}
