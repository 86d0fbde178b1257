//! Aggregates from which a value can be taken out again, with a result that does not depend on the order.

use std::collections::BTreeMap;

use eventlets_model::ExactSum;
use hashbrown::HashMap;
use oxsdatatypes::Decimal;
use spareval::ExpressionTerm;

use super::{Key, key};
use crate::plan::{Aggregate, Function};
use crate::term::Term;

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
    of_doubles: ExactSum,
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
            (Function::Sum | Function::Average, Term::Double(bits))
                if f64::from_bits(*bits).abs() < ExactSum::HUGE =>
            {
                self.doubles += weight;
                self.of_doubles.add_product(f64::from_bits(*bits), weight as f64);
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
        let mut exact = self.of_doubles.clone();
        exact.add(self.integers as f64);
        let add = |sum: f64, (value, &weight): (&Term, &i64)| Some(sum + value.as_f64()? * weight as f64);
        self.values.iter().try_fold(exact.rounded(), add).map(Term::double)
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
