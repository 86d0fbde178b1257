//! Writes each item of an EPC as its element of BPMN. The letters are those of the dissertation's Figure 5.14.

use std::collections::BTreeMap;

use super::Converter;
use super::chain::{Arc, Chain, Item, Sort};
use crate::condition::type_is;
use crate::xml::Tag;

const CAPABILITIES: [&str; 3] =
    ["start processing", "start processing with completion condition", "end processing"];

fn extended(extension: Tag) -> Tag {
    Tag::new("extensionElements").holding([extension])
}

fn formal(tag: &str, text: &str) -> Tag {
    Tag::new(tag).with("xsi:type", "tFormalExpression").text(text)
}

struct Mapper<'m, 'a> {
    converter: &'m mut Converter<'a>,
    chain: &'m Chain,
    id: String,
    /// By item.
    ids: Vec<String>,
    /// The data objects so far. An EPC draws the same one many times.
    data: BTreeMap<String, String>,
    /// Elements that come with others.
    extras: Vec<Tag>,
    /// By connector, its one flow without a condition.
    defaults: BTreeMap<usize, String>,
}

impl Converter<'_> {
    pub(super) fn process(&mut self, mut chain: Chain) -> Tag {
        chain.close_ends();
        chain.gather_starts();
        chain.drop_inner_events(|item| {
            self.message_of(item).is_some() || item.attributes.get("timer").is_some()
        });
        let own = &chain.own;
        let id = self.new_id(
            &if own.name.is_empty() { format!("epc_{}", own.id) } else { own.name.clone() },
            own.offset,
        );
        let short = &id[..id.floor_char_boundary(60)];
        let ids = chain
            .items
            .iter()
            .map(|item| self.new_id(&format!("{short}_{}", item.id), item.offset))
            .collect();
        let mut mapper = Mapper {
            converter: self,
            chain: &chain,
            id,
            ids,
            data: BTreeMap::new(),
            extras: Vec::new(),
            defaults: BTreeMap::new(),
        };
        let flows: Vec<_> = chain.flows.iter().map(|arc| mapper.flow(arc)).collect();
        let nodes: Vec<_> = (0..chain.items.len()).filter_map(|index| mapper.node(index)).collect();
        let key = own.attributes.get("key").map(|key| extended(Tag::new("ev:process").with("key", key)));
        let process = Tag::new("process")
            .with("id", &mapper.id)
            .with_some("name", Some(&own.name).filter(|name| !name.is_empty()));
        process.with("isExecutable", true).holding(key).holding(nodes).holding(mapper.extras).holding(flows)
    }

    fn message_of<'i>(&self, event: &'i Item) -> Option<&'i str> {
        event.attributes.get("message").or(self.raised.contains(&event.name).then_some(&event.name))
    }
}

impl Mapper<'_, '_> {
    fn new_id(&mut self, beside: usize, suffix: &str) -> String {
        self.converter.new_id(&format!("{}_{suffix}", self.ids[beside]), self.chain.items[beside].offset)
    }

    fn tag(&self, name: &str, index: usize) -> Tag {
        let item = &self.chain.items[index];
        Tag::new(name)
            .with("id", &self.ids[index])
            .with_some("name", Some(&item.name).filter(|name| !name.is_empty() && !item.is_connector()))
    }

    fn refer(&mut self, kind: &'static str, name: &str, offset: usize) -> Tag {
        Tag::new(&format!("{kind}EventDefinition"))
            .with(&format!("{kind}Ref"), self.converter.shared_id(kind, name, offset))
    }

    fn flow(&mut self, arc: &Arc) -> Tag {
        let ([source, target], id) = (arc.ends, self.new_id(arc.ends[0], "flow"));
        let condition = self.chain.condition(arc).map(|text| formal("conditionExpression", text));
        let others =
            || self.chain.flows.iter().filter(|other| other.ends[0] == source && other.ends != arc.ends);
        if condition.is_none()
            && others().next().is_some()
            && others().all(|other| self.chain.condition(other).is_some())
        {
            self.defaults.insert(source, id.clone());
        }
        let flow = Tag::new("sequenceFlow")
            .with("id", id)
            .with_some("name", Some(&arc.name).filter(|name| !name.is_empty()));
        flow.with("sourceRef", &self.ids[source]).with("targetRef", &self.ids[target]).holding(condition)
    }

    fn awaited(&mut self, item: &Item) -> Option<Tag> {
        let timer = || {
            Some(
                Tag::new("timerEventDefinition")
                    .holding([formal("timeDuration", item.attributes.get("timer")?)]),
            )
        };
        let message = self.converter.message_of(item).filter(|_| item.sort == Sort::Event);
        message.map(|name| self.refer("message", name, item.offset)).or_else(timer)
    }

    fn node(&mut self, index: usize) -> Option<Tag> {
        let (chain, item) = (self.chain, &self.chain.items[index]);
        Some(match item.sort {
            Sort::Xor => {
                let next = chain.after(index);
                let is_awaited =
                    |&it: &usize| !chain.after(it).is_empty() && self.awaited(&chain.items[it]).is_some();
                let waits = next.len() > 1 && next.iter().all(is_awaited);
                self.tag(if waits { "eventBasedGateway" } else { "exclusiveGateway" }, index)
                    .with_some("default", self.defaults.get(&index).filter(|_| !waits))
            }
            Sort::And => self.tag("parallelGateway", index),
            Sort::Or => self.tag("inclusiveGateway", index).with_some("default", self.defaults.get(&index)),
            Sort::Event => {
                match (chain.before(index).is_empty(), chain.after(index).is_empty(), self.awaited(item)) {
                    (true, _, awaited) => self.tag("startEvent", index).holding(awaited),
                    (_, _, Some(awaited)) => self.tag("intermediateCatchEvent", index).holding([awaited]),
                    (_, true, None) => self.tag("endEvent", index),
                    (_, false, None) => self.tag("intermediateThrowEvent", index),
                }
            }
            // d
            Sort::Raised(function) => {
                let condition =
                    item.attributes.get("condition").map_or_else(|| type_is(&item.name), str::to_owned);
                let event = self
                    .tag("boundaryEvent", index)
                    .with("attachedToRef", &self.ids[function])
                    .with("cancelActivity", false);
                event.holding([
                    Tag::new("conditionalEventDefinition").holding([formal("condition", &condition)])
                ])
            }
            Sort::Notice => self.tag("endEvent", index).holding([self.refer(
                "message",
                &chain.items[*chain.before(index).first()?].name,
                item.offset,
            )]),
            Sort::Function => self.function(index),
            _ => return None,
        })
    }

    fn stop_signal(&mut self, service: usize) -> Tag {
        let item = &self.chain.items[service];
        self.refer(
            "signal",
            &format!("stop {}", if item.name.is_empty() { &item.id } else { &item.name }),
            item.offset,
        )
    }

    fn function(&mut self, index: usize) -> Tag {
        let (chain, mut related) = (self.chain, self.chain.related(index));
        let has = |sort| related.iter().map(|&(item, ..)| &chain.items[item]).find(|item| item.sort == sort);
        let (tag, extension) = match (chain.stream_service(index), has(Sort::Screen), has(Sort::Application))
        {
            // c
            (Some((service, arc)), ..) if Chain::ends_processing(arc) => {
                return self.tag("intermediateThrowEvent", index).holding([self.stop_signal(service)]);
            }
            (Some((service, arc)), ..) => {
                related.extend(chain.related(service));
                ("serviceTask", Some(self.stream_task(index, service, arc)))
            }
            (None, Some(screen), _) => (
                "userTask",
                screen.attributes.get("fields").map(|fields| Tag::new("ev:form").with("fields", fields)),
            ),
            (None, None, Some(application)) => (
                "serviceTask",
                application.attributes.get("service").map(|name| Tag::new("ev:call").with("service", name)),
            ),
            (None, None, None) => (if has(Sort::Role).is_some() { "manualTask" } else { "task" }, None),
        };
        let (mut inputs, mut outputs, mut performers, mut seen) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let placeholder = self.new_id(index, "input");
        for (other, _, is_output) in related {
            let item = &chain.items[other];
            if seen.contains(&(item.sort, &item.name, is_output)) && !item.name.is_empty() {
                continue;
            }
            seen.push((item.sort, &item.name, is_output));
            if item.sort == Sort::Role {
                let resource = self.converter.shared_id("resource", &item.name, item.offset);
                performers.push(Tag::new("performer").holding([Tag::new("resourceRef").text(resource)]));
            } else if item.sort == Sort::Data {
                let (id, object) = (self.new_id(index, "data"), self.data_object(other));
                let target = |id: &str| Tag::new("targetRef").text(id);
                match is_output {
                    true => outputs
                        .push(Tag::new("dataOutputAssociation").with("id", id).holding([target(&object)])),
                    false => inputs.push(
                        Tag::new("dataInputAssociation")
                            .with("id", id)
                            .holding([Tag::new("sourceRef").text(object), target(&placeholder)]),
                    ),
                }
            }
        }
        let property = (!inputs.is_empty())
            .then(|| Tag::new("property").with("id", placeholder).with("name", "__targetRef_placeholder"));
        self.tag(tag, index)
            .holding(extension.map(extended))
            .holding(property)
            .holding(inputs)
            .holding(outputs)
            .holding(performers)
    }

    fn stream_task(&mut self, function: usize, service: usize, arc: &Arc) -> Tag {
        let (chain, its) = (self.chain, &self.chain.items[service]);
        let setting = |name| arc.attributes.get(name).or(its.attributes.get(name));
        if let Some(unknown) = arc
            .attributes
            .get("capability")
            .filter(|name| !CAPABILITIES.contains(&name.to_lowercase().as_str()))
        {
            let hint = eventlets_model::did_you_mean(unknown, CAPABILITIES);
            self.converter.warn(
                arc.offset,
                format!("the capability `{unknown}` is not known, and is taken as `start processing`{hint}"),
            );
        }
        let is_same =
            |other: usize| other == service || !its.name.is_empty() && chain.items[other].name == its.name;
        let is_ending = |arc: &Arc| Chain::ends_processing(arc) && arc.ends.into_iter().any(is_same);
        // b
        if chain.relations.iter().any(is_ending) {
            let event = Tag::new("boundaryEvent")
                .with("id", self.new_id(function, "stop"))
                .with("attachedToRef", &self.ids[function]);
            let signal = self.stop_signal(service);
            self.extras.push(event.with("cancelActivity", false).holding([signal]));
        }
        // a
        let names = ["eventlet", "start", "subStreamId", "completionCondition", "timeout"];
        names.into_iter().fold(Tag::new("ev:streamTask"), |tag, name| tag.with_some(name, setting(name)))
    }

    fn data_object(&mut self, index: usize) -> String {
        let item = &self.chain.items[index];
        let name = if item.name.is_empty() { &item.id } else { &item.name };
        if !self.data.contains_key(name) {
            let names = [
                ("type", "eventType"),
                ("filter", "filter"),
                ("key", "subStreamAttribute"),
                ("external", "external"),
            ];
            let stream = names.into_iter().fold(Tag::new("ev:stream"), |tag, (ours, its)| {
                tag.with_some(ours, item.attributes.get(its))
            });
            let is_stream = ["eventType", "filter"].iter().any(|name| item.attributes.get(name).is_some());
            let object = self.new_id(index, "object");
            let reference = self
                .tag("dataObjectReference", index)
                .with("dataObjectRef", &object)
                .holding(is_stream.then(|| extended(stream)));
            self.extras.extend([Tag::new("dataObject").with("id", object), reference]);
        }
        self.data.entry(name.clone()).or_insert_with(|| self.ids[index].clone()).clone()
    }
}
