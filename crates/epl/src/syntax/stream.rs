//! The `from` clause.

use super::Parser;
use super::tree::{Events, JoinKind, Name, Origin, Stream, View};
use crate::Parsed;

const JOINS: [(&str, JoinKind); 8] = [
    ("join", JoinKind::Inner),
    ("inner join", JoinKind::Inner),
    ("left outer join", JoinKind::Left),
    ("left join", JoinKind::Left),
    ("right outer join", JoinKind::Right),
    ("right join", JoinKind::Right),
    ("full outer join", JoinKind::Full),
    ("full join", JoinKind::Full),
];

impl Parser<'_> {
    pub(super) fn streams(&mut self) -> Parsed<Vec<Stream>> {
        let mut streams = vec![self.stream()?];
        loop {
            if self.take(",") {
                streams.push(self.stream()?);
            } else if let Some(join) = self.take_one(&JOINS) {
                let stream = self.stream()?;
                let on = if self.take("on") { Some(self.expression()?) } else { None };
                streams.push(Stream { join, on, ..stream });
            } else {
                return Ok(streams);
            }
        }
    }

    fn stream(&mut self) -> Parsed<Stream> {
        self.refuse(&[
            ("sql :", "an SQL stream (name the table in eventlets.toml instead); `sql:`"),
            ("method :", "a method stream (`method:`)"),
        ])?;
        let at = self.at();
        let origin = if self.is("pattern [") || self.is("pattern @") {
            self.next += 1;
            self.refuse(&[("@", "an annotation on a pattern")])?;
            self.expect("[")?;
            let pattern = self.pattern()?;
            self.expect("]").map(|()| Origin::Pattern(pattern))?
        } else {
            Origin::Events(self.events()?)
        };
        let mut views = Vec::new();
        while self.take("#") || self.take(".") {
            if self.is_ahead(1, ":") {
                self.next += 2;
            }
            let name = self.name("the name of a window")?;
            views.push(View {
                name,
                arguments: if self.is("(") { self.arguments(Self::term)? } else { Vec::new() },
            });
        }
        self.refuse(&[("retain - union", "`retain-union`")])?;
        let alias = if self.is("retain -") { None } else { self.alias()? };
        let is_unidirectional = self.take("unidirectional");
        self.refuse(&[("retain - union", "`retain-union`")])?;
        self.take("retain - intersection");
        let recognize = if self.is("match_recognize") { Some(Box::new(self.recognize()?)) } else { None };
        Ok(Stream { at, origin, views, alias, is_unidirectional, recognize, join: JoinKind::Inner, on: None })
    }

    /// A type, and its filter.
    pub(super) fn events(&mut self) -> Parsed<Events> {
        let (start, at) = (self.next, self.at());
        let mut name = if self.take("*") {
            Name { at, text: "*".to_owned() }
        } else {
            self.name("the name of an event type")?
        };
        // A dot may also begin a window, as in `.win:time`.
        while self.is(".") && self.is_name(1) && !self.is_ahead(2, ":") {
            self.next += 1;
            name.text = format!("{}.{}", name.text, self.name("a name")?.text);
        }
        let conditions = if self.is("(") { self.arguments(Self::expression)? } else { Vec::new() };
        self.refuse(&[
            ("[", "selecting contained events (`[...]`)"),
            ("@", "an annotation such as @consume on a filter"),
        ])?;
        Ok(Events { name, conditions, text: self.text_since(start) })
    }
}
