//! Webhooks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use serde_json::{Value, json};

use super::harness::{KEEPER, Mock, Server, app_with, serve, wait_for};

const SECRET: &[u8] = b"the signing secret of this test";

#[test]
fn a_webhook_gets_its_events_signed_and_in_order_through_failures_and_a_crash() {
    let mock = Mock::start(|_, is_mended| Some((if is_mended { 200 } else { 500 }, json!(null))));
    let settings =
        format!("[sinks.out]\nwebhook = '{}'\nsecret_env = 'SECRET'\nfilter = 'n > 0'", mock.url());
    let (folder, secret) = (app_with(KEEPER, &settings), STANDARD.encode(SECRET));
    Server::refused(serve(&folder, "app").env_remove("SECRET")).says("SECRET");
    let start = || Server::of(serve(&folder, "app").env("SECRET", format!("whsec_{secret}")));
    let server = start();
    server.publish(json!([{ "id": 1, "n": 1 }, { "id": 1, "n": 0 }, { "id": 2, "n": 2 }]));
    mock.await_requests(2);
    assert!(server.get("/v1/sinks")["sinks"][0]["error"].to_string().contains("500"));
    assert!(!server.log().contains(&secret));
    server.kill();

    let server = start();
    mock.mend();
    server.publish(json!({ "id": 1, "n": 3 }));
    wait_for("the deliveries", || server.metric(r#"sink_deliveries_total{sink="out"}"#) == 3.0);
    server.stop();
    let (server, before) = (start(), mock.requests().len());
    server.publish(json!({ "id": 1, "n": 4 }));
    let mut requests = mock.await_requests(before + 1);
    assert_eq!(requests[before].json()["n"], 4, "a clean stop repeats nothing");

    for request in &requests {
        let signed = format!(
            "{}.{}.{}",
            request.headers["webhook-id"], request.headers["webhook-timestamp"], request.body
        );
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET), signed.as_bytes());
        assert_eq!(request.headers["webhook-signature"], format!("v1,{}", STANDARD.encode(signature)));
    }
    requests.dedup_by_key(|request| request.headers["webhook-id"].clone());
    let wanted: Vec<Value> = server.published().into_iter().filter(|event| event["n"] != 0).collect();
    assert_eq!(requests.iter().map(|request| request.json()).collect::<Vec<_>>(), wanted);
}

#[test]
fn a_failing_webhook_is_kept_what_its_delivery_policy_says() {
    for (policy, restarts, expected) in [
        ("change", false, json!([1, 2, 9])),
        ("recent", false, json!([2, 9])),
        ("recent", true, json!([2, 9])),
    ] {
        let mock = Mock::start(|_, is_mended| Some((if is_mended { 200 } else { 500 }, json!(null))));
        let settings =
            format!("[sinks.out]\nwebhook = '{}'\nsecret_env = 'SECRET'\ndelivery = '{policy}'", mock.url());
        let folder = app_with(KEEPER, &settings);
        let start = || Server::of(serve(&folder, "app").env("SECRET", STANDARD.encode(SECRET)));
        let (mut server, mut earlier_failures) = (start(), 0);
        server.publish(json!([1, 1, 2, 2].map(|n| json!({ "id": 1, "n": n }))));
        mock.await_requests(2);
        if restarts {
            server.stop();
            (earlier_failures, server) = (mock.requests().len(), start());
        }
        mock.mend();
        let (count, delivered) = (expected.as_array().unwrap().len(), || {
            server.metric(r#"sink_deliveries_total{sink="out"}"#) as usize
        });
        wait_for("what was kept", || delivered() >= count - 1);
        server.publish(json!({ "id": 1, "n": 9 }));
        wait_for("the live event", || delivered() >= count);
        let requests = mock.requests();
        let taken =
            &requests[earlier_failures + server.metric(r#"sink_failures_total{sink="out"}"#) as usize..];
        assert_eq!(taken.iter().map(|request| request.json()["n"].take()).collect::<Value>(), expected);
    }
}
