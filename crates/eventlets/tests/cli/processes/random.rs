//! Seeded random models take the same paths here and in SpiffWorkflow.

use serde_json::{Value, json};

use super::conversions::{BPEL, BPMN, assert_valid};
use super::{definitions, flows, of_type, peer};
use crate::support::Folder;

const FLAGS: usize = 6;

struct Author {
    random: fastrand::Rng,
    count: usize,
    xml: String,
    loops: usize,
}

impl Author {
    fn id(&mut self, prefix: &str) -> String {
        self.count += 1;
        format!("{prefix}{}", self.count)
    }

    fn node(&mut self, tag: &str, prefix: &str) -> String {
        let id = self.id(prefix);
        self.xml += &format!(r#"<{tag} id="{id}"/>"#);
        id
    }

    /// Scripts are written for both languages: `@` is `data.` or nothing.
    fn script(&mut self, text: &str) -> String {
        let id = self.id("k");
        self.xml += &format!(r#"<scriptTask id="{id}"><script>{text}</script></scriptTask>"#);
        id
    }

    fn link(&mut self, chains: &str) {
        self.xml += &flows(chains);
    }

    fn condition(&mut self) -> String {
        format!("v{}=={}", self.random.usize(..FLAGS), self.random.u8(..2))
    }

    fn scope(&mut self, depth: u8) {
        let (start, (first, last), end) =
            (self.node("startEvent", "s"), self.block(depth), self.node("endEvent", "e"));
        self.link(&format!("{start}>{first} {last}>{end}"));
    }

    /// Returns its first node and its last.
    fn block(&mut self, depth: u8) -> (String, String) {
        // SpiffWorkflow 3.2 fails with an exception at an inclusive join within a loop.
        let kind = if depth == 0 { 0 } else { self.random.u8(..if self.loops > 0 { 7 } else { 8 }) };
        match kind {
            0 => Some(self.node("task", "t")).map(|task| (task.clone(), task)).unwrap(),
            1 | 2 => {
                let (first, second) = (self.block(depth - 1), self.block(depth - 1));
                self.link(&format!("{}>{}", first.1, second.0));
                (first.0, second.1)
            }
            3 => {
                let id = self.id("sub");
                self.xml += &format!(r#"<subProcess id="{id}">"#);
                self.scope(depth - 1);
                self.xml += "</subProcess>";
                (id.clone(), id)
            }
            4 => {
                let (counter, turns) = (self.id("n"), self.random.u8(1..4));
                let (reset, count) = (
                    self.script(&format!("@{counter} = 0")),
                    self.script(&format!("@{counter} = @{counter} + 1")),
                );
                let [join, split, after] = [(); 3].map(|()| self.node("exclusiveGateway", "g"));
                self.loops += 1;
                let (first, last) = self.block(depth - 1);
                self.loops -= 1;
                self.link(&format!("{reset}>{join}>{first} {last}>{count}>{split}>{join}[{counter}!={turns}] {split}>{after}[{counter}=={turns}]"));
                (reset, after)
            }
            _ => {
                let tag = ["exclusiveGateway", "parallelGateway", "inclusiveGateway"][usize::from(kind - 5)];
                let (split, join) = (self.id("g"), self.node(tag, "g"));
                let branches: Vec<_> = (0..self.random.u8(2..4)).map(|_| self.block(depth - 1)).collect();
                let default = if kind == 6 {
                    String::new()
                } else {
                    format!(r#" default="{split}_{}""#, branches[branches.len() - 1].0)
                };
                self.xml += &format!(r#"<{tag} id="{split}"{default}/>"#);
                for (index, (first, last)) in branches.iter().enumerate() {
                    let condition = if kind == 6 || index == branches.len() - 1 {
                        String::new()
                    } else {
                        format!("[{}]", self.condition())
                    };
                    self.link(&format!("{split}>{first}{condition} {last}>{join}"));
                }
                (split, join)
            }
        }
    }
}

#[test]
fn random_models_take_the_same_paths_as_in_spiffworkflow() {
    let (mut author, mut cases) =
        (Author { random: fastrand::Rng::with_seed(8), count: 0, xml: String::new(), loops: 0 }, Vec::new());
    let models = std::env::var("EVENTLETS_SEEDS").map_or(40, |count| count.parse().unwrap());
    for model in 0..models {
        author.xml += &format!(r#"<process id="P{model}" isExecutable="true">"#);
        author.scope(4);
        author.xml += "</process>";
        for instance in 0..4 {
            let mut case =
                json!({ "type": "StartProcess", "process": format!("P{model}"), "instance": instance });
            (0..FLAGS).for_each(|flag| case[format!("v{flag}")] = author.random.u8(..2).into());
            cases.push(case);
        }
    }
    let [ours, theirs] = ["data.", ""].map(|prefix| definitions(&author.xml.replace('@', prefix)));
    let folder = Folder::new()
        .file("ours.bpmn", ours)
        .file("theirs.bpmn", theirs)
        .file("cases.json", json!(cases).to_string());
    let tasks = |ending: &Value| {
        let mut tasks: Vec<_> = ending["path"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str)
            .filter(|id| id.starts_with('t'))
            .collect();
        tasks.sort_unstable();
        assert_eq!(ending["status"], "completed");
        json!(tasks)
    };
    let endings =
        of_type(&folder.run("run ours.bpmn cases.json", "").without_warnings().rows(), "ProcessEnded");
    let expected = peer(&folder, &["paths", "theirs.bpmn", "cases.json"]);
    assert_eq!(endings.len(), cases.len());
    for (ending, expected) in endings.iter().zip(expected.as_array().unwrap()) {
        assert_eq!(tasks(ending), *expected, "{ending}");
    }
    assert_valid(BPMN, &[folder.run("convert ours.bpmn --to bpmn", "").exits(0).stdout]);
    let export =
        |model| folder.run(&format!("convert ours.bpmn --to bpel --process P{model}"), "").exits(0).stdout;
    assert_valid(BPEL, &(0..models.min(20)).map(export).collect::<Vec<_>>());
}
