//! Values that differ in the logs but agree as facts. A mask can be wrong, so the doubtful ones are notes.

use super::changes::value_change;
use crate::model::Pair;
use crate::normalize::{Strength, agree};
use crate::redact::is_secret_name;
use crate::report::{Finding, Kind, Role};
use crate::run::{Command, Value};
use crate::terraform::{After, Attribute, ValueSource};

pub(super) fn findings(pair: Pair<&Command>, strict: bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (address, bad) in pair.bad.evidence.trace.vertices.iter().filter(|(_, vertex)| !vertex.attributes.is_empty()) {
        let Some(good) = pair.good.evidence.trace.vertices.get(address) else { continue };
        for (source, attributes) in &bad.attributes {
            let twins = good.attributes.get(source).into_iter().flatten().zip(attributes);
            for (good, bad) in twins.filter(|(good, bad)| good.path == bad.path && good.after != bad.after) {
                let Some((values, why)) = doubtful(pair, Pair { good, bad }, *source, address) else { continue };
                let values = values.map(Value::Known);
                let (_, change, _) = value_change(&bad.path, Pair { good: Some(&values.good), bad: Some(&values.bad) });
                findings.push(Finding {
                    role: if strict { Role::Change } else { Role::Note },
                    kind: Kind::Line,
                    walk: pair.bad.evidence.trace.walk_at(bad.line),
                    vertex: Some(address.clone()),
                    summary: format!("{change} ({why})"),
                    good_line: Some(good.line),
                    bad_line: Some(bad.line),
                    ..Finding::default()
                });
            }
        }
    }
    findings
}

fn doubtful(
    pair: Pair<&Command>,
    attributes: Pair<&Attribute>,
    source: ValueSource,
    address: &str,
) -> Option<(Pair<String>, &'static str)> {
    let shown = |text: &str| Pair { good: text.to_owned(), bad: "(sensitive)".to_owned() };
    let (good, bad) = match (&attributes.good.after, &attributes.bad.after) {
        (After::Value(_), After::Sensitive) => return Some((shown("(shown)"), "a hidden value cannot be compared")),
        (After::Sensitive, After::Value(_)) => {
            return Some((shown("(shown)").swapped(), "a hidden value cannot be compared"));
        }
        (After::Value(good), After::Value(bad))
            if !is_secret_name(&attributes.bad.path) && !is_secret_name(address) =>
        {
            (good, bad)
        }
        _ => return None,
    };
    let (left, right) = (&pair.good.evidence.normalizer, &pair.bad.evidence.normalizer);
    let masked = Pair { good: left.normalize(good, Strength::Derived), bad: right.normalize(bad, Strength::Derived) };
    match agree(&masked.good, &masked.bad) {
        false if source == ValueSource::FinalOutput && !attributes.bad.path.ends_with("[]") => {
            Some((masked, "it may be generated: the plan did not know it"))
        }
        true if source == ValueSource::Plan
            && masked.bad.contains("‹dir›/")
            && pair.bad.evidence.trace.working_directory.is_none() =>
        {
            Some((Pair { good: left.quote(good), bad: right.quote(bad) }, "taken for this machine's directory"))
        }
        _ => None,
    }
}
