//! Where the first inputs come from.

use std::fs;
use std::path::{Path, PathBuf};

pub type Seeds = Vec<Vec<u8>>;

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

pub fn file(path: &str) -> Vec<u8> {
    fs::read(repository().join(path)).unwrap()
}

/// Those in `fuzz/seeds/NAME.txt`: the parts between lines of `---`, or else the lines.
pub fn written(name: &str) -> Seeds {
    let text = String::from_utf8(file(&format!("fuzz/seeds/{name}.txt"))).unwrap();
    text.trim_end().split(if text.contains("\n---\n") { "\n---\n" } else { "\n" }).map(Vec::from).collect()
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths = Vec::from_iter(entries.flat_map(|it| if it.is_dir() { files_in(&it) } else { vec![it] }));
    paths.sort();
    paths
}

fn ending_in(folder: &str, suffix: &str) -> impl Iterator<Item = String> {
    let paths = files_in(&repository().join(folder)).into_iter();
    paths
        .filter(move |path| path.to_string_lossy().ends_with(suffix))
        .map(|it| fs::read_to_string(it).unwrap())
}

/// Without diagrams, which are long and are not read.
pub fn examples(suffix: &str) -> Seeds {
    let trim = |text: String| match text.split_once("<bpmndi:BPMNDiagram") {
        Some((model, _)) => format!("{model}</definitions>"),
        None => text,
    };
    ending_in("examples", suffix).map(|text| trim(text).into()).collect()
}

/// The manual's blocks of code in that language which hold one of the words.
pub fn documented(language: &str, words: &[&str]) -> Seeds {
    let blocks = |page: String| {
        let all = page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
        Vec::from_iter(all.filter(|block| words.iter().any(|word| block.contains(word))).map(Vec::from))
    };
    ending_in("docs", ".md").flat_map(blocks).collect()
}
