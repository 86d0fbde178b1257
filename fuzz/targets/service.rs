//! Three lines: a service to register, what a caller asks for, and a request. Then a reply in SOAP.

use eventlets_registry::{Binding, Bound};

use crate::support::seeds::{self, Seeds};
use crate::support::{services, text};

thread_local! {
    static SOAP: Bound = services::bind(include_str!("../seeds/porting.wsdl")).unwrap();
}

pub fn run(input: &[u8]) -> Option<()> {
    let [service, binding, request, reply] = Vec::from_iter(text(input)?.splitn(4, '\n')).try_into().ok()?;
    SOAP.with(|bound| services::call(bound, request, reply.as_bytes()));
    let mut registry = services::register(serde_json::from_str(service).ok()?)?;
    registry.bind(&Binding::parse(binding).ok()?, &[]).ok().map(drop)
}

pub fn seeds() -> Seeds {
    seeds::written("service")
}
