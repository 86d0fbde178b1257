//! `--cluster-credentials`, with keys that each test makes.

use nkeys::KeyPair;
use serde_json::json;

use super::super::brokers::operator::Operator;
use super::super::harness::{KEEPER, Server, app_with};
use super::{Nats, node};

const REFUSED: &str = "authorization violation; see EVENTLETS_CLUSTER_LOGIN and --cluster-credentials";

/// `wrong` has files, and what is said of each. Nothing that is said has the seed.
fn only_the_right_file_joins(settings: &str, seed: &str, right: &str, wrong: &[(&str, &str)]) {
    let (mut folder, mut nats) = (app_with(KEEPER, ""), Nats::start(1, settings));
    let arguments = "app --partitions 2 --verbose --cluster-credentials secret";
    Server::refused(&mut node(&folder, &nats, "only", "app")).says(REFUSED);
    Server::refused(&mut node(&folder, &nats, "only", arguments)).says("cannot read secret");
    for (file, cause) in wrong {
        folder = folder.file("secret", file);
        let said = Server::refused(&mut node(&folder, &nats, "only", arguments)).says(cause).stderr;
        assert!(!said.contains(seed) && !said.contains(file.trim()), "{said}");
    }

    let folder = folder.file("secret", right);
    let server = Server::of(&mut node(&folder, &nats, "only", arguments));
    server.publish(json!({ "id": 1, "n": 1 }));
    // Each connection signs a new challenge.
    nats.kill(0);
    nats.revive(0);
    server.publish(json!({ "id": 1, "n": 2 }));
    assert_eq!(server.state("1")["seen"], json!([1, 2]));
    assert!(!server.stop().stderr.contains(seed));
}

#[test]
fn a_node_logs_in_with_a_creds_file() {
    let (operator, user) = (Operator::new(), KeyPair::new_user());
    let seed = user.seed().unwrap();
    let wrong = [
        (&*Operator::new().credentials(&user, &user), REFUSED),
        (&operator.credentials(&user, &KeyPair::new_user()), REFUSED),
        (&seed, REFUSED),
        ("hunter2", "secret holds neither a user's credentials nor an NKey seed"),
    ];
    only_the_right_file_joins(&operator.settings, &seed, &operator.credentials(&user, &user), &wrong);
}

#[test]
fn a_node_logs_in_with_an_nkey_seed() {
    let user = KeyPair::new_user();
    let (settings, seed) =
        (format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key()), user.seed().unwrap());
    let wrong = [
        (&*KeyPair::new_user().seed().unwrap(), REFUSED),
        (&user.public_key(), "secret holds neither"),
        (&seed[..40], "nonce"),
    ];
    only_the_right_file_joins(&settings, &seed, &format!("{seed}\n"), &wrong);
}
