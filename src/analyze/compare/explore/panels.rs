//! Builds the HTML report's panel for each vertex: its findings, log lines and API calls.
//!
//! All panels draw on shared size budgets. When those run short, a panel keeps its latest lines and
//! calls, and is marked as cut.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::Marks;
use crate::analyze::compare::excerpt;
use crate::model::redact::Safe;
use crate::model::text::{Budget, escaped_length, shorten};
use crate::model::{
    Address, CallView, Command, Extent, Fields, Pair, Row, SomeFields, Step, VertexLogs,
    VertexView, Walk, WalkView,
};

const MAX_FINDINGS: usize = 300;
const MAX_ROWS: usize = 200;
const MAX_CALLS: usize = 200;
const MAX_FIELDS: usize = 1000;
const MAX_TEXT_LEN: usize = 8000;

type ByPhase = BTreeMap<Walk, (Walk, Vec<Step>)>;

/// Roughly the bytes of markup that are left for each use. Together they keep a page under 10 MB.
pub(super) struct Budgets {
    rows: Budget,
    plain_rows: Budget,
    calls: Budget,
}

impl Default for Budgets {
    fn default() -> Self {
        Budgets {
            rows: Budget(1_500_000),
            plain_rows: Budget(2_000_000),
            calls: Budget(1_200_000),
        }
    }
}

pub(super) fn panels(
    pair: Pair<&Command>,
    listed: &[&Address],
    marks: &Marks<'_>,
    budgets: &mut Budgets,
) -> Vec<VertexView> {
    let wanted: HashSet<_> = listed.iter().copied().collect();
    let is_wanted = |vertex: Option<&Address>| vertex.is_some_and(|vertex| wanted.contains(vertex));
    let logs =
        pair.map(|command| by_address(command.evidence.vertex_logs(&is_wanted, Extent::EXCERPT)));
    let panel = |address: &&Address| {
        let (findings, logs) = (
            marks.findings(address),
            logs.as_ref().map(|logs| logs.get(*address)),
        );
        let mut is_cut = findings.len() > MAX_FINDINGS;
        VertexView {
            address: (*address).clone(),
            standing: marks.standing(address),
            findings: findings
                .iter()
                .take(MAX_FINDINGS)
                .copied()
                .cloned()
                .collect(),
            walks: walks(pair, logs, budgets, &mut is_cut),
            calls: pair
                .zip(logs)
                .map(|(command, log)| calls(command, log, &mut budgets.calls, &mut is_cut)),
            is_cut,
        }
    };
    listed.iter().map(panel).collect()
}

fn by_address(logs: VertexLogs) -> HashMap<Address, ByPhase> {
    let mut by_address: HashMap<Address, ByPhase> = HashMap::default();
    for (walk, address, mut steps) in logs
        .into_iter()
        .filter_map(|((walk, address), steps)| Some((walk, address?, steps)))
    {
        let (latest, all) = by_address
            .entry(address)
            .or_default()
            .entry(walk.phase())
            .or_default();
        *latest = walk;
        all.append(&mut steps);
    }
    by_address
}

fn walks(
    pair: Pair<&Command>,
    logs: Pair<Option<&ByPhase>>,
    budgets: &mut Budgets,
    is_cut: &mut bool,
) -> Vec<WalkView> {
    let phases: BTreeMap<_, _> = logs
        .both()
        .into_iter()
        .flatten()
        .flatten()
        .map(|(phase, (walk, _))| (*phase, *walk))
        .collect();
    let mut walks = Vec::new();
    for (phase, walk) in phases {
        let steps = logs.map(|log| {
            log.and_then(|log| log.get(&phase))
                .map_or(&[][..], |(_, steps)| steps)
        });
        let mut earlier = excerpt::diff(pair, steps);
        for row in &mut earlier {
            row.text = shortened(&row.text);
            row.changed
                .retain(|change| row.text.get(change.clone()).is_some());
        }
        let has_cell = |row: &&Row| {
            budgets
                .rows
                .affords(2 * escaped_length(&row.text) + 160 + 13 * row.changed.len())
        };
        let tabled = earlier
            .iter()
            .rev()
            .take(MAX_ROWS)
            .take_while(has_cell)
            .count();
        let rows = earlier.split_off(earlier.len() - tabled);
        let kept = earlier
            .iter()
            .rev()
            .take_while(|row| budgets.plain_rows.affords(escaped_length(&row.text) + 24))
            .count();
        *is_cut |= earlier.drain(..earlier.len() - kept).count() > 0
            || steps
                .both()
                .iter()
                .any(|steps| steps.len() >= Extent::EXCERPT.steps);
        walks.extend((tabled + kept > 0).then_some(WalkView {
            walk,
            earlier,
            rows,
        }));
    }
    walks
}

fn shortened(text: &Safe) -> Safe {
    if text.len() <= MAX_TEXT_LEN {
        text.clone()
    } else {
        text.map(|text| shorten(text, MAX_TEXT_LEN).into_owned())
    }
}

/// The vertex's API calls in order, or the latest ones if not all of them fit.
fn calls(
    command: &Command,
    log: Option<&ByPhase>,
    budget: &mut Budget,
    is_cut: &mut bool,
) -> Vec<CallView> {
    let steps = log.into_iter().flatten().flat_map(|(_, (_, steps))| steps);
    let indexes: BTreeSet<_> = steps.filter_map(|step| step.kind.exchange()).collect();
    let view = |index: &usize| {
        let exchange = command
            .exchanges
            .get(*index)
            .filter(|exchange| budget.affords(escaped_length(&exchange.title) + 250))?
            .clone();
        let request = some_fields(command.evidence.request(*index), budget);
        Some(CallView {
            exchange,
            request,
            response: some_fields(command.evidence.response(*index), budget),
        })
    };
    let mut calls: Vec<_> = indexes
        .iter()
        .rev()
        .take(MAX_CALLS)
        .map_while(view)
        .collect();
    *is_cut |= calls.len() < indexes.len();
    calls.reverse();
    calls
}

fn some_fields(fields: Fields, budget: &mut Budget) -> SomeFields {
    let (all, first) = (
        fields.len(),
        fields
            .into_iter()
            .take(MAX_FIELDS)
            .map(|(path, value)| (path, shortened(&value))),
    );
    let shown: Fields = first
        .take_while(|(path, value)| budget.affords(escaped_length(value) + path.as_str().len() + 4))
        .collect();
    SomeFields {
        left_out: all - shown.len(),
        shown,
    }
}
