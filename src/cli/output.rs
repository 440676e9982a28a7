//! Results go to standard output or a file, and everything else to standard error.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::model::{Comparison, Pair, Run, Summary};
use crate::render::{self, Format, report};
use crate::{files, present};

#[derive(Args, Default)]
pub(super) struct Destination {
    /// Write to a file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args, Default)]
pub(super) struct Output {
    /// The form of the report [default: by the extension of --output, or text]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    pub destination: Destination,
}

impl Output {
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

    pub(super) fn comparison(&self, comparison: &Comparison, runs: Pair<&Run>) -> Result<()> {
        if self.format() == Format::Json {
            let report = report::Comparison::unworded(comparison, runs);
            return self
                .destination
                .write_with(|out| render::write_json(&report, out));
        }
        self.destination.write(present::comparison(
            comparison,
            runs,
            self.format(),
            self.destination.width(),
        )?)
    }

    pub(super) fn summary(&self, summary: &Summary, run: &Run) -> Result<()> {
        self.destination.write(present::summary(
            summary,
            run,
            self.format(),
            self.destination.width(),
        )?)
    }
}

impl Destination {
    pub(super) fn width(&self) -> usize {
        let terminal = (self.output.is_none() && std::io::stdout().is_terminal())
            .then(terminal_size::terminal_size)
            .flatten();
        terminal.map_or(render::DEFAULT_WIDTH, |(width, _)| width.0.into())
    }

    /// A slip of the hand must not replace a log with its report.
    pub(super) fn check_is_not<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<()> {
        match self.output.as_deref().filter(|output| {
            inputs
                .into_iter()
                .any(|input| files::are_same(input, output))
        }) {
            Some(output) => bail!(
                "{} is also an input; choose another name for --output",
                output.display()
            ),
            None => Ok(()),
        }
    }

    pub(super) fn write(&self, text: String) -> Result<()> {
        match self.file() {
            Some(path) => files::write(path, render::plain(text).as_bytes()),
            None => print(&text),
        }
    }

    /// For text without colour.
    fn write_with(&self, fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
        match self.file() {
            Some(path) => files::write_with(path, fill),
            None => printed(fill(&mut std::io::stdout().lock())),
        }
    }

    fn file(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|path| *path != Path::new("-"))
    }
}

pub(super) fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    printed(
        stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush()),
    )
}

/// A reader that has seen enough and closed the pipe is not an error.
fn printed(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

pub(super) fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", crate::text::printable(message));
}
