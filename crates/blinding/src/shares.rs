//! What publishers and subscribers do with their shares of a context. The upper digit is an affine function of the value.

use crypto_bigint::BoxedUint;
use crypto_bigint::modular::BoxedMontyForm;
use zeroize::Zeroizing;

use crate::key::below;
use crate::{Ring, encoded};

struct Line {
    ring: Ring,
    offset: Zeroizing<BoxedMontyForm>,
    slope: Zeroizing<BoxedMontyForm>,
}

impl Line {
    /// With the share's other two numbers.
    fn read(share: &[u8]) -> Option<(Self, [BoxedUint; 2])> {
        let mut parts = share.chunks_exact(Some(share.len() / 5).filter(|size| *size > 0 && size % 8 == 0)?);
        let ring = Ring::new(BoxedUint::from_be_slice_vartime(parts.next()?))?;
        let mut next = || ring.read(parts.next()?);
        let (offset, slope, others) =
            (ring.raw(next()?).into(), ring.element(next()?).into(), [next()?, next()?]);
        Some((Self { ring, offset, slope }, others))
    }

    fn at(&self, value: u128) -> Zeroizing<BoxedMontyForm> {
        (&*self.offset + &*Zeroizing::new(&*self.slope * self.ring.raw(self.ring.small(value)))).into()
    }
}

pub struct Blinder {
    line: Line,
    unit: Zeroizing<BoxedMontyForm>,
    r: Zeroizing<BoxedUint>,
}

impl Blinder {
    pub fn new(share: &[u8]) -> Option<Self> {
        let (line, [unit, r]) = Line::read(share)?;
        Some(Self { unit: line.ring.element(unit).into(), r: r.into(), line })
    }

    pub fn blind(&self, value: u128) -> String {
        let noise = Zeroizing::new(&*self.unit * &*Zeroizing::new(self.line.ring.raw(below(&self.r))));
        encoded((&*self.line.at(value) + &*noise).as_montgomery())
    }
}

pub struct Thresholder {
    line: Line,
    /// What the broker may know: n, μ and the lower digit.
    head: String,
}

impl Thresholder {
    pub fn new(share: &[u8]) -> Option<Self> {
        let (line, [mu, lower]) = Line::read(share)?;
        Some(Self { head: [line.ring.n(), &mu, &lower].map(encoded).join("."), line })
    }

    /// The text of an [`Among`](crate::Among).
    pub fn among(&self, thresholds: &[u128]) -> String {
        thresholds.iter().fold(self.head.clone(), |text, &threshold| {
            text + "." + &encoded(self.line.at(threshold).as_montgomery())
        })
    }
}
