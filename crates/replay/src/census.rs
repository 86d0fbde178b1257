//! Notices when a filter or key names an attribute that no event has, or has in a usable type.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use eventlets_engine::App;
use eventlets_expr::{Presence, Reference};
use eventlets_model::xml::{NodeId, NodeKind, Tree, local_name};
use eventlets_model::{Block, Event, Fields, Typing, Value, did_you_mean, json};
use parking_lot::Mutex;

/// Names to suggest come from the first events of each block, up to a total.
const NAMED_EVENTS: usize = 32;
const MAX_NAMES: usize = 2000;

struct Question {
    reference: Reference,
    /// Who asks, such as "the filter of Monitor".
    users: Vec<String>,
    is_answered: AtomicBool,
    /// The kinds of value found, and the one wanted.
    mistyped: Mutex<(BTreeSet<&'static str>, &'static str)>,
}

/// It costs nothing once every attribute has been seen, which is usually at the first events.
#[derive(Default)]
pub struct Census {
    questions: Vec<Question>,
    open: AtomicUsize,
    has_seen_events: AtomicBool,
    names: Mutex<BTreeSet<String>>,
}

impl Census {
    /// Takes references with who uses them.
    pub fn new(references: impl IntoIterator<Item = (String, Reference)>) -> Self {
        let mut questions: Vec<Question> = Vec::new();
        let mut known = HashMap::new();
        for (user, reference) in references {
            let index =
                *known.entry((reference.name().to_owned(), reference.wants())).or_insert(questions.len());
            if index == questions.len() {
                questions.push(Question {
                    reference,
                    users: Vec::new(),
                    is_answered: false.into(),
                    mistyped: Mutex::default(),
                });
            }
            if questions[index].users.last() != Some(&user) {
                questions[index].users.push(user);
            }
        }
        Self { open: questions.len().into(), questions, ..Self::default() }
    }

    pub fn of_app(app: &App) -> Self {
        // A process asks for many kinds of event, of which a file need have only some.
        Self::new(app.prototypes().iter().filter(|prototype| prototype.openers.is_none()).flat_map(
            |prototype| {
                let until =
                    prototype.validity.until.as_ref().map(|until| until.references()).unwrap_or_default();
                let parts = [
                    ("filter", prototype.filter.references()),
                    ("key", prototype.key.references()),
                    ("until", until),
                    ("query", prototype.reads.clone()),
                ];
                parts.into_iter().flat_map(move |(part, references)| {
                    references.into_iter().map(move |reference| {
                        (
                            if prototype.is_statement {
                                prototype.name.clone()
                            } else {
                                format!("the {part} of {}", prototype.name)
                            },
                            reference,
                        )
                    })
                })
            },
        ))
    }

    pub fn observe(&self, block: &Block) {
        if !self.is_open() || block.is_empty() {
            return;
        }
        self.has_seen_events.store(true, Ordering::Relaxed);
        for question in self.questions.iter().filter(|question| !question.is_answered.load(Ordering::Relaxed))
        {
            if question.is_answered_by(block) && !question.is_answered.swap(true, Ordering::Relaxed) {
                self.open.fetch_sub(1, Ordering::Relaxed);
            }
        }
        if self.is_open() {
            let mut names = self.names.lock();
            block.events().take(NAMED_EVENTS).for_each(|event| collect_names(event, &mut names));
        }
    }

    #[inline]
    pub(crate) fn observe_published(&self, line: &[u8]) {
        if eventlets_engine::message::is_line(line) {
            return;
        }
        if self.is_open() {
            let mut block = Block::default();
            if json::decode(&String::from_utf8_lossy(line), &Typing::default(), &mut block).is_ok() {
                self.observe(&block);
            }
        }
    }

    #[inline]
    fn is_open(&self) -> bool {
        self.open.load(Ordering::Relaxed) > 0
    }

    /// A warning for each attribute that was never usable.
    pub fn warnings(&self) -> Vec<String> {
        let names = self.names.lock();
        let warn = |question: &Question| {
            let (name, (found, wanted)) = (question.reference.name(), &*question.mistyped.lock());
            let user = match &question.users[..] {
                [only] => only.clone(),
                users => format!("{} (and {} more)", users[0], users.len() - 1),
            };
            if found.is_empty() {
                let is_alike = |other: &&String| other.starts_with('/') == question.reference.is_xpath();
                let alike = || names.iter().filter(is_alike).map(String::as_str);
                let hint = match did_you_mean(name, alike()) {
                    _ if name == "type" && alike().all(|other| !other.eq_ignore_ascii_case(name)) => {
                        "; --type FIELD names another field for it, and a query can read `from *`".to_owned()
                    }
                    hint if !hint.is_empty() => hint,
                    _ if alike().next().is_none() => "; XPath applies only to XML events".to_owned(),
                    _ => format!("; events had {}", alike().take(12).collect::<Vec<_>>().join(", ")),
                };
                return format!("{user} names `{name}`, which no event had{hint}");
            }
            let hint = match *wanted {
                "text" if found.contains("a number") => format!("; drop the quotes, or pass --text {name}"),
                "a number" if found.contains("text") => format!("; quote the value, or pass --number {name}"),
                _ if *wanted == Value::Bool(true).kind_name() && found.contains("text") => {
                    format!("; CSV and XML have no booleans, so write {name} = 'true'")
                }
                _ => String::new(),
            };
            let found = found.iter().copied().collect::<Vec<_>>().join(" or ");
            format!("{user} needs `{name}` to be {wanted}, but in every event it was {found}{hint}")
        };
        let is_unanswered = |question: &&Question| !question.is_answered.load(Ordering::Relaxed);
        let mut warnings: Vec<String> = self.questions.iter().filter(is_unanswered).map(warn).collect();
        warnings.dedup();
        if self.has_seen_events.load(Ordering::Relaxed) { warnings } else { Vec::new() }
    }
}

impl Question {
    fn is_answered_by(&self, block: &Block) -> bool {
        let mut last_found = "";
        block.events().chain(block.views()).any(|event| match self.reference.presence(event) {
            Presence::Mistyped { found, wanted } if std::mem::replace(&mut last_found, found) != found => {
                let mut mistyped = self.mistyped.lock();
                mistyped.0.insert(found);
                mistyped.1 = wanted;
                false
            }
            presence => presence == Presence::Usable,
        })
    }
}

fn collect_names(event: Event<'_>, names: &mut BTreeSet<String>) {
    collect_fields(event.fields(), "", names);
    event.tree().into_iter().for_each(|tree| collect_paths(tree, Tree::ROOT, "", names));
}

fn collect_fields(fields: Fields<'_>, prefix: &str, names: &mut BTreeSet<String>) {
    for field in
        fields.iter().take(MAX_NAMES.saturating_sub(names.len())).filter(|field| field.name().len() < 100)
    {
        if !prefix.is_empty() || !names.contains(field.name()) {
            names.insert(format!("{prefix}{}", field.name()));
        }
        if let Value::Object(inner) = field.value() {
            collect_fields(inner, &format!("{prefix}{}.", field.name()), names);
        }
    }
}

fn collect_paths(tree: Tree<'_>, node: NodeId, prefix: &str, names: &mut BTreeSet<String>) {
    for member in
        tree.members(node).take(MAX_NAMES.saturating_sub(names.len())).filter(|_| prefix.len() < 200)
    {
        let path = match tree.kind(member) {
            NodeKind::Element => format!("{prefix}/{}", local_name(tree.name(member))),
            NodeKind::Attribute => format!("{prefix}/@{}", local_name(tree.name(member))),
            _ => continue,
        };
        collect_paths(tree, member, &path, names);
        names.insert(path);
    }
}
