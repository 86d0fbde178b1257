//! The commands, against a server that plays back answers.

mod mock;
mod program;

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use clap::CommandFactory;
use mock::{HANG_UP, Mock, answer, ok, problem};
use program::{Cli, Ran, run_in};

const DEPLOYED: &str =
    r#"{"version":4,"added":["A"],"changed":["B","C"],"removed":[],"warnings":[],"dryRun":false}"#;

fn run(mock: &Mock, arguments: &[&str]) -> Ran {
    run_in(Path::new("."), &mock.url, arguments)
}

fn publish(mock: &Mock, content: &str, options: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), content).unwrap();
    run_in(folder.path(), &mock.url, &[&["publish", "in"], options].concat())
}

#[test]
fn the_syntax_is_sound_and_refuses_what_is_ambiguous() {
    Cli::command().debug_assert();
    let mock = Mock::start([]);
    for line in [
        "remove A",
        "remove A k --all",
        "remove A ",
        "pause",
        "pause A --all",
        "pause A k --scope all",
        "retry",
    ] {
        assert_eq!(run(&mock, &line.split(' ').collect::<Vec<_>>()).status, 2, "{line}");
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn commands_take_their_routes() {
    for (line, route, body) in [
        ("inspect A", "GET /v1/eventlets/A/instances/-", ""),
        ("inspect A -5", "GET /v1/eventlets/A/instances/-5", ""),
        ("complete A ../b", "POST /v1/eventlets/A/instances/%2E%2E%2Fb/complete", ""),
        ("remove A --all", "POST /v1/eventlets/A/remove", ""),
        ("pause A --scope monitor", "POST /v1/eventlets/A/pause?scope=monitor", ""),
        ("resume --all", "POST /v1/resume", ""),
        ("clock 1500", "POST /v1/clock", r#"{"time":1500}"#),
        ("instantiate A k", "PUT /v1/eventlets/A/instances/k", "{}"),
        (
            r#"instantiate A k --params {"n":18446744073709551617} --timeout 2m"#,
            "PUT /v1/eventlets/A/instances/k",
            r#"{"params":{"n":18446744073709551617},"validity":{"timeout":"2m"}}"#,
        ),
        ("rollback 3", "POST /v1/app/rollback?version=3", ""),
        ("undeploy A", "DELETE /v1/eventlets/A", ""),
        ("discard 7-0", "DELETE /v1/dead-letters/7-0", ""),
        ("replies", "GET /v1/replies", ""),
    ] {
        let mock = Mock::start([ok(DEPLOYED)]);
        let ran = run(&mock, &line.split(' ').collect::<Vec<_>>());
        assert_eq!(ran.status, 0, "{line}: {ran:?}");
        let request = &mock.requests()[0];
        assert_eq!((&*request.line, &*request.body), (route, body));
        assert_eq!(request.header("authorization"), Some("Bearer secret"));
    }
}

#[test]
fn a_file_is_laid_over_the_deployed_app_and_a_folder_replaces_it() {
    let app = ok(r#"{"version":3,"files":{"a.js":"old","b.js":"kept"}}"#);
    let mock = Mock::start([app, problem(412, "stale"), ok(DEPLOYED)]);
    assert!(run(&mock, &["deploy", "a.js"]).err.contains("someone deployed meanwhile"));
    assert_eq!(run(&mock, &["deploy", "."]).err, "version 4: added A; changed B, C\n");
    let [_, file, folder] = &mock.requests()[..] else { panic!("only a file needs the deployed app") };
    assert_eq!(file.body, r#"{"files":{"a.js":"new","b.js":"kept","t.csv":{"base64":"/w=="}}}"#);
    assert_eq!((file.header("if-match"), folder.header("if-match")), (Some("\"3\""), None));
    assert!(!folder.body.contains("b.js"));
}

#[test]
fn pages_are_followed_up_to_the_limit() {
    let page = |events: &str| ok(&format!(r#"{{"events":[{events}],"next":"a/b"}}"#));
    let mock = Mock::start([page(r#"{"n":18446744073709551617}"#), page(""), page(r#"{"n":1.10}"#)]);
    let ran = run(&mock, &["history", "--limit", "2", "--filter", "n > 1"]);
    assert_eq!((ran.status, &*ran.out), (0, "{\"n\":18446744073709551617}\n{\"n\":1.10}\n"));
    assert_eq!(mock.requests()[2].line, "GET /v1/events?filter=n%20%3E%201&limit=1&cursor=a%2Fb");
}

#[test]
fn people_get_tables_and_diffs() {
    let mock = Mock::start([
        ok(r#"{"current":2,"versions":[{"version":2,"time":"T","eventlets":["A","\u001b"]}]}"#),
        ok(r#"{"same":5,"removed":1,"added":2,"deadLetters":0,"errors":[],"since":null,
               "differences":[{"change":"removed","event":{"n":1}},{"change":"added","event":{"n":2}}]}"#),
    ]);
    let table = "VERSION      DEPLOYED  EVENTLETS\n2 (current)  T         A, \\u{1b}\n";
    assert_eq!(run(&mock, &["versions"]).out, table);
    let ran = run(&mock, &["replay", "."]);
    assert_eq!((ran.status, &*ran.out), (1, "- {\"n\":1}\n+ {\"n\":2}\n"));
    assert!(
        ran.err.starts_with("5 events the same, 1 removed, 2 added, 0 new dead letters; 1 difference left")
    );
}

#[test]
fn a_batch_is_retried_under_its_key_and_rejections_have_the_file_s_lines() {
    let rejected =
        ok(r#"{"accepted":1,"rejected":[{"id":"1","line":3,"column":2,"error":"too few cells"}]}"#);
    let mock = Mock::start([problem(429, "busy"), HANG_UP.into(), ok(r#"{"accepted":2}"#), rejected]);
    let ran = publish(&mock, "a,b\n1,\"x\ny\"\n2,z\n3,z\n4\n", &["--batch", "2"]);
    assert_eq!(ran.status, 1);
    assert!(ran.err.ends_with("in:6:2: too few cells\n3 events accepted (0 late, 0 strays), 1 rejected\n"));
    let requests = mock.requests();
    let keys: Vec<_> = requests.iter().map(|request| request.header("idempotency-key").unwrap()).collect();
    assert!(keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3]);
    assert_eq!((&*requests[3].body, requests[3].header("content-type")), ("a,b\n3,z\n4\n", Some("text/csv")));
}

#[test]
fn keys_repeat_only_on_request_and_for_the_same_batch() {
    let keys = |content: &str, options: &[&str]| {
        let mock = Mock::start(vec![ok(r#"{"accepted":1}"#); 2]);
        publish(&mock, content, &[&["--batch", "1"], options].concat());
        mock.requests().iter().map(|it| it.header("idempotency-key").unwrap().to_owned()).collect::<Vec<_>>()
    };
    let given = ["--idempotency-key", "k"];
    let first = keys("{}\n{}\n", &given);
    assert_ne!(first[0], first[1]);
    assert_eq!(keys("{}\n{}\n", &given), first);
    assert_ne!(keys("{\"a\":1}\n", &given)[0], first[0]);
    assert_ne!(keys("{}\n", &[]), keys("{}\n", &[]));
}

#[test]
fn the_refusal_of_a_long_batch_is_heard() {
    let mock = Mock::start([ok(r#"{"accepted":1}"#), problem(401, "unknown token")]);
    let record = format!("{{\"a\":\"{}\"}}\n", "x".repeat(3 << 20));
    let ran = publish(&mock, &record.repeat(2), &["--batch", "1"]);
    assert!(
        ran.status == 2 && ran.err.contains("unknown token") && ran.err.contains("from line 2 on"),
        "{ran:?}"
    );
    assert!(mock.requests()[0].body == record);
}

#[test]
fn tail_resumes_after_the_last_whole_message() {
    let stream = |body: &str| answer("200 OK\r\ncontent-type: text/event-stream", body);
    let mock = Mock::start([
        stream("id: 1\ndata: {\"n\":1}\n\nid: 2\n\nid: 3\ndata: {\"n\""),
        problem(503, "starting"),
        stream("id: 3\ndata: {\"n\":3}\n\nevent: error\ndata: {\"status\":410,\"detail\":\"gone\"}\n\n"),
    ]);
    let ran = run(&mock, &["tail"]);
    assert_eq!((ran.status, &*ran.out), (2, "{\"n\":1}\n{\"n\":3}\n"));
    assert!(ran.err.ends_with("error: gone\n"));
    assert_eq!(mock.requests()[2].header("last-event-id"), Some("2"));
}

#[test]
fn a_failed_retry_does_not_stop_the_others() {
    let letters = ok(r#"{"deadLetters":[{"id":"1-0"},{"id":"2-0"}],"next":null}"#);
    let mock = Mock::start([letters, problem(422, "threw again"), ok(r#"{"retried":true}"#)]);
    let ran = run(&mock, &["retry", "--all"]);
    assert_eq!((ran.status, &*ran.err), (1, "error: 1-0: threw again\n1 dead letter retried, 1 failed\n"));
}

#[test]
fn only_a_sound_backup_is_kept_and_none_is_replaced() {
    let mock = Mock::start([ok("archive").replace("ive", ""), ok("garbage"), ok("archive")]);
    let folder = tempfile::tempdir().unwrap();
    for (part, files) in [("lost the connection", 0), ("bad checksum", 0), ("verified", 1), ("exists", 1)] {
        let ran = run_in(folder.path(), &mock.url, &["backup", "saved"]);
        assert!(ran.err.contains(part), "{ran:?}");
        assert_eq!(folder.path().read_dir().unwrap().count(), files);
    }
    assert_eq!(fs::read(folder.path().join("saved")).unwrap(), b"archive");
}

#[test]
fn an_absent_server_is_explained_at_once() {
    // The near end of a connection holds a port on which nothing can listen.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}", held.local_addr().unwrap());
    for arguments in [&["list"][..], &["tail"], &["publish", "Cargo.toml"]] {
        let ran = run_in(Path::new("."), &url, arguments);
        assert!(ran.status == 2 && ran.err.contains("start a server with `eventlets serve`"), "{ran:?}");
    }
}
