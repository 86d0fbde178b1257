//! Matching, with no secret.

use std::cell::RefCell;
use std::collections::VecDeque;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crypto_bigint::modular::BoxedMontyForm;
use crypto_bigint::{BoxedUint, ConcatenatingMul, Resize};

use crate::{KEY_BITS, Ring};

const REMEMBERED: usize = 16;

/// A blinded value, the context that it was read in, and its share of D.
struct Placed {
    text: String,
    context: Box<[u8]>,
    position: Box<[u8]>,
}

thread_local! {
    /// Many subscriptions ask about one event in turn.
    static LATEST: RefCell<VecDeque<Placed>> = const { RefCell::new(VecDeque::new()) };
}

/// Holds for a blinded value that reaches an odd number of its thresholds, which so mark intervals.
///
/// D of a product is a sum of a share of the value and one of the threshold. So a threshold is a half of the circle of numbers modulo n.
#[derive(Clone, Debug)]
pub struct Among {
    ring: Ring,
    context: Box<[u8]>,
    scale: BoxedMontyForm,
    /// The first and the last position of each.
    arcs: Vec<[Box<[u8]>; 2]>,
}

impl Among {
    pub fn parse(text: &str) -> Option<Self> {
        let bits = text.find('.')? * 6 / 8 * 8;
        KEY_BITS.contains(&u32::try_from(bits).ok()?).then(|| Self::parse_any_size(text))?
    }

    pub fn parse_any_size(text: &str) -> Option<Self> {
        let parts: Vec<_> =
            text.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok()).collect::<Option<_>>()?;
        let [n, mu, lower, thresholds @ ..] = &parts[..] else { return None };
        let ring = Ring::new(BoxedUint::from_be_slice_vartime(n))
            .filter(|ring| ring.bytes() == n.len() && n[0] >= 0x80)?;
        let (mu, w0) = (ring.element(ring.read(mu)?), ring.element(ring.read(lower)?));
        let u0 = w0.invert_vartime().into_option()?;
        let carry =
            u0.retrieve().concatenating_mul(&w0.retrieve()).div_rem_vartime(ring.0.modulus().as_nz_ref()).0;
        let (carry, half) =
            (ring.element(carry.resize(ring.0.bits_precision())), ring.element(ring.n().shr(1)));
        let arc = |upper: &Vec<u8>| {
            let first = (&mu * (&carry + &u0 * ring.element(ring.read(upper)?))).neg();
            Some([&first, &(&first + &half)].map(|end| end.retrieve().to_be_bytes()))
        };
        let arcs = thresholds.iter().map(arc).collect::<Option<_>>()?;
        Some(Self { context: parts[..3].concat().into(), scale: mu * w0, arcs, ring })
    }

    fn place(&self, text: &str) -> Option<Placed> {
        let bytes = Some(text).filter(|text| text.len() == (4 * self.ring.bytes()).div_ceil(3))?;
        let upper = self.ring.raw(self.ring.read(&BASE64_URL_SAFE_NO_PAD.decode(bytes).ok()?)?);
        Some(Placed {
            text: text.to_owned(),
            context: self.context.clone(),
            position: (&self.scale * upper).as_montgomery().to_be_bytes(),
        })
    }

    /// `None` for text that is no blinded value.
    pub fn holds(&self, text: &str) -> Option<bool> {
        LATEST.with_borrow_mut(|latest| {
            let known = latest.iter().position(|it| it.text == text && it.context == self.context);
            if known.is_none() {
                latest.push_front(self.place(text)?);
                latest.truncate(REMEMBERED);
            }
            let at = &latest[known.unwrap_or(0)].position;
            let is_reached = |[first, last]: &&[Box<[u8]>; 2]| {
                if first <= last { first <= at && at <= last } else { first <= at || at <= last }
            };
            Some(self.arcs.iter().filter(is_reached).count() % 2 == 1)
        })
    }
}
