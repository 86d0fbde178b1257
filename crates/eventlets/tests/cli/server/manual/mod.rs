//! Runs the commands and code of the README and the manual. `pages/` has a script for each page, which must use every block.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Folder, Outcome, repository};

fn pages() -> Vec<PathBuf> {
    let files = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let manual = files.filter(|path| path.extension().is_some_and(|it| it == "md"));
    manual.chain([repository().join("README.md")]).collect()
}

/// The text outside the fences, and the blocks by names like `sh-1`.
fn split(page: &Path) -> (String, Vec<(String, String)>) {
    let (text, mut counts) = (std::fs::read_to_string(page).unwrap(), HashMap::<String, usize>::new());
    let parts: Vec<&str> = text.split("\n```").collect();
    let blocks = parts.iter().skip(1).step_by(2).map(|block| {
        let (language, code) = block.split_once('\n').unwrap();
        let language = language.split(',').next().unwrap();
        let count = counts.entry(language.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        (format!("{language}-{count}"), format!("{code}\n"))
    });
    (parts.iter().step_by(2).copied().collect(), blocks.collect())
}

/// Returns what went wrong.
fn follow(page: &Path) -> Option<String> {
    let (name, blocks) = (page.file_stem()?.to_str()?, split(page).1);
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/server/manual");
    blocks.first()?;
    let folder = blocks.iter().fold(Folder::new(), |all, (id, code)| all.file(&format!("blocks/{id}"), code));
    let mut bash = Command::new("bash");
    bash.arg(here.join("reader.sh")).arg(here.join(format!("pages/{name}.sh"))).current_dir(folder.0.path());
    let outcome =
        Outcome::of(bash.env("BINARY", env!("CARGO_BIN_EXE_eventlets")).env("CHECKOUT", repository()), "");
    if outcome.code != 0 {
        return Some(format!("== {name}\n{}{}", outcome.stdout, outcome.stderr));
    }
    let used = folder.read("used");
    let unused =
        Vec::from_iter(blocks.iter().map(|(id, _)| id).filter(|id| !used.lines().any(|it| it == *id)));
    (!unused.is_empty()).then(|| format!("== {name}: pages/{name}.sh does not use {unused:?}"))
}

#[test]
fn every_command_and_piece_of_code_works() {
    let failures: Vec<String> = pages().iter().filter_map(|page| follow(page)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_link_leads_somewhere_and_the_readme_names_every_page() {
    let anchors = |page: &Path| -> BTreeSet<String> {
        let text =
            split(page).0.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !"#-_ \n".contains(c), "");
        text.lines()
            .filter_map(|line| Some(line.strip_prefix('#')?.split_once(' ')?.1.replace(' ', "-")))
            .collect()
    };
    let (readme, mut broken) = (split(&repository().join("README.md")).0, Vec::new());
    for page in pages() {
        let (name, text) = (page.file_name().unwrap().to_str().unwrap(), split(&page).0);
        assert!(name == "README.md" || readme.contains(&format!("(docs/{name}")), "the README lacks {name}");
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = page.with_file_name(if file.is_empty() { name } else { file });
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(anchor)) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
