//! The stream adapter: which events a stream has, and their triples.

use eventlets_expr::Filter;
use eventlets_model::time::format_instant;
use eventlets_model::{Event, Fields, Millis, Path, Value};
use hashbrown::{HashMap, HashSet};
use spareval::ExpressionTerm;

use crate::knowledge::{Object, Property, Sensor, Template};
use crate::term::{Stamp, Term};
use crate::vocabulary::{ATTR, JSON, decoded, encoded};

pub(crate) type Triple = [Term; 3];

/// The events of one sensor or one type, or all.
pub(crate) struct Feed {
    pub name: Term,
    pub filter: Filter,
    pub sensor: Option<Sensor>,
    /// What it says of each event, beside its attributes and any mapping.
    mark: Option<Term>,
    pub windows: Vec<usize>,
}

impl Feed {
    pub fn of_sensor(sensor: &Sensor) -> Self {
        let (name, filter, mark) =
            (Term::Iri(sensor.iri.as_str().into()), sensor.filter.clone(), Term::iri("ev:sensor"));
        Self { name, filter, sensor: Some(sensor.clone()), mark: Some(mark), windows: Vec::new() }
    }

    pub fn of_type(name: Term, event_type: Option<&str>) -> Self {
        let filter = event_type
            .and_then(|name| Filter::parse(&format!("type = {}", eventlets_expr::quoted(name))).ok());
        let mark = event_type.map(|_| Term::iri("rdf:type"));
        Self { name, filter: filter.unwrap_or_default(), sensor: None, mark, windows: Vec::new() }
    }
}

/// The predicates that a query can match. No other triple need be made.
#[derive(Default)]
pub(crate) struct Wanted {
    pub is_all: bool,
    predicates: HashSet<Term>,
    pub attributes: HashMap<String, Term>,
    nested: Vec<(Path, Term)>,
    pub wholes: Vec<(Path, Term)>,
}

impl Wanted {
    /// Gives the copy that triples will share, which is quicker to compare.
    pub fn add(&mut self, predicate: Term) -> Term {
        let predicate = self.predicates.get_or_insert(predicate).clone();
        if let Term::Iri(iri) = &predicate
            && let Some(name) = iri.strip_prefix(ATTR).map(decoded)
            && self.attributes.insert(name.clone(), predicate.clone()).is_none()
            && name.contains('.')
        {
            self.nested.push((Path::dotted(&name), predicate.clone()));
        } else if let Term::Iri(iri) = &predicate
            && let Some(name) = iri.strip_prefix(JSON)
            && self.wholes.iter().all(|(_, known)| *known != predicate)
        {
            self.wholes.push((Path::dotted(&decoded(name)), predicate.clone()));
        }
        predicate
    }

    fn get<'a>(&'a self, predicate: &'a Term) -> Option<&'a Term> {
        self.predicates.get(predicate).or(self.is_all.then_some(predicate))
    }
}

struct Lift<'a> {
    feed: &'a Feed,
    wanted: &'a Wanted,
    fields: Fields<'a>,
    time: Millis,
    stamp: Stamp,
    nodes: u32,
    triples: &'a mut Vec<Triple>,
}

pub(crate) fn lift(
    feed: &Feed,
    wanted: &Wanted,
    event: Event<'_>,
    time: Millis,
    stamp: Stamp,
    triples: &mut Vec<Triple>,
) {
    triples.clear();
    let (root, fields) = (Term::Node(stamp, 0), event.fields());
    let mut lift = Lift { feed, wanted, fields, time, stamp, nodes: 0, triples };
    if let Some(mark) = feed.mark.as_ref().and_then(|mark| wanted.get(mark)) {
        lift.triples.push([root.clone(), mark.clone(), feed.name.clone()]);
    }
    lift.attributes(&root, fields);
    for (path, predicate) in wanted.nested.iter().filter(|(path, _)| fields.get(path.as_str()).is_none()) {
        path.get(fields).into_iter().for_each(|value| lift.value(&root, predicate, value));
    }
    for (path, predicate) in &wanted.wholes {
        lift.add(&root, predicate, path.get(fields).map(Term::of_whole).unwrap_or_default());
    }
    for (index, template) in feed.sensor.iter().flat_map(|sensor| &sensor.mappings).enumerate() {
        let node = if index == 0 { root.clone() } else { lift.new_node() };
        lift.template(&node, template);
    }
    // A graph is a set.
    if triples.len() > 32 {
        let mut seen = HashSet::new();
        triples.retain(|triple| seen.insert(triple.clone()));
    } else {
        for index in (1..triples.len()).rev() {
            if triples[..index].iter().any(|other| other[2] == triples[index][2] && *other == triples[index])
            {
                triples.remove(index);
            }
        }
    }
}

impl Lift<'_> {
    fn new_node(&mut self) -> Term {
        self.nodes += 1;
        Term::Node(self.stamp, self.nodes)
    }

    fn add(&mut self, subject: &Term, predicate: &Term, object: Term) {
        self.triples.extend(object.is_bound().then(|| [subject.clone(), predicate.clone(), object]));
    }

    fn attributes(&mut self, subject: &Term, fields: Fields<'_>) {
        for field in fields.iter() {
            match self.wanted.attributes.get(field.name()) {
                Some(predicate) => self.value(subject, predicate, field.value()),
                None if self.wanted.is_all && !field.name().starts_with('$') => {
                    let predicate = Term::Iri([ATTR, &encoded(field.name())].concat().into());
                    self.value(subject, &predicate, field.value());
                }
                None => {}
            }
        }
    }

    fn value(&mut self, subject: &Term, predicate: &Term, value: Value<'_>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.value(subject, predicate, item)),
            Value::Object(fields) => {
                let node = self.new_node();
                self.add(subject, predicate, node.clone());
                self.attributes(&node, fields);
            }
            plain => self.add(subject, predicate, Term::of_value(plain)),
        }
    }

    /// The one that the event names, or the sensor's only one.
    fn property(&self) -> Option<&Property> {
        let all = &self.feed.sensor.as_ref()?.properties;
        let named = self.fields.get("property").and_then(Value::as_text);
        let by_name =
            |name: &str| all.iter().find(|it| it.names.iter().any(|known| known.eq_ignore_ascii_case(name)));
        named.and_then(by_name).or(all.first().filter(|_| all.len() == 1))
    }

    fn iri(&self, pieces: &[(String, Option<Path>)]) -> Option<Term> {
        let mut iri = String::new();
        for (text, path) in pieces {
            iri += text;
            if let Some(path) = path {
                iri +=
                    &encoded(&Some(Term::of_value(path.get(self.fields)?)).filter(Term::is_bound)?.lexical());
            }
        }
        Some(Term::Iri(iri.into()))
    }

    fn template(&mut self, subject: &Term, template: &Template) {
        for (predicate, object) in &template.0 {
            let inner = if let Object::Node(inner) = object { Some((self.new_node(), inner)) } else { None };
            inner.iter().for_each(|(node, inner)| self.template(node, inner));
            let Some(predicate) = self.wanted.get(predicate) else { continue };
            let term = match object {
                Object::Attribute(path) => {
                    path.get(self.fields).into_iter().for_each(|value| self.value(subject, predicate, value));
                    continue;
                }
                Object::Constant(term) => Some(term.clone()),
                Object::Iri(pieces) => self.iri(pieces),
                Object::Sensor => Some(self.feed.name.clone()),
                Object::Property => self.property().map(|property| property.term.clone()),
                Object::Feature => self.property().map(|property| property.feature.clone()),
                Object::Time => format_instant(self.time)
                    .parse()
                    .ok()
                    .map(|it| ExpressionTerm::DateTimeLiteral(it).into()),
                Object::Node(_) => inner.map(|(node, _)| node),
            };
            self.add(subject, predicate, term.unwrap_or_default());
        }
    }
}
