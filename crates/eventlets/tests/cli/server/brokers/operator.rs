//! What NATS's `nsc` would make: an operator, an account with JetStream, and users' `.creds` files.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use nkeys::KeyPair;
use serde_json::{Value, json};

fn jwt(issuer: &KeyPair, subject: &KeyPair, kind: &str, mut nats: Value) -> String {
    (nats["type"], nats["version"]) = (kind.into(), 2.into());
    let claims = json!({ "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats });
    let header = json!({ "typ": "JWT", "alg": "ed25519-nkey" });
    let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// A limit that is left out is zero.
fn unlimited(names: &[&str]) -> Value {
    names.iter().map(|name| (*name, -1)).collect()
}

pub struct Operator {
    /// For the server's configuration.
    pub settings: String,
    account: KeyPair,
}

impl Operator {
    pub fn new() -> Self {
        let (operator, system, account) =
            (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
        let mut limits = unlimited(&[
            "subs",
            "data",
            "payload",
            "conn",
            "mem_storage",
            "disk_storage",
            "streams",
            "consumer",
        ]);
        limits["wildcards"] = true.into();
        let accounts =
            [(&system, json!({})), (&account, json!({ "limits": limits }))].map(|(key, claims)| {
                format!("{}: '{}'", key.public_key(), jwt(&operator, key, "account", claims))
            });
        let settings = format!(
            "operator: '{}'\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{ {} }}",
            jwt(&operator, &operator, "operator", json!({})),
            system.public_key(),
            accounts.join(", ")
        );
        Self { settings, account }
    }

    /// The file of `user`, but with the seed of `holder`.
    pub fn credentials(&self, user: &KeyPair, holder: &KeyPair) -> String {
        format!(
            "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n\
             -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
            jwt(&self.account, user, "user", unlimited(&["subs", "data", "payload"])),
            holder.seed().unwrap()
        )
    }
}
