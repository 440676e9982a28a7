//! Writes every output file, so that no mistyped argument, failure or signal destroys one of the
//! user's files or leaves a half-written one.
//!
//! An output is written to a temporary file beside its path, and then renamed onto that path.
//! `overwriting` decides whether an existing file may be replaced, and `signals` removes the
//! temporary file if the process is stopped first. `listing` and `glob` find files to read.

mod glob;
mod listing;
mod overwriting;
mod signals;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::{Builder, NamedTempFile};

pub(crate) use self::glob::matching;
pub(crate) use self::listing::{FolderListing, logs_in, logs_named, name_within, why_skipped};
pub(crate) use self::overwriting::{
    OutputKind, check_existing_content, check_output, mark_as_scrubbed,
};
pub(crate) use self::signals::leave_signals_to;

/// A temporary file beside `path`, readable by its owner only, that can be moved onto `path`. A
/// missing folder is created.
pub(crate) fn temporary_beside(path: &Path) -> Result<NamedTempFile> {
    // The parent of a bare file name is the empty path.
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    signals::create_in(folder, Builder::new().prefix(".tflogdiff-")).with_context(|| {
        format!(
            "cannot write in {}; check that it exists and is writable",
            folder.display()
        )
    })
}

/// A file for a log in the system's temporary folder, readable by its owner only.
pub(crate) fn temporary_log() -> Result<NamedTempFile> {
    let mut builder = Builder::new();
    builder.prefix("tflogdiff-").suffix(".log");
    let folder = std::env::temp_dir();
    // `metadata` fails if the folder is missing. Without this check, `create_in` would create the
    // folder.
    let file = folder
        .metadata()
        .and_then(|_| signals::create_in(&folder, &builder));
    file.context("cannot create a temporary file; check TMPDIR")
}

/// Replaces `path` in one step, keeping its permissions. Fails if `path` holds anything but an
/// earlier output of the same kind. If `path` is a stream (see `is_stream`), appends to it instead.
pub(crate) fn write(path: &Path, kind: OutputKind, content: &[u8]) -> Result<()> {
    write_with(path, kind, |file| file.write_all(content))
}

/// Like `write`, for content that `fill` produces as it goes.
pub(crate) fn write_with(
    path: &Path,
    kind: OutputKind,
    fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    check_existing_content(path, kind)?;
    let attempt = || -> Result<()> {
        if is_stream(path) {
            let mut stream = open_stream(path)?;
            fill(&mut stream)?;
            return Ok(stream.flush()?);
        }
        // A link stays a link, and its target is replaced.
        let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut file = temporary_beside(&target)?;
        fill(&mut file)?;
        publish(file, &target)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Whether output is appended to `path` instead of replacing it. That holds for a device, a pipe, a
/// name for an open file such as `/dev/stdout`, and the job summary of GitHub Actions.
pub(crate) fn is_stream(path: &Path) -> bool {
    let names_open_file = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|name| path.starts_with(name));
    let is_job_summary = std::env::var_os("GITHUB_STEP_SUMMARY")
        .is_some_and(|summary| are_same(Path::new(&summary), path));
    let is_special_file = || path.exists() && !path.is_file();
    names_open_file || is_job_summary || is_special_file()
}

fn open_stream(path: &Path) -> std::io::Result<Box<dyn Write>> {
    // Use the inherited handles. If the shell has redirected one to a file, a newly opened handle
    // would not advance the shell's offset in that file. The shell's next command would then
    // overwrite the output.
    Ok(match path.to_str() {
        Some("/dev/stdout" | "/dev/fd/1") => Box::new(std::io::stdout()),
        Some("/dev/stderr" | "/dev/fd/2") => Box::new(std::io::stderr()),
        _ => Box::new(
            std::fs::File::options()
                .append(true)
                .create(true)
                .open(path)?,
        ),
    })
}

/// Moves a finished file into place, with the permissions of the file that it replaces. A new file
/// gets `rw-r--r--`.
pub(crate) fn publish(file: NamedTempFile, target: &Path) -> Result<()> {
    #[cfg(unix)]
    file.as_file()
        .set_permissions(std::fs::metadata(target).map_or_else(
            |_| std::os::unix::fs::PermissionsExt::from_mode(0o644),
            |it| it.permissions(),
        ))?;
    file.as_file().sync_all()?;
    // Ctrl-C also stops a program that feeds this one through a pipe. The input then seems to
    // have ended, and the file seems finished when it is not.
    signals::die_if_signalled();
    file.persist(target)?;
    Ok(())
}

/// Whether two paths name one file, which need not exist yet.
pub(crate) fn are_same(left: &Path, right: &Path) -> bool {
    let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path));
    matches!((resolve(left), resolve(right)), (Ok(left), Ok(right)) if left == right)
}
