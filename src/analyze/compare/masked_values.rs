//! Finds values that differ in the logs but were not reported as different, because they are masked
//! or hidden. A value is masked if tflogdiff replaced noise in it, such as an id. It is hidden if
//! Terraform did not print it.
//!
//! A mask can be wrong and cover a real change, so the doubtful cases become findings. The caller
//! lets these affect the verdict only under `--strict`.

use crate::model::{
    Change, Command, Equality, FactRef, Finding, MaskReason, Pair, Precision, Unsure, Value,
    ValueChange,
};

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (key, bad) in pair.bad.facts.table.iter() {
        if key.fact_kind.holds_values()
            && let Some(path) = key.path()
            && let Some(good) = pair.good.facts.table.get(key)
            && let Some((reason, values)) = masked_difference(Pair { good, bad })
        {
            let change = ValueChange {
                fact_kind: key.fact_kind,
                path: path.clone(),
                values: values.map(|value| Some(value.clone())),
                is_old_value: false,
            };
            findings.push(Finding::new(
                key.vertex.cloned().into(),
                bad.walk,
                Change::Masked(reason, Box::new(change)),
                Pair { good, bad }.map(|fact| fact.line),
            ));
        }
    }
    findings
}

/// The two values, if they may differ behind a mask, and why they were masked.
fn masked_difference(facts: Pair<FactRef<'_>>) -> Option<(MaskReason, Pair<&Value>)> {
    let values = Pair {
        good: facts.good.value()?,
        bad: facts.bad.value()?,
    };
    // One run hides the value as sensitive, and the other prints it.
    if values.good.is_sensitive() != values.bad.is_sensitive()
        && values.both().iter().any(|value| value.text().is_some())
    {
        return Some((MaskReason::Hidden, values));
    }

    // The values are file paths that end in the same name but differ in their folders. Each folder
    // may just be where that run checked out the code, but the logs do not prove that.
    if values.good.compare(values.bad, Precision::Typed) == Equality::Unsure(Unsure::Folder) {
        return Some((MaskReason::Environment, values));
    }

    // What remains are values that were masked in both runs. Compare what was behind the masks.
    let good = &facts.good.unmasked()?.value;
    let bad = &facts.bad.unmasked()?.value;
    let reason = facts.bad.unmasked()?.reason;
    // Here `Environment` is the reason stored with a mask, which covers a folder, time or port that
    // is known to be the run's own. Unlike the doubtful folders above, that needs no finding.
    let is_guess = reason != MaskReason::Environment;
    // A finding would quote the values, so secrets are left out. A text has a digest only if a
    // secret was redacted from it.
    let is_secret = bad.is_sensitive() || bad.text().is_some_and(|text| text.digest.is_some());
    let mask_covers_difference =
        values.good.agrees(values.bad, Precision::Typed) && !good.agrees(bad, Precision::Untyped);
    if is_guess && !is_secret && mask_covers_difference {
        return Some((reason, Pair { good, bad }));
    }
    None
}
