//! The cheapest choice, as an integer program.
//!
//! Each way is a binary variable. That no derivation is circular would take exponentially many constraints, so each is
//! added once a solution breaks it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use microlp::{ComparisonOp, OptimizationDirection, Problem, SolutionStatus, SolveOptions, Variable};

use crate::table::{Kind, MAX_COST, Table};

const EPSILON: f64 = 1e-6;

/// How much of each way a solution takes.
type Values = BTreeMap<usize, f64>;

pub struct Question<'a> {
    pub table: &'a Table,
    pub required: &'a BTreeSet<usize>,
    /// How many times recurring costs fall due.
    pub horizon: f64,
    pub time_limit: Duration,
}

pub struct Plan {
    /// For each event that is produced, the index of its way.
    pub choices: BTreeMap<usize, usize>,
    pub cost: f64,
    /// Unless time ran out, nothing is cheaper.
    pub is_optimal: bool,
}

/// Sums of decimal fractions are shown without the noise of binary ones.
pub(crate) fn tidy(cost: f64) -> f64 {
    format!("{cost:.14e}").parse::<f64>().unwrap_or(cost) + 0.0
}

impl Question<'_> {
    pub(crate) fn cost(&self, way: usize) -> f64 {
        self.table.ways[way].cost(self.horizon)
    }

    /// For each event that these ways produce without a circle, the one that is cheapest if nothing is shared.
    fn founded(&self, ways: &[usize], price: &dyn Fn(usize) -> f64) -> BTreeMap<usize, usize> {
        let all = &self.table.ways;
        let mut waiting = vec![Vec::new(); self.table.ids.len()];
        let (mut open, mut ready, mut found) = (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        for &way in ways {
            all[way].needs.iter().for_each(|&need| waiting[need].push(way));
            open.insert(way, (all[way].needs.len(), price(way)));
            // The bits of numbers that are not negative are in their order.
            ready.extend(all[way].needs.is_empty().then(|| (price(way).to_bits(), way)));
        }
        while let Some((bits, way)) = ready.pop_first() {
            if *found.entry(all[way].event).or_insert(way) != way {
                continue;
            }
            for next in &waiting[all[way].event] {
                let Some((missing, cost)) = open.get_mut(next) else { continue };
                (*missing, *cost) = (*missing - 1, *cost + f64::from_bits(bits));
                ready.extend((*missing == 0).then(|| (cost.to_bits(), *next)));
            }
        }
        found
    }

    /// The events that the required ones lead to through these ways.
    fn reached(&self, ways: &[usize]) -> BTreeSet<usize> {
        let mut needs = vec![Vec::new(); self.table.ids.len()];
        ways.iter().map(|&way| &self.table.ways[way]).for_each(|way| needs[way.event].extend(&way.needs));
        let (mut seen, mut open) = (self.required.clone(), Vec::from_iter(self.required.iter().copied()));
        while let Some(event) = open.pop() {
            open.extend(needs[event].iter().filter(|&&need| seen.insert(need)));
        }
        seen
    }

    /// `None` if the ways leave a required event out.
    fn plan_within(&self, ways: &[usize]) -> Option<Plan> {
        self.plan_by(ways, &|way| self.cost(way))
    }

    /// Replaces one way at a time by the cheapest detour, while that helps.
    fn improve(&self, mut best: Plan, ways: &[usize], is_in_time: impl Fn() -> bool) -> Plan {
        loop {
            let before = best.cost;
            for banned in
                Vec::from_iter(best.choices.values().copied()).into_iter().take_while(|_| is_in_time())
            {
                let is_paid = |way: usize| best.choices.get(&self.table.ways[way].event) == Some(&way);
                let others = Vec::from_iter(ways.iter().copied().filter(|&way| way != banned));
                let detour = self.plan_by(&others, &|way| if is_paid(way) { 0.0 } else { self.cost(way) });
                best = detour.filter(|plan| plan.cost < best.cost).unwrap_or(best);
            }
            if best.cost == before {
                return best;
            }
        }
    }

    fn plan_by(&self, ways: &[usize], price: &dyn Fn(usize) -> f64) -> Option<Plan> {
        let mut choices = self.founded(ways, price);
        let used = self.reached(&Vec::from_iter(choices.values().copied()));
        choices.retain(|event, _| used.contains(event));
        let cost = tidy(choices.values().map(|&way| self.cost(way)).sum());
        (choices.len() == used.len()).then_some(Plan { choices, cost, is_optimal: true })
    }

    pub fn all_simple(&self) -> Option<Plan> {
        let ways = self.table.ways.iter().enumerate().filter(|(_, way)| way.kind != Kind::Derived);
        self.plan_within(&Vec::from_iter(ways.map(|(index, _)| index)))
    }

    /// Without those that cannot be had, that no required event leads to, or that are no cheaper than a simple one.
    fn useful_ways(&self, founded: &BTreeMap<usize, usize>) -> Vec<usize> {
        let all = &self.table.ways;
        let mut simplest = BTreeMap::new();
        for (index, way) in all.iter().enumerate().filter(|(_, way)| way.needs.is_empty()) {
            let best = simplest.entry(way.event).or_insert(index);
            *best = if self.cost(index) < self.cost(*best) { index } else { *best };
        }
        let is_useful = |&index: &usize| {
            let way = &all[index];
            way.needs.iter().all(|need| *need != way.event && founded.contains_key(need))
                && simplest
                    .get(&way.event)
                    .is_none_or(|&best| best == index || self.cost(index) < self.cost(best))
        };
        let mut ways = Vec::from_iter((0..all.len()).filter(is_useful));
        let reached = self.reached(&ways);
        ways.retain(|&way| reached.contains(&all[way].event));
        ways
    }

    fn impossible(&self, founded: &BTreeMap<usize, usize>) -> String {
        let lacking = self.required.iter().filter(|event| !founded.contains_key(event));
        let explain = |&event: &usize| {
            let ways = self.table.ways.iter().filter(|way| way.event == event);
            let needs = ways.flat_map(|way| &way.needs).filter(|need| !founded.contains_key(need));
            let needs = BTreeSet::from_iter(needs).into_iter().take(5).map(|&need| self.table.label(need));
            let why = match needs.collect::<Vec<_>>().join(", ") {
                none if none.is_empty() => "it has no cost of either kind".to_owned(),
                needs => {
                    format!("it has no simple cost, and what it needs is impossible or circular: {needs}")
                }
            };
            format!("the required event {} cannot be produced: {why}", self.table.label(event))
        };
        lacking.take(10).map(explain).collect::<Vec<_>>().join("\n")
    }
}

struct Program<'a> {
    question: &'a Question<'a>,
    /// The ways of each event.
    ways: BTreeMap<usize, Vec<usize>>,
    /// Each is a sum of ways, by their coefficients, that must not be negative.
    rows: BTreeSet<Vec<(usize, i8)>>,
}

impl<'a> Program<'a> {
    fn new(question: &'a Question<'a>, useful: &[usize]) -> Self {
        let (all, mut ways) = (&question.table.ways, BTreeMap::<_, Vec<_>>::new());
        useful.iter().for_each(|&way| ways.entry(all[way].event).or_default().push(way));
        let mut rows = BTreeSet::new();
        for (event, own) in &ways {
            for need in BTreeSet::from_iter(own.iter().flat_map(|&way| &all[way].needs)) {
                let users = own.iter().filter(|&&way| all[way].needs.contains(need)).map(|&way| (way, -1));
                let makers = ways[need].iter().filter(|&&way| !all[way].needs.contains(event));
                rows.insert(users.chain(makers.map(|&way| (way, 1))).collect());
            }
        }
        Self { question, ways, rows }
    }

    /// An event of a set is only produced if some way leads into the set from outside.
    fn forbid(&mut self, set: &BTreeSet<usize>, values: &Values) -> bool {
        let all = &self.question.table.ways;
        let enters = |way: &usize| !all[*way].needs.iter().any(|need| set.contains(need));
        let mut is_new = false;
        for event in set {
            let inner = self.ways[event].iter().filter(|way| !enters(way)).map(|&way| (way, -1));
            let others = set.iter().filter(|other| *other != event).flat_map(|other| &self.ways[other]);
            let row: Vec<_> = inner.chain(others.filter(|way| enters(way)).map(|&way| (way, 1))).collect();
            let slack: f64 = row.iter().map(|(way, sign)| values[way] * f64::from(*sign)).sum();
            is_new |= slack < -EPSILON && self.rows.insert(row);
        }
        is_new
    }

    /// Forbids the circles of a solution, in which ways may be chosen in part. Says whether it had any.
    fn forbid_circles(&mut self, values: &Values) -> bool {
        let (all, mut is_new) = (&self.question.table.ways, false);
        let mut needs = BTreeMap::<usize, Vec<usize>>::new();
        for (&way, _) in values.iter().filter(|(_, value)| **value > EPSILON) {
            needs.entry(all[way].event).or_default().extend(&all[way].needs);
        }
        for circle in BTreeSet::from_iter(needs.keys().filter_map(|&event| shortest_circle(event, &needs))) {
            is_new |= self.forbid(&circle, values);
        }
        is_new
    }

    /// The value of each way, and whether that is the optimum. `None` if time ran out first.
    fn solve(&self, is_whole: bool, limit: Duration) -> Result<Option<(Values, bool)>, String> {
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let mut variable = |&way: &usize| match is_whole {
            true => (way, problem.add_binary_var(self.question.cost(way))),
            false => (way, problem.add_var(self.question.cost(way), (0.0, 1.0))),
        };
        let variables: BTreeMap<usize, Variable> = self.ways.values().flatten().map(&mut variable).collect();
        for (event, ways) in &self.ways {
            let relation =
                if self.question.required.contains(event) { ComparisonOp::Eq } else { ComparisonOp::Le };
            problem.add_constraint(
                Vec::from_iter(ways.iter().map(|way| (variables[way], 1.0))),
                relation,
                1.0,
            );
        }
        for row in &self.rows {
            let terms = row.iter().map(|(way, sign)| (variables[way], f64::from(*sign)));
            problem.add_constraint(Vec::from_iter(terms), ComparisonOp::Ge, 0.0);
        }
        let mut options = SolveOptions::default();
        options.time_limit = Some(limit);
        let outcome = problem.solve_with(options).map_err(|error| format!("the solver failed: {error}"))?;
        Ok(outcome.solution().map(|solution| {
            let values = variables.iter().map(|(&way, &variable)| (way, solution.var_value(variable)));
            (values.collect(), solution.status() == SolutionStatus::Optimal)
        }))
    }
}

fn shortest_circle(start: usize, needs: &BTreeMap<usize, Vec<usize>>) -> Option<BTreeSet<usize>> {
    let (mut before, mut open) = (BTreeMap::new(), std::collections::VecDeque::from([start]));
    while !before.contains_key(&start) {
        let event = open.pop_front()?;
        for &need in needs.get(&event).into_iter().flatten() {
            before.entry(need).or_insert_with(|| (open.push_back(need), event).1);
        }
    }
    let back = |event: &usize| before.get(event).copied().filter(|&event| event != start);
    Some(std::iter::successors(Some(start), back).collect())
}

pub fn solve(question: &Question<'_>) -> Result<Plan, String> {
    let everything = Vec::from_iter(0..question.table.ways.len());
    if everything.iter().any(|&way| question.cost(way) > MAX_COST) {
        return Err("over this horizon, a cost is beyond the limit of 10^12; use a larger unit".to_owned());
    }
    let founded = question.founded(&everything, &|way| question.cost(way));
    let mut best = question.plan_within(&everything).ok_or_else(|| question.impossible(&founded))?;
    let (useful, start) = (question.useful_ways(&founded), Instant::now());
    // Most circles show already without whole numbers, which is much quicker to solve.
    let (mut program, mut is_whole) = (Program::new(question, &useful), false);
    while !useful.is_empty() {
        let left = question.time_limit.saturating_sub(start.elapsed());
        let Some((values, is_optimal)) = program.solve(is_whole, left)? else {
            return Ok(Plan { is_optimal: false, ..best });
        };
        // What the solution suggests is a plan even if that has circles or fractions.
        let mut plan = question.plan_by(&useful, &|way| question.cost(way) * (1.0 - values[&way]).max(0.0));
        if !is_optimal {
            let overtime = question.time_limit.saturating_add(question.time_limit / 10);
            plan = plan.map(|plan| question.improve(plan, &useful, || start.elapsed() < overtime));
        }
        let chosen = Vec::from_iter(useful.iter().copied().filter(|way| values[way] > 0.5));
        let exact = question.plan_within(&chosen).filter(|_| is_whole && is_optimal);
        let is_done = exact.is_some();
        best = plan
            .into_iter()
            .chain(exact)
            .fold(best, |best, plan| if plan.cost < best.cost { plan } else { best });
        if is_done {
            break;
        }
        let has_circles = program.forbid_circles(&values);
        if !is_optimal || is_whole && !has_circles {
            return Ok(Plan { is_optimal: false, ..best });
        }
        is_whole |= !has_circles;
    }
    Ok(best)
}
