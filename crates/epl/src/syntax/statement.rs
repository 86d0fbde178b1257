//! Statements, and the clauses of a `select`.

use eventlets_expr::SyntaxError;

use super::tree::{Body, Context, Every, Form, Item, Mode, Name, Node, Output, Query, Select, Statement};
use super::{Parser, unsupported};
use crate::Parsed;

const STATEMENTS: [(&str, &str); 14] = [
    ("create window", "a named window (`create window`)"),
    ("create table", "`create table`"),
    ("create variable", "a variable (`create variable`)"),
    ("create constant", "a variable (`create constant variable`)"),
    ("create index", "`create index`"),
    ("create unique", "`create index`"),
    ("create expression", "a declared expression (`create expression`)"),
    ("create dataflow", "a dataflow (`create dataflow`)"),
    ("create variant", "a variant schema"),
    ("expression", "a declared expression"),
    ("inlined_class", "an inlined class"),
    ("on", "an `on` trigger"),
    ("update", "`update istream`"),
    ("import", "importing Java classes"),
];

/// They say nothing that matters here.
const IGNORED_ANNOTATIONS: [&str; 6] =
    ["description", "tag", "public", "protected", "private", "buseventtype"];

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Parsed<Statement> {
        let (at, name) = (self.at(), self.annotations()?);
        self.refuse(&STATEMENTS)?;
        self.refuse(&[("module", "a `module` declaration"), ("uses", "a `uses` declaration")])?;
        let start = self.next;
        let body = if self.take("create context") {
            Body::Context(self.context()?)
        } else if self.take("create") {
            self.schema()?
        } else {
            Body::Query(Box::new(self.query()?))
        };
        Ok(Statement { at, name, text: self.text_since(start), body })
    }

    fn annotations(&mut self) -> Parsed<Option<Name>> {
        let mut name = None;
        while self.take("@") {
            let annotation = self.name("the name of an annotation")?;
            if annotation.text.eq_ignore_ascii_case("name") {
                self.expect("(")?;
                name = Some(Name { at: self.at(), text: self.text_literal()? });
                self.expect(")")?;
            } else if IGNORED_ANNOTATIONS.iter().any(|known| known.eq_ignore_ascii_case(&annotation.text)) {
                self.skip_parentheses()?;
            } else {
                return Err(unsupported(annotation.at, format_args!("the annotation @{}", annotation.text)));
            }
        }
        Ok(name)
    }

    fn skip_parentheses(&mut self) -> Parsed<()> {
        let mut open = usize::from(self.take("("));
        while open > 0 {
            if self.is_at_end() || self.is(";") {
                return Err(self.unexpected("`)`"));
            }
            open = open + usize::from(self.is("(")) - usize::from(self.is(")"));
            self.next += 1;
        }
        Ok(())
    }

    /// Its properties are passed over: events need no schema.
    fn schema(&mut self) -> Parsed<Body> {
        self.take_one(&[("map", ()), ("json", ()), ("objectarray", ()), ("avro", ()), ("xml", ())]);
        self.expect("schema")?;
        let (name, mut parents) = (self.name("the name of a type")?, Vec::new());
        self.take("as");
        self.skip_parentheses()?;
        loop {
            self.refuse(&[("starttimestamp", "`starttimestamp`"), ("endtimestamp", "`endtimestamp`")])?;
            let Some(inherits) = self.take_one(&[("inherits", true), ("copyfrom", false)]) else {
                return Ok(Body::Schema { name, parents });
            };
            parents.extend(
                self.list(",", |parser| parser.name("the name of a type"))?.into_iter().filter(|_| inherits),
            );
        }
    }

    fn context(&mut self) -> Parsed<Context> {
        let name = self.name("the name of a context")?;
        self.take("as");
        self.refuse(&[
            ("start", "a temporal context (`start`)"),
            ("initiated", "an overlapping context (`initiated`)"),
            ("group", "a category context (`group by`)"),
            ("coalesce", "a hash context (`coalesce`)"),
            ("context", "a nested context"),
        ])?;
        self.expect("partition")?;
        self.take("by");
        let start = self.next;
        let partitions = self.list(",", |parser| {
            let property = |parser: &mut Self| parser.term_of(Self::primary);
            let mut properties = vec![property(parser)?];
            while parser.take("and") || parser.take(",") {
                properties.push(property(parser)?);
            }
            parser.expect("from")?;
            Ok((properties, parser.events()?))
        })?;
        self.refuse(&[
            ("initiated", "`initiated by` in a context"),
            ("terminated", "`terminated by` in a context"),
        ])?;
        Ok(Context { name, text: self.text_since(start), partitions })
    }

    fn query(&mut self) -> Parsed<Query> {
        let context = if self.take("context") { Some(self.name("the name of a context")?) } else { None };
        self.refuse(&[("into table", "`into table`"), ("insert irstream", "`insert irstream`")])?;
        self.refuse(&STATEMENTS)?;
        let mut insert = None;
        let inserts_removals = self.take_one(&[
            ("insert into", false),
            ("insert istream into", false),
            ("insert rstream into", true),
        ]);
        if inserts_removals.is_some() {
            let name = self.name("the name of a type")?;
            let columns = if self.is("(") {
                self.arguments(|parser| parser.name("the name of a column"))?
            } else {
                Vec::new()
            };
            insert = Some((name, columns));
        }
        self.refuse(&[("event - precedence", "`event-precedence`")])?;
        let mut select = self.select()?;
        if select.is_of_removals && inserts_removals == Some(false) {
            return Err(unsupported(
                select.at,
                "inserting other rows than those selected (write `insert rstream into`)",
            ));
        }
        select.is_of_removals |= inserts_removals == Some(true);
        Ok(Query { context, insert, select })
    }

    pub(super) fn select(&mut self) -> Parsed<Select> {
        let mut select = Select { at: self.at(), ..Select::default() };
        if self.is_ahead(1, ". epl") {
            return Err(SyntaxError::new(
                self.at(),
                "this takes statements; `eventlets run FILE.epl` runs a file",
            ));
        }
        self.expect("select")?;
        self.refuse(&[("irstream", "`irstream`")])?;
        select.is_of_removals = self.take_one(&[("rstream", true), ("istream", false)]).unwrap_or(false);
        select.is_distinct = self.take("distinct");
        select.items = self.list(",", Self::item)?;
        self.expect("from")?;
        let start = self.next;
        select.streams = self.streams()?;
        select.from_text = self.essence_since(start, false);
        if self.take("where") {
            select.condition = Some(self.term()?);
        }
        if self.take("group by") {
            self.refuse(&[
                ("rollup (", "`rollup`"),
                ("cube (", "`cube`"),
                ("grouping sets", "`grouping sets`"),
            ])?;
            select.groups = self.list(",", Self::term)?;
        }
        if self.take("having") {
            select.having = Some(self.expression()?);
        }
        if self.take("output") {
            select.output = Some(self.output()?);
        }
        if self.take("order by") {
            select.order = self.list(",", |parser| {
                Ok((parser.expression()?, parser.take_one(&[("desc", true), ("asc", false)]) == Some(true)))
            })?;
        }
        if self.take("limit") {
            let first = self.count()? as usize;
            select.limit = Some(match self.take_one(&[(",", true), ("offset", false)]) {
                Some(true) => (first, self.count()? as usize),
                Some(false) => (self.count()? as usize, first),
                None => (0, first),
            });
        }
        self.refuse(&[("for", "a delivery clause (`for`)")]).map(|()| select)
    }

    fn item(&mut self) -> Parsed<Item> {
        let at = self.at();
        if self.take("*") {
            return Ok(Item::Everything(at, None));
        }
        if !self.is_name(0) || !self.is_ahead(1, ". *") {
            return Ok(Item::Column(self.term()?, self.alias()?));
        }
        let stream = self.name("a stream")?.text;
        self.next += 2;
        Ok(match self.alias()? {
            None => Item::Everything(at, Some(stream)),
            alias => {
                let node = Node {
                    at,
                    form: Form::Path(vec![super::tree::Step::Member(stream.clone())]),
                    parts: Vec::new(),
                };
                Item::Column(super::tree::Term { node, text: stream }, alias)
            }
        })
    }

    fn output(&mut self) -> Parsed<Output> {
        self.refuse(&[("after", "`output after`")])?;
        let modes =
            [("all", Mode::All), ("first", Mode::First), ("last", Mode::Last), ("snapshot", Mode::Snapshot)];
        let mode = self.take_one(&modes).unwrap_or(Mode::Default);
        self.refuse(&[("at", "`output at`"), ("when", "`output when`")])?;
        self.expect("every")?;
        let at = self.at();
        let every = match self.period()? {
            Some(period) => Every::Time(period),
            None => {
                let count = self.count()?;
                self.take_one(&[("events", Every::Events(count)), ("event", Every::Events(count))])
                    .ok_or_else(|| self.unexpected("`events`, or a unit such as `seconds`"))?
            }
        };
        if matches!(every, Every::Time(0) | Every::Events(0)) {
            return Err(SyntaxError::new(at, "it must be above zero"));
        }
        self.refuse(&[("and when", "`when terminated`")]).map(|()| Output { mode, every })
    }
}
