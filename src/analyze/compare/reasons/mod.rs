//! Works out what caused each change, such as a taint, drift, an edited attribute or a change
//! upstream.
//!
//! `explain` does that for the findings of a pair of commands, and `planned_changes` for every
//! action of a single command. Both follow a change upstream with `tracer.rs`. A finding that
//! follows from another difference (`across_runs.rs`) is a consequence. The vertex that has that
//! other difference is the finding's source. The finding's explanation is a chain of changes that
//! leads to the source.
//!
//! A finding is one difference between two runs. A vertex is a node of Terraform's graph, such as a
//! resource instance. A block is an address without instance keys: `a_b.c` for the instance
//! `a_b.c[0]`.

mod across_runs;
mod invocation;
mod rules;
mod sources;
mod stated;
mod traced_change;
mod tracer;

use std::cell::LazyCell;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use thin_vec::thin_vec;

use self::across_runs::{FindingIndex, can_spread};
use self::tracer::{ChainStep, KnownSources, Tracer};
use super::caveats::are_unrelated;
use crate::model::parallel::join;
use crate::model::{
    Action, Address, Change, ChangeKind, Command, Explanation, FactKind, Finding, Pair, Path,
    PlannedChange, Reason, ReasonKind, Role, Side,
};

/// How findings relate to each other. Each list has an entry for each finding.
#[derive(Default)]
pub(super) struct Relations {
    /// Whether the finding is a change that has another change upstream. The upstream change need
    /// not explain the finding.
    pub is_downstream: Vec<bool>,
    /// The vertex whose difference the finding follows from.
    pub sources: Vec<Option<Address>>,
}

/// Gives each finding of one pair of commands its explanation, and makes it a consequence if it
/// follows from another.
pub(super) fn explain(findings: &mut [Finding], pair: Pair<&Command>) -> Relations {
    let explainer = Explainer::new(pair, findings);
    let index = FindingIndex::new(pair, findings);
    let mut is_downstream = Vec::with_capacity(findings.len());
    let mut sources = Vec::with_capacity(findings.len());
    // Maps a vertex to its source, if that source is another vertex.
    let mut by_vertex = HashMap::default();
    for finding in findings.iter() {
        let mut source = None;
        if can_spread(finding) {
            source = index.source_of(finding, explainer.first_step(finding));
        }
        if let (Some(vertex), Some(source)) = (finding.vertex(), &source)
            && vertex != source
        {
            by_vertex.insert(vertex.clone(), source.clone());
        }
        is_downstream.push(index.is_downstream(finding));
        sources.push(source);
    }
    // The index borrows the findings, which are changed below.
    drop(index);

    // Explain the two halves in parallel, if there are enough findings.
    let count = findings.len();
    let (first_half, second_half) = findings.split_at_mut(count / 2);
    join(
        count,
        || explainer.attach(second_half, &sources[count / 2..], &by_vertex),
        || explainer.attach(first_half, &sources[..count / 2], &by_vertex),
    );
    Relations {
        is_downstream,
        sources,
    }
}

/// Explains the findings of one pair of commands.
struct Explainer<'a> {
    pair: Pair<&'a Command>,
    /// Built on first use, since findings that are only failures usually need no tracing.
    tracers: Pair<OnceLock<Tracer<'a>>>,
    /// The blocks and variables in which the runs differ.
    differing: HashSet<Address>,
    /// The vertices whose action is not the same in both runs.
    with_other_action: HashSet<Address>,
    /// Whether either log has the dependencies or stated reasons needed to trace a change to
    /// another vertex.
    can_trace: bool,
    /// The module calls whose configuration is known to differ, since only one run has one of their
    /// variables, locals or outputs.
    edited_modules: HashSet<Address>,
    /// Whether the logs are of different configurations. Few comparisons need to know.
    are_unrelated: OnceLock<bool>,
}

/// Where the tracing of a finding starts.
struct TraceStart<'f> {
    /// The run that acts on the vertex.
    side: Side,
    vertex: &'f Address,
    /// The attribute, if the finding is about a value and not about the action.
    focus: Option<&'f Path>,
}

impl<'a> Explainer<'a> {
    fn new(pair: Pair<&'a Command>, findings: &[Finding]) -> Self {
        let mut differing = HashSet::default();
        let mut with_other_action = HashSet::default();
        let mut edited_modules = HashSet::default();
        for finding in findings {
            if is_lone_declaration(finding) {
                edited_modules.extend(finding.vertex().and_then(Address::top_module));
            }
            if let Some(vertex) = finding.vertex()
                && finding.counts()
                && !finding.is_failure()
            {
                differing.insert(vertex.block().clone());
                if matches!(
                    finding.change,
                    Change::Action(_) | Change::Presence { .. } | Change::Renamed { .. }
                ) {
                    with_other_action.insert(vertex.clone());
                }
            }
        }
        differing.extend(invocation::differing_variables(pair).into_iter().cloned());
        let can_trace = pair.both().iter().any(|command| {
            let table = &command.facts.table;
            table.has_kind(FactKind::DependsOn) || table.has_kind(FactKind::Reason)
        });
        Explainer {
            pair,
            tracers: Pair::default(),
            differing,
            with_other_action,
            can_trace,
            edited_modules,
            are_unrelated: OnceLock::new(),
        }
    }

    /// Whether the logs show that the configuration around the finding is not the same in both
    /// runs. A change of version is then no reason to offer.
    fn is_edited(&self, finding: &Finding) -> bool {
        let is_in_edited_module = !self.edited_modules.is_empty()
            && finding
                .vertex()
                .and_then(Address::top_module)
                .is_some_and(|module| self.edited_modules.contains(&module));
        is_lone_declaration(finding)
            || is_in_edited_module
            || *self.are_unrelated.get_or_init(|| are_unrelated(self.pair))
    }

    fn tracer(&self, side: Side) -> &Tracer<'a> {
        self.tracers
            .as_ref()
            .get(side)
            .get_or_init(|| Tracer::new(&self.pair.get(side).facts, &self.differing))
    }

    /// The immediate cause of a finding, as far as one run shows it.
    fn first_step(&self, finding: &Finding) -> Option<ChainStep> {
        if !self.can_trace {
            return None;
        }
        let start = self.trace_start(finding)?;
        Some(self.tracer(start.side).step(start.vertex, start.focus))
    }

    /// Sets the role and the explanation of each finding. `sources` has an entry for each finding.
    /// `by_vertex` maps a vertex to the other vertex that its difference follows from.
    fn attach(
        &self,
        findings: &mut [Finding],
        sources: &[Option<Address>],
        by_vertex: &HashMap<Address, Address>,
    ) {
        let flags = LazyCell::new(|| invocation::differing_flags(self.pair));
        for (finding, source) in findings.iter_mut().zip(sources) {
            // A finding that does not count towards the verdict needs no explanation, and a skipped
            // resource is explained by the failure.
            if !finding.counts() || finding.change.kind() == ChangeKind::Skipped {
                continue;
            }
            // An earlier stage has explained the finding.
            if !finding.because.reasons.is_empty() {
                continue;
            }
            if source.is_some() {
                finding.role = Role::Consequence;
            }
            // A flag such as `-target` that only one run has explains why that run does nothing
            // here.
            if !flags.is_empty() && invocation::is_left_out(self.pair, finding) {
                finding.because.reasons = flags.clone();
                continue;
            }
            let first = match source {
                // An API call can follow from a change to the instance that makes it. The source is
                // then the finding's own vertex, so go on to the source of that change.
                Some(source) if Some(source) == finding.vertex() => by_vertex.get(source),
                _ => source.as_ref(),
            };
            finding.because = self.explanation(finding, KnownSources { first, by_vertex });
        }
    }

    fn explanation(&self, finding: &Finding, sources: KnownSources<'_>) -> Explanation {
        let mut because = self
            .traced(finding, sources)
            .or_else(|| self.of_late_provider(finding))
            .unwrap_or_default();
        // If tracing found no reason, fall back on the source, or else on a change of version.
        if because.reasons.is_empty() {
            if let Some(source) = sources.first {
                because.reasons = thin_vec![Reason::new(ReasonKind::Upstream, source.text())];
            } else if finding.role != Role::Consequence {
                let versions = invocation::differing_versions(self.pair, finding.vertex());
                if !versions.is_empty() && !self.is_edited(finding) {
                    because.reasons = versions;
                }
            }
        }
        because
    }

    fn traced(&self, finding: &Finding, sources: KnownSources<'_>) -> Option<Explanation> {
        let start = self.trace_start(finding)?;
        let tracer = self.tracer(start.side);
        let traced = tracer.explain(start.vertex, start.focus, Some(sources));
        // That an output was `(known after apply)` does not explain why its final value differs.
        let is_final_output = finding
            .change
            .values()
            .is_some_and(|change| change.fact_kind == FactKind::Output);
        let was_unknown = traced.chain.first().is_some_and(|link| link.are_unknown);
        if is_final_output && was_unknown && finding.role != Role::Consequence {
            return None;
        }
        if start.focus.is_some() && sources.first.is_none() && self.is_shared(&traced, &start) {
            return None;
        }
        Some(traced)
    }

    /// Whether the other run has the same reasons for its change at the vertex. They then say why
    /// the vertex changes, and not why one of its values differs.
    fn is_shared(&self, traced: &Explanation, start: &TraceStart<'_>) -> bool {
        let other = start.side.other();
        let leads_to_difference = || {
            let mut upstream = traced.chain.iter().skip(1);
            upstream.any(|link| self.differing.contains(link.vertex.block()))
        };
        if traced.reasons.is_empty()
            || !acts_on(self.pair.get(other), start.vertex)
            || leads_to_difference()
        {
            return false;
        }
        let others = self
            .tracer(other)
            .explain(start.vertex, start.focus, None)
            .reasons;
        traced.reasons.iter().all(|reason| others.contains(reason))
    }

    /// Where to start tracing the finding. `None` if no change in either run can explain it.
    fn trace_start<'f>(&self, finding: &'f Finding) -> Option<TraceStart<'f>> {
        if finding.is_failure() || finding.change.kind() == ChangeKind::Skipped {
            return None;
        }
        // If both runs replace the instance, they differ only in the order of create and destroy.
        // The reason for the replacement does not explain that.
        let replaces = |action: Option<Action>| action.is_some_and(Action::replaces);
        if let Change::Action(change) = &finding.change
            && change.actions.both().into_iter().all(replaces)
        {
            return None;
        }
        let vertex = finding.vertex()?;
        let side = [Side::Bad, Side::Good]
            .into_iter()
            .find(|side| acts_on(self.pair.get(*side), vertex))?;
        let is_about_action =
            self.with_other_action.contains(vertex) || finding.change.kind() == ChangeKind::Drift;
        let focus = if is_about_action {
            None
        } else {
            match &finding.change {
                // A replacement that fails leaves both a tainted object and a deposed one. So trace
                // the action, whose reason is the taint.
                Change::Deposed(_)
                    if has_reason(self.pair.get(side), vertex, ReasonKind::Tainted) =>
                {
                    None
                }
                Change::Value(change) if change.fact_kind.holds_values() => Some(&change.path),
                _ => return None,
            }
        };
        Some(TraceStart {
            side,
            vertex,
            focus,
        })
    }

    /// A provider can fail because its configuration needs a value from an instance that has yet to
    /// be applied. For such a failure, this explains the change to that instance.
    fn of_late_provider(&self, finding: &Finding) -> Option<Explanation> {
        let awaited = finding.change.failure()?.awaited.as_ref()?;
        // Trace in the run that failed.
        let side = if self.pair.bad.has_succeeded() {
            Side::Good
        } else {
            Side::Bad
        };
        Some(Explanation {
            reasons: thin_vec![Reason::new(ReasonKind::Upstream, awaited.text())],
            ..self.tracer(side).explain_action(awaited)
        })
    }
}

/// Whether the finding is about a variable, local, output or module that only one run declares.
fn is_lone_declaration(finding: &Finding) -> bool {
    matches!(finding.change, Change::Presence { .. }) && finding.is_at_declaration()
}

fn acts_on(command: &Command, vertex: &Address) -> bool {
    command.facts.action(vertex).is_some()
        || [FactKind::Drift, FactKind::Reason, FactKind::PlannedOutput]
            .iter()
            .any(|fact_kind| command.facts.has(vertex, *fact_kind))
}

fn has_reason(command: &Command, vertex: &Address, kind: ReasonKind) -> bool {
    let mut reasons = command.facts.reasons(Some(vertex));
    reasons.any(|reason| reason.kind == kind)
}

/// Each change that a command plans, with its explanation. If the log holds no plan, the changes
/// that it applies.
pub(crate) fn planned_changes(command: &Command) -> Vec<PlannedChange> {
    let facts = &command.facts;
    let no_differences = HashSet::default();
    let tracer = Tracer::new(facts, &no_differences);
    let mut vertices: Vec<_> = facts
        .instances()
        .filter(|vertex| {
            facts.action(vertex).is_some() || has_reason(command, vertex, ReasonKind::Moved)
        })
        .collect();
    vertices.sort_by(|left, right| left.natural_order(right));
    vertices.dedup();
    let change = |vertex: &Address| PlannedChange {
        vertex: vertex.clone(),
        action: facts.action(vertex).unwrap_or(Action::Nothing),
        because: tracer.explain_action(vertex),
    };
    vertices.into_iter().map(change).collect()
}
