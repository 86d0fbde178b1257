//! Conditions in XPath 1.0, over the variable `data`.

use eventlets_expr::{Comparison, Constant, Expr, Operator};

use crate::xml::as_name;

pub(super) fn literal(text: &str) -> String {
    match (text.contains('\''), text.contains('"')) {
        (false, _) => format!("'{text}'"),
        (true, false) => format!("\"{text}\""),
        (true, true) => format!("concat('{}')", text.replace('\'', r#"', "'", '"#)),
    }
}

pub(super) fn variable(dotted: &str) -> String {
    let step = |name: &str| {
        if as_name(name) == name {
            format!("/{name}")
        } else {
            format!("/*[local-name() = {}]", literal(name))
        }
    };
    ["$data".to_owned()].into_iter().chain(dotted.split('.').map(step)).collect()
}

fn value(expr: &Expr) -> Option<String> {
    Some(match expr {
        Expr::Attribute(path) => variable(path.as_str()),
        Expr::Constant(Constant::Text(text)) => literal(text),
        Expr::Constant(Constant::Bool(flag)) => format!("'{flag}'"),
        Expr::Constant(Constant::Float(number)) => number.to_string(),
        Expr::Constant(constant) => constant.value().to_string(),
        Expr::Arithmetic(operator, sides) => {
            let sign = match operator {
                Operator::Add => "+",
                Operator::Subtract => "-",
                Operator::Multiply => "*",
                Operator::Divide => "div",
            };
            format!("({} {sign} {})", value(&sides[0])?, value(&sides[1])?)
        }
        _ => format!("string({})", test(expr)?),
    })
}

/// `None` for what XPath 1.0 lacks.
pub(super) fn test(expr: &Expr) -> Option<String> {
    let joined = |terms: Vec<String>, word| format!("({})", terms.join(word));
    Some(match expr {
        Expr::Constant(Constant::Bool(flag)) => format!("{flag}()"),
        Expr::Attribute(_) => format!("{} = 'true'", value(expr)?),
        Expr::Compare(comparison, sides) => {
            let sign = match comparison {
                Comparison::Equal => "=",
                Comparison::NotEqual => "!=",
                Comparison::Less => "<",
                Comparison::LessOrEqual => "<=",
                Comparison::Greater => ">",
                Comparison::GreaterOrEqual => ">=",
            };
            format!("{} {sign} {}", value(&sides[0])?, value(&sides[1])?)
        }
        Expr::In(subject, list) => joined(
            list.iter()
                .map(|item| Some(format!("{} = {}", value(subject)?, literal(item))))
                .collect::<Option<_>>()?,
            " or ",
        ),
        Expr::IsNull(inner) => format!("not({})", value(inner)?),
        Expr::Not(inner) if matches!(**inner, Expr::Attribute(_)) => format!("{} = 'false'", value(inner)?),
        Expr::Not(inner) => format!("not({})", test(inner)?),
        Expr::And(terms) => joined(terms.iter().map(test).collect::<Option<_>>()?, " and "),
        Expr::Or(terms) => joined(terms.iter().map(test).collect::<Option<_>>()?, " or "),
        _ => return None,
    })
}
