//! What only the authority has: the key, and a context's secrets.

use crypto_bigint::modular::BoxedMontyForm;
use crypto_bigint::rand_core::UnwrapErr;
use crypto_bigint::{BoxedUint, ConcatenatingMul, NonZero, RandomBits, RandomMod, Resize};
use crypto_primes::{Flavor, random_prime};
use getrandom::SysRng;
use zeroize::Zeroizing;

use crate::{Ring, Share, VALUE_BITS, encoded};

pub(crate) fn below(bound: &BoxedUint) -> BoxedUint {
    let bound = NonZero::new(bound.clone()).into_option();
    bound.map_or_else(BoxedUint::zero, |bound| BoxedUint::random_mod_vartime(&mut UnwrapErr(SysRng), &bound))
}

#[derive(Clone)]
pub struct Key {
    ring: Ring,
    g: BoxedMontyForm,
    lambda: Zeroizing<BoxedUint>,
    mu: BoxedMontyForm,
}

impl Key {
    /// `bits` is a multiple of 128. Whoever takes it from a user holds it to [`KEY_BITS`](crate::KEY_BITS).
    pub fn generate(bits: u32) -> Self {
        loop {
            if let Some(key) = Self::attempt(bits) {
                return key;
            }
        }
    }

    fn attempt(bits: u32) -> Option<Self> {
        let [p, q] = [(); 2].map(|()| {
            Zeroizing::new(random_prime::<BoxedUint, _>(&mut UnwrapErr(SysRng), Flavor::Any, bits / 2))
        });
        let n = Some(p.concatenating_mul(&*q)).filter(|n| n.bit_width() == bits && p != q)?;
        let [p, q] = [p, q].map(|prime| Zeroizing::new(prime.wrapping_sub(BoxedUint::one())));
        // Any multiple of Carmichael's λ will do.
        let (lambda, squared) =
            (Zeroizing::new(p.concatenating_mul(&*q)), Ring::new(n.concatenating_mul(&n))?);
        // With the usual g = n + 1, μ would give λ away.
        let (g, ring) = (squared.element(below(squared.n())), Ring::new(n)?);
        let mut key = Self { mu: BoxedMontyForm::one(&ring.0), ring, g, lambda };
        let [lower, upper] = key.digits(&key.g.pow(&key.lambda));
        key.mu = upper.invert().into_option().filter(|_| lower.retrieve() == BoxedUint::one())?;
        Some(key)
    }

    /// In base n, the lower first.
    fn digits(&self, number: &BoxedMontyForm) -> [BoxedMontyForm; 2] {
        let (upper, lower) = number.retrieve().div_rem(self.ring.0.modulus().as_nz_ref());
        [lower, upper].map(|digit| self.ring.element(digit.resize(self.ring.0.bits_precision())))
    }

    /// Makes a context, and gives the publishers' share of it and the subscribers'.
    pub fn context(&self) -> [Share; 2] {
        Textbook::new(self).shares()
    }
}

/// A context's secrets, from which its shares come. The methods with powers are the scheme as it is defined, to compare with.
pub struct Textbook {
    key: Key,
    r: Zeroizing<BoxedUint>,
    /// gᵗ and g⁻ᵗ.
    masks: Zeroizing<[BoxedMontyForm; 2]>,
    /// E(1).
    unit: BoxedMontyForm,
}

impl Textbook {
    pub fn new(key: &Key) -> Self {
        let (bits, one) = (key.ring.0.bits_precision(), key.ring.small(1));
        // So that r · 2^VALUE_BITS is below n / 2.
        let top = bits - VALUE_BITS - 3;
        let r = BoxedUint::random_bits_with_precision(&mut UnwrapErr(SysRng), top, bits)
            .wrapping_add(one.shl(top));
        let mask = key.g.pow(&Zeroizing::new(below(key.ring.n())));
        let inverse = mask.invert().into_option().unwrap_or_else(|| mask.clone());
        Self { key: key.clone(), r: r.into(), masks: [mask, inverse].into(), unit: key.g.pow(&key.lambda) }
    }

    pub fn shares(&self) -> [Share; 2] {
        let Key { ring, mu, .. } = &self.key;
        let (r, unit) = (Zeroizing::new(ring.element((*self.r).clone())), &self.key.digits(&self.unit)[1]);
        let [[u0, u1], [w0, w1]] = self.masks.each_ref().map(|mask| self.key.digits(mask));
        let shares = [
            [u1, &u0 * unit * &*r, &u0 * unit, (*r).clone()],
            [w1, (&w0 * unit * &*r).neg(), mu.clone(), w0],
        ];
        shares.map(Zeroizing::new).map(|numbers| {
            let mut share = Share::new(Vec::with_capacity(5 * ring.bytes()));
            share.extend(ring.n().to_be_bytes());
            numbers.iter().for_each(|it| {
                share.extend(Zeroizing::new(Zeroizing::new(it.retrieve()).to_be_bytes()).iter())
            });
            share
        })
    }

    fn scaled(&self, value: u128) -> BoxedUint {
        self.r.wrapping_mul(self.key.ring.small(value))
    }

    pub fn blind(&self, value: u128) -> BoxedMontyForm {
        &self.masks[0] * self.unit.pow(&self.scaled(value).wrapping_add(below(&self.r)))
    }

    pub fn threshold(&self, value: u128) -> BoxedMontyForm {
        &self.masks[1] * self.unit.pow(&self.key.ring.n().wrapping_sub(self.scaled(value)))
    }

    pub fn reaches(&self, value: &BoxedMontyForm, threshold: &BoxedMontyForm) -> bool {
        (&self.key.digits(&(value * threshold))[1] * &self.key.mu).retrieve() <= self.key.ring.n().shr(1)
    }

    pub fn upper_digit(&self, blinded: &BoxedMontyForm) -> String {
        encoded(&self.key.digits(blinded)[1].retrieve())
    }
}
