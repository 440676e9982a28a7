//! Builds the panel of each vertex: its findings, its steps in each walk, and its HTTP exchanges.
//!
//! All panels draw on shared size budgets. When those run short, a panel keeps its first findings
//! and its latest steps and exchanges, and is marked as cut.
//!
//! A vertex is a node of Terraform's graph, and a walk is one pass over that graph, such as plan or
//! apply. A panel is the part of the HTML page about one vertex. A step is one line of the vertex's
//! own log, and a row is a step that one run or both have. An exchange is a request with its
//! response.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::CommandSource;
use super::status::NodeStatus;
use crate::model::redact::Safe;
use crate::model::text::shorten;
use crate::model::{
    Address, Command, Extent, Fields, Finding, LineNumber, Pair, ResponseStatus, Row, Step, Walk,
};
use crate::report::html::budget::{Budget, escaped_length};
use crate::report::html::{findings, prose};
use crate::report::json::{FindingJson, RowJson};
use crate::report::sentences;

const MAX_FINDINGS: usize = 300;
/// How many findings a panel shows at first. The rest are collapsed.
const MAX_OPEN_FINDINGS: usize = 12;
const MAX_TABLE_ROWS: usize = 200;
const MAX_EXCHANGES: usize = 200;
const MAX_FIELDS: usize = 1000;
const MAX_TEXT_LEN: usize = 8000;
const MAX_TITLE_LEN: usize = 400;

// Roughly the bytes of markup around each item.
const TABLE_ROW_MARKUP: usize = 160;
const CHANGE_MARKUP: usize = "<mark></mark>".len();
const PLAIN_ROW_MARKUP: usize = 24;
const EXCHANGE_MARKUP: usize = 250;
const FIELD_MARKUP: usize = " = \n".len();

pub(crate) struct Panel {
    pub id: String,
    pub address: Address,
    pub status: NodeStatus,
    pub findings: Vec<FindingJson>,
    pub folded_findings: Vec<FindingJson>,
    pub walks: Vec<WalkView>,
    /// Each run's label, such as `good run`, with that run's exchanges.
    pub exchanges: Vec<(&'static str, Vec<ExchangeView>)>,
    /// Whether some of its findings, steps or exchanges were left out to keep the page small.
    pub is_cut: bool,
}

pub(crate) struct WalkView {
    pub walk: Walk,
    /// Whether a step differs, or the vertex failed in this walk. A hang adds no step of its own.
    pub differs: bool,
    /// The steps that come before `rows`. They did not fit in the table, so they are plain text.
    pub earlier_text: String,
    pub earlier_count: usize,
    pub rows: Vec<RowJson>,
}

pub(crate) struct ExchangeView {
    pub title: String,
    pub result: String,
    pub has_failed: bool,
    /// Whether "Differences only" hides it, or with a single log "Failures only".
    pub is_unremarkable: bool,
    pub line: LineNumber,
    pub request: String,
    pub response: String,
}

/// What two runs' exchanges must share to count as equal. Generated values are masked in it.
#[derive(PartialEq)]
struct ExchangeContent<'a> {
    operation: &'a Safe,
    answer: &'a ResponseStatus,
    request: Option<Fields>,
    /// Only kept for a vertex that differs, where a response may be the reason.
    response: Option<Fields>,
}

impl<'a> ExchangeContent<'a> {
    fn of(command: &'a Command, index: usize, status: NodeStatus) -> Option<Self> {
        let exchange = command.exchanges.get(index)?;
        let mut response = None;
        if !status.is_same() {
            response = command.evidence.whole_response(index);
        }
        Some(ExchangeContent {
            operation: &exchange.masked_operation,
            answer: &exchange.answer,
            request: command.evidence.whole_request(index),
            response,
        })
    }
}

/// Roughly how many bytes of the page are left for each kind of content. Together they keep a page
/// under 10 MB.
pub(super) struct Budgets {
    findings: Budget,
    table_rows: Budget,
    plain_rows: Budget,
    exchanges: Budget,
}

impl Default for Budgets {
    fn default() -> Self {
        Budgets {
            findings: Budget(1_200_000),
            table_rows: Budget(1_500_000),
            plain_rows: Budget(2_000_000),
            exchanges: Budget(1_200_000),
        }
    }
}

/// A vertex's steps in one run, by phase. A phase unites the walks that do the same job: a refresh
/// counts as a plan, and a destroy as an apply.
type StepsByPhase = BTreeMap<Walk, PhaseSteps>;

#[derive(Default)]
struct PhaseSteps {
    /// The last walk of the phase. The page shows the phase under this walk's name.
    walk: Walk,
    /// The steps of all the walks of the phase.
    steps: Vec<Step>,
}

/// Builds the parts of one panel, and notes whether anything had to be left out.
struct PanelBuilder<'a> {
    source: &'a CommandSource<'a>,
    budgets: &'a mut Budgets,
    is_cut: bool,
}

pub(super) fn panels(
    source: &CommandSource<'_>,
    listed: &[&Address],
    budgets: &mut Budgets,
) -> Vec<Panel> {
    let commands = source.pair.sides;
    let steps_by_vertex = commands.map(|command| steps_by_vertex(source, command));
    let no_steps = StepsByPhase::new();
    let mut panels = Vec::new();
    for &vertex in listed {
        let steps = steps_by_vertex
            .as_ref()
            .map(|by_vertex| by_vertex.get(vertex).unwrap_or(&no_steps));
        let mut builder = PanelBuilder {
            source,
            budgets,
            is_cut: false,
        };
        let mut findings = builder.findings(source.findings.at(vertex));
        let folded_findings = findings.split_off(findings.len().min(MAX_OPEN_FINDINGS));
        let walks = builder.walks(steps, source.findings.at(vertex));
        let status = source.findings.status(vertex);
        let exchanges = builder.exchanges(steps, status);
        panels.push(Panel {
            id: source.panel_ids.get(vertex).cloned().unwrap_or_default(),
            address: vertex.clone(),
            status,
            findings,
            folded_findings,
            walks,
            exchanges: source.labelled(exchanges),
            is_cut: builder.is_cut,
        });
    }
    panels
}

/// The steps of the vertices that have a panel.
fn steps_by_vertex(
    source: &CommandSource<'_>,
    command: &Command,
) -> HashMap<Address, StepsByPhase> {
    let has_panel =
        |vertex: Option<&Address>| vertex.is_some_and(|it| source.panel_ids.contains_key(it));
    let mut by_vertex: HashMap<Address, StepsByPhase> = HashMap::default();
    for ((walk, vertex), mut steps) in command.evidence.vertex_logs(&has_panel, Extent::EXCERPT) {
        if let Some(vertex) = vertex {
            let phases = by_vertex.entry(vertex).or_default();
            let phase = phases.entry(walk.phase()).or_default();
            phase.walk = walk;
            phase.steps.append(&mut steps);
        }
    }
    by_vertex
}

impl PanelBuilder<'_> {
    fn findings(&mut self, all: &[&Finding]) -> Vec<FindingJson> {
        let mut kept = Vec::new();
        for finding in all.iter().take(MAX_FINDINGS) {
            let finding = FindingJson::new(finding, None);
            let summary = findings::capped(&finding.summary);
            let text = summary + &findings::detail(&finding) + &finding.why.line();
            if !self.budgets.findings.affords(prose::estimated_bytes(&text)) {
                break;
            }
            kept.push(finding);
        }
        self.is_cut |= kept.len() < all.len();
        kept
    }

    fn walks(&mut self, steps: Pair<&StepsByPhase>, findings: &[&Finding]) -> Vec<WalkView> {
        // The phases of either run. If both runs have a phase, the bad run's walk names it.
        let walk_by_phase: BTreeMap<_, _> = (steps.good.iter().chain(steps.bad))
            .map(|(phase, steps)| (*phase, steps.walk))
            .collect();
        let mut walks = Vec::new();
        for (phase, walk) in walk_by_phase {
            let steps = steps.map(|phases| phases.get(&phase).map_or(&[][..], |it| &it.steps));
            if let Some(mut view) = self.walk(walk, steps) {
                let mut failures = findings.iter().filter(|finding| finding.is_failure());
                view.differs |= failures.any(|failure| failure.walk.phase() == phase);
                walks.push(view);
            }
        }
        walks
    }

    /// The latest steps go in a table. Earlier steps become plain text, and any that still do not
    /// fit are left out.
    fn walk(&mut self, walk: Walk, steps: Pair<&[Step]>) -> Option<WalkView> {
        let mut rows = (self.source.analyses.diff_steps)(self.source.pair.sides, steps);
        for row in &mut rows {
            shorten_row(row);
        }
        let latest = rows.iter().rev().take(MAX_TABLE_ROWS);
        let table_count = latest
            .take_while(|row| self.budgets.table_rows.affords(table_row_bytes(row)))
            .count();
        let (earlier, in_table) = rows.split_at(rows.len() - table_count);
        let plain_count = (earlier.iter().rev())
            .take_while(|row| self.budgets.plain_rows.affords(plain_row_bytes(row)))
            .count();
        let (left_out, in_plain) = earlier.split_at(earlier.len() - plain_count);

        // `Extent::EXCERPT` caps the steps that are read, so a list that reaches the cap may be
        // cut.
        let may_have_more_steps = steps.good.len().max(steps.bad.len()) >= Extent::EXCERPT.steps;
        self.is_cut |= !left_out.is_empty() || may_have_more_steps;
        if in_plain.is_empty() && in_table.is_empty() {
            return None;
        }
        Some(WalkView {
            walk,
            differs: in_plain.iter().chain(in_table).any(Row::differs),
            earlier_text: in_plain.iter().map(plain_line).collect(),
            earlier_count: in_plain.len(),
            rows: in_table.iter().map(RowJson::new).collect(),
        })
    }

    /// Each run's exchanges of one vertex.
    fn exchanges(
        &mut self,
        steps: Pair<&StepsByPhase>,
        status: NodeStatus,
    ) -> Pair<Vec<ExchangeView>> {
        let commands = self.source.pair.sides;
        let indexes = steps.map(|phases| {
            let steps = phases.values().flat_map(|phase| &phase.steps);
            BTreeSet::from_iter(steps.filter_map(|step| step.kind.exchange()))
        });
        let sides = commands.zip(indexes.as_ref());
        if !self.source.has_two_runs {
            let is_answered = |index: usize| !commands.bad.exchanges[index].answer.is_failure();
            let views = self.exchange_views(commands.bad, &indexes.bad, is_answered);
            return Pair {
                good: Vec::new(),
                bad: views,
            };
        }
        let contents = sides.map(|(command, indexes)| {
            let latest = indexes.iter().rev().take(MAX_EXCHANGES);
            let content = |&index| Some((index, ExchangeContent::of(command, index, status)?));
            latest.filter_map(content).collect::<HashMap<_, _>>()
        });
        let others = Pair {
            good: &contents.bad,
            bad: &contents.good,
        };
        let sides = sides.zip(contents.as_ref().zip(others));
        sides.map(|((command, indexes), (own, other))| {
            let is_in_both = |index| other.values().any(|it| Some(it) == own.get(&index));
            self.exchange_views(command, indexes, is_in_both)
        })
    }

    /// The exchanges in order, or the latest ones if not all of them fit.
    fn exchange_views(
        &mut self,
        command: &Command,
        indexes: &BTreeSet<usize>,
        is_unremarkable: impl Fn(usize) -> bool,
    ) -> Vec<ExchangeView> {
        let budget = &mut self.budgets.exchanges;
        let mut views = Vec::new();
        for &index in indexes.iter().rev().take(MAX_EXCHANGES) {
            let Some(exchange) = command.exchanges.get(index) else {
                break;
            };
            if !budget.affords(escaped_length(&exchange.title) + EXCHANGE_MARKUP) {
                break;
            }
            views.push(ExchangeView {
                title: shorten(&exchange.title, MAX_TITLE_LEN).into_owned(),
                result: sentences::response_status(&exchange.answer),
                has_failed: exchange.answer.is_failure(),
                is_unremarkable: is_unremarkable(index),
                line: exchange.line,
                request: field_lines(&command.evidence.request(index), budget),
                response: field_lines(&command.evidence.response(index), budget),
            });
        }
        self.is_cut |= views.len() < indexes.len();
        views.reverse();
        views
    }
}

fn shorten_row(row: &mut Row) {
    if row.text.len() > MAX_TEXT_LEN {
        row.text = row
            .text
            .map(|text| shorten(text, MAX_TEXT_LEN).into_owned());
    }
    // Drop the changed ranges that no longer lie in the text.
    row.changed
        .retain(|change| row.text.get(change.clone()).is_some());
}

/// A table shows a row's text twice, once for each run.
fn table_row_bytes(row: &Row) -> usize {
    2 * escaped_length(&row.text) + TABLE_ROW_MARKUP + CHANGE_MARKUP * row.changed.len()
}

fn plain_row_bytes(row: &Row) -> usize {
    escaped_length(&row.text) + PLAIN_ROW_MARKUP
}

fn plain_line(row: &Row) -> String {
    let row = RowJson::new(row);
    let line = row.bad_line.or(row.good_line).unwrap_or(0);
    format!("{} {line:>6}  {}\n", row.sign(), row.text)
}

/// A `path = value` line for as many fields as fit.
fn field_lines(fields: &Fields, budget: &mut Budget) -> String {
    let mut lines = Vec::new();
    for (path, value) in fields.iter().take(MAX_FIELDS) {
        let value = shorten(value, MAX_TEXT_LEN);
        if !budget.affords(escaped_length(&value) + path.as_str().len() + FIELD_MARKUP) {
            break;
        }
        lines.push(format!("{path} = {value}"));
    }
    if lines.len() < fields.len() {
        lines.push(format!("and {} more", fields.len() - lines.len()));
    }
    lines.join("\n")
}
