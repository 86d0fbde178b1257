//! What an expression reads, so that a run can say when no event had it.

use eventlets_model::{Event, Path, Value};
use hashbrown::HashMap;

use crate::expr::Expr;
use crate::xpath::XPath;

#[derive(Clone, Debug)]
enum Target {
    Attribute(Path),
    Nodes(XPath),
}

/// An attribute or an XML path that an expression names.
#[derive(Clone, Debug)]
pub struct Reference {
    target: Target,
    /// The [`Value::kind_name`] that the expression needs it to have.
    wants: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Absent,
    /// It is there, but as `found` it can never compare with what is `wanted`.
    Mistyped {
        found: &'static str,
        wanted: &'static str,
    },
    Usable,
}

impl Reference {
    pub fn attribute(path: &Path) -> Self {
        Self { target: Target::Attribute(path.clone()), wants: None }
    }

    pub fn name(&self) -> &str {
        match &self.target {
            Target::Attribute(path) => path.as_str(),
            Target::Nodes(xpath) => xpath.text(),
        }
    }

    pub fn wants(&self) -> Option<&'static str> {
        self.wants
    }

    pub fn is_xpath(&self) -> bool {
        matches!(self.target, Target::Nodes(_))
    }

    pub fn presence(&self, event: Event<'_>) -> Presence {
        match &self.target {
            Target::Nodes(xpath) if event.tree().is_some_and(|tree| xpath.holds(tree)) => Presence::Usable,
            Target::Nodes(_) => Presence::Absent,
            Target::Attribute(path) => match (path.get(event.fields()), self.wants) {
                (None, _) => Presence::Absent,
                (Some(value), Some(wanted)) if value.kind_name() != wanted => {
                    Presence::Mistyped { found: value.kind_name(), wanted }
                }
                _ => Presence::Usable,
            },
        }
    }
}

pub(crate) fn in_selector(expr: &Expr) -> Vec<Reference> {
    let mut references = Vec::new();
    collect(expr, Some(Value::Bool(true).kind_name()), &mut references);
    references
}

fn collect(expr: &Expr, wants: Option<&'static str>, references: &mut Vec<Reference>) {
    let children_want = match expr {
        Expr::Attribute(path) => return references.push(Reference { wants, ..Reference::attribute(path) }),
        Expr::Compare(comparison, _) if comparison.is_equality() => {
            expr.as_attribute_test().map(|(_, _, constant)| constant.value())
        }
        Expr::Compare(..) | Expr::Arithmetic(..) => Some(Value::Int(0)),
        Expr::In(..) | Expr::Like(..) => Some(Value::Text("")),
        Expr::And(_) | Expr::Or(_) | Expr::Not(_) => Some(Value::Bool(true)),
        Expr::IsNull(_) | Expr::Constant(_) | Expr::Slot(_) | Expr::Call(..) => None,
    };
    let first = references.len();
    expr.operands().iter().for_each(|child| collect(child, children_want.map(Value::kind_name), references));
    if matches!(expr, Expr::Or(_)) {
        allow_either_kind(&mut references[first..]);
    }
}

/// `id = 17 OR id = '17'` is content with a number, and with text.
fn allow_either_kind(alternatives: &mut [Reference]) {
    let mut wanted: HashMap<String, Option<&str>> = HashMap::new();
    for reference in alternatives.iter().filter(|reference| reference.wants.is_some()) {
        let kind = wanted.entry_ref(reference.name()).or_insert(reference.wants);
        *kind = kind.filter(|kind| Some(*kind) == reference.wants);
    }
    for reference in alternatives {
        reference.wants = reference.wants.filter(|_| wanted[reference.name()].is_some());
    }
}

pub(crate) fn in_xpath(xpath: &XPath) -> Vec<Reference> {
    xpath
        .named_paths()
        .into_iter()
        .map(|path| Reference { target: Target::Nodes(path), wants: None })
        .collect()
}
