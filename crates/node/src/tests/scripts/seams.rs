//! Inputs that meet unfinished work in ways that the simulation is too small to reach often.

use eventlets_engine::Command;

use super::bench::{Bench, NAME, Upset};
use crate::tests::support::key_of;

#[test]
fn an_advance_that_only_passed_outdated_dues_stays_unfinished_in_recovery() {
    let members = "
        static validity = { timeout: 1000 };
        onInstantiation(ctx) { if (ctx.key === 0 || ctx.key === 'late') ctx.setTimer('soon', ctx.key ? 10 : 100); }
        onTimer(name, ctx) { ctx.publish('Out', { v: ctx.now }); }";
    let mut bench = Bench::new(members, Upset::Checkpoint);
    let events: Vec<_> = (0..4200).map(|id| format!(r#"{{"id":{id}}}"#)).collect();
    // The store then lists each instance at 1000, but all that a node without it has due is at 1050.
    for wall in [0, 50] {
        bench.node.set_wall(wall);
        bench.send_events(&events);
    }
    bench.node.set_wall(100);
    bench.node.tick(&mut || false).unwrap();
    bench.node.set_wall(1040);
    bench.node.tick(&mut || true).unwrap();
    assert_eq!((bench.node.now(), bench.node.has_unfinished_input()), (Some(1000), true));
    let create = Command::Instantiate { params: None, validity: None };
    bench.node.command(NAME, key_of("late"), create).unwrap().unwrap();
    bench.settle();
    assert_eq!(bench.published(), ["100", "1010"]);
    assert_eq!(bench.recover_twin().diverged, None);
}

#[test]
fn an_upgrade_is_tried_on_the_state_that_events_under_way_lead_to() {
    let members = "
        static feedback = true;
        onEvent({ type, n }, ctx) {
            if (type === 'Echo' && n === 3) this.last = n;
            if (type === undefined) ctx.setTimer('echo', 100);
        }
        onTimer(name, ctx) { for (const n of [1, 2, 3]) ctx.publish('Echo', { id: ctx.key, n }); }";
    let mut bench = Bench::new(members, Upset::Never);
    bench.send(&[0]);
    bench.command(Command::Pause);
    bench.node.set_wall(200);
    bench.node.tick(&mut || false).unwrap();
    bench.node.command(NAME, key_of("1"), Command::Resume).unwrap().unwrap();
    bench.node.proceed(&mut || true).unwrap();
    assert!(!bench.node.engine().is_at_rest() && !bench.node.has_unfinished_input());
    assert!(bench.deploy("onTimer() {}").is_err_and(|refusal| refusal.contains("`last` would be dropped")));
}
