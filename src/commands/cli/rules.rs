//! The `rules` command. It lists each rule that skips a record, masks noise or redacts a secret,
//! with its reason. Given a log, it also counts how often each rule applies, which shows what a
//! comparison leaves out.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::{ConfigFlag, Exit, SecretsFlag, output};
use crate::commands::load::{read_all, sources};
use crate::model::redact;
use crate::model::text::Tally;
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
        if let Some(custom) = Arc::get_mut(&mut settings.custom) {
            custom.tally = Arc::new(Tally::counting());
        }
        let run = read_all(&sources(&self.log), &settings.custom)?.pop();
        // Lines are masked lazily, so the counts from reading cover only some of them. Keep those
        // counts for the skipped records, then normalize the whole log to count the other rules.
        let while_reading = settings.custom.tally.take();
        let normalized = run.as_ref().map(vertex_logs::normalized);
        let counts = settings.custom.tally.take();
        let fired = |rule: &str| run.as_ref().map(|_| counts.get(rule).copied().unwrap_or(0));

        let mut page = String::new();
        let mut section = |heading: &str, rows: Vec<(&str, &str, Option<u64>)>| {
            if !rows.is_empty() {
                let _ = writeln!(page, "\n{heading}");
            }
            for (name, reason, count) in rows {
                let count = count
                    .map(|count| format!("{count:>7}  "))
                    .unwrap_or_default();
                let _ = writeln!(page, "  {count}{name:18} {reason}");
            }
        };
        let skipped_records = |rule: &str| {
            run.as_ref()
                .map(|_| while_reading.get(rule).copied().unwrap_or(0))
        };
        section(
            "Records that are left out",
            IGNORED_RECORDS
                .iter()
                .map(|rule| (rule.name, rule.reason, skipped_records(rule.name)))
                .collect(),
        );
        let rules = providers::ALL
            .iter()
            .filter_map(|provider| provider.rules)
            .chain([&GENERAL])
            .flat_map(|set| set.rules);
        let identities = normalized
            .as_ref()
            .map(|text| text.matches("id of ").count() as u64);
        let identity = (
            "generated-id",
            "an id that a resource or its API made is replaced by a name for its origin",
            identities,
        );
        section(
            "Text that is masked",
            [identity]
                .into_iter()
                .chain(rules.map(|rule| (rule.name, rule.reason, fired(rule.name))))
                .collect(),
        );
        section(
            "Secrets that are redacted",
            redact::rules()
                .map(|(name, reason)| (name, reason, fired(name)))
                .collect(),
        );

        let custom = &settings.custom;
        let masks = custom
            .masks
            .iter()
            .map(|mask| (mask.name.as_str(), mask.reason.as_str(), fired(&mask.name)));
        let secrets = custom
            .secrets
            .patterns
            .iter()
            .map(|pattern| ("secret", pattern.as_str(), fired(pattern.as_str())));
        let matching = |glob: &str| {
            let vertices = run
                .as_ref()?
                .commands
                .iter()
                .flat_map(|command| command.evidence.vertices());
            Some(
                vertices
                    .filter(|address| crate::model::matches_glob(glob, address))
                    .count() as u64,
            )
        };
        let globs = [
            ("ignore", &settings.criteria.ignore),
            ("only", &settings.criteria.only),
        ]
        .into_iter();
        let globs = globs.flat_map(|(name, globs)| {
            globs
                .iter()
                .map(move |glob| (name, glob.as_str(), matching(glob)))
        });
        let file = settings
            .config
            .path
            .as_ref()
            .map(|path| path.display().to_string())
            .unwrap_or_default();
        section(
            &format!("From {file}"),
            masks.chain(secrets).chain(globs).collect(),
        );
        output::print(&crate::model::text::printable(page.trim_start())).map(|()| Exit::Same)
    }
}
