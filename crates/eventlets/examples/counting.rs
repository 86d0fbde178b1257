//! The counting benchmark in Rust, the twin of `examples/counting/count.js`.
//!
//! `COUNT_TIMEOUT=120s` drops silent ids, as `timeout.js` does. `COUNT_KEY=/event/id` keys by XPath.

use std::env;
use std::process::ExitCode;

use eventlets::{App, Context, Event, Eventlet, Key, Removal, Result, Spec};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Count {
    count: u64,
}

#[derive(Serialize)]
struct Total<'a> {
    id: Key<'a>,
    count: u64,
}

impl Eventlet for Count {
    fn spec() -> Spec {
        let spec = Spec::new("Count").key(env::var("COUNT_KEY").unwrap_or("id".into())).publishes(["Count"]);
        match env::var("COUNT_TIMEOUT") {
            Ok(timeout) => spec.timeout(timeout),
            Err(_) => spec,
        }
    }

    fn on_event(&mut self, event: Event<'_>, _: &mut Context<'_>) -> Result {
        if let (Some(kind), Some(value)) = (event.str("type"), event.f64("value")) {
            self.count += u64::from((kind == "TypeA" && value > 0.5) || (kind == "TypeB" && value < 0.5));
        }
        Ok(())
    }

    fn on_remove(&mut self, _: Removal, ctx: &mut Context<'_>) -> Result {
        ctx.publish("Count", Total { id: ctx.key(), count: self.count })
    }
}

fn main() -> ExitCode {
    App::new().eventlet::<Count>().main()
}
