//! Holds Oxigraph's evaluator to a bound on memory, and to its cancellation.
//!
//! It has no such bound, and looks at a cancellation only when it reads triples, which it need not do while it sorts or
//! crosses tables. But it copies a value for each solution, so those are counted, and a copy too many unwinds it.

use std::cell::Cell;
use std::convert::Infallible;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use oxrdf::{Dataset, Term};
use spareval::{CancellationToken, InternalQuad, QueryableDataset};

type Plain<'a> = <&'a Dataset as QueryableDataset<'a>>::InternalTerm;

#[derive(Debug, PartialEq)]
pub(super) enum Overrun {
    Time,
    Values,
}

pub(super) struct Meter {
    /// How many more values may be held at once.
    room: Cell<usize>,
    cancellation: CancellationToken,
}

impl Meter {
    pub fn new(most_values: usize, cancellation: CancellationToken) -> Self {
        Self { room: Cell::new(most_values), cancellation }
    }

    pub fn run<'a, T>(
        &'a self,
        dataset: &'a Dataset,
        evaluate: impl FnOnce(Metered<'a>) -> T,
    ) -> Result<T, Overrun> {
        catch_unwind(AssertUnwindSafe(|| evaluate(Metered { dataset, meter: self })))
            .map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
    }

    fn count<'a>(&'a self, plain: Plain<'a>) -> Counted<'a> {
        match self.room.get().checked_sub(1) {
            _ if self.cancellation.is_cancelled() => resume_unwind(Box::new(Overrun::Time)),
            None => resume_unwind(Box::new(Overrun::Values)),
            Some(room) => self.room.set(room),
        }
        Counted { plain, share: Share(self) }
    }
}

struct Share<'a>(&'a Meter);

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.room.set(self.0.room.get() + 1);
    }
}

pub(super) struct Counted<'a> {
    plain: Plain<'a>,
    share: Share<'a>,
}

impl Clone for Counted<'_> {
    fn clone(&self) -> Self {
        self.share.0.count(self.plain.clone())
    }
}

impl PartialEq for Counted<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.plain == other.plain
    }
}

impl Eq for Counted<'_> {}

impl Hash for Counted<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.plain.hash(state);
    }
}

pub(super) struct Metered<'a> {
    dataset: &'a Dataset,
    meter: &'a Meter,
}

impl<'a> QueryableDataset<'a> for Metered<'a> {
    type InternalTerm = Counted<'a>;
    type Error = Infallible;

    fn internal_quads_for_pattern(
        &self,
        subject: Option<&Counted<'a>>,
        predicate: Option<&Counted<'a>>,
        object: Option<&Counted<'a>>,
        graph_name: Option<Option<&Counted<'a>>>,
    ) -> impl Iterator<Item = Result<InternalQuad<Counted<'a>>, Infallible>> + use<'a> {
        let [subject, predicate, object] = [subject, predicate, object].map(|term| Some(&term?.plain));
        let (graph_name, meter) = (graph_name.map(|name| Some(&name?.plain)), self.meter);
        self.dataset.internal_quads_for_pattern(subject, predicate, object, graph_name).map(move |quad| {
            quad.map(|quad| InternalQuad {
                subject: meter.count(quad.subject),
                predicate: meter.count(quad.predicate),
                object: meter.count(quad.object),
                graph_name: quad.graph_name.map(|name| meter.count(name)),
            })
        })
    }

    fn internalize_term(&self, term: Term) -> Result<Counted<'a>, Infallible> {
        self.dataset.internalize_term(term).map(|plain| self.meter.count(plain))
    }

    fn externalize_term(&self, term: Counted<'a>) -> Result<Term, Infallible> {
        self.dataset.externalize_term(term.plain)
    }
}

#[cfg(test)]
mod tests {
    use spareval::{QueryEvaluator, QueryResults};
    use spargebra::SparqlParser;

    use super::*;

    /// Crosses two tables of ten values, which takes no reading of triples.
    fn solutions(modifier: &str, after_each: impl Fn(&CancellationToken)) -> Result<usize, Overrun> {
        let ten = "{ 0 1 2 3 4 5 6 7 8 9 }";
        let text = format!("SELECT * {{ VALUES ?a {ten} VALUES ?b {ten} }} {modifier}");
        let (query, dataset) = (SparqlParser::new().parse_query(&text).unwrap(), Dataset::new());
        let meter = Meter::new(150, CancellationToken::new());
        meter.run(&dataset, |metered| match QueryEvaluator::new().prepare(&query).execute(metered) {
            Ok(QueryResults::Solutions(all)) => all.fold(0, |count, _| {
                after_each(&meter.cancellation);
                count + 1
            }),
            _ => panic!("it gives no solutions"),
        })
    }

    #[test]
    fn only_values_that_are_held_at_once_count() {
        assert_eq!(solutions("", |_| {}), Ok(100));
        assert_eq!(solutions("ORDER BY ?a", |_| {}), Err(Overrun::Values));
    }

    #[test]
    fn a_cancellation_stops_the_crossing_of_tables() {
        assert_eq!(solutions("", CancellationToken::cancel), Err(Overrun::Time));
    }
}
