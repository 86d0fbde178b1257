//! Holds the engine to a naive model of the contract, over random apps and inputs.

mod model;
mod scenario;
mod subject;

use std::collections::BTreeSet;

use scenario::Scenario;

#[test]
fn the_engine_agrees_with_the_model() {
    let mut seen = BTreeSet::new();
    for seed in 0..600 {
        let scenario = Scenario::new(seed);
        let (want, got) = (model::run(&scenario), subject::run(&scenario, (seed % 2 == 1).then_some(seed)));
        let first_difference = want.iter().zip(&got).position(|(want, got)| want != got);
        if let Some(at) = first_difference.or((want.len() != got.len()).then(|| want.len().min(got.len()))) {
            let from = at.saturating_sub(5);
            panic!(
                "seed {seed}: {:?}\nmodel: {:#?}\nengine: {:#?}",
                scenario.eventlets,
                &want[from..want.len().min(at + 2)],
                &got[from..got.len().min(at + 2)]
            );
        }
        seen.extend(
            want.iter().flat_map(|line| line.split(' ')).filter(|word| word.len() > 1).map(str::to_owned),
        );
    }
    // Guards against scenarios that have stopped reaching parts of the lifecycle.
    let hooks = [
        "onInstantiation",
        "onEvent",
        "onTimer:a",
        "onExpiration:timeout",
        "onExpiration:rate",
        "onExpiration:at",
    ];
    let more =
        ["onExpiration:until", "onRemove:expired", "onRemove:completed", "onRemove:removed", "onRemove:end"];
    for word in hooks.iter().chain(&more).chain(&["failed", "Some(Paused)", "Some(Barred)"]) {
        assert!(seen.contains(*word), "{word} never happened");
    }
}
