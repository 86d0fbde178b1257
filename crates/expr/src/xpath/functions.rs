//! The core function library of XPath 1.0.

use std::borrow::Cow;

use eventlets_model::did_you_mean;
use eventlets_model::xml::{NodeId, NodeKind, Tree, local_name};

use super::axis::{lineage, namespaces};
use super::eval::{Focus, to_number};
use super::syntax::{Start, Term, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Boolean,
    Contains,
    False,
    Lang,
    Not,
    StartsWith,
    True,
    Ceiling,
    Count,
    Floor,
    Last,
    Number,
    Position,
    Round,
    StringLength,
    Sum,
    Concat,
    LocalName,
    Name,
    NamespaceUri,
    NormalizeSpace,
    String,
    Substring,
    SubstringAfter,
    SubstringBefore,
    Translate,
    Id,
}

/// Name, function, and the least and most arguments.
const LIBRARY: [(&str, Function, usize, usize); 27] = [
    ("boolean", Function::Boolean, 1, 1),
    ("ceiling", Function::Ceiling, 1, 1),
    ("concat", Function::Concat, 2, usize::MAX),
    ("contains", Function::Contains, 2, 2),
    ("count", Function::Count, 1, 1),
    ("false", Function::False, 0, 0),
    ("floor", Function::Floor, 1, 1),
    ("id", Function::Id, 1, 1),
    ("lang", Function::Lang, 1, 1),
    ("last", Function::Last, 0, 0),
    ("local-name", Function::LocalName, 0, 1),
    ("name", Function::Name, 0, 1),
    ("namespace-uri", Function::NamespaceUri, 0, 1),
    ("normalize-space", Function::NormalizeSpace, 0, 1),
    ("not", Function::Not, 1, 1),
    ("number", Function::Number, 0, 1),
    ("position", Function::Position, 0, 0),
    ("round", Function::Round, 1, 1),
    ("starts-with", Function::StartsWith, 2, 2),
    ("string", Function::String, 0, 1),
    ("string-length", Function::StringLength, 0, 1),
    ("substring", Function::Substring, 2, 3),
    ("substring-after", Function::SubstringAfter, 2, 2),
    ("substring-before", Function::SubstringBefore, 2, 2),
    ("sum", Function::Sum, 1, 1),
    ("translate", Function::Translate, 3, 3),
    ("true", Function::True, 0, 0),
];

impl Function {
    /// Checks a call, and supplies the context node where it is the default argument.
    pub fn resolve(name: &str, arguments: &mut Vec<Term>) -> Result<Self, String> {
        let &(_, function, least, most) = LIBRARY.iter().find(|entry| entry.0 == name).ok_or_else(|| {
            format!("XPath 1.0 has no function {name}(){}", did_you_mean(name, LIBRARY.map(|entry| entry.0)))
        })?;
        if !(least..=most).contains(&arguments.len()) {
            return Err(format!("{name}() does not take {} arguments", arguments.len()));
        }
        if arguments.is_empty() && most == 1 {
            arguments.push(Term::Path(Start::Context, Vec::new()));
        }
        let takes_nodes =
            matches!(function, Self::Count | Self::Sum | Self::LocalName | Self::Name | Self::NamespaceUri);
        if takes_nodes && arguments[0].yields() != Type::Nodes {
            return Err(format!("{name}() takes a path"));
        }
        Ok(function)
    }

    /// Relies on the order of the variants. With no DTD nothing has an id, so `id()` is always empty.
    pub fn yields(self) -> Type {
        match self as u8 {
            index if index <= Self::True as u8 => Type::Boolean,
            index if index <= Self::Sum as u8 => Type::Number,
            index if index <= Self::Translate as u8 => Type::String,
            _ => Type::Nodes,
        }
    }

    pub fn boolean<'a>(self, focus: Focus<'a>, arguments: &'a [Term]) -> bool {
        let string = |index: usize| focus.string(&arguments[index]);
        match self {
            Self::Boolean => focus.boolean(&arguments[0]),
            Self::Not => !focus.boolean(&arguments[0]),
            Self::Contains => string(0).contains(&*string(1)),
            Self::StartsWith => string(0).starts_with(&*string(1)),
            Self::Lang => has_language(focus.tree, focus.node, &string(0)),
            _ => self == Self::True,
        }
    }

    pub fn number<'a>(self, focus: Focus<'a>, arguments: &'a [Term]) -> f64 {
        match self {
            Self::Last => focus.size as f64,
            Self::Position => focus.position as f64,
            Self::Count => focus.nodes(&arguments[0]).len() as f64,
            Self::Sum => focus.nodes(&arguments[0]).iter().map(|&node| to_number(&focus.text_of(node))).sum(),
            Self::StringLength => focus.string(&arguments[0]).chars().count() as f64,
            Self::Ceiling => focus.number(&arguments[0]).ceil(),
            Self::Floor => focus.number(&arguments[0]).floor(),
            Self::Round => round(focus.number(&arguments[0])),
            _ => focus.number(&arguments[0]),
        }
    }

    pub fn string<'a>(self, focus: Focus<'a>, arguments: &'a [Term]) -> Cow<'a, str> {
        let string = |index: usize| focus.string(&arguments[index]);
        let name = || focus.first(&arguments[0]).map_or("", |node| focus.tree.name(node));
        match self {
            Self::Name => name().into(),
            Self::LocalName => local_name(name()).into(),
            Self::NamespaceUri => {
                focus.first(&arguments[0]).and_then(|n| namespace_uri(focus.tree, n)).unwrap_or_default()
            }
            Self::Concat => (0..arguments.len()).map(string).collect::<String>().into(),
            Self::NormalizeSpace => string(0).split_ascii_whitespace().collect::<Vec<_>>().join(" ").into(),
            Self::SubstringBefore => {
                string(0).split_once(&*string(1)).map_or("", |halves| halves.0).to_owned().into()
            }
            Self::SubstringAfter => {
                string(0).split_once(&*string(1)).map_or("", |halves| halves.1).to_owned().into()
            }
            Self::Substring => {
                let start = round(focus.number(&arguments[1]));
                let end = arguments.get(2).map_or(f64::INFINITY, |len| start + round(focus.number(len)));
                let is_within = |(_, position): &(char, u32)| (start..end).contains(&f64::from(*position));
                string(0).chars().zip(1..).filter(is_within).map(|(character, _)| character).collect()
            }
            Self::Translate => {
                let (from, to) = (string(1), string(2));
                let translate =
                    |c: char| from.chars().position(|old| old == c).map_or(Some(c), |at| to.chars().nth(at));
                string(0).chars().filter_map(translate).collect()
            }
            _ => string(0),
        }
    }
}

/// Halves go up, also below zero.
fn round(number: f64) -> f64 {
    if number - number.floor() == 0.5 { number.ceil() } else { number.round() }
}

fn namespace_uri(tree: Tree<'_>, node: NodeId) -> Option<Cow<'_, str>> {
    let prefix = tree.name(node).split_once(':').map_or("", |(prefix, _)| prefix);
    let element = match tree.kind(node) {
        _ if prefix == "xml" => return Some("http://www.w3.org/XML/1998/namespace".into()),
        NodeKind::Element => node,
        NodeKind::Attribute if !prefix.is_empty() => tree.parent(node)?,
        _ => return None,
    };
    let declaration =
        namespaces(tree, element).into_iter().find(|&declaration| tree.name(declaration) == prefix)?;
    Some(tree.string_value(declaration))
}

fn has_language(tree: Tree<'_>, node: NodeId, wanted: &str) -> bool {
    let is_lang =
        |&member: &NodeId| tree.kind(member) == NodeKind::Attribute && tree.name(member) == "xml:lang";
    lineage(tree, node).find_map(|holder| tree.members(holder).find(is_lang)).is_some_and(|attribute| {
        format!("{}-", tree.string_value(attribute).to_lowercase())
            .starts_with(&format!("{}-", wanted.to_lowercase()))
    })
}
