//! The part of the HTML page that can be browsed, in the form that the templates show it.
//!
//! For each Terraform command in the logs it builds a dependency graph, timelines, and a panel for
//! each vertex of the graph. A panel shows the vertex's findings and log lines. All of it is
//! capped, so that a huge log gives a usable page.

mod graph;
pub(super) mod layout;
mod panels;
mod status;
mod timeline;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use self::layout::Drawing;
use self::panels::{Budgets, Panel};
use self::status::{FindingsByVertex, NodeStatus, StatusMark};
use super::element_id;
use crate::model::{Address, Command, Comparison, FactKind, Pair, Run, Summary};
use crate::report::json::FindingJson;
use crate::report::outline::{AnalysedRuns, Analyses, Chart, RunSource};
use crate::report::sentences;

const MAX_COMMANDS: usize = 12;
/// The limit on panels for the command that the report is about.
const MAX_PANELS: usize = 2500;
/// The limit on panels for each of the other commands.
const MAX_OTHER_PANELS: usize = 200;
/// The `CommandPair::index` of the focus, which is the command that the summary of a single log is
/// about. Every finding of a summary has 0 in its `pair` field. Each other command's index is its
/// position in the log, counted from 1.
const FOCUS_INDEX: usize = 0;

#[derive(Default)]
pub(super) struct View {
    /// The command that the report is about comes first.
    pub commands: Vec<CommandView>,
    /// How many commands did not fit in `MAX_COMMANDS`.
    pub left_out: usize,
}

pub(super) struct CommandView {
    /// The `index` of its [`CommandPair`].
    pair_index: usize,
    /// The command's position in its log, counted from 1. With two logs, this is its position in
    /// the bad log.
    number: usize,
    /// `apply in vpc (@3)`, where 3 is `number`.
    pub title: String,
    pub graph: Drawing,
    pub charts: Vec<Chart>,
    /// Vertices with findings come first.
    pub panels: Vec<Panel>,
    /// How many vertices have no panel.
    pub unlisted: usize,
    panel_ids: HashMap<Address, String>,
}

/// Two commands that were compared. With a single log, both sides are the same command.
#[derive(Clone, Copy)]
struct CommandPair<'a> {
    /// Identifies the pair. A finding about these commands has the same number in its `pair` field.
    index: usize,
    sides: Pair<&'a Command>,
}

/// All that the graph, the timelines and the panels of one command are made from.
struct CommandSource<'a> {
    pair: CommandPair<'a>,
    has_two_runs: bool,
    findings: FindingsByVertex<'a>,
    /// The HTML id of each vertex that has a panel.
    panel_ids: HashMap<Address, String>,
    /// The functions that diff a vertex's log lines, profile a command and find its failures.
    analyses: Analyses,
}

impl View {
    pub(super) fn new(source: RunSource<'_>) -> View {
        // The most relevant commands come first, since they get the most room.
        let mut pairs = match source.runs {
            AnalysedRuns::One(summary, run) => commands_of_summary(summary, run),
            AnalysedRuns::Two(comparison, runs) => commands_of_comparison(comparison, runs),
        };
        pairs.retain(|pair| pair.sides.both().into_iter().any(has_something_to_draw));
        let left_out = pairs.len().saturating_sub(MAX_COMMANDS);
        pairs.truncate(MAX_COMMANDS);

        let mut budgets = Budgets::default();
        let mut commands = Vec::new();
        for pair in pairs {
            let is_first = commands.is_empty();
            commands.push(CommandView::new(source, pair, is_first, &mut budgets));
        }
        // On the page, the commands after the first are in the order of the log.
        if let Some((_, others)) = commands.split_first_mut() {
            others.sort_by_key(|command| command.number);
        }
        View { commands, left_out }
    }

    /// The id of the panel for a finding's vertex. `None` if there is no such panel.
    pub(super) fn panel(&self, finding: &FindingJson) -> Option<&String> {
        let command = self
            .commands
            .iter()
            .find(|it| it.pair_index == finding.pair)?;
        command.panel_ids.get(finding.vertex.as_ref()?)
    }

    pub(super) fn has_panels(&self) -> bool {
        self.commands.iter().any(|it| !it.panels.is_empty())
    }

    /// How many vertices the page's search cannot fully see, because their panel is missing or cut.
    pub(super) fn unsearched(&self) -> usize {
        let missing: usize = self.commands.iter().map(|command| command.unlisted).sum();
        let panels = self.commands.iter().flat_map(|command| &command.panels);
        missing + panels.filter(|panel| panel.is_cut).count()
    }
}

/// The command with the main cause comes first, then the others that differ, then the rest.
fn commands_of_comparison<'a>(found: &Comparison, runs: Pair<&'a Run>) -> Vec<CommandPair<'a>> {
    let mut pairs = Vec::new();
    for (index, numbers) in found.pairs.iter().enumerate() {
        if let Some(good) = runs.good.numbered(numbers.good)
            && let Some(bad) = runs.bad.numbered(numbers.bad)
        {
            let sides = Pair { good, bad };
            pairs.push(CommandPair { index, sides });
        }
    }
    // A finding counts if it affects the verdict.
    let differences = found.findings.iter().filter(|finding| finding.counts());
    let differing: BTreeSet<_> = differences.map(|finding| finding.pair).collect();
    pairs.sort_by_key(|pair| {
        let has_main_cause = pair.sides.bad.number == found.shown.bad;
        (!has_main_cause, !differing.contains(&pair.index))
    });
    pairs
}

/// The command that the summary is about, then the others that failed, then the rest.
fn commands_of_summary<'a>(found: &Summary, run: &'a Run) -> Vec<CommandPair<'a>> {
    let mut pairs = Vec::new();
    for command in &run.commands {
        let is_focus = command.number == found.focus;
        pairs.push(CommandPair {
            index: if is_focus {
                FOCUS_INDEX
            } else {
                command.number
            },
            sides: Pair {
                good: command,
                bad: command,
            },
        });
    }
    pairs.sort_by_key(|pair| (pair.index != FOCUS_INDEX, pair.sides.bad.has_succeeded()));
    pairs
}

fn has_something_to_draw(command: &Command) -> bool {
    !command.walks.is_empty()
        || !command.failures.is_empty()
        || command.facts.instances().next().is_some()
}

impl CommandView {
    fn new(
        source: RunSource<'_>,
        pair: CommandPair<'_>,
        is_first: bool,
        budgets: &mut Budgets,
    ) -> CommandView {
        let command = pair.sides.bad;
        let failures;
        let findings = match source.runs {
            AnalysedRuns::Two(comparison, _) => {
                let findings = comparison.findings.iter();
                FindingsByVertex::new(findings.filter(|finding| finding.pair == pair.index))
            }
            AnalysedRuns::One(summary, _) if command.number == summary.focus => {
                FindingsByVertex::new(&summary.findings)
            }
            // The summary has findings for one command only, so look for the failures of this one.
            AnalysedRuns::One(..) => {
                failures = (source.analyses.failures)(command);
                FindingsByVertex::new(&failures)
            }
        };
        let vertices = vertices(pair.sides, &findings);
        let (limit, id_prefix) = if is_first {
            (MAX_PANELS, "v".to_owned())
        } else {
            (MAX_OTHER_PANELS, format!("v{}", command.number))
        };
        let listed = &vertices[..vertices.len().min(limit)];
        let source = CommandSource {
            pair,
            has_two_runs: matches!(source.runs, AnalysedRuns::Two(..)),
            findings,
            panel_ids: listed
                .iter()
                // `identity` masks any generated key, so the id is the same in both runs.
                .map(|&vertex| (vertex.clone(), element_id(&id_prefix, vertex.identity())))
                .collect(),
            analyses: source.analyses,
        };
        CommandView {
            pair_index: pair.index,
            number: command.number,
            title: format!("{} (@{})", sentences::title(command), command.number),
            graph: graph::draw(&source, &vertices),
            charts: timeline::charts(&source),
            panels: panels::panels(&source, listed, budgets),
            unlisted: vertices.len() - listed.len(),
            panel_ids: source.panel_ids,
        }
    }

    /// The marks of the statuses that the graph shows.
    pub(super) fn legend(&self) -> Vec<StatusMark> {
        let boxes = &self.graph.boxes;
        NodeStatus::BY_SEVERITY
            .into_iter()
            .filter(|status| boxes.iter().any(|placed| placed.node.status == *status))
            .map(NodeStatus::mark)
            .collect()
    }
}

impl CommandSource<'_> {
    /// Labels each run's list and drops the empty ones. For a single log both sides are the same,
    /// so only one is kept.
    fn labelled<T>(&self, lists: Pair<Vec<T>>) -> Vec<(&'static str, Vec<T>)> {
        let mut labelled = if self.has_two_runs {
            vec![("good run", lists.good), ("bad run", lists.bad)]
        } else {
            vec![("", lists.bad)]
        };
        labelled.retain(|(_, list)| !list.is_empty());
        labelled
    }
}

/// The vertices with findings in the order of the report, and then the others by address.
fn vertices<'a>(commands: Pair<&'a Command>, findings: &FindingsByVertex<'a>) -> Vec<&'a Address> {
    // A vertex is worth a panel if one of its facts shows an instance, holds values, or records an
    // action on a deposed object.
    let names_vertex =
        |kind: FactKind| kind.shows_instance() || kind.holds_values() || kind == FactKind::Deposed;
    let others: HashSet<_> = commands
        .both()
        .into_iter()
        .flat_map(|command| command.facts.table.keys())
        .filter(|key| names_vertex(key.fact_kind))
        .filter_map(|key| key.vertex)
        .filter(|vertex| findings.at(vertex).is_empty())
        .collect();
    let mut others = Vec::from_iter(others);
    others.sort_by(|left, right| left.natural_order(right).then_with(|| left.cmp(right)));
    findings.vertices().chain(others).collect()
}
