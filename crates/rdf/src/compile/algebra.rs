//! Questions about SPARQL's algebra.

use spargebra::algebra::{AggregateExpression, Expression, GraphPattern, OrderExpression};
use spargebra::term::{NamedNodePattern, TermPattern};

#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Pattern(&'a GraphPattern),
    Expression(&'a Expression),
}

pub(super) fn operands(expression: &Expression) -> Vec<&Expression> {
    use Expression::*;
    match expression {
        NamedNode(_) | Literal(_) | Variable(_) | Bound(_) | Exists(_) => Vec::new(),
        UnaryPlus(only) | UnaryMinus(only) | Not(only) => vec![only],
        Or(a, b)
        | And(a, b)
        | Equal(a, b)
        | SameTerm(a, b)
        | Greater(a, b)
        | GreaterOrEqual(a, b)
        | Less(a, b)
        | LessOrEqual(a, b)
        | Add(a, b)
        | Subtract(a, b)
        | Multiply(a, b)
        | Divide(a, b) => vec![a, b],
        In(first, others) => [&**first].into_iter().chain(others).collect(),
        If(a, b, c) => vec![a, b, c],
        Coalesce(all) | FunctionCall(_, all) => all.iter().collect(),
    }
}

pub(super) fn ordered(order: &OrderExpression) -> (&Expression, bool) {
    match order {
        OrderExpression::Asc(expression) => (expression, false),
        OrderExpression::Desc(expression) => (expression, true),
    }
}

impl<'a> Part<'a> {
    fn children(self) -> Vec<Self> {
        use GraphPattern::*;
        let (patterns, expressions): (Vec<&GraphPattern>, Vec<&Expression>) = match self {
            Self::Expression(Expression::Exists(inner)) => (vec![inner], Vec::new()),
            Self::Expression(expression) => (Vec::new(), operands(expression)),
            Self::Pattern(pattern) => match pattern {
                Bgp { .. } | Path { .. } | Values { .. } => Default::default(),
                Join { left, right }
                | Lateral { left, right }
                | Union { left, right }
                | Minus { left, right } => (vec![left, right], Vec::new()),
                LeftJoin { left, right, expression } => (vec![left, right], expression.iter().collect()),
                Filter { expr: expression, inner } | Extend { inner, expression, .. } => {
                    (vec![inner], vec![expression])
                }
                OrderBy { inner, expression } => {
                    (vec![inner], expression.iter().map(|it| ordered(it).0).collect())
                }
                Group { inner, aggregates, .. } => {
                    let argument = |(_, aggregate): &'a (_, _)| match aggregate {
                        AggregateExpression::FunctionCall { expr, .. } => Some(expr),
                        AggregateExpression::CountSolutions { .. } => None,
                    };
                    (vec![inner], aggregates.iter().filter_map(argument).collect())
                }
                Graph { inner, .. }
                | Project { inner, .. }
                | Distinct { inner }
                | Reduced { inner }
                | Slice { inner, .. }
                | Service { inner, .. } => (vec![inner], Vec::new()),
            },
        };
        patterns.into_iter().map(Self::Pattern).chain(expressions.into_iter().map(Self::Expression)).collect()
    }

    /// Itself, and all in it.
    pub fn all(self) -> impl Iterator<Item = Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|part| open.extend(part.children())))
    }

    /// Whether no event changes it.
    pub fn is_static(self, is_in_stream: bool) -> bool {
        self.all().all(|part| match part {
            Self::Pattern(GraphPattern::Service { .. }) => false,
            Self::Pattern(GraphPattern::Bgp { patterns }) => !is_in_stream || patterns.is_empty(),
            Self::Pattern(GraphPattern::Path { .. }) => !is_in_stream,
            _ => true,
        })
    }

    pub fn has_exists(self) -> bool {
        self.all().any(|part| matches!(part, Self::Expression(Expression::Exists(_))))
    }

    /// Every variable that is named in it.
    pub fn mentions(self) -> Vec<String> {
        let of_part = |part| match part {
            Self::Expression(Expression::Variable(name) | Expression::Bound(name)) => {
                vec![name.as_str().to_owned()]
            }
            Self::Expression(Expression::Exists(inner)) => in_scope(inner),
            _ => Vec::new(),
        };
        self.all().flat_map(of_part).collect()
    }
}

/// A blank node is a variable that cannot be selected.
pub(super) fn variable_in(term: &TermPattern) -> Option<String> {
    match term {
        TermPattern::Variable(variable) => Some(variable.as_str().to_owned()),
        TermPattern::BlankNode(node) => Some(node.to_string()),
        _ => None,
    }
}

pub(super) fn as_term(name: &NamedNodePattern) -> TermPattern {
    name.clone().into()
}

pub(super) fn in_scope(pattern: &GraphPattern) -> Vec<String> {
    let mut names = Vec::new();
    pattern.on_in_scope_variable(|variable| {
        names.extend(Some(variable.as_str().to_owned()).filter(|name| !names.contains(name)))
    });
    names
}

pub(super) fn conjuncts(expression: &Expression) -> Vec<&Expression> {
    match expression {
        Expression::And(left, right) => [conjuncts(left), conjuncts(right)].concat(),
        other => vec![other],
    }
}

/// Groups of the items, in their order, such that those with a name in common are together.
pub(super) fn connected<T>(items: impl IntoIterator<Item = (T, Vec<String>)>) -> Vec<Vec<T>> {
    let mut groups: Vec<(Vec<T>, Vec<String>)> = Vec::new();
    for (item, mut names) in items {
        let mut members = Vec::new();
        let touches = |group: &mut (_, Vec<String>)| group.1.iter().any(|name| names.contains(name));
        for (mut others, mut theirs) in Vec::from_iter(groups.extract_if(.., touches)) {
            members.append(&mut others);
            names.append(&mut theirs);
        }
        members.push(item);
        names.sort();
        names.dedup();
        groups.push((members, names));
    }
    groups.into_iter().map(|(members, _)| members).collect()
}
