//! Gives the API operations of two runs the same masks, so that their calls can be paired.
//!
//! Calls are paired by the exact text of their operation. But one run may have masked a part of it
//! that the other has not: `GET /items/‹generated name›` against `GET /items/web`.
//!
//! A mask is a placeholder in `‹›` with which tflogdiff replaces noise. A snapshot is a file in
//! which tflogdiff has saved a run's facts. Format 1 is the oldest version of that file.

use std::collections::BTreeSet;

use crate::model::redact::Safe;
use crate::model::{Pair, Run, Text, UNSEEN as GENERATED_NAME, format_1};

/// One unpaired call is tried against at most this many masked operations.
const MAX_MASKED: usize = 256;

/// The start of every mask.
const ANY_MASK: &str = "‹";

/// Whether any operation has a `‹generated name›` mask, where another log may have the name itself.
pub(super) fn may_need_aligning(run: &Run) -> bool {
    operations(run).any(|operation| operation.contains(GENERATED_NAME))
}

pub(super) fn align(runs: &mut Pair<Run>) {
    // A snapshot of format 1 masked more than is masked now. So any of its masks, and not only
    // `‹generated name›`, can stand where the other run has plain text.
    let has_format_1 = format_1::is_source_of(&runs.good) || format_1::is_source_of(&runs.bad);
    let mask = if has_format_1 {
        ANY_MASK
    } else {
        GENERATED_NAME
    };
    adopt_masks(&mut runs.good, &runs.bad, mask);
    adopt_masks(&mut runs.bad, &runs.good, mask);
}

fn operations(run: &Run) -> impl Iterator<Item = &Safe> {
    let calls = run.commands.iter().flat_map(|command| &command.facts.calls);
    calls.map(|call| &call.operation)
}

/// For each call of `run` whose operation `other` lacks, looks in `other` for an operation that
/// contains `mask` and fits the call. The call adopts the text of the longest such operation.
fn adopt_masks(run: &mut Run, other: &Run, mask: &str) {
    let in_other: BTreeSet<_> = operations(other).collect();
    let masked: Vec<_> = in_other
        .iter()
        .filter(|operation| operation.contains(mask))
        .take(MAX_MASKED)
        .map(|operation| Text::from((*operation).clone()))
        .collect();
    // The operations as the other log has them, before masking.
    let logged: BTreeSet<_> = other
        .commands
        .iter()
        .flat_map(|command| command.exchanges.iter())
        .map(|exchange| &exchange.operation)
        .collect();
    // If a snapshot stores an operation with no mask, none of its text was taken for noise when it
    // was saved. Letting that operation adopt any kind of mask could cover up a real change. So
    // such an operation adopts a mask only if the other log has a request with exactly the same
    // text.
    let guards_unmasked = run.is_snapshot && !other.is_snapshot && mask == ANY_MASK;
    for call in run
        .commands
        .iter_mut()
        .flat_map(|command| &mut command.facts.calls)
    {
        let operation = &call.operation;
        let may_adopt =
            !guards_unmasked || operation.contains(ANY_MASK) || logged.contains(operation);
        if in_other.contains(operation) || !may_adopt {
            continue;
        }
        let text = Text::from(operation.clone());
        let fitting = masked.iter().filter(|masked| masked.agrees_loosely(&text));
        if let Some(longest) = fitting.max_by_key(|masked| masked.shown.len()) {
            call.operation = longest.shown.clone();
        }
    }
}
