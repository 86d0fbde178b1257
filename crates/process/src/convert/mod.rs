//! From one notation to another.

mod bpel;
mod diagram;
mod epc;
mod layout;

use std::sync::Arc;

use eventlets_model::{Diagnostic, Place, did_you_mean};

use crate::model::{Definitions, File, Findings, root_of};
use crate::xml;

/// A file of BPMN as it is, or one of EPML as BPMN.
pub(crate) fn read(path: &str, bytes: &[u8], findings: &mut Findings) -> Result<File, Diagnostic> {
    let text = xml::decode(bytes).map_err(|cause| Diagnostic::new(format!("cannot read {path}: {cause}")))?;
    let document = xml::parse(path, &text)?;
    let converted = (document.root_element().tag_name().name() == "epml")
        .then(|| epc::convert(path, &document, findings))
        .transpose()?;
    let path = path.to_owned();
    Ok(match converted {
        Some((bpmn, offsets)) => File { path, text: bpmn, origin: Some((text, offsets)) },
        None => File { path, text, origin: None },
    })
}

impl File {
    /// All that it has stays as it is. It gains a diagram if it has none, and the namespace that the schema requires.
    pub fn with_diagram(self: &Arc<Self>) -> Result<String, Diagnostic> {
        let document = xml::parse(&self.path, &self.text)?;
        let (root, mut text) = (root_of(self, &document)?, self.text.clone());
        if !root.descendants().any(|element| element.tag_name().name() == "BPMNShape") {
            let mut drawn = String::new();
            Definitions::drawable(self)?
                .iter()
                .for_each(|process| diagram::draw(process).write(1, &mut drawn));
            let later = xml::child(root, "BPMNDiagram")
                .or(xml::child(root, "relationship"))
                .map(|element| element.range().start);
            let end = text[..root.range().end].rfind("</").filter(|_| !drawn.is_empty());
            later.or(end).into_iter().for_each(|offset| text.insert_str(offset, &drawn));
        }
        if !root.has_attribute("targetNamespace") {
            let start = root.range().start;
            let after_name = text[start..].find(char::is_whitespace).map_or(start, |length| start + length);
            text.insert_str(after_name, r#" targetNamespace="urn:eventlets:models""#);
        }
        Ok(if text.starts_with("<?xml") { text } else { xml::DECLARATION.to_owned() + &text })
    }
}

pub fn to_bpmn(path: &str, bytes: &[u8], findings: &mut Findings) -> Result<String, Diagnostic> {
    Arc::new(read(path, bytes, findings)?).with_diagram()
}

/// What cannot be mapped is among the errors, and then the result is of no use.
pub fn to_bpel(
    path: &str,
    bytes: &[u8],
    wanted: Option<&str>,
    findings: &mut Findings,
) -> Result<String, Diagnostic> {
    let file = Arc::new(read(path, bytes, findings)?);
    let mut own = Findings::default();
    let processes = Definitions::processes(&file, &mut own)?;
    let ids = || processes.iter().map(|process| process.id());
    let process = match (wanted, &processes[..]) {
        (None, [only]) => only,
        (None, []) => return Err(Diagnostic::new(format!("{path} has no process with anything in it"))),
        (None, _) => {
            let list = ids().collect::<Vec<_>>().join(", ");
            return Err(Diagnostic::new(format!(
                "{path} has several processes; choose one with --process: {list}"
            )));
        }
        (Some(id), all) => {
            all.iter().find(|process| process.id() == id || process.title() == id).ok_or_else(|| {
                Diagnostic::new(format!("{path} has no process `{id}`{}", did_you_mean(id, ids())))
            })?
        }
    };
    let position = |place: &Place| (place.line, place.column);
    let next = processes
        .iter()
        .map(|other| position(&other.place()))
        .find(|other| *other > position(&process.place()));
    let is_its = |error: &Diagnostic| {
        error
            .place
            .as_deref()
            .map(position)
            .is_none_or(|at| at >= position(&process.place()) && next.is_none_or(|next| at < next))
    };
    let unmapped = |error: Diagnostic| Diagnostic {
        message: error.message.replace("cannot be executed", "cannot be mapped"),
        ..error
    };
    findings.errors.extend(own.errors.into_iter().filter(is_its).map(unmapped));
    Ok(if findings.errors.is_empty() { bpel::export(process, findings) } else { String::new() })
}
