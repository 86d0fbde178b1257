//! The planner's table.

use std::time::Duration;

use eventlets_plan::{Outcome, Question, Table};

use crate::support::seeds::{self, Seeds};

pub fn run(input: &[u8]) -> Option<()> {
    let table = Table::read("a.csv", input).ok()?;
    let time_limit = Duration::from_millis(50);
    let question = Question { table: &table, required: &table.required, horizon: 2.0, time_limit };
    let outcome = Outcome { name: "all", plan: eventlets_plan::solve(&question).ok()?, question };
    let _ = (eventlets_plan::to_text(&outcome, &[]), eventlets_plan::to_json(&outcome, &[]));
    crate::support::assert_well_formed(&eventlets_plan::draw(&outcome));
    Some(())
}

pub fn seeds() -> Seeds {
    [seeds::examples("logistics.csv"), seeds::documented("csv", &["required"])].concat()
}
