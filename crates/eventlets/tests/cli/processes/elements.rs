//! Each element of BPMN, executed.

use serde_json::json;

use super::{START, app, definitions, endings, event, input, of_type, run, scope};
use crate::support::Folder;

fn script(id: &str, text: &str) -> String {
    format!("<scriptTask id=\"{id}\" scriptFormat=\"javascript\"><script>{text}</script></scriptTask>\n")
}

fn subprocess(id: &str, elements: &str, chains: &str) -> String {
    format!("<subProcess id=\"{id}\">{}</subProcess>", scope(elements, chains))
}

const LATER: (i64, &str, &str) = (9000, "Tick", "");

#[test]
fn tasks_of_each_kind_do_their_work_and_share_the_variables() {
    let elements = script("calc", "data.total = data.price * 2; data.own = key;")
        + r#"<manualTask id="m"/><sendTask id="tell" name="Offer"/><receiveTask id="hear" name="Answer"/>
        <serviceTask id="call"><extensionElements><ev:call service="tax" attributes="total"/></extensionElements></serviceTask>"#;
    let folder = app(&elements, "s>calc>m>call>u>tell>hear>e")
        .file("app/eventlets.toml", "[services.tax]\nurl = 'http://127.0.0.1:1'")
        .file("replies", r#"{"service":"tax","request":{"total":8},"reply":{"tax":2}}"#);
    let list = [
        (0, "StartProcess", r#""price":4,"id":9007199254740993"#),
        (1, "CompleteTask", r#""task":"u","ok":true"#),
        (2, "Answer", r#""yes":1"#),
    ];
    let outcome = folder.run("run app --replies replies", input(&list)).without_warnings();
    assert_eq!(outcome.column("type"), json!(["TaskOpened", "Offer", "ProcessEnded"]));
    assert_eq!(endings(&outcome.rows()), ["completed: s calc m call u Offer Answer e"]);
    let variables = json!({ "price": 4, "id": 9_007_199_254_740_993_i64, "total": 8, "own": 1, "tax": 2, "ok": true, "yes": 1 });
    assert_eq!((&outcome.rows()[2]["variables"], &outcome.rows()[1]["tax"]), (&variables, &json!(2)));
}

#[test]
fn an_exclusive_gateway_takes_the_first_way_that_holds_or_its_default() {
    let folder = app(r#"<exclusiveGateway id="x" default="x_c"/>"#, "s>x>c>e x>a[${n==1}]>e x>b[n&lt;3]>e");
    let paths =
        ["1", "2", "3"].map(|n| run(&folder, &[(0, "StartProcess", &format!(r#""n":{n}"#))]).remove(0));
    assert_eq!(paths, ["completed: s a e", "completed: s b e", "completed: s c e"]);
    let stuck = app("", "s>x>a[ok]>e x>b[!ok]>e").run("run app", input(&[START])).exits(1);
    stuck.says("the exclusive gateway x has no flow whose condition holds, and no default; the variable `ok` is not set");
    assert_eq!(
        run(&app("", "s>x>a>e x>b>e"), &[(0, "StartProcess", r#""outcome":"b""#)]),
        ["completed: s b e"]
    );
}

#[test]
fn joins_wait_for_all_that_can_still_come() {
    let done = |task| (1, "CompleteTask", task);
    assert_eq!(run(&app("", "s>p1>a>p2>e p1>u>p2"), &[START]), ["unfinished: s a"]);
    assert_eq!(run(&app("", "s>p1>a>p2>e p1>u>p2"), &[START, done("")]), ["completed: s a u e"]);
    let inclusive = app("", "s>i1>a[a]>i2>z>e i1>u[b]>x>i2[c] x>e2[!c]");
    let start = |members| (0, "StartProcess", members);
    assert_eq!(run(&inclusive, &[start(r#""a":true"#)]), ["completed: s a z e"]);
    assert_eq!(run(&inclusive, &[start(r#""a":true,"b":true"#)]), ["unfinished: s a"]);
    assert_eq!(
        run(&inclusive, &[start(r#""a":true,"b":true"#), done(r#""c":true"#)]),
        ["completed: s a u z e"]
    );
    assert_eq!(
        run(&inclusive, &[start(r#""a":true,"b":true"#), done(r#""c":false"#)]),
        ["completed: s a u e2 z e"]
    );
}

#[test]
fn an_event_based_gateway_follows_the_first_event_alone() {
    let elements = r#"<eventBasedGateway id="g"/>"#.to_owned()
        + &event("Catch", "m", "message:Paid")
        + &event("Catch", "t", "Duration:PT1M");
    let folder = app(&elements, "s>g>m>u>e g>t>u");
    assert_eq!(run(&folder, &[START, (59, "Paid", ""), LATER]), ["unfinished: s Paid"]);
    assert_eq!(run(&folder, &[START, (60, "Paid", "")]), ["unfinished: s t"]);
}

#[test]
fn a_message_starts_is_kept_until_it_is_awaited_and_crosses_to_another_process() {
    let buyer = scope(&(event("start", "s", "message:Wish") + &event("end", "e", "message:Order")), "s>e");
    let seller = scope(
        &(event("start", "s2", "message:Order")
            + &event("Catch", "m", "message:Paid")
            + &event("Throw", "n", "message:Sent")),
        "s2>u>m>n>e2",
    );
    let folder = Folder::new().file(
        "app/p.bpmn",
        definitions(&format!(r#"<process id="A">{buyer}</process><process id="B">{seller}</process>"#)),
    );
    let list =
        [(0, "Wish", r#""item":"x""#), (1, "Paid", r#""sum":5"#), (2, "CompleteTask", r#""process":"B""#)];
    let rows = folder.run("run app", input(&list)).without_warnings().rows();
    assert_eq!(endings(&rows), ["completed: Wish Order", "completed: Order u Paid Sent e2"]);
    assert_eq!(
        (&of_type(&rows, "Sent")[0]["item"], &of_type(&rows, "Sent")[0]["sum"]),
        (&json!("x"), &json!(5))
    );
    folder
        .run("run app", input(&[(0, "Order", ""), (1, "Order", "")]))
        .exits(1)
        .says("already has the instance 1");
    folder
        .run("run app", input(&[(0, "Paid", "")]))
        .exits(0)
        .says("the process had not started for that key");
}

#[test]
fn boundary_events_interrupt_or_run_beside_their_activity() {
    for (what, cause, name) in [
        ("message:M", (5, "M", ""), "M"),
        ("signal:G", (5, "G", r#""instance":null"#), "G"),
        ("Duration:5s", (5, "Tick", ""), "b"),
        ("Date:2026-01-01T00:00:05Z", (5, "Tick", ""), "b"),
        ("when:n &gt; 1", (5, "SetVariables", r#""n":2"#), "b"),
    ] {
        let folder = |how| app(&event(how, "b", what), "s>u>e b>e2");
        assert_eq!(run(&folder("on u"), &[START, cause]), [format!("completed: s {name} e2")]);
        assert_eq!(
            run(&folder("beside u"), &[START, cause, (6, "CompleteTask", "")]),
            [format!("completed: s {name} e2 u e")]
        );
        assert_eq!(run(&folder("on u"), &[START, (1, "CompleteTask", ""), cause]), ["completed: s u e"]);
    }
}

#[test]
fn timers_repeat_take_variables_and_start_processes() {
    assert_eq!(
        run(&app(&event("beside u", "b", "Cycle:R3/PT10S"), "s>u b>e"), &[START, LATER]),
        ["unfinished: s b e b e b e"]
    );
    let waiting = app(&event("Catch", "t", "Duration:${delay}"), "s>t>e");
    let ended = waiting.run("run app", input(&[(0, "StartProcess", r#""delay":"PT1H""#), LATER])).exits(0);
    assert_eq!(ended.column("time"), json!(["2026-01-01T01:00:00.000Z"]));
    waiting.run("run app", input(&[START])).exits(1).says("the variable `delay` is not set, or is not text");
    let started = app(&event("start", "s", "Cycle:R/PT1H"), "s>e")
        .run("run app", input(&[(0, "Tick", ""), LATER]))
        .exits(0);
    assert_eq!(started.column("instance"), json!(["2026-01-01T01:00:00.000Z", "2026-01-01T02:00:00.000Z"]));
}

#[test]
fn a_signal_reaches_every_instance_that_waits_in_any_process_and_starts_one() {
    let thrower = scope(
        &(event("Throw", "g", "signal:Go") + &event("Catch", "c", "signal:Go")),
        "s>x>g[throws]>e x>c[!throws]>e",
    );
    let started = scope(&event("start", "s2", "signal:Go"), "s2>e2");
    let folder = Folder::new().file(
        "app/p.bpmn",
        definitions(&format!(r#"<process id="A">{thrower}</process><process id="B">{started}</process>"#)),
    );
    let start = |key: u8, throws: bool| format!(r#""process":"A","instance":{key},"throws":{throws}"#);
    let members = [start(1, false), start(2, false), start(3, true), start(4, false)];
    let rows = folder
        .run("run app", input(&members.each_ref().map(|it| (0, "StartProcess", it.as_str()))))
        .without_warnings()
        .rows();
    let ended: Vec<_> = of_type(&rows, "ProcessEnded")
        .iter()
        .map(|row| format!("{} {} {}", row["process"], row["instance"], row["status"]).replace('"', ""))
        .collect();
    assert_eq!(ended, ["A 3 completed", "A 1 completed", "A 2 completed", "B 3 completed", "A 4 unfinished"]);
}

#[test]
fn conditions_start_a_process_and_hold_a_token() {
    let folder =
        app(&(event("start", "s", "when:temp &gt; 8") + &event("Catch", "c", "when:cooled")), "s>c>e");
    let list = [
        (0, "R", r#""temp":5"#),
        (1, "R", r#""temp":9"#),
        (2, "R", r#""temp":10"#),
        (3, "SetVariables", r#""cooled":true"#),
    ];
    assert_eq!(run(&folder, &list), ["completed: s c e"]);
    assert_eq!(run(&folder, &list[..3]), ["unfinished: s"]);
}

#[test]
fn errors_rise_to_the_nearest_catcher_of_their_code() {
    let inner = subprocess(
        "in",
        &script("t", "if (data.code) throw { errorCode: data.code }; data.no.thing;"),
        "s3>p>t>e3 p>u>e3",
    ) + &event("on in", "near", "error:A");
    let outer = subprocess("out", &(inner + &event("end", "e2", "error:B")), "s2>in>e4 near>e2");
    let folder = app(
        &(outer + &event("on out", "b", "error:B") + &event("on out", "any", "error")),
        "s>out>e b>e any>e",
    );
    let paths = [r#""code":"A""#, r#""code":"B""#, r#""code":"C""#, ""]
        .map(|members| run(&folder, &[(0, "StartProcess", members)]).remove(0));
    assert_eq!(
        paths,
        [
            "completed: s s2 s3 near e2 b e",
            "completed: s s2 s3 b e",
            "completed: s s2 s3 any e",
            "completed: s s2 s3 any e"
        ]
    );
    let failed =
        app(&event("end", "e", "error:Bad"), "s>p>u p>e").run("run app", input(&[START])).exits(0).rows();
    assert_eq!((&failed[1]["status"], &failed[1]["error"]), (&json!("failed"), &json!("Bad")));
}

#[test]
fn a_script_that_fails_undoes_the_step_and_names_its_line() {
    let folder = app(&(script("a", "data.n = 1;") + &script("b", "\n\ndata.no.thing;")), "s>u>a>b>e");
    let outcome = folder
        .run("run app", input(&[START, (1, "CompleteTask", "")]))
        .exits(1)
        .says("p.bpmn:5:")
        .says("the script task b failed");
    assert_eq!((&outcome.rows()[1]["at"], &outcome.rows()[1]["variables"]), (&json!(["u"]), &json!({})));
    app(&script("a", "for (;;) {}"), "s>a>e").run("run app", input(&[START])).exits(1).says("steps");
    app("", "s>a>b>a").run("run app", input(&[START])).exits(1).says("is in a loop that has not ended");
    app("", "s>a>a a>u").run("run app", input(&[START])).exits(1).says("more than 1000 tokens");
}

#[test]
fn a_service_that_fails_is_an_error_or_else_a_dead_letter() {
    let call =
        r#"<serviceTask id="c"><extensionElements><ev:call service="x"/></extensionElements></serviceTask>"#
            .to_owned();
    let run = |more: &str, chains, reply: &str| {
        let folder = app(&(call.clone() + more), chains)
            .file("app/eventlets.toml", "[services.x]\nurl = 'http://127.0.0.1:1'");
        folder
            .file("replies", format!(r#"{{"service":"x",{reply}}}"#))
            .run("run app --replies replies", input(&[START]))
    };
    for (code, reply) in
        [("ServiceFailed", r#""error":"down""#), ("NoStock", r#""reply":{"errorCode":"NoStock"}"#)]
    {
        let caught = run(&event("on c", "b", &format!("error:{code}")), "s>c>e b>e2", reply).exits(0);
        assert_eq!(
            (endings(&caught.rows()), &caught.rows()[0]["variables"]["errorCode"]),
            (vec!["completed: s b e2".to_owned()], &json!(code))
        );
        run("", "s>c>e", reply)
            .exits(1)
            .says(&format!("the service task c failed for 1, and nothing catches the error `{code}`"));
    }
    for none in ["0", "false"] {
        let fine = run("", "s>c>e", &format!(r#""reply":{{"errorCode":{none}}}"#)).exits(0);
        assert_eq!(endings(&fine.rows()), ["completed: s c e"]);
    }
}

#[test]
fn terminate_ends_its_own_scope() {
    let inner = subprocess("in", &event("end", "e2", "terminate"), "s2>p>u p>e2");
    assert_eq!(run(&app(&inner, "s>in>a>e"), &[START]), ["completed: s s2 e2 in a e"]);
    let waiting = subprocess("in", "", "s2>u");
    assert_eq!(
        run(&app(&(waiting + &event("end", "e", "terminate")), "s>p>in p>a>b>e"), &[START]),
        ["terminated: s a s2 b e"]
    );
}

#[test]
fn compensation_undoes_what_was_done_latest_first() {
    let undoable = |id: &str, tag: &str| {
        event(&format!("on {id}"), &format!("c{id}"), "compensate")
            + &format!(
                r#"<{tag} id="undo_{id}" isForCompensation="true"/><association id="l{id}" sourceRef="c{id}" targetRef="undo_{id}"/>"#
            )
    };
    let elements = undoable("a", "task")
        + &subprocess("in", &undoable("b", "userTask"), "s2>b")
        + &undoable("z", "task");
    let folder = |which: &str| app(&(elements.clone() + &event("Throw", "k", which)), "s>a>in>k>z>e");
    assert_eq!(run(&folder("compensate"), &[START]), ["unfinished: s a s2 b in"]);
    assert_eq!(
        run(&folder("compensate"), &[START, (1, "CompleteTask", "")]),
        ["completed: s a s2 b in undo_b undo_a k z e"]
    );
    assert_eq!(run(&folder("compensate:a"), &[START]), ["completed: s a s2 b in undo_a k z e"]);
}

#[test]
fn escalations_links_and_event_subprocesses() {
    let inner = subprocess("in", &event("Throw", "up", "escalation:Late"), "s2>up>a");
    assert_eq!(
        run(&app(&(inner.clone() + &event("beside in", "b", "escalation:Late")), "s>in>e b>e2"), &[START]),
        ["completed: s s2 up b a e2 in e"]
    );
    assert_eq!(
        run(&app(&(inner + &event("on in", "b", "escalation:Late")), "s>in>e b>e2"), &[START]),
        ["completed: s s2 up b e2"]
    );
    assert_eq!(
        run(&app(&(event("Throw", "a", "link:L") + &event("Catch", "b", "link:L")), "s>a b>e"), &[START]),
        ["completed: s a b e"]
    );
    let handler = |interrupts: bool| {
        let start = event("start", "s2", "message:M")
            .replace("<startEvent", &format!(r#"<startEvent isInterrupting="{interrupts}""#));
        app(
            &format!(r#"<subProcess id="h" triggeredByEvent="true">{}</subProcess>"#, scope(&start, "s2>e2")),
            "s>u>e",
        )
    };
    assert_eq!(run(&handler(false), &[START, (1, "M", ""), (2, "M", "")]), ["unfinished: s M e2 h M e2 h"]);
    assert_eq!(run(&handler(true), &[START, (1, "M", "")]), ["completed: s M e2 h"]);
}

#[test]
fn input_cannot_pass_for_what_the_parts_of_a_process_tell_each_other() {
    let forged = r#"{"$to":"P","$key":1,"type":"M","instance":1,"time":1767225601000}"#;
    let outcome = app(&event("Catch", "m", "message:M"), "s>m>e").run("run app", input(&[START]) + forged);
    assert_eq!(endings(&outcome.rows()), ["unfinished: s"]);
    app("", "s>u>e")
        .run("run app", input(&[START, (1, "CompleteTask", r#""task":"v""#)]))
        .exits(1)
        .says("has no open task `v`; it has `u`");
}

#[test]
fn a_cycle_that_has_wholly_passed_is_not_waited_for() {
    let folder = app(&event("Catch", "c", "Cycle:${d}"), "s>c>e");
    let start = input(&[(0, "StartProcess", r#""d":"R3/2020-01-01T00:00:00Z/P1D""#)]);
    folder.run("run app", start).exits(1).says("turns have all passed");
}
