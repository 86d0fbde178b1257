//! The graph of events as SVG, with base events on the left.

use std::collections::BTreeSet;

use eventlets_markup::xml::Tag;

use crate::Outcome;
use crate::table::Kind;

const BOX: [usize; 2] = [230, 44];
const PITCH: [usize; 2] = [320, 60];
const MARGIN: [usize; 2] = [20, 70];
const STYLE: &str = "text{font:13px sans-serif;fill:#1b1f24} rect{stroke:#1b1f24;rx:6px} path{fill:none;stroke:#1b1f24} \
    .simple rect{fill:#d6e9ff} .derived rect{fill:#d8f3d6} .existing rect{fill:#fff1c2} .required rect{stroke-width:3} \
    .none rect{fill:#fff;stroke:#888;stroke-dasharray:4} .none text{fill:#666} path.unused{stroke:#aaa;stroke-dasharray:4}";

/// Each event is to the right of those that it is, or would be, derived from.
fn columns(outcome: &Outcome<'_>) -> Vec<usize> {
    let table = outcome.question.table;
    let derived = |event| table.ways.iter().find(|way| way.event == event && way.kind == Kind::Derived);
    let ways =
        Vec::from_iter((0..table.ids.len()).map(|event| outcome.way(event).or_else(|| derived(event))));
    let mut columns: Vec<Option<usize>> = vec![None; ways.len()];
    loop {
        let placed = columns.iter().flatten().count();
        for (event, way) in ways.iter().enumerate() {
            let mut needs = way.iter().flat_map(|way| &way.needs);
            columns[event] = needs.try_fold(0, |column, &need| Some(column.max(columns[need]? + 1)));
        }
        if placed == columns.iter().flatten().count() {
            return columns.into_iter().map(Option::unwrap_or_default).collect();
        }
    }
}

pub fn draw(outcome: &Outcome<'_>) -> String {
    let (table, columns) = (outcome.question.table, columns(outcome));
    let mut heights = vec![0; columns.iter().max().map_or(0, |last| last + 1)];
    let corners = Vec::from_iter(columns.iter().map(|&column| {
        heights[column] += 1;
        [MARGIN[0] + column * PITCH[0], MARGIN[1] + (heights[column] - 1) * PITCH[1]]
    }));
    let links = BTreeSet::from_iter(
        table.ways.iter().flat_map(|way| way.needs.iter().map(|&need| (need, way.event))),
    );
    let arrows = links.into_iter().map(|(need, event)| {
        let is_used = outcome.way(event).is_some_and(|way| way.needs.contains(&need));
        let ([x, y], [to_x, to_y]) = (corners[need], corners[event]);
        let (x, y, to_y) = (x + BOX[0], y + BOX[1] / 2, to_y + BOX[1] / 2);
        Tag::new("path").with("class", if is_used { "used" } else { "unused" }).with(
            "d",
            format!("M{x} {y}C{} {y} {} {to_y} {to_x} {to_y}m-8 -4l8 4l-8 4", x + 45, to_x as i64 - 45),
        )
    });
    let text = |x: usize, y: usize, words: &str| Tag::new("text").with("x", x).with("y", y).text(words);
    let short = |words: &str| match words.char_indices().nth(32) {
        Some((end, _)) => format!("{}…", &words[..end]),
        None => words.to_owned(),
    };
    let boxes = corners.iter().enumerate().map(|(event, &[x, y])| {
        let (label, choice) = (table.label(event), outcome.choice(event));
        let detail = outcome
            .way(event)
            .map_or("not needed".to_owned(), |way| format!("{}: {choice}", outcome.cost(way)));
        let required = if outcome.question.required.contains(&event) { " required" } else { "" };
        Tag::new("g")
            .with("class", format!("{}{required}", choice.split(' ').next().unwrap_or_default()))
            .holding([
                Tag::new("title").text(format!("{label}, {detail}")),
                Tag::new("rect").with("x", x).with("y", y).with("width", BOX[0]).with("height", BOX[1]),
                text(x + 8, y + 18, &short(&label)),
                text(x + 8, y + 35, &short(&detail)),
            ])
    });
    Tag::new("svg")
        .with("xmlns", "http://www.w3.org/2000/svg")
        .with("width", (MARGIN[0] + heights.len() * PITCH[0]).max(660))
        .with("height", MARGIN[1] + heights.iter().max().unwrap_or(&0) * PITCH[1])
        .with("style", "background:#fff")
        .holding([
            Tag::new("style").text(STYLE),
            text(MARGIN[0], 24, &format!("The plan costs {}.", outcome.plan.cost)),
            text(
                MARGIN[0],
                44,
                "Required events have a thick border. What is dashed is possible, but not chosen.",
            ),
        ])
        .holding(arrows)
        .holding(boxes)
        .document()
}
