//! The secrets in the error of a provisioner whose output Terraform suppressed.
//!
//! Terraform prints `(output suppressed due to sensitive value in config)` in place of each line,
//! but if the command fails, its error quotes both the command and the output:
//!
//! ```text
//! Error running command 'join-cluster 508d69af; exit 1': exit status 1. Output: bad key 508d69af
//! ```
//!
//! The words that may be secret are added to `Suspects`, and are redacted unless the log shows
//! elsewhere that they are public.

use super::kinds;
use super::suspects::Suspects;
use crate::model::redact::MIN_LEARNED_LEN;
use crate::model::text::{on_one_line, pattern};
use crate::parse::run::command_log::{CommandLog, VertexId};
use crate::parse::terraform::messages;

pub(super) fn in_suppressed_errors(log: &CommandLog, suspects: &mut Suspects) {
    for reported in &log.diagnostics {
        let diagnostic = &reported.diagnostic;
        if !reported.vertex.is_some_and(|id| is_suppressed(log, id)) {
            continue;
        }
        // Terraform wraps the message at spaces, and before 0.15 it was all in the summary.
        let message = on_one_line(&format!("{} {}", diagnostic.summary, diagnostic.detail));
        let quoted = pattern!(r"Error running command '(.*?)': (?:exit status|signal|exec|fork)");
        let command = quoted.captures(&message).and_then(|found| found.get(1));
        // Any argument may be the sensitive one, so all are suspects. The rest of the message
        // explains the error, so only its words that look like credentials are suspects.
        let arguments = command.into_iter().flat_map(|it| arguments(it.as_str()));
        let credentials = words(&message).filter(|word| kinds::is_distinctive(word));
        for word in arguments.chain(credentials) {
            // A shorter word would match ordinary text, so it cannot be redacted everywhere.
            if word.len() >= MIN_LEARNED_LEN {
                suspects.add_word(word);
            }
        }
    }
}

fn is_suppressed(log: &CommandLog, id: VertexId) -> bool {
    let mut steps = log.vertices[id]
        .visits
        .iter()
        .flat_map(|visit| &visit.steps);
    steps.any(|step| messages::is_suppressed_output(log.text(step.text)))
}

/// The words of a shell command, without its programs, long flags, redirections and references to
/// variables. Of `NAME=VALUE` or `--flag=VALUE`, the value is kept.
fn arguments(command: &str) -> impl Iterator<Item = &str> {
    let simple_commands = pattern!(r"; | && | \|\|? ").split(command);
    simple_commands
        .flat_map(|simple| simple.split(' ').enumerate())
        .filter_map(|(position, word)| match word.split_once('=') {
            // `--licence=WORD` and `LICENCE=WORD`, but not the padding of base64.
            Some((_, value)) if !value.is_empty() && value != "=" => Some(value),
            // The program's name, or a long flag.
            _ if position == 0 || word.starts_with("--") => None,
            _ => Some(word),
        })
        .flat_map(words)
        .filter(|word| !pattern!(r"^(?:[0-9&]?[<>]|/dev/|\$\{?[A-Z_]+\}?$)").is_match(word))
}

/// Words without the quotes and the punctuation around them.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .map(|word| word.trim_matches(['\'', '"', '\\', ';', ',', '.', ':', '[', ']']))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_of_a_command_leave_out_its_programs_flags_and_redirections() {
        let command = "KEY=one; enrol --site=two --quiet 'three' $HOME >/dev/null && notify four";
        let found: Vec<_> = super::arguments(command).collect();
        assert_eq!(found, ["one", "two", "three", "four"]);
    }
}
