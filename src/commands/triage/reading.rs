//! Reads the logs for triage from files, folders, and zip or tar archives.
//!
//! Logs are parsed in parallel in small batches and reduced to `Digests`, so only a few are in
//! memory at once. A log that cannot be read is listed as skipped, and does not stop the rest.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::digest::Digests;
use crate::commands::files;
use crate::commands::files::FolderListing;
use crate::commands::load::{self, LogSource};
use crate::commands::progress;
use crate::model::Run;
use crate::model::limits::ZIP_BYTES;
use crate::parse::input::{self, ZipMember, ZipReader};
use crate::parse::mask::UserRules;
use crate::report::json::Skipped;

/// A log that is yet to be read.
enum PendingLog {
    File(PathBuf),
    Member(String, Vec<u8>),
}

struct RunCollector<'a> {
    custom: &'a Arc<UserRules>,
    bar: &'a ProgressBar,
    is_only_file: bool,
    pending: Vec<PendingLog>,
    digests: Digests,
    skipped: Vec<Skipped>,
}

/// The logs that the arguments name, with folders expanded. A log that is named twice is listed
/// once.
pub(crate) fn files_of(arguments: &[PathBuf]) -> Result<FolderListing> {
    let mut all = FolderListing::default();
    for argument in arguments {
        if argument.is_dir() {
            let listing = files::logs_in(argument)?;
            all.logs.extend(listing.logs);
            all.special_files.extend(listing.special_files);
        } else {
            all.logs.push(argument.clone());
        }
    }
    let mut seen = BTreeSet::new();
    all.logs
        .retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(all)
}

pub(super) fn read(listing: &FolderListing, custom: &Arc<UserRules>) -> (Digests, Vec<Skipped>) {
    let files = &listing.logs;
    let bar = &progress::count_bar("reading", files.len());
    let (pending, digests, skipped) = Default::default();
    let mut reader = RunCollector {
        custom,
        bar,
        is_only_file: files.len() == 1,
        pending,
        digests,
        skipped,
    };
    for path in &listing.special_files {
        let reason = anyhow!(files::why_skipped(path));
        reader.skip(&path.display().to_string(), &reason);
    }
    progress::showing(bar, || {
        for path in files {
            let mut take = |name: &str, member: &mut dyn Read| {
                reader.member(format!("{}/{name}", path.display()), member)
            };
            match each_member(path, &mut take) {
                Ok(true) => bar.inc(1),
                Ok(false) => reader.add(PendingLog::File(path.clone())),
                Err(error) => reader.skip(
                    &path.display().to_string(),
                    &error.context(format!("cannot use {}", path.display())),
                ),
            }
        }
        reader.flush();
    });
    (reader.digests, reader.skipped)
}

impl RunCollector<'_> {
    fn member(&mut self, name: String, member: &mut dyn Read) -> Result<()> {
        let bytes = input::read_at_most(member, ZIP_BYTES)?;
        self.is_only_file = false;
        self.bar.inc_length(1);
        self.add(PendingLog::Member(name, bytes));
        Ok(())
    }

    fn add(&mut self, log: PendingLog) {
        self.pending.push(log);
        if self.pending.len() >= 2 * rayon::current_num_threads() {
            self.flush();
        }
    }

    /// Parses the pending logs in parallel, and adds them in their original order, so that the
    /// result does not depend on which finishes first.
    fn flush(&mut self) {
        let (custom, bar) = (self.custom, self.bar);
        let read = |log: PendingLog| {
            let read = match log {
                PendingLog::File(path) => (
                    path.display().to_string(),
                    LogSource::new(&path).open(custom),
                ),
                PendingLog::Member(name, bytes) => {
                    let run = load::read(&name, &mut bytes.as_slice(), custom);
                    (
                        name,
                        run.map(|run| Run {
                            can_be_reread: false,
                            ..run
                        }),
                    )
                }
            };
            bar.inc(1);
            read
        };
        for (name, run) in std::mem::take(&mut self.pending)
            .into_par_iter()
            .map(read)
            .collect::<Vec<_>>()
        {
            match run {
                Ok(run) if self.is_only_file => {
                    attempts(run).iter().for_each(|run| self.digests.add(run))
                }
                Ok(run) => self.digests.add(&run),
                Err(error) => self.skip(&name, &error),
            }
        }
    }

    fn skip(&mut self, name: &str, error: &anyhow::Error) {
        let reason = self.custom.quote(&load::reason_of(error));
        self.skipped.push(Skipped {
            file: self.custom.quote(name),
            reason,
        });
    }
}

/// Splits one file into runs, since `TF_LOG_PATH` appends. A new run starts at each command with
/// the same unit and name as the file's first.
fn attempts(run: Run) -> Vec<Run> {
    let Some(first) = run.commands.first() else {
        return Vec::new();
    };
    let chunks: Vec<_> = run
        .commands
        .chunk_by(|_, next| (&next.unit, &next.name) != (&first.unit, &first.name))
        .collect();
    let attempt = |commands: &&[crate::model::Command]| {
        let (first, last) = (commands[0].number, commands[commands.len() - 1].number);
        let name = if first == last {
            format!("{}@{first}", run.name)
        } else {
            format!("{}@{first}-{last}", run.name)
        };
        Run {
            name,
            commands: commands.to_vec(),
            damage: run.damage.clone(),
            ..run
        }
    };
    if chunks.len() > 1 {
        chunks.iter().map(attempt).collect()
    } else {
        vec![run]
    }
}

/// If the file is an archive of several runs, calls `take` for each log in it and returns true.
/// Returns false for any other file, including the zip that a CI system gives for a single run.
fn each_member(
    path: &Path,
    take: &mut dyn FnMut(&str, &mut dyn Read) -> Result<()>,
) -> Result<bool> {
    let name = path.to_string_lossy().to_lowercase();
    let is_log = |name: &str| {
        !name
            .split('/')
            .any(|part| part.starts_with("__MACOSX") || part.len() > 2 && part.starts_with('.'))
    };
    if name.ends_with(".zip") {
        let Ok(mut zip) = ZipReader::new(BufReader::new(File::open(path)?)) else {
            return Ok(false);
        };
        let mut members = zip.members()?;
        members.retain(|member| is_log(&member.name));
        if members.len() < 2 || members.iter().all(ZipMember::is_github_job_log) {
            return Ok(false);
        }
        members.sort_by(|left, right| left.name.cmp(&right.name));
        for member in &members {
            take(&member.name, &mut zip.open(member)?)?;
        }
    } else if [".tar", ".tar.gz", ".tgz", ".tar.zst"]
        .iter()
        .any(|ending| name.ends_with(ending))
    {
        input::each_file(&mut File::open(path)?, &mut |file| {
            for entry in tar::Archive::new(file).entries()? {
                let mut entry = entry.context("the archive is cut off or damaged")?;
                let name = entry
                    .path()?
                    .to_string_lossy()
                    .trim_start_matches("./")
                    .to_owned();
                if entry.header().entry_type().is_file() && is_log(&name) {
                    take(&name, &mut entry)?;
                }
            }
            Ok(())
        })?;
    } else {
        return Ok(false);
    }
    Ok(true)
}
