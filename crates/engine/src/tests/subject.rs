//! Runs a scenario on the real engine.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use eventlets_expr::{Filter, KeyExpr};
use eventlets_model::{self as model, Block, Diagnostic, KeyBuf, Typing, Value, json};

use super::scenario::{self, Action, Event, Eventlet, Input, Scenario, behave};
use crate::*;

const ATTRIBUTES: [&str; 2] = ["x", "y"];

fn to_json(event: &Event) -> String {
    let attributes = ATTRIBUTES
        .iter()
        .zip(&event.attributes)
        .filter_map(|(name, value)| Some(format!(r#","{name}":"{}""#, value.as_ref()?)));
    format!(r#"{{"type":"{}","fuel":{}{}}}"#, event.kind, event.fuel, attributes.collect::<String>())
}

fn from_json(event: model::Event<'_>) -> Event {
    let text = |name| event.get(name).and_then(Value::as_text).map(str::to_owned);
    let Some(Value::Int(fuel)) = event.get("fuel") else { panic!("{event:?}") };
    Event { kind: text("type").unwrap(), attributes: ATTRIBUTES.map(text), fuel }
}

fn decode(text: &str) -> Block {
    let mut block = Block::default();
    json::decode(text, &Typing::default(), &mut block).unwrap();
    block
}

fn validity(given: &scenario::Validity) -> Validity {
    Validity {
        timeout: given.timeout,
        rate: given.rate.map(|(events, window)| Rate { events, window }),
        at: given.at,
        until: given.until.map(|kind| Filter::parse(&format!("type = '{kind}'")).unwrap()),
    }
}

#[derive(Clone)]
struct Scripted(Eventlet, HashMap<Slot, u64>);

impl Program for Scripted {
    fn start(&self, _: &Arc<Watch>) -> Result<Box<dyn Logic>, Diagnostic> {
        Ok(Box::new(self.clone()))
    }

    fn fingerprint(&self) -> u64 {
        0
    }

    fn show(&self, _: &[u8], _: &mut Vec<u8>) -> Option<()> {
        None
    }
}

impl Logic for Scripted {
    fn call(&mut self, slot: Slot, hook: Hook<'_>, ctx: &mut HookContext<'_>) -> Result<(), Failure> {
        assert_eq!(self.1.contains_key(&slot), !matches!(hook, Hook::Instantiation));
        let name = match hook {
            Hook::Timer(name) => format!("onTimer:{name}"),
            Hook::Expiration(reason) => format!("onExpiration:{}", reason.as_str()),
            Hook::Remove(reason) => format!("onRemove:{}", reason.as_str()),
            _ => hook.name().to_owned(),
        };
        let key: Vec<String> = ctx.key().parts().map(|part| part.text.into_owned()).collect();
        let state = self.1.get(&slot).copied().unwrap_or(0);
        let outcome = behave(&self.0, &key, &name, ctx.event().map(from_json).as_ref(), ctx.now(), state);
        for action in outcome.actions {
            match action {
                Action::Publish(event) => {
                    let mut attributes = Attributes::default();
                    attributes.fill(|out| out.extend(to_json(&event).bytes())).unwrap();
                    ctx.publish(&event.kind, &attributes).unwrap();
                }
                Action::SetTimer(name, delay) => ctx.set_timer(name, delay).unwrap(),
                Action::CancelTimer(name) => ctx.cancel_timer(name).unwrap(),
                Action::SetValidity(own) => ctx.set_validity(validity(&own)),
                Action::Complete => ctx.complete(),
                Action::Pause => ctx.pause(),
                Action::Renew => ctx.renew().unwrap(),
            }
        }
        if outcome.fails {
            return Err(Diagnostic::new(outcome.trace).into());
        }
        ctx.log(&outcome.trace);
        self.1.insert(slot, outcome.state);
        Ok(())
    }

    fn discard(&mut self, slot: Slot) {
        self.1.remove(&slot).unwrap();
    }

    fn save(&mut self, slot: Slot, _: &mut HookContext<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
        out.extend(self.1[&slot].to_le_bytes());
        Ok(())
    }

    fn restore(&mut self, slot: Slot, state: &[u8]) -> Result<(), Failure> {
        assert!(self.1.insert(slot, u64::from_le_bytes(state.try_into().unwrap())).is_none());
        Ok(())
    }

    fn upgrade(
        &mut self,
        state: &[u8],
        _: &StateOutline,
        _: bool,
        _: &mut HookContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        Ok(state.to_vec())
    }

    fn held_bytes(&self, states: usize, _: &[Slot]) -> usize {
        8 * states
    }
}

fn prototype(eventlet: &Eventlet) -> Prototype {
    let mut key = KeyExpr::default();
    eventlet.key.iter().for_each(|&part| key.push(ATTRIBUTES[part]).unwrap());
    Prototype {
        filter: Filter::parse(&format!("type IN ('{}')", eventlet.takes.join("','"))).unwrap(),
        key,
        validity: validity(&eventlet.validity),
        publishes: Some(eventlet.publishes.iter().map(|kind| kind.to_string()).collect()),
        feedback: eventlet.feedback,
        recreate: eventlet.recreate,
        instantiation: if eventlet.is_explicit { Instantiation::Explicit } else { Instantiation::Implicit },
        ..Prototype::new(&eventlet.name, Arc::new(Scripted(eventlet.clone(), HashMap::new())))
    }
}

fn key(parts: &[String]) -> KeyBuf {
    match parts {
        [] => KeyBuf::default(),
        [only] => KeyBuf::single(Value::Text(only)).unwrap(),
        _ => {
            let mut key = KeyBuf::compound();
            parts.iter().for_each(|part| key.push(Value::Text(part)).unwrap());
            key
        }
    }
}

fn take_effects(engine: &mut Engine, lines: &mut Vec<String>) {
    let effects = std::mem::take(engine.effects());
    lines.extend((0..effects.len()).map(|index| match effects.get(index) {
        Effect::Published(line) => format!("{:?}", from_json(decode(str::from_utf8(line).unwrap()).event(0))),
        Effect::Internal(_) => unreachable!(),
        Effect::Report(Report::Log(line)) => line.clone(),
        Effect::Report(Report::DeadLetter(letter)) => format!("failed {}", letter.error),
        Effect::Report(Report::Fault(fault)) => panic!("{fault}"),
    }));
}

#[derive(Clone, Default)]
struct MapShelf(Rc<RefCell<BTreeMap<Vec<u8>, Vec<u8>>>>);

impl shelf::Shelf for MapShelf {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) {
        self.0.borrow().get(key).inspect(|value| found(value));
    }

    fn keys(&self, from: &[u8], to: &[u8], _: usize, each: &mut dyn FnMut(&[u8])) {
        self.0.borrow().range(from.to_vec()..to.to_vec()).take(2).for_each(|(key, _)| each(key));
    }

    fn fail(&self, cause: String) {
        panic!("{cause}");
    }
}

impl MapShelf {
    fn checkpoint(&self, engine: &mut Engine) {
        engine.shelve(&mut |key, value| match value {
            Some(value) => drop(self.0.borrow_mut().insert(key.to_vec(), value.to_vec())),
            None => drop(self.0.borrow_mut().remove(key)),
        });
        engine.reopen_shelf();
    }

    /// Checkpoints, evicts or restarts, at random.
    fn disturb(&self, engine: &mut Engine, rng: &mut fastrand::Rng) {
        let choice = rng.u8(..8);
        if choice < 4 {
            self.checkpoint(engine);
        }
        if choice == 0 {
            let (app, standings) = (engine.app().clone(), engine.standings().collect::<Vec<_>>());
            let mut next = Engine::new(app.clone(), Config::default(), &Arc::default()).unwrap();
            next.take_up(Box::new(self.clone()), engine.now(), 0, |name| {
                Some(standings[app.id_of(name)?].clone())
            });
            *engine = next;
        } else if choice % 2 == 1 {
            engine.evict(engine.held_bytes() * rng.usize(..100) / 100);
        }
    }

    /// The end of input is for instances in memory.
    fn fetch_all(&self, engine: &mut Engine) {
        self.checkpoint(engine);
        let keys: Vec<Vec<u8>> = self.0.borrow().keys().cloned().collect();
        let records =
            keys.iter().filter_map(|key| str::from_utf8(key.strip_prefix(b"i")?).unwrap().split_once('\0'));
        let dues = keys.len() - records.clone().count();
        assert!(dues <= records.clone().count(), "entries outlive their instances");
        assert_eq!(records.clone().count() as u64, engine.standings().map(|each| each.census.total()).sum());
        for (eventlet, text) in records {
            engine.command(0, eventlet, key(&[text.to_owned()]), &Command::Postpone(0)).unwrap();
        }
    }
}

/// With a seed, instances go to and from a shelf.
pub fn run(scenario: &Scenario, shelf_seed: Option<u64>) -> Vec<String> {
    let app =
        Arc::new(App::new(scenario.eventlets.iter().rev().map(prototype).collect(), Tables::new()).unwrap());
    let mut engine = Engine::new(app.clone(), Config::default(), &Arc::default()).unwrap();
    let mut lines = Vec::new();
    let (shelf, mut rng) = (MapShelf::default(), shelf_seed.map(fastrand::Rng::with_seed));
    if rng.is_some() {
        engine.take_up(Box::new(shelf.clone()), engine.now(), 0, |_| None);
    }
    for (position, (time, input)) in (0..).zip(&scenario.inputs) {
        while engine.advance(*time) == Progress::More {
            take_effects(&mut engine, &mut lines);
        }
        if let Some(rng) = &mut rng {
            take_effects(&mut engine, &mut lines);
            shelf.disturb(&mut engine, rng);
        }
        match input {
            Input::Event(event) => {
                let (mut block, mut routes) = (decode(&to_json(event)), Vec::new());
                engine.app().route(&mut block, 0, &mut Vec::new(), |route| routes.push(route));
                engine.deliver(position, block.event(0), &routes);
            }
            Input::Command { eventlet, key: parts, command } => {
                let command = match command {
                    scenario::Command::Instantiate(own) => Command::Instantiate {
                        params: None,
                        validity: own.as_ref().map(|own| Box::new(validity(own))),
                    },
                    scenario::Command::Complete => Command::Complete,
                    scenario::Command::Remove => Command::Remove,
                    scenario::Command::Pause => Command::Pause,
                    scenario::Command::Resume => Command::Resume,
                };
                let name = &scenario.eventlets[*eventlet].name;
                let obeyed = engine.command(position, name, key(parts), &command).is_ok();
                take_effects(&mut engine, &mut lines);
                lines.push(format!("obeyed {obeyed} {:?}", engine.status(name, key(parts))));
            }
        }
    }
    if rng.is_some() {
        while engine.advance(engine.now()) == Progress::More {
            take_effects(&mut engine, &mut lines);
        }
        shelf.fetch_all(&mut engine);
    }
    while engine.finish() == Progress::More {
        take_effects(&mut engine, &mut lines);
    }
    take_effects(&mut engine, &mut lines);
    lines
}
