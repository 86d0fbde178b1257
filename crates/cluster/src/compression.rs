//! Entries in LZ4. JetStream writes each byte six times, so a byte costs it far more than compressing does.

use serde::{Deserialize, Serialize};

/// No entry starts with this byte.
const MARK: u8 = 0x7f;
const MIN_BYTES: usize = 512;
/// LZ4 can do no better.
const MAX_RATIO: usize = 255;

#[derive(Serialize, Deserialize)]
struct Compressed<'a> {
    mark: u8,
    plain_bytes: usize,
    #[serde(with = "serde_bytes")]
    block: &'a [u8],
}

/// Leaves alone what would not shrink.
pub(crate) fn compress(entries: Vec<u8>) -> Vec<u8> {
    if entries.len() < MIN_BYTES {
        return entries;
    }
    let block = &lz4_flex::block::compress(&entries);
    match block.len() < entries.len() / 8 * 7 {
        true => eventlets_node::encoded(&Compressed { mark: MARK, plain_bytes: entries.len(), block }),
        false => entries,
    }
}

pub(crate) fn is_compressed(body: &[u8]) -> bool {
    body.first() == Some(&MARK)
}

/// Gives the entries at the start of `body`, and what follows them.
pub(crate) fn expand(body: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (Compressed { plain_bytes, block, .. }, rest) = postcard::take_from_bytes(body).ok()?;
    let is_possible = plain_bytes / MAX_RATIO <= block.len();
    let plain = is_possible.then(|| lz4_flex::block::decompress(block, plain_bytes))?.ok()?;
    Some((plain, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_compressed_expands_and_damage_is_refused() {
        let plain = b"{\"type\":\"Reading\"}".repeat(100);
        let body = [compress(plain.clone()), vec![1, 2]].concat();
        assert!(is_compressed(&body) && body.len() < 100);
        assert_eq!(expand(&body), Some((plain, &[1, 2][..])));
        (0..body.len() - 2).for_each(|end| assert_eq!(expand(&body[..end]), None));
        assert_eq!(compress(vec![0; 100]), [0; 100]);
        let zeros = vec![0; 16 << 20];
        assert_eq!(expand(&compress(zeros.clone())).map(|(plain, _)| plain), Some(zeros));
    }

    #[test]
    fn entries_that_are_compressed_twice_are_refused() {
        let read = |body: &[u8]| crate::entry::Message::read_entries(body, 1, &mut Vec::new()).ok();
        let once = compress(eventlets_node::encoded(&crate::entry::Entry::Tick).repeat(1000)).repeat(100);
        assert_eq!(read(&once), Some(100_000));
        assert_eq!(read(&compress(once)), None);
    }
}
