//! Crashes at every write, on the simulated machine.

use eventlets_store::sim::Machine;
use eventlets_store::*;
use fastrand::Rng;

use crate::support::*;

/// What the application knows: all that it tried to log, and what it was promised.
#[derive(Default)]
struct Witness {
    log: Vec<Record>,
    durable_end: Position,
    checkpoint: Position,
    wall_ms: i64,
}

impl Witness {
    fn run(&mut self, machine: &Machine, rng: &mut Rng, steps: usize) -> Result<()> {
        let mut opened = machine.open(SMALL)?;
        let folder = opened.folder.clone();
        assert!(folder.log().end() >= self.durable_end && opened.checkpoint >= self.checkpoint);
        assert_consistent(&opened, &self.log);
        (self.durable_end, self.checkpoint) = (folder.log().end(), opened.checkpoint);
        self.log.retain(|record| record.0 < self.durable_end);
        for _ in 0..steps {
            self.wall_ms += 1;
            match rng.u8(0..7) {
                0..4 => self.commit(&mut opened.writer, rng)?,
                4..6 => self.checkpoint(&folder, rng)?,
                _ => {
                    folder.retain(self.wall_ms, Retention { age_ms: rng.i64(0..9), bytes: 2000 }, u64::MAX)?
                }
            }
        }
        Ok(())
    }

    fn commit(&mut self, writer: &mut LogWriter, rng: &mut Rng) -> Result<()> {
        let (mut group, mut end) = (Vec::new(), self.durable_end);
        for _ in 0..rng.u8(1..3) {
            let mut frames = Frames::at(end);
            for _ in 0..rng.u8(0..4) {
                let payload: Vec<_> = (0..rng.u8(0..90)).map(|_| rng.u8(..)).collect();
                self.log.push((frames.push(|out| out.extend_from_slice(&payload)), payload));
            }
            end = frames.end();
            group.push(frames);
        }
        writer.commit(&mut group).map(|()| self.durable_end = end)
    }

    fn checkpoint(&mut self, folder: &Folder, rng: &mut Rng) -> Result<()> {
        let new = &self.log[self.log.partition_point(|record| record.0 < self.checkpoint)..];
        let (covered, rest) = new.split_at(rng.usize(..=new.len()));
        let position = rest.first().map_or(self.durable_end, |record| record.0);
        folder.checkpoint(position, self.wall_ms, &changes_of(covered)).map(|()| self.checkpoint = position)
    }

    #[track_caller]
    fn run_until_crash(&mut self, machine: &Machine, rng: &mut Rng, writes: u64) {
        machine.fail_after(writes);
        if let Err(error) = self.run(machine, rng, 30) {
            assert!(machine.has_failed() && error.kind == ErrorKind::Io, "{error}");
        }
    }
}

#[test]
fn a_crash_at_any_write_keeps_all_that_was_promised() {
    for seed in 0..6 {
        let undisturbed = Machine::new(seed);
        Witness::default().run(&undisturbed, &mut Rng::with_seed(seed), 30).unwrap();
        for writes in 0..undisturbed.writes() {
            for crash in [Machine::power_cycle, Machine::restart] {
                let machine = Machine::new(seed << 16 | writes);
                let (mut witness, mut rng) = (Witness::default(), Rng::with_seed(seed));
                witness.run_until_crash(&machine, &mut rng, writes);
                for _ in 0..2 {
                    crash(&machine);
                    witness.run(&machine, &mut rng, 3).unwrap();
                    machine.power_cycle();
                }
            }
        }
    }
}

#[test]
fn crashes_follow_each_other_also_during_recovery() {
    for seed in 0..400 {
        let (machine, mut witness, mut rng) = (Machine::new(seed), Witness::default(), Rng::with_seed(seed));
        for _ in 0..10 {
            let writes = if rng.bool() { rng.u64(0..14) } else { rng.u64(0..80) };
            witness.run_until_crash(&machine, &mut rng, writes);
            if rng.bool() { machine.power_cycle() } else { machine.restart() }
        }
        witness.run(&machine, &mut rng, 0).unwrap();
    }
}

#[test]
fn a_full_disk_refuses_writes_and_destroys_nothing() {
    for seed in 0..20 {
        let machine = Machine::new(seed);
        let mut opened = machine.open(SMALL).unwrap();
        let log = live(&mut opened, 0..seed as i64);
        let end = opened.folder.log().end();
        machine.set_full(true);
        let message = refusal(append(&mut opened, &[b"a", b"b", b"c"]), ErrorKind::Full);
        assert!(message.contains(".log") && message.contains("free some space"), "{message}");
        refusal(opened.folder.checkpoint(end, 0, &Changes::default()), ErrorKind::Full);
        machine.set_full(false);
        refusal(append(&mut opened, &[b"later"]), ErrorKind::Full);
        assert_eq!(records(opened.folder.log(), FIRST_POSITION).unwrap(), log);

        machine.power_cycle();
        let opened = machine.open(SMALL).unwrap();
        assert_eq!((opened.folder.log().end(), opened.repairs.len()), (end, 0));
        assert_consistent(&opened, &log);
    }
}

#[test]
fn a_dead_process_can_write_no_more() {
    let machine = Machine::new(0);
    let mut dead = machine.open(SMALL).unwrap();
    refusal(machine.open(SMALL), ErrorKind::Locked);
    machine.restart();
    let alive = machine.open(SMALL).unwrap();
    refusal(append(&mut dead, &[b"late"]), ErrorKind::Io);
    drop(dead);
    refusal(machine.open(SMALL), ErrorKind::Locked);
    drop(alive);
    machine.open(SMALL).unwrap();
}
