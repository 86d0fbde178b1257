//! What statements give is tested through the binary, and across checkpoints in `node`.

use crate::exercise::exercise;

const SEEDS: &str = include_str!("../../../fuzz/seeds/epl.txt");

#[test]
fn no_mutation_of_a_statement_panics() {
    let is_boundary = |character: char| !character.is_alphanumeric();
    let seeds: Vec<Vec<&str>> =
        SEEDS.lines().map(|line| line.split_inclusive(is_boundary).collect()).collect();
    let (all, mut compiled) = (seeds.concat(), 0);
    SEEDS.lines().for_each(|line| assert!(exercise(line), "{line}"));
    for seed in 0..6000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pieces = seeds[rng.usize(..seeds.len())].clone();
        for _ in 0..rng.usize(1..3) {
            let (at, from) = (rng.usize(..pieces.len()), rng.usize(..all.len() - 3));
            pieces.splice(
                at..pieces.len().min(at + rng.usize(..4)),
                all[from..from + rng.usize(..4)].iter().copied(),
            );
        }
        let text = pieces.concat();
        compiled +=
            u32::from(std::panic::catch_unwind(|| exercise(&text)).unwrap_or_else(|_| panic!("{text}")));
    }
    assert!(compiled > 300, "only {compiled} compiled");
}
