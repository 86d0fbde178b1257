//! Reads what an event waits for, or throws.

use eventlets_expr::Filter;

use super::definitions::{Definitions, extension, is_bpmn, label, names, unprefixed};
use super::{Topic, Trigger};
use crate::condition::{self, type_is, unwrapped};
use crate::timing::{Form, Schedule, Timer};
use crate::xml::{self, Element, attribute};

impl<'a, 'i> Definitions<'a, 'i> {
    pub(super) fn definitions_in(&self, event: Element<'a, 'i>) -> Vec<Element<'a, 'i>> {
        let own = event.children().filter(is_bpmn).filter_map(|child| match child.tag_name().name() {
            "eventDefinitionRef" => self.element(xml::text_of(child).trim()).or(Some(child)),
            name => name.ends_with("EventDefinition").then_some(child),
        });
        own.collect()
    }

    /// `key` is that of the process.
    pub(super) fn trigger(&mut self, event: Element<'a, 'i>, key: &str) -> Trigger {
        let definition = match self.definitions_in(event)[..] {
            [] => return Trigger::None,
            [only] => only,
            _ => {
                self.unsupported(event, "it has several event definitions; draw an event for each");
                return Trigger::None;
            }
        };
        let code = |reference, code| {
            let named = self
                .referenced(definition, reference)
                .and_then(|it| attribute(it, code).or(attribute(it, "name")).or(attribute(it, "id")));
            named.or(attribute(definition, reference)).map(str::to_owned)
        };
        let own_name = || label(event).title().to_owned();
        let trigger = match definition.tag_name().name() {
            "messageEventDefinition" => Ok(Trigger::Message(self.message(event, definition, key))),
            "signalEventDefinition" => {
                Ok(Trigger::Signal(code("signalRef", "name").unwrap_or_else(own_name)))
            }
            "errorEventDefinition" => Ok(Trigger::Error(code("errorRef", "errorCode"))),
            "escalationEventDefinition" => Ok(Trigger::Escalation(code("escalationRef", "escalationCode"))),
            "terminateEventDefinition" => Ok(Trigger::Terminate),
            "linkEventDefinition" => {
                Ok(Trigger::Link(attribute(definition, "name").map_or_else(own_name, str::to_owned)))
            }
            "compensateEventDefinition" => Ok(Trigger::Compensation(
                attribute(definition, "activityRef").map(|id| unprefixed(id).to_owned()),
            )),
            "conditionalEventDefinition" => match xml::child(definition, "condition").map(xml::text_of) {
                Some(text) if !text.trim().is_empty() => condition::parse(&text).map(Trigger::Condition),
                _ => Err("it has no condition".to_owned()),
            },
            "timerEventDefinition" => timer(definition).map(Trigger::Timer),
            other => Err(format!("{other} is not supported")),
        };
        // One that can stand anywhere keeps this from leading to further errors.
        self.attempt(event, trigger).unwrap_or_else(|| Trigger::Signal(own_name()))
    }

    /// Without a message of its own, an element has that of its message flow, or else the name of the flow's target.
    pub(super) fn message(
        &mut self,
        element: Element<'a, 'i>,
        definition: Element<'a, 'i>,
        key: &str,
    ) -> Topic {
        let flow = attribute(element, "id").and_then(|id| self.message_flows.get(id)).copied();
        let ends = ["targetRef", "sourceRef"].map(|end| flow.and_then(|flow| self.referenced(flow, end)));
        let others = ends.iter().flatten().flat_map(|&end| self.definitions_in(end).into_iter().chain([end]));
        let message = [definition]
            .into_iter()
            .chain(flow)
            .chain(others)
            .find_map(|it| self.referenced(it, "messageRef"));
        let target = ends[0].filter(|target| target.tag_name().name() != "participant").unwrap_or(element);
        let name = message
            .and_then(|it| attribute(it, "name"))
            .map_or_else(|| label(target).title().to_owned(), xml::on_one_line);
        if let Some(id) = attribute(definition, "messageRef").filter(|_| message.is_none()) {
            self.warn(
                element,
                format!("refers to the message {id}, which the file lacks, so its message is `{name}`"),
            );
        }
        let ours = message.and_then(|message| extension(message, "message"));
        let filter = ours
            .and_then(|it| attribute(it, "filter"))
            .and_then(|text| self.attempt(element, condition::parse(text)));
        if name.starts_with('$') {
            self.unsupported(element, "the name of a message cannot start with $");
        }
        Topic {
            filter: filter.unwrap_or_else(|| Filter::parse(&type_is(&name)).unwrap_or_default()),
            key: self.key_in(element, ours).unwrap_or_else(|| key.to_owned()),
            attributes: ours.and_then(|it| it.attribute("attributes")).map(names),
            name,
        }
    }
}

fn timer(definition: Element<'_, '_>) -> Result<Timer, String> {
    let forms = [("timeDuration", Form::Duration), ("timeDate", Form::Date), ("timeCycle", Form::Cycle)];
    let given = forms
        .into_iter()
        .filter_map(|(name, form)| Some((form, xml::text_of(xml::child(definition, name)?))));
    let (form, text) =
        given.into_iter().find(|(_, text)| !text.trim().is_empty()).ok_or("its timer has no time")?;
    let inner = unwrapped(&text);
    let is_variable = inner != text.trim() && inner.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    let text = inner.trim_matches(['"', '\'']).to_owned();
    if !is_variable {
        Schedule::parse(form, &text)?;
    }
    Ok(Timer { form, text, is_variable })
}
