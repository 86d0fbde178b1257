//! Exports a block-structured process as WS-BPEL 2.0.

mod activities;
mod blocks;
mod graph;
mod streams;
mod variables;
mod xpath;

use std::collections::BTreeSet;

use crate::model::{Findings, Kind, OURS, Process, ROOT, Trigger};
use crate::xml::{Tag, as_name};

const NAMESPACE: &str = "http://docs.oasis-open.org/wsbpel/2.0/process/executable";
const ESPT: &str = "eventlets";
const CLIENT: &str = "client";

struct Exporter<'a> {
    process: &'a Process,
    findings: &'a mut Findings,
    partners: BTreeSet<String>,
    /// Beside `data`, each with its element; and the stream tasks, whose turns are counted.
    variables: BTreeSet<(String, String)>,
    counters: BTreeSet<usize>,
    /// The events whose handlers are being written.
    open_handlers: Vec<usize>,
    /// How many more nodes may be written. Shared endings are repeated.
    allowance: usize,
    has_scripts: bool,
}

fn sequence(mut activities: Vec<Tag>) -> Tag {
    match activities.len() {
        0 => Tag::new("empty"),
        1 => activities.remove(0),
        _ => Tag::new("sequence").holding(activities),
    }
}

fn condition(text: &str) -> Tag {
    Tag::new("condition").text(text)
}

impl Exporter<'_> {
    fn refuse(&mut self, node: usize, why: &str) -> Tag {
        let error = self.process.finding(node, format!("cannot be mapped: {why}"));
        if !self.findings.errors.contains(&error) {
            self.findings.error(|| error);
        }
        Tag::new("empty")
    }

    fn remark(&mut self, node: usize, predicate: &str) {
        let warning = self.process.finding(node, predicate);
        if !self.findings.warnings.contains(&warning) {
            self.findings.warn(|| warning);
        }
    }

    /// BPEL starts an instance by a message, and by nothing else.
    fn body(&mut self) -> Tag {
        let (process, starts) = (self.process, &self.process.nodes[ROOT].starts);
        let events: Vec<_> = starts
            .iter()
            .copied()
            .filter(|&start| matches!(process.nodes[start].kind, Kind::Start))
            .collect();
        for &start in events
            .iter()
            .filter(|&&start| !matches!(process.nodes[start].trigger, Trigger::None | Trigger::Message(_)))
        {
            let _ = self.refuse(start, "in BPEL, only a message starts a process");
        }
        if events.len() < 2 {
            let receive = self
                .inbound("receive", events.first().copied().unwrap_or(ROOT), "yes")
                .with("createInstance", "yes");
            return Tag::new("sequence").holding([receive]).holding(self.blocks(starts));
        }
        let ways = events
            .into_iter()
            .map(|start| self.inbound("onMessage", start, "yes").holding([sequence(self.blocks(&[start]))]));
        Tag::new("pick").with("createInstance", "yes").holding(ways.collect::<Vec<_>>())
    }
}

pub(super) fn export(process: &Process, findings: &mut Findings) -> String {
    let (partners, variables, counters, open_handlers) = Default::default();
    let mut exporter = Exporter {
        process,
        findings,
        partners,
        variables,
        counters,
        open_handlers,
        allowance: 50_000,
        has_scripts: false,
    };
    let (body, handlers) = (exporter.body(), exporter.event_handlers(ROOT));
    let (declarations, uses_ours) = (exporter.declarations(), !exporter.counters.is_empty());
    let merges =
        [Some(&body), handlers.as_ref()].into_iter().flatten().any(|it| it.document().contains("merge.xsl"));
    let (name, Exporter { partners, has_scripts, .. }) = (as_name(process.id()), exporter);
    let own = format!("urn:eventlets:processes:{name}");
    let link = |name: &str, kind: &str, role| {
        Tag::new("partnerLink").with("name", name).with("partnerLinkType", kind).with(role, "provider")
    };
    let links = [link(CLIENT, "tns:client", "myRole")]
        .into_iter()
        .chain(uses_ours.then(|| link(ESPT, "espt:Espt", "partnerRole")))
        .chain(partners.iter().map(|name| link(name, &format!("tns:{name}"), "partnerRole")));
    let stylesheet = [
        Tag::verbatim("<!-- Save the stylesheet as merge.xsl, beside this file. -->"),
        Tag::verbatim(variables::MERGE.trim_end()),
    ];
    let import = |namespace: &str| {
        Tag::new("import").with("namespace", namespace).with("importType", "http://schemas.xmlsoap.org/wsdl/")
    };
    Tag::new("process")
        .with("xmlns", NAMESPACE)
        .with("xmlns:bpel", NAMESPACE)
        .with("xmlns:tns", &own)
        .with("xmlns:espt", crate::SOAP_NAMESPACE)
        .with("xmlns:xsd", "http://www.w3.org/2001/XMLSchema")
        .with_some("xmlns:ev", has_scripts.then_some(OURS))
        .with("name", &name)
        .with("targetNamespace", &own)
        .holding(merges.then(|| Tag::new("documentation").holding(stylesheet)))
        .holding(has_scripts.then(|| {
            Tag::new("extensions")
                .holding([Tag::new("extension").with("namespace", OURS).with("mustUnderstand", "yes")])
        }))
        .holding([import(&own)].into_iter().chain(uses_ours.then(|| import(crate::SOAP_NAMESPACE))))
        .holding([Tag::new("partnerLinks").holding(links), declarations])
        .holding([Tag::new("correlationSets").holding([Tag::new("correlationSet")
            .with("name", "instance")
            .with("properties", format!("tns:{}", as_name(&process.key)))])])
        .holding(handlers)
        .holding([body])
        .document()
}
