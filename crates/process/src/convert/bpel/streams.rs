//! Stream tasks become calls of our own SOAP service (dissertation, 5.2.2).

use eventlets_model::time::format_duration;

use super::variables::{assign, copy, merge, to_variable};
use super::{ESPT, Exporter, sequence, xpath};
use crate::model::StreamTask;
use crate::xml::Tag;

impl Exporter<'_> {
    /// The variable that counts the turns of a task, so that each in a loop is a request of its own.
    fn round(&mut self, task: usize) -> String {
        self.counters.insert(task);
        format!("round{task}")
    }

    pub(super) fn next_round(&mut self, task: usize) -> Tag {
        let round = self.round(task);
        assign([copy(Tag::new("from").text(format!("${round} + 1")), to_variable(&round))])
    }

    /// `node` gives it on behalf of the task at `index`.
    pub(super) fn command(
        &mut self,
        operation: &'static str,
        node: usize,
        (index, task): (usize, &StreamTask),
    ) -> [Tag; 2] {
        let (has_streams, has_id, starts) =
            (operation != "EsptComplete", operation != "EsptRegister", operation == "EsptInstantiate");
        let part = |name: &str, text: &str| Tag::new(&format!("espt:{name}")).text(text);
        let filter = crate::condition::any_of(task.inputs.iter().map(|stream| stream.topic.filter.text()));
        let streams = [
            part("EventStreamFilter", filter.text()),
            part("SubStreamAttribute", task.inputs.first().map_or("", |it| &it.topic.key)),
        ];
        let ending = task
            .condition
            .iter()
            .map(|it| part("CompletionCondition", it.text()))
            .chain(task.timeout.map(|it| part("Timeout", &format_duration(it))));
        let outputs = task
            .outputs
            .iter()
            .flat_map(|it| it.topic.filter.named_types())
            .map(|name| part("PublishedEventType", name));
        let request = Tag::new(&format!("espt:{operation}"))
            .holding([part("EsptName", &task.eventlet)])
            .holding(streams.into_iter().filter(|_| has_streams))
            .holding(has_id.then(|| part("SubStreamId", "")))
            .holding(ending.chain(outputs).filter(|_| has_streams))
            .holding(starts.then(|| part("Blocking", "true")))
            .holding(has_id.then(|| part("RequestId", "")))
            .holding(starts.then(|| part("Params", "")));

        // Parallel branches must not share a request.
        let (variable, key) = (format!("{operation}{node}"), xpath::variable(&self.process.key));
        let fill = |name, from: String| {
            copy(Tag::new("from").text(from), Tag::new("to").text(format!("${variable}/espt:{name}")))
        };
        let label =
            xpath::literal(&format!("/{}/{}/", self.process.id(), self.process.nodes[index].label.id));
        let ids = [
            fill(
                "SubStreamId",
                format!("string({})", task.sub_stream.as_deref().map_or(key.clone(), xpath::variable)),
            ),
            fill("RequestId", format!("concat({key}, {label}, ${})", self.round(index))),
        ];
        let whole =
            copy(Tag::new("from").holding([Tag::new("literal").holding([request])]), to_variable(&variable));
        let filled = assign([whole])
            .holding(ids.into_iter().filter(|_| has_id))
            .holding(starts.then(|| fill("Params", "$data".to_owned())));
        let response = format!("{variable}Response");
        self.variables.extend([
            (variable.clone(), format!("espt:{operation}")),
            (response.clone(), format!("espt:{operation}Response")),
        ]);
        let invoke = self.named("invoke", node).with("partnerLink", ESPT).with("operation", operation);
        [filled, invoke.with("inputVariable", variable).with("outputVariable", response)]
    }

    /// The call returns when the instance has completed.
    pub(super) fn stream_task(&mut self, node: usize, task: &StreamTask) -> Tag {
        if task.is_bare {
            return self.refuse(node, "it names no eventlet for `EsptName`");
        }
        if task.inputs.iter().any(|stream| stream.topic.key != task.inputs[0].topic.key) {
            return self
                .refuse(node, "its streams have different keys, and a call has one `SubStreamAttribute`");
        }
        let mut steps = Vec::new();
        if task.is_implicit {
            self.remark(node, "starts implicitly, but BPEL has no hook for when a process is deployed; call EsptRegister then, or it misses the events before the first token");
            steps.extend(self.command("EsptRegister", node, (node, task)));
        }
        steps.extend(self.command("EsptInstantiate", node, (node, task)));
        steps.extend([
            merge(&format!("EsptInstantiate{node}Response/espt:Reason"), Some("completion")),
            self.next_round(node),
        ]);
        sequence(steps)
    }
}
