//! Instantiation on complex conditions.

use super::{stream, words};
use crate::support::{Folder, run_class};

fn created(instantiation: &str, input: &str) -> String {
    let members = format!(
        "static key = 'k'; static filter = \"type = 'A'\"; static instantiation = {instantiation};
        onInstantiation(ctx) {{ ctx.publish('New', {{ k: ctx.key, by: ctx.params.s?.n }}); }}
        onEvent(e, ctx) {{ ctx.publish('Got', {{ v: e.v }}); }}"
    );
    words(&run_class(&members, stream(input)).exits(0))
}

const INPUT: &str = "0:A:k=a,v=1 1:Open 2:Sign:truck=b,n=7 3:A:k=a,v=2 4:A:k=b,v=3 5:Open 6:Sign:truck=c,n=8 7:A:k=b,v=4 8:A:k=a,v=5";

#[test]
fn a_one_time_barrier_stays_open() {
    assert_eq!(created("{ once: 'pattern [Open -> Sign]' }", INPUT), "3:a 3:2 4:b 4:3 7:4 8:5");
}

#[test]
fn an_every_time_barrier_admits_one_instance_for_each_match() {
    assert_eq!(created("{ each: 'pattern [Open -> Sign]' }", INPUT), "3:a 3:2 7:b 7:4 8:5");
}

#[test]
fn a_match_can_give_the_key() {
    assert_eq!(
        created("{ from: 'pattern [every Open -> s=Sign]', key: 's.truck' }", INPUT),
        "2:b,7 4:3 6:c,8 7:4"
    );
    assert_eq!(created("{ from: 'select truck as k from Sign having count(*) > 1' }", INPUT), "6:c");
}

#[test]
fn a_wrong_one_is_refused() {
    for (instantiation, message) in [
        ("{ once: 'pattern [not A]' }", "matches at once"),
        ("{ from: 'pattern [a=A]' }", "its rows have no `k`"),
        ("{ onse: 'pattern [A]' }", "{ once: PATTERN }"),
        ("{ once: 'A -> B' }", "expected `select` or `pattern [`"),
        ("{ from: 'pattern [a=A]', key: ['a.x', 'a.y'] }", "as many parts"),
    ] {
        let members = format!("static key = 'k'; static instantiation = {instantiation};");
        Folder::with_class(&members).run("check .", "").exits(2).says("app.js:2:").says(message);
    }
}
