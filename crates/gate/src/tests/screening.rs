use super::{SECRET, headers, without_tokens};
use crate::Access;

fn access(specs: &[&str], hosts: &[&str], origins: &[&str]) -> Result<Access, String> {
    let owned = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect::<Vec<_>>();
    let specs: Vec<_> = specs.iter().map(|spec| spec.parse().unwrap()).collect();
    Access::with_environment(&specs, &owned(hosts), &owned(origins), |_| Some(SECRET.into()))
}

fn status(access: &Access, target: &str, lines: &[&str]) -> u16 {
    let outcome = access.screen(&headers(lines), &target.parse().unwrap());
    outcome.map_or_else(|refusal| refusal.status.as_u16(), |_| 200)
}

#[test]
fn the_hosts_that_pass_depend_on_tokens_and_on_the_list() {
    let (token, list) = (["OPS=admin"], ["Events.example"]);
    let servers = [
        access(&[], &[], &[]),
        access(&[], &list, &[]),
        access(&token, &[], &[]),
        access(&token, &list, &[]),
    ];
    let servers = servers.map(Result::unwrap);
    let cases: [(&[&str], _); 5] = [
        (
            &["localhost", "LOCALHOST:1", "127.0.0.1:7400", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]:1"],
            [200; 4],
        ),
        (&["events.example", "events.example:8443"], [403, 200, 200, 200]),
        (&["192.0.2.1:7400", "[2001:db8::1]", "0.0.0.0:7400"], [403, 403, 200, 200]),
        (
            &["other.example", "localhost.example", "127.0.0.1.example", "a.events.example"],
            [403, 403, 200, 403],
        ),
        (
            &["", ":1", "localhost:", "localhost:65536", "a@localhost", "[::1", "::1:80", "[::1]x", "é"],
            [400; 4],
        ),
    ];
    for (hosts, expected) in cases {
        for host in hosts {
            let statuses = servers.each_ref().map(|server| status(server, "/", &[&format!("Host: {host}")]));
            assert_eq!(statuses, expected, "{host}");
        }
    }
}

#[test]
fn every_host_that_a_request_names_is_checked() {
    let access = without_tokens();
    assert_eq!(status(&access, "/", &[]), 200);
    assert_eq!(status(&access, "/", &["Origin: http://localhost"]), 403);
    assert_eq!(status(&access, "/", &["Host: localhost", "Host: other.example"]), 400);
    assert_eq!(status(&access, "http://other.example/", &["Host: localhost"]), 403);
    assert_eq!(status(&access, "http://localhost/", &["Host: other.example"]), 403);
}

#[test]
fn an_origin_must_be_the_servers_own() {
    for (host, origin, expected) in [
        ("localhost:7400", "http://localhost:7400", 200),
        ("[::1]:7400", "https://[::1]:7400", 200),
        ("localhost", "https://localhost", 200),
        ("localhost:443", "https://localhost", 200),
        ("localhost:443", "http://localhost", 403),
        ("localhost", "http://localhost:7400", 403),
        ("localhost:7400", "http://localhost:3000", 403),
        ("localhost:7400", "http://127.0.0.1:7400", 403),
        ("localhost:7400", "http://other.example:7400", 403),
        ("localhost:7400", "null", 403),
        ("localhost:7400", "", 403),
    ] {
        let lines = [format!("Host: {host}"), format!("Origin: {origin}")];
        assert_eq!(status(&without_tokens(), "/", &[&lines[0], &lines[1]]), expected, "{origin} at {host}");
    }
}

#[test]
fn only_a_listed_origin_is_echoed() {
    let access = access(&[], &[], &["https://App.example:443/"]).unwrap();
    let screen = |lines: &[&str]| access.screen(&headers(lines), &"/v1/events".parse().unwrap());
    let listed = screen(&["Host: localhost", "Origin: https://app.example", "Sec-Fetch-Site: cross-site"]);
    assert_eq!(listed.unwrap().unwrap(), "https://app.example");
    assert_eq!(screen(&["Host: localhost", "Origin: http://localhost"]), Ok(None));
    assert!(screen(&["Host: localhost", "Origin: http://app.example:443"]).is_err());
    assert!(screen(&["Host: other.example", "Origin: https://app.example"]).is_err());
}

#[test]
fn another_site_can_only_link_to_the_console() {
    let request = |target, site, mode, destination, more: &[&str]| {
        let fetch = [("Site", site), ("Mode", mode), ("Dest", destination)];
        let fetch = fetch.map(|(name, value): (&str, &str)| format!("Sec-Fetch-{name}: {value}"));
        let lines = [&["Host: localhost"], more, &fetch.each_ref().map(String::as_str)].concat();
        status(&without_tokens(), target, &lines)
    };
    for site in ["cross-site", "same-site"] {
        assert_eq!(request("/", site, "navigate", "document", &[]), 200);
        assert_eq!(request("/", site, "navigate", "document", &["Origin: http://localhost"]), 403);
        assert_eq!(request("/", site, "navigate", "iframe", &[]), 403);
        assert_eq!(request("/", site, "no-cors", "image", &[]), 403);
        assert_eq!(request("/v1/backup", site, "navigate", "document", &[]), 403);
    }
    assert_eq!(request("/v1/events", "none", "navigate", "document", &[]), 200);
    assert_eq!(request("/v1/events", "same-origin", "cors", "empty", &["Origin: http://localhost"]), 200);
}

#[test]
fn an_entry_that_could_never_match_is_refused_at_the_start() {
    for host in ["", "*", "*.example", "events.example:80", "http://events.example"] {
        assert!(access(&[], &[host], &[]).err().unwrap().contains("--allow-host"), "{host}");
    }
    for origin in ["*", "null", "app.example", "https://app.example/page", "https://*.example", "file://x"] {
        assert!(access(&[], &[], &[origin]).err().unwrap().contains("--allow-origin"), "{origin}");
    }
}
