//! What statements give.

use serde_json::json;

use super::{query, stream, words};
use crate::support::{Folder, events, repository};

#[track_caller]
fn gives(cases: &[(&str, &str, &str)]) {
    for (epl, input, rows) in cases {
        assert_eq!(words(&query(epl, input).exits(0)), *rows, "{epl}");
    }
}

#[test]
fn windows_and_aggregates() {
    let input = "0:A:k=a,v=1 1:A:k=b,v=2 2:A:k=a,v=4 9:End";
    gives(&[
        ("select sum(v) as s from A#time(2 sec)", input, "0:1 1:3 2:2 2:6 3:4 4:null"),
        ("select sum(v) as s from A.win:length(2)", input, "0:1 1:3 2:6"),
        ("select sum(v) as s from A#time_batch(2 sec)", input, "2:3 4:4 6:null"),
        ("select sum(v) as s from A#length_batch(2)", input, "1:3"),
        ("select sum(v) as s from A#unique(k)", input, "0:1 1:3 2:6"),
        ("select sum(v) as s from A#firstunique(k)", input, "0:1 1:3"),
        ("select k, max(v) as m from A#groupwin(k)#lastevent group by k", input, "0:a,1 1:b,2 2:a,4"),
        ("select rstream v from A#length(1)", input, "1:1 2:2"),
        ("select v, prev(1, v) as p from A#keepall", input, "0:1,null 1:2,1 2:4,2"),
        ("select k, count(*) as n from A group by k having count(*) > 1", input, "2:a,2"),
        ("select v from A#length_batch(3) order by v desc limit 2", input, "2:4 2:2"),
        (
            "select k, count(*) as n from A group by k output all every 4 sec",
            input,
            "4:a,2 4:b,1 8:a,2 8:b,1",
        ),
        ("select v from A output first every 2 sec", input, "0:1 2:4"),
        ("select datapoints, variance from A#length(2)#uni(v)", input, "0:1,null 1:2,0.5 2:2,2"),
    ]);
}

#[test]
fn joins_subqueries_and_inserts() {
    let input = "0:A:k=a,v=1 1:B:k=a,v=2 2:B:k=b,v=3 3:A:k=b,v=4";
    let join =
        |kind: &str| format!("select a.v as x, b.v as y from A#keepall a {kind} B#keepall b on a.k = b.k");
    gives(&[
        (&join("join"), input, "1:1,2 3:4,3"),
        (&join("left outer join"), input, "0:1,null 1:1,2 3:4,3"),
        (&join("full outer join"), input, "0:1,null 1:1,2 2:null,3 3:4,3"),
        ("select v from A a where exists (select * from B#keepall b where b.k = a.k)", input, "3:4"),
        ("select (select sum(v) from B#length(5)) as s from A", input, "0:null 3:5"),
        ("insert into C select v * 2 as w from A; select sum(w) as s from C", input, "0:2 3:10"),
        ("insert rstream into C select v from A#lastevent; select v from C", input, "3:1"),
        ("create schema P(); create schema A() inherits P; select v from P", input, "0:1 3:4"),
        (
            "create context K partition by k from A, k from B; context K select count(*) as n from B",
            input,
            "1:1 2:1",
        ),
    ]);
}

#[test]
fn patterns_and_match_recognize() {
    let input = "0:A:k=a,v=1 1:A:k=b,v=2 2:B:k=a,v=3 3:A:k=a,v=1 9:End";
    let of = |columns: &str, pattern: &str| format!("select {columns} from pattern [{pattern}]");
    gives(&[
        (&of("a.v, b.v", "every a=A -> b=B(k = a.k)"), input, "2:1,3"),
        (&of("a.k", "every a=A -> (timer:interval(3 sec) and not B(k = a.k))"), input, "4:b 6:a"),
        (&of("a.k", "every-distinct(a.k) a=A"), input, "0:a 1:b"),
        (&of("a[1].v, b.v", "a=A until b=B"), input, "2:2,3"),
        (&of("a[0].k, a[2].k", "[3] a=A"), input, "3:a,a"),
        (&of("a.v, b.v", "every (a=A(v = 2) or b=B)"), input, "1:2,null 2:null,3"),
        (&of("1 as one", "every timer:interval(4 sec)"), input, "4:1 8:1"),
        (
            "select * from A match_recognize (measures P.v as p, Q.v as q pattern (P Q) define Q as Q.v < P.v)",
            input,
            "3:2,1",
        ),
    ]);
}

/// Esper 9.0.0 does each of these.
#[test]
fn corners_that_are_easy_to_get_wrong() {
    gives(&[
        ("select prior(1, v) as p from A where v > 1", "0:A:v=5 1:A:v=0 2:A:v=3", "0:null 2:5"),
        ("select last(v) as l from A", "0:A:v=4 1:A", "0:4 1:4"),
        (
            "select k, firstever(v) as f from A#time(1 sec) group by k",
            "0:A:k=a,v=1 2:A:k=a,v=2",
            "0:a,1 1:a,1 2:a,2",
        ),
        ("select cast(v, string) as s from A", "0:A:v=7.0 1:A:v=7", "0:7.0 1:7"),
        ("select v not between w and 2 as b from A", "0:A:v=1 1:A:w=1", "0:true 1:false"),
        ("select v from A(exists (select * from A#lastevent))", "0:A:v=1 1:A:v=2", "1:2"),
        ("select c.v from pattern [c=C and not C(v > 2)]", "0:C:v=5", ""),
        (
            "select stddev from A#length(2)#uni(v)",
            "0:A:v=-3.25 1:A:v=7 2:A:v=7",
            "0:null 1:7.247844507162112 2:0",
        ),
        ("select v from A#time_batch(2 sec) output every 2 sec", "0:A:v=1 5:A:v=2 9:End", "4:1 6:2"),
        (
            "select count(*) as n from A#groupwin(k)#time(2 sec) output every 2 sec",
            "0:A:k=a 5:End",
            "2:1 4:0",
        ),
        (
            "select * from A match_recognize (measures P.v as p, count(Q.v) as n after match skip to current row pattern (P Q+))",
            "0:A:v=1 1:A:v=2 2:A:v=3",
            "1:1,1 2:1,2 2:2,1",
        ),
    ]);
}

#[test]
fn a_type_may_come_before_its_property_and_times_can_be_reckoned_with() {
    let apart = "cast(b.at, long, dateformat: 'iso') - cast(a.at, long, dateformat: 'iso')";
    gives(&[
        ("select A.v from A(A.v > 0) where A.v < 3", "0:A:v=1 1:A:v=3 2:A:A={\"v\":2}", "0:1 2:2"),
        ("select A.k, count(*) from A#time(1 min) group by A.k", "0:A:k=a 1:A:k=b", "0:a,1 1:b,1"),
        ("select a.v from pattern [a=A -> timer:interval(a.v min)]", "0:A:v=2 200:End", "120:2"),
        (
            &format!("select {apart} as ms from pattern [a=A -> b=A]"),
            "0:A:at=2026-01-01T00:00:00Z 1:A:at=2026-01-01T01:00:02+01:00",
            "1:2000",
        ),
    ]);
}

#[test]
fn any_type_is_not_the_rows_of_statements() {
    let folder = Folder::new().file("q.epl", "select count(*) as n from *; select v from *");
    assert_eq!(words(&folder.run("run .", stream("0:A:v=7 1:B:v=8")).without_warnings()), "0:1 0:7 1:2 1:8");
    folder.run("check .", "").without_warnings();
}

#[test]
fn a_group_keeps_its_values_until_its_output() {
    let values = ["null", "true", "-7", "2.5", "\"é\"", "12345678901234567890123", "[1,{\"a\":\"b\"}]"];
    let input = events(values.map(|value| (0, format!(r#""type":"A","k":{value},"l":"x""#))));
    let outcome =
        Folder::new().call(&["query", "select l, k from A group by k, l output last every 7 events"], input);
    let rows: Vec<&str> = outcome.stdout.lines().map(|line| line.split_once(",\"l\":").unwrap().1).collect();
    assert_eq!(rows, values.map(|value| format!("\"x\",\"k\":{value}}}")));
}

#[test]
fn properties_are_nested_indexed_and_mapped() {
    let event = r#""type":"A","to":{"tags":["x","y"]},"prices":{"gold":2},"id":1234567890123456789012"#;
    let outcome = Folder::new()
        .call(&["query", "select to.tags[1] as t, prices('gold') as p, id, to from A"], events([(0, event)]));
    assert!(
        outcome.stdout.ends_with(
            "\"t\":\"y\",\"p\":2,\"id\":1234567890123456789012,\"to\":{\"tags\":[\"x\",\"y\"]}}\n"
        )
    );
}

#[test]
fn the_queries_of_vresco_run() {
    let input = events([
        (0, r#""type":"RevisionPublishedEvent","Service":{"Id":11},"Revision":{"Id":47}"#),
        (1, r#""type":"RevisionDeactivatedEvent","Service":{"Owner":{"Company":"TELCO1"}}"#),
        (2, r#""type":"QoSEvent","Revision":{"Id":17},"QoS":{"ResponseTime":501}"#),
        (3, r#""type":"QoSEvent","Revision":{"Id":47},"QoS":{"ResponseTime":400}"#),
        (
            4,
            r#""type":"ServiceInvokedEvent","Service":{"Id":9},"Revision":{"Id":47},"Timestamp":1767225604000"#,
        ),
        (
            5,
            r#""type":"ServiceInvokedEvent","Service":{"Id":9},"Revision":{"Id":1},"Timestamp":1767225604002"#,
        ),
    ]);
    for (epl, pointer, values) in [
        (
            "select * from RevisionDeactivatedEvent\nwhere Service.Owner.Company = 'TELCO1'",
            "/Service/Owner/Company",
            json!(["TELCO1"]),
        ),
        ("select * from RevisionPublishedEvent\nwhere Service.Id = 11", "/Revision/Id", json!([47])),
        (
            "select * from QoSEvent\nwhere Revision.Id = 17\nand QoS.ResponseTime > 500",
            "/QoS/ResponseTime",
            json!([501]),
        ),
        (
            "select * from ServiceInvokedEvent(Service.Id=9)\n.win:time(10).stat:uni('Timestamp')",
            "/variance",
            json!([null, 2]),
        ),
        (
            "select * from QoSEvent(Revision.Id=47)\n.win:time(6 hours).stat:uni('QoS.ResponseTime')\nwhere average > 350",
            "/average",
            json!([400]),
        ),
        (
            "select * from pattern\n[every publish=RevisionPublishedEvent\n-> every invoke=ServiceInvokedEvent\n(publish.Revision.Id=invoke.Revision.Id)\nwhere timer:within(10 days)]",
            "/invoke/Service/Id",
            json!([9]),
        ),
    ] {
        let rows = Folder::new().call(&["query", epl], &input).without_warnings().rows();
        assert_eq!(json!(rows.iter().map(|row| row.pointer(pointer)).collect::<Vec<_>>()), values, "{epl}");
    }
}

#[test]
fn statements_and_eventlets_feed_each_other_and_join_tables() {
    let folder = Folder::with_class(
        "static filter = \"type = 'Hot'\"; onEvent(e, ctx) { ctx.publish('Alarm', { room: e.room }); }",
    )
    .file("tables/sensors.csv", "id,room,most\ns1,lab,5\ns2,hall,50\n")
    .file("Hot.epl", "select s.room as room from Reading r join sensors s on r.id = s.id where r.v > s.most")
    .file("more.epl", "@name('Alarms') select count(*) as n from Alarm;");
    let input = stream("0:Reading:id=s1,v=9 1:Reading:id=s2,v=9 2:Reading:id=s3,v=9");
    let outcome = folder.run("run .", &input).without_warnings();
    assert_eq!(
        (outcome.column("type"), words(&outcome).as_str()),
        (json!(["Hot", "Alarm", "Alarms"]), "0:lab 0:lab 0:1")
    );
    let outer =
        ["query", "select room from Reading r left outer join sensors s on r.id = s.id", "--app", "."];
    assert_eq!(words(&folder.call(&outer, &input)), "0:lab 1:hall 2:null");
}

#[test]
fn a_database_table_is_read_by_its_key() {
    let settings = "[tables.sensors]\nsqlite = \"absent.db\"\ntable = \"sensors\"\nkey = \"id\"\n";
    let replies = r#"{"table":"sensors","key":"s1","row":{"id":"s1","room":"lab"}}"#;
    let folder = Folder::new().file("eventlets.toml", settings).file("replies.jsonl", replies);
    let epl = "select s.room, count(*) as n from Reading#length(5) r join sensors s on s.room = r.room and s.id = r.id";
    let outcome = folder.call(
        &["query", epl, "--app", ".", "--replies", "replies.jsonl"],
        stream("0:Reading:id=s1,room=lab 1:Reading:id=s1,room=lab 2:Reading:id=s1"),
    );
    assert_eq!(words(&outcome.exits(0)), "0:lab,1 1:lab,2");
    let by_another = "select s.id from Reading r left join sensors s on s.room = r.room";
    folder.call(&["query", by_another, "--app", "."], "").exits(2).says("an equality of `id`");
}

#[test]
fn a_keyed_statement_gives_the_same_for_any_threads() {
    let input = events((0..6000).map(|n| (n / 10, format!(r#""type":"A","k":{},"v":{n}"#, n * 7 % 101))));
    let run = |threads| {
        Folder::new()
            .call(&["query", "select k, sum(v) from A#time(20 sec) group by k", "--threads", threads], &input)
    };
    let one = run("1").without_warnings().says("101 instances").stdout;
    assert!(one.lines().count() > 6000 && one == run("3").stdout);
}

#[test]
fn the_counting_example_agrees_with_its_eventlet() {
    let examples = repository().join("examples/counting");
    let counts = |app: &str| {
        let [app, input] = [app, "input.jsonl"].map(|name| examples.join(name).to_str().unwrap().to_owned());
        let rows = Folder::new().call(&["run", &app, &input], "").without_warnings().rows();
        rows.iter()
            .filter(|row| row["count"] != 0)
            .map(|row| (row["id"].as_i64(), row["count"].as_i64()))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!((counts("count.epl").len(), counts("count.epl")), (40, counts("count.js")));
}

#[test]
fn an_outlier_that_has_left_leaves_no_error() {
    let last = |epl: &str, values: &str| {
        let input: String = values.split(' ').map(|v| format!("0:A:v={v} ")).collect();
        query(epl, &input).exits(0).rows().pop().unwrap()["s"].take()
    };
    for outliers in ["4294967295", "3.4e38 1.1e20", "1.7e308 1.7e308", "-1e-300 1e140"] {
        for (epl, expected) in [
            ("select stddev(v) as s from A#length(3)", 0.25),
            ("select stddev as s from A#length(3)#uni(v)", 0.25),
            ("select sum(v) as s from A#length(3)", 61.5),
            ("select avg(v) as s from A#length(3)", 20.5),
        ] {
            assert_eq!(
                last(epl, &format!("20.1 {outliers} 20.2 20.25 20.5 20.75")),
                expected,
                "{epl}: {outliers}"
            );
        }
    }
    assert_eq!(last("select sum(v) as s from A#length(2)", "1.5 1e300 1e300"), 2e300);
    assert_eq!(last("select stddev(v) as s from A", "1000000000000.5 1000000000001.5 1000000000002.5"), 1);
}

#[test]
fn every_ends_if_its_part_fails_as_it_starts() {
    for never in ["(a=A and not ((not B) and (not C)))", "(((not B) while (false)) -> a=A)"] {
        gives(&[(&format!("select d.v as v from pattern [(every {never}) or d=D]"), "0:A 1:D:v=1", "1:1")]);
    }
}

#[test]
fn colons_and_dashes_are_read_by_their_place() {
    gives(&[
        ("select max(v, case when v in [1:5] then 10 else 20 end) as m from A", "0:A:v=7", "0:20"),
        ("select max(v, filter: v < 5) as m from A", "0:A:v=3 1:A:v=7", "0:3 1:3"),
        ("select --\tnote\r\nv\r\n--\r\nfrom A --", "0:A:v=7", "0:7"),
    ]);
}
