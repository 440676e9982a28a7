//! The library's public API: read a [`Log`], compare two, and get a [`Report`]. These types wrap
//! the internal ones, and expose little because everything public has to stay compatible.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A
//! snapshot is a text file that records what a run did, and can be compared in place of its log.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::analyze::compare::Criteria;
use crate::commands::config::Config;
use crate::commands::load::{KeptLog, LogSource};
use crate::model::{Comparison, Outcome, Pair, Run, Verdict};
use crate::parse::mask::UserRules;
use crate::report::{self, Format};

/// Why a log could not be read or compared. The message names the file and says what to do.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);

/// A log or a snapshot that has been read. Cloning it is cheap.
#[derive(Clone)]
pub struct Log(Arc<KeptLog>);

/// How logs are read and compared. The default is what the `tflogdiff` program does with no flags
/// and no `tflogdiff.toml`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    user_rules: Arc<UserRules>,
    criteria: Criteria,
}

/// What a comparison found. It displays as the text report.
#[derive(Clone)]
pub struct Report {
    comparison: Comparison,
    runs: Pair<Arc<Run>>,
}

/// Compares two logs with the default [`Options`]. It fails when the logs record nothing that can
/// be compared between them. A secret that either log reveals is redacted in both.
pub fn compare(good: &Log, bad: &Log) -> Result<Report, Error> {
    Options::default().compare(good, bad)
}

impl Log {
    /// Reads a file in any form that the `tflogdiff` program takes, such as `terraform.log@2` for
    /// the second command in that file.
    pub fn open(path: impl AsRef<Path>) -> Result<Log, Error> {
        Options::default().open(path)
    }

    /// Reads from anywhere. `name` stands for the log in reports and errors.
    pub fn read(name: &str, source: impl Read) -> Result<Log, Error> {
        Options::default().read(name, source)
    }

    /// How the log's last command ended.
    pub fn outcome(&self) -> Outcome {
        self.0
            .run
            .last_command()
            .map_or(Outcome::Incomplete, |command| command.outcome())
    }

    /// What the run did, as the text that `tflogdiff snapshot save` writes. Runs that behave the
    /// same give the same text.
    ///
    /// ```
    /// # use tflogdiff::{Log, Verdict};
    /// # const LOG: &str =
    /// #   "a_b.c: Creating...\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.\n";
    /// let log = Log::read("apply.log", LOG.as_bytes())?;
    ///
    /// // With insta, which then shows any change as a diff to review:
    /// insta::assert_snapshot!(log.snapshot(), @"
    /// ## tflogdiff snapshot: what a run did, without its noise. `tflogdiff SNAPSHOT LOG` compares a log with it.
    /// format = 3
    ///
    /// [[command]]
    /// name = 'apply'
    /// outcome = 'succeeded'
    /// walks = ['apply']
    /// witnessed.applied = true
    /// witnessed.output = true
    /// witnessed.opened = 'apply'
    /// witnessed.warning = true
    /// witnessed.provisioner = true
    /// witnessed.check = true
    /// witnessed.unrecognised_output = 'text'
    ///
    /// [command.plan.'a_b.c']
    /// exists = true
    ///
    /// [command.apply.'a_b.c']
    /// applied = 'create'
    ///
    /// [end]
    /// ");
    ///
    /// // Or against a stored snapshot, which also passes across harmless upgrades:
    /// let stored = Log::read("apply.snap", log.snapshot().as_bytes())?; // or Log::open
    /// let report = tflogdiff::compare(&stored, &log)?;
    /// assert_eq!(report.verdict(), Verdict::Same, "{report}");
    /// # Ok::<(), tflogdiff::Error>(())
    /// ```
    pub fn snapshot(&self) -> String {
        crate::snapshot::text(&self.0.run)
    }
}

impl Options {
    /// Loads a `tflogdiff.toml`: its masks (patterns for noise to replace), its patterns for
    /// secrets to redact, and its filters (`ignore` and `only`).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Options, Error> {
        let Config {
            user_rules,
            ignore,
            only,
            ..
        } = Config::load(path.as_ref()).map_err(Error)?;
        Ok(Options {
            user_rules: Arc::new(user_rules),
            criteria: Criteria {
                ignore,
                only,
                ..Criteria::default()
            },
        })
    }

    /// Also counts log lines that tflogdiff does not recognise as differences, as `--strict` does.
    #[must_use]
    pub fn strict(mut self) -> Options {
        self.criteria.strict = true;
        self
    }

    /// Leaves out differences at the addresses that match a glob, as `--ignore` does.
    #[must_use]
    pub fn ignore(mut self, glob: &str) -> Options {
        self.criteria.ignore.push(glob.to_owned());
        self
    }

    /// Like [`Log::open`], but applies the masks and secret patterns of these options.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Log, Error> {
        KeptLog::open(LogSource::new(path.as_ref()), &self.user_rules)
            .map(|kept| Log(Arc::new(kept)))
            .map_err(Error)
    }

    /// Like [`Log::read`], but applies the masks and secret patterns of these options.
    pub fn read(&self, name: &str, mut source: impl Read) -> Result<Log, Error> {
        KeptLog::read(name, &mut source, &self.user_rules)
            .map(|kept| Log(Arc::new(kept)))
            .map_err(Error)
    }

    /// Like [`compare`], but applies the filters and the strictness of these options.
    pub fn compare(&self, good: &Log, bad: &Log) -> Result<Report, Error> {
        let runs = Pair {
            good: good.0.redacted_with(&bad.0.secrets()).map_err(Error)?,
            bad: bad.0.redacted_with(&good.0.secrets()).map_err(Error)?,
        };
        let other_good_runs = [];
        let comparison = crate::analyze::compare::compare(
            runs.as_ref().map(Arc::as_ref),
            &other_good_runs,
            &self.criteria,
        )
        .map_err(|error| Error(error.into()))?;
        Ok(Report { comparison, runs })
    }
}

impl Report {
    /// Whether the runs behaved the same.
    pub fn verdict(&self) -> Verdict {
        self.comparison.verdict
    }

    /// The address at which the runs diverge. `None` if they do not diverge, or if the difference
    /// belongs to no vertex of Terraform's graph.
    pub fn vertex(&self) -> Option<&str> {
        Some(self.comparison.divergence()?.vertex()?.text())
    }

    /// The report as the `tflogdiff` program prints it, without colour. [`Format::Json`] holds
    /// every detail.
    pub fn render(&self, format: Format) -> String {
        let report = crate::commands::present::comparison(
            &self.comparison,
            self.runs.as_ref().map(Arc::as_ref),
            format,
            report::DEFAULT_WIDTH,
        );
        // This method cannot return an error, so the error's message stands in for the report. An
        // empty string could be mistaken for a report with no differences.
        report.map_or_else(|error| error.to_string(), report::plain)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Format::Text))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.comparison.fmt(f)
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log")
            .field("name", &self.0.run.name)
            .field("outcome", &self.outcome())
            .finish_non_exhaustive()
    }
}
