//! `convert`, and the models that other people's tools saved.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{EXAMPLES, app, endings, event, peer};
use crate::recorded::shared;
use crate::support::{Folder, Outcome, repository};

fn files_in(folders: &[&str]) -> Vec<String> {
    let Some((sources, _)) = shared("data/SOURCES.md") else { return Vec::new() };
    let entries = folders.iter().flat_map(|folder| sources.with_file_name(folder).read_dir().unwrap());
    entries.map(|entry| entry.unwrap().path().to_str().unwrap().to_owned()).collect()
}

fn convert(file: &str, to: &str) -> Outcome {
    Folder::new().call(&["convert", file, "--to", to], "")
}

fn saved(texts: &[String]) -> (Folder, Vec<String>) {
    let names: Vec<_> = (0..texts.len()).map(|index| format!("{index}.xml")).collect();
    (names.iter().zip(texts).fold(Folder::new(), |folder, (name, text)| folder.file(name, text)), names)
}

#[track_caller]
pub fn assert_valid(schema: &str, texts: &[String]) {
    let Some((schema, _)): Option<(PathBuf, _)> = shared(&format!("data/schemas/{schema}.xsd")) else {
        return;
    };
    let (folder, names) = saved(texts);
    let arguments: Vec<_> =
        ["validate", schema.to_str().unwrap()].into_iter().chain(names.iter().map(String::as_str)).collect();
    assert_eq!(peer(&folder, &arguments), json!([]));
}

pub const BPMN: &str = "bpmn/BPMN20";
pub const BPEL: &str = "bpel/ws-bpel_executable";

fn example(name: &str) -> String {
    let file = if name.starts_with("epc") { "order.epml" } else { "order.bpmn" };
    repository().join("examples/orders").join(name).join(file).to_str().unwrap().to_owned()
}

#[test]
fn every_vendors_model_passes_through_whole() {
    let files = files_in(&["bpmn/reference", "bpmn/vendors"]);
    let converted: Vec<_> = files.iter().map(|file| convert(file, "bpmn").exits(0).stdout).collect();
    let (folder, names) = saved(&converted);
    let inventory = |files: &[String]| {
        peer(&folder, &["inventory"].into_iter().chain(files.iter().map(String::as_str)).collect::<Vec<_>>())
    };
    let [before, after] = [&files, &names].map(|files| inventory(files).as_array().unwrap().clone());
    for ((file, before), after) in files.iter().zip(before).zip(after) {
        let [before, after] = [before.as_array().unwrap(), after.as_array().unwrap()];
        let has_diagram = before.iter().any(|element| element[0].as_str().unwrap().ends_with("BPMNShape"));
        assert!(if has_diagram { after == before } else { after.starts_with(before) }, "{file}");
    }
    assert_valid(BPMN, &converted);
    for file in &files {
        let checked = folder.call(&["check", file], "");
        let mut errors = checked.stderr.lines().filter(|line| line.starts_with("error"));
        assert!(
            errors.all(|line| line.contains("cannot be executed")) && checked.code != 101,
            "{}",
            checked.stderr
        );
    }
    assert_valid(
        BPEL,
        &files
            .iter()
            .map(|file| convert(file, "bpel"))
            .filter(|it| it.code == 0)
            .map(|it| it.stdout)
            .collect::<Vec<_>>(),
    );
}

#[test]
fn the_models_a1_to_a3_execute() {
    for file in files_in(&["bpmn/reference", "bpmn/vendors"]).iter().filter(|file| file.contains("A.")) {
        let tasks = if file.contains("activiti") { 3 - usize::from(file.contains("A.3")) } else { 0 };
        let input = super::input(&[super::START]) + &super::input(&[(1, "CompleteTask", "")]).repeat(tasks);
        let ending = endings(&Folder::new().call(&["run", file], input).exits(0).rows())
            .remove(0)
            .replace("Task ", "Task");
        assert!(
            ending.starts_with("completed")
                && ending.contains("Task1")
                && ending.matches("Task").count() >= 2,
            "{file}: {ending}"
        );
    }
}

#[test]
fn every_epc_converts_with_a_task_for_each_function_and_a_shape_for_each_node() {
    let (files, mut converted) = (files_in(&["epml"]), Vec::new());
    for file in &files {
        let (epml, bpmn) = (std::fs::read_to_string(file).unwrap(), convert(file, "bpmn").exits(0).stdout);
        let count =
            |tags: &[&str]| tags.iter().map(|tag| bpmn.matches(&format!("{tag} id=")).count()).sum::<usize>();
        assert_eq!(count(&["<task", "Task"]), epml.matches("<function ").count(), "{file}");
        assert_eq!(count(&["<process"]), epml.matches("<epc ").count(), "{file}");
        assert_eq!(
            count(&["BPMNShape"]),
            count(&["<task", "Task", "Event", "Gateway", "Reference"]),
            "{file}"
        );
        assert_eq!(count(&["BPMNEdge"]), count(&["Flow", "Association"]), "{file}");
        Folder::new().call(&["check", file], "").exits(0);
        converted.push(bpmn);
    }
    converted.extend(EXAMPLES.map(|name| convert(&example(name), "bpmn").without_warnings().stdout));
    assert_valid(BPMN, &converted);
}

#[test]
fn chains_with_the_same_ids_stay_apart_and_faulty_arcs_are_warnings() {
    let arc = |id, from, to| format!(r#"<arc id="{id}"><flow source="{from}" target="{to}"/></arc>"#);
    let chain = |arcs: &str| {
        format!(
            r#"<epc epcId="1" name="A &lt;b&gt;"><event id="1"><name>In</name></event><function id="2"><name>Do</name></function>{arcs}</epc>"#
        )
    };
    let folder = Folder::new().file(
        "a.epml",
        format!("<epml>{}{}</epml>", chain(&(arc(3, 1, 2) + &arc(4, 1, 2))), chain(&arc(3, 1, 9))),
    );
    let outcome = folder
        .run("convert a.epml --to bpmn", "")
        .exits(0)
        .says("the arc 4 doubles")
        .says("the arc 3 lacks its source or its target");
    let converted = outcome.says("the function 'Do' (2) lacks an outgoing arc").stdout;
    assert_eq!(converted.matches("<process ").count(), 2);
    assert_valid(BPMN, &[converted]);
}

#[test]
fn stream_tasks_become_calls_in_bpel() {
    let [explicit, interacting, epc] =
        ["explicit", "interacting", "epc-explicit"].map(|name| convert(&example(name), "bpel").exits(0));
    let explicit =
        explicit.says("the boundary event 'Too warm' (warm) has a condition, which BPEL cannot watch").stdout;
    for part in [
        "<flow>",
        r#"operation="EsptInstantiate""#,
        "<espt:Blocking>true",
        r#"operation="EsptComplete""#,
        "string($data/shipmentID)",
    ] {
        assert!(explicit.contains(part) && epc.stdout.contains(part), "{part} is not in {explicit}");
    }
    let interacting = interacting.says("(report) starts implicitly").stdout;
    assert!(
        interacting.contains(r#"operation="EsptRegister""#)
            && interacting.contains("<espt:CompletionCondition>location = destination")
    );
    assert_valid(BPEL, &[explicit, interacting, epc.stdout]);
    assert_eq!(
        convert(&example("violation"), "bpel")
            .exits(2)
            .says("(cancelled) cannot be mapped: BPEL compensates only")
            .stdout,
        ""
    );
}

#[test]
fn in_bpel_messages_add_to_the_variables_which_reach_the_stream_task() {
    let text = convert(&example("cancellation"), "bpel").exits(0).stdout;
    for part in [
        "Response/espt:Reason, 'name', 'completion')",
        "<from>$data</from>",
        "/espt:RequestId</to>",
        " + 1</from>",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    assert_eq!(
        text.matches(r#"<receive name"#).count(),
        text.matches("'more', $message").count() + 1 - text.matches(r#"outputVariable="message"#).count()
    );
    let merged = super::peer(&Folder::new().file("p.bpel", text), &["merge", "p.bpel"]);
    assert_eq!(merged, serde_json::json!([{ "a": "1", "b": "3", "c": "4" }, { "a": "1", "b": "stopped" }]));
}

#[test]
fn an_epc_branch_without_a_condition_is_the_default_and_misplaced_attributes_are_named() {
    let attribute = |name: &str, value: &str| format!(r#"<attribute typeRef="{name}" value="{value}"/>"#);
    let items = format!(
        r#"<event id="1"/><function id="2">{}</function><xor id="3"/><event id="4"><name>no</name>{}</event><event id="5"><name>ok</name>{}</event>"#,
        attribute("timer", "1m"),
        attribute("mesage", "M"),
        attribute("condition", "a = 1")
    );
    let arcs = [(1, 2), (2, 3), (3, 4), (3, 5)]
        .map(|(from, to)| format!(r#"<arc id="{from}{to}"><flow source="{from}" target="{to}"/></arc>"#));
    let folder = Folder::new().file(
        "p.epml",
        format!(
            r#"<epml><directory><epc epcId="1" name="P">{items}{}</epc></directory></epml>"#,
            arcs.concat()
        ),
    );
    for (value, end) in [(1, "ok"), (2, "no")] {
        let outcome = folder
            .run("run p.epml", super::input(&[(0, "StartProcess", &format!(r#""a":{value}"#))]))
            .exits(0);
        assert!(super::endings(&outcome.rows())[0].ends_with(end));
        outcome.says("`timer` has no effect on `function`").says("did you mean `message`?");
    }
}

#[test]
fn blocks_become_structured_activities_and_overlapping_ones_are_named() {
    let export = |elements: &str, chains| app(elements, chains).run("convert app/p.bpmn --to bpel", "");
    let pick = r#"<eventBasedGateway id="g"/>"#.to_owned()
        + &event("Catch", "t", "Duration:PT1M")
        + &event("Catch", "m", "message:M");
    let cases = [
        ("", "s>x>a[n==1]>x2>e x>b[n==2]>x2", "if condition empty elseif condition empty"),
        ("", "s>x>a>x2>x[again] x2>e[!again]", "repeatUntil empty condition"),
        ("", "s>x>x2>a[again]>x x2>e[!again]", "while condition empty"),
        ("", "s>i>a[a]>i2>e i>b[b]>i2", "flow if condition empty if condition empty"),
        ("", "s>p>a>p2>p3>e p>b>p2 p>c>p3", "flow empty flow empty empty"),
        (
            &pick,
            "s>g>t>x>e g>m>x",
            "pick onMessage correlations correlation assign copy from to onAlarm for empty",
        ),
        (
            &event("on a", "b", "error:E"),
            "s>a>x>e b>c>x",
            "scope faultHandlers catch assign copy from to sequence empty assign copy from to if condition empty",
        ),
    ];
    let exported = cases.map(|(elements, chains, expected)| {
        let text = export(elements, chains).exits(0).stdout;
        let tags =
            text.split_once("</receive>").unwrap().1.split('<').skip(1).filter(|tag| !tag.starts_with('/'));
        assert_eq!(
            Value::from(
                tags.map(|tag| tag.split([' ', '>', '/']).next().unwrap()).collect::<Vec<_>>().join(" ")
            ),
            expected
        );
        text
    });
    assert_valid(BPEL, &exported);
    // It does not hold for a variable that is not set.
    assert!(
        export("", "s>x>a[!paid]>x2>e x>x2").stdout.replace("&apos;", "'").contains("$data/paid = 'false'")
    );
    export("", "s>p>a>p2>c>p4>e p>b>p3>p2 p3>d>p4")
        .exits(2)
        .says("cannot be mapped: the process is not block-structured");
    export(&event("Throw", "g", "signal:G"), "s>g>e")
        .exits(2)
        .says("(g) cannot be mapped: BPEL has no signals");
}

#[test]
fn an_epc_branch_has_its_condition_on_the_arc_or_the_event() {
    let condition = |text: &str| format!(r#"<attribute typeRef="condition" value="{text}"/>"#);
    let (small, large, name) = (condition("a = 1"), condition("a = 2"), "<name>x</name>".to_owned());
    for ([to_small, to_large], [of_small, of_large]) in
        [([&*name, &name], [&*small, &large]), ([&*small, &large], ["", ""])]
    {
        let arc = |from, to, more: &str| {
            format!(r#"<arc id="{from}{to}">{more}<flow source="{from}" target="{to}"/></arc>"#)
        };
        let arcs = [arc(1, 3, ""), arc(3, 4, to_small), arc(3, 5, to_large), arc(4, 6, ""), arc(5, 7, "")];
        let items = format!(
            r#"<event id="1"/><xor id="3"/><event id="4">{of_small}</event><event id="5">{of_large}</event>
            <function id="6"><name>Small</name></function><function id="7"><name>Large</name></function>"#
        );
        let epml = format!(r#"<epml><epc epcId="1" name="P">{items}{}</epc></epml>"#, arcs.concat());
        let input = super::input(&[(0, "StartProcess", r#""a":2"#)]);
        let ending =
            super::endings(&Folder::new().file("p.epml", epml).run("run p.epml", input).rows()).remove(0);
        assert!(ending.contains("Large") && !ending.contains("Small"), "{ending}");
    }
}
