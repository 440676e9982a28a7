//! The result of `triage`, as `--format json` prints it: the failures grouped by cause, each with
//! the conditions that may explain it. `outline::triage` arranges it for the other formats.
//!
//! `triage` reads many logs of one configuration, and a run is one such log. A vertex is a node of
//! Terraform's graph, such as a resource instance.

use serde::Serialize;

use super::FindingJson;
use crate::model::{Address, SuspectKind, Suspicion};
use crate::report::sentences::hypotheses;

/// What `tflogdiff triage` found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Triage"))]
pub(crate) struct TriageJson {
    pub format_version: u32,
    /// How many runs were read.
    pub runs: usize,
    pub passing: usize,
    /// Largest first. A run with several causes is in several groups.
    pub failures: Vec<FailureGroup>,
    /// The acceptance tests that failed in some run, the most often first.
    pub tests: Vec<FlakyTest>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct FlakyTest {
    pub name: String,
    /// How many runs the test failed in, of those in which it ran to its end.
    pub failing: Share,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct FailureGroup {
    /// The instance that failed most often.
    pub vertex: Option<Address>,
    pub instances: Vec<Address>,
    pub logs: Vec<String>,
    /// The log to read first. `cause` is taken from it.
    pub example: String,
    #[serde(skip)]
    pub can_be_reread: bool,
    pub cause: FindingJson,
    /// The likeliest first. There are none unless chance is ruled out.
    pub explanations: Vec<ExplanationJson>,
    /// What to do about a failure whose own error names its cause, as throttling does.
    pub advice: Option<String>,
    /// How many passing runs have the command that fails.
    pub compared_with: usize,
    /// About how many more runs it would take to tell a cause from chance, if there are too few.
    pub more_runs: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Explanation"))]
pub(crate) struct ExplanationJson {
    pub kind: SuspectKind,
    /// What the condition is about: a vertex, or, if the condition is a version, `terraform`,
    /// `opentofu` or a provider.
    pub other: String,
    pub summary: String,
    pub remedy: String,
    pub failing: Share,
    pub passing: Share,
    /// The probability that any of the conditions tested would fit this well by chance.
    pub p: f64,
}

/// A condition holds in `count` runs, out of the `of` runs whose logs show whether it does.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Share {
    pub count: usize,
    pub of: usize,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Skipped {
    pub file: String,
    pub reason: String,
}

impl ExplanationJson {
    /// Puts into words a condition that may explain why `vertex` fails. The model calls the
    /// condition a suspect.
    pub(crate) fn new(found: &Suspicion, vertex: Option<&Address>) -> ExplanationJson {
        let [failing, passing] =
            [found.failing, found.passing].map(|(count, of)| Share { count, of });
        ExplanationJson {
            kind: found.suspect.kind(),
            other: found.suspect.other().to_string(),
            summary: hypotheses::condition(&found.suspect),
            remedy: hypotheses::remedy(&found.suspect, vertex),
            failing,
            passing,
            // Round to two significant digits, since the last digits depend on the platform's
            // logarithm function.
            p: format!("{:.1e}", found.chance)
                .parse()
                .unwrap_or(found.chance),
        }
    }
}
