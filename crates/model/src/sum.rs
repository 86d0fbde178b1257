//! Sums of floats without rounding, so that a value which is taken out again leaves no trace.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Floats that do not overlap, smallest first, and whose exact sum it is (Shewchuk, 1997). Stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExactSum(SmallVec<[f64; 4]>);

impl ExactSum {
    /// Values and products must be smaller, or the sum could overflow.
    pub const HUGE: f64 = 1e280;

    #[inline]
    pub fn add(&mut self, mut value: f64) {
        let (parts, mut kept) = (&mut self.0[..], 0);
        for index in 0..parts.len() {
            let (part, sum) = (parts[index], parts[index] + value);
            let of_value = sum - part;
            parts[kept] = (part - (sum - of_value)) + (value - of_value);
            kept += usize::from(parts[kept] != 0.0);
            value = sum;
        }
        self.0.truncate(kept);
        if value != 0.0 {
            self.0.push(value);
        }
    }

    #[inline]
    pub fn add_product(&mut self, first: f64, second: f64) {
        let product = first * second;
        let lost = first.mul_add(second, -product);
        if lost != 0.0 {
            self.add(lost);
        }
        self.add(product);
    }

    pub fn parts(&self) -> &[f64] {
        &self.0
    }

    /// Two floats that give it to about 32 digits, the greater first.
    #[inline]
    pub fn pair(&self) -> (f64, f64) {
        self.0
            .iter()
            .rev()
            .fold((0.0, 0.0), |(high, low), part| (high + part, low + (part - (high + part - high))))
    }

    /// The nearest float.
    pub fn rounded(&self) -> f64 {
        let (mut rest, mut sum, mut error) = (self.0.iter().rev(), 0.0, 0.0);
        for part in rest.by_ref() {
            let next = sum + part;
            (error, sum) = (part - (next - sum), next);
            if error != 0.0 {
                break;
            }
        }
        // What looks like a tie is none if more follows in the same direction.
        let beyond = sum + 2.0 * error;
        if rest.next().is_some_and(|more| more.signum() == error.signum()) && beyond - sum == 2.0 * error {
            beyond
        } else {
            sum
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_forgets_what_was_taken_out() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut values =
                Vec::from_iter((0..12).map(|_| (random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20))));
            let (mut running, mut fresh) = (ExactSum::default(), ExactSum::default());
            values.iter().for_each(|&value| running.add(value));
            values.drain(..6).for_each(|value| running.add(-value));
            values.iter().rev().for_each(|&value| fresh.add(value));
            assert_eq!(running.rounded(), fresh.rounded());
        }
        let mut tenths = ExactSum::default();
        (0..10).for_each(|_| tenths.add(0.1));
        assert_eq!(tenths.rounded(), 1.0);
    }
}
