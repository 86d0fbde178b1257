//! Reads one EPC, and says what is amiss with its arcs.

use eventlets_model::{Diagnostic, Place};
use hashbrown::{HashMap, HashSet};

use super::Converter;
use crate::xml::{self, Element, attribute};

const MAX_ITEMS: usize = 5000;
const MAX_ARCS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Event,
    Function,
    Xor,
    And,
    Or,
    /// An event that a stream task raises, with that function.
    Raised(usize),
    /// The message that tells other chains of that.
    Notice,
    /// What is left out of the BPMN.
    Gone,
    Role,
    Data,
    Application,
    Screen,
    /// It joins several roles or objects.
    Range,
}

/// The `attribute` elements of something, by their type in lower case.
#[derive(Clone, Default)]
pub(super) struct Attributes(HashMap<String, String>);

impl Attributes {
    fn of(element: Element<'_, '_>) -> Self {
        let read = |it| Some((attribute(it, "typeRef")?.to_lowercase(), attribute(it, "value")?.to_owned()));
        Self(xml::children(element, "attribute").filter_map(read).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&name.to_lowercase()).map(String::as_str)
    }
}

#[derive(Clone)]
pub(super) struct Item {
    pub sort: Sort,
    pub id: String,
    pub name: String,
    pub attributes: Attributes,
    pub offset: usize,
}

impl Item {
    pub fn is_connector(&self) -> bool {
        matches!(self.sort, Sort::Xor | Sort::And | Sort::Or)
    }

    pub fn is_in_flow(&self) -> bool {
        self.is_connector()
            || matches!(self.sort, Sort::Event | Sort::Function | Sort::Raised(_) | Sort::Notice)
    }

    /// Whether it is an Event Stream Processing Service.
    pub fn is_stream_service(&self) -> bool {
        self.sort == Sort::Application
            && ["eventlet", "streamService"].iter().any(|name| self.attributes.get(name).is_some())
    }
}

impl std::fmt::Display for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.sort {
            _ if self.is_connector() => write!(f, "the connector {}", self.id),
            Sort::Event => write!(f, "the event '{}' ({})", self.name, self.id),
            Sort::Function => write!(f, "the function '{}' ({})", self.name, self.id),
            _ => write!(f, "'{}' ({})", self.name, self.id),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Arc {
    pub ends: [usize; 2],
    pub name: String,
    pub attributes: Attributes,
    pub offset: usize,
}

pub(super) struct Chain {
    pub own: Item,
    pub items: Vec<Item>,
    pub flows: Vec<Arc>,
    pub relations: Vec<Arc>,
}

impl Chain {
    pub fn before(&self, item: usize) -> Vec<usize> {
        self.flows.iter().filter(|arc| arc.ends[1] == item).map(|arc| arc.ends[0]).collect()
    }

    pub fn after(&self, item: usize) -> Vec<usize> {
        self.flows.iter().filter(|arc| arc.ends[0] == item).map(|arc| arc.ends[1]).collect()
    }

    /// All that belongs to it, each with the arc that leads there, and whether that points away from it.
    pub fn related(&self, item: usize) -> Vec<(usize, &Arc, bool)> {
        let (mut found, mut open, mut seen) = (Vec::new(), vec![item], HashSet::<usize>::from_iter([item]));
        while let Some(from) = open.pop() {
            for arc in self.relations.iter().filter(|arc| arc.ends.contains(&from)) {
                let other = arc.ends[usize::from(arc.ends[0] == from)];
                match self.items[other].sort {
                    Sort::Range => open.extend(seen.insert(other).then_some(other)),
                    _ if self.items[other].is_in_flow() => {}
                    _ => found.push((other, arc, arc.ends[0] == from)),
                }
            }
        }
        found
    }

    /// The service that supports a function, and the arc that says with which capability.
    pub fn stream_service(&self, function: usize) -> Option<(usize, &Arc)> {
        self.related(function)
            .into_iter()
            .find(|&(item, ..)| self.items[item].is_stream_service())
            .map(|(item, arc, _)| (item, arc))
    }

    /// That of a flow out of an XOR or OR.
    pub fn condition<'c>(&'c self, arc: &'c Arc) -> Option<&'c str> {
        let [source, target] = arc.ends.map(|end| &self.items[end]);
        let own = target.attributes.get("condition").filter(|_| target.sort == Sort::Event);
        arc.attributes.get("condition").or(own).filter(|_| matches!(source.sort, Sort::Xor | Sort::Or))
    }

    pub fn ends_processing(arc: &Arc) -> bool {
        arc.attributes.get("capability").is_some_and(|name| name.eq_ignore_ascii_case("end processing"))
    }
}

fn item(element: Element<'_, '_>, sort: Sort, id: &str) -> Item {
    let name = xml::child(element, "name")
        .map(xml::text_of)
        .or_else(|| attribute(element, "name").map(str::to_owned));
    let (id, name) =
        (attribute(element, id).unwrap_or_default().to_owned(), xml::on_one_line(&name.unwrap_or_default()));
    Item { sort, id, name, attributes: Attributes::of(element), offset: element.range().start }
}

/// The attributes that mean something here, by the elements that can have them.
const ATTRIBUTES: [(&[&str], &[&str]); 5] = [
    (&["epc"], &["key"]),
    (&["event"], &["message", "timer", "condition"]),
    (
        &["application", "screen"],
        &["screen", "fields", "service", "eventlet", "streamservice", "substreamid", "start"],
    ),
    (&["dataField", "object"], &["eventtype", "filter", "substreamattribute", "external"]),
    (&["arc"], &["capability", "completioncondition", "timeout", "condition"]),
];

impl Converter<'_> {
    /// Other tools have attributes of their own, so only those that are or resemble ours are remarked on.
    fn check_attributes(&mut self, element: Element<'_, '_>) {
        let tag = element.tag_name().name();
        let ours = ATTRIBUTES.iter().flat_map(|(_, names)| names.iter().copied());
        for given in xml::children(element, "attribute") {
            let name = attribute(given, "typeRef").unwrap_or_default().to_lowercase();
            let Some(meant) =
                ours.clone().find(|it| *it == name).or_else(|| eventlets_model::nearest(&name, ours.clone()))
            else {
                continue;
            };
            let mut homes =
                ATTRIBUTES.iter().filter(|(_, names)| names.contains(&meant)).flat_map(|(tags, _)| *tags);
            let doubt = match (meant == name, homes.clone().any(|home| *home == tag)) {
                (true, false) => {
                    format!("has no effect on `{tag}`, only on `{}`", homes.next().unwrap_or(&""))
                }
                (false, true) => format!("is not known, and has no effect; did you mean `{meant}`?"),
                _ => continue,
            };
            self.warn(given.range().start, format!("the attribute `{name}` {doubt}"));
        }
    }

    pub(super) fn read(&mut self, epc: Element<'_, '_>) -> Result<Chain, Diagnostic> {
        let mut chain = Chain {
            own: item(epc, Sort::Gone, "epcId"),
            items: Vec::new(),
            flows: Vec::new(),
            relations: Vec::new(),
        };
        let mut by_id = HashMap::new();
        [epc].into_iter().chain(epc.children()).for_each(|element| self.check_attributes(element));
        for element in epc.children().filter(Element::is_element) {
            let sort = match element.tag_name().name() {
                "event" => Sort::Event,
                "function" | "processInterface" => Sort::Function,
                "xor" => Sort::Xor,
                "and" => Sort::And,
                "or" => Sort::Or,
                "role" | "participant" => Sort::Role,
                "object" | "dataField" => Sort::Data,
                "application" if Attributes::of(element).get("screen").is_none() => Sort::Application,
                "application" | "screen" => Sort::Screen,
                "range" => Sort::Range,
                "arc"
                | "attribute"
                | "documentation"
                | "toolInfo"
                | "graphics"
                | "configurationRequirement"
                | "configurationGuideline"
                | "configurationOrder" => continue,
                other => {
                    self.warn(
                        element.range().start,
                        format!("`{other}` is not an element of EPCs, and is left out"),
                    );
                    continue;
                }
            };
            let item = item(element, sort, "id");
            if xml::child(element, "toProcess").is_some() || element.tag_name().name() == "processInterface" {
                self.warn(
                    item.offset,
                    format!("{item} stands for another process, but becomes a task that does not start that"),
                );
            }
            if by_id.try_insert(item.id.clone(), chain.items.len()).is_err() {
                self.warn(
                    item.offset,
                    format!("{item} has the id of an earlier element, which gets all the arcs"),
                );
            }
            chain.items.push(item);
        }
        if chain.items.len() > MAX_ITEMS || xml::children(epc, "arc").count() > MAX_ARCS {
            let place = Place { line_text: None, ..Place::in_source(self.path, self.text, chain.own.offset) };
            return Err(Diagnostic::at(
                place,
                format!("an EPC has at most {MAX_ITEMS} elements and {MAX_ARCS} arcs"),
            ));
        }
        xml::children(epc, "arc").for_each(|arc| self.read_arc(&mut chain, arc, &by_id));
        (0..chain.items.len())
            .filter(|&index| chain.items[index].is_in_flow())
            .for_each(|index| self.count_arcs(&chain, index));
        Ok(chain)
    }

    fn read_arc(&mut self, chain: &mut Chain, element: Element<'_, '_>, by_id: &HashMap<String, usize>) {
        let (own, link) = (
            item(element, Sort::Gone, "id"),
            xml::child(element, "flow").or(xml::child(element, "relation")),
        );
        let [Some(source), Some(target)] =
            ["source", "target"].map(|end| by_id.get(attribute(link?, end)?).copied())
        else {
            return self.warn(
                own.offset,
                format!("the arc {} lacks its source or its target, and is left out", own.id),
            );
        };
        let is_reversed = match link.and_then(|link| attribute(link, "type")) {
            Some("input") => chain.items[source].is_in_flow(),
            Some("output") => chain.items[target].is_in_flow(),
            _ => false,
        };
        let ends = if is_reversed { [target, source] } else { [source, target] };
        let arc = Arc { ends, name: own.name, attributes: own.attributes, offset: own.offset };
        match ends.iter().all(|&end| chain.items[end].is_in_flow()) {
            true if chain.flows.iter().any(|known| known.ends == ends) => {
                let [source, target] = ends.map(|end| &chain.items[end]);
                self.warn(
                    arc.offset,
                    format!("the arc {} doubles that from {source} to {target}, and is left out", own.id),
                );
            }
            true => chain.flows.push(arc),
            false => chain.relations.push(arc),
        }
    }

    fn count_arcs(&mut self, chain: &Chain, index: usize) {
        let item = &chain.items[index];
        let fault = match (chain.before(index).len(), chain.after(index).len()) {
            (0, 0) => "has no arcs",
            (0, _) if item.sort != Sort::Event => "lacks an incoming arc, so the process can start there",
            (_, 0) if item.sort != Sort::Event => "lacks an outgoing arc, so the process ends there",
            (1, 1) if item.is_connector() => "neither splits nor joins; an arc may be missing",
            (2.., _) if !item.is_connector() => "has several incoming arcs, which are taken as joined by XOR",
            (_, 2..) if !item.is_connector() => "has several outgoing arcs, which are taken as split by AND",
            _ => return,
        };
        self.warn(item.offset, format!("{item} {fault}"));
    }
}
