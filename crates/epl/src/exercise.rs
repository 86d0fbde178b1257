//! Compiles any text and runs it on a few events, for tests and the fuzzer. No text may make it panic.

use std::sync::Arc;

use eventlets_engine::{App, Config, Engine, Progress};
use eventlets_model::{Block, Typing, json};

use crate::{Compiler, Purpose};

const EVENTS: [&str; 6] = [
    r#"{"type":"A","k":"a","v":1,"o":{"l":[1,"é"]}}"#,
    r#"{"type":"B","k":"a","v":-2.5}"#,
    r#"{"type":"A","k":"b","v":9223372036854775807}"#,
    r#"{"type":"A","k":"a","v":null}"#,
    r#"{"type":"B","k":[],"v":"text"}"#,
    r#"{"type":"A","k":7,"v":1e308}"#,
];

/// Returns whether the text compiled.
pub fn exercise(text: &str) -> bool {
    let (tables, databases) = Default::default();
    let mut compiler = Compiler::new(&tables, &databases);
    compiler.add("fuzz.epl", "Fuzz", text.to_owned(), Purpose::LastRows);
    let prototypes = compiler.statements();
    let app = App::new(prototypes, Default::default()).ok().filter(|_| compiler.errors.is_empty());
    app.and_then(|app| run(Arc::new(app))).is_some()
}

fn run(app: Arc<App>) -> Option<()> {
    let mut engine = Engine::new(app.clone(), Config::default(), &Arc::default()).ok()?;
    let (mut block, mut routes) = (Block::default(), Vec::new());
    let _ = engine.advance(0);
    engine.start_all(0);
    for (index, line) in EVENTS.iter().chain(&EVENTS).enumerate() {
        json::decode(line, &Typing::default(), &mut block).ok()?;
        // A statement may well feed itself for long.
        engine.limit_steps(engine.steps() + 200);
        if engine.advance(700 * index as i64) == Progress::More {
            break;
        }
        app.route(&mut block, index, &mut Vec::new(), |route| routes.push(route));
        engine.deliver(index as u64, block.event(index), &std::mem::take(&mut routes));
        engine.effects().clear();
    }
    Some(())
}
