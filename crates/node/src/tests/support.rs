//! What all the tests need to drive a node.

use std::collections::VecDeque;
use std::sync::Arc;

use eventlets_engine::{Config, Progress, Question};
use eventlets_model::{Block, KeyBuf, Millis, Typing, Value, json};
use eventlets_store::{Changes, Frames, Opened, Position, View};

use crate::{Builder, Files, Host, Node, Notice, Result, Settings};

pub const SINK: &str = "sink";

/// Holds what a node hands over, until the test lets it reach the disk.
pub struct Backlog {
    pub frames: Vec<Frames>,
    pub checkpoints: VecDeque<(Position, Millis, Arc<Changes>)>,
    pub asked: Vec<Question>,
    view: View,
}

impl Host for Backlog {
    fn checkpoint(&mut self, frames: Frames, wall: Millis, changes: Changes) -> Result<View> {
        let changes = Arc::new(changes);
        self.checkpoints.push_back((frames.end(), wall, changes.clone()));
        self.frames.push(frames);
        self.view = self.view.with(changes);
        Ok(self.view.clone())
    }

    fn notice(&mut self, notice: Notice<'_>) {
        if let Notice::Asked(question) = notice {
            self.asked.push(question.clone());
        }
    }
}

impl Node<Backlog> {
    pub fn start_at(settings: &Settings, view: View, position: Position) -> Result<Self> {
        let (frames, checkpoints, asked) = Default::default();
        let backlog = Backlog { frames, checkpoints, asked, view: view.clone() };
        Self::open(backlog, settings.clone(), Arc::default(), view, position)
    }

    pub fn cut_frames(&mut self) {
        let frames = self.take_frames();
        self.host.frames.extend((!frames.is_empty()).then_some(frames));
    }

    /// Stores the oldest checkpoint, if the log has reached it.
    pub fn finish_checkpoint(&mut self, Opened { folder, .. }: &Opened) -> Result<()> {
        let is_logged = |(position, ..): &mut (Position, _, _)| *position <= folder.log().end();
        if let Some((position, wall, changes)) = self.host.checkpoints.pop_front_if(is_logged) {
            folder.checkpoint(position, wall, &changes)?;
            let unfinished = self.host.checkpoints.iter();
            self.host.view = unfinished.fold(folder.state(), |view, (.., later)| view.with(later.clone()));
            self.refresh(self.host.view.clone());
        }
        Ok(())
    }

    /// In the order of their ids.
    pub fn open_questions(&self) -> Vec<Question> {
        let of = |(target, name): (_, String)| self.questions(target, &name, 0, usize::MAX).unwrap();
        let mut questions: Vec<_> = self.questioned().unwrap().into_iter().flat_map(of).collect();
        questions.sort_by_key(|question| question.id);
        questions
    }

    /// The error is a refusal.
    pub fn vet_and_deploy(
        &mut self,
        builder: &Builder,
        files: &Files,
        migrates: bool,
    ) -> std::result::Result<(), String> {
        let mut vetting = self.vet(builder(files)?, migrates).unwrap()?;
        while vetting.step().unwrap()? == Progress::More {}
        self.deploy(vetting, files, vec![SINK.to_owned()], None).unwrap();
        Ok(())
    }
}

/// Nothing is checkpointed or evicted unasked.
pub fn roomy_settings(builder: Builder) -> Settings {
    Settings {
        builder,
        config: Config::default(),
        max_jump: 60_000,
        memory_bytes: usize::MAX / 2,
        checkpoint_bytes: u64::MAX,
        checkpoint_ms: Millis::MAX,
    }
}

/// Each event's time is its `at`.
pub fn block_of(events: &[impl AsRef<str>]) -> Block {
    let mut block = Block::default();
    for event in events {
        json::decode(event.as_ref(), &Typing::default(), &mut block).unwrap();
        let time =
            if let Some(Value::Int(time)) = block.last().unwrap().get("at") { Some(time) } else { None };
        block.stamp_last(time, Default::default());
    }
    block
}

pub fn key_of(text: &str) -> KeyBuf {
    KeyBuf::single(Value::Text(text)).unwrap()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}
