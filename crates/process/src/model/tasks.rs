//! Reads what an activity does.

use eventlets_expr::Filter;

use super::definitions::{Definitions, extension, flag, label, names};
use super::{Call, Kind, Script, Stream, StreamTask, Topic};
use crate::condition::{self, type_is, unwrapped};
use crate::xml::{self, Element, attribute};
use eventlets_markup::duration::Period;

const JAVASCRIPT: [&str; 3] = ["javascript", "js", "ecmascript"];
const FIELD_TYPES: [&str; 3] = ["text", "number", "boolean"];

/// The id of each data association, with the id at its other end, and whether that is an output.
pub(super) fn data_links(activity: Element<'_, '_>) -> Vec<(String, String, bool)> {
    let sides = [("dataInputAssociation", "sourceRef", false), ("dataOutputAssociation", "targetRef", true)];
    let of_side = |(name, end, is_output): (&'static str, &'static str, bool)| {
        xml::children(activity, name).flat_map(move |link| {
            let id = attribute(link, "id").unwrap_or_default();
            xml::children(link, end)
                .map(move |other| (id.to_owned(), xml::text_of(other).trim().to_owned(), is_output))
        })
    };
    sides.into_iter().flat_map(of_side).collect()
}

pub(crate) fn timeout(text: &str) -> Result<i64, String> {
    match Period::parse(text)? {
        Period { months: 0, millis } if millis > 0 => Ok(millis),
        _ => Err(format!("the timeout `{text}` must be above zero, and in days at most")),
    }
}

impl<'a, 'i> Definitions<'a, 'i> {
    /// `None` for what is no task. `process` has the id and the key of that.
    pub(super) fn task(&mut self, element: Element<'a, 'i>, process: [&str; 2]) -> Option<Kind> {
        let call = extension(element, "call");
        Some(match element.tag_name().name() {
            "task" | "manualTask" => Kind::Task,
            "receiveTask" => Kind::Receive,
            "sendTask" if call.is_none() => Kind::Send,
            "userTask" => Kind::User(self.form(element)),
            "scriptTask" => self.script(element),
            "serviceTask" | "businessRuleTask" | "sendTask" => {
                match (
                    extension(element, "streamTask"),
                    call.and_then(|call| Some((call, attribute(call, "service")?))),
                ) {
                    (Some(_), Some(_)) => {
                        self.refused(element, "it cannot both call a service and be a stream task")
                    }
                    (Some(ours), None) => Kind::Stream(self.stream_task(element, ours, process).into()),
                    (None, Some((call, service))) => Kind::Service(Call {
                        service: service.to_owned(),
                        attributes: call.attribute("attributes").map(names),
                        result: attribute(call, "result").map(str::to_owned),
                    }),
                    (None, None) => {
                        self.warn(element, "names no service in an extension `call`, so it does nothing");
                        Kind::Task
                    }
                }
            }
            _ => return None,
        })
    }

    pub(super) fn refused(&mut self, element: Element<'_, '_>, why: &str) -> Kind {
        self.unsupported(element, why);
        Kind::Task
    }

    fn form(&mut self, element: Element<'a, 'i>) -> Vec<(String, String)> {
        let fields = extension(element, "form").and_then(|form| attribute(form, "fields")).map(names);
        let read = |field: &String| match field.split_once(':').unwrap_or((field, "text")) {
            (name, kind) if FIELD_TYPES.contains(&kind.trim()) => {
                Ok((name.trim().to_owned(), kind.trim().to_owned()))
            }
            _ => Err(format!("the type of its field `{field}` must be text, number or boolean")),
        };
        self.attempt(element, fields.iter().flatten().map(read).collect()).unwrap_or_default()
    }

    fn script(&mut self, element: Element<'a, 'i>) -> Kind {
        let format = attribute(element, "scriptFormat").unwrap_or("js");
        let script = xml::child(element, "script").map(|script| (xml::text_of(script), script.range().start));
        match script.filter(|(text, _)| !text.trim().is_empty()) {
            None => {
                self.warn(element, "has no script, so it does nothing");
                Kind::Task
            }
            Some((text, offset))
                if JAVASCRIPT.contains(&format.to_lowercase().rsplit('/').next().unwrap_or_default()) =>
            {
                Kind::Script(Script { text, offset, function: None })
            }
            Some(_) => self.refused(element, &format!("its script is in {format}, and not in JavaScript")),
        }
    }

    fn stream_task(
        &mut self,
        element: Element<'a, 'i>,
        ours: Element<'a, 'i>,
        [process, key]: [&str; 2],
    ) -> StreamTask {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (_, other, is_output) in data_links(element) {
            let stream = self.element(&other).and_then(|reference| self.stream(reference, key));
            if is_output { &mut outputs } else { &mut inputs }.extend(stream);
        }
        if inputs.is_empty() {
            self.unsupported(element, "a stream task needs an input stream: a data object with the extension `stream`, and an association from that");
        }
        let start = attribute(ours, "start").unwrap_or("explicit");
        if !["explicit", "implicit"].contains(&start) {
            self.unsupported(element, format!("its `start` is `{start}`, and not explicit or implicit"));
        }
        let eventlet = attribute(ours, "eventlet");
        StreamTask {
            eventlet: eventlet.map_or_else(|| format!("{process}.{}", label(element).id), str::to_owned),
            is_bare: eventlet.is_none(),
            is_implicit: start == "implicit",
            sub_stream: attribute(ours, "subStreamId").map(|name| unwrapped(name).to_owned()),
            condition: attribute(ours, "completionCondition")
                .and_then(|text| self.attempt(element, condition::parse(text))),
            timeout: attribute(ours, "timeout").and_then(|text| self.attempt(element, timeout(text))),
            inputs,
            outputs,
        }
    }

    /// `None` for an ordinary data object.
    fn stream(&mut self, reference: Element<'a, 'i>, key: &str) -> Option<Stream> {
        let ours = extension(reference, "stream")?;
        let (name, own) =
            (attribute(ours, "type"), attribute(ours, "filter").map(condition::parse).transpose());
        let text = match (name, self.attempt(reference, own).flatten()) {
            (Some(name), Some(own)) => format!("{} AND ({})", type_is(name), own.text()),
            (Some(name), None) => type_is(name),
            (None, Some(own)) => own.text().to_owned(),
            (None, None) if attribute(ours, "filter").is_some() => "FALSE".to_owned(),
            (None, None) => {
                self.unsupported(reference, "a stream needs a `type` or a `filter`");
                "FALSE".to_owned()
            }
        };
        let filter = self.attempt(reference, Filter::parse(&text).map_err(|error| error.message))?;
        let key = self.key_in(reference, Some(ours)).unwrap_or_else(|| key.to_owned());
        Some(Stream {
            label: super::Label { tag: "stream".to_owned(), ..label(reference) },
            topic: Topic { name: name.unwrap_or_default().to_owned(), filter, key, attributes: None },
            is_external: flag(ours, "external").unwrap_or(false),
        })
    }
}
