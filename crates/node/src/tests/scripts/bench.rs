//! A server of one script, which syncs each input at once.

use std::sync::Arc;

use eventlets_engine::{App, Command, Portrait, Remotes, Status};
use eventlets_epl::{Compiler, Purpose};
use eventlets_js::Budget;
use eventlets_store::sim::Machine;
use eventlets_store::{FIRST_POSITION, Opened, Options};

use crate::record::Record;
use crate::tests::support::{Backlog, block_of, key_of, roomy_settings, text};
use crate::{Builder, Clock, Files, Id, LetterCause, Node, Past, Prepared, Recovery, letters};

const FILE: &str = "Subject.js";
const QUERY: &str = "query.epl";
pub const NAME: &str = "Subject";
const KEY: &str = "1";

struct InMemory<'a>(&'a Files);

impl eventlets_js::Files for InMemory<'_> {
    fn read(&self, name: &str, _: usize, _: bool) -> Result<Vec<u8>, String> {
        self.0.get(name).cloned().ok_or_else(|| "there is no such file".to_owned())
    }

    fn path_of(&self, name: &str) -> String {
        name.to_owned()
    }
}

fn builder() -> Builder {
    Arc::new(|files| {
        let budget = Budget { time_ms: 1000, memory_bytes: 64 << 20 };
        let (tables, databases) = Default::default();
        let mut compiler = Compiler::new(&tables, &databases);
        let prototypes = match files.get(QUERY) {
            Some(epl) => {
                compiler.add(QUERY, NAME, text(epl), Purpose::LastRows);
                compiler.statements()
            }
            None => {
                let mut prototype = eventlets_js::load(&InMemory(files), FILE, budget, &Arc::default())
                    .unwrap()
                    .prototype
                    .unwrap();
                // A barrier's statement stands in for the generated parts of policies and processes.
                let as_part = |barrier| eventlets_engine::Prototype { part_of: Some(NAME.into()), ..barrier };
                compiler.attach(&mut prototype).map(as_part).into_iter().chain([prototype]).collect()
            }
        };
        assert_eq!(compiler.errors, []);
        let remotes =
            Remotes { services: ["echo".into()].into(), tables: ["rows".into()].into(), has_registry: false };
        let app = App::new(prototypes, Default::default()).unwrap();
        Ok(Arc::new(app.with_remotes(remotes)))
    })
}

fn files(members: &str) -> Files {
    [(FILE.to_owned(), format!("export default class {NAME} {{ static key = 'id'; {members} }}").into())]
        .into()
}

/// How the instance is put out of memory after each input.
#[derive(Clone, Copy, Debug)]
pub enum Upset {
    Never,
    RecoveryFromLog,
    RecoveryFromCheckpoint,
    /// It stays in memory, but has been saved.
    Checkpoint,
}

pub struct Bench {
    machine: Machine,
    opened: Opened,
    pub node: Node<Backlog>,
    upset: Upset,
}

/// What a test expects must hold however the server is upset.
pub fn with_each_upset(members: &str, test: impl Fn(&mut Bench)) {
    for upset in [Upset::Never, Upset::RecoveryFromLog, Upset::RecoveryFromCheckpoint, Upset::Checkpoint] {
        eprintln!("{upset:?}");
        test(&mut Bench::new(members, upset));
    }
}

impl Bench {
    /// `members` is the body of the class.
    pub fn new(members: &str, upset: Upset) -> Self {
        let mut bench = Self::open(Machine::new(0), upset);
        bench.node.begin(Clock::Arrival).unwrap();
        bench.deploy(members).unwrap();
        bench
    }

    /// On event time.
    pub fn of_statements(epl: &str, upset: Upset) -> Self {
        let mut bench = Self::open(Machine::new(0), upset);
        bench.node.begin(Clock::Event).unwrap();
        bench.node.vet_and_deploy(&builder(), &[(QUERY.to_owned(), epl.into())].into(), true).unwrap();
        bench.settle();
        bench
    }

    fn open(machine: Machine, upset: Upset) -> Self {
        let opened = machine.open(Options::default()).unwrap();
        let mut node =
            Node::start_at(&roomy_settings(builder()), opened.folder.state(), opened.checkpoint).unwrap();
        assert_eq!(node.recover(opened.folder.log(), false).unwrap().diverged, None);
        Self { machine, opened, node, upset }
    }

    pub fn settle(&mut self) {
        while self.node.is_busy() {
            self.node.proceed(&mut || false).unwrap();
        }
        if matches!(self.upset, Upset::RecoveryFromCheckpoint | Upset::Checkpoint) {
            self.node.checkpoint().unwrap();
        }
        self.node.cut_frames();
        self.opened.writer.commit(&mut std::mem::take(&mut self.node.host.frames)).unwrap();
        while !self.node.host.checkpoints.is_empty() {
            self.node.finish_checkpoint(&self.opened).unwrap();
        }
        if matches!(self.upset, Upset::RecoveryFromLog | Upset::RecoveryFromCheckpoint) {
            self.machine.power_cycle();
            *self = Self::open(self.machine.clone(), self.upset);
        }
    }

    /// Runs the whole log in another node, as a trace does.
    pub fn recover_twin(&self) -> Recovery {
        let past = self.opened.folder.past(0).unwrap();
        let mut twin = Node::start_at(&roomy_settings(builder()), past.store.view(), past.position).unwrap();
        twin.recover(self.opened.folder.log(), false).unwrap()
    }

    pub fn deploy(&mut self, members: &str) -> Result<(), String> {
        self.node.vet_and_deploy(&builder(), &files(members), true).map(|()| self.settle())
    }

    /// The checkpoints on the way reach the disk, but not the deployment's own record.
    pub fn crash_while_deploying(&mut self, members: &str) {
        self.node.vet_and_deploy(&builder(), &files(members), true).unwrap();
        self.opened.writer.commit(&mut std::mem::take(&mut self.node.host.frames)).unwrap();
        while !self.node.host.checkpoints.is_empty() {
            self.node.finish_checkpoint(&self.opened).unwrap();
        }
        self.machine.power_cycle();
        *self = Self::open(self.machine.clone(), self.upset);
    }

    pub fn roll_back_to(&mut self, members: &str) -> Result<(), String> {
        self.node.vet_and_deploy(&builder(), &files(members), false).map(|()| self.settle())
    }

    /// One batch, with an event for each `n`.
    pub fn send(&mut self, numbers: &[i64]) {
        let events: Vec<_> = numbers.iter().map(|n| format!(r#"{{"id":{KEY},"n":{n}}}"#)).collect();
        self.send_events(&events);
    }

    pub fn send_events(&mut self, events: &[String]) {
        self.send_block(block_of(events));
    }

    pub fn send_timed(&mut self, event: &serde_json::Value) {
        let mut block = block_of(&[event.to_string()]);
        block.stamp_last(event["time"].as_i64(), Default::default());
        self.node.set_wall(event["time"].as_i64().unwrap());
        self.send_block(block);
    }

    fn send_block(&mut self, block: eventlets_model::Block) {
        let prepared = Prepared::new(self.node.engine().app(), block);
        self.node.take_events(prepared, &mut || false).unwrap();
        self.settle();
    }

    pub fn command(&mut self, command: Command) {
        self.node.command(NAME, key_of(KEY), command).unwrap().unwrap();
        self.settle();
    }

    pub fn requests(&self) -> Vec<String> {
        self.node.open_questions().into_iter().map(|question| question.ask.request).collect()
    }

    pub fn reply(&mut self, request: &str, answer: Result<&str, &str>) {
        let asked = self.node.open_questions().into_iter().find(|question| question.ask.request == request);
        self.node.reply(asked.unwrap(), answer.map(String::from).map_err(String::from)).unwrap();
        self.settle();
    }

    fn portray<T>(&mut self, look: impl FnOnce(&App, Portrait<'_>) -> T) -> Option<T> {
        let (record, app) = (self.node.peek(NAME, key_of(KEY)).unwrap()?, self.node.engine().app());
        Some(look(app, Portrait::read(&app.prototypes()[0], KEY, &record).unwrap()))
    }

    pub fn status(&mut self) -> Option<Status> {
        self.portray(|_, portrait| portrait.status)
    }

    pub fn state(&mut self) -> String {
        let mut json = Vec::new();
        self.portray(|app, portrait| app.prototypes()[0].program.show(portrait.state, &mut json).unwrap());
        text(&json)
    }

    /// The attribute `v` of each event so far.
    pub fn published(&self) -> Vec<String> {
        self.rows().iter().map(|row| row["v"].to_string()).collect()
    }

    pub fn rows(&self) -> Vec<serde_json::Value> {
        let (mut reader, mut rows) = (self.opened.folder.log().read(FIRST_POSITION).unwrap(), Vec::new());
        while let Some((position, bytes)) = reader.next().unwrap() {
            for output in Record::read(position, bytes).unwrap().outcome.outputs() {
                rows.push(serde_json::from_slice(output.line).unwrap());
            }
        }
        rows
    }

    pub fn errors(&self) -> Vec<String> {
        let error = |cause| match cause {
            LetterCause::Hook(letter) => letter.error.message,
            other => panic!("{other:?}"),
        };
        letters(&self.node.papers(), Id::default()).map(|letter| error(letter.unwrap().1.cause)).collect()
    }

    /// How many events are the same, removed and added.
    pub fn replay(&self, members: &str) -> [u64; 3] {
        let (folder, settings) = (&self.opened.folder, roomy_settings(builder()));
        let past = Past { settings, watch: Arc::default(), from: None, to: None, is_cancelled: &|| false };
        let comparison = past.replay(folder, builder()(&files(members)).unwrap(), 0).unwrap().unwrap();
        [comparison.same, comparison.removed, comparison.added]
    }
}
