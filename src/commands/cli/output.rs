//! Writes what a subcommand produces: results to standard output or a file, and messages to
//! standard error. Text that can quote a log is escaped by `ci_commands` on the way, so that a CI
//! runner does not take it for a CI command such as `::error::`.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::ci_commands::{self, EscapedJson};
use crate::commands::files::{self, OutputKind};
use crate::commands::present;
use crate::model::{Comparison, Pair, Run, Summary};
use crate::report::{self, Format, ToOutline, json};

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
        self.format
            .or_else(|| format_of_file(self.destination.output.as_deref()?))
            .unwrap_or_default()
    }

    /// Fails if the output file is one of `inputs`, or exists and is not an earlier report.
    /// Subcommands call this before they do any work.
    pub(super) fn check_writable<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<()> {
        self.destination.check_writable(OutputKind::Report, inputs)
    }

    /// Writes a report that has been rendered in `self.format()`.
    pub(super) fn write(&self, report: String) -> Result<()> {
        self.destination
            .write(report, OutputKind::Report, self.format())
    }

    /// Renders a subcommand's result in `self.format()`.
    pub(super) fn render(&self, result: &(impl ToOutline + Serialize)) -> Result<String> {
        let width = self.destination.width();
        Ok(report::render(result, self.format(), width)?)
    }

    /// Renders and writes a subcommand's result.
    pub(super) fn report(&self, result: &(impl ToOutline + Serialize)) -> Result<()> {
        self.write(self.render(result)?)
    }

    /// Renders and writes the report on two runs.
    pub(super) fn comparison(&self, comparison: &Comparison, runs: Pair<&Run>) -> Result<()> {
        let format = self.format();
        if format != Format::Json {
            let width = self.destination.width();
            return self.write(present::comparison(comparison, runs, format, width)?);
        }
        // The JSON lists every difference and can be larger than the logs, so it is streamed.
        let report = json::ComparisonJson::lazy(comparison, runs);
        let fill = |out: &mut dyn Write| json::write(&report, &mut EscapedJson::new(out));
        match self.destination.file() {
            Some(path) => files::write_with(path, OutputKind::Report, fill),
            None => ignore_broken_pipe(fill(&mut std::io::stdout().lock())),
        }
    }

    /// Renders and writes the report on a single run.
    pub(super) fn summary(&self, summary: &Summary, run: &Run) -> Result<()> {
        self.write(present::summary(
            summary,
            run,
            self.format(),
            self.destination.width(),
        )?)
    }
}

/// The format that a file's extension asks for.
fn format_of_file(path: &Path) -> Option<Format> {
    let extension = path.extension()?.to_str()?;
    let mut formats = Format::value_variants().iter().copied();
    formats.find(|format| format.spec().extensions.contains(&extension))
}

impl Destination {
    pub(super) fn to_file(path: impl Into<PathBuf>) -> Destination {
        let output = Some(path.into());
        Destination { output }
    }

    /// The width of the terminal, if the output goes to one, and otherwise the default width.
    pub(super) fn width(&self) -> usize {
        if self.file().is_none()
            && std::io::stdout().is_terminal()
            && let Some((width, _)) = terminal_size::terminal_size()
        {
            return width.0.into();
        }
        report::DEFAULT_WIDTH
    }

    /// Fails if the output file is one of `inputs`, or exists and is not an earlier output of this
    /// `kind`.
    pub(super) fn check_writable<'a>(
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

    /// The output file, or `None` for standard output.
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
    ignore_broken_pipe(
        stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// Ignores a broken pipe: a reader such as `head` may close it once it has seen enough.
fn ignore_broken_pipe(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Prints a message on standard error, with control characters and CI commands made harmless.
pub(super) fn print_error(message: &str) {
    let message = ci_commands::escaped(crate::model::text::printable(message).into(), Format::Text);
    let _ = writeln!(std::io::stderr(), "{message}");
}
