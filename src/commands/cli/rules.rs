//! The `rules` subcommand. It lists each rule, with its reason. A rule skips a record (one entry of
//! the log), masks noise (replaces text that varies between runs, such as a time), or redacts a
//! secret. Given a log, it also counts how often each rule applies, which shows what a comparison
//! leaves out.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::{ConfigFlag, Exit, SecretsFlag, output};
use crate::commands::load::{read_all, sources};
use crate::model::text::{Tally, printable};
use crate::model::{Run, matches_glob, redact};
use crate::parse::mask::GENERAL;
use crate::parse::providers;
use crate::parse::terraform::IGNORED_RECORDS;
use crate::report::vertex_logs;

/// List the rules that take out noise and secrets, and how often each applies to a log
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff rules
  tflogdiff rules good.log")]
pub(super) struct Rules {
    /// Count how often each rule applies to this log
    log: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFlag,
}

impl Rules {
    pub(super) fn run(self) -> Result<Exit> {
        let mut settings = self.config.load(&SecretsFlag::default())?;
        // Turn on the counting of rules. The settings were just loaded, so the `Arc` is not shared
        // yet.
        if let Some(user_rules) = Arc::get_mut(&mut settings.user_rules) {
            user_rules.tally = Arc::new(Tally::counting());
        }
        let run = read_all(&sources(&self.log), &settings.user_rules)?.pop();
        // Records are skipped while the log is read, so the counts from reading are right for those
        // rules. But a line is masked only when it is needed. To count the other rules, render the
        // whole log as `tflogdiff normalize` does. `take` returns the counts and resets them.
        let while_reading = settings.user_rules.tally.take();
        let normalized = run.as_ref().map(vertex_logs::normalized);
        let while_normalizing = settings.user_rules.tally.take();
        let skipped = |rule: &str| while_reading.get(rule).copied().unwrap_or(0);
        let applied = |rule: &str| while_normalizing.get(rule).copied().unwrap_or(0);
        let mut page = RulePage {
            text: String::new(),
            heading: None,
            shows_counts: run.is_some(),
        };

        page.section("Records that are left out");
        for rule in IGNORED_RECORDS {
            page.row(rule.name, rule.reason, skipped(rule.name));
        }

        page.section("Text that is masked");
        // A generated id is one that a resource or its API made up. The tally does not count these
        // ids. Each is masked as `id of` followed by the name of its source, so count `id of` in
        // the normalized log.
        let generated_ids = normalized.map_or(0, |text| text.matches("id of ").count());
        page.row(
            "generated-id",
            "an id that a resource or its API made is replaced by a name for its origin",
            generated_ids as u64,
        );
        let of_providers = providers::ALL.iter().filter_map(|provider| provider.rules);
        for rule in of_providers.chain([&GENERAL]).flat_map(|set| set.rules) {
            page.row(rule.name, rule.reason, applied(rule.name));
        }

        page.section("Secrets that are redacted");
        for (name, reason) in redact::rules() {
            page.row(name, reason, applied(name));
        }

        if let Some(path) = &settings.config.path {
            page.section(&format!("From {}", path.display()));
        }
        for mask in &settings.user_rules.masks {
            page.row(&mask.name, &mask.reason, applied(&mask.name));
        }
        for pattern in &settings.user_rules.secrets.patterns {
            page.row("secret", pattern.as_str(), applied(pattern.as_str()));
        }
        for glob in &settings.criteria.ignore {
            page.row("ignore", glob, count_matches(glob, run.as_ref()));
        }
        for glob in &settings.criteria.only {
            page.row("only", glob, count_matches(glob, run.as_ref()));
        }
        output::print(&printable(page.text.trim_start()))?;
        // `Exit::Same` is exit code 0, which here means only success.
        Ok(Exit::Same)
    }
}

struct RulePage {
    text: String,
    /// The heading of a section that has no row yet. An empty section is left out.
    heading: Option<String>,
    shows_counts: bool,
}

impl RulePage {
    fn section(&mut self, heading: &str) {
        self.heading = Some(heading.to_owned());
    }

    fn row(&mut self, name: &str, reason: &str, count: u64) {
        if let Some(heading) = self.heading.take() {
            let _ = writeln!(self.text, "\n{heading}");
        }
        if self.shows_counts {
            let _ = write!(self.text, "  {count:>7}");
        }
        let _ = writeln!(self.text, "  {name:18} {reason}");
    }
}

/// How many of a run's vertices (nodes of Terraform's graph, such as resource instances) a glob
/// matches.
fn count_matches(glob: &str, run: Option<&Run>) -> u64 {
    let commands = run.iter().flat_map(|run| &run.commands);
    let vertices = commands.flat_map(|command| command.evidence.vertices());
    vertices
        .filter(|address| matches_glob(glob, address))
        .count() as u64
}
