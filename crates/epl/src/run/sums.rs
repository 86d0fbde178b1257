//! Sums and variances, in which a value that has left leaves no error behind. Both are stored.

use eventlets_model::{ExactSum, Value};
use serde::{Deserialize, Serialize};

/// 2¹⁰⁰, by which dividing is exact.
const HUGE_UNIT: f64 = (1u128 << 100) as f64;
/// Beyond it, a square times a count could overflow.
const MAX_SQUARED: f64 = 1e130;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sum {
    pub count: u64,
    integers: i128,
    float_count: u64,
    floats: ExactSum,
    /// Those that could overflow `floats`, in [`HUGE_UNIT`]s.
    huge: Option<Box<ExactSum>>,
    /// Infinities and NaNs, which could never be taken out again.
    unreal: u64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, value: Value<'_>, sign: i8) {
        let Some(number) = value.as_number().filter(|_| sign > 0 || self.count > 0) else { return };
        self.count = self.count.saturating_add_signed(sign.into());
        if let Value::Int(int) = value {
            self.integers += i128::from(int) * i128::from(sign);
        } else {
            self.float_count = self.float_count.saturating_add_signed(sign.into());
            match number.to_f64() * f64::from(sign) {
                float if float.abs() < ExactSum::HUGE => self.floats.add(float),
                float if float.is_finite() => self.huge.get_or_insert_default().add(float / HUGE_UNIT),
                _ => self.unreal = self.unreal.saturating_add_signed(sign.into()),
            }
        }
        if self.count == 0 {
            *self = Self::default();
        }
    }

    pub fn float(&self) -> f64 {
        let huge = self.huge.as_ref().map_or(0.0, |huge| huge.rounded() * HUGE_UNIT);
        if self.unreal > 0 { f64::NAN } else { self.integers as f64 + self.floats.rounded() + huge }
    }

    pub fn total(&self) -> Value<'static> {
        match i64::try_from(self.integers) {
            _ if self.count == 0 => Value::Null,
            Ok(int) if self.float_count == 0 => Value::Int(int),
            _ => Value::Float(self.float()),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Moments {
    count: u64,
    sum: ExactSum,
    squares: ExactSum,
    /// While there is a value that cannot be squared, there is no variance.
    unreal: u64,
}

impl Moments {
    pub fn add(&mut self, value: Value<'_>, sign: i8) {
        let Some(number) = value.as_number().filter(|_| sign > 0 || self.count > 0) else { return };
        let float = number.to_f64();
        self.count = self.count.saturating_add_signed(sign.into());
        if self.count == 0 {
            *self = Self::default();
        } else if float.abs() < MAX_SQUARED {
            self.sum.add(float * f64::from(sign));
            self.squares.add_product(float * f64::from(sign), float);
        } else {
            self.unreal = self.unreal.saturating_add_signed(sign.into());
        }
    }

    /// Of the values as a sample, and as the whole population.
    pub fn variances(&self) -> [Option<f64>; 2] {
        let count = self.count as f64;
        let spread = if self.unreal > 0 { f64::NAN } else { self.spread(count) };
        [count - 1.0, count].map(|degrees| (degrees > 0.0).then(|| spread / (count * degrees)))
    }

    /// n Σx² − (Σx)². With 32 digits, that is right unless the terms agree in nearly half of them.
    fn spread(&self, count: f64) -> f64 {
        let ((sum, sum_rest), (squares, squares_rest)) = (self.sum.pair(), self.squares.pair());
        let (first, second) = (count * squares, sum * sum);
        let rough = first - second;
        let lost = (first - rough - second) + count.mul_add(squares, -first) - sum.mul_add(sum, -second);
        let spread = rough + (lost + count * squares_rest - 2.0 * sum * sum_rest);
        if spread > 1e-13 * first { spread } else { self.exact_spread(count) }
    }

    fn exact_spread(&self, count: f64) -> f64 {
        let (sum, mut spread) = (self.sum.parts(), ExactSum::default());
        self.squares.parts().iter().for_each(|&part| spread.add_product(part, count));
        for (index, &part) in sum.iter().enumerate() {
            spread.add_product(-part, part);
            sum[..index].iter().for_each(|&other| spread.add_product(-2.0 * part, other));
        }
        spread.rounded().max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_spread_is_the_exact_one() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let (mean, mut moments) = (random.f64() * 10_f64.powi(random.i32(-3..12)), Moments::default());
            (0..random.u8(2..20)).for_each(|_| moments.add(Value::Float(mean + random.f64()), 1));
            let count = moments.count as f64;
            let (quick, exact) = (moments.spread(count), moments.exact_spread(count));
            assert!((quick - exact).abs() <= exact * f64::EPSILON, "{quick} is not {exact}");
        }
    }
}
