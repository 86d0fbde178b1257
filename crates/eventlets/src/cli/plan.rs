//! `eventlets plan`: the cheapest way to produce the required events.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use eventlets_model::{Millis, excerpt};
use eventlets_plan::{MAX_TABLE_BYTES, Outcome, Question, Table};

use super::args::{Budgets, positive_duration};
use super::{Stop, load, read_file, terminal};
use crate::native::Compiled;

#[derive(clap::Args)]
pub(super) struct PlanArgs {
    /// CSV with the columns id,event,required,simple_cost,derived_cost,needs
    file: PathBuf,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    /// Add the columns simple_recurring and derived_recurring this many times
    #[arg(long, value_name = "PERIODS", value_parser = periods)]
    horizon: Option<f64>,
    /// Compare with a plan for other required events, such as fleet=11,12; may be repeated
    #[arg(long, value_name = "NAME=IDS")]
    scenario: Vec<String>,
    /// Take the events that this app advertises as paid for
    #[arg(long, value_name = "APP")]
    app: Option<PathBuf>,
    /// Draw the graph to this file, as SVG
    #[arg(long, value_name = "FILE")]
    draw: Option<PathBuf>,
    /// Settle for the best plan so far after this long, for each scenario
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = positive_duration)]
    time_limit: Millis,
}

fn periods(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|periods| (0.0..=1e9).contains(periods));
    number.ok_or("write how many times the recurring costs fall due, such as 36")
}

fn scenario(table: &Table, text: &str) -> Result<(String, BTreeSet<usize>), String> {
    let wrong = || format!("--scenario {}: write a name and ids, like fleet=11,12", excerpt(text));
    let (name, ids) = text.split_once('=').ok_or_else(wrong)?;
    let find = |id: &str| {
        table
            .find(id.trim())
            .ok_or_else(|| format!("--scenario {name}: the table has no event `{}`", excerpt(id)))
    };
    Ok((name.to_owned(), ids.split(',').map(find).collect::<Result<_, _>>()?))
}

/// Gives the number of plans that are not proven to be the cheapest.
pub(super) fn plan(compiled: &[Compiled], args: &PlanArgs) -> Result<u64, Stop> {
    let path = args.file.display().to_string();
    let mut table = Table::read(&path, &read_file(&args.file, MAX_TABLE_BYTES)?)?;
    table.warnings.iter().take(20).for_each(terminal::warning);
    if table.ways.iter().any(|way| way.recurring > 0.0) != args.horizon.is_some() {
        terminal::warning(match args.horizon {
            Some(_) => "--horizon does nothing without a cost in simple_recurring or derived_recurring",
            None => "recurring costs are left out; --horizon says how many times they fall due",
        });
    }
    if let Some(folder) = &args.app {
        let app = load::load(compiled, Some(folder), Budgets::AMPLE, false)?.app;
        let types = BTreeSet::from_iter(app.prototypes().iter().flat_map(|it| it.publishes.iter().flatten()));
        if types.into_iter().filter(|name| table.take_as_paid(name)).count() == 0 {
            terminal::warning(format!("{} advertises none of the events in {path}", folder.display()));
        }
    }
    for text in &args.scenario {
        table.scenarios.extend([scenario(&table, text)?]);
    }
    let outcome = |name, required| {
        let (horizon, time_limit) =
            (args.horizon.unwrap_or(0.0), Duration::from_millis(args.time_limit as u64));
        let question = Question { table: &table, required, horizon, time_limit };
        eventlets_plan::solve(&question).map(|plan| Outcome { name, question, plan })
    };
    let main = outcome("", &table.required).map_err(|cause| format!("{path}: {cause}"))?;
    let scenarios = table.scenarios.iter().map(|(name, required)| {
        outcome(name, required).map_err(|cause| format!("{path}: in the scenario {name}, {cause}"))
    });
    let scenarios = scenarios.collect::<Result<Vec<_>, _>>()?;
    if let Some(file) = &args.draw {
        if file.canonicalize().is_ok_and(|file| args.file.canonicalize().is_ok_and(|table| table == file)) {
            return Err(format!("--draw would overwrite the table {path}").into());
        }
        std::fs::write(file, eventlets_plan::draw(&main))
            .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    let report = match args.json {
        true => format!("{}\n", eventlets_plan::to_json(&main, &scenarios)),
        false => terminal::printable(&eventlets_plan::to_text(&main, &scenarios)),
    };
    terminal::print(report.as_bytes())?;
    let unproven = scenarios.iter().chain([&main]).filter(|it| !it.plan.is_optimal).count();
    if unproven > 0 {
        terminal::warning("time ran out before a plan was proven the cheapest; raise --time-limit");
    }
    Ok(unproven as u64)
}
