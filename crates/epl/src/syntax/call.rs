//! Functions, methods and the steps into a property.

use std::cmp::Ordering;

use eventlets_expr::{Cast, Comparison, Constant, Function, SyntaxError, TextMethod};
use eventlets_model::did_you_mean;

use super::expression::node;
use super::tree::{Form, Node, Step};
use super::{Parser, unsupported};
use crate::Parsed;

/// Those whose meaning the compiler gives.
const CALLS: [&str; 24] = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "fmin",
    "fmax",
    "stddev",
    "avedev",
    "median",
    "first",
    "last",
    "window",
    "firstever",
    "lastever",
    "countever",
    "minever",
    "maxever",
    "prev",
    "prevtail",
    "prevcount",
    "prior",
    "typeof",
    "current_timestamp",
];

type Real = fn(f64) -> f64;

/// With the least and the most arguments that it takes.
fn math(name: &str) -> Option<(Function, usize, usize)> {
    let real: [(&str, Real); 14] = [
        ("floor", f64::floor),
        ("ceil", f64::ceil),
        ("sqrt", f64::sqrt),
        ("exp", f64::exp),
        ("log", f64::ln),
        ("log10", f64::log10),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("toRadians", f64::to_radians),
        ("toDegrees", f64::to_degrees),
    ];
    Some(match name {
        "abs" => (Function::Abs, 1, 1),
        "round" => (Function::Round, 1, 1),
        "pow" => (Function::Power, 2, 2),
        "min" => (Function::Extreme(Ordering::Less), 2, 2),
        "max" => (Function::Extreme(Ordering::Greater), 2, 2),
        _ => (Function::Real(real.iter().find(|(known, _)| *known == name)?.1), 1, 1),
    })
}

/// The object counts as an argument.
fn method(name: &str) -> Option<(Function, usize, usize)> {
    Some(match name {
        "toUpperCase" => (Function::Text(TextMethod::Upper), 1, 1),
        "toLowerCase" => (Function::Text(TextMethod::Lower), 1, 1),
        "trim" => (Function::Text(TextMethod::Trim), 1, 1),
        "startsWith" => (Function::Text(TextMethod::StartsWith), 2, 2),
        "endsWith" => (Function::Text(TextMethod::EndsWith), 2, 2),
        "contains" => (Function::Text(TextMethod::Contains), 2, 2),
        "substring" => (Function::Text(TextMethod::Substring), 2, 3),
        "equals" => (Function::Order(Comparison::Equal), 2, 2),
        "length" | "size" | "countOf" => (Function::Length, 1, 1),
        _ => return None,
    })
}

fn applied(at: usize, (function, least, most): (Function, usize, usize), parts: Vec<Node>) -> Parsed<Node> {
    if (least..=most).contains(&parts.len()) {
        Ok(node(at, Form::Function(function), parts))
    } else {
        Err(SyntaxError::new(at, "this takes another number of arguments"))
    }
}

impl Parser<'_> {
    /// From after `Math.`.
    pub(super) fn math(&mut self, at: usize) -> Parsed<Node> {
        let name = self.name("a function")?.text;
        let function = math(&name).ok_or_else(|| unsupported(at, format_args!("`Math.{name}`")))?;
        applied(at, function, self.arguments(Self::expression)?)
    }

    pub(super) fn suffix(&mut self, object: Node) -> Parsed<Node> {
        // Every property is dynamic here.
        if self.take("?") {
            return Ok(object);
        }
        if self.take("[") {
            let index = self
                .count()
                .map_err(|error| unsupported(error.offset, "an index that is not a whole number"))?
                as usize;
            return self.expect("]").map(|()| stepped(object, Step::Item(index)));
        }
        self.next += 1;
        let name = self.name("the name of a property")?;
        if !self.is("(") {
            return Ok(stepped(object, Step::Member(name.text)));
        }
        if let Some(method) = method(&name.text) {
            return applied(
                name.at,
                method,
                [object].into_iter().chain(self.arguments(Self::expression)?).collect(),
            );
        }
        match name.text.as_str() {
            "firstOf" if self.take("( )") => Ok(stepped(object, Step::Item(0))),
            "lastOf" if self.take("( )") => Ok(stepped(object, Step::LastItem)),
            other => match self.map_key() {
                Some(key)
                    if !matches!(
                        other,
                        "get" | "matches" | "indexOf" | "split" | "concat" | "format" | "equalsIgnoreCase"
                    ) =>
                {
                    Ok(stepped(stepped(object, Step::Member(name.text)), Step::Member(key)))
                }
                _ => Err(unsupported(name.at, format_args!("the method `{other}`"))),
            },
        }
    }

    /// As in the mapped property `prices('gold')`.
    fn map_key(&mut self) -> Option<String> {
        let super::Kind::Literal(Constant::Text(key)) = self.ahead(1).kind.clone() else { return None };
        self.is_ahead(2, ")").then(|| self.next += 3).map(|()| key)
    }

    pub(super) fn call(&mut self) -> Parsed<Node> {
        let (start, written) = (self.next, self.name("a function")?);
        let (at, name) = (written.at, written.text.to_lowercase());
        match name.as_str() {
            "coalesce" => {
                return applied(at, (Function::Coalesce, 1, usize::MAX), self.arguments(Self::expression)?);
            }
            "cast" => return self.cast(at),
            "exists" => return self.exists(at),
            known if CALLS.contains(&known) => {}
            _ => {
                let hint = if math(&name).is_some() {
                    format!("; write Math.{name}")
                } else {
                    did_you_mean(&name, CALLS)
                };
                let key = self.map_key().ok_or_else(|| {
                    SyntaxError::new(at, format!("the function `{}` is not supported{hint}", written.text))
                })?;
                return Ok(node(
                    at,
                    Form::Path(vec![Step::Member(written.text), Step::Member(key)]),
                    Vec::new(),
                ));
            }
        }
        let (mut is_distinct, mut is_filtered) = (false, false);
        let argument = |parser: &mut Self| {
            parser.refuse(&[("group_by :", "`group_by:` in an aggregate")])?;
            is_distinct |= parser.take("distinct");
            is_filtered |= parser.take_one(&[("all", false), ("filter :", true)]) == Some(true);
            if parser.is("* )") || parser.is("* ,") {
                Ok(node(parser.at(), Form::Star, Vec::new())).inspect(|_| parser.next += 1)
            } else {
                parser.expression()
            }
        };
        let parts = if self.is("(") { self.arguments(argument)? } else { Vec::new() };
        let form = match name.as_str() {
            "min" if parts.len() > 1 && !is_filtered => Form::Function(Function::Extreme(Ordering::Less)),
            "max" if parts.len() > 1 && !is_filtered => Form::Function(Function::Extreme(Ordering::Greater)),
            _ => Form::Call { name, is_distinct, text: self.essence_since(start, true) },
        };
        Ok(node(at, form, parts))
    }

    fn exists(&mut self, at: usize) -> Parsed<Node> {
        let wrong = || SyntaxError::new(at, "`exists` takes a subquery or a property");
        let Ok([Node { form: Form::Path(mut steps), .. }]) =
            <[Node; 1]>::try_from(self.arguments(Self::expression)?)
        else {
            return Err(wrong());
        };
        let Some(Step::Member(name)) = steps.pop() else { return Err(wrong()) };
        let object = if steps.is_empty() { Form::Star } else { Form::Path(steps) };
        Ok(node(at, Form::Function(Function::Has(name)), vec![node(at, object, Vec::new())]))
    }

    fn cast(&mut self, at: usize) -> Parsed<Node> {
        let value = self.expect("(").and_then(|()| self.expression())?;
        self.take_one(&[("as", ()), (",", ())]).ok_or_else(|| self.unexpected("`as`"))?;
        let name = self.name("a type")?;
        let cast = match name.text.to_lowercase().as_str() {
            "int" | "integer" | "long" | "short" | "byte" | "biginteger" => Cast::Int,
            "double" | "float" => Cast::Float,
            "string" => Cast::Text,
            "boolean" | "bool" => Cast::Bool,
            _ => return Err(unsupported(name.at, format_args!("a cast to `{}`", name.text))),
        };
        let is_instant = matches!(cast, Cast::Int)
            && [", dateformat : 'iso'", ", dateformat : \"iso\""].iter().any(|iso| self.take(iso));
        let cast = if is_instant { Cast::Instant } else { cast };
        self.refuse(&[(",", "any `dateformat` but 'iso' in a cast to `long`")])?;
        self.expect(")").map(|()| node(at, Form::Function(Function::Cast(cast)), vec![value]))
    }
}

fn stepped(mut object: Node, step: Step) -> Node {
    if let Form::Path(steps) = &mut object.form {
        steps.push(step);
        return object;
    }
    node(object.at, Form::Function(step.into_function()), vec![object])
}

impl Step {
    pub fn into_function(self) -> Function {
        match self {
            Self::Member(name) => Function::Member(name),
            Self::Item(index) => Function::Item(index),
            Self::LastItem => Function::LastItem,
        }
    }
}
