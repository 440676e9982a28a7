//! Reads the logs of one comparison in parallel. A secret found in any of them is redacted in all.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::{LogSource, secrets_of};
use crate::commands::progress;
use crate::model::Run;
use crate::parse::mask::{MaskLevel, Normalizer, UserRules};

pub(crate) fn sources<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<LogSource> {
    paths.into_iter().map(|path| LogSource::new(path)).collect()
}

/// Reads the logs named on the command line, with a progress bar if that takes a while.
pub(crate) fn read_all(sources: &[LogSource], user_rules: &Arc<UserRules>) -> Result<Vec<Run>> {
    // The sum is `None` if any length is unknown.
    let total_len = by_path(sources).keys().map(|path| file_len(path)).sum();
    let bar = progress::bytes_bar("reading", total_len);
    // Make this thread one of the readers, so that the comparison reuses the memory that reading
    // frees. The call fails harmlessly if there is a global pool already.
    let _ = rayon::ThreadPoolBuilder::new()
        .use_current_thread()
        .build_global();
    // The tables for redacting and masking are built on first use, which takes a good part of a
    // small comparison. Use them once on a spare thread, if the system gives one.
    let _ = std::thread::Builder::new()
        .spawn(|| Normalizer::default().normalize("any text", MaskLevel::Line));
    progress::showing(&bar, || read_together(sources, user_rules, &bar))
}

/// Returns a run for each source, in their order. `bar` counts the bytes that are read.
pub(crate) fn read_together(
    sources: &[LogSource],
    user_rules: &Arc<UserRules>,
    bar: &ProgressBar,
) -> Result<Vec<Run>> {
    let files = by_path(sources);
    // In `tflogdiff GOOD BAD`, the bad log is named last and tends to be the larger. Reverse the
    // order so that this thread, which takes the first item, reads that log. The comparison also
    // runs on this thread, and can reuse the memory freed after the larger read.
    let reversed: Vec<_> = files.values().rev().collect();
    let loaded: Vec<_> = reversed
        .par_iter()
        .map(|source| source.load(user_rules, None, |reader| Box::new(bar.wrap_read(reader))))
        .collect();
    let secrets = secrets_of(loaded.iter().flatten());
    let runs: Vec<Result<Run>> = loaded
        .into_par_iter()
        .map(|loaded| Ok(loaded?.conclude(&secrets, user_rules)))
        .collect();
    let mut runs = runs.into_iter().rev().collect::<Result<Vec<_>>>()?;

    // `runs` has one run for each file. A source such as `run.log@2` selects only some of the
    // Terraform commands in its file's run.
    let mut selected = Vec::new();
    for (position, source) in sources.iter().enumerate() {
        // Every source's path is in `files`, so the fallback of 0 is never used.
        let run = &mut runs[files.get_index_of(source.path.as_path()).unwrap_or(0)];
        let is_needed_again = sources[position + 1..]
            .iter()
            .any(|later| later.path == source.path);
        let run = if is_needed_again {
            run.clone()
        } else {
            std::mem::take(run)
        };
        selected.push(source.select(run)?);
    }
    Ok(selected)
}

/// One source for each file, so that no file is read twice. `LOG@1 LOG@2` names the same file
/// twice, and that file may be a pipe, which can be read only once.
fn by_path(sources: &[LogSource]) -> IndexMap<&Path, &LogSource> {
    sources
        .iter()
        .map(|source| (source.path.as_path(), source))
        .collect()
}

/// `None` for a pipe, whose length is not known.
fn file_len(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}
