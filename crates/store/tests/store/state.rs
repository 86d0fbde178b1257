//! Changes, views and stores, held to a `BTreeMap`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eventlets_store::*;
use fastrand::Rng;

use crate::support::*;

/// Keys with long common prefixes, of which many are prefixes of others.
fn random_key(rng: &mut Rng) -> Vec<u8> {
    let mut key = b"instance/counting/"[..*rng.choice(&[1, 5, 6, 7, 13, 18]).unwrap()].to_vec();
    key.extend((0..rng.u8(0..4)).map(|_| rng.choice([0, 1, 0xff]).unwrap()));
    key
}

fn random_changes(rng: &mut Rng, model: &mut Map) -> Changes {
    let mut changes = Changes::default();
    for _ in 0..rng.usize(0..200) {
        let (key, value) = (random_key(rng), vec![rng.u8(..); rng.usize(0..4)]);
        if rng.u8(0..3) == 0 {
            changes.delete(&key);
            model.remove(&key);
        } else {
            changes.put(&key, &value);
            model.insert(key, value);
        }
        if rng.u8(0..100) == 0 {
            changes.sort();
        }
    }
    if rng.u8(0..10) > 0 {
        changes.sort();
    }
    changes
}

fn assert_agrees(view: &View, model: &Map, rng: &mut Rng) {
    assert_eq!(&contents(view), model);
    for _ in 0..20 {
        let (from, to) = (random_key(rng), random_key(rng));
        assert_eq!(view.get(&from).unwrap().as_deref(), model.get(&from).map(Vec::as_slice));
        let expected = model.clone().into_iter().filter(|(key, _)| (&from..&to).contains(&key));
        assert_eq!(scan(view, &from, &to).unwrap(), expected.collect::<Vec<_>>());
    }
}

fn check_store(view: impl Fn() -> View, commit: impl Fn(&Changes) -> Result<()>) {
    let (mut rng, mut model) = (Rng::with_seed(1), Map::new());
    let mut older = vec![(view(), model.clone())];
    for round in 0..40 {
        let mut layered = view();
        let layers: Vec<_> =
            (0..rng.u8(1..4)).map(|_| Arc::new(random_changes(&mut rng, &mut model))).collect();
        for layer in layers {
            commit(&layer).unwrap();
            layered = layered.with(layer);
        }
        assert_agrees(&layered, &model, &mut rng);
        assert_agrees(&view(), &model, &mut rng);
        older.push((layered, model.clone()));
        if round % 8 == 7 {
            older.drain(..).for_each(|(view, model)| assert_agrees(&view, &model, &mut rng));
        }
    }

    let long = vec![b'i'; MAX_KEY_BYTES + 1];
    for key in [&b""[..], b"\xffcheckpoint", &long] {
        let mut changes = Changes::default();
        changes.put(key, b"value");
        refusal(commit(&changes), ErrorKind::Unsupported);
        assert_eq!(view().get(key).unwrap(), None);
    }
    let halves = [scan(&view(), b"", &long).unwrap(), scan(&view(), &long, b"z").unwrap()];
    assert!(halves.concat().into_iter().eq(model));
}

#[test]
fn the_memory_store_is_a_sorted_map() {
    let store = MemoryStore::default();
    check_store(|| store.view(), |changes| store.commit(changes));
}

#[test]
fn the_state_of_a_folder_is_a_sorted_map() {
    let directory = tempfile::tempdir().unwrap();
    let folder = open(directory.path()).folder;
    check_store(|| folder.state(), |changes| folder.checkpoint(FIRST_POSITION, 0, changes));
}

/// `KEYS=2000000` runs it at scale.
#[test]
fn keys_that_come_and_go_leave_nothing_behind() {
    let keys = std::env::var("KEYS").map_or(60_000, |keys| keys.parse().unwrap());
    let key = |index: u64| format!("instance/{:016x}", index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let directory = tempfile::tempdir().unwrap();
    let folder = open(directory.path()).folder;
    let batch = |round: u64| round * keys / 10..(round + 1) * keys / 10;
    // As in a server, the view of one checkpoint lives until the next is done.
    let mut view = folder.state();
    let mut checkpoint = |changes: &Changes| {
        folder.checkpoint(FIRST_POSITION, 0, changes).unwrap();
        view = folder.state();
        folder.retain(1, NOTHING, u64::MAX).unwrap();
        view.clone()
    };
    for round in 0..13 {
        let mut changes = Changes::default();
        batch(round).take_while(|&index| index < keys).for_each(|i| changes.put(key(i).as_bytes(), &[7; 40]));
        round
            .checked_sub(3)
            .into_iter()
            .flat_map(batch)
            .for_each(|index| changes.delete(key(index).as_bytes()));
        changes.sort();
        let view = checkpoint(&changes);
        for index in (0..keys).step_by(101) {
            let is_alive = (batch(round.saturating_sub(2)).start..batch(round).end).contains(&index);
            assert_eq!(view.get(key(index).as_bytes()).unwrap().is_some(), is_alive);
        }
    }

    let deadline = Instant::now() + Duration::from_secs(60);
    let file_bytes = || {
        let stores = std::fs::read_dir(directory.path().join("stores/keyspaces")).unwrap();
        let tables =
            stores.flat_map(|store| std::fs::read_dir(store.unwrap().path().join("tables")).unwrap());
        tables.filter_map(|table| Some(table.ok()?.metadata().ok()?.len())).sum::<u64>()
    };
    while file_bytes() > 50_000 {
        assert!(Instant::now() < deadline, "{} bytes are left", file_bytes());
        checkpoint(&Changes::default());
    }
    assert_eq!(contents(&folder.state()), Map::new());
}
