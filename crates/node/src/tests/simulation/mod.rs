//! Seeded runs of a whole server on a machine that crashes.
//!
//! `EVENTLETS_SEEDS=5000` runs that many seeds, and `EVENTLETS_SEED=7` just that one.

mod checks;
mod eventlets;
mod process;
mod run;
mod script;
mod snapshot;
mod witness;

use std::cell::RefCell;
use std::collections::BTreeSet;

use fastrand::Rng;

use process::Process;
use run::Run;
use script::{Mode, Script};
use snapshot::{assert_same, kept_letters, snapshot};
use witness::{Witness, describe_letter};

const QUICK_SEEDS: u64 = 60;

/// Seeds that do not reach all of these prove too little.
const SITUATIONS: &[&str] = &[
    "a kill",
    "a loss of power",
    "a torn tail",
    "a crash during recovery",
    "a checkpoint during recovery",
    "a recovery into unfinished input",
    "a recovery into a sweep",
    "a step sent again",
    "a batch logged but not acknowledged",
    "a call made again",
    "a failed call",
    "a reply out of order",
    "an eviction",
    "an upgrade",
    "a refused upgrade",
    "an overrun",
    "a retry",
    "a timer",
    "a full mailbox",
    "a command before the clock starts",
    "a trace after retention",
    "paused",
    "pending",
    "barred",
];

thread_local! {
    static REACHED: RefCell<BTreeSet<&'static str>> = RefCell::default();
}

fn reach(situation: &'static str, is_reached: bool) {
    REACHED.with_borrow_mut(|reached| reached.extend(is_reached.then_some(situation)));
}

fn for_each_seed(further_situations: &[&str], simulate: fn(u64)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("EVENTLETS_SEED")
        .map_or(0..number("EVENTLETS_SEEDS").unwrap_or(QUICK_SEEDS), |one| one..one + 1);
    let fails = |&seed: &u64| {
        fastrand::seed(seed);
        std::panic::catch_unwind(|| simulate(seed))
            .inspect_err(|_| eprintln!("with EVENTLETS_SEED={seed}"))
            .is_err()
    };
    assert_eq!(seeds.clone().filter(fails).take(5).collect::<Vec<_>>(), [0u64; 0], "these seeds fail");
    if seeds.count() as u64 >= QUICK_SEEDS {
        let reached = REACHED.take();
        let missed: Vec<_> =
            SITUATIONS.iter().chain(further_situations).filter(|each| !reached.contains(*each)).collect();
        assert!(missed.is_empty(), "no seed reached {missed:?}");
    }
}

fn check_alone(process: &mut Process<'_>, witness: &mut Witness, rng: &mut Rng) {
    process.compare_with_twin(witness).unwrap();
    checks::each_timer_fired_once(process, witness);
    checks::events_stay_and_reach_the_sink(process, witness);
    checks::a_trace_ends_in_the_real_state(process, witness, rng);
}

fn assert_equal_ends(
    (process, witness): (&mut Process<'_>, &Witness),
    (calm, expected): (&mut Process<'_>, &Witness),
) {
    let letters = |witness: &Witness| witness.letters.iter().map(describe_letter).collect::<Vec<_>>();
    let calls = |witness: &Witness| witness.calls.values().cloned().collect::<Vec<_>>();
    assert_same("the events", &witness.story(), &expected.story());
    assert_same("the dead letters", &letters(witness), &letters(expected));
    assert_same("the calls", &calls(witness), &calls(expected));
    assert_same("the states", &snapshot(&mut process.node), &snapshot(&mut calm.node));
    let (kept, all) = (kept_letters(&process.node), kept_letters(&calm.node));
    let dropped = if process.script.drops_letters { all.len().saturating_sub(kept.len()) } else { 0 };
    assert_same("the kept letters", &kept, &all[dropped..]);
}

#[test]
fn a_disturbed_run_ends_equal_to_an_undisturbed_one() {
    for_each_seed(&["a replay after retention", "a replay of a part"], |seed| {
        let (script, mut rng) = (Script::new(seed, Mode::Orderly), Rng::with_seed(!seed));
        let (mut run, mut calm_run) = (Run::new(&script, Some(rng.fork())), Run::new(&script, None));
        let (mut process, mut calm) = (run.play(None, script.teardown), calm_run.play(None, script.teardown));
        assert_equal_ends((&mut process, &run.witness), (&mut calm, &calm_run.witness));
        check_alone(&mut process, &mut run.witness, &mut rng);
        if script.is_replayable {
            checks::a_replay_shows_no_difference(&process, &run.witness, &mut rng);
        }

        let end = script.steps.len();
        let (mut process, mut calm) = (run.play(Some(process), end), calm_run.play(Some(calm), end));
        assert_equal_ends((&mut process, &run.witness), (&mut calm, &calm_run.witness));
        checks::nothing_is_left(&mut process, &mut run.witness);
    });
}

#[test]
fn recovery_follows_the_log_wherever_inputs_broke_in() {
    let situations =
        ["an input into unfinished work", "a checkpoint within an instant", "a twin within an instant"];
    for_each_seed(&situations, |seed| {
        let (script, mut rng) = (Script::new(seed, Mode::Free), Rng::with_seed(!seed));
        let mut run = Run::new(&script, Some(rng.fork()));
        let mut process = run.play(None, script.teardown);
        check_alone(&mut process, &mut run.witness, &mut rng);

        let mut process = run.play(Some(process), script.steps.len());
        checks::events_stay_and_reach_the_sink(&process, &run.witness);
        checks::nothing_is_left(&mut process, &mut run.witness);
    });
}
