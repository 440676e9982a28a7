//! Reads the errors and warnings in terminal output into `Diagnostic` events.
//!
//! With colour on, Terraform draws a frame (`╷`, `│`, `╵`) around each. Without a frame, the end of
//! a diagnostic has to be inferred, which is harder because a diagnostic may quote script output
//! that looks like Terraform's own.

use crate::model::LineNumber;
use crate::model::text::{head, is_number, pattern};
use crate::parse::input::BREAK;
use crate::parse::terraform::crash::StackReader;
use crate::parse::terraform::{Diagnostic, Event, Out, errors, relevant_frames};

/// The most lines kept of one diagnostic, which can hold a provisioner's whole output. Beyond this,
/// the middle is dropped: the start has the summary, and the end has the failure.
const MAX_LINES: usize = 400;

/// How many of those lines are kept from the start.
const HEAD_LINES: usize = MAX_LINES / 4;

/// The most bytes kept of one line.
const MAX_LINE_LEN: usize = 16 << 10;

/// A phrase such as `Output:` introduces quoted output only within this many lines of the start.
const OUTPUT_OPENS_WITHIN: usize = 20;

/// The line `on main.tf line 3:` is looked for within this many lines of the start.
const SOURCE_WITHIN: usize = 5;

/// The width to which Terraform wraps a detail when its output is not a terminal.
const WRAP_WIDTH: usize = 78;

/// Headings of 0.11 and before, under which a list follows.
const OLD_HEADINGS: &[&str] = &[
    "Error applying plan:",
    "Error running plan:",
    "Error refreshing state:",
    "Error creating plan:",
    "Error configuring:",
    "Error loading config:",
    "Error asking for user input:",
    "Error locking state:",
    "Error importing:",
    "Errors:",
    "Warnings:",
];

/// Prefixes of the lines that follow diagnostics. Such a line ends an unframed diagnostic.
const FOLLOWING_LINES: &[&str] = &[
    "──────",
    "------",
    "Releasing state lock",
    "Do you want to perform",
    "Do you really want to",
    "Note: You didn't",
    "No errors found. Continuing",
    "Operation failed: ",
    "To see the full warning notes",
    "<details>",
];

/// Whether a line starts an error list of 0.11 or earlier, such as `Error applying plan:`.
pub(in crate::parse::terraform) fn opens_old_error(text: &str) -> bool {
    text.starts_with("Error")
        && OLD_HEADINGS
            .iter()
            .any(|heading| text.trim_start_matches("Error: ").starts_with(heading))
}

#[derive(Default)]
pub(super) struct DiagnosticReader {
    open: Option<OpenDiagnostic>,
    /// A line that starts like the next error but may be a paragraph of the open diagnostic. The
    /// following line decides which it is.
    tentative: Option<OpenDiagnostic>,
}

struct OpenDiagnostic {
    line: LineNumber,
    is_warning: bool,
    /// Whether the text starts with one of [`OLD_HEADINGS`], and may hold several diagnostics.
    is_list: bool,
    is_framed: bool,
    lines: Vec<String>,
    /// How many lines were dropped to stay within [`MAX_LINES`].
    left_out: usize,
    /// Whether a line was cut to [`MAX_LINE_LEN`].
    has_cut_line: bool,
    /// Whether one of the diagnostic's first lines introduces a program's output, as `Output:`
    /// does.
    quotes_output: bool,
}

impl DiagnosticReader {
    /// Reads a line of the frame that is drawn when colour is on, and returns whether it was one.
    pub(super) fn framed_line(&mut self, text: &str, out: &mut Out<'_>) -> bool {
        // The second form of each mark is its UTF-8 bytes as a Windows console's code page shows
        // them.
        let strip = |marks: [&str; 2]| marks.iter().find_map(|mark| text.strip_prefix(mark));
        let is_top_or_bottom = strip(["╷", "Γò╖"]).is_some() || strip(["╵", "Γò╡"]).is_some();
        if is_top_or_bottom {
            self.finish(out);
            return true;
        }
        let Some(inside) = strip(["│", "Γöé"]) else {
            return false;
        };
        let inside = inside.strip_prefix(' ').unwrap_or(inside);
        match &mut self.open {
            // An unframed diagnostic lists an expression's values after `│` too. If the log has
            // lost its indentation, such a bar starts the line but is no frame, so keep it.
            Some(open) if open.ends_in_snippet() && !inside.is_empty() => open.push(text),
            Some(open) => open.push(inside),
            None => {
                self.open = OpenDiagnostic::at(inside, out.line);
                if let Some(open) = &mut self.open {
                    open.is_framed = true;
                }
            }
        }
        true
    }

    /// Reads a line outside a frame. Returns whether it is part of a diagnostic.
    pub(super) fn line(&mut self, text: &str, out: &mut Out<'_>) -> bool {
        if self.open.is_none() && self.tentative.is_none() {
            self.open = OpenDiagnostic::at(text, out.line);
            return self.is_open();
        }
        if let Some(tentative) = self.tentative.take() {
            self.settle(tentative, text, out);
        }
        if is_count_of_similar(text)
            && let Some(open) = &mut self.open
        {
            open.push(text);
            self.finish(out);
            return true;
        }
        // `BREAK` stands for a line that is not Terraform's, such as a CI runner's notice.
        let ends_diagnostic =
            text == BREAK || FOLLOWING_LINES.iter().any(|start| text.starts_with(start));
        // Quoted script output can say `Error:` too. Terraform's own errors follow a blank line,
        // unless the log has lost all of its blank lines. So a line in the middle of a quoted
        // paragraph starts no diagnostic.
        let next = if self.is_mid_quotation() {
            None
        } else {
            OpenDiagnostic::at(text, out.line)
        };
        // The detail of an error with a source location can have a paragraph that starts with
        // `Error: `. A line that fits the wrap width may be such a paragraph, so `settle` decides.
        let may_be_in_detail = next.is_some()
            && text.starts_with("Error: ")
            && text.len() <= WRAP_WIDTH
            && self.open.as_ref().is_some_and(OpenDiagnostic::has_source);
        if may_be_in_detail {
            self.tentative = next;
        } else if ends_diagnostic || next.is_some() {
            self.finish(out);
            self.open = next;
        } else if let Some(open) = &mut self.open {
            open.push(text);
        }
        self.open.is_some()
    }

    /// Decides whether an `Error:` line started a new error, by looking at the next line.
    ///
    /// Terraform wraps a detail but never a summary. So if the next line's first word would not
    /// have fitted on the `Error:` line, the `Error:` line was wrapped, and is part of the open
    /// error's detail.
    fn settle(&mut self, tentative: OpenDiagnostic, next_line: &str, out: &mut Out<'_>) {
        let heading = format!("Error: {}", tentative.lines.concat());
        let word = next_line.split(' ').next().unwrap_or("");
        // A blank line or a tab-indented list item does not continue a wrapped line.
        let continues_text = !word.is_empty() && !word.starts_with('\t');
        let joined_len = heading.len() + " ".len() + word.len();
        // A joined line that is one column short of the width already counts as too long.
        let was_wrapped = continues_text && joined_len + 1 >= WRAP_WIDTH;
        if was_wrapped && let Some(open) = &mut self.open {
            open.push(&heading);
        } else {
            self.finish(out);
            self.open = Some(tentative);
        }
    }

    /// If the open error quotes a program's output, adds the line to it and returns true.
    pub(super) fn quote(&mut self, text: &str) -> bool {
        match &mut self.open {
            Some(open) if open.quotes_output && !open.is_warning => {
                open.push(text);
                true
            }
            _ => false,
        }
    }

    /// Whether the open diagnostic quotes a program's output, and is in the middle of a paragraph.
    pub(super) fn is_mid_quotation(&self) -> bool {
        self.quotes_output()
            && self
                .open
                .as_ref()
                .is_some_and(OpenDiagnostic::is_mid_paragraph)
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn quotes_output(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.quotes_output)
    }

    pub(super) fn finish(&mut self, out: &mut Out<'_>) {
        // Every log record comes here, and taking a diagnostic from its slot copies much.
        if self.open.is_none() && self.tentative.is_none() {
            return;
        }
        for slot in [&mut self.open, &mut self.tentative] {
            if let Some(open) = slot.take() {
                Self::emit(open, out);
            }
        }
    }

    fn emit(mut open: OpenDiagnostic, out: &mut Out<'_>) {
        if open.left_out > 0 {
            open.lines
                .insert(HEAD_LINES, format!("[{} lines left out]", open.left_out));
        }
        let diagnostics = if !open.is_list {
            vec![parse(&open.lines)]
        } else if open.is_warning && open.lines.iter().any(|line| line.starts_with("- ")) {
            parse_compact_warnings(&open.lines)
        } else {
            errors::split_list(&open.lines.join("\n"))
        };
        for mut diagnostic in diagnostics {
            // Terraform puts a blank line after the summary, and writes the detail in sentences.
            let has_detail_paragraph =
                open.lines.get(1).is_some_and(String::is_empty) && diagnostic.detail.ends_with('.');
            diagnostic.is_warning = open.is_warning;
            diagnostic.is_abridged = open.left_out > 0 || open.has_cut_line;
            // Any of these shows that Terraform printed the diagnostic, and not another program.
            diagnostic.is_laid_out =
                open.is_framed || has_detail_paragraph || !diagnostic.source.is_empty();
            // `sure_detail` limits how much of the detail is certainly part of the diagnostic. A
            // frame leaves no doubt, so no limit is needed.
            if open.is_framed {
                diagnostic.sure_detail = None;
            }
            out.sink.event(open.line, Event::Diagnostic(diagnostic));
        }
    }
}

impl OpenDiagnostic {
    /// The diagnostic that `text` starts, if it starts one.
    fn at(text: &str, line: LineNumber) -> Option<OpenDiagnostic> {
        // A quick rejection: every start is `Error...` or `Warning...`.
        if !text.starts_with(['E', 'W']) {
            return None;
        }
        let after_severity = text
            .strip_prefix("Error: ")
            .or_else(|| text.strip_prefix("Warning: "));
        let rest = after_severity.unwrap_or(text);
        let after_old_heading = OLD_HEADINGS
            .iter()
            .find_map(|heading| rest.strip_prefix(heading));
        let first = after_old_heading.or(after_severity)?.trim().to_owned();
        Some(OpenDiagnostic {
            line,
            is_warning: text.starts_with("Warning"),
            is_list: after_old_heading.is_some(),
            is_framed: false,
            quotes_output: opens_output(&first),
            lines: vec![first],
            left_out: 0,
            has_cut_line: false,
        })
    }

    fn push(&mut self, text: &str) {
        if self.lines.len() >= MAX_LINES {
            self.lines.remove(HEAD_LINES);
            self.left_out += 1;
        }
        self.has_cut_line |= text.trim_end().len() > MAX_LINE_LEN;
        let text = head(text.trim_end(), MAX_LINE_LEN);
        self.quotes_output |= self.lines.len() < OUTPUT_OPENS_WITHIN && opens_output(text);
        self.lines.push(text.to_owned());
    }

    /// Whether it points at a file, as in `  on main.tf line 3:`.
    fn has_source(&self) -> bool {
        self.lines
            .iter()
            .take(SOURCE_WITHIN)
            .any(|line| line.starts_with("  on "))
    }

    /// Whether its last line is one of those that list an expression's values under the code.
    fn ends_in_snippet(&self) -> bool {
        self.lines
            .last()
            .is_some_and(|last| last.starts_with(['├', '│']))
    }

    /// Whether the last line is text and not a blank line. Always false if no blank line has come
    /// yet, since the log may have lost all of its blank lines.
    fn is_mid_paragraph(&self) -> bool {
        self.lines.iter().any(String::is_empty)
            && self.lines.last().is_some_and(|last| !last.is_empty())
    }
}

/// `(and 3 more similar warnings elsewhere)`
fn is_count_of_similar(line: &str) -> bool {
    line.starts_with("(and ") && line.contains(" more similar warning")
}

/// Whether a line introduces text that another program wrote: a script's output, or a panic's
/// stack.
fn opens_output(line: &str) -> bool {
    line.contains("Output:") || line.contains("Error Message:") || line.contains("panic in")
}

/// The list that `-compact-warnings` prints: each warning's summary, with its location below.
fn parse_compact_warnings(lines: &[String]) -> Vec<Diagnostic> {
    let summaries = lines.iter().filter_map(|line| line.strip_prefix("- "));
    summaries
        .map(|summary| Diagnostic {
            summary: summary.into(),
            ..Diagnostic::default()
        })
        .collect()
}

/// Splits the lines of one diagnostic into its summary, address, source snippet and detail.
pub(in crate::parse::terraform) fn parse(lines: &[String]) -> Diagnostic {
    // `split_list` takes an address or a count of errors off the start of the summary.
    let mut diagnostic = errors::split_list(lines.first().map_or("", String::as_str))
        .pop()
        .unwrap_or_default();
    let mut detail = Vec::new();
    let mut first_paragraph_lines = None;
    let mut stack: Option<StackReader> = None;
    let mut in_snippet = false;
    for line in lines.iter().skip(1) {
        if line.is_empty() {
            if !detail.is_empty() {
                first_paragraph_lines.get_or_insert(detail.len());
            }
            continue;
        }
        let trimmed = line.trim_start();
        if let Some(stack) = &mut stack {
            stack.line(line);
        } else if diagnostic.source.is_empty()
            && let Some(rest) = trimmed.strip_prefix("with ")
            && let Some(vertex) = rest.strip_suffix(',')
        {
            diagnostic.vertex = Some(vertex.to_owned());
        } else if trimmed.starts_with("on ")
            && pattern!(r" line [0-9]+(?:, in .*)?:$").is_match(trimmed)
        {
            diagnostic.block = diagnostic.block.or_else(|| block_in(trimmed));
            diagnostic.source.push(trimmed.to_owned());
            in_snippet = true;
        } else if in_snippet
            && pattern!(r"^(?:[0-9]+:|[├│|]|Γö|\(source code not)").is_match(trimmed)
        {
            // A numbered line of code, or a line of the values listed under it. `Γö` starts a
            // box-drawing character as a Windows console's code page shows it.
            diagnostic.block = diagnostic.block.or_else(|| block_in(trimmed));
            if let Some((number, code)) = trimmed.split_once(':')
                && is_number(number)
            {
                diagnostic.expression.extend([code, "\n"]);
            }
            let is_rule = trimmed.contains("───") || trimmed.starts_with("|--");
            if !is_rule {
                diagnostic.source.push(format!("  {trimmed}"));
            }
        } else if trimmed.starts_with("goroutine ") {
            stack = Some(StackReader::default());
        } else if is_count_of_similar(trimmed) {
            // The number is a word only in `(and one more similar warning elsewhere)`.
            let number = trimmed.split(' ').nth(1).and_then(|word| word.parse().ok());
            diagnostic.similar_count = number.unwrap_or(1);
        } else {
            in_snippet = false;
            detail.push(line.as_str());
        }
    }
    // The summary was only `2 errors occurred:`, which has been stripped. Use the first error.
    if diagnostic.summary.is_empty() && !detail.is_empty() {
        diagnostic.summary = detail
            .remove(0)
            .trim_start()
            .trim_start_matches("* ")
            .into();
        first_paragraph_lines = first_paragraph_lines.map(|count| count - 1);
    }
    diagnostic.sure_detail = first_paragraph_lines.map(|count| detail[..count].join("\n").len());
    let frames = stack.unwrap_or_default().finish();
    // If the diagnostic quotes a stack, pick the stack frames in Terraform's own code.
    let in_provider = false;
    let shown = relevant_frames(&frames, in_provider);
    diagnostic.source.extend(
        shown
            .iter()
            .map(|frame| format!("at {}  {}", frame.short_function(), frame.short_file())),
    );
    diagnostic.detail = detail.join("\n");
    errors::named(diagnostic)
}

/// The address of the block in `on main.tf line 3, in resource "t" "n":` or `3: variable "n" {`.
pub(super) fn block_in(text: &str) -> Option<String> {
    let header = pattern!(
        r#"(?:^|, in |^[0-9]+: +)(resource|data|ephemeral|action|list|output|variable|provider|module|check|run) "([^"]+)"(?: "([^"]+)")?"#
    );
    let found = header.captures(text)?;
    Some(match (&found[1], found.get(3)) {
        ("resource", Some(name)) => format!("{}.{}", &found[2], name.as_str()),
        (keyword, Some(name)) => format!("{keyword}.{}.{}", &found[2], name.as_str()),
        ("variable", _) => format!("var.{}", &found[2]),
        (keyword, _) => format!("{keyword}.{}", &found[2]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_count_of_errors_the_sure_detail_ends_with_the_list() {
        let sure_detail = |text: &str| {
            let lines: Vec<_> = text.lines().map(str::to_owned).collect();
            let diagnostic = parse(&lines);
            assert_eq!(diagnostic.summary, "first");
            diagnostic.detail[..diagnostic.sure_detail.unwrap()].to_owned()
        };
        let next_step = "\n\nUploading the artifacts of job 4711";
        assert_eq!(
            sure_detail(&format!(
                "2 errors occurred:\n\t* first\n\t* second{next_step}"
            )),
            "\t* second"
        );
        assert_eq!(
            sure_detail(&format!("1 error occurred:\n\t* first{next_step}")),
            ""
        );
        assert_eq!(sure_detail(&format!("first\n\nWhy.{next_step}")), "Why.");
    }
}
