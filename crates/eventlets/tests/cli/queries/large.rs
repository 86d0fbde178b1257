//! Sizes from which the engine fetches ahead, and splits its index.

use std::collections::HashMap;

use serde_json::json;

use crate::support::{Folder, events};

#[test]
fn a_large_join_has_the_pairs_of_its_two_windows() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut id = || if rng.u8(..50) == 0 { rng.u32(..20) } else { rng.u32(..10_000) };
    let ids = Vec::from_iter((0..16_000).map(|_| [id(), id()]));
    let lines = ids.iter().flat_map(|[a, b]| [("A", a), ("B", b)]);
    let input = events(lines.map(|(kind, id)| (0, format!(r#""type":"{kind}","id":{id}"#))));
    let query = "select count(*) as n from A#length(5000) a, B#length(5000) b where a.id = b.id";
    let outcome = Folder::new().call(&["query", query], input).exits(0);

    let (kept, mut of_a) = (&ids[ids.len() - 5000..], HashMap::<u32, usize>::new());
    kept.iter().for_each(|[a, _]| *of_a.entry(*a).or_default() += 1);
    let pairs: usize = kept.iter().filter_map(|[_, b]| of_a.get(b)).sum();
    assert_eq!(outcome.rows().last().unwrap()["n"], pairs);
}

#[test]
fn among_many_statements_each_gets_its_own_events() {
    let statement = |id: u32| {
        format!(
            "@name('Q{id}') select id from {} where id = {id} and value < 5;\n",
            ["A", "B"][id as usize % 2]
        )
    };
    let folder = Folder::new().file("q.epl", String::from_iter((0..1200).map(statement)));
    let input =
        events((0..2400).map(|n| (n, format!(r#""type":"A","id":{},"value":{}"#, n / 2, 9 * (n % 2)))));
    let expected = Vec::from_iter((0..1200).step_by(2).map(|id| format!("Q{id}")));
    assert_eq!(folder.run("run q.epl", input).exits(0).column("type"), json!(expected));
}
