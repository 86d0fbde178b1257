//! `eventlets explain`: what was generated from an app's policies and contexts.

use eventlets_policy::Policies;

use super::args::AppArgs;
use super::{Stop, load, terminal};
use crate::native::Compiled;

pub(super) fn explain(compiled: &[Compiled], args: &AppArgs) -> Result<(), Stop> {
    let app = load::load(compiled, args.app.as_deref(), args.budgets, false)?.app;
    let mut parts = Vec::new();
    for (policies, plan) in
        app.annex::<Policies>().into_iter().flat_map(|all| all.plans.iter().map(move |plan| (all, plan)))
    {
        let similar = policies
            .similar_to(plan)
            .into_iter()
            .map(|it| format!("\n  similar to {}: both have {}\n", it.plan.name(), it.shared.join(", ")));
        parts.push(plan.explain() + &similar.collect::<String>());
    }
    parts.extend(app.contexts().map(|contexts| contexts.explain()));
    if parts.is_empty() {
        terminal::say("the app has no policy and no context; `eventlets check` describes its eventlets");
    }
    Ok(terminal::print(parts.join("\n").as_bytes())?)
}
