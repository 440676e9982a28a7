//! Reads a log, a snapshot or a plan's JSON into a `Run`, from a file, a pipe or standard input.
//! The kind of input is detected from its first bytes.
//!
//! Loading has two steps. `LogSource::load` parses a file, and `Loaded::conclude` redacts it. In
//! between, the caller can pool the secrets of several logs, so that a value which one log marks as
//! secret is hidden in all of them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::model::Run;
use crate::model::limits::{LimitExceeded, SNAPSHOT_BYTES};
use crate::model::redact::Secrets;
use crate::parse::input;
use crate::parse::mask::UserRules;
use crate::parse::run::{Dump, NoLog, ParsedLog, RunReader, Stage};
use crate::parse::terraform::is_document;
use crate::report::sentences;
use crate::report::vertex_logs::NORMALIZED;
use crate::snapshot;

const HOW_TO_CAPTURE: &str = "to capture one, run `tflogdiff record -o run.log -- terraform plan` or `TF_LOG=trace terraform plan > run.log 2>&1`";

/// The input cannot be opened, or has no Terraform log in it.
#[derive(Debug, thiserror::Error)]
#[error("{reason}; {HOW_TO_CAPTURE}")]
pub(crate) struct NoUsableLog {
    reason: String,
}

/// An error's message without the advice on how to capture a log, for a list of many files.
pub(crate) fn reason_of(error: &anyhow::Error) -> String {
    let parts = error
        .chain()
        .map(|cause| match cause.downcast_ref::<NoUsableLog>() {
            Some(unusable) => unusable.reason.clone(),
            None => cause.to_string(),
        });
    parts.collect::<Vec<_>>().join(": ")
}

/// A log as the user names it: `run.log`, `run.log@2-4`, or `-`.
#[derive(Clone, Debug)]
pub(crate) struct LogSource {
    pub path: PathBuf,
    name: String,
    /// The first and last command to keep. They count from 1, or from the end when negative.
    selection: Option<(i64, i64)>,
}

impl LogSource {
    /// Splits off a trailing `@N`, unless a file exists under the whole name.
    pub(crate) fn new(argument: &Path) -> LogSource {
        let name = argument.display().to_string();
        let selected = name
            .rsplit_once('@')
            .filter(|_| !argument.exists())
            .and_then(|(path, selection)| Some((path, parse_selection(selection)?)));
        let (path, selection) = selected
            .map_or((argument.to_owned(), None), |(path, selection)| {
                (path.into(), Some(selection))
            });
        LogSource {
            path,
            name,
            selection,
        }
    }

    pub(crate) fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// Reads the whole file. `watch` may wrap the reader, for example to drive a progress bar.
    pub(crate) fn load(
        &self,
        custom: &UserRules,
        watch: impl FnOnce(Box<dyn Read>) -> Box<dyn Read>,
    ) -> Result<Loaded> {
        self.load_dumping(custom, None, watch)
    }

    /// Returns the output of one stage of reading the file, as text for `--dump`.
    pub(crate) fn dump(&self, stage: Stage, custom: &Arc<UserRules>) -> Result<String> {
        let loaded = self.load_dumping(custom, Some(stage), |reader| reader)?;
        match loaded.content {
            // A snapshot holds exactly a run's facts, so its text serves as their dump.
            _ if stage == Stage::Facts => {
                Ok(snapshot::text(&self.select(loaded.conclude_alone(custom))?))
            }
            LoadedContent::Log(traces) => Ok(Dump::redacted(
                traces.dumps,
                &custom.redactor(&traces.secrets),
            )),
            LoadedContent::Snapshot(_) => {
                bail!("{} is a snapshot, which holds only facts", self.name)
            }
        }
    }

    fn load_dumping(
        &self,
        custom: &UserRules,
        dumped: Option<Stage>,
        watch: impl FnOnce(Box<dyn Read>) -> Box<dyn Read>,
    ) -> Result<Loaded> {
        let name = if self.is_stdin() {
            "standard input".to_owned()
        } else {
            self.path.display().to_string()
        };
        if self.path.is_dir() {
            bail!("{name} is a folder; name a log file in it, or compare it with another folder");
        }
        let reader: Box<dyn Read> = match self.is_stdin() {
            true => Box::new(std::io::stdin()),
            false => Box::new(File::open(&self.path).map_err(|error| NoUsableLog {
                reason: format!("cannot open {name}: {error}"),
            })?),
        };
        // Reports suggest commands that read the file again. A name such as `/dev/fd/63` would mean
        // another file to such a command.
        let can_be_reread = self.path.is_file() && !self.path.starts_with("/dev");
        Ok(Loaded {
            can_be_reread,
            ..load(&name, &mut watch(reader), custom, dumped)?
        })
    }

    /// Keeps only the commands that the `@N` suffix selects, or all of them if there is none.
    pub(crate) fn select(&self, mut run: Run) -> Result<Run> {
        let Some((first, last)) = self.selection else {
            return Ok(run);
        };
        let count = run.commands.len();
        let index = |number: i64| {
            usize::try_from(if number < 0 {
                count as i64 + number
            } else {
                number - 1
            })
            .ok()
            .filter(|index| *index < count)
        };
        let Some((first, last)) = index(first)
            .zip(index(last))
            .filter(|(first, last)| first <= last)
        else {
            bail!(
                "{}: the file holds {}, numbered from 1; `tflogdiff show {}` lists them",
                self.name,
                crate::report::amounts::count(count, "command"),
                self.path.display()
            );
        };
        run.commands.truncate(last + 1);
        run.commands.drain(..first);
        Ok(Run {
            name: self.name.clone(),
            ..run
        })
    }

    pub(crate) fn open(&self, custom: &Arc<UserRules>) -> Result<Run> {
        self.select(self.load(custom, |reader| reader)?.conclude_alone(custom))
    }
}

/// Parses the text after `@`: `3`, `-1`, `2-4` or `-3--1`.
fn parse_selection(text: &str) -> Option<(i64, i64)> {
    let dash = text.get(1..)?.find('-').map(|at| at + 1);
    let (first, last) = dash.map_or((text, text), |dash| (&text[..dash], &text[dash + 1..]));
    Some((
        first.parse::<i32>().ok()?.into(),
        last.parse::<i32>().ok()?.into(),
    ))
}

/// A file that has been parsed but not yet redacted. Redaction waits because another log may reveal
/// that more values in this one are secret.
pub(crate) struct Loaded {
    name: String,
    can_be_reread: bool,
    content: LoadedContent,
}

enum LoadedContent {
    Log(ParsedLog),
    Snapshot(Run),
}

impl Loaded {
    /// Builds the `Run`, with every value in `secrets` redacted.
    pub(crate) fn conclude(self, secrets: &Secrets, custom: &Arc<UserRules>) -> Run {
        let run = match self.content {
            LoadedContent::Log(traces) => traces.conclude(secrets, custom),
            LoadedContent::Snapshot(run) => run,
        };
        Run {
            name: self.name,
            can_be_reread: self.can_be_reread && !run.is_snapshot,
            ..run
        }
    }

    fn conclude_alone(self, custom: &Arc<UserRules>) -> Run {
        let secrets = secrets_of([&self]);
        self.conclude(&secrets, custom)
    }
}

/// Pools the secrets found in all of the logs.
pub(crate) fn secrets_of<'a>(files: impl IntoIterator<Item = &'a Loaded>) -> Secrets {
    let mut secrets = Secrets::default();
    for file in files {
        if let LoadedContent::Log(traces) = &file.content {
            secrets.add(&traces.secrets);
        }
    }
    secrets
}

pub(crate) fn read(name: &str, source: &mut dyn Read, custom: &Arc<UserRules>) -> Result<Run> {
    Ok(load(name, source, custom, None)?.conclude_alone(custom))
}

fn load(
    name: &str,
    source: &mut dyn Read,
    custom: &UserRules,
    dumped: Option<Stage>,
) -> Result<Loaded> {
    // A snapshot or a JSON document is collected in `whole` and parsed at the end. A log is parsed
    // block by block.
    let mut log = RunReader::dumping(dumped);
    let mut whole = None::<String>;
    let damage = input::read_text(source, &mut |first, block| {
        if first == 1 && block.starts_with(NORMALIZED) {
            bail!(
                "it is the output of `tflogdiff normalize`; pass the original log, or compare such files with diff"
            );
        }
        if first == 1 && (snapshot::is_snapshot(block) || is_document(block)) {
            whole = Some(String::new());
        }
        match &mut whole {
            Some(text) if text.len() > SNAPSHOT_BYTES => Err(LimitExceeded::Snapshot.into()),
            Some(text) => {
                text.push_str(block);
                Ok(())
            }
            None => Ok(log.block(first, block)?),
        }
    });
    let content = damage.and_then(|damage| match whole {
        Some(text) if is_document(&text) => {
            ParsedLog::of_plan_dumping(&text, dumped).map(LoadedContent::Log)
        }
        Some(text) => snapshot::parse(&text, &custom.redactor(&Default::default()))
            .map(LoadedContent::Snapshot),
        None => log.finish(damage, &custom.tally).map(LoadedContent::Log),
    });
    let content = content.map_err(|error| match error.downcast_ref::<NoLog>() {
        Some(no_log) => {
            let damage: String = no_log
                .damage
                .iter()
                .map(|damage| format!(" ({})", sentences::damage(*damage)))
                .collect();
            NoUsableLog {
                reason: format!("{error}{damage}"),
            }
            .into()
        }
        None => error,
    });
    let content = content.with_context(|| format!("cannot use {name}"))?;
    Ok(Loaded {
        name: name.to_owned(),
        can_be_reread: true,
        content,
    })
}
