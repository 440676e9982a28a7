//! Finds values that differ in the logs but were not reported as different, because they are masked
//! or hidden.
//!
//! A mask can be wrong and hide a real change, so the doubtful cases become findings. The caller
//! makes them notes, or changes under `--strict`.

use crate::model::{
    Change, Command, Equality, FactRef, Finding, MaskReason, Pair, Precision, Unsure, Value,
    ValueChange,
};

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    let findings = pair
        .bad
        .facts
        .items
        .iter()
        .filter(|(key, _)| key.fact_kind.holds_values())
        .filter_map(|(key, bad)| {
            let facts = Pair {
                good: pair.good.facts.items.get(key)?,
                bad,
            };
            let (doubt, values) = doubt(facts)?;
            let change = ValueChange {
                fact_kind: key.fact_kind,
                path: key.path()?.clone(),
                values: values.map(Some),
                is_old_value: false,
            };
            Some(Finding::new(
                key.vertex.cloned().into(),
                bad.walk,
                Change::Doubt(doubt, Box::new(change)),
                facts.map(|fact| fact.line),
            ))
        });
    findings.collect()
}

fn doubt(facts: Pair<FactRef<'_>>) -> Option<(MaskReason, Pair<Value>)> {
    let values = Pair {
        good: facts.good.value()?,
        bad: facts.bad.value()?,
    };
    if values.good.is_sensitive() != values.bad.is_sensitive()
        && values.both().iter().any(|value| value.text().is_some())
    {
        return Some((MaskReason::Hidden, values.map(Value::clone)));
    }
    if values.good.compare(values.bad, Precision::Typed) == Equality::Unsure(Unsure::Folder) {
        return Some((MaskReason::Environment, values.map(Value::clone)));
    }
    let [good, bad] = facts.map(|fact| fact.more?.unmasked.as_ref()).both();
    let ((_, good), (doubt, bad)) = good
        .zip(bad)
        .filter(|_| values.good.agrees(values.bad, Precision::Typed))?;
    let is_secret = |value: &Value| {
        value.is_sensitive() || value.text().is_some_and(|text| text.digest.is_some())
    };
    // The run's own folders, times and ports are masked on good evidence, so they need no note.
    let is_guess = *doubt != MaskReason::Environment;
    (is_guess && !good.agrees(bad, Precision::Untyped) && !is_secret(bad))
        .then(|| (*doubt, Pair { good, bad }.map(Value::clone)))
}
