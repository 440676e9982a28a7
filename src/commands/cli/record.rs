//! The `record` subcommand. It runs the user's command with logging turned on, saves Terraform's
//! log and its terminal output in one file, and exits with the command's own status.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::Exit;
use crate::commands::files::{self, OutputKind};
use crate::commands::runner::{Finished, Invocation, Mode, Recording, Signals};

/// Run a command and capture the log that compares best
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff record -o good.log -- terraform plan
  tflogdiff record -o bad.log.gz -- terragrunt run --all apply

You see the usual output and answer the usual prompts, and the exit status is the command's.
The log can hold secrets, so only you can read it.")]
pub(super) struct RecordArgs {
    /// The log to write; compressed if it ends in .gz. An existing file is refused, unless it is an earlier recording
    #[arg(short, long, value_name = "LOG")]
    output: PathBuf,
    /// Terraform, OpenTofu, Terragrunt, or a script that runs them
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

impl RecordArgs {
    pub(super) fn run(self) -> Result<Exit> {
        // Any word of the command may name an input file, which the log must not replace.
        let arguments = self.command.iter().map(Path::new);
        files::check_output(&self.output, OutputKind::Recording, arguments)?;
        // The log goes to a temporary file first, and `save` then writes it to `--output`.
        let recording = Recording::beside(&self.output)?;
        let invocation = Invocation {
            words: self.command,
            // The user sees the output and answers the prompts.
            mode: Mode::Attended,
            ..Invocation::default()
        };
        let Finished { code, log_error } = invocation.run(Some(&recording), &Signals::catch()?)?;
        if let Some(error) = log_error {
            bail!(
                "the command exited with {code}, but its log could not be written whole: {error}. What there is of it is in {}",
                recording.keep_beside(&self.output)?.display()
            );
        }
        recording.save(&self.output)?;
        // A code that does not fit in a byte, as is possible on Windows, becomes a plain failure.
        Ok(Exit::Code(u8::try_from(code).unwrap_or(1)))
    }
}
