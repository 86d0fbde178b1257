//! Aggregates from which a value can be taken out again, with a result that does not depend on the order.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use oxsdatatypes::Decimal;
use spareval::ExpressionTerm;

use super::{Key, key};
use crate::plan::{Aggregate, Function};
use crate::term::Term;

/// Beyond it, partial sums could overflow.
const HUGE: f64 = 1e280;

#[derive(Default)]
pub(super) struct Accumulator {
    count: i64,
    /// Values that make the result an error.
    errors: i64,
    /// For `DISTINCT`.
    seen: HashMap<Key, i64>,
    /// Those that cannot be folded in.
    values: BTreeMap<Term, i64>,
    integers: i128,
    doubles: i64,
    /// Floats that do not overlap, and whose exact sum is that of the doubles (Shewchuk, 1997).
    partials: Vec<f64>,
}

fn add_exactly(partials: &mut Vec<f64>, mut value: f64) {
    partials.retain_mut(|partial| {
        let (large, small) = if value.abs() < partial.abs() { (*partial, value) } else { (value, *partial) };
        value = large + small;
        *partial = small - (value - large);
        *partial != 0.0
    });
    partials.extend((value != 0.0).then_some(value));
}

/// The float nearest to their exact sum.
fn rounded(partials: &[f64]) -> f64 {
    let (mut rest, mut sum, mut error) = (partials.iter().rev(), 0.0, 0.0);
    for partial in rest.by_ref() {
        let next = sum + partial;
        (error, sum) = (partial - (next - sum), next);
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

impl Accumulator {
    pub fn change(&mut self, aggregate: &Aggregate, row: &[Term], mut weight: i64) {
        let value = aggregate.of.as_ref().map_or(Term::Bool(true), |expression| expression.value(row));
        if !value.is_bound() {
            return self.errors += weight;
        }
        if aggregate.is_distinct {
            let key = aggregate
                .of
                .as_ref()
                .map_or_else(|columns| key(row, columns), |_| Key::from_iter([value.clone()]));
            let before = self.seen.remove(&key).unwrap_or(0);
            self.seen.extend((before != -weight).then_some((key, before + weight)));
            weight = i64::from(before != -weight) - i64::from(before != 0);
        }
        self.count += weight;
        match (&aggregate.function, &value) {
            (Function::Count, _) => {}
            (Function::Sum | Function::Average, Term::Int(int)) => {
                self.integers += i128::from(*int) * i128::from(weight)
            }
            (Function::Sum | Function::Average, Term::Double(bits)) if f64::from_bits(*bits).abs() < HUGE => {
                let (number, times) = (f64::from_bits(*bits), weight as f64);
                self.doubles += weight;
                add_exactly(&mut self.partials, number * times);
                add_exactly(&mut self.partials, number.mul_add(times, -number * times));
            }
            _ => match self.values.entry(value) {
                std::collections::btree_map::Entry::Occupied(held) if *held.get() == -weight => {
                    _ = held.remove()
                }
                entry if weight != 0 => *entry.or_default() += weight,
                _ => {}
            },
        }
    }

    fn sum(&self) -> Option<Term> {
        let integers = i64::try_from(self.integers).ok();
        if self.doubles == 0 && self.values.is_empty() {
            return integers.map(Term::Int);
        }
        if self.doubles == 0 && self.values.keys().all(|value| value.as_decimal().is_some()) {
            let add = |sum: Decimal, (value, &weight): (&Term, &i64)| {
                sum.checked_add(value.as_decimal()?.checked_mul(weight)?)
            };
            return Some(
                ExpressionTerm::DecimalLiteral(self.values.iter().try_fold(integers?.into(), add)?).into(),
            );
        }
        let mut partials = self.partials.clone();
        add_exactly(&mut partials, self.integers as f64);
        let add = |sum: f64, (value, &weight): (&Term, &i64)| Some(sum + value.as_f64()? * weight as f64);
        self.values.iter().try_fold(rounded(&partials), add).map(Term::double)
    }

    pub fn result(&self, aggregate: &Aggregate) -> Option<Term> {
        match &aggregate.function {
            Function::Count => Some(Term::Int(self.count)),
            _ if self.errors != 0 => None,
            Function::Sum => self.sum(),
            Function::Average if self.count == 0 => Some(Term::Int(0)),
            Function::Average => match self.sum()? {
                Term::Double(bits) => Some(Term::double(f64::from_bits(bits) / self.count as f64)),
                exact => {
                    Some(ExpressionTerm::DecimalLiteral(exact.as_decimal()?.checked_div(self.count)?).into())
                }
            },
            Function::Min => self.values.keys().next().cloned(),
            Function::Max => self.values.keys().next_back().cloned(),
            Function::Concat(separator) => {
                let all = self.values.iter().flat_map(|(value, &weight)| {
                    std::iter::repeat_n(value.lexical(), weight.max(0) as usize)
                });
                Some(Term::Text(Vec::from_iter(all).join(separator).into()))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_floats_forgets_what_was_taken_out() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut values =
                Vec::from_iter((0..12).map(|_| (random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20))));
            let (mut running, mut fresh) = (Vec::new(), Vec::new());
            values.iter().for_each(|&value| add_exactly(&mut running, value));
            values.drain(..6).for_each(|value| add_exactly(&mut running, -value));
            values.iter().rev().for_each(|&value| add_exactly(&mut fresh, value));
            assert_eq!(rounded(&running), rounded(&fresh));
        }
        let mut tenths = Vec::new();
        (0..10).for_each(|_| add_exactly(&mut tenths, 0.1));
        assert_eq!(rounded(&tenths), 1.0);
    }
}
