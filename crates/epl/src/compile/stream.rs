//! Compiles one stream of `from`, with its windows.

use eventlets_expr::{Constant, Expr, SyntaxError};
use eventlets_model::time::duration_from_f64;
use eventlets_model::{Millis, did_you_mean};

use super::names::{Kind, Names, Role, Sight};
use super::{Binder, all_of};
use crate::plan::{Column, Feed, Field, STATISTICS, Slot, Statistics, Window};
use crate::run::{Index, Moment, Row};
use crate::syntax::tree::{Events, Form, Node, Origin, Step, Stream, Term, View};
use crate::syntax::unsupported;
use crate::{MAX_KEPT, Parsed};

const WINDOWS: [&str; 12] = [
    "time",
    "length",
    "time_batch",
    "length_batch",
    "unique",
    "lastevent",
    "keepall",
    "groupwin",
    "firstevent",
    "firstlength",
    "firstunique",
    "uni",
];

fn only_constant(view: &View) -> Option<&Form> {
    if let [Term { node, .. }] = &view.arguments[..] { Some(&node.form) } else { None }
}

/// A plain number is seconds.
fn period(view: &View) -> Parsed<Millis> {
    if let Some(control) = view.arguments.get(1) {
        return Err(unsupported(control.node.at, "a reference point or flow control in a time window"));
    }
    let millis = match only_constant(view) {
        Some(Form::Period(millis)) => Some(*millis),
        Some(Form::Constant(constant)) => constant
            .value()
            .as_number()
            .and_then(|seconds| duration_from_f64((seconds.to_f64() * 1000.0).round())),
        _ => None,
    };
    millis.filter(|&millis| millis > 0).ok_or_else(|| {
        SyntaxError::new(
            view.name.at,
            format!("`{}` takes a period of 1 msec or more, such as 10 sec", view.name.text),
        )
    })
}

fn length(view: &View) -> Parsed<usize> {
    let length = if let Some(Form::Constant(Constant::Int(int))) = only_constant(view) {
        usize::try_from(*int).ok()
    } else {
        None
    };
    let most = MAX_KEPT / 4;
    length.filter(|length| (1..=most).contains(length)).ok_or_else(|| {
        SyntaxError::new(view.name.at, format!("`{}` takes a whole number from 1 to {most}", view.name.text))
    })
}

/// The arguments of the first view with this name.
pub(super) fn arguments_of<'s>(stream: &'s Stream, name: &str) -> &'s [Term] {
    stream
        .views
        .iter()
        .find(|view| view.name.text.eq_ignore_ascii_case(name))
        .map_or(&[], |view| &view.arguments)
}

impl Binder<'_> {
    /// Returns the source that the rest of the statement sees.
    pub fn stream(&mut self, stream: &Stream) -> Parsed<usize> {
        let alias = stream.alias.as_ref().map(|alias| alias.text.clone());
        let source = match &stream.origin {
            Origin::Events(events)
                if self.catalog.tables.contains_key(&events.name.text)
                    || self.catalog.databases.contains_key(&events.name.text) =>
            {
                return self.table(stream, events, alias);
            }
            Origin::Events(events) => {
                let source = self.add_source(
                    stream.at,
                    Names { alias: alias.clone(), origin: events.name.text.clone(), ..Names::default() },
                )?;
                let terms = self.take(events, &Sight::live(alias.as_deref()))?.concat();
                self.plan.sources[source].feed =
                    Feed::Events(all_of(terms).unwrap_or(Expr::Constant(Constant::Bool(true))));
                source
            }
            Origin::Pattern(pattern) => self.pattern(pattern, alias)?,
        };
        let (windows, statistics) = match stream.views.split_last() {
            Some((last, windows)) if last.name.text.eq_ignore_ascii_case("uni") => (windows, Some(last)),
            _ => (&stream.views[..], None),
        };
        self.plan.sources[source].window = self.window(source, windows, statistics.is_some())?;
        match (statistics, &stream.recognize) {
            (None, None) => Ok(source),
            (Some(view), None) => self.statistics(source, view, arguments_of(stream, "groupwin")),
            (None, Some(recognize)) if matches!(stream.origin, Origin::Events(_)) => {
                self.recognize(source, recognize)
            }
            (_, Some(recognize)) => Err(unsupported(recognize.at, "match_recognize on a pattern or on uni")),
        }
    }

    fn table(&mut self, stream: &Stream, events: &Events, alias: Option<String>) -> Parsed<usize> {
        let name = &events.name.text;
        if !events.conditions.is_empty()
            || !stream.views.is_empty()
            || stream.is_unidirectional
            || stream.recognize.is_some()
        {
            return Err(SyntaxError::new(
                stream.at,
                format!(
                    "{name} is a table of the app, and takes no filter or window; put conditions in `on` or `where`"
                ),
            ));
        }
        let table = self.catalog.tables.get(name);
        let columns = table.map(|table| table.columns.clone()).filter(|columns| !columns.is_empty());
        let source = self.add_source(
            stream.at,
            Names { alias, origin: name.clone(), labels: Vec::new(), kind: Kind::Table(columns) },
        )?;
        self.plan.sources[source].feed =
            if table.is_some() { Feed::Table(Vec::new()) } else { Feed::Attached };
        Ok(source)
    }

    /// Indexes the app's tables, once it is known what is read of them.
    pub fn load_tables(&mut self) {
        for source in 0..self.plan.sources.len() {
            let Some(table) =
                self.catalog.tables.get(&self.names[source].origin).filter(|_| self.is_table(source))
            else {
                continue;
            };
            let (moment, exprs) =
                (Moment::new(&self.plan, 0, Default::default()), &self.plan.sources[source].indexes);
            let mut indexes: Vec<Index> = exprs.iter().map(|_| Index::default()).collect();
            // Their numbers must differ from those of an instance's own rows.
            for (number, fields) in (1 << 62..).zip(table.rows()) {
                let row = std::sync::Arc::new(Row { number, values: moment.bare().read(source, fields) });
                indexes.iter_mut().zip(exprs).for_each(|(index, exprs)| {
                    index.add(moment.bare().on(source, &row).key(exprs), row.clone())
                });
            }
            drop(moment);
            self.plan.sources[source].feed = Feed::Table(indexes);
        }
    }

    /// Several sliding windows keep what all of them do.
    fn window(&mut self, source: usize, views: &[View], has_statistics: bool) -> Parsed<Option<Window>> {
        let (mut window, mut kinds, sight) =
            (Window::default(), Vec::<String>::new(), Sight::of(vec![source], Role::Plain));
        for view in views {
            let (at, kind) = (view.name.at, view.name.text.to_lowercase());
            let mut keys = || match self.exprs(view.arguments.iter().map(|term| &term.node), &sight) {
                Ok(keys) if keys.is_empty() => {
                    Err(SyntaxError::new(at, format!("`{kind}` takes one or more properties")))
                }
                keys => keys,
            };
            let was_set = match kind.as_str() {
                "groupwin" if kinds.is_empty() && window.groups.is_empty() => {
                    window.groups = keys()?;
                    continue;
                }
                "time" | "time_batch" => window.time.replace(period(view)?).is_some(),
                "length" | "length_batch" | "firstlength" => window.length.replace(length(view)?).is_some(),
                "unique" | "firstunique" => window.unique.replace(keys()?).is_some(),
                "lastevent" | "firstevent" | "keepall" if !view.arguments.is_empty() => {
                    return Err(SyntaxError::new(at, format!("`{kind}` takes no arguments")));
                }
                "lastevent" | "firstevent" => window.length.replace(1).is_some(),
                "keepall" => false,
                "groupwin" | "uni" => {
                    return Err(SyntaxError::new(at, "`groupwin` goes first and `uni` last, each once"));
                }
                _ => {
                    return Err(SyntaxError::new(
                        at,
                        format!(
                            "the window `{}` is not supported{}",
                            view.name.text,
                            did_you_mean(&kind, WINDOWS)
                        ),
                    ));
                }
            };
            (window.is_batch, window.keeps_first) = (
                window.is_batch || kind.ends_with("_batch"),
                window.keeps_first || kind.starts_with("first"),
            );
            let is_first_within_time = window.time.is_some() && kinds.len() == 1 && !window.is_batch;
            if was_set
                || !kinds.is_empty() && (window.is_batch || window.keeps_first && !is_first_within_time)
            {
                return Err(unsupported(
                    at,
                    format_args!("`{kind}` together with `{}`", kinds.join("` and `")),
                ));
            }
            kinds.push(kind);
        }
        let Some(at) = views.first().map(|view| view.name.at) else { return Ok(None) };
        self.needs_clock |= window.time.is_some();
        if kinds.is_empty() && !has_statistics {
            return Err(SyntaxError::new(at, "`groupwin` needs a window after it"));
        }
        let name = &self.plan.sources[source].name.clone();
        if !window.groups.is_empty() && (window.time.is_none() || window.is_batch || has_statistics) {
            self.grows(at, format!("groupwin keeps a window of {name} for every value that it has seen"));
        } else if window.time.is_none() && window.length.is_none() {
            self.grows(
                at,
                format!(
                    "the window keeps {} for good",
                    if window.unique.is_some() {
                        format!("a row of {name} for every value")
                    } else {
                        format!("every row of {name}")
                    }
                ),
            );
        }
        window.keeps_nothing = kinds.is_empty();
        Ok(Some(window))
    }

    fn statistics(&mut self, of: usize, view: &View, groups: &[Term]) -> Parsed<usize> {
        let [value, extras @ ..] = &view.arguments[..] else {
            return Err(SyntaxError::new(view.name.at, "`uni` takes a value"));
        };
        // Early versions of Esper named the property in quotes.
        let value = match &value.node.form {
            Form::Constant(Constant::Text(path)) => &Node {
                form: Form::Path(path.split('.').map(|name| Step::Member(name.to_owned())).collect()),
                ..value.node.clone()
            },
            _ => &value.node,
        };
        let (sight, extras) = (
            Sight::of(vec![of], Role::Plain),
            groups
                .iter()
                .chain(extras.iter().filter(|extra| groups.iter().all(|group| group.text != extra.text))),
        );
        let statistics = Statistics {
            of,
            value: self.expr(value, &sight)?,
            extras: self.exprs(extras.clone().map(|term| &term.node), &sight)?,
        };
        let labels = STATISTICS
            .iter()
            .map(|name| name.to_string())
            .chain(extras.map(|term| term.text.clone()))
            .collect();
        let source = self.derived(view.name.at, of, labels)?;
        let group = |column| self.slot(Slot::Field(Field::Own { source, column }));
        let unique = Some((STATISTICS.len()..).take(groups.len()).map(group).collect());
        (self.plan.sources[source].feed, self.plan.sources[source].window) =
            (Feed::Statistics(statistics), Some(Window { unique, ..Window::default() }));
        Ok(source)
    }

    /// A source that takes the place of another, with these columns.
    pub fn derived(&mut self, at: usize, of: usize, labels: Vec<String>) -> Parsed<usize> {
        let (alias, origin, columns) = (
            self.names[of].alias.take(),
            self.names[of].origin.clone(),
            labels.iter().map(|_| Column::Given).collect(),
        );
        let source = self.add_source(at, Names { alias, origin, labels, kind: Kind::Derived })?;
        self.plan.sources[source].columns = columns;
        self.plan.sources[source].name += " results";
        Ok(source)
    }
}
