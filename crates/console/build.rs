//! Bundles `web/` with Node.js, within `OUT_DIR`, so that the source tree stays as it is.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SETTING: &str = "EVENTLETS_CONSOLE";
const INPUTS: [&str; 5] = ["package.json", "package-lock.json", "tsconfig.json", "bundle.mjs", "src"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed={SETTING}");
    INPUTS.iter().for_each(|input| println!("cargo::rerun-if-changed=web/{input}"));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let absent = vec![("index.html".to_owned(), env::current_dir()?.join("absent.html"))];
    let files = match env::var(SETTING).unwrap_or_default().as_str() {
        "off" => absent,
        "" => bundle(&out.join("web")).unwrap_or_else(|error| {
            let cause = error.to_string();
            let cause = cause.lines().next().unwrap_or_default();
            println!("cargo::warning=built without the console: {cause} ({SETTING}=required says more)");
            absent
        }),
        "required" => {
            bundle(&out.join("web")).unwrap_or_else(|error| panic!("cannot build the console: {error}"))
        }
        other => panic!("{SETTING} is `required` or `off`, not `{other}`"),
    };
    let entries = files.iter().map(|(name, path)| format!("({name:?}, include_bytes!({path:?})),"));
    fs::write(out.join("files.rs"), format!("[{}]", entries.collect::<String>()))
}

fn bundle(work: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    for stale in ["src", "dist"] {
        let _ = fs::remove_dir_all(work.join(stale));
    }
    fs::create_dir_all(work)?;
    INPUTS.iter().try_for_each(|input| copy(&Path::new("web").join(input), &work.join(input)))?;
    let (lock, installed) =
        (fs::read(work.join("package-lock.json"))?, work.join("node_modules/installed-lock"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        let npm = if cfg!(windows) { "npm.cmd" } else { "npm" };
        run(work, npm, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    run(work, "node", &["bundle.mjs"])?;
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let mut files =
        fs::read_dir(work.join("dist"))?.map(|entry| entry.map(named)).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(name))
    })
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> io::Result<()> {
    let output = Command::new(program).args(arguments).current_dir(folder).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "`{program} {}` failed\n{}",
            arguments[0],
            String::from_utf8_lossy(&output.stderr)
        ))),
    }
}
