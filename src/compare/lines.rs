//! Lines that carry no known fact. They are notes, and count only under `--strict`.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::excerpt::could_be_in_both;
use crate::model::{Level, Pair};
use crate::normalize::{Strength, anonymous};
use crate::report::{Finding, Kind, Role};
use crate::run::{Command, Said};
use crate::text::{count, shorten};

const MOST_NOTES: usize = 50;

pub(super) fn findings(pair: Pair<&Command>, peers: &[&Command], strict: bool) -> Vec<Finding> {
    if pair.both().iter().any(|command| command.lines.is_none() || command.is_lossy) {
        return Vec::new();
    }
    let goods: Vec<_> = peers.iter().copied().chain([pair.good]).collect();
    let new = only_in(pair, pair.bad, &goods, strict);
    let mut gone = only_in(pair, pair.good, &[pair.bad], strict);
    // A line that some good run lacks is noise.
    for peer in peers {
        let lacking: HashSet<_> =
            only_in(pair, pair.good, &[peer], strict).into_iter().map(|(said, _)| said.line).collect();
        gone.retain(|(said, _)| !lacking.contains(&said.line));
    }

    let mut by_vertex: IndexMap<_, Pair<Vec<_>>> = IndexMap::new();
    new.into_iter().for_each(|line| by_vertex.entry((line.0.walk.phase(), line.0.vertex)).or_default().bad.push(line));
    gone.into_iter()
        .for_each(|line| by_vertex.entry((line.0.walk.phase(), line.0.vertex)).or_default().good.push(line));
    let is_alarming = |(said, _): &(Said<'_>, String)| said.level >= Some(Level::Warn);
    let mut findings: Vec<_> = by_vertex
        .into_values()
        .filter_map(|lines| {
            let alarming = lines.bad.iter().find(|line| is_alarming(line));
            let (said, text) = alarming.or(lines.bad.first()).or(lines.good.first())?;
            let others = lines.good.len() + lines.bad.len() - 1;
            let more = if others > 0 { format!(" (and {})", count(others, "other line")) } else { String::new() };
            let what = if lines.bad.is_empty() {
                "line only in the good log"
            } else if alarming.is_some() {
                "new warning in the log"
            } else {
                "new line"
            };
            let finding = Finding {
                role: if strict { Role::Change } else { Role::Note },
                kind: Kind::Line,
                walk: said.walk,
                vertex: said.vertex.map(str::to_owned),
                summary: format!("{what}: {}{more}", shorten(&text.replace('\n', " ⏎ "), 160)),
                good_line: lines.good.first().map(|(said, _)| said.line),
                bad_line: Some(said.line).filter(|_| !lines.bad.is_empty()),
                ..Finding::default()
            };
            Some((alarming.is_none(), finding))
        })
        .collect();
    findings.sort_by_key(|(is_quiet, _)| *is_quiet);
    findings.into_iter().map(|(_, finding)| finding).take(if strict { usize::MAX } else { MOST_NOTES }).collect()
}

/// The distinct lines of `command` that none of `others` has, without their noise.
fn only_in<'a>(
    pair: Pair<&Command>,
    command: &'a Command,
    others: &[&Command],
    strict: bool,
) -> Vec<(Said<'a>, String)> {
    let is_same_provider = pair.good.providers == pair.bad.providers;
    let is_fair = |said: &Said<'_>| {
        could_be_in_both(pair, said.level, said.is_from_provider)
            && (is_same_provider || !said.is_from_provider || said.level >= Some(Level::Warn))
    };
    // Most lines are the same to the byte, and need no normalizing. Only `--strict` minds which vertex printed one.
    let is_shared = |said: &Said<'_>| {
        !(strict && said.level.is_none()) && others.iter().any(|other| other.evidence.trace.texts.contains(said.text))
    };
    let essence = |command: &Command, said: &Said<'_>| {
        anonymous(&command.evidence.normalizer.normalize(said.text, Strength::Line)).into_owned()
    };
    let place = |said: &Said<'a>| said.vertex.filter(|_| strict && said.level.is_none());

    let mut seen = HashSet::default();
    let candidates: Vec<_> = command
        .evidence
        .trace
        .said()
        .filter(|said| is_fair(said) && !is_shared(said) && seen.insert((place(said), said.text)))
        .collect();
    let starts: HashSet<_> = candidates.iter().map(|said| start(said.text)).collect();
    let mut known: HashSet<(Option<&str>, String)> = HashSet::default();
    for other in others {
        let mut seen = HashSet::default();
        let place = |said: &Said<'_>| strict && said.level.is_none();
        let alike = other.evidence.trace.said().filter(|said| starts.contains(start(said.text)));
        let alike = alike
            .map(|said| (said.vertex.filter(|_| place(&said)), said))
            .filter(|(vertex, said)| seen.insert((*vertex, said.text)));
        known.extend(alike.map(|(vertex, said)| (vertex, essence(other, &said))));
    }
    let lines = candidates.into_iter().map(|said| (said, essence(command, &said)));
    lines.filter(|(said, text)| known.insert((place(said), text.clone()))).collect()
}

/// The plain word that a line starts with, if any. Lines that start with different ones cannot become equal.
fn start(text: &str) -> &str {
    let word = &text[..text.bytes().take_while(u8::is_ascii_alphabetic).count()];
    if text[word.len()..].starts_with([' ', ':']) { word } else { "" }
}
