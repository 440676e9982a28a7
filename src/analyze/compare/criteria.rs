//! The user's options for a comparison: `--strict`, `--max-slowdown`, `--ignore`, `--only` and
//! `--fail-on`.
//!
//! This module also matches the globs of `--ignore` and `--only` against addresses and units.
//!
//! A unit is a Terragrunt unit or a test, where one log holds several. A run is everything in one
//! log file. A vertex is a node of Terraform's graph, such as a resource instance.

use wildmatch::WildMatch;

use crate::model::{Address, EffectKind, Run, matches_glob};

#[derive(Clone, Debug, Default)]
pub(crate) struct Criteria {
    pub strict: bool,
    pub max_slowdown: Option<f64>,
    pub ignore: Vec<String>,
    pub only: Vec<String>,
    pub fail_on: Vec<EffectKind>,
}

impl Criteria {
    /// Whether `--ignore` or `--only` leaves a vertex out. `unit` is the unit that the vertex is
    /// in.
    pub(crate) fn hides(&self, vertex: Option<&Address>, unit: Option<&str>) -> bool {
        let matches = |glob: &String| {
            vertex.is_some_and(|vertex| matches_glob(glob, vertex))
                || unit.is_some_and(|unit| names_unit(glob, unit))
        };
        if self.ignore.iter().any(matches) {
            return true;
        }
        !self.only.is_empty() && !self.only.iter().any(matches)
    }

    pub(super) fn ignores_unit(&self, unit: Option<&str>) -> bool {
        unit.is_some_and(|unit| self.ignore.iter().any(|glob| names_unit(glob, unit)))
    }

    /// A copy of `run` with only the units that `--only` selects.
    ///
    /// `None` means that the run is to be used whole. The run is narrowed only if `--only` is
    /// given, and `run` has one of the selected units. Each glob must also match a unit, and no
    /// address, in `runs` (both sides of the comparison).
    pub(crate) fn narrowed(&self, run: &Run, runs: &[&Run]) -> Option<Run> {
        let matches_only_units = |glob: &String| {
            runs.iter().any(|run| has_unit(run, glob))
                && !runs.iter().any(|run| has_vertex(run, glob))
        };
        if self.only.is_empty() || !self.only.iter().all(matches_only_units) {
            return None;
        }
        let is_wanted = |unit: &str| self.only.iter().any(|glob| names_unit(glob, unit));
        let commands: Vec<_> = run
            .commands
            .iter()
            .filter(|command| command.unit.as_deref().is_some_and(is_wanted))
            .collect();
        (!commands.is_empty()).then(|| run.with_only(commands))
    }
}

/// Whether a glob matches a unit's path or a folder above it: `prod` matches `prod/vpc`.
pub(crate) fn names_unit(glob: &str, unit: &str) -> bool {
    let glob = glob.trim_start_matches("./").trim_end_matches('/');
    [glob.to_owned(), format!("{glob}/*")]
        .iter()
        .any(|glob| WildMatch::new(glob).matches(unit.trim_start_matches("./")))
}

/// Whether a glob names anything in the run.
pub(crate) fn has_match(run: &Run, glob: &str) -> bool {
    has_unit(run, glob) || has_vertex(run, glob)
}

fn has_unit(run: &Run, glob: &str) -> bool {
    run.commands
        .iter()
        .filter_map(|command| command.unit.as_deref())
        .any(|unit| names_unit(glob, unit))
}

/// Whether a glob matches a vertex that the run has a fact, a failure or log lines (`evidence`)
/// about.
fn has_vertex(run: &Run, glob: &str) -> bool {
    run.commands.iter().any(|command| {
        let known = command.facts.table.vertices();
        let failed = command
            .failures
            .iter()
            .flat_map(|failure| failure.scope.vertices());
        known
            .chain(failed)
            .chain(command.evidence.vertices())
            .any(|vertex| matches_glob(glob, vertex))
    })
}
