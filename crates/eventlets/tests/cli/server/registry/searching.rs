//! Searches, rankings and EPL over the history.

use serde_json::{Value, json};

use super::super::harness::{Server, app_with, column, encoded, lines, wait_for};
use super::history;
use crate::support::Folder;

const START_MS: i64 = 1_767_225_600_000;

#[test]
fn the_index_finds_what_a_scan_does_before_and_after_a_restart() {
    let folder = app_with(
        "static filter = 'false';",
        "[correlations.order]\nattributes = ['orderID', 'order.id']\nfilter = \"type <> 'Noise'\"",
    );
    let server = Server::start(&folder, "app");
    // Enough words for a file of the index.
    let event = |n: i64| {
        let (kind, id) = (["Placed", "Paid", "Noise"][n as usize % 3], n % 1000);
        let words = Vec::from_iter((0..100).map(|word| format!("w{n}x{word}"))).join(" ");
        let order = if n % 2 == 0 {
            ("orderID", json!(id))
        } else {
            ("order", json!({ "id": (id - 1).to_string() }))
        };
        json!({ "type": kind, "time": START_MS + n * 1000, "n": n, order.0: order.1, "note": if n % 4000 == 7 { "Disk ERROR, again" } else { &words } })
    };
    (0..12).for_each(|batch| drop(server.publish(lines((batch * 1000..(batch + 1) * 1000).map(event)))));
    let searches = [
        ("correlation=order&id=42&limit=5".to_owned(), 16),
        ("words=error%20disk".to_owned(), 3),
        (
            "type=Paid,Placed&from=2026-01-01T01:00:00Z&to=2026-01-01T01:00:30Z&order=newest&limit=7"
                .to_owned(),
            20,
        ),
        (format!("filter={}&words=w11999x3", encoded("n = 11999 OR n = 5")), 1),
    ];
    let find = |server: &Server| searches.each_ref().map(|(query, _)| column(&history(server, query), "n"));
    wait_for("the index", || server.get("/v1/lags")["indexLagBytes"] == 0);
    let found = find(&server);
    assert_eq!(
        found.each_ref().map(|it| it.as_array().unwrap().len()),
        searches.each_ref().map(|(_, count)| *count)
    );
    assert_eq!(std::fs::read_dir(folder.0.path().join("data/index")).unwrap().count(), 1);
    server.send("GET", "/v1/events?correlation=ordr&id=1", "").is_problem(400, "did you mean `order`?");
    assert_eq!(server.get("/v1/correlations")["correlations"].as_array().unwrap().len(), 6);
    server.kill();
    for arguments in ["", "--no-index"] {
        assert_eq!(find(&Server::start(&folder, arguments)), found, "{arguments}");
    }
}

#[test]
fn each_rank_has_its_own_first() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let events = [
        json!({ "type": "Ping", "priority": "high" }),
        json!({ "type": "Ping", "text": "a warning, and an Exception" }),
        json!({ "type": "RevisionGetsUnavailableEvent" }),
        json!({ "type": "RevisionGetsUnavailableEvent" }),
        json!({ "type": "ServiceDeletedEvent", "text": "info info" }),
        json!({ "type": "Ping", "priority": 11 }),
        json!({ "type": "Ping" }),
        json!({ "type": "Ping" }),
    ];
    server.publish(lines(events.into_iter().zip(0..).map(|(mut event, n)| {
        event["n"] = json!(n);
        event
    })));
    for (query, first, scores) in [
        ("priority", [5, 3, 2], json!([11, 10, 10])),
        ("hierarchy&type=VRESCoEvent", [4, 3, 2], json!([0.333, 0.25, 0.25])),
        ("type", [3, 2, 4], json!([10, 10, 8])),
        ("type&weights=ServiceManagementEvent:2,QoSEvent:-1", [4, 7, 6], json!([2, 0, 0])),
        ("content", [1, 4, 7], json!([5, 2, 0])),
        ("content&weights=INFO:3,high:1", [4, 0, 7], json!([6, 1, 0])),
        ("rarity", [4, 3, 2], json!([3, 2, 2])),
    ] {
        let events =
            server.get(&format!("/v1/events?limit=3&rank={query}"))["events"].as_array().unwrap().clone();
        assert_eq!((column(&events, "n"), column(&events, "$score")), (json!(first), scores), "{query}");
    }
    server.send("GET", "/v1/events?rank=type&weights=x", "").is_problem(400, "like error:3");
}

#[test]
fn epl_runs_over_a_past_range_by_the_events_own_times() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    server.publish(lines(
        (0..100).map(|n| json!({ "type": "R", "k": n % 2, "n": n, "time": START_MS + n * 1000 })),
    ));
    let query = |parameters: &str, epl: &str| server.send("POST", &format!("/v1/query?{parameters}"), epl);
    let rows = |parameters, epl| column(query(parameters, epl).is(200)["rows"].as_array().unwrap(), "n");
    let minute = "from=2026-01-01T00:00:10Z&to=2026-01-01T00:01:10Z";
    assert_eq!(rows(minute, "select count(*) as n from R#time_batch(25 sec)"), json!([25, 25]));
    assert_eq!(rows(minute, "select max(n) as n from R#time_batch(30 sec)"), json!([39, 69]));
    assert_eq!(rows("latest=k", "select k, sum(n) as n from R group by k"), json!([2450, 2500]));
    assert_eq!(rows("latest&time=clock", "select count(*) as n from R#time(1 sec)"), json!([100]));
    let cut = query("limit=2", "select * from R").is(200);
    assert_eq!(
        (&cut["complete"], &cut["rows"][1]["type"], &cut["rows"][2]),
        (&json!(false), &json!("R"), &Value::Null)
    );
    query("latest=key", "select k from R").is_problem(400, "no row has the column `key`");
    query("", "select * from R#tme(1)").is_problem(400, "<query>:1:");
}
