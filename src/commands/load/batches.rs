//! Reads any number of logs, from files and from zip or tar archives. Each log becomes one `Run`,
//! independently of the others.
//!
//! Logs are parsed in parallel in small batches and handed to the caller, so only a few are in
//! memory at once. A log that cannot be read is listed as skipped, and does not stop the rest.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::{LogSource, NoUsableLog};
use crate::commands::files::{self, FolderListing};
use crate::commands::progress;
use crate::model::Run;
use crate::model::limits::ZIP_BYTES;
use crate::parse::input::{self, ZipMember, ZipReader};
use crate::parse::mask::UserRules;
use crate::report::json::Skipped;

/// A batch holds this many logs for each thread of the pool.
const LOGS_PER_THREAD: usize = 2;
const TAR_ENDINGS: [&str; 4] = [".tar", ".tar.gz", ".tgz", ".tar.zst"];

/// Where a run was read from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FoundIn {
    /// Only one file was named, and it is not an archive of several logs.
    OnlyFile,
    OneOfMany,
}

/// A log that is yet to be parsed.
enum PendingLog {
    File(PathBuf),
    InArchive { name: String, content: Vec<u8> },
}

struct BatchReader<'a> {
    user_rules: &'a Arc<UserRules>,
    bar: &'a ProgressBar,
    take: &'a mut dyn FnMut(Run, FoundIn),
    found_in: FoundIn,
    pending: Vec<PendingLog>,
    skipped: Vec<Skipped>,
}

/// Calls `take` with each log's run, in the order of the listing. Returns the logs that could not
/// be read.
pub(crate) fn each_run(
    listing: &FolderListing,
    user_rules: &Arc<UserRules>,
    take: &mut dyn FnMut(Run, FoundIn),
) -> Vec<Skipped> {
    let bar = &progress::count_bar("reading", listing.logs.len());
    let mut reader = BatchReader {
        user_rules,
        bar,
        take,
        found_in: if listing.logs.len() == 1 {
            FoundIn::OnlyFile
        } else {
            FoundIn::OneOfMany
        },
        pending: Vec::new(),
        skipped: Vec::new(),
    };
    for path in &listing.special_files {
        reader.skip(
            &path.display().to_string(),
            &anyhow!(files::why_skipped(path)),
        );
    }
    progress::showing(bar, || {
        for path in &listing.logs {
            if let Err(error) = reader.add_file(path) {
                let name = path.display().to_string();
                reader.skip(&name, &error.context(format!("cannot use {name}")));
            }
        }
        reader.flush();
    });
    reader.skipped
}

impl BatchReader<'_> {
    fn add_file(&mut self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().to_lowercase();
        if TAR_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            self.add_tar(path)
        } else if name.ends_with(".zip") {
            self.add_zip(path)
        } else {
            self.add(PendingLog::File(path.to_owned()));
            Ok(())
        }
    }

    /// Adds each file in a zip as a log of its own. Three kinds of zip are added whole, as one log:
    /// a zip of one file, the zip in which GitHub Actions delivers a workflow run's logs, and a zip
    /// whose index is lost.
    fn add_zip(&mut self, path: &Path) -> Result<()> {
        if let Ok(mut zip) = ZipReader::new(BufReader::new(File::open(path)?)) {
            let mut members = zip.members()?;
            members.retain(|member| !is_dot_file_or_metadata(&member.name));
            let holds_several_runs =
                members.len() > 1 && !members.iter().all(ZipMember::is_github_job_log);
            if holds_several_runs {
                members.sort_by(|left, right| left.name.cmp(&right.name));
                for member in &members {
                    self.add_member(path, &member.name, &mut zip.open(member)?)?;
                }
                self.bar.inc(1);
                return Ok(());
            }
        }
        self.add(PendingLog::File(path.to_owned()));
        Ok(())
    }

    fn add_tar(&mut self, path: &Path) -> Result<()> {
        // `each_file` decompresses the file if need be, and passes the plain tar to the closure.
        input::each_file(&mut File::open(path)?, &mut |unpacked| {
            for entry in tar::Archive::new(unpacked).entries()? {
                let mut entry = entry.context("the archive is cut off or damaged")?;
                let name = entry.path()?.to_string_lossy().into_owned();
                let name = name.trim_start_matches("./");
                if entry.header().entry_type().is_file() && !is_dot_file_or_metadata(name) {
                    self.add_member(path, name, &mut entry)?;
                }
            }
            Ok(())
        })?;
        self.bar.inc(1);
        Ok(())
    }

    fn add_member(&mut self, archive: &Path, name: &str, member: &mut dyn Read) -> Result<()> {
        let content = input::read_at_most(member, ZIP_BYTES)?;
        self.found_in = FoundIn::OneOfMany;
        self.bar.inc_length(1);
        let name = format!("{}/{name}", archive.display());
        self.add(PendingLog::InArchive { name, content });
        Ok(())
    }

    fn add(&mut self, log: PendingLog) {
        self.pending.push(log);
        if self.pending.len() >= LOGS_PER_THREAD * rayon::current_num_threads() {
            self.flush();
        }
    }

    /// Parses the pending logs in parallel, and hands them on in their original order, so that the
    /// result does not depend on which finishes first.
    fn flush(&mut self) {
        let parsed: Vec<_> = std::mem::take(&mut self.pending)
            .into_par_iter()
            .map(|log| (log.name(), log.read(self.user_rules)))
            .inspect(|_| self.bar.inc(1))
            .collect();
        for (name, run) in parsed {
            match run {
                Ok(run) => (self.take)(run, self.found_in),
                Err(error) => self.skip(&name, &error),
            }
        }
    }

    fn skip(&mut self, name: &str, error: &anyhow::Error) {
        self.skipped.push(Skipped {
            file: self.user_rules.quote(name),
            reason: self.user_rules.quote(&without_advice(error)),
        });
    }
}

impl PendingLog {
    fn name(&self) -> String {
        match self {
            PendingLog::File(path) => path.display().to_string(),
            PendingLog::InArchive { name, .. } => name.clone(),
        }
    }

    fn read(self, user_rules: &Arc<UserRules>) -> Result<Run> {
        match self {
            PendingLog::File(path) => LogSource::new(&path).open(user_rules),
            PendingLog::InArchive { name, content } => Ok(Run {
                can_be_reread: false,
                ..super::read(&name, &mut content.as_slice(), user_rules)?
            }),
        }
    }
}

/// Whether any part of a path in an archive starts with a dot, or is the folder of metadata that
/// macOS adds.
fn is_dot_file_or_metadata(name: &str) -> bool {
    let is_dot_file = |part: &str| part.starts_with('.') && !matches!(part, "." | "..");
    name.split('/')
        .any(|part| part.starts_with("__MACOSX") || is_dot_file(part))
}

/// An error's message without the advice on how to capture a log, which would repeat in a list.
fn without_advice(error: &anyhow::Error) -> String {
    let parts = error
        .chain()
        .map(|cause| match cause.downcast_ref::<NoUsableLog>() {
            Some(unusable) => unusable.reason.clone(),
            None => cause.to_string(),
        });
    parts.collect::<Vec<_>>().join(": ")
}
