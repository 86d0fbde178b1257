//! The parts of a query that read only the knowledge base. Oxigraph's evaluator runs each once.

use spareval::{QueryEvaluationError, QueryEvaluator, QueryResults, QuerySolution};
use spargebra::Query;
use spargebra::algebra::GraphPattern;

use super::algebra::in_scope;
use super::metered::{Meter, Overrun};
use super::{Column, Compiler, Outcome};
use crate::term::{Row, Term};
use crate::{MAX_STATIC_ROWS, MAX_STATIC_VALUES};

pub(super) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

impl Compiler<'_> {
    pub(super) fn table(&mut self, pattern: &GraphPattern) -> Outcome<Table> {
        let names = in_scope(pattern);
        let variables = Vec::from_iter(names.iter().map(oxrdf::Variable::new_unchecked));
        let selection = GraphPattern::Project { inner: Box::new(pattern.clone()), variables };
        let query = Query::Select { dataset: None, pattern: selection, base_iri: None };
        let first = names.first().map(|name| format!("?{name}")).unwrap_or_default();
        let fail = |cause: String| {
            self.syntax.error(&[&first], format!("this part over the knowledge base {cause}"))
        };
        let meter = Meter::new(MAX_STATIC_VALUES, self.cancellation.clone());
        let evaluated =
            meter.run(&self.knowledge.graph.0, |dataset| -> Result<Vec<Row>, QueryEvaluationError> {
                let QueryResults::Solutions(solutions) =
                    QueryEvaluator::new().prepare(&query).execute(dataset)?
                else {
                    return Ok(Vec::new());
                };
                let row = |solution: QuerySolution| {
                    let value = |name: &String| {
                        solution.get(name.as_str()).cloned().map(Term::from).unwrap_or_default()
                    };
                    Row::from_iter(names.iter().map(value))
                };
                solutions.take(MAX_STATIC_ROWS + 1).map(|solution| solution.map(row)).collect()
            });
        let rows = evaluated
            .map_err(|overrun| match overrun {
                Overrun::Time => fail("takes too long to evaluate".to_owned()),
                Overrun::Values => {
                    fail(format!("holds more values at once than the limit of {MAX_STATIC_VALUES}"))
                }
            })?
            .map_err(|error| fail(format!("cannot be evaluated: {error}")))?;
        if rows.len() > MAX_STATIC_ROWS {
            return Err(fail(format!("has more solutions than the limit of {MAX_STATIC_ROWS}")));
        } else if rows.is_empty() {
            let hint = if self.knowledge.graph.0.is_empty() {
                ", which is empty; triples of events go inside STREAM"
            } else {
                ""
            };
            let message = format!("this part has no solution in the knowledge base{hint}");
            self.warnings.push(self.syntax.error(&[&first], message));
        }
        let column = |(index, name): (usize, String)| Column {
            name,
            is_certain: rows.iter().all(|row| row[index].is_bound()),
            is_event: false,
        };
        Ok(Table { columns: names.into_iter().enumerate().map(column).collect(), rows })
    }
}
