//! Queries that an eventlet owns.

use std::collections::BTreeMap;

use super::{stream, words};
use crate::support::{Folder, events, repository, run_class};

const AVERAGE: &str =
    r#"static key = "k"; static queries = { Mean: "select avg(v) as mean from A#length(2)" };"#;

#[test]
fn they_see_only_their_instances_events() {
    let members = format!(
        "{AVERAGE} onRow(row, ctx) {{ ctx.publish('Out', {{ k: ctx.key, of: row.type, mean: row.mean }}); }}"
    );
    let outcome =
        run_class(&members, stream("0:A:k=a,v=1 1:A:k=b,v=9 2:A:k=a,v=3 3:B:k=a,v=99")).without_warnings();
    assert_eq!(words(&outcome), "0:a,Mean,1 1:b,Mean,9 2:a,Mean,2");
}

#[test]
fn they_start_and_end_with_their_instance() {
    let members = r#"static key = "k"; static validity = { timeout: "5s" };
        static queries = { Beat: "select (select count(*) from A#keepall) as n from pattern [every timer:interval(2 sec)]" };
        onRow(row, ctx) { ctx.publish("Out", { n: row.n }); }"#;
    assert_eq!(
        words(&run_class(members, stream("0:A:k=a 1:A:k=a 9:A:k=a 12:A:k=b")).exits(0)),
        "2:2 4:2 6:2 11:1"
    );
}

#[test]
fn an_event_whose_hook_failed_does_not_reach_them_and_a_failed_row_undoes_only_itself() {
    let members = format!(
        "{AVERAGE} rows = 0; onEvent({{ v }}) {{ if (v > 50) throw new Error('too high'); }}
        onRow({{ mean }}, ctx) {{ this.rows++; if (mean === 2) throw new Error('two'); ctx.publish('Out', {{ mean, rows: this.rows }}); }}"
    );
    let outcome = run_class(&members, stream("0:A:k=a,v=1 1:A:k=a,v=99 2:A:k=a,v=3 3:A:k=a,v=5"))
        .exits(1)
        .says("2 dead letters");
    assert_eq!(words(&outcome), "0:1,1 3:4,2");
}

#[test]
fn a_pattern_can_be_the_until() {
    let members = r#"static key = "k"; static filter = "type = 'A'";
        static validity = { until: "pattern [every Stop -> timer:interval(2 sec) and not Go]" };
        onExpiration(reason, ctx) { ctx.publish("Out", { k: ctx.key, reason }); }"#;
    let input = stream("0:A:k=a 0:A:k=b 1:Stop:k=a 1:Stop:k=b 1:Stop:k=c 2:Go:k=b 4:Stop:k=b 9:End");
    assert_eq!(words(&run_class(members, input).without_warnings()), "3:a,until 6:b,until");
}

#[test]
fn the_eventlet_esper_case_takes_at_most_15_lines() {
    let read =
        |name: &str| std::fs::read_to_string(repository().join("examples/counting").join(name)).unwrap();
    assert!(read("queries.js").lines().count() <= 15);
    let input = read("input.jsonl") + &events([(1000, "")]);
    let mut latest = BTreeMap::new();
    for row in
        Folder::new().file("app.js", read("queries.js")).run("run app.js", input).without_warnings().rows()
    {
        latest.insert((row["id"].as_i64(), row["query"] == "High"), row["count"].as_i64().unwrap());
    }
    for line in read("expected-count.jsonl").lines() {
        let expected: serde_json::Value = serde_json::from_str(line).unwrap();
        let counts =
            [false, true].map(|is_high| latest.get(&(expected["id"].as_i64(), is_high)).unwrap_or(&0));
        assert_eq!(counts[0] + counts[1], expected["count"]);
    }
}
