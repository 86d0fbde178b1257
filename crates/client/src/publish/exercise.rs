//! Lets the fuzzer cut any input into batches.

use super::batches::{Batches, Piece};
use super::feed::Feed;

/// `None` if it cannot be read. Each line must be sent as it is, under the number that it has in the input.
pub fn exercise(input: &[u8]) -> Option<()> {
    fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        text.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)
    }
    let (given, is_plain) = (Vec::from_iter(lines(input)), str::from_utf8(input).is_ok());
    let mut batches = Batches::new(Feed::start(std::io::Cursor::new(input.to_vec())).ok()?, "-", 2, None);
    while let Some(Piece::Batch(batch)) = batches.next().ok()? {
        for (number, line) in (1..).zip(lines(&batch.body)).filter(|_| is_plain) {
            assert_eq!(given[batch.line_in_input(number) as usize - 1], line);
        }
    }
    Some(())
}
