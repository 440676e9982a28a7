//! Compares two parsed runs, and gives a `Comparison`: a verdict, findings and what was not
//! compared.
//!
//! `compare` pairs the commands (`align`), finds the differences in each pair (`failures`,
//! `changes`, `calls`, `lines`), and separates causes from consequences (`roles`). This module sees
//! only the model: it parses no log text, and leaves the wording of findings to `report`.

mod align;
mod calls;
mod changes;
mod coverage;
mod criteria;
mod doubts;
mod edges;
mod effects;
mod excerpt;
mod facts;
mod failures;
mod gate;
mod hints;
mod levelling;
mod lines;
mod lists;
mod noise;
mod old_lists;
mod old_snapshots;
mod open_values;
mod operation_masks;
mod plans;
mod reasons;
mod roles;
mod same_action;
mod state_edits;
mod summary;
#[cfg(test)]
mod tests;
mod time;
mod unreached;
mod unsure;
mod values;

use std::borrow::Cow;

pub(crate) use self::coverage::lost_coverage;
pub(crate) use self::criteria::{Criteria, has_match, names_unit};
pub(crate) use self::excerpt::diff as diff_steps;
pub(crate) use self::gate::of_new_run;
pub(crate) use self::noise::{keep_varying, learn_noise};
pub(crate) use self::reasons::planned_changes;
pub(crate) use self::summary::{causes, own_pair, summarize, troubles};
pub(crate) use self::time::explain_slowdown;
use crate::model::redact::Safe;
use crate::model::{
    Change, ChangeKind, Command, Comparison, Finding, Outcome, Pair, Role, Run, Verdict, format_1,
};

/// More excerpts than this would push the later causes off the screen.
const MAX_EXCERPTS: usize = 3;

/// Why runs cannot be compared. Each variant holds the names of the files concerned.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Incomparable {
    #[error(
        "{0} is a snapshot, which holds facts and no log lines, so --strict has nothing to compare; pass the log itself"
    )]
    NoLines(String),
    #[error(
        "{0} is a snapshot, which holds no times, so --max-slowdown has nothing to compare; pass the log itself"
    )]
    NoTimes(String),
    #[error("{0} holds no command")]
    NoCommand(String),
    #[error(
        "{0} and {1} have no comparable fact in common; capture the same command in both, with TF_LOG=trace and its output (`tflogdiff record` does that)"
    )]
    NoCommonGround(String, String),
    #[error("the good runs disagree: {command} {} in {} but {} in {}; leave one of them out", .outcomes.good, .names.good, .outcomes.bad, .names.bad)]
    GoodRunsDisagree {
        command: Safe,
        outcomes: Pair<Outcome>,
        names: Pair<String>,
    },
}

fn check(run: &Run, criteria: &Criteria) -> Result<(), Incomparable> {
    match run.is_snapshot {
        _ if run.commands.is_empty() => Err(Incomparable::NoCommand(run.name.clone())),
        true if criteria.strict => Err(Incomparable::NoLines(run.name.clone())),
        true if criteria.max_slowdown.is_some() => Err(Incomparable::NoTimes(run.name.clone())),
        _ => Ok(()),
    }
}

/// Compares the bad run with the good one. `also_good` are further good runs: whatever varies among
/// the good runs is treated as noise.
pub(crate) fn compare(
    runs: Pair<&Run>,
    also_good: &[&Run],
    criteria: &Criteria,
) -> Result<Comparison, Incomparable> {
    runs.both()
        .iter()
        .chain(also_good)
        .try_for_each(|run| check(run, criteria))?;
    let narrowed = runs.map(|run| criteria.narrowed(run, &runs.both()));
    let runs = narrowed
        .as_ref()
        .zip(runs)
        .map(|(narrowed, run)| narrowed.as_ref().unwrap_or(run));
    let good = if also_good.is_empty() {
        Cow::Borrowed(runs.good)
    } else {
        Cow::Owned(learn_noise(runs.good, also_good)?)
    };
    let levelled = levelled(Pair {
        good: &good,
        bad: runs.bad,
    });
    let runs = levelled.as_ref().map(|run| run.as_ref());
    let alignment = align::align(runs);
    let last = *alignment
        .pairs
        .last()
        .ok_or_else(|| Incomparable::NoCommand(runs.bad.name.clone()))?;
    let parting = alignment
        .pairs
        .iter()
        .position(|pair| pair.good.outcome() != pair.bad.outcome());

    let of_facts: Vec<_> = alignment
        .pairs
        .iter()
        .map(|pair| pair_findings(*pair, criteria))
        .collect();
    // Once facts differ, differing log lines would mostly repeat them.
    let compares_lines = criteria.strict || !of_facts.iter().flatten().any(Finding::counts);
    let mut findings = Vec::new();
    for (index, (&pair, mut own)) in alignment.pairs.iter().zip(of_facts).enumerate() {
        // Still compare the lines of a command without a graph walk, such as `init`: what it
        // installed can explain all the later differences.
        if compares_lines || pair.bad.walks.is_empty() && !own.iter().any(Finding::counts) {
            let peers: Vec<_> = also_good
                .iter()
                .filter_map(|run| align::counterpart(pair.good, run))
                .collect();
            own.extend(
                lines::findings(pair, &peers, criteria.strict)
                    .into_iter()
                    .map(|it| it.with_role(doubtful_role(criteria))),
            );
        }
        own.iter_mut().for_each(|finding| finding.pair = index);
        findings = joined(findings, own);
    }
    drop_repeats(&mut findings, &alignment.pairs);
    if parting.is_none() {
        findings.extend(state_edits::findings(runs, alignment.pairs.len()));
    }
    findings.extend(alignment.missing_units(parting.is_some()));
    let before = findings.iter().filter(|finding| finding.counts()).count();
    // An ignored vertex can still fail the run, so a failure that is a cause is never hidden.
    let is_hidden = |finding: &Finding| match &finding.change {
        Change::Unit { name, .. } => criteria.hides(None, Some(name)),
        _ => criteria.hides(
            finding.vertex(),
            alignment
                .pairs
                .get(finding.pair)
                .and_then(|pair| pair.bad.unit.as_deref()),
        ),
    };
    findings.retain(|finding| {
        finding.role == Role::Cause && finding.is_failure() || !is_hidden(finding)
    });
    let hidden = before - findings.iter().filter(|finding| finding.counts()).count();

    let mut findings = roles::assign(findings, &alignment.pairs, parting);
    let deciding = parting.map_or(last, |index| alignment.pairs[index]);
    let verdict = verdict(deciding, &findings);
    if verdict == Verdict::Same && hidden == 0 && !coverage::have_common_ground(&alignment) {
        return Err(Incomparable::NoCommonGround(
            runs.good.name.clone(),
            runs.bad.name.clone(),
        ));
    }
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.role == Role::Cause)
        .take(MAX_EXCERPTS)
    {
        let pair = alignment.pairs.get(finding.pair).copied().unwrap_or(last);
        excerpt::attach(finding, pair);
        if finding.lines == Pair::default() {
            finding.lines.bad = Some(pair.bad.capture.lines.map_or(1, |(_, last)| last));
        }
    }

    let diverging = findings
        .first()
        .filter(|_| verdict != Verdict::Same)
        .map(|divergence| divergence.pair);
    let shown = diverging
        .and_then(|pair| alignment.pairs.get(pair))
        .copied()
        .unwrap_or(deciding);
    let numbers = |pair: Pair<&Command>| pair.map(|command| command.number);
    let effects = effects::between(&alignment, &findings, runs, criteria);
    Ok(Comparison {
        gate: gate::between(&alignment, runs, &effects, criteria),
        effects: effects.new.into_iter().collect(),
        verdict,
        pairs: alignment.pairs.iter().copied().map(numbers).collect(),
        deciding: numbers(deciding),
        shown: numbers(shown),
        walks: coverage::walk_results(
            shown,
            findings
                .iter()
                .filter(|finding| Some(finding.pair) == diverging),
        ),
        compared: coverage::compared(&alignment),
        not_compared: coverage::not_compared(&alignment, criteria),
        caveats: coverage::caveats(runs, shown),
        findings,
        hidden,
    })
}

/// Makes the runs comparable where one holds less detail, as an old snapshot does. Whatever that
/// one could not store, or has masked, is removed or masked in the other too.
fn levelled(runs: Pair<&Run>) -> Pair<Cow<'_, Run>> {
    let runs = old_snapshots::reconciled(runs);
    let has_format_1 = format_1::is_source_of(&runs.good) || format_1::is_source_of(&runs.bad);
    if !has_format_1
        && !operation_masks::may_need_aligning(&runs.good)
        && !operation_masks::may_need_aligning(&runs.bad)
    {
        return runs;
    }
    let mut runs = runs.map(Cow::into_owned);
    if has_format_1 {
        format_1::convert(&mut runs.good);
        format_1::convert(&mut runs.bad);
    }
    operation_masks::align(&mut runs);
    runs.map(Cow::Owned)
}

fn pair_findings(pair: Pair<&Command>, criteria: &Criteria) -> Vec<Finding> {
    let mut findings = failures::findings(pair);
    findings = joined(findings, changes::findings(pair));
    findings = joined(findings, calls::findings(pair));
    // When the outcomes differ, notes about how a plan is printed are not worth reporting.
    if pair.good.outcome() != pair.bad.outcome() {
        findings.retain(|finding| finding.counts() || finding.is_failure());
    }
    findings.extend(time::slowdown(pair, criteria.max_slowdown));
    if criteria.strict || !findings.iter().any(Finding::counts) {
        findings.extend(
            doubts::findings(pair)
                .into_iter()
                .map(|finding| finding.with_role(doubtful_role(criteria))),
        );
    }
    findings
}

/// Concatenates two lists, without a copy if the first is empty. One usually is, and the other can
/// be most of the memory in use.
fn joined(mut first: Vec<Finding>, second: Vec<Finding>) -> Vec<Finding> {
    if first.is_empty() {
        return second;
    }
    first.extend(second);
    first
}

fn doubtful_role(criteria: &Criteria) -> Role {
    if criteria.strict {
        Role::Change
    } else {
        Role::Note
    }
}

/// Drops findings that an earlier pair of commands in the same unit already has. A difference in a
/// plan would otherwise be reported again for its apply.
fn drop_repeats(findings: &mut Vec<Finding>, pairs: &[Pair<&Command>]) {
    let mut first_seen = foldhash::HashMap::default();
    findings.retain(|finding| {
        let key = || {
            (
                &pairs[finding.pair].bad.unit,
                finding.vertex().cloned(),
                finding.change.clone(),
            )
        };
        // Equal failures of two commands are both reported. A failure is a repeat only if one
        // command is in two pairs.
        let key = || {
            (
                key(),
                finding.is_failure().then(|| pairs[finding.pair].bad.number),
            )
        };
        pairs.len() == 1 || *first_seen.entry(key()).or_insert(finding.pair) == finding.pair
    });
}

fn verdict(deciding: Pair<&Command>, findings: &[Finding]) -> Verdict {
    let counted = || findings.iter().filter(|finding| finding.counts());
    match deciding.map(Command::has_succeeded).both() {
        [true, false] => Verdict::Regressed,
        [false, true] => Verdict::Fixed,
        _ if counted().any(|finding| finding.change.kind() == ChangeKind::Slowdown) => {
            Verdict::Regressed
        }
        _ if counted().next().is_some() => Verdict::Changed,
        _ => Verdict::Same,
    }
}
