//! Reads a log, a snapshot or a plan's JSON into a `Run`. A snapshot is a `Run` that tflogdiff
//! saved as text. The kind of input is detected from its first bytes.
//!
//! `read` takes any stream, and `LogSource` a file that the user names. `together` reads the logs
//! of one comparison, and `batches` reads any number of logs, a few at a time.
//!
//! Loading has two steps: `load` parses, and `Loaded::conclude` builds the `Run` with its secrets
//! redacted. In between, the secrets of several logs can be pooled, so that a value which one log
//! marks as secret is redacted in all.

#[cfg(feature = "cli")]
pub(crate) mod batches;
mod kept;
mod source;
#[cfg(feature = "cli")]
mod together;

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

pub(crate) use self::kept::KeptLog;
pub(crate) use self::source::LogSource;
#[cfg(feature = "cli")]
pub(crate) use self::together::{read_all, read_together, sources};
use crate::model::Run;
use crate::model::limits::{LimitExceeded, SNAPSHOT_BYTES};
use crate::model::redact::Secrets;
use crate::parse::input;
use crate::parse::mask::UserRules;
use crate::parse::run::{NoLog, ParsedLog, RunReader, Stage};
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

/// A file that has been parsed but not yet redacted. Redaction waits because another log may reveal
/// that more values in this one are secret.
#[derive(Clone)]
struct Loaded {
    name: String,
    /// Whether a later call of tflogdiff could open the input again by `name`.
    can_be_reread: bool,
    content: LoadedContent,
}

#[derive(Clone)]
enum LoadedContent {
    /// A log or a plan's JSON.
    Log(ParsedLog),
    Snapshot(Run),
}

/// Reads one input. `name` stands for it in reports and errors.
pub(crate) fn read(name: &str, source: &mut dyn Read, user_rules: &Arc<UserRules>) -> Result<Run> {
    Ok(load(name, source, user_rules, None)?.conclude_alone(user_rules))
}

/// Reads inputs one after the other. A secret found in any of them is redacted in all.
#[cfg(feature = "web")]
pub(crate) fn read_in_turn(
    inputs: impl IntoIterator<Item = (String, impl Read)>,
    user_rules: &Arc<UserRules>,
) -> Result<Vec<Run>> {
    let mut loaded = Vec::new();
    for (name, mut source) in inputs {
        loaded.push(load(&name, &mut source, user_rules, None)?);
    }
    let secrets = secrets_of(&loaded);
    let conclude = |loaded: Loaded| loaded.conclude(&secrets, user_rules);
    Ok(loaded.into_iter().map(conclude).collect())
}

/// Parses one input. `dumped` is the stage of parsing whose intermediate result is kept, for
/// `--dump` to print.
fn load(
    name: &str,
    source: &mut dyn Read,
    user_rules: &UserRules,
    dumped: Option<Stage>,
) -> Result<Loaded> {
    let content = parse(source, user_rules, dumped)
        .map_err(with_advice)
        .with_context(|| format!("cannot use {name}"))?;
    Ok(Loaded {
        name: name.to_owned(),
        can_be_reread: true,
        content,
    })
}

fn parse(
    source: &mut dyn Read,
    user_rules: &UserRules,
    dumped: Option<Stage>,
) -> Result<LoadedContent> {
    // The text arrives in blocks of whole lines. A log is parsed block by block. A snapshot or a
    // plan's JSON is collected in `whole` and parsed at the end. `is_document` recognises a plan's
    // JSON.
    let mut log = RunReader::dumping(dumped);
    let mut whole = None::<String>;
    let damage = input::read_text(source, &mut |first_line, block| {
        let is_first_block = first_line == 1;
        if is_first_block && block.starts_with(NORMALIZED) {
            bail!(
                "it is the output of `tflogdiff normalize`; pass the original log, or compare such files with diff"
            );
        }
        if is_first_block && (snapshot::is_snapshot(block) || is_document(block)) {
            whole = Some(String::new());
        }
        match &mut whole {
            Some(text) if text.len() > SNAPSHOT_BYTES => bail!(LimitExceeded::Snapshot),
            Some(text) => text.push_str(block),
            None => log.block(first_line, block)?,
        }
        Ok(())
    })?;
    Ok(match whole {
        Some(text) if is_document(&text) => {
            LoadedContent::Log(ParsedLog::of_plan_dumping(&text, dumped)?)
        }
        Some(text) => LoadedContent::Snapshot(snapshot::parse(
            &text,
            &user_rules.redactor(&Secrets::default()),
        )?),
        None => LoadedContent::Log(log.finish(damage, &user_rules.tally)?),
    })
}

/// If the error is that the input holds no log, adds how to capture one. The message also names any
/// damage to the input that was found while reading.
fn with_advice(error: anyhow::Error) -> anyhow::Error {
    let Some(no_log) = error.downcast_ref::<NoLog>() else {
        return error;
    };
    let mut reason = error.to_string();
    for damage in &no_log.damage {
        reason += &format!(" ({})", sentences::damage(*damage));
    }
    NoUsableLog { reason }.into()
}

impl Loaded {
    /// Builds the `Run`, with every value in `secrets` redacted.
    fn conclude(self, secrets: &Secrets, user_rules: &Arc<UserRules>) -> Run {
        let run = match self.content {
            LoadedContent::Log(log) => log.conclude(secrets, user_rules),
            LoadedContent::Snapshot(run) => run,
        };
        Run {
            name: self.name,
            can_be_reread: self.can_be_reread && !run.is_snapshot,
            ..run
        }
    }

    /// Like `conclude`, with only the secrets that this file reveals.
    fn conclude_alone(self, user_rules: &Arc<UserRules>) -> Run {
        let secrets = secrets_of([&self]);
        self.conclude(&secrets, user_rules)
    }
}

/// Pools the secrets found in all of the logs.
fn secrets_of<'a>(files: impl IntoIterator<Item = &'a Loaded>) -> Secrets {
    let mut secrets = Secrets::default();
    for file in files {
        if let LoadedContent::Log(log) = &file.content {
            secrets.add(&log.secrets);
        }
    }
    secrets
}
