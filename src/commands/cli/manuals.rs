//! The `completions` and `man` subcommands. Both generate their output from the clap definitions,
//! so it always matches `--help`. Both return `Exit::Same`, which is exit code 0 and here means
//! only success.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, CommandFactory};

use super::{Cli, Exit, output};
use crate::commands::files::{self, OutputKind};

/// Print a script that completes commands and flags in your shell
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff completions bash > ~/.local/share/bash-completion/completions/tflogdiff
  tflogdiff completions zsh > ~/.zfunc/_tflogdiff")]
pub(super) struct Completions {
    shell: clap_complete::Shell,
}

/// Print the man page
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff man | man -l -
  tflogdiff man --directory ~/.local/share/man/man1")]
pub(super) struct Man {
    /// Write a page for each command into this folder instead
    #[arg(long, value_name = "DIR")]
    directory: Option<PathBuf>,
}

impl Completions {
    pub(super) fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tflogdiff", &mut script);
        output::print_verbatim(&String::from_utf8_lossy(&script)).map(|()| Exit::Same)
    }
}

impl Man {
    pub(super) fn run(self) -> Result<Exit> {
        if let Some(directory) = self.directory {
            let mut command = Cli::command().disable_help_subcommand(true);
            // Building gives each subcommand its full name, which its page's file is named after.
            command.build();
            write_pages(&command, &directory)?;
            return Ok(Exit::Same);
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        output::print_verbatim(&String::from_utf8_lossy(&page)).map(|()| Exit::Same)
    }
}

/// Writes the page of a command, and those of its subcommands.
fn write_pages(command: &clap::Command, directory: &Path) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let path = directory.join(page.get_filename());
    files::write_with(&path, OutputKind::ManPage, |file| page.render(file))?;
    command
        .get_subcommands()
        .try_for_each(|command| write_pages(command, directory))
}
