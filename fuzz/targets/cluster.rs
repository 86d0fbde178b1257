//! A message of a cluster's log.

use eventlets_cluster::exercise;
use eventlets_engine::{App, Layout};
use eventlets_node::Received;

use crate::support::events;
use crate::support::seeds::Seeds;
pub use eventlets_cluster::exercise::read as run;

pub fn seeds() -> Seeds {
    let app =
        App::new(vec![super::instance::statement("All", "select * from A")], Default::default()).unwrap();
    let layout = Layout::new(app.into(), 2, vec![0]);
    exercise::messages(|| Received::pack(&layout, &mut events::assorted(), Some(0)))
}
