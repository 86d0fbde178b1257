use serde_json::json;

use super::{PREFIXES, drawing, element, input, link};
use crate::processes::flows;
use crate::support::{Folder, events, repository};

/// Each letter is an event of that type, a second after the one before. Gives the seconds of the outputs.
fn found(drawing: &str, letters: &str) -> Vec<u32> {
    let input = events((0..).zip(letters.chars().map(|kind| format!("\"type\":\"{kind}\""))));
    let rows = Folder::new().file("p.bpmn", drawing).run("run p.bpmn", input).exits(0).rows();
    rows.iter().map(|row| row["time"].as_str().unwrap()[17..19].parse().unwrap()).collect()
}

#[test]
fn the_printed_query_is_what_runs() {
    let example = repository().join("examples/restock");
    let (drawing, folder) = (std::fs::read(example.join("restock.bpmn")).unwrap(), Folder::new());
    let folder = folder.file("p.bpmn", drawing);
    let query = folder.run("convert p.bpmn --to sparql", "").without_warnings().stdout;
    let day = 86_400;
    let shortages = (0..25)
        .map(|n| (n * day / 2, "OutOfStock", "milk"))
        .chain((0..30).map(|n| (n * day * 7 / 9, "OutOfStock", "rice")));
    let mut all =
        Vec::from_iter(shortages.chain([(day, "IncreaseStorage", "milk"), (day, "IncreaseStorage", "tea")]));
    all.sort();
    let input = events(
        all.iter()
            .map(|(second, kind, product)| (*second, format!(r#""type":"{kind}","product":"{product}""#))),
    );
    let folder = folder.file("q.rq", query);
    let [drawn, written] =
        ["p.bpmn", "q.rq"].map(|app| folder.run(&format!("run {app}"), &input).without_warnings().rows());
    assert_eq!(drawn, written);
    let restock = |time: &str, product| json!({ "type": "Restock", "time": format!("2026-01-{time}:00:00.000Z"), "product": product });
    assert_eq!(
        drawn,
        [
            restock("02T00", "milk"),
            restock("02T00", "tea"),
            restock("05T12", "milk"),
            restock("10T12", "milk")
        ]
    );
}

#[test]
fn inhibitions_in_parallel_compare_times() {
    let c = input("c", "type=\"C\"");
    let beside = drawing("", &(c.clone() + &link("c", "b", "inhibition")), "a>b>end a>c");
    assert_eq!(found(&beside, "CABACBAB"), [2, 7]);
    let into_a_join =
        drawing("", &(c.clone() + &link("c", "and2", "inhibition")), "a>and1>b>and2>end and1>d>and2 and1>c");
    assert_eq!(found(&into_a_join, "ABCDADB"), [6]);
    let ever = drawing("", &(c.clone() + &link("c", "b", "inhibition")), "b>end");
    assert_eq!(found(&ever, "BC...B"), [0]);
    let silence = drawing("", &(c + &link("c", "end", "inhibition within=\"3s\"")), "a>end");
    assert_eq!(found(&silence, "A.C.A..CA"), [7]);
}

#[test]
fn sensors_filters_and_outputs_feed_another_pattern_and_an_eventlet() {
    let elements = input(
        "hot",
        r#"sensor="f1 f2" filter="value > 8 AND (note IS NULL OR note NOT LIKE 'test.%&quot;')" key="room.id""#,
    ) + &input("open", r#"type="Door &quot;opened&quot;" filter="`by whom` IN ('a', 'b')""#)
        + &element(
            "endEvent",
            "end",
            r#"output type="Too warm" attributes="temp = hot.value, sensor, who = open.by whom""#,
            "",
        );
    let second = element("subProcess", "twice", "group times=\"2\"", &input("warm", r#"type="Too warm""#));
    let folder = Folder::new()
        .file("app/sensors.ttl", format!("{PREFIXES}<f1> a sosa:Sensor . <f2> a sosa:Sensor . <f3> a sosa:Sensor ."))
        .file("app/a.bpmn", drawing(r#"key="room" within="1m""#, &elements, "open>hot>end"))
        .file("app/b.bpmn", drawing(r#"key="room" within="1h""#, &second, "twice>end").replace("id=\"P\"", "id=\"Q\""))
        .file("app/c.js", "export default class C { static filter = \"type = 'Found'\"; onEvent(e, ctx) { ctx.publish('Heard', e); } }");
    let door = r#""type":"Door \"opened\"","room":7,"by whom":"a""#.to_owned();
    let reading =
        |sensor, value, more| format!(r#""sensor":"{sensor}","room":{{"id":7}},"value":{value}{more}"#);
    let input = [
        door.clone(),
        reading("f3", 20, ""),
        reading("f1", 9, r#","note":"test.1\"""#),
        reading("f2", 10, ""),
        door,
        reading("f1", 11, r#","note":"testx""#),
    ];
    let outcome = folder.run("run app", events((0..).zip(input))).exits(0);
    assert_eq!(outcome.column("type"), json!(["Too warm", "Too warm", "Found", "Heard"]));
    assert_eq!(
        outcome.rows()[0],
        json!({ "type": "Too warm", "time": "2026-01-01T00:00:03.000Z", "room": 7, "temp": 10, "sensor": "f2", "who": "a" })
    );
}

#[test]
fn what_cannot_be_translated_is_refused_at_its_element() {
    let c = input("c", "type=\"C\"");
    for (elements, chains, expected) in [
        (
            c.clone() + &link("c", "end", "inhibition"),
            "a>end",
            "p.bpmn:3:1: the sequence flow c_end inhibits the output without a bound",
        ),
        (String::new(), "a>or1>b>or2>end or2>or1", "is in a loop"),
        (
            String::new(),
            "a>and1>b>or2>end and1>c>or2",
            "the exclusive gateway or2 joins the branches of and1",
        ),
        (
            String::new(),
            "a>and1>b>and2>and4>end and1>and3>c>and2 and3>d>and4 and2>e>and4",
            "ends no region with a single entry",
        ),
        (String::new(), "a>c>end b>c", "the intermediate catch event c has several flows into it"),
        (String::new(), "a>or1>b>or2>end or1>or2", "has an alternative with no event"),
        (String::new(), "a>end a>b", "the intermediate catch event b leads nowhere"),
        (String::new(), "a>b", "the process P is a pattern, and needs an end event"),
        (
            "<userTask id=\"t\" name=\"Ask\"/>".to_owned(),
            "a>t>end",
            "p.bpmn:2:1: the user task 'Ask' (t) cannot be translated",
        ),
        (input("a", "filter=\"v >\" type=\"A\""), "a>end", "a has a filter that cannot be read"),
        (input("a", "typ=\"A\""), "a>end", "did you mean `type`?"),
        (
            input("a", "sensor=\"fridge\""),
            "a>end",
            "a has the sensor <fridge>, which the knowledge base does not describe",
        ),
        (element("subProcess", "g", "group times=\"0\"", &c), "g>end", "the sub process g has a `times`"),
        (element("subProcess", "g", "group within=\"P1M\"", &c), "g>end", "must be a duration"),
        (
            element("endEvent", "end", "output attributes=\"d = a.n - a.m\"", ""),
            "a>end",
            "it can only name an attribute",
        ),
        (element("subProcess", "g", "group", ""), "g>end", "g has no event in it"),
        (
            element("endEvent", "end", "output attributes=\"x) = a.v\"", ""),
            "a>end",
            "the end event end has `x) = a.v`",
        ),
    ] {
        Folder::new()
            .file("p.bpmn", drawing("", &elements, chains))
            .run("check p.bpmn", "")
            .exits(2)
            .says(expected);
    }
}

#[test]
fn a_long_sequence_keeps_events_and_not_their_combinations() {
    let letters =
        events("ABC".repeat(400).chars().chain("DD".chars()).map(|kind| (0, format!("\"type\":\"{kind}\""))));
    let rounds = element(
        "subProcess",
        "g",
        "group times=\"5\"",
        &(input("a", "type=\"A\"") + &input("b", "type=\"B\"") + &flows("a>b")),
    );
    for (elements, chains) in [("", "a>b>c>d>end"), (&rounds, "g>d>end")] {
        let folder = Folder::new().file("p.bpmn", drawing("within=\"1h\"", elements, chains));
        folder.run("check p.bpmn", "").without_warnings();
        assert_eq!(folder.run("run p.bpmn --hook-time 1m", &letters).without_warnings().rows().len(), 2);
    }
    let greedy = drawing("within=\"1h\" consume=\"false\"", "", "a>b>c>d>end");
    Folder::new().file("p.bpmn", greedy).run("check p.bpmn", "").exits(0).says("keeps every combination");
}

#[test]
fn an_output_has_whole_values_and_text_is_no_other_number() {
    let elements = input("a", "type=\"A\" filter=\"t &lt;> 0\"")
        + &element("endEvent", "end", "output attributes=\"a.pos, tags, a.pos.x\"", "");
    let input = events(
        ["1", "\"n/a\""].map(|t| (0, format!(r#""type":"A","t":{t},"pos":{{"x":1}},"tags":["x","x"]"#))),
    );
    let rows = Folder::new()
        .file("p.bpmn", drawing("consume=\"false\"", &elements, "a>end"))
        .run("run p.bpmn", input)
        .exits(0)
        .rows();
    assert_eq!(
        rows,
        [
            json!({ "type": "P", "time": "2026-01-01T00:00:00.000Z", "pos": { "x": 1 }, "tags": ["x", "x"], "x": 1 })
        ]
    );
}

#[test]
fn a_name_that_no_input_has_is_warned_of_at_its_element() {
    let check = |filter: &str, attributes: &str| {
        let elements = input("a", "type=\"A\"").replace("id=\"a\"", "id=\"a\" name=\"front door\"")
            + &input("b", &format!("type=\"B\" filter=\"{filter}\""))
            + &element("endEvent", "end", &format!("output attributes=\"{attributes}\""), "");
        let input = events(
            [(0, r#""type":"A","room":7"#), (1, r#""type":"B","room":7,"at":{"x":1},"Xml":{"y":2}"#)]
                .map(|(second, members)| (second, members.to_owned())),
        );
        Folder::new().file("p.bpmn", drawing("within=\"1m\"", &elements, "a>b>end")).run("run p.bpmn", input)
    };
    let rows =
        check("room = `front door`.room", "`front door`.room, at.x, b.Xml.y").without_warnings().rows();
    assert_eq!(rows, [json!({ "type": "P", "time": "2026-01-01T00:00:01.000Z", "room": 7, "x": 1, "y": 2 })]);
    check("room = front_door.room", "t = Fridge.temp")
        .exits(0)
        .says("event b reads `front_door.room`, but no input is called `front_door`; did you mean `front door`?")
        .says("the end event end reads `Fridge.temp`, but no input is called `Fridge`");
}

#[test]
fn a_pattern_that_waits_for_its_own_output_is_warned_of() {
    let folder = Folder::new().file("p.bpmn", drawing("", &input("a", "type=\"Found\""), "a>end"));
    let outcome = folder.run("check p.bpmn", "").exits(0).says("P takes `Found`, which it publishes");
    assert!(!outcome.stderr.contains("feedback"));
}
