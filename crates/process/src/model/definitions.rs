//! A whole file: its elements by id, our extensions, and the findings about it.

use std::sync::Arc;

use eventlets_markup::bpmn::{self, Extension};
pub(super) use eventlets_markup::bpmn::{extension, is_bpmn};
use eventlets_model::Diagnostic;
use hashbrown::{HashMap, HashSet};

use super::{BPMN, File, Findings, Label, OURS, Process, mark};
use crate::xml::{self, Document, Element, attribute};

const EXTENSIONS: [Extension; 6] = [
    ("process", &["process"], &["key"]),
    ("message", &["message"], &["filter", "key", "attributes"]),
    ("stream", &["dataObjectReference"], &["type", "filter", "key", "external"]),
    ("streamTask", &["serviceTask"], &["eventlet", "start", "subStreamId", "completionCondition", "timeout"]),
    ("call", &["serviceTask", "businessRuleTask", "sendTask"], &["service", "attributes", "result"]),
    ("form", &["userTask"], &["fields"]),
];

/// Their extensions say what is to be executed.
const OTHER_ENGINES: [&str; 4] =
    ["camunda.org/schema/1.0", "camunda.org/schema/zeebe", "activiti.org/bpmn", "flowable.org/bpmn"];

pub(crate) struct Definitions<'a, 'i> {
    pub(super) file: &'a Arc<File>,
    pub(super) root: Element<'a, 'i>,
    by_id: HashMap<&'a str, Element<'a, 'i>>,
    /// By the id of either end.
    pub(super) message_flows: HashMap<&'a str, Element<'a, 'i>>,
    pub(super) findings: &'a mut Findings,
}

pub(super) fn label(element: Element<'_, '_>) -> Label {
    let (id, name) =
        (attribute(element, "id").unwrap_or_default(), attribute(element, "name").unwrap_or_default());
    let (tag, offset) = (element.tag_name().name().to_owned(), element.range().start);
    Label { tag, id: id.to_owned(), name: xml::on_one_line(name), mark: mark(id), offset }
}

pub(super) fn flag(element: Element<'_, '_>, name: &str) -> Option<bool> {
    attribute(element, name).map(|value| value == "true" || value == "1")
}

/// A reference may have a prefix, and an id cannot.
pub(super) fn unprefixed(reference: &str) -> &str {
    reference.rsplit(':').next().unwrap_or_default().trim()
}

pub(super) fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

pub(crate) fn root_of<'a, 'i>(
    file: &File,
    document: &'a Document<'i>,
) -> Result<Element<'a, 'i>, Diagnostic> {
    let root = document.root_element();
    root.has_tag_name((BPMN, "definitions")).then_some(root).ok_or_else(|| {
        let message = format!("this is not BPMN 2.0, whose root is `definitions` in the namespace {BPMN}");
        Diagnostic::at(file.place("", root.range().start), message)
    })
}

impl<'a, 'i> Definitions<'a, 'i> {
    /// Those that have anything in them. What cannot be executed is an error, and stands in them as a plain task.
    pub fn processes(file: &Arc<File>, findings: &mut Findings) -> Result<Vec<Process>, Diagnostic> {
        Self::read(file, findings, false)
    }

    /// Drawn patterns too, which are only good for a layout.
    pub fn drawable(file: &Arc<File>) -> Result<Vec<Process>, Diagnostic> {
        Self::read(file, &mut Findings::default(), true)
    }

    fn read(
        file: &Arc<File>,
        findings: &mut Findings,
        takes_patterns: bool,
    ) -> Result<Vec<Process>, Diagnostic> {
        let document = xml::parse(&file.path, &file.text)?;
        let (root, by_id, message_flows) = (root_of(file, &document)?, HashMap::new(), HashMap::new());
        let mut definitions = Definitions { file, root, by_id, message_flows, findings };
        definitions.index();
        Ok(xml::children(root, "process")
            .filter(|it| is_bpmn(it) && (takes_patterns || !bpmn::is_pattern(it)))
            .filter_map(|element| definitions.process(element))
            .collect())
    }

    fn index(&mut self) {
        let mut engines = HashSet::new();
        let patterns = Vec::from_iter(self.root.children().filter(bpmn::is_pattern).map(|it| it.range()));
        for element in self.root.descendants().filter(Element::is_element) {
            let namespaces =
                element.attributes().filter_map(|it| it.namespace()).chain(element.tag_name().namespace());
            for namespace in namespaces.filter(|it| OTHER_ENGINES.iter().any(|engine| it.contains(engine))) {
                if let Some(owner) = element
                    .ancestors()
                    .take(8)
                    .find(|it| is_bpmn(it) && it.has_attribute("id"))
                    .filter(|it| *it != self.root && engines.insert(namespace))
                {
                    self.warn(
                        owner,
                        format!("is the first with extensions of {namespace}, which are not executed"),
                    );
                }
            }
            if element.tag_name().namespace() == Some(OURS)
                && !patterns.iter().any(|it| it.contains(&element.range().start))
            {
                self.check_extension(element);
            }
            if let Some(id) = attribute(element, "id").filter(|_| is_bpmn(&element))
                && self.by_id.insert(id, element).is_some()
            {
                self.error(element, "has the id of an earlier element");
            }
            if element.has_tag_name((BPMN, "messageFlow")) {
                let ends = ["sourceRef", "targetRef"].into_iter().filter_map(|end| attribute(element, end));
                self.message_flows.extend(ends.map(|id| (unprefixed(id), element)));
            }
        }
    }

    fn check_extension(&mut self, element: Element<'a, 'i>) {
        let owner = element.ancestors().nth(2).filter(is_bpmn).unwrap_or(self.root);
        bpmn::faults(element, owner, &EXTENSIONS).into_iter().for_each(|fault| self.error(owner, fault));
    }

    pub(super) fn element(&self, reference: &str) -> Option<Element<'a, 'i>> {
        self.by_id.get(reference).or_else(|| self.by_id.get(unprefixed(reference))).copied()
    }

    pub(super) fn referenced(&self, element: Element<'_, '_>, name: &str) -> Option<Element<'a, 'i>> {
        self.element(attribute(element, name)?)
    }

    pub(super) fn error(&mut self, element: Element<'_, '_>, predicate: impl std::fmt::Display) {
        self.findings.error(|| label(element).finding(self.file, predicate));
    }

    pub(super) fn warn(&mut self, element: Element<'_, '_>, predicate: impl std::fmt::Display) {
        self.findings.warn(|| label(element).finding(self.file, predicate));
    }

    pub(super) fn unsupported(&mut self, element: Element<'_, '_>, why: impl std::fmt::Display) {
        self.error(element, format!("cannot be executed: {why}"));
    }

    pub(super) fn attempt<T>(&mut self, element: Element<'_, '_>, result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.unsupported(element, cause)).ok()
    }

    /// The name of an attribute of events.
    pub(super) fn key_in(
        &mut self,
        owner: Element<'_, '_>,
        extension: Option<Element<'_, '_>>,
    ) -> Option<String> {
        let key = attribute(extension?, "key")?;
        let is_plain =
            !key.starts_with(['/', '$']) && !key.contains(['`', ',']) && !["type", "time"].contains(&key);
        let wrong =
            || format!("its key `{key}` must be the name of one attribute, other than `type` and `time`");
        self.attempt(owner, is_plain.then(|| key.to_owned()).ok_or_else(wrong))
    }
}
