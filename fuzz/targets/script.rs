//! JavaScript or TypeScript, which is instrumented, and run in its sandbox.

use crate::support::seeds::{self, Seeds};
use crate::support::{apps, scripts, text};

/// With these, a valid module can throw a SyntaxError as it runs or is linked.
const PARSERS: [&str; 8] = ["JSON", "RegExp", "BigInt", "eval", "Function", "import", "from", "SyntaxError"];

pub fn run(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    if eventlets_js::looks_like_typescript(text) {
        let loaded = scripts::load_as("a.ts", input).ok()?;
        return apps::run_watched(Vec::from_iter(loaded), None, &scripts::WATCH).map(drop);
    }
    let loaded = scripts::load(input).inspect_err(|error| {
        let is_of_quickjs =
            error.message.contains("SyntaxError") && !PARSERS.iter().any(|it| text.contains(it));
        assert!(!is_of_quickjs || !compiles(text), "instrumenting it broke it: {error}");
    });
    apps::run_watched(Vec::from_iter(loaded.ok()?), None, &scripts::WATCH).map(drop)
}

fn compiles(text: &str) -> bool {
    let context = rquickjs::Context::full(&rquickjs::Runtime::new().unwrap()).unwrap();
    context.with(|ctx| rquickjs::Module::declare(ctx, "a.js", text).is_ok())
}

pub fn seeds() -> Seeds {
    [seeds::written("script"), seeds::examples(".js"), seeds::documented("ts", &["class"])].concat()
}
