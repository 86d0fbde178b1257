//! The examples are golden tests.

use std::fs::read_to_string;

use crate::support::{Outcome, binary, repository};

#[test]
fn each_example_gives_its_expected_output() {
    let examples = repository().join("examples");
    for (app, input, expected) in [
        ("cold-chain", "cold-chain/input.jsonl", "cold-chain/expected.jsonl"),
        ("tolls", "tolls/input.csv", "tolls/expected.jsonl"),
        ("visitors", "visitors/input.jsonl", "visitors/expected.jsonl"),
        ("restock", "restock/input.jsonl", "restock/expected.jsonl"),
        ("counting/count.js", "counting/input.jsonl", "counting/expected-count.jsonl"),
        ("counting/timeout.js", "counting/input.jsonl", "counting/expected-timeout.jsonl"),
    ] {
        for threads in ["1", "3"] {
            let outcome = Outcome::of(
                binary().current_dir(&examples).args(["run", app, input, "--threads", threads]),
                "",
            );
            assert_eq!(
                outcome.without_warnings().stdout,
                read_to_string(examples.join(expected)).unwrap(),
                "{app}"
            );
        }
        Outcome::of(binary().current_dir(&examples).args(["check", app]), "").without_warnings();
    }
}

#[test]
fn their_data_is_what_the_generator_writes() {
    for (path, text) in eventlets_datagen::example_files() {
        assert_eq!(read_to_string(repository().join("examples").join(path)).unwrap(), text, "{path}");
    }
}
