//! Moves state between a single server and the partitions of a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use eventlets_engine::{Lane, Layout, Question, Standing, shelf};
use eventlets_model::Millis;
use eventlets_store::{Changes, Frames, Log, Store, View};

use super::{Clock, Meta, Node, letter_id};
use crate::ledger::Ledger;
use crate::record::{Input, Outcome, Record, decode, encode, encoded};
use crate::{Carried, Deployment, Error, Files, Host, Id, Offsets, Output, Result, Version, keys};

const COMMIT_BYTES: usize = 32 << 20;

/// What belongs to a server as a whole, and which a cluster keeps outside its partitions.
#[derive(Default)]
pub struct Belongings {
    pub clock: Option<Clock>,
    pub now: Option<Millis>,
    pub given: Option<u64>,
    /// The last is in service.
    pub versions: Vec<(Version, Files)>,
    pub sinks: BTreeMap<String, (Id, bool)>,
    pub offsets: BTreeMap<String, Offsets>,
}

/// The partition that keeps the receipt for an idempotency key.
pub fn partition_of_receipt(key: &[u8], partitions: u16) -> u16 {
    (xxhash_rust::xxh3::xxh3_64(key) % u64::from(partitions)) as u16
}

impl<H: Host> Node<H> {
    pub fn belongings(&self) -> Result<Belongings> {
        let (papers, Meta { clock, given, sinks, offsets, .. }) = (self.papers(), &self.meta);
        let with_files = |version: Version| {
            Ok(keys::version(&papers, version.number)?.map(|deployment| (version, deployment.files())))
        };
        let versions = keys::versions(&papers)?
            .into_iter()
            .map(with_files)
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        Ok(Belongings {
            clock: *clock,
            now: self.now(),
            given: *given,
            versions,
            sinks: sinks.clone(),
            offsets: offsets.clone(),
        })
    }
}

/// The partition that [`rehouse`] fills.
pub struct Part<'a> {
    pub layout: &'a Layout,
    pub stages: &'a [u16],
    pub partition: u16,
    /// Dead letters get new ids, as of this position.
    pub epoch: u64,
}

/// Copies the checkpoints `sources` into an empty store: all of them, or what one partition needs.
/// The versions of `belongings` take the place of theirs.
pub fn rehouse(
    sources: &[View],
    belongings: Belongings,
    part: Option<Part<'_>>,
    target: &dyn Store,
) -> Result<()> {
    let Belongings { clock, now, given, versions, sinks, offsets } = belongings;
    let mut meta = Meta {
        clock,
        is_started: now.is_some(),
        now: now.unwrap_or(0),
        given,
        sinks,
        offsets,
        ..Meta::default()
    };
    let (mut changes, mut lineages, mut letters) = (Changes::default(), Vec::new(), 0);
    for view in sources {
        let known: Meta = Ledger::new(view.clone()).get(keys::META)?.unwrap_or_default();
        known
            .standings
            .iter()
            .for_each(|(name, standing)| meta.standings.entry(name.clone()).or_default().adopt(standing));
        meta.last_question = meta.last_question.max(known.last_question);
        lineages = keys::version(view, known.version)?.map_or(lineages, |deployment| deployment.lineages);
        for entry in view.scan(&[], &[u8::MAX]) {
            let (key, value) = entry?;
            let Some(key) = new_key(&key, &value, part.as_ref(), &mut letters)? else { continue };
            if let Some((eventlet, _, true)) = shelf::owner_of(&key) {
                let standing: &mut Standing = meta.standings.entry(eventlet.to_owned()).or_default();
                standing
                    .count(&value)
                    .map_err(|cause| Error::Other(format!("an instance of {eventlet}: {cause}")))?;
            }
            changes.put(&key, &value);
            if changes.len_bytes() > COMMIT_BYTES {
                changes.sort();
                target.commit(&std::mem::take(&mut changes))?;
            }
        }
    }
    if let Some(Part { layout, partition, .. }) = &part {
        let elsewhere =
            meta.standings.iter_mut().filter(|(name, _)| !layout.has_barrier_in(name, *partition));
        elsewhere.for_each(|(_, standing)| standing.shut_barrier());
    }
    let stages = part.map(|part| part.stages.to_vec()).unwrap_or_default();
    for (version, files) in versions {
        let deployment = Deployment { stages: stages.clone(), ..Deployment::of(&files, lineages.clone()) };
        changes.put(&keys::numbered(keys::DEPLOYMENTS, version.number), &encoded(&deployment));
        changes.put(&keys::numbered(keys::VERSIONS, version.number), &encoded(&version));
        meta.version = version.number;
    }
    changes.put(keys::META, &encoded(&meta));
    changes.sort();
    Ok(target.commit(&changes)?)
}

/// `None` for an entry that stays behind.
fn new_key(key: &[u8], value: &[u8], part: Option<&Part<'_>>, letters: &mut u32) -> Result<Option<Vec<u8>>> {
    if [keys::META[0], keys::MARKS, keys::VERSIONS, keys::DEPLOYMENTS].contains(&key[0]) {
        return Ok(None);
    }
    let Some(&Part { layout, partition, epoch, .. }) = part else {
        // A cluster's ids would lie ahead of the new log.
        *letters += u32::from(key[0] == keys::LETTERS);
        let id = Id { position: 0, index: *letters };
        return Ok(Some(if key[0] == keys::LETTERS { keys::letter(id) } else { key.to_vec() }));
    };
    let of_receipt = |start: usize| partition_of_receipt(&key[start..], layout.partitions());
    let home = match key[0] {
        keys::RECEIPTS => of_receipt(1),
        keys::RECEIPT_EXPIRIES => of_receipt(keys::receipt_expiry(0, &[]).len()),
        keys::QUESTIONS => {
            let Question { eventlet, key, .. } = decode(value, || "a call".to_owned())?;
            layout.partition_of(&eventlet, &key.text)
        }
        keys::LETTERS => {
            *letters += 1;
            let home = match decode::<crate::Letter>(value, || "a dead letter".to_owned())?.cause {
                crate::LetterCause::Hook(letter) => layout.partition_of(&letter.eventlet, &letter.key.text),
                _ => 0,
            };
            return Ok((home == partition)
                .then(|| keys::letter(letter_id(epoch, Lane { stage: 0, partition }, *letters))));
        }
        _ => shelf::owner_of(key).map_or(0, |(eventlet, key, _)| layout.partition_of(eventlet, key)),
    };
    Ok((home == partition).then(|| key.to_vec()))
}

/// Makes the events of a record, given the new id of the first.
pub type Carry<'a> = &'a mut dyn FnMut(Id) -> Result<Carried>;

/// Hands `put` each retained record that has events. Returns what gives the new cursor for an old one, or `None` at the end.
pub fn carry_history(
    log: &Arc<Log>,
    put: &mut dyn FnMut(Carry<'_>) -> Result<()>,
) -> Result<impl Fn(Id) -> Option<Id> + use<>> {
    fn moved(firsts: &[(u64, Id)], old: Id) -> Option<Id> {
        let (position, first) =
            firsts.get(firsts.partition_point(|(position, _)| *position < old.position))?;
        Some(first.plus(if *position == old.position { old.index } else { 0 }))
    }
    let (mut reader, mut firsts) = (log.read(log.start())?, Vec::new());
    while let Some((position, bytes)) = reader.next()? {
        let record = Record::read(position, bytes)?;
        if record.input.event_count() + record.outcome.output_count > 0 {
            put(&mut |first| {
                firsts.pop_if(|(known, _)| *known == position);
                firsts.push((position, first));
                // A cause that retention has dropped has no new id.
                Carried::of(&record, position, &|old| {
                    moved(&firsts, old).filter(|_| old.position >= firsts[0].0).unwrap_or_default()
                })
            })?;
        }
    }
    Ok(move |old| moved(&firsts, old))
}

/// Adds a record to a new log that only holds a published event, for a sink that has yet to get it.
pub fn carry_output(output: &Output<'_>, frames: &mut Frames) {
    let outcome = Outcome { output_count: 1, outputs: encoded(output), ..Outcome::default() };
    frames.push(|out| {
        encode(
            &Record { wall: output.time, from: output.time, turn: None, input: Input::Carried, outcome },
            out,
        )
    });
}
