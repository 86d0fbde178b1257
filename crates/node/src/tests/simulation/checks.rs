//! What must hold of a server at the end of a script, however it got there.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_engine::{Delivery, Status, Step};
use eventlets_model::time::{DAY, parse_instant};
use eventlets_model::{Event, Millis};
use eventlets_store::FIRST_POSITION;
use fastrand::Rng;

use super::eventlets::ALARM;
use super::process::Process;
use super::reach;
use super::script::START;
use super::snapshot::{assert_same, visit_portraits};
use super::witness::{Witness, receive, subscribe};
use crate::tests::support::text;
use crate::{Id, Kinds, LetterCause, Past, Subscription, keys};

pub fn each_timer_fired_once(process: &mut Process<'_>, witness: &Witness) {
    let timers_of = |event_type: &str| {
        let start = format!(r#"{{"type":"{event_type}""#);
        let name = |json: &String| {
            Some(json.strip_prefix(&start)?.split_once(r#""timer":""#)?.1.split_once('"')?.0.to_owned())
        };
        witness.events.values().filter_map(name).collect::<Vec<_>>()
    };
    let (mut set, mut accounted) = (timers_of("Set"), timers_of("Fired"));
    reach("a timer", !accounted.is_empty());
    for letter in &witness.letters {
        if let LetterCause::Hook(letter) = &letter.cause {
            accounted.extend(
                letter.hook.strip_prefix("onTimer:").filter(|_| letter.eventlet == ALARM).map(String::from),
            );
            reach("an overrun", letter.error.message == "overran");
            reach("a full mailbox", letter.call.is_none());
        }
    }
    let now = process.node.engine().now();
    visit_portraits(&mut process.node, |prototype, portrait| {
        reach(portrait.status.as_str(), true);
        let mut dues = portrait.timers.iter().map(|(due, _)| *due).chain(portrait.expires);
        assert!(
            portrait.status != Status::Active || dues.all(|due| due > now),
            "{} is overdue",
            prototype.name
        );
        accounted.extend(
            portrait.timers.iter().filter(|_| prototype.name == ALARM).map(|(_, name)| name.to_string()),
        );
    });
    set.sort();
    accounted.sort();
    assert_same("the timers that fired, failed or are pending and those set", &accounted, &set);
}

pub fn events_stay_and_reach_the_sink(process: &Process<'_>, witness: &Witness) {
    let (log, mut retained) = (process.opened.folder.log(), BTreeMap::new());
    let start = Id::first_at(log.start());
    receive(&mut subscribe(log, start, Kinds::Both), &mut retained).unwrap();
    assert!(retained.iter().eq(witness.events.range(start..)), "history changed");
    if let Some((&id, _)) = retained.iter().nth(retained.len() / 2) {
        for (policy, kept) in [(Delivery::Full, usize::MAX), (Delivery::Recent, 1), (Delivery::No, 0)] {
            let (mut resumed, all) = (BTreeMap::new(), Arc::new(|_: Event<'_>| true));
            receive(&mut Subscription::new(log, id.successor(), Kinds::Both, all, policy, &[]), &mut resumed)
                .unwrap();
            assert!(resumed.iter().rev().eq(retained.range(id.successor()..).rev().take(kept)), "{policy:?}");
        }
    }
    let published = witness.events.iter().filter(|(_, json)| json.contains("$cause"));
    assert!(witness.sunk.iter().eq(published), "the sink did not get just what was published");
}

pub fn nothing_is_left(process: &mut Process<'_>, witness: &mut Witness) {
    process.node.set_wall(START + 2 * DAY);
    process.node.checkpoint().unwrap();
    process.sync(witness).unwrap();
    while !process.node.host.checkpoints.is_empty() {
        process.node.finish_checkpoint(&process.opened).unwrap();
    }
    let lasting = [keys::META[0], keys::LETTERS, keys::MARKS, keys::VERSIONS, keys::DEPLOYMENTS];
    for entry in process.opened.folder.state().scan(&[], &[0xff]) {
        let (key, _) = entry.unwrap();
        assert!(lasting.contains(&key[0]), "{} is left", key.escape_ascii());
    }
    assert!(!process.node.engine().wants_every_event());
}

fn past<'a>(process: &'a Process<'_>, from: Option<Millis>) -> Past<'a> {
    Past {
        settings: process.settings.clone(),
        watch: Default::default(),
        from,
        to: None,
        is_cancelled: &|| false,
    }
}

fn some_time(process: &Process<'_>, rng: &mut Rng) -> Millis {
    rng.i64(START..=process.node.engine().now().max(START))
}

pub fn a_trace_ends_in_the_real_state(process: &mut Process<'_>, witness: &Witness, rng: &mut Rng) {
    let mut all = Vec::new();
    visit_portraits(&mut process.node, |prototype, portrait| {
        let mut json = Vec::new();
        let state = prototype.program.show(portrait.state, &mut json).map(|()| json);
        all.push((prototype.name.clone(), portrait.key.text, state));
    });
    let Some((eventlet, key, state)) = rng.choice(all) else { return };
    let trace =
        |from| past(process, from).trace(&process.opened.folder, &eventlet, &key, usize::MAX).unwrap();
    let whole = trace(None);
    let is_cut = process.opened.folder.log().start() > FIRST_POSITION;
    reach("a trace after retention", is_cut && !whole.steps.is_empty());
    match whole.steps.back() {
        Some(last) => assert_eq!(last.after, state),
        None => assert!(is_cut || state.is_none()),
    }
    for (earlier, later) in whole.steps.iter().zip(whole.steps.iter().skip(1)) {
        assert_eq!(earlier.after, later.before, "{later:?}");
    }
    for (id, line) in whole.steps.iter().flat_map(|step| &step.published) {
        assert!(witness.events[&Id::from(*id)].starts_with(text(line).trim_end().trim_end_matches('}')));
    }
    let (from, describe) = (some_time(process, rng), |step: &Step| format!("{step:?}"));
    let expected: Vec<_> = whole.steps.iter().filter(|step| step.time >= from).map(describe).collect();
    assert_same("the steps", &trace(Some(from)).steps.iter().map(describe).collect::<Vec<_>>(), &expected);
}

pub fn a_replay_shows_no_difference(process: &Process<'_>, witness: &Witness, rng: &mut Rng) {
    let start = process.opened.folder.log().start();
    let retained = witness.sunk.range(Id::first_at(start)..);
    for from in [None, Some(some_time(process, rng))] {
        let comparison = past(process, from)
            .replay(&process.opened.folder, process.node.engine().app().clone(), 3)
            .unwrap()
            .unwrap();
        let differences: Vec<_> =
            comparison.differences.iter().map(|(is_added, line)| (is_added, text(line))).collect();
        assert_eq!(differences, [], "from {from:?}");
        let time_of = |json: &str| parse_instant(json.split('"').nth(7).unwrap(), None).unwrap();
        let least = retained.clone().filter(|(_, json)| Some(time_of(json)) >= from).count();
        assert!((least..=retained.clone().count()).contains(&(comparison.same as usize)), "from {from:?}");
        reach("a replay after retention", start > FIRST_POSITION && comparison.same > 0);
        reach("a replay of a part", (1..retained.clone().count()).contains(&(comparison.same as usize)));
    }
}
