//! What translates, but is likely a slip.

use eventlets_markup::xml::attribute;
use eventlets_model::{did_you_mean, excerpt, folded};

use crate::conditions;
use crate::drawing::{Drawing, Kind, Refusal, list, named_path, setting};

const MAX_DOUBTS: usize = 20;

/// `x.temp` reads a nested attribute if no input is called `x`, as after one was renamed. Events cannot be
/// asked here, so it counts as a slip where `x` looks like a name.
pub(crate) fn unknown_inputs<'a>(drawing: &Drawing<'a>) -> Vec<Refusal<'a>> {
    let names = Vec::from_iter(drawing.inputs().flat_map(|(node, _)| {
        let node = &drawing.nodes[node];
        attribute(node.element, "name").into_iter().chain([node.id])
    }));
    let doubt = |path: &str| {
        let (first, _) = path.split_once('.').filter(|_| drawing.qualified(path).is_none())?;
        let is_like_a_name = first.starts_with(char::is_uppercase)
            || first.contains(' ')
            || names.iter().any(|name| folded(name).eq(folded(first)));
        is_like_a_name.then(|| {
            let hint = match did_you_mean(first, names.iter().copied()) {
                none if none.is_empty() => "; if it is nested, put its input's name before it".to_owned(),
                hint => hint,
            };
            format!("reads `{}`, but no input is called `{}`{hint}", excerpt(path), excerpt(first))
        })
    };
    let doubts = drawing.nodes.iter().flat_map(|node| {
        let paths = match &node.kind {
            Kind::Input(input) => {
                input.conditions.iter().flat_map(conditions::attributes).map(str::to_owned).collect()
            }
            Kind::End => list(setting(node.element, "output", "attributes"))
                .iter()
                .map(|item| named_path(item).1)
                .collect(),
            _ => Vec::new(),
        };
        paths.into_iter().filter_map(|path| Some(Refusal(node.element, doubt(&path)?)))
    });
    doubts.take(MAX_DOUBTS).collect()
}
