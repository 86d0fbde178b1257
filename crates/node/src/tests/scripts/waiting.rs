//! Hooks that await.

use eventlets_engine::{Command, Status};

use super::bench::with_each_upset;

#[test]
fn concurrent_calls_are_asked_together_and_answered_in_any_order() {
    let members = "
        runs = 0;
        async onEvent({ n }, ctx) {
            this.runs++;
            const both = await Promise.all([ctx.call('echo', n), ctx.call('echo', -n).catch(() => 'failed')]);
            ctx.publish('Out', { v: [this.runs, ...both] });
        }";
    with_each_upset(members, |bench| {
        bench.send(&[1, 2]);
        assert_eq!(bench.requests(), ["1", "-1"]);
        bench.reply("-1", Ok("20"));
        assert_eq!((bench.status(), bench.state().as_str()), (Some(Status::Waiting), r#"{"runs":0}"#));
        bench.reply("1", Ok("10"));
        bench.reply("2", Ok("30"));
        bench.reply("-2", Err("down"));
        assert_eq!(bench.published(), ["[1,10,20]", r#"[2,30,"failed"]"#]);
        assert_eq!((bench.requests(), bench.errors()), (vec![], vec![]));
        assert_eq!(bench.replay(members), [2, 0, 0]);
        assert_eq!(bench.replay(&members.replace("'failed'", "null")), [1, 1, 1]);
    });
}

#[test]
fn a_row_is_waited_for_even_if_the_hook_catches_errors() {
    let members = "
        onInstantiation(ctx) { try { this.limit = ctx.lookup('rows', ctx.key).limit; } catch { this.limit = -1; } }
        onEvent({ n }, ctx) { ctx.publish('Out', { v: n + this.limit }); }";
    with_each_upset(members, |bench| {
        bench.send(&[1, 2]);
        bench.reply("1", Ok(r#"{"limit":10}"#));
        assert_eq!(bench.published(), ["11", "12"]);
    });
}

#[test]
fn a_failed_call_is_a_dead_letter_and_the_next_event_goes_on() {
    let members = "sum = 0; async onEvent({ n }, ctx) { this.sum += n; await ctx.call('echo', n); }";
    with_each_upset(members, |bench| {
        bench.send(&[1, 2]);
        bench.reply("1", Err("echo is down"));
        bench.reply("2", Ok("null"));
        assert_eq!(bench.state(), r#"{"sum":2}"#);
        assert!(matches!(&bench.errors()[..], [error] if error.contains("echo is down")));
    });
}

#[test]
fn a_removal_that_waits_runs_once_and_a_later_event_makes_a_new_instance() {
    for size in [0, 100, 2000] {
        let members = format!(
            "seen = Array.from({{ length: {size} }}, () => 0); sum = 0;
            onEvent({{ n }}) {{ this.sum += n; }}
            async onRemove(reason, ctx) {{
                this.sum *= 2;
                ctx.publish('Out', {{ v: [reason, await ctx.call('echo', this.sum), this.sum] }});
            }}"
        );
        with_each_upset(&members, |bench| {
            bench.send(&[1, 2]);
            bench.command(Command::Complete);
            bench.send(&[5]);
            assert_eq!((bench.status(), bench.published()), (Some(Status::Waiting), vec![]));
            bench.reply("6", Ok("true"));
            assert_eq!(bench.published(), [r#"["completed",true,6]"#]);
            assert!(bench.state().ends_with(r#""sum":5}"#));
        });
    }
}

#[test]
fn a_hook_that_waits_through_an_upgrade_goes_on_in_the_new_code() {
    let members = "sum = 0; async onEvent({ n }, ctx) { this.sum += await ctx.call('echo', n); }";
    with_each_upset(members, |bench| {
        bench.send(&[1]);
        bench.deploy(&members.replace("+=", "-=")).unwrap();
        bench.reply("1", Ok("7"));
        assert_eq!((bench.state().as_str(), bench.requests()), (r#"{"sum":-7}"#, vec![]));
    });
}
