//! Compares the log lines from which no fact was read.
//!
//! Lines that only one run has, after masking, give one finding for each vertex and phase. They are
//! notes, and affect the verdict only under `--strict`.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::excerpt::could_be_in_both;
use crate::model::parallel::join;
use crate::model::redact::Safe;
use crate::model::{Address, Change, Command, Finding, Level, LoggedLine, Pair, Side};

const MAX_NOTES: usize = 50;

type VertexLines<'a> = (&'a Command, Vec<LoggedLine<'a>>);

pub(super) fn findings(pair: Pair<&Command>, peers: &[&Command], strict: bool) -> Vec<Finding> {
    if pair
        .both()
        .iter()
        .any(|command| command.capture.lines.is_none() || command.capture.is_lossy)
    {
        return Vec::new();
    }
    let (size, mut good) = (pair.good.evidence.vertices().len(), Vec::new());
    let bad = join(
        size,
        || good = pair.good.evidence.lines(),
        || pair.bad.evidence.lines(),
    );
    let logs = pair.zip(Pair { good, bad });
    let peers: Vec<_> = peers
        .iter()
        .map(|command| (*command, command.evidence.lines()))
        .collect();
    let goods: Vec<_> = peers.iter().chain([&logs.good]).collect();
    let mut gone = Vec::new();
    let new = join(
        size,
        || gone = only_in(pair, &logs.good, &[&logs.bad], strict),
        || only_in(pair, &logs.bad, &goods, strict),
    );
    // A line that the bad run lacks is noise if one of the other good runs lacks it too.
    for peer in &peers {
        let lacking: HashSet<_> = only_in(pair, &logs.good, &[peer], strict)
            .into_iter()
            .map(|(line, _)| line.line)
            .collect();
        gone.retain(|(line, _)| !lacking.contains(&line.line));
    }

    let mut by_vertex: IndexMap<_, Pair<Vec<_>>> = IndexMap::new();
    new.into_iter().for_each(|it| {
        by_vertex
            .entry((it.0.walk.phase(), it.0.vertex))
            .or_default()
            .bad
            .push(it)
    });
    gone.into_iter().for_each(|it| {
        by_vertex
            .entry((it.0.walk.phase(), it.0.vertex))
            .or_default()
            .good
            .push(it)
    });
    let mut findings: Vec<_> = by_vertex.into_values().filter_map(finding).collect();
    findings.sort_by_key(|finding| {
        !matches!(
            finding.change,
            Change::Lines {
                is_alarming: true,
                ..
            }
        )
    });
    findings.truncate(if strict { usize::MAX } else { MAX_NOTES });
    findings
}

fn finding(lines: Pair<Vec<(LoggedLine<'_>, Safe)>>) -> Option<Finding> {
    let alarming = lines
        .bad
        .iter()
        .find(|(line, _)| line.level >= Some(Level::Warn));
    let told = Pair {
        good: lines.good.first(),
        bad: alarming.or(lines.bad.first()),
    };
    let (side, (line, text)): (Side, _) = told.latest()?;
    let others = lines.good.len() + lines.bad.len() - 1;
    let change = Change::Lines {
        text: text.clone(),
        side,
        is_alarming: alarming.is_some(),
        others,
    };
    Some(Finding::new(
        line.vertex.cloned().into(),
        line.walk,
        change,
        told.map(|told| Some(told?.0.line)),
    ))
}

/// The distinct lines of a log that none of `others` has, each with its masked text.
fn only_in<'a>(
    pair: Pair<&Command>,
    (command, lines): &VertexLines<'a>,
    others: &[&VertexLines<'a>],
    strict: bool,
) -> Vec<(LoggedLine<'a>, Safe)> {
    let is_same_provider = pair.good.versions.providers == pair.bad.versions.providers;
    let is_fair = |line: &LoggedLine<'_>| {
        could_be_in_both(pair, line.level, line.is_from_provider)
            && (is_same_provider || !line.is_from_provider || line.level >= Some(Level::Warn))
    };
    // Only under `--strict` does it matter which vertex printed a line of terminal output.
    let place = |line: &LoggedLine<'a>| -> Option<&'a Address> {
        line.vertex.filter(|_| strict && line.level.is_none())
    };
    // Most lines are byte-for-byte equal. Rule those out by digest before masking the rest.
    let mut seen: HashSet<_> = others
        .iter()
        .flat_map(|(_, lines)| lines)
        .map(|line| (place(line), line.digest))
        .collect();
    let candidates: Vec<_> = lines
        .iter()
        .filter(|line| is_fair(line) && seen.insert((place(line), line.digest)))
        .collect();

    let openings: HashSet<_> = candidates.iter().map(|line| line.opening_digest).collect();
    let mut known = HashSet::default();
    for (other, lines) in others {
        let mut seen = HashSet::default();
        let alike = lines.iter().filter(|line| {
            openings.contains(&line.opening_digest) && seen.insert((place(line), line.text))
        });
        known.extend(alike.map(|line| (place(line), other.evidence.normalized_line(line))));
    }
    let normalized = candidates
        .into_iter()
        .map(|line| (*line, command.evidence.normalized_line(line)));
    normalized
        .filter(|(line, text)| known.insert((place(line), text.clone())))
        .collect()
}
