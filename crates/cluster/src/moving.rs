//! Moves a single server's data into a new cluster, and a cluster's state out into a backup.

use std::cell::RefCell;
use std::io::Write;
use std::sync::Arc;

use eventlets_engine::{App, Layout};
use eventlets_node::{
    Belongings, Carried, Clock, Id, Node, Part, Past, Version, carry_history, carry_output, encode, rehouse,
};
use eventlets_store::{Changes, FIRST_POSITION, Folder, Frames, Opened, Options, Retention, Store};

use crate::blobs::{Blob, Wait, upload};
use crate::directory::{Directory, Mark};
use crate::entry::{Checkpoint, Closing, Entry, Header, Release};
use crate::nats::Appended;
use crate::repository::{Outline, build_of, get_files, put_files, reference_to};
use crate::session::{Common, Head, Snapshots};
use crate::{Cluster, DEFAULT_PARTITIONS, Error, Result, blocking, fault, wall_time};

const SUBJECT: &str = "carried";
const COMMIT_BYTES: usize = 32 << 20;

/// What a single server left in this node's data folder. It is only read.
#[derive(Clone)]
pub(crate) struct Heritage(Arc<Folder>);

impl Heritage {
    pub async fn find(common: &Common) -> Result<Option<Self>> {
        let path = common.config.data.clone();
        blocking(move || {
            Ok(Folder::exists(&path)
                .then(|| Folder::open(&path, Options::default()))
                .transpose()?
                .map(|opened| Self(opened.folder)))
        })
        .await
    }

    pub fn id(&self) -> u64 {
        self.0.id()
    }

    pub fn check_moved(&self, directory: &Directory) -> Result<()> {
        if (directory.id, directory.origin) == (self.id(), Some(self.0.log().end())) {
            return Ok(());
        }
        Err(Error::Refused(
            "the data folder holds a single server's data, which only a new cluster can take, and this one exists; \
             choose an empty --data to join it, or another --cluster-name to move the data into"
                .to_owned(),
        ))
    }

    /// `after` is the sequence of the cluster's head. If this is broken off, the next start does it anew.
    pub async fn move_in(&self, common: &Arc<Common>, after: u64) -> Result<()> {
        let (heritage, common) = (self.clone(), common.clone());
        blocking(move || {
            let (runtime, config, snapshots) = (&common.runtime, &common.config, Snapshots(&common.state));
            let past = Past { settings: config.settings.clone(), watch: Arc::default(), from: None, to: None, is_cancelled: &|| false };
            let start = heritage.0.past(u64::MAX)?;
            let mut node = past.open(start.store.clone(), start.position, None, |_| {})?;
            node.recover(heritage.0.log(), config.accepts_other_binary)?;
            if node.has_unfinished_input() || !node.engine().is_at_rest() {
                return Err(Error::Refused("the single server was killed in the middle of its work; start it once without --cluster, and stop it with SIGTERM".to_owned()));
            }
            node.checkpoint()?;
            let Some(after) = runtime.block_on(snapshots.replace(after, &Head::Importing(heritage.id()))) else { return Ok(()) };
            tracing::info!("moving the data folder into the cluster");
            let directory = heritage.carry(&common, &node, &*start.store)?;
            if runtime.block_on(snapshots.store(after, &directory)) {
                tracing::info!("the data has been moved; all but `cluster` in the data folder can be deleted");
            }
            Ok(())
        })
        .await
    }

    fn carry(
        &self,
        common: &Common,
        node: &Node<impl eventlets_node::Host>,
        state: &dyn Store,
    ) -> Result<Directory> {
        let (runtime, belongings, app) = (&common.runtime, node.belongings()?, node.engine().app());
        let start = runtime.block_on(async {
            common.log.purge(">", None).await;
            *common.log.sequences().await.end()
        });
        let writer =
            RefCell::new(HistoryWriter { common, last: (start, 0), body: Vec::new(), events: 0, bytes: 0 });
        let moved = carry_history(self.0.log(), &mut |carried| Ok(writer.borrow_mut().put(carried)?))?;
        let head = writer.into_inner().finish()?;

        let (kind, partitions) = (
            belongings.clock.unwrap_or(Clock::Arrival),
            common.config.partitions.unwrap_or(DEFAULT_PARTITIONS),
        );
        let (stages, mut releases) = (Layout::stages_of(app), Vec::new());
        for (version, files) in &belongings.versions {
            releases
                .push((head.position, runtime.block_on(release_of(common, version, files, app, &stages))));
        }
        if let (Some((_, release)), Some((version, files))) =
            (releases.last_mut(), belongings.versions.last())
        {
            release.sinks = common
                .host
                .serve(version.number, files.clone(), app.clone(), kind)
                .map_err(Error::Refused)?
                .sinks();
        }
        let layout = Layout::new(app.clone(), partitions, stages.clone());
        let checkpoint = |partition: u16| {
            let versions = belongings
                .versions
                .last()
                .zip(releases.last())
                .map(|((version, _), (_, release))| (version.clone(), reference_to(&release.files)));
            let own = Belongings {
                clock: Some(kind),
                now: belongings.now,
                versions: Vec::from_iter(versions),
                ..Belongings::default()
            };
            let store = common.cache.store()?;
            rehouse(
                &[state.view()],
                own,
                Some(Part { layout: &layout, stages: &stages, partition, epoch: head.position }),
                &store,
            )?;
            let chain = vec![upload(&common.state, runtime, (partition, head.position), |out| {
                store.view().export(out)
            })?];
            Ok(Checkpoint { epoch: head.position, clock: belongings.now, position: FIRST_POSITION, chain })
        };
        let mut directory =
            Directory::new(self.id(), kind, head, (0..partitions).map(checkpoint).collect::<Result<_>>()?);
        let cursor = |old: Id| moved(old).unwrap_or(Id::first_at(head.position + 1));
        directory.sinks = belongings
            .sinks
            .into_iter()
            .map(|(name, (old, is_failing))| (name, (cursor(old), is_failing)))
            .collect();
        (directory.origin, directory.history_start) = (Some(self.0.log().end()), start + 1);
        (directory.releases, directory.given, directory.offsets) =
            (releases, belongings.given, belongings.offsets);
        Ok(directory)
    }
}

/// `app` and `stages` count only for the version in service.
async fn release_of(
    common: &Common,
    version: &Version,
    files: &eventlets_node::Files,
    app: &App,
    stages: &[u16],
) -> Release {
    let outline = Blob::put(
        &common.state,
        "app",
        0,
        &Outline {
            eventlets: version.eventlets.clone(),
            fingerprints: version.fingerprints.clone(),
            stages: stages.to_vec(),
        },
    )
    .await;
    let files = put_files(&common.state, 0, files).await;
    Release {
        number: version.number,
        wall: version.wall,
        files,
        outline,
        build: build_of(app),
        migrates: true,
        sinks: Vec::new(),
        given: None,
    }
}

/// Writes a single server's history into a log that nothing else writes to yet.
struct HistoryWriter<'a> {
    common: &'a Common,
    /// The last position in the log, and that on the subject.
    last: (u64, u64),
    body: Vec<u8>,
    events: u32,
    bytes: u64,
}

impl HistoryWriter<'_> {
    /// `make` is told the id of the record's first event, and is called again if the record turns out not to fit.
    fn put(&mut self, make: &mut dyn FnMut(Id) -> eventlets_node::Result<Carried>) -> Result<()> {
        let room = self.common.nats.max_payload() / 2;
        let mut entries_at = |first: Id| {
            let (Carried { received, published }, mut bytes) = (make(first)?, Vec::new());
            let count =
                received.as_ref().map_or(0, |received| received.parcel.count()) + published.parcel.count();
            received
                .map(Entry::Events)
                .into_iter()
                .chain([Entry::Carried(published)])
                .for_each(|entry| encode(&entry, &mut bytes));
            Ok::<_, Error>((bytes, count))
        };
        let (mut bytes, mut count) = entries_at(Id { position: self.last.0 + 1, index: self.events })?;
        let mut parts = 0;
        if self.body.len() + bytes.len() > room {
            self.flush(0)?;
            parts = bytes.len() / room;
            (bytes, count) = entries_at(Id::first_at(self.last.0 + 1 + parts as u64))?;
        }
        self.body.extend(bytes);
        self.events += count;
        if parts > 0 { self.flush(parts) } else { Ok(()) }
    }

    fn flush(&mut self, parts: usize) -> Result<()> {
        let (body, first) = (std::mem::take(&mut self.body), self.last.0 + 1);
        for (index, piece) in body.chunks(body.len().div_ceil(parts + 1).max(1)).enumerate() {
            let is_part = index < parts;
            let header = Header {
                is_part,
                parts: if is_part { Vec::new() } else { (first..=self.last.0).collect() },
                ..Header::whole(0, self.last.0)
            };
            let (log, payload) = (&self.common.log, header.before(piece));
            let position = self.common.runtime.block_on(async {
                match log.append(SUBJECT, Some(self.last.1), payload.clone()).await {
                    Appended::At(position) => Some(position),
                    Appended::Unexpected => log
                        .last(SUBJECT)
                        .await
                        .filter(|stored| stored.payload == payload)
                        .map(|stored| stored.sequence),
                }
            });
            let position = position
                .filter(|&position| position == self.last.0 + 1)
                .ok_or_else(|| fault("another node writes to the log during the move; start again"))?;
            (self.last, self.bytes) = ((position, position), self.bytes + piece.len() as u64);
        }
        self.events = 0;
        Ok(())
    }

    fn finish(mut self) -> Result<Mark> {
        self.flush(0).map(|()| Mark { position: self.last.0, time: wall_time(), bytes: self.bytes })
    }
}

impl Cluster {
    /// Writes the archive of a single server that has the cluster's state, versions, and the events that sinks have yet to get.
    /// It blocks, and holds input back until the partitions have been told to store their state.
    pub fn backup(&self, out: &mut dyn Write) -> Result<()> {
        let session = self.session();
        let (directory, anchor) = session.wait(async {
            loop {
                let proposal = session.propose().await?;
                proposal.come_to_rest().await?;
                let marker = session.write(&[Entry::Close(Closing::Checkpoint { is_anchor: false })]).await?;
                let directory = session.directory.read().clone();
                drop(proposal);
                let is_overtaken = |it: &Directory| it.marker.0.mark.position != marker;
                if let Some(anchor) = session
                    .until(|it| {
                        (is_overtaken(it) || it.is_stored()).then(|| (!is_overtaken(it)).then(|| it.latest()))
                    })
                    .await
                {
                    return Ok((directory, anchor));
                }
            }
        })?;
        let mut belongings = Belongings {
            given: directory.given,
            offsets: directory.offsets.clone(),
            ..Belongings::default()
        };
        for release in self.releases().iter().filter(|release| release.number <= directory.version()) {
            belongings.versions.push(session.wait(async {
                Ok((self.describe(release).await?, get_files(&self.common.state, &release.files).await?))
            })?);
        }
        let place = tempfile::tempdir_in(self.common.cache.scratch_path()?).map_err(fault)?;
        let Opened { folder, mut writer, .. } = Folder::open(place.path(), Options::default())?;

        let (mut frames, mut cursors) = (Frames::at(FIRST_POSITION), directory.sinks.clone());
        let first = cursors
            .values()
            .map(|(cursor, _)| cursor.position)
            .min()
            .unwrap_or(u64::MAX)
            .max(directory.history_start);
        session.scan((first - 1).min(anchor.mark.position), anchor.mark.position + 1, |message| {
            for (first, _, published) in message.published() {
                for index in 0..published.parcel.count() {
                    let reached = cursors.extract_if(.., |_, (cursor, _)| *cursor <= first.plus(index));
                    belongings.sinks.extend(
                        reached
                            .map(|(name, (_, is_failing))| (name, (Id::first_at(frames.end()), is_failing))),
                    );
                    Some(published.post(index)?)
                        .filter(|post| post.is_output)
                        .inspect(|post| carry_output(&post.output, &mut frames));
                }
            }
            writer.commit(std::slice::from_mut(&mut frames))?;
            frames.reset(frames.end());
            Ok(true)
        })?;
        belongings.sinks.extend(
            cursors
                .into_iter()
                .map(|(name, (_, is_failing))| (name, (Id::first_at(frames.end()), is_failing))),
        );

        let (state, mut changes) = (session.join_states(&anchor, belongings)?.view(), Changes::default());
        for entry in state.scan(&[], &[u8::MAX]) {
            entry.map(|(key, value)| changes.put(&key, &value))?;
            if changes.len_bytes() > COMMIT_BYTES {
                folder.checkpoint(FIRST_POSITION, 0, &std::mem::take(&mut changes))?;
            }
        }
        folder.checkpoint(FIRST_POSITION, 0, &changes)?;
        // History starts with that state.
        folder.retain(wall_time(), Retention { age_ms: 0, bytes: 0 }, u64::MAX)?;
        Ok(folder.backup(out)?)
    }
}
