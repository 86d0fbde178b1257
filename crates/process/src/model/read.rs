//! Reads the nodes and flows of one process.

use hashbrown::HashMap;

use super::definitions::{Definitions, extension, flag, is_bpmn, label, unprefixed};
use super::tasks::data_links;
use super::{Association, Flow, Kind, Node, Process, ROOT, Trigger, mark};
use crate::condition;
use crate::xml::{self, Element, attribute};

const MAX_NODES: usize = 10_000;
const MAX_FLOWS: usize = 30_000;
const MAX_DEPTH: usize = 32;

/// The names of the elements that take part in the flow.
const NODE_ENDINGS: [&str; 5] = ["Task", "Event", "Gateway", "Process", "Choreography"];
const OTHER_NODES: [&str; 4] = ["task", "event", "callActivity", "transaction"];

/// What a scope can hold beside nodes and flows. None of it has a say in what happens.
const INERT: [&str; 27] = [
    "documentation",
    "extensionElements",
    "laneSet",
    "dataObject",
    "dataObjectReference",
    "dataStoreReference",
    "textAnnotation",
    "association",
    "group",
    "ioSpecification",
    "ioBinding",
    "property",
    "auditing",
    "monitoring",
    "incoming",
    "outgoing",
    "dataInputAssociation",
    "dataOutputAssociation",
    "performer",
    "humanPerformer",
    "potentialOwner",
    "resourceRole",
    "supports",
    "supportedInterfaceRef",
    "categoryValueRef",
    "standardLoopCharacteristics",
    "multiInstanceLoopCharacteristics",
];

fn new_node(element: Element<'_, '_>, kind: Kind, parent: usize) -> Node {
    let (trigger, incoming, outgoing, listeners, starts) = Default::default();
    let interrupts = flag(element, "cancelActivity").or(flag(element, "isInterrupting")).unwrap_or(true);
    let is_handler = flag(element, "isForCompensation").unwrap_or(false);
    Node {
        label: label(element),
        kind,
        trigger,
        interrupts,
        parent,
        incoming,
        outgoing,
        listeners,
        starts,
        handler: None,
        is_handler,
    }
}

impl<'a, 'i> Definitions<'a, 'i> {
    pub(super) fn process(&mut self, element: Element<'a, 'i>) -> Option<Process> {
        let key =
            self.key_in(element, extension(element, "process")).unwrap_or_else(|| crate::INSTANCE.to_owned());
        let (flows, associations, by_mark) = Default::default();
        let nodes = vec![new_node(element, Kind::Scope, ROOT)];
        let mut process = Process { file: self.file.clone(), key, nodes, flows, associations, by_mark };
        let (mut elements, mut next) = (vec![element], 0);
        while next < elements.len() {
            if process.nodes[next].is_scope() {
                self.scope(&mut process, next, &mut elements)?;
            }
            next += 1;
        }
        if process.nodes.len() == 1 {
            return None;
        }
        elements
            .iter()
            .filter(|it| attribute(**it, "id").is_none())
            .for_each(|it| self.error(*it, "has no id"));
        process.by_mark =
            process.nodes.iter().map(|node| node.label.mark).zip(0..).collect::<HashMap<_, _>>();
        for (index, &element) in elements.iter().enumerate() {
            if process.nodes[index].is_scope() {
                xml::children(element, "sequenceFlow")
                    .for_each(|flow| self.flow(&mut process, flow, &elements));
            }
            self.attach(&mut process, index, element);
        }
        if process.flows.len() > MAX_FLOWS {
            self.unsupported(element, format!("it has over {MAX_FLOWS} flows"));
            return None;
        }
        let scopes = elements.iter().filter(|element| xml::child(**element, "association").is_some());
        let associations = scopes.flat_map(|scope| xml::children(*scope, "association"));
        let in_collaborations =
            xml::children(self.root, "collaboration").flat_map(|it| xml::children(it, "association"));
        associations.chain(in_collaborations).for_each(|association| link_handler(&mut process, association));
        process.connect(self.findings);
        Some(process)
    }

    fn scope(
        &mut self,
        process: &mut Process,
        scope: usize,
        elements: &mut Vec<Element<'a, 'i>>,
    ) -> Option<()> {
        for element in elements[scope].children().filter(is_bpmn) {
            let name = element.tag_name().name();
            if elements.len() > MAX_NODES || process.ancestry(scope).count() > MAX_DEPTH {
                self.unsupported(
                    elements[ROOT],
                    format!("it has over {MAX_NODES} elements, or over {MAX_DEPTH} levels of subprocesses"),
                );
                return None;
            }
            if NODE_ENDINGS.iter().any(|ending| name.ends_with(ending)) || OTHER_NODES.contains(&name) {
                let node = self.node(element, scope, [process.id(), &process.key]);
                process.nodes.push(node);
                elements.push(element);
            } else if name != "sequenceFlow" && !INERT.contains(&name) {
                self.unsupported(element, "it is not supported");
            }
        }
        Some(())
    }

    fn node(&mut self, element: Element<'a, 'i>, parent: usize, process: [&str; 2]) -> Node {
        let kind = self.task(element, process).unwrap_or_else(|| match element.tag_name().name() {
            "subProcess" if flag(element, "triggeredByEvent") == Some(true) => Kind::EventScope,
            "subProcess" => Kind::Scope,
            "startEvent" => Kind::Start,
            "endEvent" => Kind::End,
            "intermediateCatchEvent" => Kind::Catch,
            "intermediateThrowEvent" => Kind::Throw,
            "boundaryEvent" => Kind::Boundary(ROOT),
            "exclusiveGateway" => Kind::Exclusive,
            "parallelGateway" => Kind::Parallel,
            "inclusiveGateway" => Kind::Inclusive,
            "eventBasedGateway" => Kind::EventGateway,
            "callActivity" => {
                self.refused(element, "draw what it calls as a subprocess, or start that by a message")
            }
            _ => self.refused(element, "its kind is not supported"),
        });
        let mut node = new_node(element, kind, parent);
        node.trigger = match node.kind {
            Kind::Send | Kind::Receive => Trigger::Message(self.message(element, element, process[1])),
            _ if node.is_event() => self.trigger(element, process[1]),
            _ => Trigger::None,
        };
        node.interrupts |= matches!(node.trigger, Trigger::Error(_));
        self.refuse_options(element);
        if !matches!(node.trigger, Trigger::Message(_))
            && self.message_flows.contains_key(node.label.id.as_str())
        {
            self.warn(
                element,
                "has a message flow, but neither sends nor receives; make it a send task or a receive task",
            );
        }
        node
    }

    fn refuse_options(&mut self, element: Element<'a, 'i>) {
        let has = |name| xml::child(element, name).is_some();
        let is_several = |name| attribute(element, name).is_some_and(|count| count != "1" && count != "0");
        let refusals = [
            (has("multiInstanceLoopCharacteristics"), "multiple instances are not supported"),
            (has("standardLoopCharacteristics"), "draw its loop with a gateway"),
            (
                is_several("startQuantity") || is_several("completionQuantity"),
                "it takes or gives several tokens",
            ),
            (
                flag(element, "instantiate") == Some(true),
                "start the process by a message start event instead",
            ),
            (attribute(element, "eventGatewayType") == Some("Parallel"), "use a parallel gateway instead"),
        ];
        refusals
            .into_iter()
            .filter(|(applies, _)| *applies)
            .for_each(|(_, why)| self.unsupported(element, why));
        let links = ["dataInputAssociation", "dataOutputAssociation"]
            .into_iter()
            .flat_map(|name| xml::children(element, name));
        if links
            .flat_map(|link| link.children())
            .any(|part| ["transformation", "assignment"].contains(&part.tag_name().name()))
        {
            self.warn(element, "has data associations with assignments, which are not executed; all elements share the variables");
        }
    }

    fn flow(&mut self, process: &mut Process, element: Element<'a, 'i>, elements: &[Element<'a, 'i>]) {
        let end = |name| {
            let node = process.find(mark(unprefixed(attribute(element, name)?)))?;
            (node != ROOT).then_some(node)
        };
        let (Some(source), Some(target)) = (end("sourceRef"), end("targetRef")) else {
            return self.unsupported(element, "its source or its target is not in the process");
        };
        if process.nodes[source].parent != process.nodes[target].parent || attribute(element, "id").is_none()
        {
            let why = if attribute(element, "id").is_none() {
                "it has no id"
            } else {
                "it crosses the border of a subprocess"
            };
            return self.unsupported(element, why);
        }
        let text = xml::child(element, "conditionExpression")
            .map(xml::text_of)
            .filter(|text| !text.trim().is_empty());
        let is_default = attribute(elements[source], "default") == attribute(element, "id");
        let condition =
            text.filter(|_| !is_default).and_then(|text| self.attempt(element, condition::parse(&text)));
        if condition.is_some() && matches!(process.nodes[source].kind, Kind::Parallel | Kind::EventGateway) {
            self.warn(element, "has a condition, which its gateway does not look at");
        }
        process.add_flow(Flow {
            label: label(element),
            source,
            target,
            condition,
            is_default,
            is_back: false,
        });
    }

    fn attach(&mut self, process: &mut Process, index: usize, element: Element<'a, 'i>) {
        let links = data_links(element).into_iter().filter(|(_, other, _)| {
            self.element(other).is_some_and(|it| it.tag_name().name().ends_with("Reference"))
        });
        process.associations.extend(links.map(|(id, other, is_outgoing)| Association {
            id,
            node: index,
            other,
            is_outgoing,
        }));
        if !matches!(process.nodes[index].kind, Kind::Boundary(_)) {
            return;
        }
        let host = attribute(element, "attachedToRef").and_then(|id| process.find(mark(unprefixed(id))));
        let is_activity = |node: &Node| {
            !node.is_event() && !node.is_gateway() && node.parent == process.nodes[index].parent
        };
        match host.filter(|&host| host != ROOT && is_activity(&process.nodes[host])) {
            Some(host) => {
                process.nodes[index].kind = Kind::Boundary(host);
                process.nodes[host].listeners.push(index);
            }
            None => {
                self.unsupported(element, "it is not attached to an activity beside it");
                (process.nodes[index].kind, process.nodes[index].trigger) = (Kind::Task, Trigger::None);
            }
        }
    }
}

fn link_handler(process: &mut Process, association: Element<'_, '_>) {
    let ends =
        ["sourceRef", "targetRef"].map(|end| process.find(mark(unprefixed(attribute(association, end)?))));
    let [Some(first), Some(second)] = ends else { return };
    for (boundary, handler) in [(first, second), (second, first)] {
        let (own, other) = (&process.nodes[boundary], &process.nodes[handler]);
        if let (&Kind::Boundary(host), Trigger::Compensation(_)) = (&own.kind, &own.trigger)
            && other.parent == own.parent
            && handler != ROOT
            && !(other.is_event() || other.is_gateway())
        {
            let id = attribute(association, "id").unwrap_or_default().to_owned();
            process.associations.push(Association {
                id,
                node: boundary,
                other: other.label.id.clone(),
                is_outgoing: true,
            });
            (process.nodes[host].handler, process.nodes[handler].is_handler) = (Some(handler), true);
        }
    }
}
