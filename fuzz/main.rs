//! One binary for all fuzz targets, as linking is slow. `fuzz/run` builds it with libFuzzer.

#[cfg(any(fuzzing, clippy))]
mod driver;
#[cfg(any(fuzzing, clippy))]
mod mutate;
mod support;
mod targets;

fn main() {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = targets::ALL.iter().find(|target| target.name == name).expect("use fuzz/run");
    #[cfg(any(fuzzing, clippy))]
    driver::fuzz(target);
    #[cfg(not(any(fuzzing, clippy)))]
    (target.seeds)().iter().for_each(|seed| println!("{}", (target.run)(seed).is_some()));
}

/// A target whose seeds are refused would try little but the refusal.
#[test]
fn each_target_accepts_most_of_its_seeds() {
    let is_idle = |target: &&targets::Target| {
        let seeds = (target.seeds)();
        let refused = Vec::from_iter((0..seeds.len()).filter(|&index| (target.run)(&seeds[index]).is_none()));
        eprintln!("{}: of {} seeds, it refuses {refused:?}", target.name, seeds.len());
        2 * refused.len() >= seeds.len()
    };
    let idle = Vec::from_iter(targets::ALL.iter().filter(is_idle).map(|target| target.name));
    assert!(idle.is_empty(), "{idle:?}");
}
