//! Expressions, over the columns of a relation.

use std::collections::BTreeSet;

use eventlets_expr::{Comparison, Operator};
use eventlets_model::did_you_mean;
use oxrdf::Variable;
use regex::RegexBuilder;
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::term::NamedNodePattern;
use sparopt::algebra::Expression as General;

use super::algebra::{Part, in_scope, operands};
use super::{Column, Compiler, Outcome, Relation, Scope, position};
use crate::expression::{Expr, OfEvents, Shortcut};
use crate::plan::JoinKind;
use crate::term::Term;
use crate::vocabulary::{EV, iri, local_name};

const FUNCTIONS: [(&str, OfEvents); 5] = [
    ("first", OfEvents::First),
    ("last", OfEvents::Last),
    ("start", OfEvents::Start),
    ("end", OfEvents::End),
    ("apart", OfEvents::Apart),
];
const CASTS: [&str; 10] =
    ["string", "boolean", "double", "float", "integer", "decimal", "date", "time", "dateTime", "duration"];
/// They are evaluated by recursion, on a thread with a usual stack.
const MAX_DEPTH: usize = 200;

pub(super) fn variable(columns: &[Column], name: &str) -> Expr {
    position(columns, name).map_or(Expr::Constant(Term::Unbound), Expr::Column)
}

fn of_events(function: &Function) -> Option<OfEvents> {
    let Function::Custom(name) = function else { return None };
    FUNCTIONS.iter().find(|(known, _)| name.as_str().strip_prefix(EV) == Some(known)).map(|it| it.1)
}

fn depth(expression: &Expression) -> usize {
    let is_flat = |inner: &Expression| {
        matches!(
            (expression, inner),
            (Expression::Or(..), Expression::Or(..)) | (Expression::And(..), Expression::And(..))
        )
    };
    operands(expression)
        .into_iter()
        .map(|inner| depth(inner) + usize::from(!is_flat(inner)))
        .max()
        .unwrap_or(0)
}

fn regex(arguments: &[Expr]) -> Option<Shortcut> {
    let (pattern, flags) = match arguments {
        [_, Expr::Constant(Term::Text(pattern))] => (pattern, ""),
        [_, Expr::Constant(Term::Text(pattern)), Expr::Constant(Term::Text(flags))] => (pattern, &**flags),
        _ => return None,
    };
    let mut builder = RegexBuilder::new(pattern);
    builder
        .case_insensitive(flags.contains('i'))
        .dot_matches_new_line(flags.contains('s'))
        .multi_line(flags.contains('m'));
    builder.build().ok().filter(|_| flags.chars().all(|flag| "ism".contains(flag))).map(Shortcut::Matches)
}

/// An operator or function that fails if any argument does.
fn call(expression: &Expression, arguments: Vec<Expr>) -> Expr {
    let variables =
        Vec::from_iter((0..arguments.len()).map(|index| Variable::new_unchecked(format!("v{index}"))));
    let all = Vec::from_iter(variables.iter().cloned().map(General::Variable));
    let at = |index: usize| Box::new(all[index].clone());
    let (compare, compute) = (Shortcut::Compare, Shortcut::Arithmetic);
    let (shortcut, general) = match expression {
        Expression::Greater(..) => (compare(Comparison::Greater), General::Greater(at(0), at(1))),
        Expression::GreaterOrEqual(..) => {
            (compare(Comparison::GreaterOrEqual), General::GreaterOrEqual(at(0), at(1)))
        }
        Expression::Less(..) => (compare(Comparison::Less), General::Less(at(0), at(1))),
        Expression::LessOrEqual(..) => (compare(Comparison::LessOrEqual), General::LessOrEqual(at(0), at(1))),
        Expression::Add(..) => (compute(Operator::Add), General::Add(at(0), at(1))),
        Expression::Subtract(..) => (compute(Operator::Subtract), General::Subtract(at(0), at(1))),
        Expression::Multiply(..) => (compute(Operator::Multiply), General::Multiply(at(0), at(1))),
        Expression::Divide(..) => (compute(Operator::Divide), General::Divide(at(0), at(1))),
        Expression::UnaryPlus(_) => (Shortcut::None, General::UnaryPlus(at(0))),
        Expression::UnaryMinus(_) => (Shortcut::None, General::UnaryMinus(at(0))),
        Expression::FunctionCall(function, _) => {
            let shortcut = regex(&arguments).filter(|_| *function == Function::Regex);
            (shortcut.unwrap_or(Shortcut::None), General::FunctionCall(function.clone(), all))
        }
        _ => (compare(Comparison::Equal), General::Equal(at(0), at(1))),
    };
    let is_constant = arguments.iter().all(|argument| matches!(argument, Expr::Constant(_)));
    let call = Expr::Call { shortcut, general: Box::new(general), variables, arguments };
    if is_constant { Expr::Constant(call.value(&[])) } else { call }
}

impl Compiler<'_> {
    /// What is not known, and what would differ when the log is replayed.
    pub(super) fn check_functions(&self) -> Outcome<()> {
        for part in Part::Pattern(&self.syntax.pattern).all() {
            let Part::Expression(Expression::FunctionCall(function, arguments)) = part else { continue };
            let (name, message) = match function {
                Function::Now => (
                    "now".to_owned(),
                    "NOW() would change while a row is kept; ev:end(?event) gives an event's time".to_owned(),
                ),
                Function::Rand | Function::Uuid | Function::StrUuid | Function::BNode => (
                    function.to_string(),
                    format!("{function}() would differ each time that the events are replayed"),
                ),
                Function::Custom(name) if of_events(function).is_none() => {
                    let local = local_name(name.as_str());
                    if CASTS.contains(&local.as_str())
                        && name.as_str().starts_with(&iri("xsd:"))
                        && arguments.len() == 1
                    {
                        continue;
                    }
                    let hint = did_you_mean(&local, FUNCTIONS.iter().map(|it| it.0).chain(CASTS));
                    (local, format!("the function {name} is not known{hint}"))
                }
                Function::Regex | Function::Replace
                    if let Some(Expression::Literal(pattern)) = arguments.get(1)
                        && arguments
                            .get(2 + usize::from(*function == Function::Replace))
                            .is_none_or(keeps_syntax)
                        && let Err(error) = regex::Regex::new(pattern.value()) =>
                {
                    (
                        function.to_string(),
                        format!(
                            "this is no regular expression: {}",
                            error.to_string().lines().last().unwrap_or_default()
                        ),
                    )
                }
                _ => continue,
            };
            return Err(self.syntax.error(&[&name], message));
        }
        Ok(())
    }

    pub(super) fn check_variables(&mut self) {
        let whole = Part::Pattern(&self.syntax.pattern);
        let bound = |part| match part {
            Part::Pattern(
                pattern @ (GraphPattern::Bgp { .. }
                | GraphPattern::Path { .. }
                | GraphPattern::Values { .. }
                | GraphPattern::Group { .. }),
            ) => in_scope(pattern),
            Part::Pattern(
                GraphPattern::Extend { variable, .. }
                | GraphPattern::Graph { name: NamedNodePattern::Variable(variable), .. },
            ) => vec![variable.as_str().to_owned()],
            _ => Vec::new(),
        };
        let known = BTreeSet::from_iter(whole.all().flat_map(bound));
        for name in BTreeSet::from_iter(whole.mentions()).difference(&known) {
            let hint = did_you_mean(name, known.iter().map(String::as_str));
            self.warnings.push(
                self.syntax
                    .error(&[&format!("?{name}")], format!("?{name} is read, but nothing binds it{hint}")),
            );
        }
    }

    pub(super) fn is_of_events(&self, expression: &Expression) -> bool {
        let is_ours = |part| matches!(part, Part::Expression(Expression::FunctionCall(it, _)) if of_events(it).is_some());
        Part::Expression(expression).all().any(is_ours)
    }

    /// Each `EXISTS` in it adds a column to `rows`.
    pub(super) fn expression(
        &mut self,
        expression: &Expression,
        rows: &mut Relation,
        scope: &Scope,
    ) -> Outcome<Expr> {
        if depth(expression) > MAX_DEPTH {
            return Err(self.syntax.error(
                &["filter", "bind"],
                format!("an expression chains more than the limit of {MAX_DEPTH} operators"),
            ));
        }
        self.operation(expression, rows, scope)
    }

    fn operation(&mut self, expression: &Expression, rows: &mut Relation, scope: &Scope) -> Outcome<Expr> {
        if let Expression::In(subject, list) = expression {
            // The subject is compiled once for each item, which nesting would multiply.
            if Part::Expression(subject).all().any(|it| matches!(it, Part::Expression(Expression::In(..)))) {
                return Err(self
                    .syntax
                    .error(&["in"], "what stands before IN cannot have an IN; BIND it first"));
            }
            let equal = |item: &Expression| Expression::Equal(subject.clone(), Box::new(item.clone()));
            return Ok(Expr::Logic(
                true,
                list.iter().map(|it| self.operation(&equal(it), rows, scope)).collect::<Outcome<_>>()?,
            ));
        }
        let mut arguments = operands(expression)
            .into_iter()
            .map(|it| self.operation(it, rows, scope))
            .collect::<Outcome<Vec<_>>>()?;
        let mut next = || arguments.remove(0);
        Ok(match expression {
            Expression::NamedNode(node) => Expr::Constant(oxrdf::Term::from(node.clone()).into()),
            Expression::Literal(literal) => Expr::Constant(oxrdf::Term::from(literal.clone()).into()),
            Expression::Variable(name) => variable(&rows.columns, name.as_str()),
            Expression::Bound(name) => Expr::Bound(Box::new(variable(&rows.columns, name.as_str()))),
            Expression::Not(_) => Expr::Not(Box::new(next())),
            Expression::And(..) | Expression::Or(..) => {
                let decisive = matches!(expression, Expression::Or(..));
                let flat = |term| match term {
                    Expr::Logic(same, terms) if same == decisive => terms,
                    other => vec![other],
                };
                Expr::Logic(decisive, arguments.into_iter().flat_map(flat).collect())
            }
            Expression::If(..) => Expr::If(Box::new([next(), next(), next()])),
            Expression::SameTerm(..) => Expr::SameTerm(Box::new([next(), next()])),
            Expression::Coalesce(_) => Expr::Coalesce(arguments),
            Expression::Exists(pattern) => {
                *rows =
                    self.correlated(JoinKind::Exists, rows.clone(), pattern, Vec::new(), &scope.apart(true))?;
                Expr::Column(rows.columns.len() - 1)
            }
            Expression::FunctionCall(function, _) if let Some(function) = of_events(function) => {
                Expr::OfEvents(function, arguments)
            }
            _ => call(expression, arguments),
        })
    }
}

/// Whether a regular expression is written with these flags as it is without.
fn keeps_syntax(flags: &Expression) -> bool {
    matches!(flags, Expression::Literal(flags) if flags.value().chars().all(|flag| "ism".contains(flag)))
}
