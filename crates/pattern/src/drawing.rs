//! The elements and flows of a pattern, as they are drawn.

use eventlets_expr::{Expr, Filter};
use eventlets_markup::bpmn::{self, Extension, OURS, extension, is_bpmn};
use eventlets_markup::duration::Period;
use eventlets_markup::xml::{self, Element, attribute};
use eventlets_model::{Millis, excerpt};
use eventlets_rdf::Knowledge;

/// The pattern itself is the first node.
pub(crate) const ROOT: usize = 0;
const MAX_ELEMENTS: usize = 500;
const MAX_TIMES: usize = 1000;

const EXTENSIONS: [Extension; 6] = [
    ("pattern", &["process"], &["key", "within", "consume"]),
    ("input", &["intermediateCatchEvent", "startEvent"], &["type", "sensor", "filter", "key"]),
    ("output", &["endEvent"], &["type", "attributes"]),
    ("group", &["subProcess"], &["times", "within"]),
    ("inhibition", &["sequenceFlow"], &["within"]),
    ("gap", &["sequenceFlow"], &["atLeast", "atMost"]),
];
const ONLY_DRAWN: [&str; 8] = [
    "documentation",
    "extensionElements",
    "textAnnotation",
    "association",
    "group",
    "laneSet",
    "incoming",
    "outgoing",
];

/// An element, and what is wrong with it.
pub(crate) struct Refusal<'a>(pub Element<'a, 'a>, pub String);

pub(crate) type Outcome<'a, T> = Result<T, Refusal<'a>>;

#[derive(PartialEq)]
pub(crate) enum Events {
    OfType(String),
    OfSensors(Vec<String>),
}

pub(crate) struct Input {
    pub events: Events,
    /// All must hold.
    pub conditions: Vec<Expr>,
    pub keys: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Junction {
    And,
    Or,
}

pub(crate) enum Kind {
    Start,
    Input(Input),
    Gateway(Junction),
    Group { times: usize, within: Option<Millis> },
    End,
}

pub(crate) struct Node<'a> {
    pub element: Element<'a, 'a>,
    pub id: &'a str,
    pub kind: Kind,
    pub parent: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Link {
    /// With the least and the most time between its ends.
    Precedence([Option<Millis>; 2]),
    Inhibition {
        within: Option<Millis>,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Flow<'a> {
    pub element: Element<'a, 'a>,
    pub source: usize,
    pub target: usize,
    pub link: Link,
}

pub(crate) struct Drawing<'a> {
    pub nodes: Vec<Node<'a>>,
    pub flows: Vec<Flow<'a>>,
    pub keys: Vec<String>,
    pub consumes: bool,
}

pub(crate) fn setting<'a>(element: Element<'a, 'a>, of: &str, name: &str) -> Option<&'a str> {
    attribute(extension(element, of)?, name)
}

pub(crate) fn list(text: Option<&str>) -> Vec<String> {
    text.unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .map(str::to_owned)
        .collect()
}

/// An item of the output's attributes: `name = path`, or the path alone. Backticks, which a filter needs, may stay.
pub(crate) fn named_path(item: &str) -> (Option<&str>, String) {
    let (name, path) = item.split_once('=').map_or((None, item), |(name, path)| (Some(name.trim()), path));
    (name, path.trim().replace('`', ""))
}

fn duration<'a>(element: Element<'a, 'a>, of: &str, name: &str) -> Outcome<'a, Option<Millis>> {
    let read = |text| match Period::parse(text) {
        Ok(Period { months: 0, millis: millis @ 1..=eventlets_model::time::MAX_DURATION }) => Ok(millis),
        _ => Err(Refusal(
            element,
            format!("has `{name}` {:?}, which must be a duration like 7d or PT10M", excerpt(text)),
        )),
    };
    setting(element, of, name).map(read).transpose()
}

impl<'a> Drawing<'a> {
    pub fn read(process: Element<'a, 'a>, knowledge: Option<&Knowledge>) -> Outcome<'a, Self> {
        for ours in process.descendants().filter(|it| it.tag_name().namespace() == Some(OURS)) {
            let owner = ours.ancestors().nth(2).filter(is_bpmn).unwrap_or(process);
            bpmn::faults(ours, owner, &EXTENSIONS)
                .into_iter()
                .try_for_each(|fault| Err(Refusal(owner, fault)))?;
        }
        let consumes = match setting(process, "pattern", "consume") {
            None | Some("true" | "1") => true,
            Some("false" | "0") => false,
            Some(_) => {
                return Err(Refusal(process, "has a `consume` that is neither true nor false".to_owned()));
            }
        };
        let keys = list(setting(process, "pattern", "key"));
        let mut drawing = Self { nodes: Vec::new(), flows: Vec::new(), keys, consumes };
        drawing.add(
            process,
            Kind::Group { times: 1, within: duration(process, "pattern", "within")? },
            ROOT,
            knowledge,
        )?;
        Ok(drawing)
    }

    fn add(
        &mut self,
        element: Element<'a, 'a>,
        kind: Kind,
        parent: usize,
        knowledge: Option<&Knowledge>,
    ) -> Outcome<'a, ()> {
        let refuse = |predicate: &str| Refusal(element, predicate.to_owned());
        let (id, own) = (attribute(element, "id").ok_or_else(|| refuse("has no id"))?, self.nodes.len());
        if self.nodes.iter().any(|node| node.id == id) {
            return Err(refuse("has the id of an earlier element"));
        }
        let is_scope = matches!(kind, Kind::Group { .. });
        self.nodes.push(Node { element, id, kind, parent });
        let children = element
            .children()
            .filter(|it| is_scope && is_bpmn(it) && !ONLY_DRAWN.contains(&it.tag_name().name()));
        let (flows, elements): (Vec<_>, Vec<_>) =
            children.partition(|it| it.tag_name().name() == "sequenceFlow");
        if self.nodes.len() + elements.len() > MAX_ELEMENTS
            || self.flows.len() + flows.len() > 2 * MAX_ELEMENTS
        {
            return Err(refuse(&format!("is beyond the limit of {MAX_ELEMENTS} elements in a pattern")));
        }
        for child in elements {
            self.add(child, self.kind_of(child, knowledge)?, own, knowledge)?;
        }
        flows.into_iter().try_for_each(|flow| self.add_flow(flow, own))
    }

    fn kind_of(&self, element: Element<'a, 'a>, knowledge: Option<&Knowledge>) -> Outcome<'a, Kind> {
        let refuse = |predicate: String| Err(Refusal(element, predicate));
        let is_other = |name: &&str| {
            name.ends_with("EventDefinition") && !["message", "signal"].iter().any(|it| name.starts_with(it))
        };
        if let Some(definition) = element.children().map(|it| it.tag_name().name()).find(is_other) {
            return refuse(format!(
                "has a {definition}, which a pattern cannot; time is bounded by `within` and by gaps"
            ));
        }
        Ok(match element.tag_name().name() {
            "startEvent" if extension(element, "input").is_none() => Kind::Start,
            "startEvent" | "intermediateCatchEvent" => {
                Kind::Input(self.input(element, knowledge).map_err(|it| Refusal(element, it))?)
            }
            "endEvent" => Kind::End,
            "parallelGateway" => Kind::Gateway(Junction::And),
            "exclusiveGateway" | "inclusiveGateway" | "eventBasedGateway" => Kind::Gateway(Junction::Or),
            "subProcess" => match setting(element, "group", "times").unwrap_or("1").parse() {
                Ok(times @ 1..=MAX_TIMES) => {
                    Kind::Group { times, within: duration(element, "group", "within")? }
                }
                _ => return refuse(format!("has a `times` that is no whole number from 1 to {MAX_TIMES}")),
            },
            _ => {
                return refuse(
                    "cannot be translated: a pattern has only events, gateways and groups".to_owned(),
                );
            }
        })
    }

    fn input(&self, element: Element<'a, 'a>, knowledge: Option<&Knowledge>) -> Result<Input, String> {
        let given = |name| setting(element, "input", name);
        let events = match (given("type"), given("sensor"), attribute(element, "name")) {
            (Some(_), Some(_), _) => {
                return Err("has both a type and a sensor; a filter can test the type".to_owned());
            }
            (_, Some(sensors), _) => {
                Events::OfSensors(sensors.split_whitespace().map(str::to_owned).collect())
            }
            (Some(name), ..) | (.., Some(name)) => Events::OfType(xml::on_one_line(name)),
            _ => return Err("does not say which events it takes; give it a type or a sensor".to_owned()),
        };
        for sensor in if let Events::OfSensors(all) = &events { &all[..] } else { &[] } {
            if sensor.contains(['<', '>', '"', '{', '}', '|', '^', '`', '\\'])
                || knowledge.is_some_and(|it| it.sensor(sensor).is_none())
            {
                let hint = knowledge.map(|it| it.hint(sensor)).unwrap_or_default();
                return Err(format!(
                    "has the sensor <{}>, which the knowledge base does not describe{hint}",
                    excerpt(sensor)
                ));
            }
        }
        let filter = given("filter")
            .map(Filter::parse)
            .transpose()
            .map_err(|error| format!("has a filter that cannot be read: {error}"))?;
        let conditions =
            filter.map_or(Some(Vec::new()), |filter| filter.selector().cloned().map(Expr::into_conjuncts));
        let keys = given("key").map_or_else(|| self.keys.clone(), |own| list(Some(own)));
        if keys.len() != self.keys.len() {
            return Err(format!(
                "has a key of {} attributes, but the pattern's has {}",
                keys.len(),
                self.keys.len()
            ));
        }
        Ok(Input {
            events,
            keys,
            conditions: conditions
                .filter(|all| all.iter().all(crate::conditions::is_plain))
                .ok_or("has XPath or AMONG in its filter, which must be a plain selector")?,
        })
    }

    fn add_flow(&mut self, element: Element<'a, 'a>, scope: usize) -> Outcome<'a, ()> {
        let refuse = |predicate: &str| Refusal(element, predicate.to_owned());
        let end = |name| {
            let found = (1..self.nodes.len()).find(|&it| {
                self.nodes[it].parent == scope && Some(self.nodes[it].id) == attribute(element, name)
            });
            found.ok_or_else(|| refuse(&format!("has a {name} that is no element beside it")))
        };
        let (source, target) = (end("sourceRef")?, end("targetRef")?);
        let link = match (extension(element, "inhibition"), extension(element, "gap")) {
            _ if xml::child(element, "conditionExpression").is_some() => {
                return Err(refuse("has a condition; in a pattern, that is the filter of an event"));
            }
            (Some(_), Some(_)) => return Err(refuse("is an inhibition, and so cannot have a gap")),
            (Some(_), None) => Link::Inhibition { within: duration(element, "inhibition", "within")? },
            _ => {
                Link::Precedence([duration(element, "gap", "atLeast")?, duration(element, "gap", "atMost")?])
            }
        };
        self.flows.push(Flow { element, source, target, link });
        Ok(())
    }

    pub fn input_at(&self, node: usize) -> Option<&Input> {
        if let Kind::Input(input) = &self.nodes[node].kind { Some(input) } else { None }
    }

    pub fn inputs(&self) -> impl Iterator<Item = (usize, &Input)> {
        (0..self.nodes.len()).filter_map(|node| Some((node, self.input_at(node)?)))
    }

    /// `b.temp` is the attribute `temp` of the input whose id or name is `b`.
    pub fn qualified<'p>(&self, path: &'p str) -> Option<(usize, &'p str)> {
        let (first, rest) = path.split_once('.')?;
        let by_name =
            || self.inputs().find(|(node, _)| attribute(self.nodes[*node].element, "name") == Some(first));
        self.inputs()
            .find(|(node, _)| self.nodes[*node].id == first)
            .or_else(by_name)
            .map(|(node, _)| (node, rest))
    }

    pub fn refuse<T>(&self, node: usize, predicate: impl Into<String>) -> Outcome<'a, T> {
        Err(Refusal(self.nodes[node].element, predicate.into()))
    }
}
