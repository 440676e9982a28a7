//! Differing facts, put into words. One change shows in several facts, and is told once.

use foldhash::{HashMap, HashSet};

use super::facts::{Difference, differences, holds_values, is_open, without_lone_indexes};
use crate::address;
use crate::model::{Outcome, Pair};
use crate::report::{Finding, Kind, Role};
use crate::run::{Aspect, BEFORE, Command, Fact, Facts, Value};
use crate::text::shorten;

const LONGEST_VALUE: usize = 120;
const MOST_DETAILS: usize = 12;

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    let facts = pair.map(|command| &command.facts);
    let (good, bad) = (without_lone_indexes(facts.good, facts.bad), without_lone_indexes(facts.bad, facts.good));
    let mut differences = differences(facts, Pair { good: &good, bad: &bad });
    // What a run that stopped got to apply is a matter of timing.
    if pair.both().iter().any(|command| command.outcome != Outcome::Succeeded) {
        differences.retain(|difference| !matches!(difference.key.aspect, Aspect::Applied | Aspect::Output));
    }

    let blocks = std::cell::LazyCell::new(|| {
        facts.map(|facts| facts.items.keys().map(|key| address::block(&key.vertex)).collect::<HashSet<_>>())
    });
    let is_in_both = |block: &str| blocks.good.contains(block) && blocks.bad.contains(block);
    let mut findings = Vec::new();
    for of_vertex in differences.chunk_by(|left, right| left.key.vertex == right.key.vertex) {
        let leading = of_vertex.first().filter(|first| first.key.aspect <= Aspect::Applied);
        findings.extend(leading.map(|leading| existence_or_action(leading, facts)));
        let has_planned_output = of_vertex.iter().any(|it| it.key.aspect == Aspect::PlannedOutput && counts(it));
        let changed: HashSet<_> = of_vertex.iter().map(|it| it.key.name.as_str()).collect();
        let is_told = |difference: &&Difference<'_>| match difference.key.aspect {
            Aspect::Exists | Aspect::Planned | Aspect::Applied => true,
            Aspect::DependsOn => !is_in_both(&difference.key.vertex) || !is_in_both(&difference.key.name),
            Aspect::Output if has_planned_output => true,
            aspect => {
                let is_old_value = difference.key.name.strip_suffix(BEFORE).is_some_and(|name| changed.contains(name));
                is_old_value
                    || leading.is_some()
                        && (!holds_values(aspect) || difference.facts.both().iter().any(Option::is_none))
            }
        };
        findings.extend(of_vertex.iter().filter(|it| !is_told(it)).map(describe));
    }
    pair_renames(findings)
}

/// An unknown attribute that only one side prints is a matter of rendering.
fn counts(difference: &Difference<'_>) -> bool {
    let is_rendering = |fact: &Fact| {
        is_open(&fact.value)
            && difference.key.aspect == Aspect::Attribute
            && !matches!(fact.value, Value::Secret(_, Some(_)))
    };
    match difference.facts.both() {
        [Some(only), None] | [None, Some(only)] => !is_rendering(only),
        _ => true,
    }
}

fn located(difference: &Difference<'_>, kind: Kind, summary: String) -> Finding {
    let Pair { good, bad } = difference.facts;
    let shown = bad.or(good);
    Finding {
        role: if counts(difference) { Role::Change } else { Role::Note },
        kind,
        walk: shown.map(|fact| fact.walk).unwrap_or_default(),
        vertex: shown
            .and_then(|fact| fact.about.clone())
            .or_else(|| Some(difference.key.vertex.clone()))
            .filter(|vertex| !vertex.is_empty()),
        summary,
        good_line: good.and_then(|fact| fact.line),
        bad_line: bad.and_then(|fact| fact.line),
        ..Finding::default()
    }
}

fn existence_or_action(difference: &Difference<'_>, facts: Pair<&Facts>) -> Finding {
    let vertex = difference.key.vertex.as_str();
    let action = facts.map(|facts| {
        facts
            .of(vertex, Aspect::Planned)
            .chain(facts.of(vertex, Aspect::Applied))
            .next()
            .map(|(_, fact)| fact.value.text().to_owned())
    });
    let with_action = |text: &str, action: &Option<String>| {
        action.as_ref().map_or_else(|| text.to_owned(), |action| format!("{text} ({action})"))
    };
    let values = difference.facts.map(|fact| {
        fact.map_or("no change", |fact| if fact.value.is_definite() { fact.value.text() } else { "a change" })
    });
    let is_absent = facts.map(|facts| {
        facts.of(vertex, Aspect::Exists).next().is_none() && facts.of(vertex, difference.key.aspect).next().is_none()
    });
    let (kind, summary) = match difference.key.aspect {
        _ if is_absent.good && (difference.key.aspect == Aspect::Exists || values.bad == "create") => {
            (Kind::Added, with_action("only in the bad run", &action.bad))
        }
        _ if is_absent.bad && (difference.key.aspect == Aspect::Exists || values.good == "create") => {
            (Kind::Removed, with_action("only in the good run", &action.good))
        }
        Aspect::Planned if !difference.key.name.is_empty() => {
            (Kind::Action, format!("replacement order: {} → {}", values.good, values.bad))
        }
        Aspect::Planned => (Kind::Action, format!("planned action: {} → {}", values.good, values.bad)),
        _ => (Kind::Action, format!("applied action: {} → {}", values.good, values.bad)),
    };
    let mut finding = located(difference, kind, summary);
    if kind == Kind::Action {
        let (side, facts) = if difference.facts.bad.is_some() { ("bad", facts.bad) } else { ("good", facts.good) };
        finding.detail = changed_attributes(facts, vertex)
            .into_iter()
            .map(|change| format!("the {side} run changes {change}"))
            .collect();
    }
    finding
}

/// What a plan changes on an instance, which is usually why its action differs.
fn changed_attributes(facts: &Facts, vertex: &str) -> Vec<String> {
    let values: indexmap::IndexMap<_, _> =
        facts.of(vertex, Aspect::Attribute).map(|(key, fact)| (key.name.as_str(), &fact.value)).collect();
    let changes = values.iter().filter_map(|(name, before)| {
        let name = name.strip_suffix(BEFORE)?;
        Some(format!("{name}: {} → {}", shown(before), shown(values.get(name)?)))
    });
    let drift = facts
        .of(vertex, Aspect::Drift)
        .filter(|_| values.is_empty())
        .map(|(key, fact)| format!("{}: {}", key.name, shown(&fact.value)));
    changes.chain(drift).take(MOST_DETAILS).collect()
}

fn describe(difference: &Difference<'_>) -> Finding {
    let (name, in_bad) = (difference.key.name.as_str(), difference.facts.bad.is_some());
    let side = if in_bad { "bad" } else { "good" };
    let (kind, summary) = match difference.key.aspect {
        Aspect::Declared if name.is_empty() => {
            (if in_bad { Kind::Added } else { Kind::Removed }, format!("only in the {side} run"))
        }
        Aspect::DependsOn | Aspect::Declared => {
            (Kind::Edge, format!("{} depends on {name}", if in_bad { "now" } else { "no longer" }))
        }
        Aspect::Warning | Aspect::LoggedWarning => {
            (Kind::Warning, format!("{} warning: {name}", if in_bad { "new" } else { "no longer has the" }))
        }
        Aspect::Drift if difference.facts.both().iter().any(Option::is_none) => {
            (Kind::Attribute, format!("`{name}` had drifted in the {side} run"))
        }
        aspect => {
            let kind = if aspect == Aspect::Result {
                Kind::Result
            } else if aspect == Aspect::Attribute || aspect == Aspect::Drift {
                Kind::Attribute
            } else {
                Kind::Output
            };
            let (group, summary, detail) =
                value_change(name, difference.facts.map(|fact| fact.map(|fact| &fact.value)));
            return Finding { group, detail, ..located(difference, kind, summary) };
        }
    };
    let text =
        difference.facts.bad.or(difference.facts.good).map(|fact| fact.value.text()).filter(|text| !text.is_empty());
    Finding { detail: text.map(str::to_owned).into_iter().collect(), ..located(difference, kind, summary) }
}

/// What like changes share, the summary, and the lines that differ where the values have several.
pub(super) fn value_change(name: &str, values: Pair<Option<&Value>>) -> (String, String, Vec<String>) {
    let subject =
        if matches!(name, "" | "[]") { "its value".to_owned() } else { format!("`{}`", name.replace("[]", "")) };
    let (verb, values, detail) = match values.both() {
        [Some(Value::Secret(good, _)), Some(Value::Secret(bad, _))] if good == bad => {
            ("holds a secret that differs", None, Vec::new())
        }
        [Some(good), Some(bad)] if good.text().contains('\n') || bad.text().contains('\n') => {
            ("changed", None, changed_lines(good.text(), bad.text()))
        }
        [Some(good), Some(bad)] => {
            // Two long values are cut to where they part.
            let shared = good
                .text()
                .char_indices()
                .zip(bad.text().chars())
                .take_while(|((_, left), right)| left == right)
                .map(|((at, _), _)| at);
            let start = shared
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .nth(30)
                .filter(|_| good.text().len().max(bad.text().len()) > LONGEST_VALUE);
            let from = |value: &Value| {
                start.map_or_else(
                    || shown(value),
                    |start| format!("…{}", shorten(&value.text()[start..], LONGEST_VALUE)),
                )
            };
            ("changed", Some(format!("{} → {}", from(good), from(bad))), Vec::new())
        }
        [None, Some(only)] if only.text() == "null" => ("is removed by the bad run's change", None, Vec::new()),
        [Some(only), None] if only.text() == "null" => ("is removed by the good run's change only", None, Vec::new()),
        [None, Some(only)] => ("added", Some(shown(only)), Vec::new()),
        [only, _] => ("removed", only.map(|only| format!("was {}", shown(only))), Vec::new()),
    };
    let group = format!("{subject} {verb}");
    (group.clone(), values.map_or_else(|| group.clone(), |values| format!("{group}: {values}")), detail)
}

fn changed_lines(good: &str, bad: &str) -> Vec<String> {
    let diff = similar::TextDiff::configure().algorithm(similar::Algorithm::Histogram).diff_lines(good, bad);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed
        .take(MOST_DETAILS)
        .map(|change| format!("{} {}", change.tag(), shorten(change.value().trim_end(), LONGEST_VALUE)))
        .collect()
}

fn shown(value: &Value) -> String {
    shorten(&value.to_string().replace('\n', " ⏎ "), LONGEST_VALUE).into_owned()
}

/// The only instance of a type to vanish and the only one to appear are one instance under a new name.
fn pair_renames(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut by_type: HashMap<String, Pair<Vec<usize>>> = HashMap::default();
    for (index, finding) in
        findings.iter().enumerate().filter(|(_, finding)| matches!(finding.kind, Kind::Added | Kind::Removed))
    {
        if let Some(resource_type) = finding.vertex.as_deref().and_then(address::resource_type) {
            let sides = by_type.entry(resource_type.to_owned()).or_default();
            (if finding.kind == Kind::Added { &mut sides.bad } else { &mut sides.good }).push(index);
        }
    }
    let mut merged = HashSet::default();
    for sides in by_type.into_values() {
        if let ([removed], [added]) = (sides.good.as_slice(), sides.bad.as_slice()) {
            let (old, good_line) =
                (findings[*removed].vertex.clone().unwrap_or_default(), findings[*removed].good_line);
            let renamed = &mut findings[*added];
            (renamed.kind, renamed.good_line, renamed.summary) =
                (Kind::Renamed, good_line, format!("takes the place of {old}"));
            merged.insert(*removed);
        }
    }
    findings.into_iter().enumerate().filter(|(index, _)| !merged.contains(index)).map(|(_, finding)| finding).collect()
}
