//! Registers a service, and writes and reads its calls. Nothing is sent.

use eventlets_registry::{Actor, Binding, Bound, NewService, Registry};
use serde_json::{Value, json};

const REQUEST: &str = r#"{"number":"1/é <","carrier":"&","tags":[1,"b"],"to":{"city":null,"zip":1.5}}"#;
const REPLY: &str = r#"<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body><r zip="1">
    <platform>é</platform><tags>1</tags><tags>x</tags><to><zip>1e999</zip></to></r></Body></Envelope>"#;

pub fn register(service: Value) -> Option<Registry> {
    let (mut registry, admin) =
        (Registry::default(), Actor { token: "", is_admin: true, may_reach: &|_| true });
    registry.add_service(NewService::read(service).ok()?, admin).ok()?;
    // What it stores must open again.
    let entries = registry.take_outcome().entries;
    Some(
        Registry::open(entries.iter().filter_map(|(name, it)| Some((name.as_str(), it.as_deref()?))))
            .unwrap(),
    )
}

/// To its operation `port`.
pub fn bind(document: &str) -> Option<Bound> {
    let revision = json!({ "endpoint": "http://service.invalid/", "document": document });
    let binding = Binding::parse(r#"{"service":"s","operation":"port"}"#).unwrap();
    register(json!({ "name": "s", "revision": revision }))?.bind(&binding, &[]).ok()
}

pub fn call(bound: &Bound, request: &str, reply: &[u8]) -> Option<()> {
    let exchange = bound.prepare(request, "key", &|_| None).ok();
    let body = exchange.as_ref().and_then(|exchange| exchange.body.as_deref());
    body.filter(|body| body.starts_with("<?xml")).inspect(|body| super::assert_well_formed(body));
    if let Ok(json) = bound.reply(Some("port"), (200, reply.to_vec())) {
        serde_json::from_str::<&serde_json::value::RawValue>(&json).expect(&json);
    }
    exchange.map(drop)
}

pub fn describe_and_call(document: &[u8]) -> Option<()> {
    let bound = bind(super::text(document)?)?;
    ["{}", REQUEST].into_iter().for_each(|request| _ = call(&bound, request, REPLY.as_bytes()));
    Some(())
}
