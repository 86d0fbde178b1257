//! `serve --clock event` and `run` agree.

use serde_json::Value;

use super::harness::{Server, serve, without_ids};
use crate::support::{Folder, Outcome, repository};

#[test]
fn each_example_publishes_what_run_prints() {
    let examples = repository().join("examples");
    for (app, input, by_publishers_first) in [
        ("cold-chain", "cold-chain/input.jsonl", &["Shipment", "Vehicle"][..]),
        ("tolls", "tolls/input.csv", &["Trip", "Account"]),
        ("visitors", "visitors/input.jsonl", &[]),
        ("restock", "restock/input.jsonl", &[]),
        ("counting/count.js", "counting/input.jsonl", &["Count"]),
        ("counting/timeout.js", "counting/input.jsonl", &["CountWithTimeout"]),
    ] {
        let (folder, [app, input]) = (Folder::new(), [app, input].map(|path| examples.join(path)));
        let printed =
            folder.call(&["run", app.to_str().unwrap(), input.to_str().unwrap()], "").exits(0).rows();
        let start = || Server::of(serve(&folder, "--clock event").arg(&app));
        let server = start();
        let mut publish = server.client(&folder, "publish --batch 37");
        Outcome::of(publish.arg(&input), "").exits(0);
        server.kill();

        // Removing every instance stands in for the end of input, so that all the rest is accounted for.
        let server = start();
        let before_the_end = server.published().len();
        for eventlet in by_publishers_first {
            server.post(&format!("/v1/eventlets/{eventlet}/remove"));
        }
        let served: Vec<Value> = server.published().into_iter().map(without_ids).collect();
        assert_eq!(served[..before_the_end], printed[..before_the_end], "{app:?}");
        let as_at_the_end = |event: &Value| event.to_string().replace("\"removed\"", "\"end\"");
        let [served, printed] =
            [served, printed].map(|all| all.iter().map(as_at_the_end).collect::<Vec<_>>());
        assert_eq!(served, printed, "{app:?}");
    }
}
