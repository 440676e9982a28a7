//! Suggests a subcommand for a mistyped first argument. `diff` may be left out, so
//! `tflogdiff shwo x.log` would otherwise look for a log named `shwo`.

use std::path::Path;

use clap::CommandFactory;

use super::Cli;

/// How alike the argument and a subcommand must be, from 0 to 1.
const MIN_SIMILARITY: f32 = 0.65;

/// Returns a "did you mean" message if the first argument is not the name of a file, and resembles
/// a subcommand.
pub(super) fn mistyped_command() -> Option<String> {
    let word = std::env::args_os().nth(1)?.into_string().ok()?;
    let cli = Cli::command();
    let names: Vec<_> = cli
        .get_subcommands()
        .map(clap::Command::get_name)
        .chain(["help"])
        .collect();
    let is_subcommand = names.contains(&word.as_str());
    // Anything but letters suggests a flag or a path, such as `--help` or `good.log`.
    let is_plain_word = word.chars().all(char::is_alphabetic);
    if is_subcommand || !is_plain_word || Path::new(&word).exists() {
        return None;
    }
    // `compare` is a likely guess for `diff`, but is spelled nothing like it.
    let meant = if word == "compare" {
        "diff"
    } else {
        let max_matches = 1;
        similar::get_close_matches(word.as_str(), &names, max_matches, MIN_SIMILARITY).pop()?
    };
    Some(format!(
        "there is no command or file named `{word}`; did you mean `tflogdiff {meant}`?"
    ))
}
