//! What is refused, flagged or limited.

use super::{query, stream};
use crate::support::{Folder, events};

#[test]
fn what_is_not_supported_is_refused_by_name_at_its_place() {
    // `^` marks the place.
    for (marked, name) in [
        ("^create window W#keepall as A", "a named window"),
        ("^on A select * from W", "an `on` trigger"),
        ("select * from A#^sort(3, v)", "the window `sort`"),
        ("select * from A#^lenght(3)", "did you mean"),
        ("select ^irstream * from A#length(3)", "`irstream`"),
        ("select k from A group by ^rollup(k)", "`rollup`"),
        ("select * from A output ^at (*, *, *, *, *)", "`output at`"),
        ("select * from pattern [every ^timer:at(*, *, *, *, *)]", "`timer:at`"),
        ("select ^rate(5) from A", "the function `rate`"),
        ("select tags.^where(t => t = 1) from A", "the method `where`"),
        ("create context C ^start @now end after 1 sec", "a temporal context"),
        ("select * from A#time(^1 month)", "months or years"),
        ("select * from ^A, B#lastevent", "needs a window"),
        ("select * from A where ^sum(v) > 1", "belongs in `having`"),
        ("select ^b.v from pattern [a=A]", "`b` is not known"),
        ("select k, count(*) from A group by ^1", "a column's number"),
        ("select ^Integer.parseInt('1') from A", "Java's `Integer`"),
        ("select * from pattern [a=A(v = ^b.v) -> b=A]", "only later"),
        ("select ^a.v from pattern [[2] a=A]", "`a` is repeated"),
        ("select tags[^n] from A", "an index that"),
        ("context ^C select * from A", "there is no context C"),
        ("insert into B ^select rstream v from A#length(1)", "insert rstream into"),
        ("select * from A where v ^== 1", "a single `=`"),
        ("select * from pattern [^every (not A)]", "repeat for ever"),
    ] {
        let outcome = query(&marked.replace('^', ""), "0:A:v=1").exits(2).says(name);
        assert_eq!(outcome.says(&format!("<query>:1:{}:", marked.find('^').unwrap() + 1)).stdout, "");
    }
    query(&format!("select {} from A", "(".repeat(50_000)), "").exits(2).says("nest");
}

#[test]
fn errors_point_into_files_and_scripts() {
    Folder::new()
        .file("q.epl", "select * from A;\r\n\r\nselect *\r\n  from B#nope")
        .run("check .", "")
        .exits(2)
        .says("q.epl:4:10");
    Folder::with_class("static queries = {\n Q: \"select * from A#nope\" };\nonRow() {}")
        .run("check .", "")
        .exits(2)
        .says("app.js:3:22");
    Folder::new().file("A.epl", "select v from A").run("check .", "").exits(2).says("give it another name");
}

#[test]
fn a_property_that_no_event_has_is_reported() {
    query("select avg(tmep) from A", "0:A:temp=1").exits(0).says("tmep").says("temp");
}

#[test]
fn check_flags_state_that_grows_without_bound() {
    let check = |epl: &str| Folder::new().file("q.epl", epl).run("check .", "").exits(0);
    for epl in [
        "select * from A#keepall",
        "select * from A#unique(k)",
        "select k, count(*) from A group by k",
        "select count(distinct k) from A",
        "select * from A#groupwin(k)#length(2)",
        "select * from pattern [every A -> B]",
        "select * from pattern [every-distinct(a.k) a=A]",
        "select * from A match_recognize (measures P[0].v as p pattern (P+ Q))",
    ] {
        check(epl).says("q.epl:1:").says("state can grow without bound");
    }
    for epl in [
        "select k, median(v) from A#time(1 min) group by k",
        "select sum(v) from A",
        "select * from pattern [every A -> B where timer:within(1 min)]",
    ] {
        check(epl).without_warnings();
    }
}

#[test]
fn growth_meets_a_limit_with_a_clear_error() {
    // Each event doubles the ways in which the rows so far fit.
    let doubling =
        "select * from A match_recognize (measures R.v as r pattern ((P | Q)+ R) define R as R.v = 1)";
    query(doubling, &"0:A:v=0 ".repeat(14)).exits(1).says("10000 partial matches");

    let cube = "select count(*) as n from A unidirectional, B#keepall b, B#keepall c, B#keepall d";
    query(cube, &("0:B ".repeat(101) + "1:A")).exits(1).says("a join tries at most 1000000 rows");

    let streams: Vec<String> =
        (0..50).map(|n| format!("(select count(*) from A#keepall s{n}) as c{n}")).collect();
    let input = events((0..100_001).map(|_| (0, r#""type":"A""#))) + &stream("1:End");
    let outcome = Folder::new().call(&["query", &format!("select {} from B", streams.join(", "))], input);
    outcome.exits(1).says("keeps 5000000 rows").says("1 dead letter");
}
