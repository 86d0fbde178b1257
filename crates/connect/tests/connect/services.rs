use std::path::Path;
use std::time::{Duration, Instant};

use eventlets_connect::{Connections, MAX_ANSWER_BYTES, Target};

use crate::mock::{HANG_UP, Mock, SILENCE, answer, ok};
use crate::{assert_fails, call, connect, try_connect};

fn service(mock: &Mock, path: &str, more: &str) -> Connections {
    connect(&format!("[services.s]\nurl = '{}{path}'\n{more}", mock.url), &[])
}

#[test]
fn a_call_carries_the_request_and_its_headers() {
    let mock = Mock::start([ok("{ \"id\": 18446744073709551617,\n \"text\": \"a \\\" b\", \"x\": 1.10 }")]);
    let toml = "[services.s]\nurl_env = 'URL'\ntoken_env = 'TOKEN'\n\
                headers = { X-Plain = 'p' }\nheaders_env = { X-Key = 'KEY' }";
    let connections = connect(toml, &[("URL", &mock.url), ("TOKEN", "t\n"), ("KEY", "k")]);
    let reply = connections.answer(&call("s", "[1]")).unwrap();
    assert_eq!(reply, r#"{"id":18446744073709551617,"text":"a \" b","x":1.10}"#);
    let request = &mock.requests()[0];
    assert_eq!((&*request.line, &*request.body), ("POST /", "[1]"));
    let headers = ["authorization", "x-plain", "x-key", "idempotency-key", "content-type"];
    assert_eq!(
        headers.map(|name| request.header(name).unwrap()),
        ["Bearer t", "p", "k", "key-1", "application/json"]
    );
    assert_eq!(connections.concurrency(Target::Service, "s"), 64);
}

#[test]
fn any_text_is_a_reply_up_to_the_limit() {
    let longest = "7".repeat(MAX_ANSWER_BYTES);
    let mock =
        Mock::start([answer("204 No Content", ""), ok("fine\n"), ok(&longest), ok(&format!("{longest}7"))]);
    let connections = service(&mock, "", "");
    let next = || connections.answer(&call("s", "{}"));
    assert_eq!([next().unwrap(), next().unwrap()], ["null", r#""fine\n""#]);
    assert!(next() == Ok(longest));
    assert_fails(next(), "longer than 4 MiB");
}

#[test]
fn members_fill_the_url_and_stay_text() {
    let mock = Mock::start([ok("1")]);
    let connections = service(&mock, "/users/{id}/x?q={q}", "method = 'get'");
    let request = r#"{"id":"../a?b#ü","q":"1&z=2","big":18446744073709551617,"tag":["a b",true],"no":null}"#;
    connections.answer(&call("s", request)).unwrap();
    for request in [r#"{"id":"..","q":1}"#, r#"{"id":".","q":1}"#, r#"{"id":"","q":1}"#] {
        assert_fails(connections.answer(&call("s", request)), "path cannot carry");
    }
    assert_fails(connections.answer(&call("s", r#"{"q":1}"#)), r#"needs the member "id""#);
    assert_fails(connections.answer(&call("s", "5")), "must be an object");
    let [request] = &mock.requests()[..] else { panic!("only one call is valid") };
    let target = "/users/..%2Fa%3Fb%23%C3%BC/x?q=1%26z%3D2&big=18446744073709551617&tag=a%20b&tag=true";
    assert_eq!((&*request.line, &*request.body), (&*format!("GET {target}"), ""));
}

#[test]
fn passing_failures_are_retried_under_one_key() {
    let cut_short = ok("[1,2]").replace("2]", "");
    let mock = Mock::start([answer("429 Slow\r\nretry-after: 1", ""), HANG_UP.into(), cut_short, ok("1")]);
    let started = Instant::now();
    assert_eq!(service(&mock, "", "").answer(&call("s", "{}")).unwrap(), "1");
    assert!(started.elapsed() >= Duration::from_millis(1700));
    let requests = mock.requests();
    assert_eq!(
        requests.iter().map(|it| it.header("idempotency-key")).collect::<Vec<_>>(),
        [Some("key-1"); 4]
    );
}

#[test]
fn retries_and_time_run_out() {
    let mock = Mock::start([answer("503 Busy", ""), SILENCE.into()]);
    let cause = service(&mock, "", "retries = 1\ntimeout = '500ms'").answer(&call("s", "{}")).unwrap_err();
    assert_eq!(cause, "service s: no answer within 500ms (tried 2 times)");
}

#[test]
fn refusals_and_redirects_are_final_and_keep_secrets() {
    let mock =
        Mock::start([answer("403 No", "bad key hunter2"), answer("307 There\r\nlocation: /other", "")]);
    let url = mock.url.replace("://", "://me:hunter2@") + "/?key=hunter2";
    let connections = connect("[services.s]\nurl_env = 'URL'", &[("URL", &url)]);
    assert_eq!(connections.answer(&call("s", "{}")).unwrap_err(), "service s: it answered 403 Forbidden");
    assert_fails(connections.answer(&call("s", "{}")), "redirects are not followed");
    let [first, _] = &mock.requests()[..] else { panic!("each call is made once") };
    assert_eq!(first.header("authorization"), Some("Basic bWU6aHVudGVyMg=="));
}

#[test]
fn a_private_authority_takes_ca_file() {
    let (mock, certificate) = Mock::start_tls([ok("1"), ok("2")]);
    assert_fails(service(&mock, "", "").answer(&call("s", "{}")), "`ca_file` names an authority");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ca.pem"), certificate).unwrap();
    let toml = format!("[services.s]\nurl = '{}'\nca_file = 'ca.pem'", mock.url);
    assert_eq!(try_connect(&toml, folder.path(), &[]).unwrap().answer(&call("s", "{}")).unwrap(), "2");
}

#[test]
fn what_is_missing_is_named() {
    let toml = "[services.prices]\nurl_env = 'URL'";
    let failure = |variables| try_connect(toml, Path::new(""), variables).err().unwrap();
    assert_eq!(failure(&[]), "service prices: the environment variable URL is not set");
    assert_eq!(failure(&[("URL", "hunter2")]), "service prices: URL: a URL starts with http:// or https://");
    let connections = connect(toml, &[("URL", &Mock::start([]).url)]);
    assert_fails(connections.answer(&call("price", "{}")), "did you mean `prices`?");
}
