//! State comes back from the store as it was.

use eventlets_engine::Command;

use super::bench::with_each_upset;
use crate::tests::support::block_of;

#[test]
fn maps_sets_dates_and_big_integers_keep_their_types() {
    let members = "
        map = new Map(); set = new Set(); date = new Date(0); big = 2n ** 64n;
        onEvent({ n }, ctx) {
            this.map.set(n, this.map.size).set(String(n), -0);
            this.set.add(n % 2);
            this.date.setTime(this.date.getTime() + n);
            this.big += 1n;
            ctx.publish('Out', { v: [this.map.get(3), Object.is(this.map.get('3'), -0), this.map.size] });
        }";
    with_each_upset(members, |bench| {
        [3, 2, 1].iter().for_each(|&n| bench.send(&[n]));
        assert_eq!(bench.published(), ["[0,true,2]", "[0,true,4]", "[0,true,6]"]);
        let rest = r#""set":[1,0],"date":"1970-01-01T00:00:00.006Z","big":18446744073709551619}"#;
        assert!(bench.state().ends_with(rest), "{}", bench.state());
    });
}

#[test]
fn two_fields_go_on_sharing_one_object() {
    let members = "
        first = { sum: 0 }; all = new Map([['first', this.first]]); again = [this.first];
        onEvent({ n }) { this.all.get('first').sum += n; }";
    with_each_upset(members, |bench| {
        [1, 2].iter().for_each(|&n| bench.send(&[n]));
        assert_eq!(bench.state(), r#"{"first":{"sum":3},"all":{"first":{"sum":3}},"again":[{"sum":3}]}"#);
    });
}

#[test]
fn private_methods_work_on_a_restored_or_upgraded_instance() {
    let members = "sum = 0; #add(n) { this.sum += n; } onEvent({ n }) { this.#add(n); }";
    with_each_upset(members, |bench| {
        [1, 2].iter().for_each(|&n| bench.send(&[n]));
        bench.deploy("sum = 0; #twice(n) { this.sum += 2 * n; } onEvent({ n }) { this.#twice(n); }").unwrap();
        bench.send(&[10]);
        assert_eq!((bench.state().as_str(), bench.errors()), (r#"{"sum":23}"#, vec![]));
    });
}

#[test]
fn large_state_is_undone_by_a_wait_or_a_failure_and_keeps_its_replies() {
    let members = "
        seen = Array.from({ length: 2000 }, () => 0);
        async onEvent({ n }, ctx) {
            this.seen.push(n);
            if (n >= 10) this.seen.push(await ctx.call('echo', n));
            if (n % 10 === 9) throw new Error('nine');
            if (n === 0) ctx.publish('Out', { v: this.seen.slice(2000) });
        }";
    with_each_upset(members, |bench| {
        bench.send(&[1, 2, 3, 10, 4, 9, 19, 5]);
        bench.reply("10", Ok("100"));
        bench.reply("19", Ok("190"));
        bench.send(&[6, 9, 0]);
        assert_eq!(bench.published(), ["[1,2,3,10,100,4,5,6,0]"]);
        assert_eq!(bench.errors().len(), 3);
    });
}

#[test]
fn large_state_keeps_what_hooks_made_of_earlier_parameters() {
    let members = "
        seen = Array.from({ length: 2000 }, () => 0);
        onEvent({ n }, ctx) {
            this.seen.push(ctx.params.p ?? 0);
            if (n === 9) throw new Error('nine');
            if (n === 0) ctx.publish('Out', { v: this.seen.slice(2000) });
        }";
    with_each_upset(members, |bench| {
        bench.send(&[1, 2]);
        let params = Some(block_of(&[r#"{"p":7}"#]).event(0).into());
        bench.command(Command::Update { params, validity: None });
        bench.send(&[9, 0]);
        assert_eq!(bench.published(), ["[0,0,7]"]);
    });
}
