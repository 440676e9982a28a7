//! Two runs to a report: alignment, differences, cause and consequence. It knows no Terraform wording and tests no version.

mod align;
mod calls;
mod changes;
mod coverage;
mod excerpt;
pub(crate) mod explore;
mod facts;
mod failures;
mod lines;
mod masked;
mod roles;
mod summary;
mod teach;
mod time;

use std::borrow::Cow;

use anyhow::{Result, bail};

pub(crate) use self::summary::{own_pair, summarize};
pub(crate) use self::teach::{keep_varying, teach};
use crate::address;
use crate::model::{Outcome, Pair, Verdict};
use crate::report::{Comparison, FORMAT_VERSION, Finding, Kind, Role, Side};
use crate::run::{Command, Run};

/// More excerpts than this would push the later causes off the screen.
const MOST_EXCERPTS: usize = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct Criteria {
    pub strict: bool,
    pub max_slowdown: Option<f64>,
    pub ignore: Vec<String>,
    pub only: Vec<String>,
}

impl Criteria {
    fn hides(&self, vertex: Option<&str>) -> bool {
        let matches = |glob: &String| vertex.is_some_and(|vertex| matches_glob(glob, vertex));
        self.ignore.iter().any(matches) || !self.only.is_empty() && !self.only.iter().any(matches)
    }
}

/// A glob also covers the instances of a block and the contents of a module.
pub(crate) fn matches_glob(glob: &str, vertex: &str) -> bool {
    let globs =
        [glob.to_owned(), format!("{glob}.*"), format!("{glob}[*")].map(|glob| wildmatch::WildMatch::new(&glob));
    globs.iter().any(|glob| glob.matches(vertex) || glob.matches(&address::block(vertex)))
}

/// `also_good` are further good runs: what varies among the good ones is noise.
pub(crate) fn compare(runs: Pair<&Run>, also_good: &[&Run], criteria: &Criteria) -> Result<Comparison> {
    if let Some(snapshot) = runs.both().into_iter().chain(also_good.iter().copied()).find(|run| run.is_snapshot) {
        if criteria.strict {
            bail!(
                "{} is a snapshot, which holds facts and no log lines, so --strict has nothing to compare; pass the log itself",
                snapshot.name
            );
        }
        if criteria.max_slowdown.is_some() {
            bail!(
                "{} is a snapshot, which holds no times, so --max-slowdown has nothing to compare; pass the log itself",
                snapshot.name
            );
        }
    }
    let good = if also_good.is_empty() { Cow::Borrowed(runs.good) } else { Cow::Owned(teach(runs.good, also_good)?) };
    let runs = Pair { good: good.as_ref(), bad: runs.bad };
    let alignment = align::align(runs);
    let Some(&last) = alignment.pairs.last() else {
        bail!("{} and {} hold no command to compare", runs.good.name, runs.bad.name)
    };
    let parting = alignment.pairs.iter().position(|pair| pair.good.outcome != pair.bad.outcome);

    let mut findings = Vec::new();
    for (index, &pair) in alignment.pairs.iter().enumerate() {
        let peers: Vec<_> = also_good.iter().filter_map(|run| align::counterpart(pair.good, run)).collect();
        let command = (alignment.pairs.len() > 1)
            .then(|| pair.bad.title())
            .filter(|title| title.contains(' ') || title != "apply" && title != "plan");
        findings.extend(pair_findings(pair, &peers, criteria).into_iter().map(|finding| Finding {
            pair: index,
            command: command.clone(),
            ..finding
        }));
    }
    drop_repeats(&mut findings);
    findings.extend(alignment.missing_units(parting.is_some()));
    let before = findings.iter().filter(|finding| finding.role != Role::Note).count();
    // An ignored vertex can still fail the run, and then the report has to say why.
    findings.retain(|finding| {
        finding.role == Role::Cause && finding.is_failure() || !criteria.hides(finding.vertex.as_deref())
    });
    let hidden = before - findings.iter().filter(|finding| finding.role != Role::Note).count();

    roles::assign(&mut findings, &alignment.pairs, parting);
    let deciding = parting.map_or(last, |index| alignment.pairs[index]);
    let verdict = verdict(deciding.map(|command| command.outcome), &findings);
    if verdict == Verdict::Same
        && hidden == 0
        && !alignment.pairs.iter().any(|pair| coverage::have_common_ground(*pair))
    {
        bail!(
            "{} and {} have no comparable fact in common; capture the same command in both, with TF_LOG=trace and its output (`tflogdiff record` does that)",
            runs.good.name,
            runs.bad.name
        );
    }
    for finding in findings.iter_mut().filter(|finding| finding.role == Role::Cause).take(MOST_EXCERPTS) {
        let pair = alignment.pairs.get(finding.pair).copied().unwrap_or(last);
        excerpt::attach(finding, pair);
        if finding.good_line.is_none() && finding.bad_line.is_none() {
            finding.bad_line = pair.bad.last_line().or(Some(1));
        }
    }

    let divergence = findings.first().filter(|_| verdict != Verdict::Same).cloned();
    let shown = divergence.as_ref().and_then(|finding| alignment.pairs.get(finding.pair)).copied().unwrap_or(deciding);
    let (good, bad) = (Side::new(runs.good, deciding.good), Side::new(runs.bad, deciding.bad));
    let (compared, not_compared) = coverage::describe(&alignment, criteria);
    Ok(Comparison {
        format_version: FORMAT_VERSION,
        verdict,
        version_changes: coverage::version_changes(Pair { good: &good, bad: &bad }),
        walks: coverage::walk_results(shown, divergence.as_ref(), &findings),
        warnings: coverage::warnings(runs, shown),
        good,
        bad,
        divergence,
        findings,
        compared,
        not_compared,
        hidden,
        shown: shown.map(|command| command.number),
    })
}

/// What a log cannot show of the things that a snapshot does.
pub(crate) fn unwitnessed(runs: Pair<&Run>) -> Vec<String> {
    coverage::lost_in_bad(&align::align(runs))
}

fn pair_findings(pair: Pair<&Command>, peers: &[&Command], criteria: &Criteria) -> Vec<Finding> {
    let mut findings = failures::findings(pair);
    findings.extend(changes::findings(pair));
    findings.extend(calls::findings(pair));
    // Beside a failure, how a plan is rendered is not worth a line.
    if pair.good.outcome != pair.bad.outcome {
        findings.retain(|finding| finding.role != Role::Note || finding.is_failure());
    }
    findings.extend(time::slowdown(pair, criteria.max_slowdown));
    // Lines say little once facts differ, and would only repeat them.
    let has_differing_facts = findings.iter().any(|finding| finding.role != Role::Note);
    if criteria.strict || !has_differing_facts {
        findings.extend(masked::findings(pair, criteria.strict));
        findings.extend(lines::findings(pair, peers, criteria.strict));
    }
    findings
}

/// A plan's difference shows again when that plan is applied.
fn drop_repeats(findings: &mut Vec<Finding>) {
    let mut first_seen = foldhash::HashMap::default();
    findings.retain(|finding| {
        let unit = finding.command.as_deref().and_then(|title| title.split_once(' ')).map(|(_, unit)| unit.to_owned());
        let first = *first_seen.entry((unit, finding.vertex.clone(), finding.summary.clone())).or_insert(finding.pair);
        first == finding.pair || finding.is_failure()
    });
}

fn verdict(outcomes: Pair<Outcome>, findings: &[Finding]) -> Verdict {
    let counted = || findings.iter().filter(|finding| finding.role != Role::Note);
    match outcomes.map(|outcome| outcome == Outcome::Succeeded).both() {
        [true, false] => Verdict::Regressed,
        [false, true] => Verdict::Fixed,
        _ if counted().any(|finding| finding.kind == Kind::Slowdown) => Verdict::Regressed,
        _ if counted().next().is_some() => Verdict::Changed,
        _ => Verdict::Same,
    }
}
