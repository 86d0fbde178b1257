//! Seeded data for the examples and the benchmark. All of it is made up.

mod cold_chain;
pub mod counting;
mod tolls;
mod visitors;

/// 2026-01-01T00:00:00Z.
const START: i64 = 1_767_225_600_000;

/// Each generated file of the examples, by its path under `examples/`.
pub fn example_files() -> Vec<(&'static str, String)> {
    let counting =
        counting::Workload { events: 600, ids: 40, step_ms: 1500, format: counting::Format::JsonLines };
    let mut lines = Vec::new();
    let _ = counting.write(&mut lines);
    let mut files = vec![("counting/input.jsonl", String::from_utf8_lossy(&lines).into_owned())];
    files.extend(cold_chain::files());
    files.extend(tolls::files());
    files.extend(visitors::files());
    files
}

/// Joins lines in the order of their times.
fn by_time(mut lines: Vec<(i64, String)>) -> String {
    lines.sort_by_key(|(time, _)| *time);
    lines.into_iter().map(|(_, line)| line + "\n").collect()
}
