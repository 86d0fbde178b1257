//! Writes the rows of the result, with `having`, `distinct`, `order by` and `limit`.

use eventlets_engine::Attributes;
use eventlets_model::{Value, json};
use serde::{Deserialize, Serialize};

use super::datum::{Datum, Key, Row};
use super::env::Env;
use super::groups::Group;
use crate::plan::{Plan, Selected};

/// Takes the rows of the result.
pub(crate) type Outlet<'o> = &'o mut dyn FnMut(&Attributes);

/// A row of the result that has to wait for others, with the values that it is ordered by.
#[derive(Serialize, Deserialize)]
pub(super) struct Produced {
    attributes: Attributes,
    order: Vec<Datum>,
}

/// Writes rows at once where it can, and otherwise gathers them.
pub(super) struct Writer<'s> {
    pub scratch: &'s mut Attributes,
    pub outlet: Outlet<'s>,
    pub gathered: Vec<Produced>,
}

fn gathers(plan: &Plan) -> bool {
    plan.is_distinct || !plan.order.is_empty() || plan.limit.is_some()
}

impl Writer<'_> {
    /// Says whether the row passed `having`. With `is_held` it is gathered in any case.
    pub fn row(&mut self, env: &Env<'_>, is_held: bool) -> bool {
        let plan = env.moment.plan;
        if !env.holds(plan.having.as_ref()) {
            return false;
        }
        self.scratch.clear();
        let mut put = |name: &str, value: Value<'_>| {
            self.scratch.begin(name).into_iter().flatten().for_each(|out| json::write_value(out, value))
        };
        for column in &plan.columns {
            match column {
                Selected::Column(name, expr) => put(name, env.value(expr)),
                Selected::Spread(expr) => {
                    let Value::Object(fields) = env.value(expr) else { continue };
                    let is_named = |name: &str| {
                        plan.columns
                            .iter()
                            .any(|other| matches!(other, Selected::Column(other, _) if other == name))
                    };
                    fields
                        .iter()
                        .filter(|field| !is_named(field.name()))
                        .for_each(|field| put(field.name(), field.value()));
                }
            }
        }
        if is_held || gathers(plan) {
            let order = plan.order.iter().map(|(expr, _)| env.value(expr).into()).collect();
            self.gathered.push(Produced { attributes: self.scratch.clone(), order });
        } else {
            (self.outlet)(self.scratch);
        }
        true
    }

    pub fn row_of_group(&mut self, env: &Env<'_>, key: &Key, group: &Group, is_held: bool) {
        let (plan, env) = (env.moment.plan, env.of_group(group));
        let Some(columns) = &plan.key_columns else {
            self.row(&env, is_held);
            return;
        };
        let source = plan.levels[0].source;
        let mut values: Box<[Datum]> = plan.sources[source].columns.iter().map(|_| Datum::Null).collect();
        columns.iter().zip(key.values()).for_each(|(&column, value)| values[column] = value);
        self.row(&env.on(source, &Row { number: 0, values }), is_held);
    }

    /// Gives the gathered rows as one batch.
    #[inline]
    pub fn finish(&mut self, plan: &Plan) {
        if self.gathered.is_empty() {
            return;
        }
        let mut rows = std::mem::take(&mut self.gathered);
        rows.sort_by(|one, other| {
            let orders = one.order.iter().zip(&other.order).zip(&plan.order);
            let mut orders = orders.map(
                |((one, other), (_, is_descending))| {
                    if *is_descending { other.cmp(one) } else { one.cmp(other) }
                },
            );
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        let ((skipped, given), mut seen) = (plan.limit.unwrap_or((0, usize::MAX)), hashbrown::HashSet::new());
        let rows = rows
            .iter()
            .map(|row| &row.attributes)
            .filter(|attributes| !plan.is_distinct || seen.insert(*attributes));
        rows.skip(skipped).take(given).for_each(&mut self.outlet);
    }
}
