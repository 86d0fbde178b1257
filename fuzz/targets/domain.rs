//! The contexts and the domain model in `eventlets.toml`, with events converted by them.

use crate::support::seeds::{self, Seeds};
use crate::support::{apps, text};

const POLICY: &str = "IF person A IS INSIDE room THEN greet";

pub fn run(input: &[u8]) -> Option<()> {
    let (contexts, model) = apps::domain(text(input)?, &apps::tables())?;
    contexts.iter().for_each(|contexts| _ = contexts.explain());
    let mut prototypes = apps::policies(model, POLICY).unwrap_or_default();
    for (name, context) in [("Root", None), ("Us", Some("us"))] {
        if context.is_none_or(|context| contexts.as_ref().is_some_and(|all| all.id_of(context).is_ok())) {
            let mut reader = super::instance::statement(name, "select * from Reading");
            reader.context = context.map(str::to_owned);
            prototypes.push(reader);
        }
    }
    apps::run(prototypes, contexts).map(drop)
}

pub fn seeds() -> Seeds {
    let documented = seeds::documented("toml", &["[contexts.", "[concepts."]);
    let written = ["model", "contexts"].map(|name| seeds::file(&format!("fuzz/seeds/{name}.toml")));
    [written.into(), seeds::examples("eventlets.toml"), documented].concat()
}
