//! Processes in BPMN, and the notations that they are converted from and to.

mod checks;
pub mod conversions;
mod elements;
mod random;
pub mod streams;

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Outcome, binary, events, repository};

pub const EXAMPLES: [&str; 7] =
    ["explicit", "implicit", "interacting", "cancellation", "violation", "epc-implicit", "epc-explicit"];

/// `a>b>c d>e[x==1]`: chains of ids, in which a condition follows the flow's target.
pub fn flows(chains: &str) -> String {
    let of_chain = |chain: &str| {
        let steps: Vec<_> = chain
            .split('>')
            .map(|step| step.trim_end_matches(']').split_once('[').unwrap_or((step, "")))
            .collect();
        let flow = |[(from, _), (to, condition)]: &[(&str, &str); 2]| {
            format!(
                r#"<sequenceFlow id="{from}_{to}" sourceRef="{from}" targetRef="{to}"><conditionExpression>{condition}</conditionExpression></sequenceFlow>"#
            ) + "\n"
        };
        steps.array_windows().map(flow).collect::<String>()
    };
    chains
        .split_whitespace()
        .map(of_chain)
        .collect::<String>()
        .replace("<conditionExpression></conditionExpression>", "")
}

pub fn definitions(content: &str) -> String {
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:ev="urn:eventlets:bpmn" targetNamespace="t">{content}</definitions>"#
    )
}

/// The ids that the chains name and the elements lack are start events if they begin with `s`, end events with `e`, gateways
/// with `x`, `p` or `i`, user tasks with `u`, and else tasks.
pub fn scope(elements: &str, chains: &str) -> String {
    let named: std::collections::BTreeSet<_> =
        chains.split([' ', '>']).map(|step| step.split('[').next().unwrap()).collect();
    let lacking =
        named.into_iter().filter(|id| !id.is_empty() && !elements.contains(&format!(r#" id="{id}""#)));
    let element = |id: &str| {
        let tags = [
            ('s', "startEvent"),
            ('e', "endEvent"),
            ('x', "exclusiveGateway"),
            ('p', "parallelGateway"),
            ('i', "inclusiveGateway"),
            ('u', "userTask"),
        ];
        format!(
            "<{} id=\"{id}\"/>\n",
            tags.iter().find(|(first, _)| id.starts_with(*first)).map_or("task", |(_, tag)| tag)
        )
    };
    format!("{elements}\n{}{}", lacking.map(element).collect::<String>(), flows(chains))
}

/// With the process `P`, whose elements start on line 2.
pub fn model(elements: &str, chains: &str) -> String {
    definitions(&format!("<process id=\"P\">\n{}</process>", scope(elements, chains)))
}

pub fn app(elements: &str, chains: &str) -> Folder {
    Folder::new().file("app/p.bpmn", model(elements, chains))
}

/// `what` is the kind of event, and after a colon the name of its message or signal, its code, its time or its condition.
/// A `tag` of `on HOST` or `beside HOST` is a boundary event that does or does not interrupt.
pub fn event(tag: &str, id: &str, what: &str) -> String {
    let (kind, detail) = what.split_once(':').unwrap_or((what, ""));
    let (name, definition) = match kind {
        "message" | "signal" => (format!(r#" name="{detail}""#), format!("<{kind}EventDefinition/>")),
        "Duration" | "Date" | "Cycle" => (
            String::new(),
            format!("<timerEventDefinition><time{kind}>{detail}</time{kind}></timerEventDefinition>"),
        ),
        "when" => (
            String::new(),
            format!(
                "<conditionalEventDefinition><condition>{detail}</condition></conditionalEventDefinition>"
            ),
        ),
        "compensate" => (String::new(), format!(r#"<compensateEventDefinition activityRef="{detail}"/>"#)),
        "link" => (String::new(), format!(r#"<linkEventDefinition name="{detail}"/>"#)),
        "terminate" => (String::new(), "<terminateEventDefinition/>".to_owned()),
        _ => (String::new(), format!(r#"<{kind}EventDefinition {kind}Ref="{detail}"/>"#)),
    };
    let (tag, more) = match tag.split_once(' ') {
        Some((how, host)) => (
            "boundaryEvent".to_owned(),
            format!(r#" attachedToRef="{host}" cancelActivity="{}""#, how == "on"),
        ),
        None if ["Catch", "Throw"].contains(&tag) => (format!("intermediate{tag}Event"), String::new()),
        None => (format!("{tag}Event"), String::new()),
    };
    format!("<{tag} id=\"{id}\"{name}{more}>{definition}</{tag}>\n")
        .replace(r#" activityRef="""#, "")
        .replace(r#" errorRef="""#, "")
}

/// Each is a second, a type, and further members. Without an `instance`, it is for the instance 1.
pub fn input(list: &[(i64, &str, &str)]) -> String {
    events(list.iter().map(|(second, kind, members)| {
        let instance = if members.contains("\"instance\"") { "" } else { r#","instance":1"# };
        (
            *second,
            format!(r#""type":"{kind}"{instance}{}{members}"#, if members.is_empty() { "" } else { "," }),
        )
    }))
}

pub const START: (i64, &str, &str) = (0, "StartProcess", "");

pub fn of_type(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().filter(|row| row["type"] == name).cloned().collect()
}

/// For each instance, its status and its path.
pub fn endings(rows: &[Value]) -> Vec<String> {
    let ending = |row: Value| {
        let path: Vec<_> =
            row["path"].as_array().unwrap().iter().map(|step| step.as_str().unwrap()).collect();
        format!("{}: {}", row["status"].as_str().unwrap(), path.join(" "))
    };
    of_type(rows, "ProcessEnded").into_iter().map(ending).collect()
}

#[track_caller]
pub fn run(folder: &Folder, list: &[(i64, &str, &str)]) -> Vec<String> {
    endings(&folder.run("run app", input(list)).exits(0).rows())
}

/// The Python that `scripts/peers` installs.
pub fn python() -> Command {
    let path = Outcome::of(&mut Command::new(repository().join("scripts/peers")), "").exits(0).stdout;
    Command::new(path.trim())
}

#[track_caller]
fn peer(folder: &Folder, arguments: &[&str]) -> Value {
    let script = repository().join("crates/eventlets/tests/cli/processes/peer.py");
    let catalog = repository().join("../shared/data/schemas/catalog.xml");
    Outcome::of(
        python().current_dir(folder.0.path()).env("XML_CATALOG_FILES", catalog).arg(script).args(arguments),
        "",
    )
    .exits(0)
    .rows()
    .remove(0)
}

#[test]
fn the_figures_of_the_dissertation_run() {
    for name in EXAMPLES {
        let app = repository().join("examples/orders").join(name);
        let printed =
            Outcome::of(binary().arg("run").arg(&app).arg(app.join("input.jsonl")), "").without_warnings();
        assert_eq!(printed.stdout, std::fs::read_to_string(app.join("expected.jsonl")).unwrap(), "{name}");
        assert!(
            endings(&printed.rows()).iter().filter(|ending| ending.starts_with("completed")).count() == 2,
            "{name}"
        );
        Outcome::of(binary().arg("check").arg(&app), "").without_warnings();
    }
}
