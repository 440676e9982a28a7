//! Reads several logs at once, one thread each, with a progress bar if that takes a while.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use indicatif::ProgressDrawTarget;

use crate::load::Source;
use crate::mask::Custom;
use crate::model::Run;

const QUIET_FOR: Duration = Duration::from_secs(1);

pub(super) fn sources<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Source> {
    paths.into_iter().map(|path| Source::new(path)).collect()
}

pub(super) fn read_all(sources: &[Source], custom: &Arc<Custom>) -> Result<Vec<Run>> {
    // `LOG@1 LOG@2` reads the file once, which is all that a pipe allows.
    let files: IndexMap<_, _> = sources.iter().map(|source| (&source.path, source)).collect();
    let sizes = files
        .keys()
        .map(|path| path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len()));
    let bar = crate::progress::bytes_bar("reading", sizes.sum());

    let runs: Vec<Result<Run>> = std::thread::scope(|scope| {
        let (running, all_done) = mpsc::channel::<()>();
        let start = |source: &'_ &Source| {
            let (source, bar, running) = ((*source).clone(), bar.clone(), running.clone());
            scope.spawn(move || {
                let _running = running;
                source.read(custom, |reader| Box::new(bar.wrap_read(reader)))
            })
        };
        let threads: Vec<_> = files.values().map(start).collect();
        drop(running);
        if all_done.recv_timeout(QUIET_FOR) == Err(mpsc::RecvTimeoutError::Timeout) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        threads
            .into_iter()
            .map(|thread| {
                thread.join().unwrap_or_else(|_| Err(anyhow!("reading failed unexpectedly; please report this")))
            })
            .collect()
    });
    bar.finish_and_clear();

    let mut runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
    let select = |(position, source): (usize, &Source)| {
        let run = &mut runs[files.get_index_of(&source.path).unwrap_or(0)];
        let is_needed_again = sources[position + 1..].iter().any(|later| later.path == source.path);
        source.select(if is_needed_again { run.clone() } else { std::mem::take(run) })
    };
    sources.iter().enumerate().map(select).collect()
}
