//! What the clients of a server do, drawn from a seed.

use eventlets_engine::{Command, Monitor};
use eventlets_model::{KeyBuf, Millis, Value};
use fastrand::Rng;

use super::eventlets::{ALARM, COMPOUND, Design, NAMES, validity};
use crate::tests::support::block_of;
use crate::{Clock, Files, Order};

pub const START: Millis = 1_700_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Each input waits for all that the one before caused, so there is one right outcome.
    Orderly,
    /// Inputs and checkpoints break into work under way.
    Free,
}

/// A number picks one of the questions or letters that there are by then.
#[derive(Debug)]
pub enum Action {
    Events { events: Vec<String>, has_unreadable: bool },
    Advance(Millis),
    Command(&'static str, KeyBuf, Command),
    Sweep(Vec<Order>),
    Deploy { files: Files, migrates: bool },
    Reply(usize),
    ReplyToAll,
    Retry(usize),
    Discard(usize),
}

pub struct Script {
    pub mode: Mode,
    pub clock: Clock,
    /// No hook waits, no code changes and no letter is retried, which a replay would all do otherwise.
    pub is_replayable: bool,
    /// Letters go with the history, so no action can pick one.
    pub drops_letters: bool,
    pub mailbox_events: usize,
    /// Each with the time of day.
    pub steps: Vec<(Millis, Action)>,
    /// The steps from here on remove all instances.
    pub teardown: usize,
    keys: u64,
    rng: Rng,
}

impl Script {
    pub fn new(seed: u64, mode: Mode) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut script = Self {
            mode,
            clock: if rng.bool() { Clock::Arrival } else { Clock::Event },
            is_replayable: mode == Mode::Orderly && rng.u8(..3) == 0,
            drops_letters: rng.u8(..3) == 0,
            mailbox_events: if rng.u8(..4) == 0 { 3 } else { 1000 },
            steps: Vec::new(),
            teardown: 0,
            keys: rng.u64(2..8),
            rng,
        };
        let (mut wall, files) = (START, script.files(seed, 0));
        script.steps.push((wall, Action::Deploy { files, migrates: true }));
        for _ in 0..script.rng.u8(10..45) {
            wall += [0, 1, 50, 50, 100, 300][script.rng.usize(..6)];
            let action = script.action(seed, wall);
            script.steps.push((wall, action));
        }
        script.steps.push((wall, Action::ReplyToAll));
        script.teardown = script.steps.len();
        let closing = |command| Action::Sweep(orders(&NAMES, Some(Monitor::Closed), Some(command)));
        let teardown = [closing(Command::Remove), Action::ReplyToAll, closing(Command::Forget)];
        script.steps.extend(teardown.map(|action| (wall, action)));
        script
    }

    fn files(&mut self, seed: u64, latest_version: u8) -> Files {
        let file = |stage: usize| {
            let design = Design {
                stage,
                seed: seed << 8 | stage as u64,
                version: self.rng.u8(..=latest_version),
                keys: self.keys,
                calls_services: !self.is_replayable,
                overruns_by_chance: self.mode == Mode::Free,
            };
            (NAMES[stage].to_owned(), serde_json::to_vec(&design).unwrap())
        };
        let mut files: Files = (0..NAMES.len()).map(file).collect();
        if self.rng.u8(..5) > latest_version {
            files.remove(NAMES[4]);
        }
        files
    }

    fn action(&mut self, seed: u64, wall: Millis) -> Action {
        let picks_letters = !self.is_replayable && !self.drops_letters;
        match self.rng.u8(..40) {
            0..8 => self.command(),
            8..12 => self.sweep(),
            12..14 if !self.is_replayable => {
                Action::Deploy { files: self.files(seed, 3), migrates: self.rng.bool() }
            }
            14..21 if !self.is_replayable => Action::Reply(self.rng.usize(..1000)),
            21 | 22 if !self.is_replayable => Action::ReplyToAll,
            23 | 24 if picks_letters => Action::Retry(self.rng.usize(..1000)),
            25 if picks_letters => Action::Discard(self.rng.usize(..1000)),
            26..29 if self.clock == Clock::Event => Action::Advance(wall),
            _ => {
                let events = (0..self.rng.u8(0..9)).map(|_| self.event(wall)).collect();
                Action::Events { events, has_unreadable: self.rng.u8(..10) == 0 }
            }
        }
    }

    fn event(&mut self, wall: Millis) -> String {
        let rng = &mut self.rng;
        let event_type = ["All", "All", "Stop", NAMES[0], ALARM, NAMES[rng.usize(..5)]][rng.usize(..6)];
        let stray = if rng.u8(..30) == 0 { 1_000_000 } else { 0 };
        let (at, quote) = (wall + 50 * rng.i64(-2..2) + stray, ["", "\""][rng.usize(..2)]);
        let (a, b, n) = (rng.u64(..self.keys), rng.u64(..self.keys), rng.u8(..3));
        format!(r#"{{"type":"{event_type}","a":{quote}{a}{quote},"b":{b},"n":{n},"at":{at}}}"#)
    }

    fn command(&mut self) -> Action {
        let rng = &mut self.rng;
        let name = NAMES[rng.usize(..5)];
        let [a, b] = [(); 2].map(|()| Value::Int(rng.u64(..self.keys) as i64));
        let mut key = KeyBuf::single(a).unwrap();
        if name == COMPOUND {
            key = KeyBuf::compound();
            [a, b].into_iter().for_each(|part| key.push(part).unwrap());
        }
        let params = rng.bool().then(|| block_of(&[format!(r#"{{"p":{}}}"#, rng.u8(..))]).event(0).into());
        let validity = (rng.bool() && name != ALARM).then(|| Box::new(validity(rng)));
        let command = match rng.u8(..10) {
            0 | 1 => Command::Instantiate { params, validity },
            2 => Command::Update { params, validity },
            3 if name != ALARM => Command::Complete,
            4 if name != ALARM => Command::Remove,
            5..8 => Command::Pause,
            _ => Command::Resume,
        };
        Action::Command(name, key, command)
    }

    fn sweep(&mut self) -> Action {
        let mut names = if self.rng.bool() { NAMES.to_vec() } else { vec![NAMES[self.rng.usize(..5)]] };
        let (monitor, command) = match self.rng.u8(..11) {
            0 | 1 => (Some(Monitor::Paused), Some(Command::Pause)),
            2 => (Some(Monitor::Paused), None),
            3 => (None, Some(Command::Pause)),
            4 => (Some(Monitor::Open), Some(Command::Admit)),
            5 | 6 => {
                names.retain(|name| *name != ALARM);
                (None, Some(Command::Complete))
            }
            _ => (Some(Monitor::Open), Some(Command::Resume)),
        };
        Action::Sweep(orders(&names, monitor, command))
    }
}

fn orders(names: &[&str], monitor: Option<Monitor>, command: Option<Command>) -> Vec<Order> {
    names.iter().map(|&name| Order { eventlet: name.to_owned(), monitor, command: command.clone() }).collect()
}
