//! Reads the logs named on the command line in parallel, with a progress bar if that takes a while.
//! A secret found in any of them is redacted in all.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::commands::load::{self, LogSource};
use crate::commands::progress;
use crate::model::Run;
use crate::parse::mask::UserRules;

pub(super) fn sources<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<LogSource> {
    paths.into_iter().map(|path| LogSource::new(path)).collect()
}

pub(super) fn read_all(sources: &[LogSource], custom: &Arc<UserRules>) -> Result<Vec<Run>> {
    // `LOG@1 LOG@2` names one file twice. Read it only once, since a pipe cannot be read again.
    let files: IndexMap<_, _> = sources
        .iter()
        .map(|source| (&source.path, source))
        .collect();
    let sizes = files.keys().map(|path| {
        path.metadata()
            .ok()
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len())
    });
    let bar = progress::bytes_bar("reading", sizes.sum());

    let load = |source: &&LogSource| source.load(custom, |reader| Box::new(bar.wrap_read(reader)));
    // Make this thread one of the readers, so that the comparison reuses the memory that reading
    // frees. The call fails harmlessly if there is a global pool already.
    let _ = rayon::ThreadPoolBuilder::new()
        .use_current_thread()
        .build_global();
    // Reverse the order, because this thread takes the first item and the bad log tends to be the
    // larger.
    let distinct: Vec<_> = files.values().rev().copied().collect();
    let runs: Vec<Result<Run>> = progress::showing(&bar, || {
        let loaded: Vec<_> = distinct.par_iter().map(load).collect();
        let secrets = load::secrets_of(loaded.iter().flatten());
        loaded
            .into_par_iter()
            .map(|loaded| Ok(loaded?.conclude(&secrets, custom)))
            .collect()
    });
    let mut runs = runs.into_iter().rev().collect::<Result<Vec<_>>>()?;
    let select = |(position, source): (usize, &LogSource)| {
        let run = &mut runs[files.get_index_of(&source.path).unwrap_or(0)];
        let is_needed_again = sources[position + 1..]
            .iter()
            .any(|later| later.path == source.path);
        source.select(if is_needed_again {
            run.clone()
        } else {
            std::mem::take(run)
        })
    };
    sources.iter().enumerate().map(select).collect()
}
