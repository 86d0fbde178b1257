//! What a file of the history's index says that it covers. It is given the right checksum, and searched.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use eventlets_history::{Index, Indexer, Need, Search};
use eventlets_node::{Chronicle, Id, Kinds};

use crate::support::seeds::Seeds;
use crate::support::{files, logs};

const NO_POSTINGS: &[u8] = &[0; 4 * ((1 << 16) + 1)];

static LOG: LazyLock<Arc<dyn Chronicle>> =
    LazyLock::new(|| Arc::new(logs::log_of(&logs::records_of_a_server())));

pub fn run(input: &[u8]) -> Option<()> {
    let (folder, mut file) = (files::scratch(), [NO_POSTINGS, input].concat());
    file.extend(xxhash_rust::xxh3::xxh3_64_with_seed(&file, 1).to_le_bytes());
    let (path, index) = (folder.path().join("a.index"), Arc::<Index>::default());
    files::write(&path, &file);
    Indexer::open(folder.path(), LOG.clone(), index.clone());
    path.exists().then_some(())?;
    let (log, need, selects) = (LOG.clone(), Need::all([]), Arc::new(|_: eventlets_model::Event<'_>| true));
    let search = Search { log, index: Some(index), kinds: Kinds::Both, period: 0..i64::MAX, need, selects };
    search.forwards(None, Instant::now() + Duration::from_secs(1), &mut |_| false).ok().map(drop)
}

pub fn seeds() -> Seeds {
    let (ids, mut sample) = (Id::first_at(LOG.start())..Id::first_at(LOG.end()), None);
    let mut history = LOG.history(ids.start, Kinds::Both);
    while sample.is_none() {
        let read = history.read_record(&mut |entry| {
            sample = Some((entry.id, xxhash_rust::xxh3::xxh3_64(entry.event.raw().as_bytes())));
            false
        });
        read.unwrap().unwrap();
    }
    let stretches = vec![(ids.clone(), 0_i64, 1_i64)];
    vec![eventlets_node::encoded(&(ids, stretches, sample.unwrap()))]
}
