//! Compiles a pattern, and finds where its partial matches could pile up.

use eventlets_expr::{Constant, Expr, SyntaxError};

use super::names::{EVENT, Kind, Names, Role, Sight, Tag};
use super::{Binder, all_of};
use crate::Parsed;
use crate::plan::{self, Awaited, Column, Feed, Operator, Part};
use crate::syntax::tree::{Events, Form, Name, Node, Pattern, PatternOperator as Written};

const MAX_PARTS: usize = 200;

/// What holds around a part.
#[derive(Clone, Copy, Default)]
struct Around {
    /// It can start again and again.
    is_looped: bool,
    /// Its tags are arrays.
    is_repeated: bool,
    /// A `timer:within` ends it.
    is_guarded: bool,
}

impl Pattern {
    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts.iter().any(|part| part.any(test))
    }

    fn tags(&self) -> Vec<String> {
        let own =
            if let Written::Event(Some(tag), _) = &self.operator { Some(tag.text.clone()) } else { None };
        own.into_iter().chain(self.parts.iter().flat_map(Self::tags)).collect()
    }

    pub fn has_every(&self) -> bool {
        self.any(&|part| matches!(part.operator, Written::Every(..)))
    }

    /// Whether it matches as soon as it starts.
    fn is_instant(&self) -> bool {
        match self.operator {
            Written::Event(..) | Written::Interval(_) => false,
            Written::Not => true,
            Written::And | Written::Sequence => self.parts.iter().all(Self::is_instant),
            _ => self.parts.iter().any(Self::is_instant),
        }
    }

    fn starts_a_timer(&self) -> bool {
        match self.operator {
            Written::Interval(_) | Written::Within(..) => true,
            Written::Sequence => self.parts[0].starts_a_timer() || self.parts[0].is_instant(),
            _ => self.parts.iter().any(Self::starts_a_timer),
        }
    }

    /// Whether time alone ends it.
    fn ends_in_time(&self) -> bool {
        match self.operator {
            Written::Interval(_) | Written::Within(..) => true,
            Written::Event(..) | Written::Every(..) | Written::Not => false,
            Written::And => {
                self.parts
                    .iter()
                    .filter(|part| !matches!(part.operator, Written::Not))
                    .all(Self::ends_in_time)
                    || self.parts.iter().any(Self::is_deadline)
            }
            Written::Sequence => self.parts.iter().all(Self::ends_in_time),
            Written::Repeat { .. } => self.parts.last().is_some_and(Self::ends_in_time),
            Written::Or | Written::While(_) => self.parts.iter().any(Self::ends_in_time),
        }
    }

    fn is_deadline(&self) -> bool {
        matches!(self.operator, Written::Not) && matches!(self.parts[0].operator, Written::Interval(_))
    }

    fn growth(&self) -> Option<(usize, &'static str)> {
        match &self.operator {
            Written::Every(keys, None) if !keys.is_empty() => {
                Some((self.at, "every-distinct keeps every key for good; give it a period"))
            }
            Written::Sequence => {
                let open = self
                    .parts
                    .iter()
                    .skip_while(|part| !part.has_every())
                    .skip(1)
                    .find(|part| !part.ends_in_time())?;
                Some((
                    open.at,
                    "each match before this waits here with no limit in time; add `where timer:within(...)`",
                ))
            }
            Written::And if self.has_every() => {
                Some((self.at, "`and` keeps every match of a part with `every`"))
            }
            Written::Repeat { max: None, .. } if !self.ends_in_time() => {
                Some((self.at, "this gathers events until its end, with no upper bound"))
            }
            _ => None,
        }
    }
}

impl Binder<'_> {
    pub fn pattern(&mut self, pattern: &Pattern, alias: Option<String>) -> Parsed<usize> {
        let source = self.add_source(
            pattern.at,
            Names { alias, origin: "pattern".to_owned(), labels: Vec::new(), kind: Kind::Tags(Vec::new()) },
        )?;
        let mut parts = Vec::new();
        let around = std::mem::replace(&mut self.tags_ahead, pattern.tags());
        self.part(pattern, source, Around::default(), &mut parts)?;
        self.tags_ahead = around;
        self.gives_at_start |= pattern.is_instant();
        self.starts_at_once |= pattern.is_instant() || pattern.starts_a_timer();
        self.plan.sources[source].feed = Feed::Pattern(plan::Pattern { parts });
        Ok(source)
    }

    /// Returns its index in `parts`.
    fn part(
        &mut self,
        pattern: &Pattern,
        holder: usize,
        around: Around,
        parts: &mut Vec<Part>,
    ) -> Parsed<usize> {
        let loops = matches!(pattern.operator, Written::Every(..) | Written::Repeat { .. });
        if loops && pattern.parts[0].is_instant() {
            return Err(SyntaxError::new(
                pattern.at,
                "this would repeat for ever at once, as a `not` matches when it starts; put an event or a timer beside it with `and`",
            ));
        }
        if let Some((at, message)) = pattern.growth().filter(|_| !around.is_guarded) {
            self.grows(at, message);
        }
        let (mut children, mut gathered) = (Vec::new(), Vec::new());
        for (place, child) in pattern.parts.iter().enumerate() {
            let is_repeated = place == 0 && matches!(pattern.operator, Written::Repeat { .. });
            let is_guarded = around.is_guarded || matches!(pattern.operator, Written::Within(..));
            let first = parts.len();
            children.push(self.part(
                child,
                holder,
                Around {
                    is_looped: around.is_looped || loops,
                    is_repeated: around.is_repeated || is_repeated,
                    is_guarded,
                },
                parts,
            )?);
            let tag = |part: &Part| {
                if let Operator::Event(awaited) = &part.operator {
                    awaited.tag.map(|(tag, _)| tag)
                } else {
                    None
                }
            };
            gathered.extend(parts[first..].iter().filter(|_| is_repeated).filter_map(tag));
        }
        let sight = Sight::of(vec![holder], Role::Filter);
        let operator = match &pattern.operator {
            Written::Event(tag, events) => {
                Operator::Event(self.awaited(tag.as_ref(), events, holder, around.is_repeated)?)
            }
            Written::Interval(period) => {
                Operator::Interval(self.seconds(period, &sight)?, around.is_looped.into())
            }
            Written::Every(keys, expiry) => {
                self.needs_clock |= expiry.is_some();
                Operator::Every { keys: self.exprs(keys, &sight)?, expiry: *expiry }
            }
            Written::Sequence => Operator::Sequence,
            Written::And => Operator::And,
            Written::Or => Operator::Or,
            Written::Not => Operator::Not,
            Written::Within(period, max) => {
                Operator::Guard { within: Some(self.seconds(period, &sight)?), max: *max, condition: None }
            }
            Written::While(condition) => {
                Operator::Guard { within: None, max: None, condition: Some(self.expr(condition, &sight)?) }
            }
            Written::Repeat { min, max } => Operator::Repeat { min: *min, max: *max, tags: gathered },
        };
        parts.push(Part { operator, parts: children });
        if parts.len() > MAX_PARTS {
            Err(SyntaxError::new(pattern.at, format!("a pattern has at most {MAX_PARTS} parts")))
        } else {
            Ok(parts.len() - 1)
        }
    }

    fn seconds(&mut self, period: &Node, sight: &Sight<'_>) -> Parsed<Expr> {
        self.needs_clock = true;
        match &period.form {
            Form::Constant(constant) if constant.value().as_number().is_none() => {
                Err(SyntaxError::new(period.at, "expected a period, such as 10 sec"))
            }
            _ => self.expr(period, sight),
        }
    }

    fn awaited(
        &mut self,
        tag: Option<&Name>,
        events: &Events,
        holder: usize,
        is_array: bool,
    ) -> Parsed<Awaited> {
        if self.catalog.tables.contains_key(&events.name.text) {
            return Err(SyntaxError::new(
                events.name.at,
                format!("{} is a table of the app, and has no events", events.name.text),
            ));
        }
        let place = tag.map(|tag| self.tag(holder, tag, None, is_array)).transpose()?;
        let [pure, others] = self
            .take(events, &Sight { outer: vec![holder], ..Sight::live(tag.map(|tag| tag.text.as_str())) })?;
        let (own, bound) = others
            .iter()
            .filter_map(|term| self.equality(term, EVENT, |sources| sources == 1 << holder))
            .map(|[own, bound]| (own, bound))
            .unzip();
        Ok(Awaited {
            selection: all_of(pure).unwrap_or(Expr::Constant(Constant::Bool(true))),
            condition: all_of(others),
            keys: [own, bound],
            is_specific: !events.conditions.is_empty(),
            tag: place,
        })
    }

    /// Returns its column in a match, and the source of its rows: `rows`, or else one of its own.
    pub fn tag(
        &mut self,
        holder: usize,
        name: &Name,
        rows: Option<usize>,
        is_array: bool,
    ) -> Parsed<(usize, usize)> {
        let position = self.add_column(holder, name.text.clone(), Column::Given);
        let is_new = self.tag_position(holder, &name.text).is_none();
        let source = match rows {
            None if is_new => {
                self.add_source(name.at, Names { origin: name.text.clone(), ..Names::default() })?
            }
            rows => rows.unwrap_or_default(),
        };
        let Kind::Tags(tags) = &mut self.names[holder].kind else {
            return Err(SyntaxError::new(name.at, "this has no tags"));
        };
        tags.extend(is_new.then(|| Tag { name: name.text.clone(), source, is_array }));
        tags[position].is_array |= is_array;
        Ok((position, tags[position].source))
    }
}
