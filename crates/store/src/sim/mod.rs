//! A machine in memory that crashes on demand, for seeded simulations.
//!
//! It runs the real [`Folder`] and log over a simulated disk. Only the stores are stand-ins, whose
//! commits are atomic and durable by construction.

mod boot;
mod files;

use std::io;
use std::sync::Arc;

use boot::Boot;
use fastrand::Rng;
use files::Files;
use parking_lot::Mutex;

use crate::{Error, Folder, MemoryStore, Opened, Options, Result};

/// Clones are the same machine.
#[derive(Clone)]
pub struct Machine {
    hardware: Arc<Mutex<Hardware>>,
    state: Arc<MemoryStore>,
    base: Arc<MemoryStore>,
}

struct Hardware {
    files: Files,
    rng: Rng,
    /// Counts restarts. What an earlier process still holds no longer works.
    life: u64,
    is_locked: bool,
    is_full: bool,
    has_failed: bool,
    writes_left: Option<u64>,
    writes: u64,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        let hardware = Hardware {
            files: Files::default(),
            rng: Rng::with_seed(seed),
            life: 0,
            is_locked: false,
            is_full: false,
            has_failed: false,
            writes_left: None,
            writes: 0,
        };
        Self { hardware: Arc::new(Mutex::new(hardware)), state: Arc::default(), base: Arc::default() }
    }

    pub fn open(&self, options: Options) -> Result<Opened> {
        let mut hardware = self.hardware.lock();
        if std::mem::replace(&mut hardware.is_locked, true) {
            return Err(Error::locked(boot::FOLDER));
        }
        let boot = Boot::new(self.clone(), hardware.life);
        drop(hardware);
        Folder::open_on(Arc::new(boot), options)
    }

    /// That many more mutating operations succeed. The next is torn, and all after it fail.
    pub fn fail_after(&self, writes: u64) {
        self.hardware.lock().writes_left = Some(writes);
    }

    pub fn has_failed(&self) -> bool {
        self.hardware.lock().has_failed
    }

    /// The mutating operations so far.
    pub fn writes(&self) -> u64 {
        self.hardware.lock().writes
    }

    /// While the disk is full, appends are cut short and stores take no commits. The rest works.
    pub fn set_full(&self, is_full: bool) {
        self.hardware.lock().is_full = is_full;
    }

    /// Like [`Machine::restart`], but unsynced data and names are lost, kept, or kept in part.
    pub fn power_cycle(&self) {
        let hardware = &mut *self.hardware.lock();
        hardware.end_process();
        hardware.files.lose_power(&mut hardware.rng);
    }

    /// Like `kill -9`: unsynced data stays, still unsynced. Clears the lock and any failure, pending or not.
    pub fn restart(&self) {
        self.hardware.lock().end_process();
    }
}

impl Hardware {
    fn end_process(&mut self) {
        self.life += 1;
        self.is_locked = false;
        self.has_failed = false;
        self.writes_left = None;
    }

    fn check_alive(&self, life: u64) -> io::Result<()> {
        if self.has_failed || life != self.life { Err(crash()) } else { Ok(()) }
    }

    /// Counts a mutating operation, and returns whether it is the one to tear.
    fn begin_write(&mut self, life: u64) -> io::Result<bool> {
        self.check_alive(life)?;
        self.writes += 1;
        self.has_failed = self.writes_left == Some(0);
        self.writes_left = self.writes_left.and_then(|left| left.checked_sub(1));
        Ok(self.has_failed)
    }

    /// An operation that cannot happen in part. If torn, it fails whether it happened or not.
    fn atomically(&mut self, life: u64, apply: impl FnOnce(&mut Files)) -> io::Result<()> {
        let is_torn = self.begin_write(life)?;
        if !is_torn || self.rng.bool() {
            apply(&mut self.files);
        }
        self.check_alive(life)
    }
}

fn crash() -> io::Error {
    io::Error::other("the simulated machine has crashed")
}
