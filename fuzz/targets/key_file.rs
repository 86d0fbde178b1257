//! A file of keys, which is given the right checksum.

use eventlets_private::{Authority, Subscriber};

use crate::support::seeds::{self, Seeds};
use crate::support::{files, keys};

const FILES: [&str; 3] = ["authority/authority", "sub/identity", "sub/grant"];

pub fn run(input: &[u8]) -> Option<()> {
    let kind = input.split(u8::is_ascii_whitespace).nth(1)?;
    let file = FILES.into_iter().find(|file| file.as_bytes().ends_with(kind))?;
    let folder = files::copy_of(keys::FIXTURES);
    files::write(
        &folder.path().join(file),
        &[input, &xxhash_rust::xxh3::xxh3_64(input).to_le_bytes()].concat(),
    );
    if file != FILES[0] {
        return Subscriber::open(&folder.path().join("sub")).ok().map(drop);
    }
    let authority = Authority::open(&folder.path().join("authority")).ok()?;
    let _ = (authority.epoch(), authority.oldest_epoch(), authority.is_blinded());
    authority.members().values().for_each(|member| _ = authority.policies_of(member));
    Some(())
}

pub fn seeds() -> Seeds {
    let whole = FILES.map(|file| seeds::file(&format!("{}/{file}", keys::FIXTURES)));
    whole.iter().map(|bytes| bytes[..bytes.len() - 8].to_vec()).collect()
}
