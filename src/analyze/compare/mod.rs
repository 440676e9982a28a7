//! Compares two parsed runs, and gives a `Comparison`: a verdict, findings and what was not
//! compared.
//!
//! `compare` pairs the commands (`align`), finds the differences in each pair (`failures`,
//! `changes`, `calls`, `lines`), works out what caused what (`reasons`), and picks the cause
//! (`roles`). This module sees only the model: it parses no log text, and leaves the wording of
//! findings to `report`.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A fact
//! is one thing that a log shows, such as a planned action or an attribute's value. A snapshot is a
//! file in which tflogdiff has saved a run's facts. A finding is one difference. It counts if it
//! affects the verdict, and is otherwise a note.

mod adjustments;
mod align;
mod body_fields;
mod calls;
mod caveats;
mod changes;
mod comparability;
mod coverage;
mod criteria;
mod danger;
mod edges;
pub(crate) mod edits;
mod effects;
mod excerpt;
mod excuses;
mod facts;
mod failures;
mod gate;
mod hints;
pub(crate) mod ignored_attributes;
mod lines;
mod list_positions;
mod list_sensitivity;
mod lists;
mod masked_values;
mod net_edit;
mod new_operations;
mod noise;
mod old_snapshots;
mod open_values;
mod operation_masks;
mod placed_values;
mod plans;
mod provider_wide;
mod reasons;
mod renames;
mod roles;
mod root_causes;
mod same_action;
mod shared_failures;
mod state_edits;
mod successors;
mod summary;
mod surplus;
mod test_suites;
#[cfg(test)]
mod tests;
mod time;
mod unreached;
mod unsure;
mod values;
mod verdict;
mod vertex_calls;
mod walks;

use std::borrow::Cow;

use self::align::Alignment;
pub(crate) use self::coverage::lost_coverage;
pub(crate) use self::criteria::{Criteria, has_match, names_unit};
use self::effects::Effects;
pub(crate) use self::excerpt::diff as diff_steps;
pub(crate) use self::gate::of_new_run;
pub(crate) use self::noise::{keep_varying, learn_noise};
pub(crate) use self::reasons::planned_changes;
pub(crate) use self::summary::{causes, failure_findings, pair_in_one_run, summarize};
pub(crate) use self::test_suites::stable_words;
pub(crate) use self::time::explain_slowdown;
use crate::model::parallel::join;
use crate::model::redact::Safe;
use crate::model::{
    ACCEPTANCE_TEST, Change, Command, Comparison, Finding, Outcome, Pair, Role, Run, Verdict,
    format_1,
};

/// How many causes get an excerpt, a few quoted log lines. More would push the later causes off the
/// screen.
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

/// Refuses a run that has no command, or a snapshot that lacks what the options ask to compare.
fn check_comparable(run: &Run, criteria: &Criteria) -> Result<(), Incomparable> {
    if run.commands.is_empty() {
        Err(Incomparable::NoCommand(run.name.clone()))
    } else if run.is_snapshot && criteria.strict {
        Err(Incomparable::NoLines(run.name.clone()))
    } else if run.is_snapshot && criteria.max_slowdown.is_some() {
        Err(Incomparable::NoTimes(run.name.clone()))
    } else {
        Ok(())
    }
}

/// Compares the bad run with the good one. `also_good` are further good runs: whatever varies among
/// the good runs is treated as noise.
pub(crate) fn compare(
    runs: Pair<&Run>,
    also_good: &[&Run],
    criteria: &Criteria,
) -> Result<Comparison, Incomparable> {
    for run in runs.both().iter().chain(also_good) {
        check_comparable(run, criteria)?;
    }
    let narrowed = runs.map(|run| criteria.narrowed(run, &runs.both()));
    let mut good = narrowed.good.as_ref().unwrap_or(runs.good);
    let mut bad = narrowed.bad.as_ref().unwrap_or(runs.bad);
    let suites = test_suites::between(Pair { good, bad });
    if let Some((_, examined)) = &suites {
        good = &examined.good;
        bad = &examined.bad;
    }
    let without_noise;
    if !also_good.is_empty() {
        without_noise = learn_noise(good, also_good)?;
        good = &without_noise;
    }
    let mut runs = with_same_detail(Pair { good, bad });
    let mut hidden_attributes = 0;
    let whole = runs.as_ref().map(|run| run.as_ref());
    if let Some((kept, differing)) = ignored_attributes::leave_out(whole, &criteria.ignore) {
        runs = kept.map(Cow::Owned);
        hidden_attributes = differing;
    }
    let mut found = compare_prepared(runs.as_ref().map(|run| run.as_ref()), also_good, criteria)?;
    found.hidden += hidden_attributes;
    drop(runs);
    found.tests = suites.map(|(groups, _)| groups).unwrap_or_default();
    Ok(found)
}

/// Compares two runs that `--only` has narrowed, and that `with_same_detail` has made comparable.
fn compare_prepared(
    runs: Pair<&Run>,
    also_good: &[&Run],
    criteria: &Criteria,
) -> Result<Comparison, Incomparable> {
    let alignment = align::align(runs);
    let pairs = &alignment.pairs;
    let Some(&last) = pairs.last() else {
        return Err(Incomparable::NoCommand(runs.bad.name.clone()));
    };
    // Tests run in any order, so the last one says nothing of how the run ended.
    let is_failed_test =
        |it: &&Pair<&Command>| it.bad.name.as_str() == ACCEPTANCE_TEST && !it.bad.has_succeeded();
    let last = pairs.iter().find(is_failed_test).copied().unwrap_or(last);
    let diverging = verdict::deciding_pair(pairs);

    let mut effects = Effects::default();
    let mut not_compared = Vec::new();
    let beside_findings = || {
        effects = effects::between(&alignment, runs, criteria);
        not_compared = coverage::not_compared(&alignment, criteria);
    };
    let size = pairs.iter().map(|pair| pair.bad.facts.size()).sum();
    let mut findings = join(size, beside_findings, || {
        findings_of_pairs(pairs, also_good, criteria)
    });
    if let Some(index) = diverging {
        verdict::demote_fixed(&mut findings, pairs, index);
    }
    // Commands such as `state rm` are compared only if no outcome differs. Their findings belong to
    // no pair of commands. To say so, they get the index `pairs.len()`.
    if diverging.is_none() {
        findings.extend(state_edits::findings(runs, pairs.len()));
    }
    let outcomes_differ = diverging.is_some();
    findings.extend(alignment.missing_units(outcomes_differ));
    let hidden = hide_ignored(&mut findings, &alignment, criteria);
    // This doubt matters only if the runs would otherwise be the same.
    if !outcomes_differ && !findings.iter().any(Finding::counts) {
        let mut unapplied = alignment.unapplied_plans();
        hide_ignored(&mut unapplied, &alignment, criteria);
        findings.extend(unapplied);
        findings.sort_by_key(|finding| finding.pair);
    }
    provider_wide::attribute_to_providers(&mut findings, pairs);
    let mut findings = roles::assign(findings, pairs, diverging);
    root_causes::attach(&mut findings, pairs, runs);
    if !findings.iter().any(Finding::counts) {
        let mut notes = root_causes::recurring_notes(pairs, runs);
        hide_ignored(&mut notes, &alignment, criteria);
        findings.extend(notes);
    }

    // The pair whose outcomes decide the verdict: one in which they differ, or else the last.
    let deciding = diverging.map_or(last, |index| pairs[index]);
    let verdict = verdict::decide(deciding, &findings);
    // Finding no difference means nothing if nothing could be compared. A difference that
    // `--ignore` or `--only` left out (`hidden` counts those) proves that something could be
    // compared.
    if verdict == Verdict::Same && hidden == 0 && !coverage::have_common_ground(&alignment) {
        return Err(Incomparable::NoCommonGround(
            runs.good.name.clone(),
            runs.bad.name.clone(),
        ));
    }

    let causes = findings.iter_mut().filter(|it| it.role == Role::Cause);
    for cause in causes.take(MAX_EXCERPTS) {
        let pair = pairs.get(cause.pair).copied().unwrap_or(last);
        excerpt::attach(cause, pair);
        // A cause with no line of its own points at the end of the bad command, or at line 1 of a
        // snapshot.
        if cause.lines == Pair::default() {
            cause.lines.bad = Some(pair.bad.capture.lines.map_or(1, |(_, last)| last));
        }
    }

    // The report shows the pair of commands that the cause is in.
    let cause_pair = match verdict {
        Verdict::Same => None,
        _ => findings.first().map(|cause| cause.pair),
    };
    let shown = *cause_pair.and_then(|at| pairs.get(at)).unwrap_or(&deciding);
    let shown_findings = findings.iter().filter(|it| Some(it.pair) == cause_pair);
    let numbers = |pair: Pair<&Command>| pair.map(|command| command.number);
    effects.add_slowdowns(&findings);
    Ok(Comparison {
        gate: gate::between(&alignment, runs, &effects, criteria),
        effects: effects.new.into_iter().collect(),
        new_operations: pairs
            .iter()
            .copied()
            .flat_map(new_operations::between)
            .collect(),
        tests: Vec::new(),
        verdict,
        pairs: pairs.iter().copied().map(numbers).collect(),
        deciding: numbers(deciding),
        shown: numbers(shown),
        walks: walks::results(shown, shown_findings),
        compared: coverage::compared(&alignment),
        not_compared,
        caveats: caveats::find(runs, shown),
        findings,
        hidden,
    })
}

/// The findings of every pair of commands, in the order of the pairs.
fn findings_of_pairs(
    pairs: &[Pair<&Command>],
    also_good: &[&Run],
    criteria: &Criteria,
) -> Vec<Finding> {
    let from_facts: Vec<_> = pairs
        .iter()
        .map(|pair| findings_from_facts(*pair, criteria))
        .collect();
    // Once facts differ, differing log lines would mostly repeat them.
    let compares_lines = criteria.strict || !from_facts.iter().flatten().any(Finding::counts);
    let mut findings = Vec::new();
    for (index, (&pair, mut of_pair)) in pairs.iter().zip(from_facts).enumerate() {
        // Still compare the lines of a command without a graph walk, such as `init`, unless its own
        // facts differ: what it installed can explain all the later differences.
        let has_no_walk = pair.bad.walks.is_empty();
        if compares_lines || (has_no_walk && !of_pair.iter().any(Finding::counts)) {
            let peers: Vec<_> = also_good
                .iter()
                .filter_map(|run| align::counterpart(pair.good, run))
                .collect();
            let from_lines = lines::findings(pair, &peers, criteria.strict);
            of_pair.extend(as_notes_unless_strict(from_lines, criteria));
        }
        for finding in &mut of_pair {
            finding.pair = index;
        }
        append(&mut findings, of_pair);
    }
    drop_repeats(&mut findings, pairs);
    changes::place_warnings(&mut findings, pairs);
    findings
}

/// Removes the findings that `--ignore` and `--only` leave out. Returns how many of them would have
/// affected the verdict.
fn hide_ignored(
    findings: &mut Vec<Finding>,
    alignment: &Alignment<'_>,
    criteria: &Criteria,
) -> usize {
    let mut hidden = 0;
    findings.retain(|finding| {
        // An ignored resource can still fail the run, so a failure that is a cause is never hidden.
        if finding.role == Role::Cause && finding.is_failure() {
            return true;
        }
        let is_hidden = if let Change::Unit { name, .. } = &finding.change {
            criteria.hides(None, Some(name))
        } else {
            let pair = alignment.pairs.get(finding.pair);
            criteria.hides(finding.vertex(), pair.and_then(|it| it.bad.unit.as_deref()))
        };
        if is_hidden && finding.counts() {
            hidden += 1;
        }
        !is_hidden
    });
    hidden
}

/// Makes the runs comparable where one holds less detail, as an old snapshot does. What the less
/// detailed run could not store is removed from the other run. What it has masked as noise is
/// masked in the other run too.
fn with_same_detail(runs: Pair<&Run>) -> Pair<Cow<'_, Run>> {
    let runs = old_snapshots::reconciled(runs);
    // Format 1 is the oldest version of the snapshot format.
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

fn findings_from_facts(pair: Pair<&Command>, criteria: &Criteria) -> Vec<Finding> {
    let mut findings = failures::findings(pair);
    append(&mut findings, changes::findings(pair));
    append(&mut findings, calls::findings(pair));
    // When the outcomes differ, notes about how a plan is printed are not worth reporting.
    if pair.good.outcome() != pair.bad.outcome() {
        findings.retain(|finding| finding.counts() || finding.is_failure());
    }
    findings.extend(time::slowdown(pair, criteria.max_slowdown));
    // Without `--strict`, differences in values that were masked as noise are worth a note only if
    // nothing else differs.
    if criteria.strict || !findings.iter().any(Finding::counts) {
        findings.extend(as_notes_unless_strict(
            masked_values::findings(pair),
            criteria,
        ));
    }
    findings
}

/// Like `Vec::extend`, but without a copy in the usual case that `findings` is empty. `more` can be
/// most of the memory in use.
fn append(findings: &mut Vec<Finding>, more: Vec<Finding>) {
    if findings.is_empty() {
        *findings = more;
    } else {
        findings.extend(more);
    }
}

fn as_notes_unless_strict(
    findings: Vec<Finding>,
    criteria: &Criteria,
) -> impl Iterator<Item = Finding> {
    let role = if criteria.strict {
        Role::Change
    } else {
        Role::Note
    };
    findings.into_iter().map(move |it| it.with_role(role))
}

/// Drops findings that an earlier pair of commands in the same Terragrunt unit already has. A
/// difference in a plan would otherwise be reported again for its apply.
fn drop_repeats(findings: &mut Vec<Finding>, pairs: &[Pair<&Command>]) {
    if pairs.len() == 1 {
        return;
    }
    let mut first_pair = foldhash::HashMap::default();
    findings.retain(|finding| {
        let command = pairs[finding.pair].bad;
        // If two commands fail in the same way, both failures are reported. A failure is a repeat
        // only if one command is in two pairs.
        let failed_command = finding.is_failure().then_some(command.number);
        let vertex = finding.vertex().cloned();
        let key = (
            &command.unit,
            failed_command,
            vertex,
            finding.change.clone(),
        );
        *first_pair.entry(key).or_insert(finding.pair) == finding.pair
    });
}
