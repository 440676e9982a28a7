//! Writes a command's output: results to standard output or a file, and messages to standard error.
//! Text that can quote a log is escaped by `ci_commands` on the way.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use clap::Args;

use super::ci_commands::{self, EscapedJson};
use crate::commands::files::{self, OutputKind};
use crate::commands::present;
use crate::model::{Comparison, Pair, Run, Summary};
use crate::report::{self, Format, json};

#[derive(Args, Default)]
pub(super) struct Destination {
    /// Write to a file instead of standard output. It replaces only an earlier output of this kind
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args, Default)]
pub(super) struct OutputArgs {
    /// The form of the report [default: by the extension of --output, or text]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    pub destination: Destination,
}

impl OutputArgs {
    pub(super) fn format(&self) -> Format {
        let extension = self
            .destination
            .output
            .as_deref()
            .and_then(Path::extension)
            .and_then(|extension| extension.to_str());
        self.format.unwrap_or(match extension {
            Some("json") => Format::Json,
            Some("md" | "markdown") => Format::Markdown,
            Some("html" | "htm") => Format::Html,
            Some("xml") => Format::Junit,
            _ => Format::Text,
        })
    }

    /// Fails if the report may not be written to the chosen file. Commands call this before they do
    /// any work.
    pub(super) fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        self.destination.check(OutputKind::Report, inputs)
    }

    /// Writes a report that has been rendered in `self.format()`.
    pub(super) fn write(&self, report: String) -> Result<()> {
        self.destination
            .write(report, OutputKind::Report, self.format())
    }

    pub(super) fn comparison(&self, comparison: &Comparison, runs: Pair<&Run>) -> Result<()> {
        if self.format() == Format::Json {
            let report = json::ComparisonJson::unworded(comparison, runs);
            let fill =
                |out: &mut dyn Write| report::write_json(&report, &mut EscapedJson::new(out));
            return match self.destination.file() {
                Some(path) => files::write_with(path, OutputKind::Report, fill),
                None => printed(fill(&mut std::io::stdout().lock())),
            };
        }
        self.write(present::comparison(
            comparison,
            runs,
            self.format(),
            self.destination.width(),
        )?)
    }

    pub(super) fn summary(&self, summary: &Summary, run: &Run) -> Result<()> {
        self.write(present::summary(
            summary,
            run,
            self.format(),
            self.destination.width(),
        )?)
    }
}

impl Destination {
    pub(super) fn to_file(path: impl Into<PathBuf>) -> Destination {
        let output = Some(path.into());
        Destination { output }
    }

    pub(super) fn width(&self) -> usize {
        let terminal = (self.output.is_none() && std::io::stdout().is_terminal())
            .then(terminal_size::terminal_size)
            .flatten();
        terminal.map_or(report::DEFAULT_WIDTH, |(width, _)| width.0.into())
    }

    pub(super) fn check<'a>(
        &self,
        kind: OutputKind,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<()> {
        match self.file() {
            Some(path) => files::check_output(path, kind, inputs),
            None => Ok(()),
        }
    }

    pub(super) fn write(&self, mut text: String, kind: OutputKind, format: Format) -> Result<()> {
        // Strip colour before escaping, since removing a colour code could join the two halves of a
        // CI command.
        if self.file().is_some() || AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
            text = report::plain(text);
        }
        let text = ci_commands::escaped(text, format);
        match self.file() {
            Some(path) => files::write(path, kind, text.as_bytes()),
            None => print_verbatim(&text),
        }
    }

    pub(super) fn file(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|path| *path != Path::new("-"))
    }
}

pub(super) fn print(text: &str) -> Result<()> {
    Destination::default().write(text.to_owned(), OutputKind::Report, Format::Text)
}

/// Prints without escaping CI commands. This is for text that is already escaped, and for a script
/// or man page, which holds no log text and must not be altered.
pub(super) fn print_verbatim(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    printed(
        stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// Ignores a broken pipe: a reader such as `head` may close it once it has seen enough.
fn printed(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Prints a message on standard error, with control characters and CI commands made harmless.
pub(super) fn tell(message: &str) {
    let message = ci_commands::escaped(crate::model::text::printable(message).into(), Format::Text);
    let _ = writeln!(std::io::stderr(), "{message}");
}
