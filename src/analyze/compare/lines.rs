//! Compares the log lines from which no fact was read.
//!
//! A fact is one thing that a log shows, such as a planned action or an attribute's value. The
//! remaining lines are compared after masking, which replaces noise such as ids and times. Lines
//! that only one run has give one finding for each vertex (such as a resource instance) and phase
//! (such as plan or apply). These findings affect the verdict only under `--strict`.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::excerpt::could_be_in_both;
use crate::model::parallel::join;
use crate::model::redact::Safe;
use crate::model::{Address, Change, Command, Finding, Level, LoggedLine, Pair, Side, Walk};

/// Without `--strict`, at most this many findings are kept.
const MAX_NOTES: usize = 50;

/// One command with its lines.
struct CommandLines<'a> {
    command: &'a Command,
    lines: Vec<LoggedLine<'a>>,
}

/// A line that the other run does not have.
struct LoneLine<'a> {
    logged: LoggedLine<'a>,
    masked: Safe,
}

impl<'a> CommandLines<'a> {
    fn of(command: &'a Command) -> Self {
        let lines = command.evidence.lines();
        CommandLines { command, lines }
    }
}

/// The user can give several good runs. `peers` holds the counterpart of `pair.good` in each
/// further one.
pub(super) fn findings(pair: Pair<&Command>, peers: &[&Command], strict: bool) -> Vec<Finding> {
    // A snapshot (a run's saved facts) has no lines, and a lossy log has lost lines at random.
    let has_all_lines =
        |command: &Command| command.capture.lines.is_some() && !command.capture.is_lossy;
    if !has_all_lines(pair.good) || !has_all_lines(pair.bad) {
        return Vec::new();
    }
    // `join` runs both closures, in parallel if `size` is large, and returns only the second one's
    // result. So the first closure assigns its result to a variable.
    let size = pair.good.evidence.vertices().len();
    let mut good = CommandLines {
        command: pair.good,
        lines: Vec::new(),
    };
    let bad = join(
        size,
        || good = CommandLines::of(pair.good),
        || CommandLines::of(pair.bad),
    );
    let peers: Vec<_> = peers.iter().map(|peer| CommandLines::of(peer)).collect();
    let all_good: Vec<_> = peers.iter().chain([&good]).collect();
    let mut gone = Vec::new();
    let new = join(
        size,
        || gone = only_in(pair, &good, &[&bad], strict),
        || only_in(pair, &bad, &all_good, strict),
    );
    // A line that the bad run lacks is noise if one of the other good runs lacks it too.
    for peer in &peers {
        let noise: HashSet<_> = only_in(pair, &good, &[peer], strict)
            .into_iter()
            .map(|line| line.logged.line)
            .collect();
        gone.retain(|line| !noise.contains(&line.logged.line));
    }

    let mut by_vertex: IndexMap<_, Pair<Vec<_>>> = IndexMap::new();
    for (side, lines) in [(Side::Bad, new), (Side::Good, gone)] {
        // A plan lacks every line of the other run's apply.
        let other = pair.get(side.other());
        let only_plans =
            other.has_phase(Walk::Plan) && !other.has_phase(Walk::Apply) && other.has_succeeded();
        for line in lines {
            if only_plans && line.logged.walk.phase() == Walk::Apply {
                continue;
            }
            let key = (line.logged.walk.phase(), line.logged.vertex);
            by_vertex.entry(key).or_default().get_mut(side).push(line);
        }
    }
    let mut findings: Vec<_> = by_vertex.into_values().filter_map(finding).collect();
    // Warnings and errors come first, so that `truncate` keeps them.
    findings.sort_by_key(|finding| !is_alarming(finding));
    if !strict {
        findings.truncate(MAX_NOTES);
    }
    findings
}

fn is_alarming(finding: &Finding) -> bool {
    matches!(finding.change, Change::Lines { is_alarming, .. } if is_alarming)
}

/// The finding for one vertex's lines. It quotes the bad run's first warning or error, or else the
/// bad run's first line, or else the good run's.
fn finding(lines: Pair<Vec<LoneLine<'_>>>) -> Option<Finding> {
    let alarming = lines
        .bad
        .iter()
        .find(|line| line.logged.level >= Some(Level::Warn));
    let examples = Pair {
        good: lines.good.first(),
        bad: alarming.or(lines.bad.first()),
    };
    let (side, quoted) = examples.latest()?;
    let change = Change::Lines {
        text: quoted.masked.clone(),
        side,
        is_alarming: alarming.is_some(),
        // The number of lines besides the quoted one.
        others: lines.good.len() + lines.bad.len() - 1,
    };
    Some(Finding::new(
        quoted.logged.vertex.cloned().into(),
        quoted.logged.walk,
        change,
        examples.map(|example| Some(example?.logged.line)),
    ))
}

/// The distinct lines of `log` that none of `others` has.
fn only_in<'a>(
    pair: Pair<&Command>,
    log: &CommandLines<'a>,
    others: &[&CommandLines<'a>],
    strict: bool,
) -> Vec<LoneLine<'a>> {
    // Each version of a provider phrases its routine lines differently. Across versions, only the
    // provider's warnings and errors are compared.
    let is_same_provider = pair.good.versions.providers == pair.bad.versions.providers;
    let is_comparable = |line: &LoggedLine<'_>| {
        let is_routine_provider_line = line.is_from_provider && line.level < Some(Level::Warn);
        could_be_in_both(pair, line.level, line.is_from_provider)
            && (is_same_provider || !is_routine_provider_line)
    };
    // Two lines match only if they have the same owner. Under `--strict`, the owner of a line of
    // terminal output is its vertex. No other line has an owner.
    let owner = |line: &LoggedLine<'a>| -> Option<&'a Address> {
        let is_terminal_output = line.level.is_none();
        if strict && is_terminal_output {
            line.vertex
        } else {
            None
        }
    };
    // Most lines are byte-for-byte equal. Rule those out by digest before masking the rest.
    // Inserting each candidate into the same set also drops the repeats within `log`.
    let mut digests: HashSet<_> = others
        .iter()
        .flat_map(|other| &other.lines)
        .map(|line| (owner(line), line.digest))
        .collect();
    let candidates: Vec<_> = log
        .lines
        .iter()
        .filter(|line| is_comparable(line) && digests.insert((owner(line), line.digest)))
        .collect();

    // Masking is slow. Of the other logs, mask only the lines that start like a candidate, and each
    // text once.
    let openings: HashSet<_> = candidates.iter().map(|line| line.opening_digest).collect();
    let mut known = HashSet::default();
    for other in others {
        let mut seen = HashSet::default();
        for line in &other.lines {
            if openings.contains(&line.opening_digest) && seen.insert((owner(line), line.text)) {
                known.insert((owner(line), other.command.evidence.normalized_line(line)));
            }
        }
    }
    let mut lone = Vec::new();
    for &logged in candidates {
        let masked = log.command.evidence.normalized_line(&logged);
        if known.insert((owner(&logged), masked.clone())) {
            lone.push(LoneLine { logged, masked });
        }
    }
    lone
}
