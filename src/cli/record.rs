//! `record`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use crate::runner::{Invocation, Recording, Signals};

/// Run a command and capture the log that compares best
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff record -o good.log -- terraform plan
  tflogdiff record -o bad.log.gz -- terragrunt run --all apply

You see the usual output and answer the usual prompts, and the exit status is the command's.
The log can hold secrets, so only you can read it.")]
pub(super) struct Record {
    /// The log to write; compressed if it ends in .gz
    #[arg(short, long, value_name = "LOG")]
    output: PathBuf,
    /// Terraform, OpenTofu, Terragrunt, or a script that runs them
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

impl Record {
    pub(super) fn run(self) -> Result<Exit> {
        let recording = Recording::beside(&self.output)?;
        let ending = recording
            .run(&Invocation { words: self.command, is_attended: true, ..Invocation::default() }, &Signals::catch()?)?;
        recording.save(&self.output)?;
        Ok(Exit::Code(u8::try_from(ending.code).unwrap_or(1)))
    }
}
