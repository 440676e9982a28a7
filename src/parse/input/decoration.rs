//! Removes what terminals, web pages and CI runners add to a line: colour codes, control bytes,
//! padding and markup.
//!
//! It also flags lines that a runner or a person added, such as `##[group]` or `...`, so that later
//! stages do not take them for Terraform's output.

use std::borrow::Cow;

use super::RawLine;
use crate::model::text::{Starts, pattern};

/// A placeholder for a line that is not Terraform's, such as a CI runner's notice. A later stage
/// takes it as the end of any error or warning that it is reading.
pub(crate) const BREAK: &str = "\u{c}";

/// A placeholder for a line such as `...`, which marks where someone cut text out of the log.
pub(crate) const ELISION: &str = "\u{c}...";

/// The smallest indentation of a heredoc's lines in a plan, before any `+` or `-` sign.
pub(super) const HEREDOC_INDENT: &str = "        ";

/// The starts of lines that a CI runner, a shell or a web page adds.
static NOTICES: Starts = Starts::new(&[
    "##[",
    "::debug::",
    "::set-output",
    "::error",
    "::group::",
    "::endgroup::",
    "[Pipeline]",
    "[command]",
    "[terragrunt]",
    "```",
    "$ ",
    "</details>",
    "Post job cleanup",
    "Error: Process completed with exit code",
    "Error: Terraform exited with code",
    "ERROR: Job failed",
    "ERROR: script returned exit code",
    "Finished: FAILURE",
    "Finished: ABORTED",
    "Error: The operation was canceled",
    "Cancelling nested steps due to timeout",
    "Cleaning up project directory",
    "section_start:",
    "section_end:",
    "Sign up for free",
    "make: ***",
    "At line:",
    "+ ~~~",
    "    + CategoryInfo",
    "    + FullyQualifiedErrorId",
]);

/// Removes terminal escapes, and the bytes 0x02 and 0x03 with which HCP Terraform frames a log.
/// `block` is the text that `lines` were split from, and is used only to check all the lines at
/// once.
pub(super) fn remove_escapes(block: &str, lines: &mut [RawLine<'_>]) {
    let has_escapes = |text: &str| memchr::memchr3(0x1b, 0x02, 0x03, text.as_bytes()).is_some();
    if !has_escapes(block) {
        return;
    }
    // In a plan without colour, any escapes in a heredoc are part of the heredoc's value, and must
    // stay. Such a heredoc is recognised by an opening line that has no escapes.
    let mut is_in_plain_heredoc = false;
    for line in lines {
        // The heredoc goes on while its lines are indented, up to the closing `EOT`.
        is_in_plain_heredoc &= line.text.contains(HEREDOC_INDENT) && !line.text.contains("EOT");
        if !has_escapes(&line.text) {
            is_in_plain_heredoc |= opens_heredoc(&line.text);
            continue;
        }
        if is_in_plain_heredoc {
            continue;
        }
        // Drop text that a terminal would not show: the note that Jenkins conceals after
        // `ESC[8mha:`, and GitLab's section markers, which end in a CR.
        let visible = pattern!(r"\x1b\[8mha:[^\x1b]*|section_(?:start|end):[^\r]*\r")
            .replace_all(&line.text, "");
        let visible = anstream::adapter::strip_str(&visible).collect::<String>();
        // GitLab's `section_end:` marker has no line feed after it, so the rest of the line is the
        // runner's own text.
        if line.text.contains("section_end:") {
            line.replace_with_break();
        } else {
            line.text = visible.trim_end_matches('\r').to_owned().into();
        }
    }
}

/// Whether a line of a plan starts a string of several lines, as `+ script = <<-EOT` does.
pub(super) fn opens_heredoc(line: &str) -> bool {
    let line = line.strip_suffix(" # forces replacement").unwrap_or(line);
    line.ends_with(" <<-EOT") && pattern!(r"  [-+~] (?:\S+ += )?<<-EOT$").is_match(line)
}

/// Turns no-break spaces, which web pages use to keep a log's layout, back into spaces.
///
/// A quoted value is not affected, because Terraform escapes a no-break space there. A heredoc can
/// hold a real no-break space, so a line that is indented like a heredoc with plain spaces is left
/// alone.
pub(super) fn restore_spaces(block: &str, lines: &mut [RawLine<'_>]) {
    const NO_BREAK_SPACE: &str = "\u{a0}";
    let mut candidates = memchr::memchr_iter(NO_BREAK_SPACE.as_bytes()[0], block.as_bytes());
    if !candidates.any(|at| block[at..].starts_with(NO_BREAK_SPACE)) {
        return;
    }
    for line in lines {
        if line.text.contains(NO_BREAK_SPACE) && !line.text.starts_with(HEREDOC_INDENT) {
            line.text = line.text.replace(NO_BREAK_SPACE, " ").into();
        }
    }
}

/// Removes colour codes whose escape byte was lost or mangled in copying: `[1mPlan:[0m`.
///
/// Text such as the `[30m]` of a Prometheus query is a time range and stays. A line counts as
/// coloured only if it starts with `[`, has the reset code `[0m`, or has a visible stand-in for the
/// escape byte, such as `^[`.
pub(crate) fn without_bare_colour(text: &str) -> Cow<'_, str> {
    // A quick test for a style such as `[1m`, or a colour such as `[32m` or `[90m`.
    let is_code = |at: usize| {
        matches!(
            text.as_bytes()[at + 1..],
            [b'0'..=b'9', b'm', ..] | [b'3' | b'9', _, b'm', ..]
        )
    };
    if !memchr::memchr_iter(b'[', text.as_bytes()).any(is_code) {
        return text.into();
    }
    let is_coloured =
        text.starts_with('[') || pattern!(r"\[0m(?:[^\]]|$)|[␛←\u{fffd}]\[|\^\[\[").is_match(text);
    // In a coloured plan line, a code comes before the first quote. If codes come only after that
    // quote, they are part of a string value.
    let is_in_value = pattern!(r#"^[^\["]*".*"(?:,| # forces replacement)?$"#).is_match(text);
    if !is_coloured || is_in_value {
        return text.into();
    }
    let code = pattern!(r"(?:\^\[|[␛←\u{fffd}]|\\033|\\x1b|\\u001b)?\[(?:[0124]|[39][0-9])m");
    code.replace_all(text, |found: &regex::Captures<'_>| {
        // A time range has no escape byte before it, is not the reset code, and goes on as in
        // `[30m]` or `[30m:1m]`.
        let is_range = found[0].starts_with('[')
            && &found[0] != "[0m"
            && text[found.get_match().end()..].starts_with([']', ':']);
        if is_range {
            found[0].to_owned()
        } else {
            String::new()
        }
    })
}

/// A kind of line that is probably not Terraform's. The same text could be part of a heredoc or a
/// quoted error, so a later stage makes the decision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ForeignLine {
    /// A CI runner's or a shell's message, such as `##[group]`.
    Notice,
    /// A runner has tagged the line as an error. It may be any program's, Terraform's too.
    TaggedError,
    /// GitLab has stopped recording the job's output.
    SizeLimit,
    /// Someone cut the log here.
    Elision,
}

/// Splits a line into its text and its trailing white space. `prefix` is what a wrapper put before
/// the line. If `prefix` opens a row of a Markdown table, the row's closing `|` or `| |` is dropped
/// first.
pub(super) fn split_padding<'a>(prefix: &str, mut text: &'a str) -> (&'a str, &'a str) {
    if prefix.starts_with('|') {
        text = text
            .strip_suffix("| |")
            .or_else(|| text.strip_suffix('|'))
            .unwrap_or(text);
        text = text.strip_suffix(' ').unwrap_or(text);
    }
    // Editors and web pages pad lines. A very long line is not trimmed: it may be one of the 64 KiB
    // pieces into which Terraform splits a plugin's long line, and a space at its end is needed
    // when the pieces are joined.
    const VERY_LONG: usize = 60_000;
    if matches!(text.as_bytes(), [.., b' ' | b'\t']) && text.len() < VERY_LONG {
        return text.split_at(text.trim_end_matches([' ', '\t']).len());
    }
    (text, "")
}

/// Removes markup from a line, and says whether the line seems to be another program's.
pub(super) fn undecorated(mut text: &str) -> (&str, Option<ForeignLine>) {
    // Most lines need nothing: they are empty, are log records (which start with a digit or a
    // brace), or are indented. The exception is PowerShell's indented `    + CategoryInfo` and the
    // like.
    if matches!(text.as_bytes(), [] | [b'0'..=b'9' | b'{', ..])
        || (text.starts_with(' ') && !text.starts_with("    + "))
    {
        return (text, None);
    }
    // Drop a byte order mark, and the `**` of Markdown's bold text.
    text = text.trim_start_matches('\u{feff}');
    text = text
        .strip_prefix("**")
        .and_then(|bold| bold.strip_suffix("**"))
        .unwrap_or(text);
    // A CI runner puts these tags before Terraform's own lines too. So the text after the tag
    // counts as a notice only if it reads like `Process completed with exit code 1`.
    if let Some(flagged) = text
        .strip_prefix("##[error]")
        .or_else(|| text.strip_prefix("##[warning]"))
    {
        let is_exit_notice =
            (flagged.contains("exit") && flagged.contains(" code")) || is_stopped_job(flagged);
        let foreign = if is_exit_notice {
            Some(ForeignLine::Notice)
        } else {
            text.starts_with("##[error]")
                .then_some(ForeignLine::TaggedError)
        };
        return (flagged, foreign);
    }
    let foreign = if matches!(text, "..." | "[...]" | "(...)" | "…" | "<snip>" | "[snip]") {
        Some(ForeignLine::Elision)
    } else if text.starts_with("Job's log exceeded limit") {
        Some(ForeignLine::SizeLimit)
    } else if is_notice(text) {
        Some(ForeignLine::Notice)
    } else {
        None
    };
    (text, foreign)
}

/// Whether a line reads like a CI runner's or a shell's own.
pub(crate) fn is_notice(text: &str) -> bool {
    NOTICES.matches(text)
}

/// Whether a runner's line says that the job was cancelled or ran out of time, in the words of
/// GitHub Actions, GitLab, Azure Pipelines or Jenkins.
pub(crate) fn is_stopped_job(text: &str) -> bool {
    pattern!(concat!(
        "The operation was canceled|exceeded the maximum execution time|has timed out after",
        "|Job failed: (?:canceled|execution took longer)|ran longer than the maximum time",
        "|^Cancelling nested steps due to timeout|^Finished: ABORTED"
    ))
    .is_match(text)
}
