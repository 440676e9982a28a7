//! The summary of one log as reports show it, built from a `model::Summary`: its outcome, the cause
//! of a failure, the planned changes and where the time went. `show` prints it, and so does `diff`
//! when it has nothing to compare a log with.
//!
//! A command is one invocation of Terraform in the log. A vertex is a node of Terraform's graph,
//! and a walk is one pass over that graph, such as plan or apply.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{FORMAT_VERSION, FindingJson, PathStepJson, RunJson, TestGroupJson, Why};
use crate::model::{self, Address, LineNumber, Millis, Run, Span, Walk, WalkResult};
use crate::report::sentences;

const MAY_BE_CUT: &str = "the log holds no error, but at this level one that is cut short in its \
                          last moments looks the same";

/// What `tflogdiff show` says of one log. Its outcome is that of the last command.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Summary"))]
pub(crate) struct SummaryJson {
    pub format_version: u32,
    #[serde(flatten)]
    pub side: RunJson,
    /// The cause of the latest failure among the commands. The cause's line is in its `bad_line`.
    pub cause: Option<FindingJson>,
    pub findings: Vec<FindingJson>,
    pub walks: Vec<WalkResult>,
    /// How many instances each action was planned for, or applied to where the log holds no plan.
    pub actions: BTreeMap<String, usize>,
    pub changes: Vec<PlannedChangeJson>,
    /// The changes of the other units, where the log holds several.
    pub other_changes: BTreeMap<String, Vec<PlannedChangeJson>>,
    /// The `number` of the command that `cause` and `changes` are about.
    pub focus: usize,
    /// The instances that changed outside Terraform.
    pub drift: Vec<ListedJson>,
    /// The outputs that the plan changes.
    pub outputs: Vec<ListedJson>,
    /// The warnings that Terraform gave. `warnings` are about the log itself.
    pub terraform_warnings: Vec<ListedJson>,
    /// Every acceptance test, if the log is of those.
    pub tests: Vec<TestGroupJson>,
    /// The time of each walk, and of building its graph.
    pub phases: Vec<Timing>,
    pub slowest: Vec<Timing>,
    /// What the command waited for, as `profile` gives it.
    pub critical_path: Vec<PathStepJson>,
    pub longest_silence: Option<Silence>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Timing {
    pub name: String,
    pub walk: Walk,
    pub line: LineNumber,
    pub duration_ms: Millis,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Silence {
    pub duration_ms: Millis,
    /// The line that ends the silence.
    pub line: LineNumber,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "PlannedChange"))]
pub(crate) struct PlannedChangeJson {
    pub vertex: Address,
    pub action: String,
    #[serde(flatten)]
    pub why: Why,
}

/// One item of a list in a summary.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Listed"))]
pub(crate) struct ListedJson {
    pub vertex: Option<Address>,
    pub summary: String,
    pub detail: Vec<String>,
    pub line: Option<LineNumber>,
}

impl PlannedChangeJson {
    fn new(change: &model::PlannedChange) -> PlannedChangeJson {
        PlannedChangeJson {
            vertex: change.vertex.clone(),
            // `plain` drops the order of a replacement.
            action: change.action.plain().to_string(),
            why: Why::new(&change.because),
        }
    }
}

impl ListedJson {
    fn of_edits(edited: &model::EditedVertex) -> ListedJson {
        let sentence = sentences::edited_vertex(edited);
        ListedJson {
            vertex: Some(edited.vertex.clone()),
            summary: sentence.summary,
            detail: sentence.detail,
            line: edited.line,
        }
    }

    fn of_warning(warning: &model::Warning) -> ListedJson {
        let sentence = sentences::warning(warning);
        ListedJson {
            vertex: warning.vertex.clone(),
            summary: sentence.summary,
            detail: sentence.detail,
            line: Some(warning.line),
        }
    }
}

impl SummaryJson {
    pub(crate) fn new(found: &model::Summary, run: &Run) -> SummaryJson {
        // The focus is the command that the findings are about.
        let focus = run.numbered(found.focus);
        let title = match focus {
            Some(focus) if run.commands.len() > 1 || !found.tests.is_empty() => {
                Some(format!("{}, @{}", sentences::title(focus), focus.number))
            }
            _ => None,
        };
        let findings: Vec<_> = found
            .findings
            .iter()
            .map(|finding| FindingJson::new(finding, title.clone()))
            .collect();
        let silence = focus
            .map(|focus| focus.timeline.silence)
            .filter(|(length, _)| *length > 0);
        SummaryJson {
            format_version: FORMAT_VERSION,
            side: RunJson::new(run, found.last),
            cause: findings.first().cloned(),
            findings,
            walks: found.walks.clone(),
            actions: super::by_action_name(&found.actions),
            changes: found.changes.iter().map(PlannedChangeJson::new).collect(),
            other_changes: found
                .other_units
                .iter()
                .map(|(unit, changes)| {
                    (
                        unit.to_string(),
                        changes.iter().map(PlannedChangeJson::new).collect(),
                    )
                })
                .collect(),
            focus: found.focus,
            drift: found.drift.iter().map(ListedJson::of_edits).collect(),
            outputs: found.outputs.iter().map(ListedJson::of_edits).collect(),
            terraform_warnings: found.warnings.iter().map(ListedJson::of_warning).collect(),
            tests: found.tests.iter().map(TestGroupJson::new).collect(),
            phases: found.phases.iter().map(Timing::new).collect(),
            slowest: found.slowest.iter().map(Timing::new).collect(),
            critical_path: found
                .critical_path
                .iter()
                .map(|step| PathStepJson::new(step, found.focus))
                .collect(),
            longest_silence: silence.map(|(duration_ms, line)| Silence { duration_ms, line }),
            warnings: warnings(found, run),
        }
    }
}

fn warnings(found: &model::Summary, run: &Run) -> Vec<String> {
    let damage = run.damage.iter().copied().map(sentences::damage);
    let mut warnings: Vec<_> = damage.map(str::to_owned).collect();
    // Warn if the report is about a command that did real work, and its success is only weakly proven. That means
    // that the log would look the same had the command been killed just before its end.
    if let Some(last) = run.numbered(found.last)
        && last.ending.is_weakly_proven()
        && (!last.walks.is_empty() || last.name.as_str() == "init")
        && found.focus == found.last
    {
        warnings.push(MAY_BE_CUT.to_owned());
    }
    warnings
}

impl Timing {
    fn new(span: &Span) -> Timing {
        let name = sentences::time::activity(&span.activity, span.walk);
        Timing {
            name,
            walk: span.walk,
            line: span.line,
            duration_ms: span.length,
        }
    }
}
