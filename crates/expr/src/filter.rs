//! A filter in either language.

use eventlets_model::{Block, Draft, Event, Path, family, prefetch_whole};

use crate::expr::{Comparison, Constant, Expr};
use crate::xpath::XPath;
use crate::{Reference, SyntaxError, is_xpath, reference, selector};

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Selector(Expr),
    XPath(XPath),
}

/// A JMS selector, or XPath if it starts with `/`. The default lets every event pass.
#[derive(Clone, Debug)]
pub struct Filter {
    text: String,
    pub(crate) condition: Condition,
    doubts: Vec<SyntaxError>,
}

impl Default for Filter {
    fn default() -> Self {
        let condition = Condition::Selector(Expr::Constant(Constant::Bool(true)));
        Self { text: String::new(), condition, doubts: Vec::new() }
    }
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let (condition, doubts) = if is_xpath(text) {
            (Condition::XPath(XPath::parse(text)?), Vec::new())
        } else {
            let (mut expr, doubts) = selector::parse(text)?;
            add_descendants(&mut expr);
            (Condition::Selector(expr), doubts)
        };
        Ok(Self { text: text.to_owned(), condition, doubts })
    }

    /// A condition that another language compiled, with how to show it.
    pub fn compiled(text: String, expr: Expr) -> Self {
        Self { text, condition: Condition::Selector(expr), doubts: Vec::new() }
    }

    /// The types of which an event must have one to pass, if the filter says so.
    pub fn required_types(&self) -> Option<Vec<&str>> {
        if let Condition::Selector(expr) = &self.condition { required_types(expr) } else { None }
    }

    /// An XPath filter matches only XML events that were decoded with their tree.
    #[inline]
    pub fn matches(&self, event: Event<'_>) -> bool {
        match &self.condition {
            Condition::Selector(Expr::Constant(Constant::Bool(always))) => *always,
            Condition::Selector(expr) => expr.test(event.fields()) == Some(true),
            Condition::XPath(xpath) => event.tree().is_some_and(|tree| xpath.holds(tree)),
        }
    }

    /// Fetches its terms into the cache side by side.
    pub fn warm(&self) {
        let terms = self.selector().map_or(&[][..], Expr::operands);
        prefetch_whole(terms);
        terms.iter().for_each(|term| prefetch_whole(term.operands()));
    }

    /// `None` for XPath.
    pub fn selector(&self) -> Option<&Expr> {
        if let Condition::Selector(expr) = &self.condition { Some(expr) } else { None }
    }

    pub fn with_text(self, text: &str) -> Self {
        Self { text: text.into(), ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_xpath(&self) -> bool {
        matches!(self.condition, Condition::XPath(_))
    }

    /// Parts that are legal but can never hold.
    pub fn doubts(&self) -> &[SyntaxError] {
        &self.doubts
    }

    /// The attributes that the filter reads.
    pub fn references(&self) -> Vec<Reference> {
        match &self.condition {
            Condition::Selector(expr) => reference::in_selector(expr),
            Condition::XPath(xpath) => reference::in_xpath(xpath),
        }
    }

    /// Whether some published event of this type could pass.
    pub fn may_accept_type(&self, event_type: &str) -> bool {
        let Condition::Selector(expr) = &self.condition else { return false };
        let mut block = Block::default();
        let mut draft = Draft::new(&mut block, "");
        let name = draft.name("type");
        draft.text(name, event_type);
        draft.finish();
        expr.test_partly(block.event(0).fields()) != Some(false)
    }

    /// The types that the filter asks for by name.
    pub fn named_types(&self) -> Vec<&str> {
        let mut types = Vec::new();
        if let Condition::Selector(expr) = &self.condition {
            collect_types(expr, &mut types);
        }
        types.sort_unstable();
        types.dedup();
        types
    }
}

/// Makes each test for a type of the [`family`] hold for its descendants too.
fn add_descendants(expr: &mut Expr) {
    let (names, is_negated) = match (&*expr, expr.as_attribute_test()) {
        (Expr::In(subject, list), _) if matches!(&**subject, Expr::Attribute(path) if path.as_str() == "type") => {
            (&list[..], false)
        }
        (_, Some((path, comparison, Constant::Text(name))))
            if path.as_str() == "type" && comparison.is_equality() =>
        {
            (std::slice::from_ref(name), comparison == Comparison::NotEqual)
        }
        _ => (&[][..], false),
    };
    if names.iter().any(|name| !family::children(name).is_empty()) {
        let all: std::collections::BTreeSet<_> =
            names.iter().flat_map(|name| family::with_descendants(name)).collect();
        let test = Expr::In(
            Box::new(Expr::Attribute(Path::new(&["type"]))),
            all.into_iter().map(str::to_owned).collect(),
        );
        *expr = if is_negated { Expr::Not(Box::new(test)) } else { test };
        return;
    }
    match expr {
        Expr::And(terms) | Expr::Or(terms) => terms.iter_mut().for_each(add_descendants),
        Expr::Not(inner) => add_descendants(inner),
        _ => {}
    }
}

fn collect_types<'a>(expr: &'a Expr, types: &mut Vec<&'a str>) {
    match expr {
        Expr::And(terms) | Expr::Or(terms) => terms.iter().for_each(|term| collect_types(term, types)),
        Expr::In(subject, list) if matches!(&**subject, Expr::Attribute(path) if path.as_str() == "type") => {
            types.extend(list.iter().map(String::as_str));
        }
        _ => {
            if let Some((path, Comparison::Equal, Constant::Text(name))) = expr.as_attribute_test()
                && path.as_str() == "type"
            {
                types.push(name);
            }
        }
    }
}

fn required_types(expr: &Expr) -> Option<Vec<&str>> {
    match expr {
        Expr::And(terms) => terms.iter().find_map(required_types),
        Expr::Or(terms) => Some(terms.iter().map(required_types).collect::<Option<Vec<_>>>()?.concat()),
        _ => {
            let mut types = Vec::new();
            collect_types(expr, &mut types);
            (!types.is_empty()).then_some(types)
        }
    }
}
