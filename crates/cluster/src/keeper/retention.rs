//! Stores the directory, and deletes from JetStream what nothing needs any more.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use eventlets_store::Retention;
use tokio::time::{Instant, sleep};

use crate::Result;
use crate::blobs::Blob;
use crate::directory::Directory;
use crate::entry::Entry;
use crate::session::{Head, Session, Snapshots};

/// History goes in about so many steps, each of which keeps the checkpoints of all partitions.
const ANCHORS: u64 = 4;
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A blob stays so long after its last use, for those who have begun to read it.
const GRACE: Duration = Duration::from_secs(120);

pub(super) fn wants_anchor(directory: &Directory, retention: Retention) -> bool {
    let (head, last) = (directory.head, directory.anchors.last().map(|last| last.mark).unwrap_or_default());
    head.bytes - last.bytes > retention.bytes / ANCHORS
        || head.time - last.time > retention.age_ms / ANCHORS as i64
}

/// The position of the anchor at which history is to start, if that is a later one.
fn next_start(directory: &Directory, retention: Retention) -> Option<u64> {
    let keeps =
        directory.release().into_iter().flat_map(|release| &release.sinks).filter(|(_, keeps)| *keeps);
    let held =
        keeps.filter_map(|(name, _)| directory.sinks.get(name)).map(|(cursor, _)| cursor.position).min();
    let is_over = |[first, next]: &&[crate::directory::Anchor; 2]| {
        let (too_large, too_old) = (
            directory.head.bytes - first.mark.bytes > retention.bytes,
            directory.head.time - next.mark.time > retention.age_ms,
        );
        (too_large || too_old) && held.is_none_or(|held| held > next.mark.position)
    };
    directory.anchors.array_windows().take_while(is_over).last().map(|[_, next]| next.mark.position)
}

fn unused(directory: &Directory, subjects: Vec<String>, head: &Blob) -> HashSet<String> {
    let checkpoints = directory
        .seats
        .iter()
        .map(|seat| &seat.checkpoint)
        .chain(directory.anchors.iter().flat_map(|anchor| &anchor.checkpoints));
    let releases = directory.releases.iter().flat_map(|(_, release)| [&release.files, &release.outline]);
    let used: HashSet<_> = checkpoints
        .flat_map(|checkpoint| &checkpoint.chain)
        .chain(releases)
        .chain([head])
        .map(|blob| &blob.subject)
        .collect();
    // What was begun since may be part of the next checkpoint or deployment.
    let is_overtaken = |(owner, begun): (&str, u64)| match owner
        .parse()
        .ok()
        .and_then(|partition: usize| directory.seats.get(partition))
    {
        Some(seat) => begun < seat.checkpoint.epoch,
        None => directory.proposal.is_none(),
    };
    subjects
        .into_iter()
        .filter(|subject| !used.contains(subject) && Blob::origin(subject).is_some_and(is_overtaken))
        .collect()
}

pub(super) async fn retain(session: &Session) -> Result<()> {
    let (common, snapshots) = (&session.common, Snapshots(&session.common.state));
    let (mut stored_for, mut unused_since) = ((0, 0), HashMap::new());
    loop {
        sleep(LOOK_EVERY).await;
        let start = Some(session.directory.read())
            .filter(|directory| directory.keeper() == Some(session.id))
            .map(|directory| next_start(&directory, common.config.retention));
        match start {
            Some(Some(start)) => _ = session.write(&[Entry::Forget(start)]).await?,
            Some(None) => {}
            None => continue,
        }
        let news = |directory: &Directory| (directory.marker.0.mark.position, directory.history_start);
        let changed = Some(session.directory.read())
            .filter(|directory| directory.is_stored() && news(directory) != stored_for)
            .map(|directory| directory.clone());
        let Some(directory) = changed else { continue };
        let (after, Some(Head::Directory(position, _))) = snapshots.head().await? else { continue };
        if position >= directory.head.position || !snapshots.store(after, &directory).await {
            continue;
        }
        if std::mem::replace(&mut stored_for, news(&directory)).1 != directory.history_start {
            common.log.purge(">", Some(directory.anchors[0].keep_from)).await;
        }
        let (subjects, (_, Some(Head::Directory(_, head)))) =
            (common.state.subjects().await, snapshots.head().await?)
        else {
            continue;
        };
        let unused = unused(&session.directory.read(), subjects, &head);
        unused_since.retain(|subject, _| unused.contains(subject));
        for subject in unused {
            if unused_since.entry(subject.clone()).or_insert_with(Instant::now).elapsed() > GRACE {
                common.state.purge(&subject, None).await;
            }
        }
    }
}
