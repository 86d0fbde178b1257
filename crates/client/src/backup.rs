//! `backup`. The file gets its name only once it is whole, verified and on disk.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use crate::args::BackupArgs;
use crate::request::Request;
use crate::server::Server;
use crate::{Local, Stop, terminal};

pub(crate) fn backup(args: &BackupArgs, local: &Local<'_>) -> Result<(), Stop> {
    let (server, path) = (Server::new(&args.remote)?, &args.file);
    let cannot_write = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => format!("{} exists, and a backup replaces no file", path.display()),
        _ => format!("cannot write {}: {error}", path.display()),
    };
    if path.symlink_metadata().is_ok() {
        return Err(cannot_write(io::ErrorKind::AlreadyExists.into()).into());
    }
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let partial = tempfile::Builder::new().prefix("eventlets-backup-").suffix(".partial").tempfile_in(folder);
    let mut partial = partial.map_err(cannot_write)?;

    let mut archive = server.open(&Request::get(&["backup"]))?.into_reader();
    let (mut buffer, mut size) = (vec![0; 256 << 10], 0);
    while let length @ 1.. = archive.read(&mut buffer).map_err(|error| server.lost(error))? {
        partial.write_all(&buffer[..length]).map_err(cannot_write)?;
        size += length as u64;
    }

    partial.rewind().map_err(cannot_write)?;
    (local.verify_backup)(&mut BufReader::new(partial.as_file()))
        .map_err(|cause| format!("the backup arrived damaged, and was not kept: {cause}"))?;
    partial.as_file().sync_all().map_err(cannot_write)?;
    partial.persist_noclobber(path).map_err(|failure| cannot_write(failure.error))?;
    if cfg!(unix) {
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(cannot_write)?;
    }
    terminal::say(format_args!("{}: {}, verified", path.display(), terminal::count(size, "byte")));
    Ok(())
}
