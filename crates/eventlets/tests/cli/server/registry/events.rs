//! What the registry holds, and the events of its changes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::super::harness::{KEEPER, Server, class, column, encoded};
use super::{Pulled, SERVICES, UNCALLED, guarded, history, offer, secret};
use crate::support::Folder;

const USERS: &str = "/v1/registry/users";
const CATEGORIES: &str = "/v1/registry/categories";
const FEED: &str = "/v1/registry/events";

fn types(events: &[Value]) -> String {
    Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap().trim_end_matches("Event")))
        .join(" ")
}

#[test]
fn every_event_of_table_1_is_published_in_sequence_and_a_parent_gets_its_children() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let mut all = Pulled::new(&server, json!({ "filter": "type = 'VRESCoEvent'" }));
    let mut versions = Pulled::new(
        &server,
        json!({ "epl": "select * from VersioningEvent where Service.Owner.Company = 'TELCO1'" }),
    );
    let change = |method, path: &str, body: Value| {
        assert!(server.send(method, path, body.to_string()).status < 300, "{method} {path}")
    };
    server.create(USERS, json!({ "name": "ann" }));
    change("PATCH", &format!("{USERS}/ann"), json!({ "company": "TELCO1" }));
    server.create(CATEGORIES, json!({ "name": "Porting" }));
    change("PATCH", &format!("{CATEGORIES}/1"), json!({ "description": "numbers" }));
    offer(&server, "S", json!({ "owner": "ann", "category": 1 }), json!({ "endpoint": UNCALLED }));
    for (path, patch) in [("services/S", json!({ "metadata": { "region": "EU" } }))].into_iter().chain(
        ["services/S", "revisions/1"]
            .into_iter()
            .flat_map(|path| [false, false, true].map(|active| (path, json!({ "active": active })))),
    ) {
        change("PATCH", &format!("/v1/registry/{path}"), patch);
    }
    for method in ["PUT", "PUT", "DELETE"] {
        server.send(method, "/v1/registry/revisions/1/tags/stable", "").is(200);
    }
    let fed = |kind: &str| json!({ "type": kind, "Revision": { "Id": 1 } });
    let quality =
        json!({ "type": "QoSEvent", "Revision": { "Id": 1 }, "QoS": { "ResponseTime": 600, "Price": 2 } });
    let outside = [
        "RevisionGetsUnavailableEvent",
        "RevisionGetsAvailableEvent",
        "ServiceInvokedEvent",
        "ProxyRebindingEvent",
    ]
    .map(fed);
    let failed =
        json!({ "type": "ServiceInvocationFailedEvent", "Revision": { "Id": 1 }, "Blame": "caller" });
    change("POST", FEED, outside.into_iter().chain([failed, quality]).collect());
    let find = |condition: &str| {
        server.get(&format!("/v1/registry/revisions?where={}", encoded(condition)))["revisions"].take()
    };
    assert_eq!(find("Service.Metadata.region = 'EU' AND QoS.Price < 3")[0]["quality"]["ResponseTime"], 600);
    assert_eq!(find("QoS.ResponseTime < 500"), json!([]));
    server.send("DELETE", &format!("{USERS}/ann"), "").is_problem(409, "still owns the service S");
    server.send("DELETE", &format!("{CATEGORIES}/Porting"), "").is_problem(409, "is still in");
    for (method, path) in [
        ("POST", "/v1/session"),
        ("DELETE", "/v1/session"),
        ("DELETE", "/v1/registry/services/S"),
        ("DELETE", "/v1/registry/categories/1"),
        ("DELETE", "/v1/registry/users/1"),
    ] {
        server.send(method, path, "").is(204);
    }

    let events = all.take(&server, 28);
    assert_eq!(
        types(&events),
        "UserAdded UserModified ServiceCategoryAdded ServiceCategoryModified ServicePublished RevisionPublished ServiceModified \
         ServiceDeactivated ServiceActivated RevisionDeactivated RevisionActivated RevisionTagAdded RevisionTagRemoved \
         RevisionGetsUnavailable RevisionGetsAvailable ServiceInvoked ProxyRebinding ServiceInvocationFailed QoS RegistryQueried \
         ServiceFound RegistryQueried NoServiceFound UserLogin UserLogout ServiceDeleted ServiceCategoryDeleted UserDeleted"
    );
    assert_eq!(BTreeSet::from_iter(types(&events).split(' ')).len(), 27);
    assert_eq!(column(&events, "SeqNum"), Value::from_iter(1..=28));
    assert_eq!(
        types(&versions.take(&server, 5)),
        "RevisionPublished RevisionDeactivated RevisionActivated RevisionTagAdded RevisionTagRemoved"
    );
    for (query, count) in [
        ("correlation=user&id=1", 3),
        ("correlation=service&id=1", 17),
        ("correlation=revision&id=1", 12),
        ("correlation=qos&id=1", 3),
        ("correlation=category&id=1", 20),
        ("type=ServiceManagementEvent", 16),
    ] {
        assert_eq!(history(&server, query).len(), count, "{query}");
    }
}

#[test]
fn the_queries_of_the_paper_fire() {
    let folder = Folder::new();
    let server = Server::start(&folder, "--clock event");
    server.send("POST", "/v1/clock", r#"{"time":"2026-01-01T00:00:00Z"}"#).is(200);
    let [mut published, mut slow, mut invoked, mut average, mut pattern] = [
        "select * from RevisionPublishedEvent where Service.Id = 1",
        "select * from QoSEvent where Revision.Id = 1 and QoS.ResponseTime > 500",
        "select * from ServiceInvokedEvent(Service.Id=1).win:time(10).stat:uni('Timestamp')",
        "select * from QoSEvent(Revision.Id=1).win:time(6 hours).stat:uni('QoS.ResponseTime') where average > 350",
        "select * from pattern [every publish=RevisionPublishedEvent -> every invoke=ServiceInvokedEvent (publish.Revision.Id=invoke.Revision.Id) where timer:within(10 days)]",
    ]
    .map(|epl| Pulled::new(&server, json!({ "epl": epl })));
    offer(&server, "S", json!({}), json!({ "endpoint": UNCALLED }));
    let report = |millis: i64| {
        server
            .send(
                "POST",
                FEED,
                json!({ "type": "QoSEvent", "Revision": { "Id": 1 }, "QoS": { "ResponseTime": millis } })
                    .to_string(),
            )
            .is(200)
    };
    report(100);
    server.advance("5h");
    report(550);
    server.send("POST", FEED, r#"{"type":"ServiceInvokedEvent","Revision":{"Id":1}}"#).is(200);
    // The first leaves the window, with no event to show it.
    server.advance("2h");
    let fired = average.take(&server, 1).remove(0);
    assert_eq!((&fired["average"], &fired["time"]), (&json!(550), &json!("2026-01-01T06:00:00.000Z")));
    assert_eq!(published.take(&server, 1)[0]["Revision"]["Tags"], json!(["initial", "head", "latest"]));
    assert_eq!(slow.take(&server, 1)[0]["QoS"]["ResponseTime"], 550);
    assert_eq!(invoked.column(&server, "datapoints", 2), json!([1, 0]));
    assert_eq!(pattern.take(&server, 1)[0]["invoke"]["Revision"]["Id"], 1);
}

#[test]
fn revisions_form_a_graph_that_outlasts_a_crash() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    offer(&server, "S", json!({}), json!({ "endpoint": UNCALLED }));
    let revisions = format!("{SERVICES}/S/revisions");
    for more in [
        json!({ "branch": "jaxrpc", "tags": ["old"] }),
        json!({}),
        json!({ "parents": [2] }),
        json!({ "parents": [3, 4] }),
    ] {
        let mut given = more;
        given["endpoint"] = UNCALLED.into();
        server.create(&revisions, given);
    }
    for (given, status, said) in [
        (json!({ "endpoint": UNCALLED, "parents": [9] }), 400, "the parent 9 is no revision of S"),
        (json!({ "endpoint": UNCALLED, "tags": ["head"] }), 400, "follows from the graph"),
        (json!({ "endpont": UNCALLED }), 400, "unknown member `endpont`"),
        (json!({ "endpoint": "file:///x" }), 400, "not an http"),
        (json!({ "endpoint": UNCALLED, "probe": { "every": "1ms" } }), 400, "is between 100ms and 1d"),
        (json!({ "endpoint": UNCALLED, "active": "yes" }), 400, "`active`: invalid type"),
        (json!({}), 400, "needs an `endpoint`"),
    ] {
        server.send("POST", &revisions, given.to_string()).is_problem(status, said);
    }
    server.send("POST", SERVICES, r#"{"name":"S"}"#).is_problem(409, "another service is named `S`");
    server
        .send("GET", "/v1/registry/revisions?where=ResponseTime%3C1", "")
        .is_problem(400, "as in QoS.ResponseTime");
    server
        .send(
            "POST",
            FEED,
            r#"[{"type":"ServiceInvokedEvent","Revision":{"Id":1}},{"type":"UserAddedEvent"}]"#,
        )
        .is_problem(400, "event 2");
    server.kill();

    let server = Server::start(&folder, "");
    let all = server.get(&format!("{SERVICES}/S"))["revisions"].as_array().unwrap().clone();
    assert_eq!(column(&all, "parents"), json!([[], [1], [1], [2], [3, 4]]));
    assert_eq!(column(&all, "branch"), json!(["main", "jaxrpc", "main", "jaxrpc", "main"]));
    assert_eq!(
        column(&server.all("/v1/registry/revisions?tag=head&limit=1", "revisions"), "id"),
        json!([4, 5])
    );
    let numbers = column(&history(&server, ""), "SeqNum");
    assert_eq!(numbers, Value::from_iter(1..=11));
}

#[test]
fn owners_change_only_their_own_at_allowed_addresses() {
    let folder = Folder::new()
        .file("app/a.js", class(KEEPER))
        .file("app/eventlets.toml", format!("[outbound]\nallow = ['{UNCALLED}']"));
    let server = guarded(
        &folder,
        "app",
        &["OPS=admin", "ANN=publish+read", "BOB=publish+read", "QOS=publish:QoSEvent"],
    );
    let [ops, ann, bob, probe] = ["OPS", "ANN", "BOB", "QOS"].map(|name| server.holding(&secret(name)));
    let with = |revision: Value| json!({ "name": "S", "revision": revision }).to_string();
    ann.send("POST", SERVICES, with(json!({ "endpoint": UNCALLED }))).is_problem(403, "only as the user");
    ops.send("POST", USERS, json!({ "name": "x", "token": secret("ANN") }).to_string())
        .is_problem(400, "name of the variable");
    [("ann", "ANN"), ("bob", "BOB")]
        .into_iter()
        .for_each(|(name, token)| drop(ops.create(USERS, json!({ "name": name, "token": token }))));
    let elsewhere = format!("{UNCALLED}2");
    for revision in [
        json!({ "endpoint": elsewhere }),
        json!({ "documentUrl": elsewhere }),
        json!({ "endpoint": UNCALLED, "probe": { "every": "1h", "url": elsewhere } }),
        json!({ "endpoint": UNCALLED, "tokenEnv": "HOME" }),
    ] {
        ann.send("POST", SERVICES, with(revision)).is_problem(403, "only an admin");
    }
    let service = ann.send("POST", SERVICES, with(json!({ "endpoint": format!("{UNCALLED}/v1") }))).is(201);
    assert_eq!(service["owner"]["name"], "ann");
    let revision = &service["revisions"][0]["id"];
    for (method, path) in [
        ("DELETE", "services/S".to_owned()),
        ("PATCH", format!("revisions/{revision}")),
        ("PUT", format!("revisions/{revision}/tags/x")),
    ] {
        bob.send(method, &format!("/v1/registry/{path}"), "").is_problem(403, "only its owner");
    }
    ann.send("PATCH", &format!("{SERVICES}/S"), r#"{"owner":"bob"}"#).is_problem(403, "only as the user");
    probe
        .send(
            "POST",
            FEED,
            json!({ "type": "QoSEvent", "Revision": { "Id": revision }, "QoS": { "Price": 1 } }).to_string(),
        )
        .is(200);
    probe
        .send(
            "POST",
            FEED,
            json!({ "type": "ServiceInvokedEvent", "Revision": { "Id": revision } }).to_string(),
        )
        .is_problem(403, "may not publish");
    assert_eq!([&ops, &bob].map(|api| history(api, "type=UserManagementEvent").len()), [2, 0]);
}

#[test]
fn eventlets_and_services_see_each_others_life() {
    let folder = Folder::with_class(KEEPER);
    let server = Server::start(&folder, "app.js");
    let life = r#"static key = "id"; static filter = "type = 'R'"; static lifecycle = true; static validity = { until: "last" };"#;
    server.send("PUT", "/v1/eventlets/A", class(life)).is(200);
    let revisions = || server.get(&format!("{SERVICES}/A"))["revisions"].as_array().unwrap().clone();
    assert_eq!(
        (column(&revisions(), "name"), column(&revisions(), "active")),
        (json!(["version 1", "version 2"]), json!([false, true]))
    );
    assert_eq!(history(&server, "").len(), 0, "an app that does not use the registry sees nothing of it");

    let watcher = r#"export default class W { static filter = "type = 'VersioningEvent'"; static key = "Service.Name";
        onEvent(e, ctx) { ctx.publish("Noticed", { what: `${ctx.key} ${e.type}` }); } }"#;
    server.send("PUT", "/v1/eventlets/W", watcher).is(201);
    server.await_published(1);
    server.send("PUT", "/v1/eventlets/A", class(&format!("{life} more = 1;"))).is(200);
    assert_eq!(
        column(&server.await_published(3), "what"),
        json!(["W RevisionPublishedEvent", "A RevisionPublishedEvent", "A RevisionDeactivatedEvent"])
    );
    server.send("DELETE", &format!("{SERVICES}/A"), "").is_problem(409, "changes by deployment");

    let mut lives = Pulled::new(
        &server,
        json!({ "filter": "type = 'InstanceLifecycleEvent' AND Eventlet = 'A' AND Key = 7" }),
    );
    server.publish(json!({ "type": "R", "id": 7 }));
    ["pause", "pause", "resume"]
        .into_iter()
        .for_each(|verb| drop(server.post(&format!("/v1/eventlets/A/instances/7/{verb}"))));
    server.publish(json!({ "type": "R", "id": 7, "last": true }));
    let steps = lives.take(&server, 5);
    assert_eq!(
        types(&steps),
        "InstanceCreated InstancePaused InstanceResumed InstanceExpired InstanceRemoved"
    );
    assert_eq!(column(&steps, "Reason"), json!([null, null, null, "until", "expired"]));

    let rows = Folder::with_class(life).run("run app.js", r#"{"type":"R","id":1}"#).exits(0).rows();
    assert_eq!(
        (types(&rows), &rows[1]["Reason"]),
        ("InstanceCreated InstanceRemoved".to_owned(), &json!("end"))
    );
}
