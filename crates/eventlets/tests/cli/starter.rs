//! `eventlets new`, `types`, `completions` and `man`.

use std::process::Command;

use crate::support::{Folder, Outcome, numbered, repository, run_class};

#[test]
fn a_new_app_passes_its_checks_and_its_test() {
    for new in ["new app", "new app --typescript"] {
        let folder = Folder::new();
        folder.run(new, "").exits(0).says("eventlets test .");
        folder.run("check app", "").without_warnings();
        assert_eq!(folder.run("test app", "").without_warnings().stdout, "ok trip\n1 passed, 0 failed\n");
        assert_eq!(folder.run("run app app/tests/trip.jsonl", "").without_warnings().rows().len(), 2);
        assert_eq!(folder.run("types", "").stdout, folder.read("app/eventlets.d.ts"));
    }
}

#[test]
fn new_replaces_no_file() {
    let folder = Folder::new().file(".gitignore", "mine");
    folder.run("new .", "").exits(0);
    assert_eq!(folder.read(".gitignore"), "mine");
    let folder = folder.file("shipment.js", "edited");
    folder.run("new .", "").exits(2).says("is not empty");
    assert_eq!(folder.read("shipment.js"), "edited");
}

#[test]
fn the_compiler_accepts_a_new_app_and_knows_all_of_ctx() {
    let compiler = repository().join("crates/console/web/node_modules/typescript/bin/tsc");
    if !compiler.exists() {
        return eprintln!("skipped: scripts/console-tools installs TypeScript");
    }
    let listing =
        run_class("onEvent(_, ctx) { ctx.publish('Names', { all: Object.keys(ctx) }); }", numbered(1));
    let names = listing.rows()[0]["all"]
        .as_array()
        .unwrap()
        .iter()
        .map(|name| format!("{name}: 0,"))
        .collect::<String>();
    let folder = Folder::new();
    folder.run("new . --typescript", "").exits(0);
    folder.run("new js", "").exits(0);
    std::fs::remove_file(folder.0.path().join("js/eventlets.d.ts")).unwrap();
    let misspelt = folder.read("js/shipment.js").replace("ctx.lookup", "ctx.lookUp");
    let folder = folder
        .file(
            "names.ts",
            format!("export const all: Record<keyof import('eventlets').Context, 0> = {{ {names} }};"),
        )
        .file("misspelt.js", misspelt);
    let found = Outcome::of(Command::new("node").arg(compiler).current_dir(folder.0.path()), "").stdout;
    assert!(found.starts_with("misspelt.js") && found.contains("Did you mean 'lookup'?"), "{found}");
    assert_eq!(found.lines().count(), 1, "{found}");
}

#[test]
fn bash_completes_commands_and_their_options() {
    let folder = Folder::new();
    let script = folder.run("completions bash", "").exits(0).stdout;
    let complete = |words: &str| {
        let call = format!(
            "COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _eventlets eventlets ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        Outcome::of(&mut Command::new("bash"), format!("{script}\n{call}\n")).exits(0).stdout
    };
    assert_eq!(complete("eventlets que"), "query\n");
    assert_eq!(complete("eventlets test --upd"), "--update\n");
}

#[test]
fn each_command_has_a_man_page() {
    let folder = Folder::new();
    assert!(folder.run("man", "").exits(0).stdout.contains("eventlets\\-run(1)"));
    folder.run("man --out pages", "").exits(0);
    assert!(folder.read("pages/eventlets-run.1").contains("\\-\\-max\\-delay"));
}
