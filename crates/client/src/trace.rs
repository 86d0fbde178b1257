//! `trace`.

use std::collections::BTreeMap;

use crate::args::TraceArgs;
use crate::json::{Json, Object};
use crate::request::Request;
use crate::server::Server;
use crate::terminal::count;
use crate::{Stop, terminal};

pub(crate) fn trace(args: &TraceArgs) -> Result<(), Stop> {
    let path = [args.instance.path(), vec!["trace"]].concat();
    let request = Request::get(&path).query("from", args.from.as_ref()).query("limit", args.limit);
    let answer: Object = Server::new(&args.instance.remote)?.fetch(&request)?;
    let steps: Vec<Json> = answer.get("steps")?;
    if args.json {
        terminal::print_json(&steps)?;
    } else {
        for step in &steps {
            terminal::print_lines(&describe(&Object::of(step)?)?)?;
        }
    }
    let mut summary = count(steps.len() as u64, "step");
    summary.extend(answer.text("since").map(|since| format!(" in the history since {since}")));
    if let Some(omitted @ 1..) = answer.get::<Option<u64>>("omitted")? {
        summary += &format!("; {} left out, which a higher --limit shows", count(omitted, "earlier one"));
    }
    terminal::say(summary);
    Ok(())
}

fn describe(step: &Object) -> Result<Vec<String>, String> {
    let heading = ["time", "hook", "event"].into_iter().filter_map(|member| step.text(member));
    let mut lines = vec![heading.collect::<Vec<_>>().join("  ")];
    for (field, change) in step.get::<Option<BTreeMap<String, Object>>>("changes")?.unwrap_or_default() {
        let [from, to] = ["from", "to"].map(|side| change.raw(side).unwrap_or("(unset)"));
        lines.push(format!("    {field}: {from} -> {to}"));
    }
    let published = step.get::<Option<Vec<Json>>>("published")?.unwrap_or_default();
    lines.extend(published.iter().map(|event| format!("    published {event}")));
    let awaited = step.text("waitsFor").filter(|names| !names.is_empty());
    lines.extend(awaited.map(|names| format!("    waits for {names}")));
    for (index, line) in step.text("error").unwrap_or_default().lines().enumerate() {
        lines.push(format!("    {:7} {line}", if index == 0 { "failed:" } else { "" }));
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_tells_null_from_unset_and_keeps_digits() {
        let step = br#"{"time":"T","hook":"onEvent","event":{"n":1.50},"published":[{"type":"A"}],
            "error":"x\ny","waitsFor":["p","q"],
            "changes":{"id":{"from":null,"to":18446744073709551617},"gone":{"from":"a"}}}"#;
        assert_eq!(
            describe(&crate::json::parse(step).unwrap()).unwrap(),
            [
                r#"T  onEvent  {"n":1.50}"#,
                r#"    gone: "a" -> (unset)"#,
                "    id: null -> 18446744073709551617",
                r#"    published {"type":"A"}"#,
                "    waits for p, q",
                "    failed: x",
                "            y",
            ]
        );
    }
}
