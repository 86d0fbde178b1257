//! `eventlets completions` and `man`, which are made from the command line's syntax.

use std::io;
use std::path::PathBuf;

use clap::{Args, Command};

use super::{Stop, terminal};

#[derive(Args)]
pub(super) struct ManArgs {
    /// Write a page for each command into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn completions(shell: clap_complete::Shell, mut syntax: Command) -> Result<(), Stop> {
    let (name, mut script) = (syntax.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut syntax, name, &mut script);
    Ok(terminal::print(&script)?)
}

pub(super) fn man(args: &ManArgs, syntax: Command) -> Result<(), Stop> {
    let Some(folder) = &args.out else {
        let mut page = Vec::new();
        clap_mangen::Man::new(syntax).render(&mut page)?;
        return Ok(terminal::print(&page)?);
    };
    let failed = |error: io::Error| format!("cannot write into {}: {error}", folder.display());
    std::fs::create_dir_all(folder).map_err(failed)?;
    Ok(clap_mangen::generate_to(syntax, folder).map_err(failed)?)
}
