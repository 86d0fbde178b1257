//! Dead letters.

use serde_json::{Value, json};

use super::harness::{KEEPER, Server, class, column};
use crate::support::Folder;

fn path_of(letter: &Value) -> String {
    format!("/v1/dead-letters/{}", letter["id"].as_str().unwrap())
}

#[test]
fn they_are_listed_retried_with_new_code_and_discarded() {
    let failing = KEEPER.replace("ctx.publish", "if (e.n > 1) throw new Error('too large'); ctx.publish");
    let folder = Folder::with_class(&failing);
    let server = Server::start(&folder, "app.js");
    server.publish("{\"id\":1,\"n\":1}\n{\"id\":1,\"n\":2}\n{\"id\":1,\"n\":3}\n");
    server.publish("{\"id\":}\n");
    let letters = server.dead_letters();
    assert_eq!(column(&letters, "eventlet"), json!(["A", "A", null]));
    let first = &letters[0];
    assert!(
        first["error"].to_string().contains("too large") && first["at"].to_string().contains("app.js:3"),
        "{first}"
    );
    assert_eq!(server.all("/v1/dead-letters?eventlet=A", "deadLetters"), letters[..2]);

    server.send("POST", &(path_of(&letters[0]) + "/retry"), "").is_problem(422, "failed again");
    server.send("POST", &(path_of(&letters[2]) + "/retry"), "").is_problem(422, "cannot be read");
    server.send("DELETE", &path_of(&letters[1]), "").is(204);
    server.send("DELETE", &path_of(&letters[1]), "").is_problem(404, "no such dead letter");
    server.send("PUT", "/v1/eventlets/A", class(KEEPER)).is(200);
    let retry = path_of(&server.dead_letters()[1]) + "/retry";
    server.post(&retry);
    server.kill();

    let server = Server::start(&folder, "app.js");
    server.send("POST", &retry, "").is_problem(404, "no such dead letter");
    assert_eq!(server.dead_letters(), letters[2..]);
    assert_eq!(server.state("1")["seen"], json!([1, 2]));
}

#[test]
fn an_overrun_stays_one_in_recovery() {
    let folder = Folder::with_class("count = 0; onEvent(e) { this.count++; if (e.spins) for (;;); }");
    let server = Server::start(&folder, "app.js --hook-time 300ms");
    server.publish(json!([{}, { "spins": true }, {}]));
    server.kill();
    let server = Server::start(&folder, "app.js");
    assert_eq!((server.state("-")["count"].take(), server.dead_letters().len()), (json!(2), 1));
}

#[test]
fn one_stays_if_its_retry_would_do_nothing_or_undo_a_timer() {
    let folder = Folder::with_class(
        "static key = 'id'; static recreate = false;
        onEvent({ fails, delay }, ctx) { if (fails) throw new Error('no'); delay ? ctx.setTimer('t', delay) : ctx.complete(); }
        onTimer() { throw new Error('no'); }",
    );
    let server = Server::start(&folder, "app.js --clock event");
    server
        .publish(crate::queries::stream("0:A:id=1,fails=true 0:A:id=1 0:A:id=2,delay=1s 5:A:id=2,delay=1h"));
    let letters = server.dead_letters();
    for (index, cause) in ["no such instance", "set again"].into_iter().enumerate() {
        server.send("POST", &(path_of(&letters[index]) + "/retry"), "").is_problem(422, cause);
    }
    assert_eq!(server.dead_letters(), letters);
    assert_eq!(server.instance("2")["timers"]["t"], "2026-01-01T01:00:05.000Z");
}
