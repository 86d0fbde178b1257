//! `STREAM` blocks: which events they take, their triple patterns, and the key that partitions them.

use eventlets_expr::{KeyExpr, SyntaxError};
use eventlets_model::Value;
use spargebra::algebra::GraphPattern;
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

use super::algebra::{as_term, connected, variable_in};
use super::{Column, Compiler, Outcome, Relation, Scope, position};
use crate::feed::Feed;
use crate::plan::{Operator, Scan, Slot, Window};
use crate::syntax::Extent;
use crate::term::Term;
use crate::vocabulary::{ATTR, BASE, JSON, decoded, iri, local_name, shown};

const MAX_SCAN_PATTERNS: usize = 200;

pub(super) struct Stream {
    pub offset: usize,
    variable: Option<String>,
    /// Each variable that stands for an attribute, with its name.
    attributes: Vec<(String, String)>,
}

impl Compiler<'_> {
    fn feeds(&mut self, name: &NamedNodePattern, offset: usize, scope: &Scope) -> Outcome<Vec<Feed>> {
        let knowledge = self.knowledge;
        let name = match name {
            NamedNodePattern::NamedNode(name) => name.as_str(),
            NamedNodePattern::Variable(variable) => {
                let allowed = scope.allowed.get(variable.as_str()).map(hashbrown::HashSet::<_>::from_iter);
                let is_allowed =
                    |iri: &str| allowed.as_ref().is_none_or(|all| all.contains(&Term::Iri(iri.into())));
                let feeds = Vec::from_iter(
                    knowledge.sensors().iter().filter(|it| is_allowed(&it.iri)).map(Feed::of_sensor),
                );
                let none = || {
                    SyntaxError::new(
                        offset,
                        format!("the knowledge base has no sensor that {variable} can be"),
                    )
                };
                return if feeds.is_empty() { Err(none()) } else { Ok(feeds) };
            }
        };
        let event_type = name.strip_prefix(BASE).map_or_else(|| local_name(name), decoded);
        Ok(vec![match knowledge.sensor(name) {
            Some(sensor) => Feed::of_sensor(sensor),
            None if name == iri("ev:events") => Feed::of_type(Term::iri(name), None),
            None => {
                if !name.starts_with(BASE) && !knowledge.sensors().is_empty() {
                    let (name, hint) = (shown(name), knowledge.hint(name));
                    let message = format!(
                        "<{name}> is no described sensor, so it stands for the events of type {event_type}{hint}"
                    );
                    self.warnings.push(SyntaxError::new(offset, message));
                }
                Feed::of_type(Term::Iri(name.into()), Some(&event_type))
            }
        }])
    }

    pub(super) fn stream(
        &mut self,
        extent: Extent,
        offset: usize,
        block: &GraphPattern,
        scope: &Scope,
    ) -> Outcome<Relation> {
        let lacking =
            || SyntaxError::new(offset, "a STREAM needs a triple pattern, such as ?event attr:temp ?temp");
        let GraphPattern::Graph { name, inner } = block else { return Err(lacking()) };
        let window = self.plan.windows.len();
        for feed in self.feeds(name, offset, scope)? {
            if let Some(sensor) =
                feed.sensor.as_ref().filter(|sensor| sensor.has_namesake && self.warnings.len() < 20)
            {
                let message = format!(
                    "another sensor's IRI ends as <{}> does, so its events must have all of it as their `sensor`",
                    sensor.name()
                );
                self.warnings.push(SyntaxError::new(offset, message));
            }
            let known = self.plan.feeds.iter().position(|other| other.name == feed.name);
            let index = known.unwrap_or_else(|| (self.plan.feeds.len(), self.plan.feeds.push(feed)).0);
            self.plan.feeds[index].windows.push(window);
        }
        self.plan.wanted.is_all |= matches!(extent, Extent::Triples(_));
        self.plan.windows.push(Window { extent, scans: Vec::new(), is_negated: scope.is_negated });
        self.streams.push(Stream { offset, variable: variable_in(&as_term(name)), attributes: Vec::new() });
        let rows = self.pattern(inner, &Scope { window: Some(window), ..scope.clone() })?;
        if self.plan.windows[window].scans.is_empty() { Err(lacking()) } else { Ok(rows) }
    }

    /// The subjects of a stream are the nodes of its events, so patterns that share one match the same event.
    pub(super) fn scans(&mut self, triples: &[&TriplePattern], scope: &Scope) -> Outcome<Vec<Relation>> {
        let Some(window) = scope.window else { return Ok(Vec::new()) };
        let subject = |triple: &&TriplePattern| {
            let message = || {
                format!(
                    "the subject of a stream's triple is an event, not {}; write what the knowledge base has outside STREAM",
                    triple.subject
                )
            };
            variable_in(&triple.subject)
                .ok_or_else(|| SyntaxError::new(self.streams[window].offset, message()))
        };
        let subjects = triples.iter().map(subject).collect::<Outcome<Vec<_>>>()?;
        let nodes = |triple: &TriplePattern| {
            [&triple.subject, &triple.object]
                .into_iter()
                .filter_map(variable_in)
                .filter(|it| subjects.contains(it))
                .collect()
        };
        connected(triples.iter().map(|&triple| (triple, nodes(triple))))
            .into_iter()
            .map(|group| self.scan(&group, &subjects, window))
            .collect()
    }

    fn scan(&mut self, triples: &[&TriplePattern], subjects: &[String], window: usize) -> Outcome<Relation> {
        let has_sensors =
            self.plan.feeds.iter().any(|feed| feed.sensor.is_some() && feed.windows.contains(&window));
        let (stream, wanted, mut columns) = (&mut self.streams[window], &mut self.plan.wanted, Vec::new());
        if triples.len() > MAX_SCAN_PATTERNS {
            return Err(SyntaxError::new(
                stream.offset,
                format!("an event can match at most {MAX_SCAN_PATTERNS} triple patterns"),
            ));
        }
        let mut column = |name: String| {
            position(&columns, &name).unwrap_or_else(|| {
                columns.push(Column { is_certain: true, is_event: subjects.contains(&name), name });
                columns.len() - 1
            })
        };
        let mut slot = |term: &TermPattern| match term {
            TermPattern::NamedNode(node) => Slot::Constant(oxrdf::Term::from(node.clone()).into()),
            TermPattern::Literal(literal) => Slot::Constant(oxrdf::Term::from(literal.clone()).into()),
            other => Slot::Column(column(variable_in(other).unwrap_or_default())),
        };
        let mut patterns = Vec::new();
        for triple in triples {
            let mut slots = [&triple.subject, &as_term(&triple.predicate), &triple.object].map(&mut slot);
            match &mut slots[1] {
                Slot::Constant(predicate) => *predicate = wanted.add(predicate.clone()),
                Slot::Column(_) => wanted.is_all = true,
            }
            if let Slot::Constant(Term::Iri(predicate)) = &slots[1]
                && triples.iter().all(|other| other.object != triple.subject)
            {
                stream
                    .attributes
                    .extend(variable_in(&triple.object).zip(predicate.strip_prefix(ATTR).map(decoded)));
            }
            if let [_, Slot::Constant(Term::Iri(predicate)), object] = &mut slots {
                let is_attribute = predicate.starts_with(ATTR) || predicate.starts_with(JSON);
                // No attribute is a decimal, so `attr:v 1.5` could match nothing.
                if let (true, Slot::Constant(term @ Term::Other(_))) = (is_attribute, object)
                    && term.as_decimal().is_some()
                {
                    *term = Term::of_value(Value::Float(term.lexical().parse().unwrap_or_default()));
                }
                if !is_attribute && !has_sensors && **predicate != iri("rdf:type") {
                    let message = format!(
                        "no event of this stream has <{}>; an attribute is written like attr:{}",
                        shown(predicate),
                        local_name(predicate)
                    );
                    self.warnings.push(SyntaxError::new(stream.offset, message));
                }
            }
            patterns.push(slots);
        }
        let stream = stream.variable.clone().map(&mut column);
        let rows = self.add(
            Operator::Scan(Scan { patterns, width: columns.len(), stream, conditions: Vec::new() }),
            columns,
        );
        self.plan.windows[window].scans.push(rows.id);
        Ok(rows)
    }

    pub(super) fn key(&self) -> Outcome<KeyExpr> {
        let attributes_in = |stream: &Stream| {
            let find = |name: &String| {
                let missing = || {
                    format!(
                        "to partition by ?{name}, each STREAM needs a triple like ?event attr:{name} ?{name}"
                    )
                };
                let found = stream.attributes.iter().find(|(variable, _)| variable == name);
                found
                    .map(|(_, attribute)| attribute.clone())
                    .ok_or_else(|| SyntaxError::new(stream.offset, missing()))
            };
            self.syntax.partition.iter().map(find).collect::<Outcome<Vec<_>>>()
        };
        let key_of = |attributes: &[String]| {
            let mut key = KeyExpr::default();
            let pushed = attributes.iter().try_for_each(|name| key.push(name));
            pushed.map(|()| key).map_err(|error| self.syntax.error(&["partition"], error.message))
        };
        let by_window = self.streams.iter().map(attributes_in).collect::<Outcome<Vec<_>>>()?;
        let mut cases = Vec::new();
        for feed in &self.plan.feeds {
            let own = &by_window[feed.windows[0]];
            if let Some(&other) = feed.windows.iter().find(|&&window| by_window[window] != *own) {
                let message =
                    "an event goes to one partition, but another STREAM has its key in other attributes";
                return Err(SyntaxError::new(self.streams[other].offset, message));
            }
            cases.extend(
                (*own != by_window[0])
                    .then(|| key_of(own).map(|key| (feed.filter.clone(), key)))
                    .transpose()?,
            );
        }
        Ok(key_of(&by_window[0])?.with_cases(cases))
    }
}
