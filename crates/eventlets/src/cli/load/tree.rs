//! Where an app's files are: in a folder, or in memory as a server has them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use eventlets_js::Files;
use eventlets_process::Registration;

use super::stamps::Stamps;

/// By their path within the app's folder.
pub(in crate::cli) type Contents = BTreeMap<String, Vec<u8>>;

/// Under this, the files of an app that was one file say which is that, and which it only imports.
const ROLES: &str = ".role/";
const MODULE: &[u8] = b"module";

pub(super) trait Tree: Files {
    /// The files at the top that make up the app, by name.
    fn entries(&self) -> Vec<String>;

    /// The names in a folder at the top.
    fn folder(&self, name: &str) -> Result<Vec<String>, String>;

    /// Only a server has any.
    fn registrations(&self) -> Vec<Registration> {
        Vec::new()
    }
}

/// Not hidden files, nor the lock files of spreadsheets.
fn counts(name: &str) -> bool {
    !name.starts_with(['.', '~']) && !name.contains('/')
}

fn check_size(bytes: u64, limit_bytes: usize) -> Result<(), String> {
    if bytes > limit_bytes as u64 {
        Err(format!("it is larger than the limit of {} MiB", limit_bytes >> 20))
    } else {
        Ok(())
    }
}

pub(super) struct OnDisk {
    pub root: PathBuf,
    entries: Vec<String>,
    is_one_file: bool,
    /// What has been read, if that is wanted.
    read: Option<RefCell<Contents>>,
    pub stamps: RefCell<Stamps>,
}

impl OnDisk {
    pub fn open(path: &Path, keeps_contents: bool) -> io::Result<Self> {
        let read = keeps_contents.then(RefCell::default);
        let stamps = RefCell::new(Stamps::of(path));
        if path.metadata()?.is_dir() {
            let entries = files_in(path)?;
            return Ok(Self { root: path.to_owned(), entries, is_one_file: false, read, stamps });
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self {
            root: path.parent().unwrap_or(Path::new("")).to_owned(),
            entries: vec![name],
            is_one_file: true,
            read,
            stamps,
        })
    }

    fn look_at(&self, name: &str) -> PathBuf {
        let path = self.root.join(name);
        self.stamps.borrow_mut().add(&path);
        path
    }

    /// All that loading has read, such that it is the same app in memory.
    pub fn into_contents(self) -> Contents {
        let mut contents = self.read.unwrap_or_default().into_inner();
        let scripts: Vec<String> =
            contents.keys().filter(|name| counts(name) && super::loader::is_script(name)).cloned().collect();
        for name in scripts.iter().filter(|_| self.is_one_file) {
            contents.insert(
                format!("{ROLES}{name}"),
                if self.entries.contains(name) { b"eventlet".into() } else { MODULE.into() },
            );
        }
        contents
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        names.extend(
            Some(entry.file_name().to_string_lossy().into_owned())
                .filter(|name| counts(name) && !entry.path().is_dir()),
        );
    }
    names.sort();
    Ok(names)
}

impl Files for OnDisk {
    fn read(&self, name: &str, limit_bytes: usize, is_import: bool) -> Result<Vec<u8>, String> {
        let explain = |error: io::Error| error.to_string();
        let path = self.look_at(name).canonicalize().map_err(explain)?;
        if is_import && !path.starts_with(Path::new(".").join(&self.root).canonicalize().map_err(explain)?) {
            return Err("it links to a file outside the app's folder".to_owned());
        }
        check_size(path.metadata().map_err(explain)?.len(), limit_bytes)?;
        let bytes = std::fs::read(path).map_err(explain)?;
        self.read.iter().for_each(|read| _ = read.borrow_mut().insert(name.to_owned(), bytes.clone()));
        Ok(bytes)
    }

    fn has(&self, name: &str) -> bool {
        self.look_at(name).exists()
    }

    fn path_of(&self, name: &str) -> String {
        self.root.join(name).display().to_string()
    }
}

impl Tree for OnDisk {
    fn entries(&self) -> Vec<String> {
        self.entries.clone()
    }

    fn folder(&self, name: &str) -> Result<Vec<String>, String> {
        let folder = self.look_at(name);
        if folder.is_dir() {
            files_in(&folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))
        } else {
            Ok(Vec::new())
        }
    }
}

#[cfg(feature = "server")]
pub(super) struct InMemory<'a>(pub &'a Contents);

#[cfg(feature = "server")]
impl Files for InMemory<'_> {
    fn read(&self, name: &str, limit_bytes: usize, _: bool) -> Result<Vec<u8>, String> {
        let bytes = self.0.get(name).ok_or("the app has no such file")?;
        check_size(bytes.len() as u64, limit_bytes).map(|()| bytes.clone())
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn path_of(&self, name: &str) -> String {
        name.to_owned()
    }
}

#[cfg(feature = "server")]
impl Tree for InMemory<'_> {
    fn entries(&self) -> Vec<String> {
        let is_module = |name: &str| self.0.get(&format!("{ROLES}{name}")).is_some_and(|role| role == MODULE);
        self.0.keys().filter(|name| counts(name) && !is_module(name)).cloned().collect()
    }

    fn folder(&self, folder: &str) -> Result<Vec<String>, String> {
        Ok(self
            .0
            .keys()
            .filter_map(|name| name.strip_prefix(folder)?.strip_prefix('/'))
            .filter(|name| counts(name))
            .map(str::to_owned)
            .collect())
    }

    fn registrations(&self) -> Vec<Registration> {
        let own = self.0.iter().filter(|(name, _)| name.starts_with(eventlets_server::REGISTRATIONS));
        own.filter_map(|(_, json)| serde_json::from_slice(json).ok()).collect()
    }
}
