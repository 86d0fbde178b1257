//! Replies kept as JSON Lines, which answer in place of services and databases.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};

use eventlets_model::{Number, excerpt};
use serde_json::value::RawValue;

use crate::{Answer, Question, Target, json};

#[derive(Debug, Default)]
pub struct Recorded {
    answers: HashMap<Asked, Answers>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Asked {
    Call { service: String, fingerprint: String },
    AnyCall { service: String },
    Lookup { table: String, key: String },
}

#[derive(Debug, Default)]
struct Answers {
    in_order: Vec<Answer>,
    given: AtomicUsize,
}

impl Recorded {
    /// An error comes with its line, counted from 1.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut recorded = Self::default();
        for (index, line) in text.lines().enumerate() {
            let line = line.trim_start_matches('\u{feff}').trim();
            if !line.is_empty() {
                let (asked, answer) = read_line(line).map_err(|cause| (index + 1, cause))?;
                recorded.push(asked, answer);
            }
        }
        Ok(recorded)
    }

    /// Equal questions get their answers in order, and then the last one again.
    pub fn answer(&self, question: &Question<'_>) -> Option<Answer> {
        let answers = self.answers.get(&Asked::new(question)).or_else(|| match question.target {
            Target::Service => self.answers.get(&Asked::AnyCall { service: question.name.to_owned() }),
            Target::Table => None,
        })?;
        let turn = answers.given.fetch_add(1, Ordering::Relaxed);
        answers.in_order.get(turn).or(answers.in_order.last()).cloned()
    }

    /// What [`Self::parse`] reads, with its line break.
    pub fn line(question: &Question<'_>, answer: &Answer) -> String {
        let [kind, asked, answered] = member_names(question.target);
        let request = match question.target {
            Target::Service => json::compact(question.request),
            Target::Table => json::quote(question.request),
        };
        let (outcome, value) = match answer {
            Ok(value) => (answered, json::compact(value)),
            Err(cause) => ("error", json::quote(cause)),
        };
        format!("{{\"{kind}\":{},\"{asked}\":{request},\"{outcome}\":{value}}}\n", json::quote(question.name))
    }

    fn push(&mut self, asked: Asked, answer: Answer) {
        self.answers.entry(asked).or_default().in_order.push(answer);
    }
}

impl Asked {
    fn new(question: &Question<'_>) -> Self {
        let name = question.name.to_owned();
        match question.target {
            Target::Service => Self::Call { service: name, fingerprint: json::fingerprint(question.request) },
            Target::Table => Self::Lookup { table: name, key: question.request.to_owned() },
        }
    }
}

fn member_names(target: Target) -> [&'static str; 3] {
    match target {
        Target::Service => ["service", "request", "reply"],
        Target::Table => ["table", "key", "row"],
    }
}

fn read_line(line: &str) -> Result<(Asked, Answer), String> {
    let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(line)
        .map_err(|error| format!("this line is not a JSON object, from column {}", error.column().max(1)))?;
    let target = if members.contains_key("table") { Target::Table } else { Target::Service };
    let [kind, asked, answered] = member_names(target);
    let [name, request, value, error] =
        [kind, asked, answered, "error"].map(|member| members.remove(member).map(RawValue::get));

    let name = text(kind, name.ok_or("this line needs \"service\" or \"table\"")?)?;
    // A misspelt "request" would otherwise make the line match every request.
    if let Some(unknown) = members.keys().next() {
        let unknown = excerpt(unknown);
        return Err(format!("{unknown:?} is none of {kind:?}, {asked:?}, {answered:?} and \"error\""));
    }
    let answer = match (value, error) {
        (Some(row), None) if target == Target::Table && row != "null" && !row.starts_with('{') => {
            return Err("\"row\" must be an object or null".to_owned());
        }
        (Some(value), None) => Ok(json::compact(value)),
        (None, Some(cause)) => Err(text("error", cause)?),
        _ => return Err(format!("this line needs either {answered:?} or \"error\"")),
    };
    let asked = match (target, request) {
        (Target::Service, None) => Asked::AnyCall { service: name },
        (Target::Service, Some(request)) => {
            Asked::Call { service: name, fingerprint: json::fingerprint(request) }
        }
        (Target::Table, None) => return Err("this line needs \"key\"".to_owned()),
        (Target::Table, Some(key)) => Asked::Lookup { table: name, key: key_text(key)? },
    };
    Ok((asked, answer))
}

fn text(member: &str, value: &str) -> Result<String, String> {
    serde_json::from_str(value).map_err(|_| format!("{member:?} must be a string"))
}

fn key_text(key: &str) -> Result<String, String> {
    Number::parse(key).map_or_else(|| text("key", key), |number| Ok(number.with_text(str::to_owned)))
}
