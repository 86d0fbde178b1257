//! What can be told of an XPath expression without an event.

use super::XPath;
use super::syntax::{Axis, NodeTest, Start, Step, Term};
use crate::expr::Comparison;

impl XPath {
    /// The paths of plain names that the expression follows, from the root and without predicates.
    pub fn named_paths(&self) -> Vec<XPath> {
        let mut paths = Vec::new();
        collect_paths(&self.term, Some(""), &mut paths);
        paths.iter().filter_map(|path| XPath::parse(path).ok()).collect()
    }

    /// Paths that must each select a node with the given text for the expression to hold.
    pub fn required_texts(&self) -> Vec<(XPath, &str)> {
        let mut required = Vec::new();
        collect_required(&self.term, "", &mut required);
        required.into_iter().filter_map(|(path, text)| Some((XPath::parse(&path).ok()?, text))).collect()
    }
}

/// The path that leads to a step's nodes, if it can be written with names alone.
fn extend(path: &str, step: &Step) -> Option<String> {
    match (step.axis, &step.test) {
        (Axis::Child, NodeTest::Name(name)) => Some(format!("{path}/{name}")),
        (Axis::Child, NodeTest::AnyName) => Some(format!("{path}/*")),
        (Axis::Attribute, NodeTest::Name(name)) => Some(format!("{path}/@{name}")),
        (Axis::DescendantOrSelf, NodeTest::Node) => Some(format!("{path}/")),
        (Axis::Itself, NodeTest::Node) => Some(path.to_owned()),
        _ => None,
    }
}

fn origin(start: &Start, context: Option<&str>) -> Option<String> {
    match start {
        Start::Root => Some(String::new()),
        Start::Context => context.map(str::to_owned),
        Start::Nodes(_) => None,
    }
}

fn collect_paths(term: &Term, context: Option<&str>, paths: &mut Vec<String>) {
    let operands: &[Term] = match term {
        Term::Or(terms) | Term::And(terms) | Term::Call(_, terms) => terms,
        Term::Compare(_, sides) | Term::Arithmetic(_, sides) | Term::Modulo(sides) | Term::Union(sides) => {
            &**sides
        }
        Term::Filtered(term, _) | Term::Path(Start::Nodes(term), _) => std::slice::from_ref(term),
        Term::Number(_) | Term::Literal(_) => &[],
        Term::Path(start, steps) => {
            let Some(mut path) = origin(start, context) else { return };
            for step in steps {
                let Some(longer) = extend(&path, step) else { break };
                path = longer;
                step.predicates.iter().for_each(|predicate| collect_paths(predicate, Some(&path), paths));
            }
            return paths.extend(Some(path).filter(|path| !path.is_empty()));
        }
    };
    operands.iter().for_each(|operand| collect_paths(operand, context, paths));
}

/// Returns the path of `term` if it is a plain one.
fn collect_required<'a>(
    term: &'a Term,
    context: &str,
    required: &mut Vec<(String, &'a str)>,
) -> Option<String> {
    match term {
        Term::And(terms) => terms.iter().for_each(|term| drop(collect_required(term, context, required))),
        Term::Compare(Comparison::Equal, sides) => {
            if let [path @ Term::Path(..), Term::Literal(text)]
            | [Term::Literal(text), path @ Term::Path(..)] = &**sides
            {
                let path = collect_required(path, context, required).filter(|path| !path.ends_with('/'))?;
                required.push((path, text));
            }
        }
        Term::Path(start, steps) => {
            let mut path = origin(start, Some(context))?;
            for step in steps {
                path = extend(&path, step)?;
                step.predicates
                    .iter()
                    .for_each(|predicate| drop(collect_required(predicate, &path, required)));
            }
            return Some(path);
        }
        _ => {}
    }
    None
}
