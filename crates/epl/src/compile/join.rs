//! Orders the streams of a join, and finds the equalities by which they are hashed.

use eventlets_expr::{Expr, SyntaxError};

use super::names::{Role, Sight};
use super::{Binder, all_of};
use crate::Parsed;
use crate::plan::{Column, Field, Level, Link, Slot};
use crate::syntax::tree::{JoinKind, Mode, Select};
use crate::syntax::unsupported;

impl Binder<'_> {
    /// Makes a level of each stream, in the order in which they are written. Returns their sources.
    pub fn levels(&mut self, select: &Select) -> Parsed<Vec<usize>> {
        let sources = select.streams.iter().map(|stream| self.stream(stream)).collect::<Parsed<Vec<_>>>()?;
        let streams = sources.iter().filter(|&&source| !self.is_table(source)).count();
        self.plan.is_unidirectional = select.streams.iter().any(|stream| stream.is_unidirectional);
        for (index, (stream, &source)) in select.streams.iter().zip(&sources).enumerate() {
            let (has_window, name) =
                (self.plan.sources[source].window.is_some(), &self.plan.sources[source].name);
            let mistake = match () {
                _ if streams == 0 => "a statement needs a stream of events beside its tables",
                _ if sources[..index].iter().any(|&other| self.plan.sources[other].name == *name) => {
                    "give this stream a name of its own, with `as`"
                }
                _ if stream.is_unidirectional && (has_window || sources.len() == 1) => {
                    "`unidirectional` is for a stream of a join that has no window"
                }
                _ if stream.is_unidirectional
                    && select.streams[..index].iter().any(|other| other.is_unidirectional) =>
                {
                    "more than one unidirectional stream is not supported"
                }
                _ if stream.recognize.is_some() && sources.len() > 1 => {
                    "match_recognize cannot be part of a join"
                }
                _ if streams > 1 && !has_window && !stream.is_unidirectional && !self.is_table(source) => {
                    "a stream of a join needs a window, such as #time(1 min) or #lastevent, or else `unidirectional`. If it is a table, check its name: `eventlets query` has tables only with --app, a search only for admins, and a subscription none"
                }
                _ => "",
            };
            if !mistake.is_empty() {
                return Err(SyntaxError::new(stream.at, mistake));
            }
            let triggers =
                !self.is_table(source) && (stream.is_unidirectional || !self.plan.is_unidirectional);
            let on = stream
                .on
                .as_ref()
                .map(|on| self.expr(on, &Sight::of(sources[..=index].to_vec(), Role::Plain)))
                .transpose()?;
            self.plan.levels.push(Level { source, join: stream.join, on, link: None, scan: None, triggers });
        }
        Ok(sources)
    }

    /// It needs the compiled `where`.
    pub fn link_levels(&mut self, select: &Select) -> Parsed<()> {
        let mut levels = std::mem::take(&mut self.plan.levels);
        let is_inner = levels.iter().all(|level| level.join == JoinKind::Inner);
        let mut of_where = self.plan.condition.take().map_or(Vec::new(), Expr::into_conjuncts);
        if is_inner {
            of_where
                .extend(levels.iter_mut().filter_map(|level| level.on.take()).flat_map(Expr::into_conjuncts));
            levels.sort_by_key(|level| self.is_table(level.source));
        }
        for index in 1..levels.len() {
            let (before, rest) = levels.split_at_mut(index);
            // In an inner join the next is one that an equality ties to those before, if any is.
            let is_tied = |level: &Level| {
                before.iter().any(|other| !self.equalities(&of_where, level.source, other.source).is_empty())
            };
            rest.iter().position(is_tied).filter(|_| is_inner).inspect(|&tied| rest[..=tied].rotate_right(1));
            let level = &mut rest[0];
            let terms = if is_inner {
                of_where.clone()
            } else {
                level.on.clone().map_or(Vec::new(), Expr::into_conjuncts)
            };
            let ties = before
                .iter()
                .enumerate()
                .map(|(other, of)| (other, self.equalities(&terms, level.source, of.source)));
            let tie = ties
                .filter(|(other, pairs)| !pairs.is_empty() && !self.is_database(before[*other].source))
                .max_by_key(|(other, pairs)| (pairs.len(), std::cmp::Reverse(*other)));
            level.link = match tie {
                _ if self.is_database(level.source) => {
                    let (link, others) = self.look_up(level, before, terms, select)?;
                    if is_inner {
                        of_where = others
                    } else {
                        level.on = all_of(others)
                    }
                    Some(link)
                }
                Some((other, pairs)) => {
                    let (own, others) = pairs.into_iter().map(|[own, other]| (own, other)).unzip();
                    Some(Link::Equal {
                        level: other,
                        own_index: self.add_index(level.source, own),
                        other_index: self.add_index(before[other].source, others),
                    })
                }
                None => None,
            };
        }
        if self.is_database(levels[0].source) {
            return Err(unsupported(
                select.streams[0].at,
                "a database table before the stream that it is joined to",
            ));
        }
        let is_scanned = levels[1..].iter().any(|level| level.link.is_none())
            || select.output.is_some_and(|output| output.mode == Mode::Snapshot);
        if is_scanned && levels.len() > 1 {
            for level in &mut levels {
                level.scan =
                    (!self.is_database(level.source)).then(|| self.add_index(level.source, Vec::new()));
            }
        }
        (self.plan.levels, self.plan.condition) = (levels, all_of(of_where));
        Ok(())
    }

    fn equalities(&self, terms: &[Expr], own: usize, other: usize) -> Vec<[Expr; 2]> {
        terms.iter().filter_map(|term| self.equality(term, 1 << own, |others| others == 1 << other)).collect()
    }

    /// The row is looked up as the event comes, before anything has changed, since that may have to wait.
    /// Also returns the terms that are left to test.
    fn look_up(
        &mut self,
        level: &Level,
        before: &[Level],
        mut terms: Vec<Expr>,
        select: &Select,
    ) -> Parsed<(Link, Vec<Expr>)> {
        let (stream, table, at) =
            (before[0].source, self.names[level.source].origin.clone(), select.streams[0].at);
        let is_simple = before[1..].iter().all(|other| self.is_table(other.source))
            && matches!(self.plan.sources[stream].feed, crate::plan::Feed::Events(_))
            && matches!(level.join, JoinKind::Inner | JoinKind::Left);
        if !is_simple || self.is_owned {
            return Err(unsupported(
                at,
                format_args!(
                    "the database table {table} in any but an inner or left join of a statement's one stream of events"
                ),
            ));
        }
        let name = self.catalog.databases.get(&table).cloned().flatten();
        let is_key = |own: &Expr| {
            let Expr::Slot(id) = own else { return false };
            let Slot::Field(Field::Own { column, .. }) = self.plan.slots[*id] else { return false };
            let read = &self.plan.sources[level.source].columns[column];
            matches!(read, Column::Read(Expr::Attribute(path)) if name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(path.as_str())))
        };
        let equality = |(index, term)| {
            Some((index, self.equality(term, 1 << level.source, |others| others == 1 << stream)?))
        };
        let mut found = terms.iter().enumerate().filter_map(equality).filter(|(_, [own, _])| is_key(own));
        let (Some((index, [_, key])), true) = (found.next(), name.is_some() || found.next().is_none()) else {
            let how = name.map_or("just one equality".to_owned(), |name| format!("an equality of `{name}`"));
            return Err(SyntaxError::new(
                at,
                format!(
                    "{table} is in a database and is read by its key: join it by {how} with a property of the event"
                ),
            ));
        };
        terms.remove(index);
        let column = Column::Looked { table, key, source: level.source };
        Ok((
            Link::Looked { column: self.add_column(stream, format!("row of {}", level.source), column) },
            terms,
        ))
    }
}
