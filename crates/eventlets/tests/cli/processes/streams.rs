//! Stream tasks.

use serde_json::{Value, json};

use super::{START, app, endings, event, input, of_type};
use crate::support::Folder;

pub const COUNTER: &str = r#"export default class Counter {
  n = 0;
  onInstantiation(ctx) { if (ctx.params?.broken) throw new Error("no"); }
  onEvent(e, ctx) { this.n++; if (e.last) ctx.complete(); }
  onRemove(reason, ctx) { ctx.publish("Counted", { id: ctx.key, n: this.n, reason }); }
}"#;

/// The task `t`, on events of the type `R`.
pub fn task(attributes: &str) -> String {
    format!(
        r#"<serviceTask id="t"><extensionElements><ev:streamTask {attributes}/></extensionElements>
        <dataInputAssociation id="in"><sourceRef>r</sourceRef><targetRef>t</targetRef></dataInputAssociation></serviceTask>
        <dataObjectReference id="r"><extensionElements><ev:stream type="R" external="true"/></extensionElements></dataObjectReference>"#
    )
}

pub fn stoppable(attributes: &str) -> String {
    task(attributes) + &event("beside t", "b", "signal:Stop") + &event("Throw", "g", "signal:Stop")
}

fn counting(elements: &str, chains: &str) -> Folder {
    app(elements, chains).file("app/counter.js", COUNTER)
}

/// How the instances ended, and what the eventlet counted.
#[track_caller]
fn run(folder: &Folder, list: &[(i64, &str, &str)]) -> (Vec<String>, Value) {
    let rows = folder.run("run app", input(list)).exits(0).rows();
    (endings(&rows), of_type(&rows, "Counted").iter().map(|row| row["n"].clone()).collect())
}

fn ended(path: &str, counts: Value) -> (Vec<String>, Value) {
    (vec![path.to_owned()], counts)
}

const READING: (i64, &str, &str) = (0, "R", "");

#[test]
fn an_explicit_task_gets_the_events_from_its_token_to_its_condition() {
    let folder =
        counting(&task(r#"eventlet="Counter" completionCondition="at = goal OR type = 'Lost'""#), "s>t>e");
    let start = (0, "StartProcess", r#""goal":"Ulm""#);
    assert_eq!(
        run(&folder, &[READING, start, READING, (1, "R", r#""at":"Ulm""#), (2, "R", "")]),
        ended("completed: s t e", json!([2]))
    );
    assert_eq!(run(&folder, &[start, READING, (1, "Lost", "")]), ended("completed: s t e", json!([1])));
    assert_eq!(run(&folder, &[start, (1, "R", r#""last":true"#)]), ended("completed: s t e", json!([1])));
}

#[test]
fn a_timeout_counts_from_the_last_event_or_from_the_token() {
    for start in ["explicit", "implicit"] {
        let folder =
            counting(&task(&format!(r#"eventlet="Counter" start="{start}" timeout="10s""#)), "s>t>e");
        let end = |list: &[_]| {
            of_type(&folder.run("run app", input(list)).exits(0).rows(), "ProcessEnded").remove(0)
        };
        let (silent, fed) = (end(&[START, (99, "Tick", "")]), end(&[START, (7, "R", ""), (99, "Tick", "")]));
        assert_eq!(
            (&silent["time"], &fed["time"]),
            (&json!("2026-01-01T00:00:10.000Z"), &json!("2026-01-01T00:00:17.000Z"))
        );
        assert_eq!(fed["variables"]["completion"], "timeout");
    }
}

#[test]
fn either_of_the_token_and_the_implicit_instance_may_come_first() {
    let elements = task(r#"eventlet="Counter" start="implicit" completionCondition="done""#)
        + &event("beside t", "w", "when:temp &gt; 8");
    let (folder, done, warm) =
        (counting(&elements, "s>t>e w>e2"), (0, "R", r#""done":true"#), (0, "R", r#""temp":9"#));
    for list in [[START, warm, done], [warm, START, done], [warm, done, START]] {
        assert_eq!(run(&folder, &list), ended("completed: s w e2 t e", json!([2])));
    }
}

#[test]
fn events_before_the_token_are_held_against_its_variables() {
    let elements = task(r#"eventlet="Counter" start="implicit" completionCondition="at = goal""#)
        + &event("beside t", "w", "when:temp &gt; limit");
    let (folder, start) =
        (counting(&elements, "s>t>e w>e2"), (0, "StartProcess", r#""goal":"Ulm","limit":8"#));
    let (warm, there) = ((0, "R", r#""temp":9"#), (0, "R", r#""at":"Ulm""#));
    for list in [[start, warm, there], [warm, start, there], [warm, there, start]] {
        assert_eq!(run(&folder, &list), ended("completed: s w e2 t e", json!([2])));
    }
}

#[test]
fn a_script_can_replace_its_data_and_its_error_has_its_own_message() {
    let script = r#"<scriptTask id="a"><script>data = { x: 1 }; throw { errorCode: "E", errorMessage: "none left" }</script></scriptTask>"#;
    let rows = app(&(script.to_owned() + &event("on a", "b", "error:E")), "s>a b>e")
        .run("run app", input(&[START]))
        .exits(0)
        .rows();
    assert_eq!(rows[0]["variables"], json!({ "x": 1, "errorCode": "E", "errorMessage": "none left" }));
}

#[test]
fn a_condition_on_the_stream_is_raised_each_time_that_it_turns_true() {
    let folder =
        app(&(task(r#"timeout="1h""#) + &event("beside t", "w", "when:temp &gt; limit")), "s>t>e w>e2");
    let temps = [9, 9, 7, 9].map(|temp| format!(r#""temp":{temp}"#));
    let list: Vec<_> = [(0, "StartProcess", r#""limit":8"#)]
        .into_iter()
        .chain(temps.iter().map(|temp| (1, "R", temp.as_str())))
        .collect();
    assert_eq!(run(&folder, &list).0, ["unfinished: s w e2 w e2"]);
}

#[test]
fn a_stop_signal_reaches_only_its_own_instance_and_adds_no_token() {
    let folder = counting(&stoppable(r#"eventlet="Counter" subStreamId="truck""#), "s>p>t>e p>u>g");
    let [first, second, third] =
        [(1, "a"), (2, "a"), (3, "b")].map(|(key, truck)| format!(r#""instance":{key},"truck":"{truck}""#));
    let (reading, done) = ((1, "R", r#""instance":"a""#), |members| (1, "CompleteTask", members));
    let list = [
        (0, "StartProcess", &*first),
        (0, "StartProcess", &second),
        (0, "StartProcess", &third),
        reading,
        done(&*first),
        reading,
        done(&second),
        reading,
    ];
    let paths = ["completed: s u Stop t e", "completed: s u Stop t e", "unfinished: s"].map(str::to_owned);
    assert_eq!(run(&folder, &list), (paths.into(), json!([2, 0])));
}

#[test]
fn a_stop_signal_that_overtakes_its_task_still_stops_it_but_not_its_next_turn() {
    let folder = counting(&stoppable(r#"eventlet="Counter""#), "s>p>u>t>e p>g");
    assert_eq!(run(&folder, &[START, (1, "CompleteTask", "")]), ended("completed: s Stop u t e", json!([0])));
    let looping =
        counting(&stoppable(r#"eventlet="Counter" completionCondition="done""#), "s>x>p>t>p2>x p>u>g>p2");
    assert_eq!(
        run(&looping, &[START, (0, "R", r#""done":true"#), (1, "CompleteTask", ""), (2, "R", "")]),
        ended("unfinished: s t u Stop", json!([1, 1]))
    );
}

#[test]
fn whatever_takes_its_token_shuts_the_task_down() {
    let counter = task(r#"eventlet="Counter" timeout="1d""#);
    for (more, chains) in [
        (event("on t", "b", "message:M"), "s>t b>u"),
        (event("Catch", "m", "message:M") + &event("end", "e", "terminate"), "s>p>t p>m>e"),
    ] {
        let rows = counting(&(counter.clone() + &more), chains)
            .run("run app", input(&[START, (1, "M", "")]))
            .exits(0)
            .rows();
        assert_eq!(of_type(&rows, "Counted")[0]["reason"], "completed");
    }
    let failing = counting(&(counter + &event("on t", "b", "error:StreamTaskFailed")), "s>t>e b>e2");
    assert_eq!(
        endings(&failing.run("run app", input(&[(0, "StartProcess", r#""broken":true"#)])).exits(1).rows()),
        ["completed: s b e2"]
    );
}
