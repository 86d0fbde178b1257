//! EPL, alone and within eventlets.

mod instantiation;
mod large;
mod owned;
mod refusals;
mod statements;

use serde_json::Value;

use crate::support::{Folder, Outcome, events};

/// From words like `3:A:k=a,v=1`: the second, the type, and attributes, which are JSON or else text.
pub fn stream(words: &str) -> String {
    events(words.split_whitespace().map(|word| {
        let [second, kind, attributes @ ..] = &word.splitn(3, ':').collect::<Vec<_>>()[..] else {
            panic!("{word}")
        };
        let member = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap();
            format!(",\"{name}\":{}", serde_json::from_str(value).unwrap_or(Value::from(value)))
        };
        let members: String = attributes.iter().flat_map(|all| all.split(',')).map(member).collect();
        (second.parse().unwrap(), format!("\"type\":\"{kind}\"{members}"))
    }))
}

/// Words like `3:a,1`: the second, and the values of a row in the order in which they were written.
pub fn words(outcome: &Outcome) -> String {
    let word = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        let time = row["time"].as_str().unwrap();
        let second = 60 * time[14..16].parse::<u32>().unwrap() + time[17..19].parse::<u32>().unwrap();
        let mut columns: Vec<_> = row
            .as_object()
            .unwrap()
            .iter()
            .filter(|(name, _)| !["type", "time"].contains(&name.as_str()))
            .collect();
        columns.sort_by_key(|(name, _)| line.rfind(&format!("{}:", Value::from(name.as_str()))));
        format!(
            "{second}:{}",
            columns.iter().map(|(_, value)| value.to_string().replace('"', "")).collect::<Vec<_>>().join(",")
        )
    };
    outcome.stdout.lines().map(word).collect::<Vec<_>>().join(" ")
}

fn query(epl: &str, input: &str) -> Outcome {
    Folder::new().call(&["query", epl], stream(input))
}
