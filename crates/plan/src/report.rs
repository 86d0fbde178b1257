//! A plan in words, and as JSON.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::solve::{Plan, Question, tidy};
use crate::table::{Kind, Table, Way};

/// The plan for one set of required events.
pub struct Outcome<'a> {
    pub name: &'a str,
    pub question: Question<'a>,
    pub plan: Plan,
}

impl Outcome<'_> {
    pub(crate) fn way(&self, event: usize) -> Option<&Way> {
        self.plan.choices.get(&event).map(|&way| &self.question.table.ways[way])
    }

    pub(crate) fn cost(&self, way: &Way) -> f64 {
        tidy(way.cost(self.question.horizon))
    }

    pub(crate) fn choice(&self, event: usize) -> String {
        let ids = |way: &Way| Vec::from_iter(way.needs.iter().map(|&need| &*self.question.table.ids[need]));
        match self.way(event) {
            Some(way) if way.kind == Kind::Derived => format!("derived from {}", ids(way).join(", ")),
            way => kind_name(way).to_owned(),
        }
    }

    /// What the plan does differently from the all-simple one. Events that share what they need pay off together.
    fn savings(&self, simple: &Plan) -> Vec<String> {
        let (table, mut groups) = (self.question.table, Vec::<BTreeSet<usize>>::new());
        let differs = |event: &usize| self.plan.choices.get(event) != simple.choices.get(event);
        for &event in self.plan.choices.keys().filter(|event| differs(event)) {
            let bought = self.way(event).into_iter().flat_map(|way| &way.needs);
            let mut group =
                BTreeSet::from_iter(bought.filter(|need| !simple.choices.contains_key(need)).copied());
            group.insert(event);
            groups.retain_mut(|other| other.is_disjoint(&group) || (group.append(other), false).1);
            groups.push(group);
        }
        groups.sort();
        let describe = |group: BTreeSet<usize>| {
            let [before, after] = [simple, &self.plan].map(|plan| {
                let ways = group.iter().filter_map(|event| plan.choices.get(event));
                tidy(ways.map(|&way| self.question.cost(way)).sum())
            });
            let (derived, added): (Vec<usize>, Vec<usize>) =
                group.iter().partition(|event| simple.choices.contains_key(event));
            let [derived, added] = [derived, added]
                .map(|events| Vec::from_iter(events.into_iter().map(|it| table.label(it))).join(", "));
            let added = if added.is_empty() { added } else { format!(", with {added} added,") };
            format!("Deriving {derived}{added} costs {after} instead of {before}.")
        };
        groups.into_iter().map(describe).collect()
    }
}

fn kind_name(way: Option<&Way>) -> &'static str {
    way.map_or("none", |way| match way.kind {
        Kind::Simple => "simple",
        Kind::Derived => "derived",
        Kind::Existing => "existing",
    })
}

fn aligned(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(200);
    let widths = Vec::from_iter((0..rows[0].len()).map(width));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}  "));
        format!("{}\n", String::from_iter(cells).trim_end())
    };
    rows.iter().map(line).collect()
}

fn comparison(table: &Table, scenarios: &[Outcome<'_>]) -> String {
    let row = |head: String, cell: &dyn Fn(&Outcome<'_>) -> String| {
        Vec::from_iter([head].into_iter().chain(scenarios.iter().map(cell)))
    };
    let mut rows = vec![row("scenario".to_owned(), &|it| it.name.to_owned())];
    for event in BTreeSet::from_iter(scenarios.iter().flat_map(|it| it.plan.choices.keys().copied())) {
        rows.push(row(table.label(event), &|it| it.way(event).map_or("-".to_owned(), |_| it.choice(event))));
    }
    let unproven = |plan: &Plan| if plan.is_optimal { "" } else { " (not proven)" };
    rows.push(row("cost".to_owned(), &|it| format!("{}{}", it.plan.cost, unproven(&it.plan))));
    rows.push(row("all simple".to_owned(), &|it| {
        it.question.all_simple().map_or("impossible".to_owned(), |plan| plan.cost.to_string())
    }));
    aligned(&rows)
}

pub fn to_text(main: &Outcome<'_>, scenarios: &[Outcome<'_>]) -> String {
    let (Question { table, required, horizon, .. }, plan) = (&main.question, &main.plan);
    let mut rows = vec![["event", "publisher", "cost", "why"].map(str::to_owned).to_vec()];
    for (&event, &way) in &plan.choices {
        let users = plan.choices.iter().filter(|(_, way)| table.ways[**way].needs.contains(&event));
        let users = Vec::from_iter(users.map(|(&user, _)| &*table.ids[user])).join(", ");
        let why = [
            required.contains(&event).then(|| "required".to_owned()),
            (!users.is_empty()).then(|| format!("needed by {users}")),
        ];
        let cost = main.cost(&table.ways[way]).to_string();
        rows.push(vec![
            table.label(event),
            main.choice(event),
            cost,
            Vec::from_iter(why.into_iter().flatten()).join("; "),
        ]);
    }
    let (mut text, cost) = (aligned(&rows), plan.cost);
    let over = if *horizon > 0.0 { format!(" over a horizon of {horizon}") } else { String::new() };
    let _ = match plan.is_optimal {
        true => writeln!(text, "\nThe cheapest plan costs {cost}{over}."),
        false => writeln!(text, "\nThe best plan found costs {cost}{over}; there may be a cheaper one."),
    };
    match main.question.all_simple() {
        None => text += "Simple publishers alone cannot produce all required events.\n",
        Some(simple) => {
            let saved = tidy(simple.cost - cost);
            let _ = writeln!(text, "Simple publishers alone cost {}, so it saves {saved}.", simple.cost);
            main.savings(&simple).iter().for_each(|line| _ = writeln!(text, "  {line}"));
        }
    }
    if scenarios.is_empty() { text } else { text + "\n" + &comparison(table, scenarios) }
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 { json!(value as i64) } else { json!(value) }
}

fn described(outcome: &Outcome<'_>) -> Value {
    let Question { table, required, .. } = outcome.question;
    let id = |event: usize| {
        let id = &table.ids[event];
        id.parse::<i32>().ok().filter(|number| number.to_string() == *id).map_or(json!(id), Value::from)
    };
    let events = (0..table.ids.len()).map(|event| {
        let way = outcome.way(event);
        json!({
            "id": id(event),
            "event": table.names[event],
            "required": required.contains(&event),
            "choice": kind_name(way),
            "needs": Vec::from_iter(way.iter().flat_map(|way| &way.needs).map(|&need| id(need))),
            "cost": number(way.map_or(0.0, |way| outcome.cost(way))),
        })
    });
    json!({
        "cost": number(outcome.plan.cost),
        "optimal": outcome.plan.is_optimal,
        "allSimpleCost": outcome.question.all_simple().map(|plan| number(plan.cost)),
        "events": Vec::from_iter(events),
    })
}

pub fn to_json(main: &Outcome<'_>, scenarios: &[Outcome<'_>]) -> Value {
    let mut whole = described(main);
    whole["horizon"] = number(main.question.horizon);
    whole["scenarios"] =
        Value::Object(scenarios.iter().map(|it| (it.name.to_owned(), described(it))).collect());
    whole
}
