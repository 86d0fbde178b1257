//! Eventlets whose state is a hash of all that happened to them, in order, and decides what they do next.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_engine::{
    App, Attributes, Delivery, Failure, Hook, HookContext, Logic, Program, Prototype, Rate, Remotes, Slot,
    StateOutline, Validity, Watch,
};
use eventlets_expr::{Filter, KeyExpr};
use eventlets_model::{Diagnostic, Value};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Files;

/// Each publishes to the next, under other keys. Only some versions of an app have the last.
pub const NAMES: [&str; 5] = ["Meter", "Alarm", "Pair", "Depot", "Extra"];
/// Its instances never end and each of its timers has a name of its own, so they can be counted.
pub const ALARM: &str = NAMES[1];
pub const COMPOUND: &str = NAMES[2];

/// The file of one eventlet.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Design {
    pub stage: usize,
    pub seed: u64,
    pub version: u8,
    pub keys: u64,
    pub calls_services: bool,
    /// Otherwise a hook overruns on the same input in each run, but never when the log is run again.
    pub overruns_by_chance: bool,
}

pub fn build(files: &Files) -> Result<Arc<App>, String> {
    let prototypes = files.values().map(|file| prototype(serde_json::from_slice(file).unwrap())).collect();
    let remotes = Remotes {
        services: ["pay", "ship"].map(String::from).into(),
        tables: ["rows".into()].into(),
        has_registry: false,
    };
    Ok(Arc::new(App::new(prototypes, Default::default()).unwrap().with_remotes(remotes)))
}

fn prototype(design: Design) -> Prototype {
    let (name, mut rng) = (NAMES[design.stage], Rng::with_seed(design.seed));
    let mut key = KeyExpr::default();
    let parts: &[&str] = if name == COMPOUND { &["a", "b"] } else { &[["a", "b"][design.stage % 2]] };
    parts.iter().for_each(|part| key.push(part).unwrap());
    Prototype {
        filter: Filter::parse(&format!("type IN ('{name}', 'All')")).unwrap(),
        key,
        feedback: rng.bool(),
        recreate: rng.u8(..4) > 0,
        delivery: rng.choice([Delivery::Full, Delivery::Recent, Delivery::Change, Delivery::No]).unwrap(),
        validity: match name {
            ALARM => Validity::default(),
            _ => validity(&mut Rng::with_seed(rng.u64(..) ^ u64::from(design.version))),
        },
        has_timers: true,
        ..Prototype::new(name, Arc::new(design))
    }
}

pub fn validity(rng: &mut Rng) -> Validity {
    Validity {
        timeout: rng.bool().then(|| 50 * rng.i64(1..12)),
        rate: (rng.u8(..4) == 0).then(|| Rate { events: rng.usize(1..4), window: 100 * rng.i64(1..8) }),
        at: (rng.u8(..8) == 0).then(|| super::script::START + 100 * rng.i64(0..30)),
        until: rng
            .bool()
            .then(|| Filter::parse(["type = 'Stop'", "type = 'All' AND n = 0"][rng.usize(..2)]).unwrap()),
    }
}

impl Program for Design {
    fn start(&self, watch: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        Ok(Box::new(Hashes { design: *self, watch: watch.clone(), states: BTreeMap::new() }))
    }

    fn fingerprint(&self) -> u64 {
        self.version.into()
    }

    fn outline(&self) -> StateOutline {
        StateOutline { initial: vec![self.version], ..StateOutline::default() }
    }

    fn show(&self, state: &[u8], json: &mut Vec<u8>) -> Option<()> {
        let (version, hash) = state.split_first()?;
        json.extend(format!("[{version},{}]", u64::from_le_bytes(hash.try_into().ok()?)).bytes());
        Some(())
    }
}

struct Hashes {
    design: Design,
    watch: Arc<Watch>,
    states: BTreeMap<Slot, u64>,
}

fn mix(hash: u64, text: &str) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), hash)
}

fn fail<T>(message: impl Into<String>) -> Result<T, Failure> {
    Err(Diagnostic::new(message).into())
}

fn publish(ctx: &mut HookContext<'_>, event_type: &str, json: &str) {
    let mut attributes = Attributes::default();
    attributes.fill(|out| out.extend(json.bytes())).unwrap();
    ctx.publish(event_type, &attributes).unwrap();
}

impl Hashes {
    fn keep_to_budget(&self, hash: u64, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        if self.watch.is_lenient() {
            return Ok(());
        }
        if (if self.design.overruns_by_chance { fastrand::u64(..) } else { hash }) % 61 == 0 {
            ctx.stop_waiting();
            return fail("overran");
        }
        Ok(())
    }

    /// Up to two rounds, in each of which several asks can be open at once.
    fn ask(&self, mut hash: u64, ctx: &mut HookContext<'_>) -> Result<u64, Failure> {
        let mut rng = Rng::with_seed(hash);
        for _ in 0..[2, 1, 1, 0][rng.usize(..24).min(3)] {
            let request = (hash % 3).to_string();
            for _ in 0..rng.u8(1..3) {
                let reply = if self.design.calls_services && rng.bool() {
                    ctx.call(["pay", "ship"][rng.usize(..2)], request.clone())
                } else {
                    ctx.lookup("rows", Value::Int(rng.i64(0..6))).map(|row| row?.get("v"))
                };
                hash = match reply {
                    Err(refusal) if rng.bool() && !ctx.is_waiting() => return fail(refusal.0),
                    Err(refusal) => mix(hash, &refusal.0),
                    Ok(reply) => mix(hash, &reply.map(|value| value.to_string()).unwrap_or_default()),
                };
            }
            if ctx.is_waiting() {
                return fail("waits");
            }
            rng = Rng::with_seed(hash);
        }
        Ok(hash)
    }

    /// Each hook causes less than one more on average, so that all chains end.
    fn pass_on(&self, rng: &mut Rng, ctx: &mut HookContext<'_>) {
        let Design { stage, keys, .. } = self.design;
        let to = match rng.u8(..20) {
            0 => NAMES[rng.usize(..=stage)],
            1..7 => NAMES.get(stage + 1).unwrap_or(&"Out"),
            7..12 => "Out",
            _ => return,
        };
        publish(
            ctx,
            to,
            &format!(r#"{{"a":{},"b":{},"n":{}}}"#, rng.u64(..keys), rng.u64(..keys), rng.u32(1..)),
        );
    }

    fn ring(hook: Hook<'_>, rng: &mut Rng, ctx: &mut HookContext<'_>) {
        match hook {
            Hook::Timer(name) => publish(ctx, "Fired", &format!(r#"{{"timer":"{name}"}}"#)),
            Hook::Event(_) if rng.bool() => {
                // Round times make storms.
                let name = format!("t{:x}", rng.u64(..));
                ctx.set_timer(&name, 200 - ctx.now().rem_euclid(200)).unwrap();
                publish(ctx, "Set", &format!(r#"{{"timer":"{name}"}}"#));
            }
            _ => {}
        }
    }

    fn manage_life(hook: Hook<'_>, rng: &mut Rng, ctx: &mut HookContext<'_>) {
        let timer = ["x", "y"][rng.usize(..2)];
        match rng.u8(..40) {
            0..10 => ctx.set_timer(timer, 50 * rng.i64(0..6)).unwrap(),
            10 => ctx.cancel_timer(timer).unwrap(),
            11 | 12 => ctx.set_validity(validity(rng)),
            13 => ctx.complete(),
            14 => ctx.pause(),
            15..26 if matches!(hook, Hook::Expiration(_)) => ctx.renew().unwrap(),
            _ => {}
        }
    }
}

impl Logic for Hashes {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        let before = self.states.get(&slot).copied();
        assert_eq!(before.is_none(), matches!(hook, Hook::Instantiation), "{hook:?}");
        let event = ctx.event().map(|event| (event.raw(), event.time()));
        let (key, now, params) = (ctx.key(), ctx.now(), ctx.params());
        let mut hash = mix(
            before.unwrap_or(self.design.seed),
            &format!("{key} {} {now} {event:?} {params:?}", hook.label()),
        );
        if hash.is_multiple_of(8) {
            hash ^= ctx.random().to_bits();
        }
        hash = self.ask(hash, ctx).or_else(|failure| self.keep_to_budget(hash, ctx).and(Err(failure)))?;

        let mut rng = Rng::with_seed(!hash);
        self.pass_on(&mut rng, ctx);
        if NAMES[self.design.stage] == ALARM {
            Self::ring(hook, &mut rng, ctx);
        } else {
            Self::manage_life(hook, &mut rng, ctx);
        }
        self.keep_to_budget(hash, ctx)?;
        if rng.u8(..40) == 0 {
            return fail(format!("threw at {hash}"));
        }
        self.states.insert(slot, hash);
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.states.remove(&slot).unwrap();
    }

    fn save(&mut self, slot: Slot, _: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        out.push(self.design.version);
        out.extend(self.states[&slot].to_le_bytes());
        Ok(())
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        assert_eq!(state[0], self.design.version, "the state was not upgraded");
        assert_eq!(self.states.insert(slot, u64::from_le_bytes(state[1..].try_into().unwrap())), None);
        Ok(())
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        from: &StateOutline,
        migrates: bool,
        ctx: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        assert_eq!(state[..1], from.initial, "the state was upgraded twice");
        let migrated = mix(xxh3_64(state), ctx.key().text);
        if migrated.is_multiple_of(60) {
            return fail("`hash` would be misread");
        }
        let migrated = migrated.to_le_bytes();
        Ok([&[self.design.version][..], if migrates { &migrated } else { &state[1..] }].concat())
    }

    fn held_bytes(&self, states: usize, _: &[Slot]) -> usize {
        64 * states
    }
}
