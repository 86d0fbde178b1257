//! Compiles each kind of eventlet as the loader does, and runs it on a few events.

use std::sync::Arc;

use eventlets_engine::{App, Config, Contexts, Engine, Progress, Prototype, Table, Tables, Watch};
use eventlets_model::{Block, Diagnostic, Function, KeyBuf, Place, Value};
use eventlets_policy::{Model, Policies};
use eventlets_process::{Findings, Processes, Surroundings};
use eventlets_rdf::{Knowledge, Sensing};

use super::{events, located};

/// Stands for each function and script of an app.
struct Identity;

impl Function for Identity {
    fn write(&self, [value, ..]: [Value<'_>; 3], out: &mut Vec<u8>) -> Result<(), Diagnostic> {
        eventlets_model::json::write_value(out, value);
        Ok(())
    }

    fn fingerprint(&self) -> u64 {
        0
    }
}

pub fn tables() -> Tables {
    let table = |rows: &str| {
        let (rows, mut table) = (events::block_of(rows), Table::default());
        table.columns = rows.event(0).fields().iter().map(|field| field.name().to_owned()).collect();
        for row in rows.events() {
            table.insert(row.get("id").and_then(KeyBuf::single).unwrap(), row).unwrap();
        }
        table
    };
    let persons = r#"{"id":"a","status":"guest","age":30}
        {"id":"b","status":"employee","age":40}"#;
    let rooms = r#"{"id":"a","security":"restricted","x1":0,"y1":0,"x2":9,"y2":9,"outline":"0 0, 4 0, 4 3"}"#;
    [("persons".to_owned(), table(persons)), ("rooms".to_owned(), table(rooms))].into()
}

/// From the text of `eventlets.toml`.
pub fn domain(text: &str, tables: &Tables) -> Option<(Option<Contexts>, Model)> {
    let functions = &mut |_: &str| Ok(Arc::new(Identity) as Arc<dyn Function>);
    let rows = |name: &str| Ok(tables.get(name).ok_or("there is no such table")?.rows().collect());
    let contexts = located(text, Contexts::read(text, functions, &rows))?;
    let model = located(text, Model::read(text, functions, tables, contexts.as_ref()))?;
    Some((contexts, model))
}

pub fn policies(model: Model, text: &str) -> Option<Vec<Prototype>> {
    let source = eventlets_policy::Source { path: "a.dpl".into(), stem: "a".into(), text: text.into() };
    let mut errors = Vec::new();
    let policies = Policies::compile(model, &[source], &mut errors, &mut Vec::new());
    policies.plans.iter().for_each(|plan| _ = plan.explain());
    errors.is_empty().then(|| policies.prototypes().collect())
}

pub fn knowledge(turtle: &[u8]) -> Option<Knowledge> {
    Knowledge::read(&[("a.ttl".to_owned(), turtle.to_vec())]).ok()
}

pub fn stream_query(knowledge: Knowledge, text: &str) -> Option<Prototype> {
    let place = &|offset| Place::in_source("a.rq", text, offset);
    let source = eventlets_rdf::Source { name: "Rows", text, place };
    Sensing { knowledge, ..Sensing::default() }.compile(&source).ok().map(|(prototype, _)| prototype)
}

/// Stream tasks can use `prototypes`.
pub fn processes(model: &[u8], mut prototypes: Vec<Prototype>) -> Option<Vec<Prototype>> {
    let (mut processes, mut findings) = (Processes::default(), Findings::default());
    let scripts =
        &mut |_: &str, _, names: &[String]| Ok(vec![Arc::new(Identity) as Arc<dyn Function>; names.len()]);
    processes.add("a.bpmn", model, scripts, &mut findings).ok().filter(|()| findings.errors.is_empty())?;
    let around =
        Surroundings { services: vec!["s"], incoming_types: Vec::new(), outgoing_filters: Vec::new() };
    processes.compile(&mut prototypes, &around, &mut findings);
    findings.errors.is_empty().then_some(prototypes)
}

pub fn run(prototypes: Vec<Prototype>, contexts: Option<Contexts>) -> Option<Engine> {
    run_watched(prototypes, contexts, &Arc::default())
}

pub fn run_watched(
    prototypes: Vec<Prototype>,
    contexts: Option<Contexts>,
    watch: &Arc<Watch>,
) -> Option<Engine> {
    let app = Arc::new(App::new(prototypes, tables()).ok()?.with_contexts(contexts).ok()?);
    let mut engine = Engine::new(app.clone(), Config::default(), watch).ok()?;
    let (mut block, mut routes) = (Block::default(), Vec::new());
    let _ = engine.advance(0);
    engine.start_all(0);
    for (index, event) in events::assorted().events().enumerate() {
        // An eventlet may well feed itself for long.
        engine.limit_steps(engine.steps() + 100);
        if engine.advance(7000 * index as i64) == Progress::More {
            break;
        }
        block.push(event);
        app.route(&mut block, index, &mut Vec::new(), |route| routes.push(route));
        engine.deliver(index as u64, block.event(index), &std::mem::take(&mut routes));
        engine.effects().clear();
    }
    Some(engine)
}
