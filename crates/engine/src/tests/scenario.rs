//! Random apps and inputs, and what their hooks do. This is all that the model and the engine share.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

pub const TYPES: [&str; 4] = ["P", "Q", "R", "S"];
const KEYS: [&str; 5] =
    ["1", "10", "2", "a long key with a common start 1", "a long key with a common start 0"];

#[derive(Clone, Debug, Default)]
pub struct Validity {
    pub timeout: Option<i64>,
    pub rate: Option<(usize, i64)>,
    pub at: Option<i64>,
    pub until: Option<&'static str>,
}

impl Validity {
    fn random(rng: &mut Rng) -> Self {
        Self {
            timeout: rng.bool().then(|| rng.i64(1..12)),
            rate: (rng.u8(..3) == 0).then(|| (rng.usize(1..4), rng.i64(2..15))),
            at: (rng.u8(..5) == 0).then(|| rng.i64(0..80)),
            until: rng.choice(TYPES).filter(|_| rng.u8(..3) == 0),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Eventlet {
    pub name: String,
    pub takes: Vec<&'static str>,
    /// Which of an event's two attributes make the key.
    pub key: Vec<usize>,
    pub validity: Validity,
    pub publishes: Vec<&'static str>,
    pub feedback: bool,
    pub recreate: bool,
    pub is_explicit: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Event {
    pub kind: String,
    pub attributes: [Option<String>; 2],
    /// How many more events this one may cause in a row.
    pub fuel: i64,
}

impl Event {
    fn random(rng: &mut Rng, kind: &str, fuel: i64) -> Self {
        let attributes = [(); 2].map(|()| rng.choice(KEYS).filter(|_| rng.u8(..12) > 0).map(str::to_owned));
        Self { kind: kind.to_owned(), attributes, fuel }
    }
}

#[derive(Clone, Debug)]
pub enum Command {
    Instantiate(Option<Validity>),
    Complete,
    Remove,
    Pause,
    Resume,
}

#[derive(Debug)]
pub enum Input {
    Event(Event),
    Command { eventlet: usize, key: Vec<String>, command: Command },
}

#[derive(Debug)]
pub struct Scenario {
    /// In name order.
    pub eventlets: Vec<Eventlet>,
    /// Each with its time, which may be late.
    pub inputs: Vec<(i64, Input)>,
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let eventlets: Vec<Eventlet> = (0..rng.usize(1..6))
            .map(|index| Eventlet {
                name: format!("E{index}"),
                takes: (0..rng.usize(1..4)).map(|_| rng.choice(TYPES).unwrap()).collect(),
                key: rng.choice([vec![0], vec![0], vec![1], vec![0, 1], vec![]]).unwrap(),
                validity: Validity::random(rng),
                publishes: TYPES.into_iter().filter(|_| rng.u8(..4) == 0).collect(),
                feedback: rng.u8(..4) == 0,
                recreate: rng.u8(..6) > 0,
                is_explicit: rng.u8(..10) == 0,
            })
            .collect();
        let mut time = 0;
        let input = |_| {
            time += rng.choice([0, 0, 1, 1, 2, 3, 9]).unwrap();
            if rng.u8(..5) > 0 {
                let kind = rng.choice(TYPES).unwrap();
                return (
                    time - rng.choice([0, 0, 0, 0, 4]).unwrap(),
                    Input::Event(Event::random(rng, kind, 2)),
                );
            }
            let eventlet = rng.usize(..eventlets.len());
            let key = eventlets[eventlet].key.iter().map(|_| rng.choice(KEYS).unwrap().to_owned()).collect();
            let command = match rng.u8(..10) {
                0 | 1 => Command::Instantiate(rng.bool().then(|| Validity::random(rng))),
                2 => Command::Complete,
                3 => Command::Remove,
                4 | 5 => Command::Pause,
                _ => Command::Resume,
            };
            (time, Input::Command { eventlet, key, command })
        };
        let inputs = (0..60).map(input).collect();
        Self { eventlets, inputs }
    }
}

pub enum Action {
    Publish(Event),
    SetTimer(&'static str, i64),
    CancelTimer(&'static str),
    SetValidity(Validity),
    Complete,
    Pause,
    Renew,
}

pub struct Outcome {
    /// A hash of all that the instance has seen.
    pub state: u64,
    /// A line that tells this call from any other.
    pub trace: String,
    pub actions: Vec<Action>,
    pub fails: bool,
}

/// What a hook does. `hook` is its name, with its reason or timer after a colon.
pub fn behave(
    eventlet: &Eventlet,
    key: &[String],
    hook: &str,
    event: Option<&Event>,
    now: i64,
    state: u64,
) -> Outcome {
    let mut hasher = DefaultHasher::new();
    (&eventlet.name, key, hook, event, now, state).hash(&mut hasher);
    let state = hasher.finish();
    let rng = &mut Rng::with_seed(state);
    // Past its `at` each new instance expires at once, and publishing then would never end.
    let fuel = event.map_or(i64::from(eventlet.validity.at.is_none_or(|at| at > now)), |event| event.fuel);
    let action = |_| {
        let timer = rng.choice(["a", "b"]).unwrap();
        Some(match rng.u8(..20) {
            0..=5 if fuel > 0 => {
                let kind = rng.choice(&eventlet.publishes)?;
                Action::Publish(Event::random(rng, kind, fuel - 1))
            }
            6..=9 => Action::SetTimer(timer, rng.i64(i64::from(hook != "onEvent" || fuel < 2)..10)),
            10 => Action::CancelTimer(timer),
            11 => Action::SetValidity(Validity {
                at: rng.bool().then(|| now + rng.i64(1..9)),
                ..Validity::random(rng)
            }),
            12 if rng.bool() => Action::Complete,
            13 if rng.bool() => Action::Pause,
            14..=17 if hook.starts_with("onExpiration") => Action::Renew,
            _ => return None,
        })
    };
    let actions = (0..3).filter_map(action).collect();
    let trace = format!("{} {hook} {key:?} at {now}: {}", eventlet.name, state % 100_000);
    Outcome { state, trace, actions, fails: rng.u8(..12) == 0 }
}
