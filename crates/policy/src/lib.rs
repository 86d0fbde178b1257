//! Policies: situations that a domain expert describes in DPL, and the actions that follow when one comes about.
//!
//! ```text
//! text ─► syntax ─► tree ─► plan ─► a query eventlet for each concept with events ─► the correlation eventlet ─► PolicyAction
//! ```

mod advice;
mod correlation;
mod datum;
mod explain;
mod geometry;
mod map;
mod model;
mod plan;
mod query;
mod relation;
mod syntax;
mod tree;

use std::sync::Arc;

use eventlets_engine::Prototype;
use eventlets_model::{Diagnostic, Place};

pub use advice::Likeness;
pub use correlation::{Firing, Summary};
pub use map::Atlas;
pub use model::Model;
pub use plan::Plan;

/// The type of the event that each action publishes.
pub const ACTION_TYPE: &str = "PolicyAction";
/// The action by which a policy ends itself.
pub const DELETE: &str = "delete policy";

/// The policies of an app, with their model.
pub struct Policies {
    pub model: Arc<Model>,
    pub plans: Vec<Arc<Plan>>,
}

/// A file of policies.
pub struct Source {
    pub path: String,
    /// The name of one that has none.
    pub stem: String,
    pub text: String,
}

impl Policies {
    /// Leaves out those with errors.
    pub fn compile(
        model: Model,
        sources: &[Source],
        errors: &mut Vec<Diagnostic>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Self {
        let (model, mut plans) = (Arc::new(model), Vec::new());
        for source in sources {
            let locate = |error: eventlets_expr::SyntaxError| {
                Diagnostic::at(Place::in_source(&source.path, &source.text, error.offset), error.message)
            };
            let mut doubts = Vec::new();
            match syntax::parse(source, &model, &mut doubts) {
                Err(error) => errors.push(locate(error)),
                Ok(trees) => {
                    for tree in trees {
                        let place = tree.place.clone();
                        match Plan::new(tree, &model) {
                            Ok(plan) => plans.push(Arc::new(plan)),
                            Err(error) => errors
                                .push(Diagnostic::at(error.place.map_or(place, |own| *own), error.message)),
                        }
                    }
                }
            }
            warnings.extend(doubts.into_iter().map(locate));
        }
        let policies = Self { model, plans };
        warnings.extend(policies.conflicts().into_iter().map(|(_, warning)| warning));
        policies
    }

    pub fn prototypes(&self) -> impl Iterator<Item = Prototype> {
        self.plans.iter().flat_map(|plan| query::prototypes(plan).chain([correlation::prototype(plan)]))
    }
}
