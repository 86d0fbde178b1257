//! A data folder with one file replaced. The first byte says which.

use std::path::PathBuf;
use std::sync::LazyLock;

use eventlets_store::{Folder, Options};

use crate::support::seeds::{self, Seeds};
use crate::support::{files, logs};

const FIXTURE: &str = "crates/store/tests/store/fixtures/v1";

/// Those in `stores` are fjall's.
static OURS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let folder = seeds::repository().join(FIXTURE);
    let all = seeds::files_in(&folder).into_iter().map(|path| path.strip_prefix(&folder).unwrap().to_owned());
    all.filter(|path| !path.starts_with("stores")).collect()
});
static RECORDS: LazyLock<Seeds> = LazyLock::new(|| read(&seeds()[0]).unwrap());

fn read(input: &[u8]) -> Option<Seeds> {
    let (file, content) = input.split_first()?;
    let (file, copy) = (OURS.get(usize::from(*file))?, files::copy_of(FIXTURE));
    files::write(&copy.path().join(file), content);
    let opened = Folder::open(copy.path(), Options::default()).ok()?;
    let _ = opened.folder.backup(&mut std::io::sink());
    Some(logs::records_of(opened.folder.log()))
}

pub fn run(input: &[u8]) -> Option<()> {
    assert!(read(input)?.iter().all(|record| RECORDS.contains(record)), "damage passed for a record");
    Some(())
}

pub fn seeds() -> Seeds {
    let seed =
        |(index, file): (u8, &PathBuf)| [vec![index], seeds::file(&format!("{FIXTURE}/{}", file.display()))];
    (0..).zip(&*OURS).map(|file| seed(file).concat()).collect()
}
