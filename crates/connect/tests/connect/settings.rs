use eventlets_connect::Settings;

#[test]
fn files_from_any_editor_are_read() {
    let text = "\u{feff}[sinks.a]\r\nwebhook_env = 'A'\r\nsecret_env = 'S'\r\ndelivery = 'Recent'\r\n\
                filter = 'x > 1'\r\n[sinks]\r\nb.webhook_env = 'B'\r\nb.secret_env = 'S'\r\n";
    let sinks = Settings::parse(text).unwrap().sinks;
    assert_eq!((&*sinks["a"].filter, &*sinks["a"].delivery), ("x > 1", "recent"));
    assert_eq!((&*sinks["b"].filter, &*sinks["b"].delivery), ("", "full"));
    assert_eq!(Settings::parse(""), Ok(Settings::default()));
}

#[test]
fn the_manual_s_examples_are_valid() {
    let examples = include_str!("../../../../docs/services.md").split("```toml\n").skip(1);
    let parsed = examples.map(|example| Settings::parse(example.split_once("```").unwrap().0).unwrap());
    assert_eq!(parsed.count(), 3);
}

#[test]
fn mistakes_have_a_place() {
    // `^` marks it.
    for (marked, part) in [
        ("\u{feff}[^service.a]", "unknown key `service`"),
        ("[services.a]\n^ulr = 'x'", "unknown key `ulr`"),
        ("[services]\nurl = ^'x'", "[services.NAME]"),
        ("[services.^a]", "either `url` or `url_env`"),
        ("[services.a]\nurl = ^'example.test'", "starts with http"),
        ("[services.a]\nurl = ^'https://{host}/'", "path or query"),
        ("[services.a]\nurl = ^'https://example.test/{id'", "braces"),
        ("[services.a]\nurl = ^'https://example.test:99999/'", "port"),
        ("[services.a]\nurl = ^'https://example.test/a b'", "not valid"),
        ("[services.a]\nurl_env = ^'https://example.test'", "not its value"),
        ("[services.a]\nurl_env = 'U'\ntimeout = ^'5'", "not a duration"),
        ("[services.a]\nurl_env = 'U'\ntimeout = ^'0s'", "between 1ms and 1h"),
        ("[services.a]\nurl_env = 'U'\nconcurrency = ^0", "between 1 and 1024"),
        ("[services.a]\nurl_env = 'U'\nmethod = ^'FETCH'", "GET, POST"),
        ("[services.a]\nurl_env = 'U'\ntoken_env = 'T'\nheaders = { ^Authorization = 'x' }", "twice"),
        ("[services.a]\nurl_env = 'U'\nheaders = { A = ^\"x\\ny\" }", "control characters"),
        ("[tables.^a]\nsqlite = 'f'\ntable = 't'", "`table` and `key`, or `query`"),
        ("[tables.^a]\nquery = 'q'", "`sqlite` or `postgres_env`"),
        ("[sinks.^a]\nwebhook_env = 'U'", "secret_env"),
        ("[sinks.a]\nwebhook_env = 'U'\nsecret_env = 'S'\ntopic = ^'t'", "does not apply to a webhook"),
        ("[sources.^a]\nbroker = 'mqtt://h'", "needs `topic`"),
        ("[sources.a]\nbroker = ^'http://h'", "starts with mqtt://"),
        ("[sources.a]\nbroker = ^'mqtt://u:p@h'", "not in the address"),
        ("[sources.a]\nbroker = ^'mqtt://h:port'", "mqtt://HOST:PORT"),
        ("[sources.a]\nbroker = ^'amqp://a,b'", "several addresses"),
        ("[sources.a]\nbroker = 'mqtt://h'\ntopic = ^'a/#/b'", "comes last"),
        ("[sources.a]\nbroker = 'mqtt://h'\ntopic = ^'a/x{b}'", "a whole part"),
        ("[sinks.a]\nbroker = 'nats://h'\ntopic = ^'a.*'", "no wildcard"),
        ("[sinks.a]\nbroker = 'kafka://h'\ntopic = ^'{a}'", "only in MQTT and NATS"),
        ("[sources.a]\nbroker = 'nats://h'\ntopic = 't'\nstart = ^'latest'", "does not apply"),
        ("[sources.a]\nbroker = 'kafka://h'\ntopic = 't'\nstart = ^'now'", "`earliest` or `latest`"),
        ("[sources.a]\nbroker = 'mqtts://h'\ntopic = 't'\ntls = ^false", "asks for TLS"),
        ("[sinks.a]\nwebhook_env = 'U'\nsecret_env = 'S'\ndelivery = ^'all'", "full, recent"),
    ] {
        let mistake = Settings::parse(&marked.replace('^', "")).unwrap_err();
        assert!(mistake.message.contains(part), "{marked}: {mistake:?}");
        assert_eq!(Some(mistake.offset), marked.find('^'), "{marked}");
    }
}

#[test]
#[cfg(not(feature = "postgres"))]
fn a_database_that_is_not_built_in_says_so() {
    let refusal = crate::try_connect("[tables.a]\npostgres_env = 'D'\nquery = 'q'", "".as_ref(), &[]).err();
    assert!(refusal.unwrap().contains("--features postgres"));
}
