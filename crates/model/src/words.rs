//! Scans text eight bytes at a time.

const ONES: u64 = u64::MAX / 255;
const HIGH_BITS: u64 = ONES << 7;

const POWERS_OF_TEN: [u64; 16] = {
    let mut powers = [1; 16];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// Text that can be read a word at a time, and reads as zeros just past its end.
pub(crate) trait Words {
    /// The eight bytes from `at` on, the first lowest.
    fn word(&self, at: usize) -> u64;

    fn slice(&self, start: usize, end: usize) -> &[u8];

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.word(at) as u8
    }

    /// The position of the first byte from `at` on that `mark` marks, which must include zero.
    #[inline(always)]
    fn find(&self, mut at: usize, mark: impl Fn(u64) -> u64) -> usize {
        loop {
            let marks = mark(self.word(at));
            if marks != 0 {
                return at + first(marks);
            }
            at += 8;
        }
    }

    /// Appends the digits from `at` on to `value`, which wraps. Returns it, and where they end.
    #[inline(always)]
    fn digits(&self, mut at: usize, mut value: u64) -> (u64, usize) {
        loop {
            let word = self.word(at) ^ (ONES * u64::from(b'0'));
            let others = (word.wrapping_add(ONES * 0x76) | word) & HIGH_BITS;
            if others != 0 {
                let count = first(others);
                let last = eight_digits(word << 8 << (56 - 8 * count));
                return (value.wrapping_mul(POWERS_OF_TEN[count]).wrapping_add(last), at + count);
            }
            value = value.wrapping_mul(POWERS_OF_TEN[8]).wrapping_add(eight_digits(word));
            at += 8;
        }
    }

    /// Reads `-?(0|[1-9][0-9]*)(\.[0-9]+)?` with few enough digits. What follows is for the caller to check.
    #[inline(always)]
    fn plain_number(&self, at: usize) -> Option<PlainNumber> {
        let is_negative = self.byte(at) == b'-';
        let start = at + usize::from(is_negative);
        let (whole, end) = if self.byte(start) == b'0' { (0, start + 1) } else { self.digits(start, 0) };
        let count = end - start;
        if !(1..=18).contains(&count) {
            return None;
        }
        if self.byte(end) != b'.' {
            return Some(PlainNumber {
                is_float: false,
                bits: if is_negative { whole.wrapping_neg() } else { whole },
                end,
            });
        }
        let (mantissa, fraction_end) = self.digits(end + 1, whole);
        let places = fraction_end - end - 1;
        let float = match count + places {
            _ if places == 0 || count > 15 => return None,
            // Both operands are exact, so the quotient is correctly rounded.
            ..=15 => mantissa as i64 as f64 / POWERS_OF_TEN[places] as i64 as f64,
            _ => long_float(self.slice(start, fraction_end))?,
        };
        Some(PlainNumber {
            is_float: true,
            bits: float.to_bits() | u64::from(is_negative) << 63,
            end: fraction_end,
        })
    }
}

pub(crate) struct PlainNumber {
    pub is_float: bool,
    /// Those of an `i64` or an `f64`.
    pub bits: u64,
    pub end: usize,
}

#[inline(never)]
fn long_float(digits: &[u8]) -> Option<f64> {
    fast_float2::parse(digits).ok()
}

#[inline(always)]
fn eight_digits(singles: u64) -> u64 {
    let pairs = (singles.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Hands `sink` the digits of a number below 10⁸. They are stored as one
/// word, which the processor can read back at once, unlike digits that were stored in pairs.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn with_small_decimal<T>(number: u32, sink: impl FnOnce(&str) -> T) -> T {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    let singles = tens | (pairs - tens * 10) << 8;
    let zeros = first(singles | 1 << 56);
    let digits = (((singles & (ONES * 0x0f)) >> (8 * zeros)) | (ONES * u64::from(b'0'))).to_le_bytes();
    // SAFETY: each byte has just been masked into 0x30..=0x3f, which is ASCII.
    sink(unsafe { str::from_utf8_unchecked(&digits[..8 - zeros]) })
}

impl Words for [u8] {
    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        match (self.get(at..).and_then(<[u8]>::first_chunk), self.last_chunk()) {
            (Some(word), _) => u64::from_le_bytes(*word),
            (None, Some(last)) => {
                u64::from_le_bytes(*last).checked_shr(8 * (at + 8 - self.len()) as u32).unwrap_or(0)
            }
            (None, None) => self.iter().skip(at).rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        }
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.get(at).copied().unwrap_or(0)
    }

    fn slice(&self, start: usize, end: usize) -> &[u8] {
        &self[start..end]
    }
}

/// A copy of a short record. Masking an index, unlike checking it, takes one instruction and no branch.
#[derive(Clone, Debug)]
pub(crate) struct Padded([u8; Self::SIZE + 8]);

impl Padded {
    const SIZE: usize = 4096;
    const ZEROS: usize = 32;

    pub fn new() -> Self {
        Self([0; _])
    }

    /// `None` if the text is too long.
    #[inline(always)]
    pub fn load(&mut self, text: &[u8]) -> Option<()> {
        let (copy, zeros) =
            self.0[..Self::SIZE].get_mut(..text.len() + Self::ZEROS)?.split_at_mut(text.len());
        copy.copy_from_slice(text);
        zeros.fill(0);
        Some(())
    }
}

impl Words for Padded {
    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        self.0[at % Self::SIZE..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
    }

    fn slice(&self, start: usize, end: usize) -> &[u8] {
        &self.0[start..end]
    }
}

/// Marks the bytes below `limit`. Only the lowest mark is sure, which is all that [`first`] reads.
#[inline(always)]
pub(crate) fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS
}

#[inline(always)]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// The index of the first marked byte.
#[inline(always)]
fn first(marks: u64) -> usize {
    marks.trailing_zeros() as usize / 8
}

/// Text to recognise again, such as the markup between two values of a record.
#[derive(Clone, Debug, Default)]
pub(crate) struct Literal {
    /// The first sixteen bytes, with masks for those that count.
    head: [(u64, u64); 2],
    tail: Vec<(u64, u64)>,
    pub len: usize,
}

impl Literal {
    pub fn new(text: &[u8]) -> Self {
        let mut words = text.chunks(8).map(|bytes| (bytes.word(0), u64::MAX >> (64 - 8 * bytes.len())));
        Self {
            head: [(); 2].map(|()| words.next().unwrap_or_default()),
            tail: words.collect(),
            len: text.len(),
        }
    }

    #[inline(always)]
    pub fn is_at(&self, text: &Padded, at: usize) -> bool {
        let differs = |index: usize, &(word, mask): &(u64, u64)| (text.word(at + 8 * index) & mask) ^ word;
        (differs(0, &self.head[0]) | differs(1, &self.head[1])) == 0
            && (self.len <= 16
                || self.tail.iter().enumerate().all(|(index, word)| differs(2 + index, word) == 0))
    }
}
