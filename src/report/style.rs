//! Colours, and a page of text for a terminal. The output stream removes colour codes where they
//! are unwanted. In a format string, `{BOLD}` starts a style and `{BOLD:#}` ends it.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const RED: Style = AnsiColor::Red.on_default();
pub(super) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const YELLOW: Style = AnsiColor::Yellow.on_default();

/// A page of text under construction.
#[derive(Default)]
pub(super) struct TextPage {
    pub text: String,
}

impl TextPage {
    /// Adds a line, without any spaces at its end.
    pub(super) fn line(&mut self, line: impl std::fmt::Display) {
        let start = self.text.len();
        let _ = write!(self.text, "{line}");
        self.text
            .truncate(start + self.text[start..].trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub(super) fn indented(&mut self, lines: &[String]) {
        for line in lines {
            self.line(format_args!("  {line}"));
        }
    }

    pub(super) fn heading(&mut self, heading: &str) {
        self.line(format_args!("\n{BOLD}{heading}{BOLD:#}"));
    }
}
