//! `rules`: every rule in force, with its reason.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::reading::{read_all, sources};
use super::{ConfigFlag, Exit, SecretsFlag, output};
use crate::normalize::{RULES, SECRET_RULES};
use crate::render::stories;
use crate::terraform::CHATTER;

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
        let settings = self.config.load(&SecretsFlag::default())?;
        let run = read_all(&sources(&self.log), &settings.custom)?.pop();
        // Lines are normalized only when something asks for them, so the tally starts again with a pass over all of them.
        let normalized = run.as_ref().map(|run| {
            run.fired.reset();
            stories::normalized(run)
        });
        let fired = |rule: usize| run.as_ref().map(|run| run.fired.get(rule));
        let redacted = |rule: usize| fired(RULES.len() + settings.custom.masks.len() + rule);

        let mut page = String::new();
        let mut section = |heading: &str, rows: Vec<(&str, &str, Option<u64>)>| {
            if !rows.is_empty() {
                let _ = writeln!(page, "\n{heading}");
            }
            for (name, reason, count) in rows {
                let count = count.map(|count| format!("{count:>7}  ")).unwrap_or_default();
                let _ = writeln!(page, "  {count}{name:18} {reason}");
            }
        };
        let dismissed = |rule: usize| run.as_ref().map(|run| run.dismissed.0[rule]);
        section(
            "Records that are left out",
            CHATTER.iter().enumerate().map(|(index, rule)| (rule.name, rule.reason, dismissed(index))).collect(),
        );
        let identities = normalized.as_ref().map(|text| text.matches("id of ").count() as u64);
        let identity =
            ("generated-id", "an id that a resource or its API made is replaced by a name for its origin", identities);
        section(
            "Text that is masked",
            [identity]
                .into_iter()
                .chain(RULES.iter().enumerate().map(|(index, rule)| (rule.name, rule.reason, fired(index))))
                .collect(),
        );
        section(
            "Secrets that are redacted",
            SECRET_RULES.iter().enumerate().map(|(index, rule)| (rule.name, rule.reason, redacted(index))).collect(),
        );

        let custom = &settings.custom;
        let masks = custom
            .masks
            .iter()
            .enumerate()
            .map(|(index, mask)| (mask.name.as_str(), mask.reason.as_str(), fired(RULES.len() + index)));
        let secrets = custom
            .secrets
            .iter()
            .enumerate()
            .map(|(index, pattern)| ("secret", pattern.as_str(), redacted(SECRET_RULES.len() + index)));
        let matching = |glob: &str| {
            let vertices = run.as_ref()?.commands.iter().flat_map(|command| command.evidence.trace.leaves());
            Some(vertices.filter(|(_, address, _)| crate::compare::matches_glob(glob, address)).count() as u64)
        };
        let globs = [("ignore", &settings.criteria.ignore), ("only", &settings.criteria.only)].into_iter();
        let globs = globs.flat_map(|(name, globs)| globs.iter().map(move |glob| (name, glob.as_str(), matching(glob))));
        let file = settings.config.path.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
        section(&format!("From {file}"), masks.chain(secrets).chain(globs).collect());
        output::print(&crate::text::printable(page.trim_start())).map(|()| Exit::Same)
    }
}
