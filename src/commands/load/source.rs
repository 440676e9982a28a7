//! A log as the user names it: a file or pipe such as `run.log`, or `-` for standard input. A log
//! can hold several commands (invocations of Terraform), and `run.log@2-4` selects some of them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Loaded, LoadedContent, NoUsableLog};
use crate::model::Run;
use crate::parse::mask::UserRules;
use crate::parse::run::{Dump, Stage};
use crate::report::amounts;
use crate::snapshot;

#[derive(Clone, Debug)]
pub(crate) struct LogSource {
    pub path: PathBuf,
    /// The whole argument, with any `@N`.
    name: String,
    selection: Option<CommandRange>,
}

/// The first and last command to keep. They count from 1, or from the end when negative.
#[derive(Clone, Copy, Debug)]
struct CommandRange {
    first: i32,
    last: i32,
}

impl LogSource {
    /// Splits off a trailing `@N`, unless a file exists under the whole name.
    pub(crate) fn new(argument: &Path) -> LogSource {
        let mut source = LogSource {
            path: argument.to_owned(),
            name: argument.display().to_string(),
            selection: None,
        };
        if let Some((path, suffix)) = source.name.rsplit_once('@')
            && !argument.exists()
            && let Some(selection) = CommandRange::parse(suffix)
        {
            source.path = path.into();
            source.selection = Some(selection);
        }
        source
    }

    /// Reads this log, and redacts it without the secrets that other logs may reveal.
    pub(crate) fn open(&self, user_rules: &Arc<UserRules>) -> Result<Run> {
        self.select(
            self.load(user_rules, None, |reader| reader)?
                .conclude_alone(user_rules),
        )
    }

    /// Returns the intermediate result of one stage of parsing the file, as text for `--dump`.
    pub(crate) fn dump(&self, stage: Stage, user_rules: &Arc<UserRules>) -> Result<String> {
        let loaded = self.load(user_rules, Some(stage), |reader| reader)?;
        if stage == Stage::Facts {
            // Facts are the statements about a run that get compared. A snapshot holds exactly
            // these facts, so the snapshot's text serves as the dump.
            return Ok(snapshot::text(
                &self.select(loaded.conclude_alone(user_rules))?,
            ));
        }
        let LoadedContent::Log(log) = loaded.content else {
            bail!("{} is a snapshot, which holds only facts", self.name);
        };
        Ok(Dump::redacted(
            log.dumps,
            &user_rules.redactor(&log.secrets),
        ))
    }

    /// Parses the whole file. `wrap_reader` lets the caller attach a progress bar.
    pub(super) fn load(
        &self,
        user_rules: &UserRules,
        dumped: Option<Stage>,
        wrap_reader: impl FnOnce(Box<dyn Read>) -> Box<dyn Read>,
    ) -> Result<Loaded> {
        let is_stdin = self.path == Path::new("-");
        let name = if is_stdin {
            "standard input".to_owned()
        } else {
            self.path.display().to_string()
        };
        if self.path.is_dir() {
            bail!("{name} is a folder; name a log file in it, or compare it with another folder");
        }
        let reader: Box<dyn Read> = if is_stdin {
            Box::new(std::io::stdin())
        } else {
            Box::new(File::open(&self.path).map_err(|error| NoUsableLog {
                reason: format!("cannot open {name}: {error}"),
            })?)
        };
        // Reports suggest further calls of tflogdiff that read the file again. In such a call, a
        // name such as `/dev/fd/63` would no longer refer to this file.
        let can_be_reread = self.path.is_file() && !self.path.starts_with("/dev");
        Ok(Loaded {
            can_be_reread,
            ..super::load(&name, &mut wrap_reader(reader), user_rules, dumped)?
        })
    }

    /// Keeps only the commands that the `@N` suffix selects, or all of them if there is none.
    pub(super) fn select(&self, mut run: Run) -> Result<Run> {
        let Some(selection) = self.selection else {
            return Ok(run);
        };
        let count = run.commands.len();
        let Some(kept) = selection.indexes(count) else {
            bail!(
                "{}: the file holds {}, numbered from 1; `tflogdiff show {}` lists them",
                self.name,
                amounts::count(count, "command"),
                self.path.display()
            );
        };
        run.commands.truncate(kept.end);
        run.commands.drain(..kept.start);
        run.name.clone_from(&self.name);
        Ok(run)
    }
}

impl CommandRange {
    /// Parses the text after `@`: `3`, `-1`, `2-4` or `-3--1`.
    fn parse(text: &str) -> Option<CommandRange> {
        // The first character can be a minus sign, but not the dash between two numbers.
        let (first, last) = match text.get(1..)?.find('-') {
            Some(offset) => {
                let dash = offset + 1;
                (&text[..dash], &text[dash + 1..])
            }
            None => (text, text),
        };
        Some(CommandRange {
            first: first.parse().ok()?,
            last: last.parse().ok()?,
        })
    }

    /// The indexes of the selected commands, out of `count`. `None` if the range is backwards or
    /// names a command that does not exist.
    fn indexes(self, count: usize) -> Option<std::ops::Range<usize>> {
        let index = |number: i32| {
            let distance = number.unsigned_abs() as usize;
            if number < 0 {
                count.checked_sub(distance)
            } else {
                distance.checked_sub(1)
            }
        };
        let first = index(self.first)?;
        let last = index(self.last)?;
        (first <= last && last < count).then_some(first..last + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::CommandRange;

    #[test]
    fn a_suffix_selects_commands_from_the_start_or_the_end() {
        for (suffix, expected) in [
            ("2", Some(1..2)),
            ("-1", Some(3..4)),
            ("2-4", Some(1..4)),
            ("-3--2", Some(1..3)),
            ("0", None),
            ("5", None),
            ("-5", None),
            ("3-2", None),
        ] {
            assert_eq!(
                CommandRange::parse(suffix).unwrap().indexes(4),
                expected,
                "{suffix}"
            );
        }
    }
}
