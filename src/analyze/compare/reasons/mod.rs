//! Explains why a change happened, such as a taint, drift, an edited attribute or a change
//! upstream.
//!
//! `Reasons` attaches an `Explanation` to the findings of a pair of commands, and `planned_changes`
//! explains every action of a single command. Both use `tracer.rs` to follow a change upstream.

mod origin;
mod sources;
mod tracer;

use std::cell::LazyCell;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use thin_vec::{ThinVec, thin_vec};

use self::tracer::{ChainStep, Tracer};
use crate::model::parallel::join;
use crate::model::redact::Safe;
use crate::model::{
    Action, Address, Change, ChangeKind, Command, DESTROY, Explanation, FactKind, FactRef, Facts,
    Finding, KeyRef, Pair, Path, PlannedChange, Precision, Reason, ReasonKind, Role, Side,
};

/// Explains the findings of one pair of commands.
pub(super) struct Reasons<'a> {
    pair: Pair<&'a Command>,
    /// Built on first use, since findings that are only failures usually need no tracing.
    tracers: Pair<OnceLock<Tracer<'a>>>,
    /// The blocks and variables in which the runs differ.
    differing: HashSet<Address>,
    /// The vertices whose action is not the same in both.
    acting_apart: HashSet<Address>,
}

impl<'a> Reasons<'a> {
    pub(super) fn new(pair: Pair<&'a Command>, findings: &[Finding]) -> Self {
        let counted = || {
            findings
                .iter()
                .filter(|finding| finding.counts() && !finding.is_failure())
        };
        let mut differing: HashSet<_> = counted()
            .filter_map(|finding| Some(finding.vertex()?.block().clone()))
            .collect();
        differing.extend(differing_variables(pair).cloned());
        let acts_apart = |finding: &&Finding| {
            matches!(
                finding.change,
                Change::Action(_) | Change::Presence { .. } | Change::Renamed { .. }
            )
        };
        let acting_apart = counted()
            .filter(acts_apart)
            .filter_map(|finding| finding.vertex().cloned())
            .collect();
        Reasons {
            pair,
            tracers: Pair::default(),
            differing,
            acting_apart,
        }
    }

    fn tracer(&self, side: Side) -> &Tracer<'a> {
        self.tracers
            .as_ref()
            .get(side)
            .get_or_init(|| Tracer::new(&self.pair.get(side).facts, &self.differing))
    }

    /// Whether either log has the dependencies or stated reasons needed to trace a change to
    /// another vertex.
    pub(super) fn can_lead_on(&self) -> bool {
        let leads_on = |command: &Command| {
            [FactKind::DependsOn, FactKind::Reason]
                .iter()
                .any(|fact_kind| command.facts.items.has_kind(*fact_kind))
        };
        self.pair.both().into_iter().any(leads_on)
    }

    /// The immediate reason for a finding: the first step of its explanation.
    pub(super) fn step(&self, finding: &Finding) -> Option<ChainStep> {
        let (side, vertex, focus) = self.subject(finding)?;
        Some(self.tracer(side).step(vertex, focus))
    }

    /// Sets the explanation of each finding. `origins` maps the vertex of a consequence to the
    /// vertex that caused it.
    pub(super) fn attach(&self, findings: &mut [Finding], origins: &HashMap<Address, Address>) {
        let count = findings.len();
        let (first, second) = findings.split_at_mut(count / 2);
        join(
            count,
            || self.attach_each(second, origins),
            || self.attach_each(first, origins),
        );
    }

    fn attach_each(&self, findings: &mut [Finding], origins: &HashMap<Address, Address>) {
        let origin = |vertex: &Address| origins.get(vertex).cloned();
        let flags = LazyCell::new(|| self.differing_flags());
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.counts() && finding.change.kind() != ChangeKind::Skipped)
        {
            let traced = self
                .subject(finding)
                .map(|(side, vertex, focus)| self.tracer(side).explain(vertex, focus, &origin));
            // That an output was `(known after apply)` does not explain why its final value
            // differs.
            let is_beside_the_point = |traced: &Explanation| {
                let is_final = finding
                    .change
                    .values()
                    .is_some_and(|change| change.fact_kind == FactKind::Output);
                is_final
                    && finding.role != Role::Consequence
                    && traced.chain.first().is_some_and(|link| link.are_unknown)
            };
            let mut because = traced
                .filter(|traced| !is_beside_the_point(traced))
                .or_else(|| self.of_late_provider(finding))
                .unwrap_or_default();
            if !flags.is_empty() && self.is_left_out(finding) {
                because = Explanation {
                    reasons: flags.clone(),
                    ..Explanation::default()
                };
            } else if finding.role == Role::Consequence && because.reasons.is_empty() {
                because.reasons.extend(
                    finding
                        .vertex()
                        .and_then(origin)
                        .map(|origin| Reason::new(ReasonKind::Upstream, origin.text())),
                );
            }
            if because.reasons.is_empty() && finding.role != Role::Consequence {
                because.reasons = self.differing_versions(finding.vertex());
            }
            finding.because = because;
        }
    }

    /// What to trace for a finding: the side that acts on its vertex, the vertex, and the attribute
    /// if the finding is about a value and not about the action.
    fn subject<'f>(&self, finding: &'f Finding) -> Option<(Side, &'f Address, Option<&'f Path>)> {
        let vertex = finding
            .vertex()
            .filter(|_| !finding.is_failure() && finding.change.kind() != ChangeKind::Skipped)?;
        let acts = |side: &Side| {
            let facts = &self.pair.get(*side).facts;
            facts.action(vertex).is_some()
                || [FactKind::Drift, FactKind::Reason, FactKind::PlannedOutput]
                    .iter()
                    .any(|fact_kind| facts.has(vertex, *fact_kind))
        };
        let side = [Side::Bad, Side::Good].into_iter().find(acts)?;
        let is_about_action =
            self.acting_apart.contains(vertex) || finding.change.kind() == ChangeKind::Drift;
        let is_tainted = || {
            let mut reasons = self.pair.get(side).facts.reasons(Some(vertex));
            reasons.any(|reason| reason.kind == ReasonKind::Tainted)
        };
        match &finding.change {
            // Both runs replace the instance, in a different order. The reason for replacing it
            // does not explain that.
            Change::Action(change)
                if change
                    .actions
                    .both()
                    .iter()
                    .all(|action| action.is_some_and(Action::replaces)) =>
            {
                None
            }
            _ if is_about_action => Some((side, vertex, None)),
            // A replacement that fails leaves both a tainted object and a deposed one.
            Change::Deposed(_) if is_tainted() => Some((side, vertex, None)),
            Change::Value(change) if change.fact_kind.holds_values() => {
                Some((side, vertex, Some(&change.path)))
            }
            _ => None,
        }
    }

    /// If a provider failed because its configuration waits for an instance, explains the change to
    /// that instance.
    fn of_late_provider(&self, finding: &Finding) -> Option<Explanation> {
        let awaited = finding.change.failure()?.awaited()?;
        let side = if self.pair.bad.has_succeeded() {
            Side::Good
        } else {
            Side::Bad
        };
        let traced = self.tracer(side).explain(&awaited, None, &|_| None);
        Some(Explanation {
            reasons: thin_vec![Reason::new(ReasonKind::Upstream, awaited.text())],
            ..traced
        })
    }

    /// The `-target` and `-exclude` flags that only one run has.
    fn differing_flags(&self) -> ThinVec<Reason> {
        let flags = self.pair.map(|command| {
            command
                .facts
                .reasons(None)
                .filter(|flag| flag.subject.as_str() != DESTROY)
                .collect::<HashSet<_>>()
        });
        let mut differing: ThinVec<_> = flags
            .good
            .symmetric_difference(&flags.bad)
            .map(|flag| (*flag).clone())
            .collect();
        differing.sort();
        differing
    }

    /// Whether a run that was limited by a flag does nothing at the finding's vertex.
    fn is_left_out(&self, finding: &Finding) -> bool {
        let leaves_out = |facts: &Facts| {
            facts.reasons(None).next().is_some()
                && finding
                    .vertex()
                    .is_none_or(|vertex| facts.action(vertex).is_none())
        };
        !finding.is_failure()
            && self
                .pair
                .both()
                .iter()
                .any(|command| leaves_out(&command.facts))
    }

    /// Version changes that may explain a finding: the vertex's provider (any provider, without a
    /// vertex), and then Terraform or OpenTofu itself.
    fn differing_versions(&self, vertex: Option<&Address>) -> ThinVec<Reason> {
        let Pair { good, bad } = self.pair.map(|command| &command.versions);
        let own = vertex.map(|vertex| vertex.provider_name());
        let providers = bad.providers.iter().filter(|(name, version)| {
            good.providers
                .get(*name)
                .is_some_and(|other| other != *version)
        });
        let providers = providers
            .map(|(name, _)| name)
            .filter(|name| own.is_none_or(|own| own == Some(name.as_str())));
        let tool: Option<&Safe> = bad
            .tool
            .as_ref()
            .filter(|_| good.core.is_some() && bad.core.is_some() && !good.has_same_core(bad));
        providers
            .chain(tool)
            .map(|name| Reason::new(ReasonKind::Version, name))
            .collect()
    }
}

fn differing_variables(pair: Pair<&Command>) -> impl Iterator<Item = &Address> {
    let has_arguments = pair
        .both()
        .iter()
        .all(|command| command.versions.core.is_some());
    Side::BOTH
        .into_iter()
        .filter(move |_| has_arguments)
        .flat_map(move |side| {
            let (own, others) = (
                &pair.get(side).facts.items,
                &pair.get(side.other()).facts.items,
            );
            let differs = |(key, fact): &(KeyRef<'_>, FactRef<'_>)| {
                others
                    .get(*key)
                    .is_none_or(|other| !other.content.agrees(fact.content, Precision::Typed))
            };
            own.of_kind(FactKind::Argument)
                .filter(differs)
                .filter_map(|(key, _)| key.vertex)
        })
}

/// Each change that a command plans, with its explanation. If the log holds no plan, the changes
/// that it applies.
pub(crate) fn planned_changes(command: &Command) -> Vec<PlannedChange> {
    let (facts, tracer) = (
        &command.facts,
        Tracer::new(&command.facts, &HashSet::default()),
    );
    let is_moved = |vertex: &Address| {
        facts
            .reasons(Some(vertex))
            .any(|reason| reason.kind == ReasonKind::Moved)
    };
    let mut vertices: Vec<_> = facts
        .instances()
        .filter(|vertex| facts.action(vertex).is_some() || is_moved(vertex))
        .collect();
    vertices.sort_by(|left, right| left.natural_order(right));
    vertices.dedup();
    let change = |vertex: &Address| PlannedChange {
        vertex: vertex.clone(),
        action: facts.action(vertex).unwrap_or(Action::Nothing),
        because: tracer.explain(vertex, None, &|_| None),
    };
    vertices.into_iter().map(change).collect()
}
