//! Decides whether an output may replace an existing file.
//!
//! A mistake such as `triage -o *.log` makes a log the output file. So a file is replaced only if
//! it is empty or holds an earlier output of the same kind. Earlier outputs are recognised by their
//! content. An input of the subcommand is never replaced.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use flate2::read::MultiGzDecoder;

use super::{are_same, is_stream};
use crate::model::redact::SCRUBBED;
use crate::model::text::pattern;
use crate::parse::terraform::{EXIT_STATUS, RECORDED};
use crate::report::Format;
use crate::report::vertex_logs::NORMALIZED;

/// How much of a file's start is looked at, and how much is read at a time to reach its end.
const WINDOW_LEN: usize = 256 << 10;
/// How much of a file's end is kept to find its last line.
const TAIL_LEN: usize = 1024;

/// What a subcommand writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutputKind {
    /// The result of any subcommand, in any `--format`.
    Report,
    /// What `normalize` writes.
    Normalized,
    /// What `profile --trace` writes.
    Trace,
    /// What `record` writes.
    Recording,
    Snapshot,
    ManPage,
    /// What `scrub` writes: a copy of a log that is fit to share.
    ScrubbedCopy,
    /// What `scrub --map` writes: each made-up name in a scrubbed copy, with the original.
    PseudonymMap,
}

/// Fails if `path` is a file whose content an output of `kind` must not replace.
pub(crate) fn check_existing_content(path: &Path, kind: OutputKind) -> Result<()> {
    let no_inputs = [];
    check_output(path, kind, no_inputs)
}

/// Fails unless `path` may be written as `kind` by a subcommand that reads `inputs`.
pub(crate) fn check_output<'a>(
    path: &Path,
    kind: OutputKind,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let name = path.display();
    // Only a regular file has content to lose. This check comes first, because a terminal can be
    // both the input `/dev/stdin` and the output `/dev/stdout`.
    if !path.is_file() {
        return Ok(());
    }
    if inputs.into_iter().any(|input| are_same(input, path)) {
        bail!("{name} is also an input; choose another name for the output");
    }
    // A stream is a path that `files::write` appends to, so nothing in it is lost. A regular file
    // can be a stream, as when `/dev/stdout` is redirected. The three kinds of output below are not
    // appended but renamed onto their path. That would replace the file behind the stream, so for
    // these kinds a stream is checked like any other file.
    let is_renamed_onto_path = matches!(
        kind,
        OutputKind::Recording | OutputKind::ScrubbedCopy | OutputKind::PseudonymMap
    );
    if !is_renamed_onto_path && is_stream(path) {
        return Ok(());
    }
    let is_earlier_output = kind
        .may_replace(path)
        .with_context(|| format!("cannot read {name}, so it is not replaced"))?;
    if !is_earlier_output {
        bail!(
            "{name} exists and is not {}, so it is not replaced; choose another name, or delete it first",
            kind.description()
        );
    }
    Ok(())
}

impl OutputKind {
    fn description(self) -> &'static str {
        match self {
            OutputKind::Report => "an earlier report",
            OutputKind::Normalized => "an earlier output of `normalize`",
            OutputKind::Trace => "an earlier trace",
            OutputKind::Recording => "a log that `record` wrote",
            OutputKind::Snapshot => "a snapshot",
            OutputKind::ManPage => "a man page of tflogdiff",
            OutputKind::ScrubbedCopy => "a copy that `scrub` wrote",
            OutputKind::PseudonymMap => "an earlier map of pseudonyms",
        }
    }

    /// Whether the file is empty or holds an output of this kind.
    fn may_replace(self, path: &Path) -> io::Result<bool> {
        let mut bytes = Vec::new();
        let length = open(path)?
            .take(WINDOW_LEN as u64)
            .read_to_end(&mut bytes)?;
        let start = &*encoding_rs::UTF_8.decode(&bytes).0;
        let is_whole_file = length < WINDOW_LEN;
        if is_whole_file && start.trim().is_empty() {
            return Ok(true);
        }
        Ok(match self {
            OutputKind::Report => starts_like_report(start) || is_scenario_report(start, path)?,
            OutputKind::Normalized => start.starts_with(NORMALIZED),
            OutputKind::Trace => start.starts_with(r#"{"displayTimeUnit":"ms","traceEvents":["#),
            // `record` ends a log with a line such as `tflogdiff record: exit status 0`.
            OutputKind::Recording => {
                last_line(path)?.starts_with(&format!("{RECORDED}{EXIT_STATUS}"))
            }
            OutputKind::Snapshot => crate::snapshot::is_snapshot(start),
            // The title line, `.TH`, may follow other roff requests, which also start with a dot.
            OutputKind::ManPage => pattern!(r"^(?:\..*\n)*\.TH tflogdiff").is_match(start),
            // `SCRUBBED` starts the text that `scrub` writes in place of a secret.
            OutputKind::ScrubbedCopy => has_scrub_mark(path) || contains(path, SCRUBBED)?,
            OutputKind::PseudonymMap => has_scrub_mark(path),
        })
    }
}

/// Whether text opens as a report does, in any format.
fn starts_like_report(start: &str) -> bool {
    // The output of `show --vertex`: paragraphs on why the vertex changes, then a heading such as
    // `plan aws_vpc.main`, then log lines with right-aligned line numbers.
    let vertex_lines = pattern!(
        r"^(?:.+\n\n)*(?:setup|input|validate|import|refresh|plan|apply|destroy|eval) .+\n[ \d]{7}\d+  "
    );
    let mut formats = Format::value_variants().iter();
    formats.any(|format| (format.spec().is_start_of_report)(start)) || vertex_lines.is_match(start)
}

/// Whether the file is the text report of `snapshot test`. That report opens with a scenario's
/// name, which could be anything, so the file's last line is checked too.
fn is_scenario_report(start: &str, path: &Path) -> io::Result<bool> {
    let first = pattern!(r"^.+: (?:passed|has no snapshot|shows less|differs from|could not)");
    Ok(first.is_match(start) && pattern!(r"^\d+ passed, \d+ failed$").is_match(&last_line(path)?))
}

/// The file's content, unpacked if it is gzip.
fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    if file.fill_buf()?.starts_with(crate::parse::input::GZIP) {
        return Ok(Box::new(MultiGzDecoder::new(file)));
    }
    Ok(Box::new(file))
}

fn last_line(path: &Path) -> io::Result<String> {
    let mut file = open(path)?;
    let mut end = Vec::new();
    // A gzip stream cannot seek, so read through the file and keep only its tail.
    loop {
        let read = file
            .by_ref()
            .take(WINDOW_LEN as u64)
            .read_to_end(&mut end)?;
        if read == 0 {
            break;
        }
        end.drain(..end.len().saturating_sub(TAIL_LEN));
    }
    let end = String::from_utf8_lossy(&end);
    Ok(end.trim_end().lines().last().unwrap_or("").to_owned())
}

fn contains(path: &Path, text: &str) -> io::Result<bool> {
    let searcher = aho_corasick::AhoCorasick::new([text]).map_err(io::Error::other)?;
    let found = searcher.stream_find_iter(open(path)?).next().transpose()?;
    Ok(found.is_some())
}

/// The extended attribute that marks the files `scrub` writes. Their content does not identify
/// them: the copy of a log without secrets looks like any log, and a map of pseudonyms looks like
/// any JSON. The attribute's value is the file's length and modification time, so the mark lapses
/// if the file is overwritten.
#[cfg(any(target_os = "linux", target_os = "macos"))]
const MARK: &str = "user.tflogdiff.output";

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn mark_for(path: &Path) -> io::Result<String> {
    use std::os::unix::fs::MetadataExt;
    let metadata = path.metadata()?;
    let (seconds, nanoseconds) = (metadata.mtime(), metadata.mtime_nsec());
    Ok(format!("{} {seconds}.{nanoseconds}", metadata.len()))
}

/// Marks a finished file so that a later `scrub` may replace it. On a file system without extended
/// attributes, a copy is recognised later only if a secret was removed from it.
pub(crate) fn mark_as_scrubbed(path: &Path) {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if let Ok(mark) = mark_for(path) {
        let _ = rustix::fs::setxattr(path, MARK, mark.as_bytes(), rustix::fs::XattrFlags::empty());
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let _ = path;
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn has_scrub_mark(path: &Path) -> bool {
    // The buffer has room for any value that `mark_for` returns.
    let mut found = [0; 64];
    let length = rustix::fs::getxattr(path, MARK, &mut found[..]).unwrap_or(0);
    mark_for(path).is_ok_and(|mark| found.get(..length) == Some(mark.as_bytes()))
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn has_scrub_mark(_: &Path) -> bool {
    false
}
