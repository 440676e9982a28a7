//! The `scrub` subcommand. `commands::scrub` copies the logs, with pseudonyms (made-up stand-ins)
//! in place of secrets and private names. This module names the copies, checks that they may be
//! written, and moves them into place once all are complete.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;

use super::{ConfigFlag, Exit, SecretsFlag, output};
use crate::analyze::scrub::check_name;
use crate::commands::files;
use crate::commands::files::OutputKind;
use crate::commands::scrub::{self, ScrubRequest};
use crate::report;
use crate::report::scrub::Copies;

/// Copy logs without their secrets, and with pseudonyms for accounts, hosts and names
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff scrub good.log bad.log -o share/ --name acme
  tflogdiff scrub bad.log -o share/ --secrets-from terraform.tfstate --secrets-from env
  tflogdiff scrub bad.log --check

Exit codes: 0 done, 1 --check found a secret, 2 error.")]
pub(super) struct Scrub {
    /// The logs, or `-` for standard input. Logs scrubbed together share their pseudonyms
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The folder to write each log into, under its own file name
    #[arg(short, long, value_name = "DIR", required_unless_present = "check")]
    output: Option<PathBuf>,
    /// A word to hide, such as your company's name, in any case and also inside other words
    /// (repeatable)
    #[arg(long, value_name = "WORD", value_parser = word)]
    name: Vec<String>,
    /// Also hide the secrets of a state file, or every string in a .tfvars or .env file. Give `env`
    /// for the secrets in environment variables (repeatable)
    #[arg(long, value_name = "FILE")]
    secrets_from: Vec<PathBuf>,
    /// Write what each pseudonym stands for to a file that only you can read
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Write nothing, and exit 1 if a log holds a secret
    #[arg(long, conflicts_with_all = ["output", "map"])]
    check: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

/// Parses `--name`.
fn word(text: &str) -> Result<String, &'static str> {
    check_name(text).map(|()| text.to_owned())
}

/// The file name for a log's copy. Standard input and pipes get a made-up one: the shell passes
/// `<(COMMAND)` as `/dev/fd/63`, which becomes `pipe-63.log`.
fn copy_name(log: &Path) -> Result<OsString> {
    let name = log
        .file_name()
        .with_context(|| format!("{} is not a file", log.display()))?;
    let is_stdin = log == Path::new("-") || log == Path::new("/dev/stdin");
    let is_pipe = || log.parent().is_some_and(|folder| folder.ends_with("fd")) && !log.is_file();
    Ok(if is_stdin {
        "stdin.log".into()
    } else if is_pipe() {
        format!("pipe-{}.log", name.display()).into()
    } else {
        name.to_owned()
    })
}

impl Scrub {
    pub(super) fn run(self) -> Result<Exit> {
        let settings = self.config.load(&SecretsFlag::default())?;
        // With `--check` there is no output folder, and so no log has a copy.
        let targets = match &self.output {
            Some(folder) => self.targets(folder)?,
            None => Vec::new(),
        };
        let copies = targets
            .iter()
            .map(|target| files::temporary_beside(target))
            .collect::<Result<Vec<_>>>()?;
        let map = self
            .map
            .as_deref()
            .map(|path| self.map_file(path))
            .transpose()?;
        let logs = self
            .logs
            .iter()
            .enumerate()
            .map(|(index, log)| (log.as_path(), copies.get(index).map(|it| it.as_file())));
        let request = ScrubRequest {
            logs: logs.collect(),
            names: &self.name,
            secrets_from: &self.secrets_from,
            user_rules: &settings.user_rules,
        };
        let (result, pseudonyms) = scrub::scrub(&request)?;

        // Move the files into place. `mark_as_scrubbed` tags each file as written by `scrub`, which
        // lets a later `scrub` overwrite it.
        if let Some((mut file, path)) = map.zip(self.map.as_ref()) {
            report::json::write(&pseudonyms, &mut file)?;
            file.persist(path)
                .with_context(|| format!("cannot write {}", path.display()))?;
            files::mark_as_scrubbed(path);
        }
        for (copy, target) in copies.into_iter().zip(&targets) {
            files::publish(copy, target)
                .with_context(|| format!("cannot write {}", target.display()))?;
            files::mark_as_scrubbed(target);
        }
        let folder = self.output.map(|folder| {
            crate::model::text::printable(&folder.display().to_string()).into_owned()
        });
        let copies = folder.as_deref().map_or(Copies::NotMade, Copies::InFolder);
        output::print(&report::scrub::render(&result, self.logs.len(), copies))?;
        // Each copy was parsed again. `altered` lists the copies that no longer describe the same
        // run.
        if !result.altered.is_empty() {
            bail!(
                "a copy does not read as the same run as its log; look at it before you share it"
            );
        }
        // `Different` is exit code 1, and `Same` is 0.
        Ok(if self.check && result.has_secret() {
            Exit::Different
        } else {
            Exit::Same
        })
    }

    /// The path of each log's copy. Fails if one may not be written.
    fn targets(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut targets = Vec::new();
        for log in &self.logs {
            let target = folder.join(copy_name(log)?);
            if targets.contains(&target) {
                bail!(
                    "two logs would both be written to {}; rename one",
                    target.display()
                );
            }
            self.check_output(&target, OutputKind::ScrubbedCopy)?;
            targets.push(target);
        }
        Ok(targets)
    }

    /// A temporary file beside `path`, for `--map`. Fails if it would be inside the output folder.
    fn map_file(&self, path: &Path) -> Result<tempfile::NamedTempFile> {
        self.check_output(path, OutputKind::PseudonymMap)?;
        let file = files::temporary_beside(path)?;
        let holds_map = |folder: &PathBuf| {
            file.path()
                .ancestors()
                .any(|above| files::are_same(above, folder))
        };
        if self.output.as_ref().is_some_and(holds_map) {
            bail!(
                "the map undoes the pseudonyms, so keep {} out of the folder that you share",
                path.display()
            );
        }
        Ok(file)
    }

    fn check_output(&self, target: &Path, kind: OutputKind) -> Result<()> {
        let inputs = self.logs.iter().chain(&self.secrets_from);
        files::check_output(target, kind, inputs.map(PathBuf::as_path))
    }
}
