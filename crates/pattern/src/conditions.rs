//! Selectors, in SPARQL.

use eventlets_expr::{Comparison, Constant, Expr, Operator};
use eventlets_model::json;

fn text(text: &str) -> String {
    let mut quoted = Vec::new();
    json::write_text(&mut quoted, text);
    String::from_utf8_lossy(&quoted).into_owned()
}

pub(crate) fn attributes(condition: &Expr) -> Vec<&str> {
    match condition {
        Expr::Attribute(path) => vec![path.as_str()],
        other => other.operands().iter().flat_map(attributes).collect(),
    }
}

pub(crate) fn is_plain(condition: &Expr) -> bool {
    !matches!(condition, Expr::Slot(_) | Expr::Call(..)) && condition.operands().iter().all(is_plain)
}

/// Whether it cannot hold if any of its attributes is absent.
pub(crate) fn needs_all(condition: &Expr) -> bool {
    !matches!(condition, Expr::Or(_) | Expr::And(_) | Expr::IsNull(_))
        && condition.operands().iter().all(needs_all)
}

pub(crate) fn write(condition: &Expr, variable: &dyn Fn(&str) -> String) -> String {
    let parts = Vec::from_iter(condition.operands().iter().map(|operand| match operand {
        Expr::Constant(_) | Expr::Attribute(_) | Expr::Like(..) => write(operand, variable),
        _ => format!("({})", write(operand, variable)),
    }));
    match condition {
        Expr::Constant(Constant::Text(value)) => text(value),
        // A decimal has fewer digits than a float can.
        Expr::Constant(Constant::Float(number)) if number.to_string().len() > 15 => format!("{number:e}"),
        Expr::Constant(constant) => constant.value().to_string(),
        Expr::Attribute(path) => variable(path.as_str()),
        Expr::Arithmetic(operator, _) => parts.join(match operator {
            Operator::Add => " + ",
            Operator::Subtract => " - ",
            Operator::Multiply => " * ",
            Operator::Divide => " / ",
        }),
        // A faulty reading that is text must not pass `temp <> 0`.
        Expr::Compare(Comparison::NotEqual, sides)
            if let Some(at) = sides
                .iter()
                .position(|it| matches!(it, Expr::Constant(it) if it.value().as_number().is_some())) =>
        {
            format!("isNumeric({}) && {}", parts[1 - at], parts.join(" != "))
        }
        Expr::Compare(comparison, _) => parts.join(match comparison {
            Comparison::Equal => " = ",
            Comparison::NotEqual => " != ",
            Comparison::Less => " < ",
            Comparison::LessOrEqual => " <= ",
            Comparison::Greater => " > ",
            Comparison::GreaterOrEqual => " >= ",
        }),
        Expr::In(_, list) => {
            format!("{} IN ({})", parts[0], Vec::from_iter(list.iter().map(|it| text(it))).join(", "))
        }
        Expr::Like(_, like) => format!("REGEX({}, {}, \"s\")", parts[0], text(&like.to_regex())),
        Expr::IsNull(only) if matches!(**only, Expr::Attribute(_)) => format!("!BOUND({})", parts[0]),
        Expr::IsNull(_) => format!("COALESCE(!sameTerm({0}, {0}), true)", parts[0]),
        Expr::Not(_) => format!("!{}", parts[0]),
        Expr::And(_) => parts.join(" && "),
        // The last two are not plain.
        Expr::Or(_) | Expr::Slot(_) | Expr::Call(..) => parts.join(" || "),
    }
}
