//! Paillier blinding, by which a broker compares values that it cannot read. It leaks their order and their differences.
//!
//! With a key (n, g, λ, μ), E(m) = g^(mλ) mod n² and D(c) = (c − 1) / n · μ mod n. A context has secrets r and t. A value v is
//! blinded as gᵗ·E(rv + ρ) with a fresh ρ < r, and a threshold x as g⁻ᵗ·E(−rx). Then v ≥ x exactly if D of their product is at most n / 2.
//!
//! As E(m) = 1 + (m / μ mod n)·n, nothing but making a context takes a power. Written in base n, a blinded number has two digits, of which
//! the lower is that of g^±t. So only the upper is sent.

mod broker;
mod key;
mod shares;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use crypto_bigint::modular::{BoxedMontyForm, BoxedMontyParams};
use crypto_bigint::{BoxedUint, Odd};
use zeroize::Zeroizing;

pub use broker::Among;
pub use key::{Key, Textbook};
pub use shares::{Blinder, Thresholder};

/// Values and thresholds have at most so many.
pub const VALUE_BITS: u32 = 100;
pub const KEY_BITS: std::ops::RangeInclusive<u32> = 2048..=4096;

/// Numbers of one size, one after the other.
pub type Share = Zeroizing<Vec<u8>>;

/// The integers modulo n.
#[derive(Clone, Debug)]
struct Ring(BoxedMontyParams);

impl Ring {
    fn new(n: BoxedUint) -> Option<Self> {
        Some(Self(BoxedMontyParams::new(Odd::new(n).into_option()?)))
    }

    fn n(&self) -> &BoxedUint {
        self.0.modulus().as_ref()
    }

    fn bytes(&self) -> usize {
        self.0.bits_precision() as usize / 8
    }

    fn read(&self, bytes: &[u8]) -> Option<BoxedUint> {
        BoxedUint::from_be_slice(bytes, self.0.bits_precision()).ok().filter(|number| number < self.n())
    }

    fn element(&self, number: BoxedUint) -> BoxedMontyForm {
        BoxedMontyForm::new(number, &self.0)
    }

    /// Taken as if it were in Montgomery's form, a number comes out of a product in the same way, with no conversion.
    fn raw(&self, number: BoxedUint) -> BoxedMontyForm {
        BoxedMontyForm::from_montgomery(number, &self.0)
    }

    fn small(&self, value: u128) -> BoxedUint {
        BoxedUint::from_be_slice_truncated(&value.to_be_bytes(), self.0.bits_precision())
    }
}

fn encoded(number: &BoxedUint) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(number.to_be_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closed_form_is_the_textbooks_and_compares_exactly() {
        let textbook = Textbook::new(&Key::generate(512));
        let [publisher, subscriber] = textbook.shares();
        let (blinder, thresholder) =
            (Blinder::new(&publisher).unwrap(), Thresholder::new(&subscriber).unwrap());
        let values = [0, 1, 2, 41, 42, 43, u128::from(u64::MAX), (1 << VALUE_BITS) - 1];
        for threshold in values {
            let (text, slow) = (thresholder.among(&[threshold]), textbook.threshold(threshold));
            assert!(text.ends_with(&textbook.upper_digit(&slow)));
            let among = Among::parse_any_size(&text).unwrap();
            for value in values {
                let blinded = textbook.blind(value);
                let found = [
                    among.holds(&blinder.blind(value)),
                    among.holds(&textbook.upper_digit(&blinded)),
                    Some(textbook.reaches(&blinded, &slow)),
                ];
                assert_eq!(found, [Some(value >= threshold); 3], "{value} >= {threshold}");
            }
        }
        assert_ne!(blinder.blind(7), blinder.blind(7));
        let among = Among::parse_any_size(&thresholder.among(&[2, 3, 42])).unwrap();
        assert_eq!(
            [1, 2, 3, 41, 42].map(|value| among.holds(&blinder.blind(value)).unwrap()),
            [false, true, false, false, true]
        );
        assert_eq!([among.holds("AAAA"), among.holds(&"_".repeat(86))], [None, None]);
        assert!(Among::parse(&thresholder.among(&[1])).is_none());
    }
}
