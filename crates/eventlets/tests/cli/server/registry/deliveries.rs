//! How notifications reach their receivers.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::super::harness::{KEEPER, Mock, Server, app_with, column, serve, wait_for};
use super::subscriptions::publish;
use super::{Pulled, guarded, peer, secret};
use crate::support::{Folder, Outcome};

fn webhook(url: &str) -> Value {
    json!({ "filter": "type = 'R'", "delivery": { "mode": "webhook", "url": url } })
}

fn numbers(mock: &Mock) -> Vec<Value> {
    mock.requests().iter().map(|request| request.json()["n"].take()).collect()
}

#[test]
fn a_receiver_that_fails_or_hangs_holds_up_no_other_and_later_gets_all_in_order() {
    let folder = Folder::new();
    let server = Server::start(&folder, "");
    let failing = Mock::start(|_, is_mended| Some((if is_mended { 200 } else { 500 }, Value::Null)));
    let (hanging, well) = (
        Mock::start(|_, is_mended| is_mended.then_some((200, Value::Null))),
        Mock::start(|_, _| Some((200, Value::Null))),
    );
    (0..40).for_each(|_| drop(Pulled::new(&server, webhook(&hanging.url()))));
    let (retried, made) = (
        Pulled::new(&server, webhook(&failing.url())),
        server.create("/v1/subscriptions", webhook(&well.url())),
    );
    publish(&server, 0..5);
    let first = well.await_requests(5).remove(0);
    assert_eq!(json!(numbers(&well)), json!([0, 1, 2, 3, 4]));
    let key =
        BASE64_STANDARD.decode(&made["delivery"]["secret"].as_str().unwrap()["whsec_".len()..]).unwrap();
    let signed =
        format!("{}.{}.{}", first.headers["webhook-id"], first.headers["webhook-timestamp"], first.body);
    let signature = ring::hmac::sign(&ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &key), signed.as_bytes());
    assert_eq!(first.headers["webhook-signature"], format!("v1,{}", BASE64_STANDARD.encode(signature)));

    failing.await_requests(3);
    let status = server.get(&retried.path);
    assert_eq!(
        [&status["status"], &status["waiting"], &status["delivery"]["secret"]],
        [&json!("failing"), &json!(5), &Value::Null]
    );
    server.stop();
    let attempts = failing.requests().len();
    failing.mend();
    let server = Server::start(&folder, "");
    publish(&server, 5..6);
    let later = failing.await_requests(attempts + 6);
    assert_eq!(json!(numbers(&failing)[attempts..]), json!([0, 1, 2, 3, 4, 5]));
    assert_eq!(later[0].headers["webhook-id"], later[attempts].headers["webhook-id"]);
    assert_eq!(well.await_requests(6)[5].json()["n"], 5);
}

#[test]
fn an_allowed_receiver_that_fails_for_too_long_ends_its_subscription() {
    let mock = Mock::start(|request, _| {
        Some((if request.body.contains("SubscriptionEnd") { 200 } else { 500 }, Value::Null))
    });
    let folder =
        app_with(KEEPER, &format!("[outbound]\nallow = ['{}hooks']\ngive_up_after = '300ms'", mock.url()));
    let server = guarded(&folder, "app", &["ANN=publish+read"]);
    let ann = server.holding(&secret("ANN"));
    ann.send("POST", "/v1/subscriptions", webhook(&mock.url()).to_string()).is_problem(403, "only an admin");
    let subscription = Pulled::new(&ann, webhook(&(mock.url() + "hooks/ann")));
    publish(&ann, 0..3);
    wait_for("the notice", || {
        mock.requests().last().is_some_and(|last| last.json()["reason"] == "deliveryFailure")
    });
    assert!(ann.get(&subscription.path)["end"]["detail"].as_str().unwrap().contains("it answered 500"));
}

#[test]
fn a_feed_reader_needs_only_the_address_and_the_log_gets_one_line() {
    let folder = Folder::new();
    let server = guarded(&folder, "", &["OPS=admin"]);
    let ops = server.holding(&secret("OPS"));
    let subscribe = |mode| {
        ops.create(
            "/v1/subscriptions",
            json!({ "name": "<b>News", "filter": "", "delivery": { "mode": mode } }),
        )
    };
    let (url, _) = (subscribe("atom")["delivery"]["url"].take(), subscribe("log"));
    let path = url.as_str().unwrap().strip_prefix(&server.url).unwrap();
    publish(&ops, 0..120);
    ops.publish(json!({ "type": "<script>", "note": "a\nb\u{1}]]>" }));
    wait_for("the last entry", || server.send("GET", path, "").text.contains("script"));
    wait_for("the last line", || {
        server.log().lines().any(|line| line.contains("notification") && line.contains(r#""note":"a\nb"#))
    });
    server.send("GET", &path[..path.len() - 1], "").is_problem(404, "no such feed");
    server.stop();

    let server = guarded(&folder, "", &["OPS=admin"]);
    wait_for("the entries", || server.send("GET", path, "").text.contains("script"));
    let feed = server.send("GET", path, "").text;
    let read = Outcome::of(&mut peer(&folder, &["feed"]), feed).exits(0).rows().remove(0);
    assert_eq!(
        read,
        json!({ "version": "atom10", "wellFormed": true, "title": "<b>News", "entries": 100, "newest": "<script>" })
    );
}

/// aiosmtpd, which prints its port and then each letter.
struct Smtp(Child);

impl Drop for Smtp {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn mail_goes_over_tls_and_no_text_becomes_a_header() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    for tls in ["starttls", "tls"] {
        let folder = app_with(KEEPER, "")
            .file("app/cert.pem", identity.cert.pem())
            .file("key.pem", identity.signing_key.serialize_pem());
        let mut smtp = Smtp(peer(&folder, &["smtp", tls]).stdout(Stdio::piped()).spawn().unwrap());
        let mut printed = BufReader::new(smtp.0.stdout.take().unwrap())
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let settings = format!(
            "[mail]\nhost = '127.0.0.1'\nport = {}\ntls = '{tls}'\nfrom = 'Eventlets <events@example.com>'\nusername = 'ev'\npassword_env = 'PASSWORD'\n",
            printed.next().unwrap()
        );
        let folder = folder.file("app/eventlets.toml", &settings);
        let server = Server::of(serve(&folder, "app").env("PASSWORD", "sesame"));
        let to = |address: &str| json!({ "name": "Größe", "filter": "note IS NOT NULL", "delivery": { "mode": "email", "to": address } });
        server
            .send("POST", "/v1/subscriptions", to("a@example.com\r\nBcc: b@example.com").to_string())
            .is_problem(400, "one plain e-mail address");
        let subscription = Pulled::new(&server, to("ops@example.com"));
        server.publish(json!([{ "type": "X\r\nBcc: b@example.com", "note": "a\r\n.\r\nQUIT" }, { "type": "=?utf-8?q?=0D=0ABcc:_b?=", "note": 2 }]));
        wait_for("the certificate to be refused", || {
            server.get(&subscription.path)["error"].as_str().is_some_and(|it| it.contains("certificate"))
        });
        server.stop();

        let folder = folder.file("app/eventlets.toml", settings + "ca_file = 'cert.pem'");
        let server = Server::of(serve(&folder, "app").env("PASSWORD", "sesame"));
        wait_for("the letters", || server.get(&subscription.path)["delivered"] == 2);
        let letters = Vec::from_iter(printed.take(2));
        assert_eq!(
            column(&letters, "subject"),
            json!(["[Größe] X  Bcc: b@example.com", "[Größe] = ?utf-8?q?=0D=0ABcc:_b?="])
        );
        for letter in &letters {
            assert_eq!((&letter["to"], &letter["login"]), (&json!(["ops@example.com"]), &json!("ev:sesame")));
            assert_eq!(
                letter["headers"],
                json!([
                    "Auto-Submitted",
                    "Content-Transfer-Encoding",
                    "Content-Type",
                    "Date",
                    "From",
                    "MIME-Version",
                    "Message-ID",
                    "Subject",
                    "To"
                ])
            );
        }
        assert!(letters[0]["text"].as_str().unwrap().contains(r#"note: "a\r\n.\r\nQUIT""#), "{}", letters[0]);
    }
}
