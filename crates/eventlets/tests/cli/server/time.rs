//! Clocks, timers and expiry.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::harness::{Server, column, lines, scale, serve, wait_for};
use crate::support::{Folder, START, events};

const ALARM: &str = r#"static key = "id";
    onEvent(e, ctx) { ctx.setTimer("ring", e.after); }
    onTimer(name, ctx) { ctx.publish("Rang", { id: ctx.key, now: ctx.now }); }"#;

const EXPIRING: &str = r#"static key = "id"; static validity = { timeout: "1m" }; count = 0;
    onEvent() { this.count++; }"#;

fn millis(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

#[test]
fn arrival_time_moves_on_while_the_source_is_idle() {
    let folder = Folder::with_class(ALARM);
    let server = Server::start(&folder, "app.js");
    for id in 1..=2 {
        server.publish(json!({ "id": id, "after": "50ms", "time": "2001-01-01T00:00:00Z" }));
        assert_eq!(server.await_published(id).len(), id);
    }
    server.send("POST", "/v1/clock", r#"{"by":"1m"}"#).is_problem(409, "--clock event");
}

#[test]
fn event_time_follows_any_source_or_a_command() {
    let folder = Folder::with_class(ALARM);
    let server = Server::start(&folder, "app.js --clock event");
    server.send("POST", "/v1/clock", r#"{"by":"1m"}"#).is_problem(409, "no time yet");
    server.publish(events([(0, r#""id":"idle","after":"10s""#), (60, r#""id":"busy","after":"10s""#)]));
    assert_eq!(column(&server.published(), "id"), json!(["idle"]));
    assert_eq!(server.publish(events([(30, r#""id":"idle","after":"20s""#)]))["late"], 1);
    server.advance("1h");
    assert_eq!(column(&server.published(), "now"), json!([START + 10_000, START + 70_000, START + 80_000]));

    server.send("POST", "/v1/clock", json!({ "time": START }).to_string()).is(200);
    server.stop();
    Server::refused(&mut serve(&folder, "--clock arrival")).says("runs on event time");
    assert_eq!(millis(&Server::start(&folder, "").get("/v1/clock")["time"]), START + 3_660_000);
}

#[test]
fn a_date_far_in_the_future_is_delivered_and_reported_but_moves_no_clock() {
    let folder = Folder::with_class(EXPIRING);
    let server = Server::start(&folder, "app.js --clock event");
    let at = |time: &str| server.publish(json!({ "id": 1, "time": time }));
    at("2020-01-01T00:00:00Z");
    assert_eq!(at("2999-01-01T00:00:00Z")["strays"], 1);
    assert_eq!(at("2020-01-01T00:00:01Z")["late"], 0);
    assert_eq!(server.metric("stray_events_total"), 1.0);
    server.kill();
    assert_eq!(Server::start(&folder, "app.js").state("1")["count"], 3);
}

#[test]
fn timers_that_are_pending_or_overdue_at_a_restart_fire_once() {
    let folder = Folder::with_class(ALARM);
    let server = Server::start(&folder, "app.js");
    server.publish(json!([{ "id": "overdue", "after": "300ms" }, { "id": "pending", "after": "2s" }, { "id": "far", "after": "1h" }]));
    let far = server.instance("far")["timers"]["ring"].take();
    let set_at = millis(&far) - 3_600_000;
    server.kill();
    wait_for("the timer to be overdue", || UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 > set_at + 300);

    let server = Server::start(&folder, "app.js");
    server.await_published(1);
    server.stop();
    let server = Server::start(&folder, "app.js");
    let rang = server.await_published(2);
    assert_eq!(column(&rang, "now"), json!([set_at + 300, set_at + 2000]));
    server.kill();

    let server = Server::start(&folder, "app.js");
    server.publish("{}");
    assert_eq!(server.published(), rang);
    assert_eq!(server.instance("far")["timers"]["ring"], far);
}

#[test]
fn a_timer_that_falls_due_in_a_pause_fires_on_resume() {
    let folder = Folder::with_class(ALARM);
    let server = Server::start(&folder, "app.js --clock event");
    server.publish(events([(0, r#""id":1,"after":"10s""#)]));
    server.post("/v1/eventlets/A/instances/1/pause");
    server.advance("1m");
    server.kill();
    let server = Server::start(&folder, "app.js");
    assert!(server.published().is_empty());
    server.post("/v1/eventlets/A/instances/1/resume");
    server.advance("1m");
    assert_eq!(column(&server.published(), "$cause"), json!(["onTimer:ring"]));
}

#[test]
fn commands_and_health_checks_are_answered_while_very_many_timers_fire() {
    // The fewer the timers, the slower each is, so that the firing outlasts a few requests.
    let count = 20_000 * scale();
    let members = r#"static key = "id";
        onEvent(e, ctx) { ctx.setTimer("ring", "1m"); }
        onTimer(name, ctx) {
          for (let turn = 0; turn < SPIN; turn++);
          ctx.complete();
        }"#;
    let folder = Folder::with_class(&members.replace("SPIN", &(3000 / scale()).to_string()));
    let server = Server::start(&folder, "app.js --clock event --hook-time 1m");
    for start in (0..count).step_by(10_000) {
        server.publish(lines((start..start + 10_000).map(|id| json!({ "id": id, "time": START }))));
    }
    let live = || server.get("/v1/eventlets/A")["instances"].as_u64().unwrap() as usize;
    std::thread::scope(|scope| {
        scope.spawn(|| server.advance("1m"));
        wait_for("the first timers", || live() < count);
        server.get("/healthz");
        server.send("PUT", "/v1/eventlets/A/instances/newcomer", "").is(201);
        assert!(live() > 1, "the command waited for all the timers");
    });
    assert_eq!(live(), 1);
    assert_eq!(server.metric(r#"instances_removed_total{eventlet="A"}"#), count as f64);
}

#[test]
fn keys_that_come_and_go_leave_nothing_behind() {
    let folder = Folder::with_class(EXPIRING);
    let start = || Server::start(&folder, "app.js --clock event --retain 100ms --state-memory 1MiB");
    let server = start();
    for round in 0..4 * scale() as i64 {
        server.publish(events((0..2000).map(|id| (round * 40, format!(r#""id":"{round}-{id}""#)))));
    }
    server.advance("1m");
    assert!(server.instances("A").is_empty());
    wait_for("the memory to be freed", || server.metric("state_memory_bytes") < 4096.0);
    // An archive holds every entry of the stores.
    wait_for("the history to be dropped", || server.send("GET", "/v1/backup", "").text.len() < 4096);
}
