//! What a backup holds, which is given the right checksums. It is also tried as it is.

use eventlets_store::Folder;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::support::seeds::{self, Seeds};

const MAGIC: &[u8] = b"EVLARCHV";
const HEADER_BYTES: usize = 12;

pub fn run(input: &[u8]) -> Option<()> {
    let _ = Folder::verify_backup(&mut &[MAGIC, input].concat()[..]);
    let (mut archive, mut checksum) = (MAGIC.to_vec(), 0);
    for block in [input, &[]] {
        checksum = xxh3_64_with_seed(block, checksum);
        archive.extend([&(block.len() as u32).to_le_bytes()[..], &checksum.to_le_bytes(), block].concat());
    }
    Folder::verify_backup(&mut &archive[..]).ok()
}

pub fn seeds() -> Seeds {
    let archive = seeds::file("crates/store/tests/store/fixtures/v1.backup");
    vec![archive[MAGIC.len() + HEADER_BYTES..archive.len() - HEADER_BYTES].to_vec()]
}
