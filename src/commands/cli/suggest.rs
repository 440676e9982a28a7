//! Suggests a subcommand for a mistyped first argument. `diff` may be left out, so
//! `tflogdiff shwo x.log` would otherwise look for a log named `shwo`.

use std::path::Path;

use clap::CommandFactory;

use super::Cli;

/// Returns a "did you mean" message if the first argument is no file and resembles a subcommand.
pub(super) fn mistyped_command() -> Option<String> {
    let word = std::env::args_os().nth(1)?.into_string().ok()?;
    let cli = Cli::command();
    let names: Vec<_> = cli
        .get_subcommands()
        .map(clap::Command::get_name)
        .chain(["help"])
        .collect();
    if names.contains(&word.as_str())
        || !word.chars().all(char::is_alphabetic)
        || Path::new(&word).exists()
    {
        return None;
    }
    let meant = if word == "compare" {
        "diff"
    } else {
        similar::get_close_matches(word.as_str(), &names, 1, 0.65).pop()?
    };
    Some(format!(
        "there is no command or file named `{word}`; did you mean `tflogdiff {meant}`?"
    ))
}
