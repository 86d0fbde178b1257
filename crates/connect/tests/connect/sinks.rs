use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eventlets_connect::Outgoing;
use ring::hmac;

use crate::mock::{Mock, answer, ok};
use crate::{connect, try_connect};

#[test]
fn each_delivery_is_one_signed_attempt() {
    let mock = Mock::start([answer("503 Busy", ""), ok("thanks")]);
    let toml = format!("[sinks.out]\nwebhook = '{}/hook'\nsecret_env = 'SECRET'", mock.url);
    let connections = connect(&toml, &[("SECRET", &format!("whsec_{}", BASE64_STANDARD.encode([7; 32])))]);
    let deliver = || {
        connections.outlet("out", "")?.send(&[Outgoing {
            id: "12-0".into(),
            json: br#"{"type":"A"}"#.into(),
            routes: Vec::new(),
        }])
    };
    assert_eq!(deliver().unwrap_err(), "it answered 503 Service Unavailable");
    deliver().unwrap();

    let [_, request] = &mock.requests()[..] else { panic!("each delivery is one request") };
    let [id, time, signature] =
        ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| request.header(name).unwrap());
    assert_eq!((&*request.line, id), ("POST /hook", "12-0"));
    assert!(std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().abs_diff(time.parse().unwrap()) < 60);
    let signature = BASE64_STANDARD.decode(signature.strip_prefix("v1,").unwrap()).unwrap();
    let signed = format!("{id}.{time}.{}", request.body);
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &[7; 32]), signed.as_bytes(), &signature).unwrap();

    let cause = try_connect(&toml, Path::new(""), &[("SECRET", "hunter22")]).err().unwrap();
    assert!(cause.contains("SECRET must hold at least 24 bytes") && !cause.contains("hunter"), "{cause}");
}
