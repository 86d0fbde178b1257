//! An instance as a checkpoint has it, with the packed state of each kind of eventlet. The first byte says which.

use std::cell::RefCell;

use eventlets_engine::{Engine, Lineage, Portrait, Prototype, shelf};
use eventlets_epl::{Compiler, Purpose};

use crate::support::seeds::{self, Seeds};
use crate::support::{apps, scripts, text};

thread_local! {
    static ENGINE: RefCell<Engine> = RefCell::new(engine());
}

pub fn statement(name: &str, text: &str) -> Prototype {
    let (tables, databases) = Default::default();
    let mut compiler = Compiler::new(&tables, &databases);
    compiler.add("a.epl", name, text.to_owned(), Purpose::App);
    compiler.statements().into_iter().next().unwrap()
}

fn engine() -> Engine {
    let first = |name| seeds::written(name).swap_remove(0);
    let mut prototypes = apps::processes(&first("process"), Vec::new()).unwrap();
    prototypes.extend(super::dpl::compile(text(&first("dpl")).unwrap()).unwrap());
    prototypes.extend(apps::stream_query(Default::default(), text(&first("sparql")).unwrap()));
    prototypes.extend(scripts::load(&first("script")).unwrap());
    prototypes.push(statement("Sums", "select k, sum(v), max(v) from A#length(3) group by k"));
    prototypes.push(statement(
        "Pairs",
        "select a.v from pattern [every a=A -> B(k = a.k) where timer:within(1 day)]",
    ));
    apps::run(prototypes, None).unwrap()
}

pub fn run(input: &[u8]) -> Option<()> {
    let (kind, record) = input.split_first()?;
    ENGINE.with_borrow_mut(|engine| {
        let app = engine.app().clone();
        let prototype = app.prototypes().get(usize::from(*kind))?;
        let Portrait { state, key, .. } = Portrait::read(prototype, "a", record).ok()?;
        let _ = (key.as_key().to_string(), prototype.program.show(state, &mut Vec::new()));
        eventlets_policy::Summary::read(state).inspect(|summary| summary.write(&mut Vec::new()));
        let _ = (eventlets_process::Instance::read(state), eventlets_process::Progress::read(state, None));
        // It is unpacked to be taken over by the same code, or by another version.
        let same = Lineage::of(prototype);
        let other = Lineage { fingerprint: !same.fingerprint, ..same.clone() };
        engine.vet(&same, true, "a", record).and(engine.vet(&other, true, "a", record)).ok()
    })
}

pub fn seeds() -> Seeds {
    let (mut engine, mut all) = (engine(), Vec::new());
    let app = engine.app().clone();
    engine.peek_changes(&mut |key, record| {
        if let (Some((eventlet, _, true)), Some(record)) = (shelf::owner_of(key), record) {
            all.push([&[app.id_of(eventlet).unwrap() as u8], record].concat());
        }
    });
    all
}
