//! Describes a changed value as `good → bad`, after the two runs (log files) that are compared. A
//! long value is cut to the part around the first difference, and a value of several lines becomes
//! a short line diff.

use super::Sentence;
use crate::model::text::{head, shorten};
use crate::model::{Pair, Value, ValueChange};

const MAX_VALUE_LEN: usize = 120;
const MAX_LINES: usize = 12;
/// How many characters of a long value are kept before its first difference.
const CONTEXT: usize = 30;
/// How many lines are diffed, counted from the first that differs. Only the first `MAX_LINES`
/// changes are shown, so there is no need to diff everything.
const MAX_LINES_DIFFED: usize = 2000;

pub(super) fn value_change(change: &ValueChange) -> Sentence {
    let name = value_name(change);
    let says = |verb: &str| Sentence::new([&name, " ", verb].concat());
    match (&change.values.good, &change.values.bad) {
        (Some(good), Some(bad)) => both_present(Pair { good, bad }, says),
        // In the next two arms, only one run's plan has the attribute, and that plan sets it to
        // null.
        (None, Some(Value::Null)) => says("is removed by the bad run's change"),
        (Some(Value::Null), None) => says("is removed by the good run's change only"),
        (None, Some(bad)) => says("added").with_values(&shown(bad)),
        (Some(good), None) => says("removed").with_values(&format!("was {}", shown(good))),
        (None, None) => says("removed"),
    }
}

/// The path in backticks, or `its value` if the path is empty, as it is for the whole value of an
/// `output`. The `[]` that marks a list in a path is dropped.
fn value_name(change: &ValueChange) -> String {
    let path = change.path.as_str().replace("[]", "");
    // Both runs set the same new value, and it is the old values that differ.
    if change.is_old_value {
        format!("`{path} (before)`")
    } else if path.is_empty() {
        "its value".to_owned()
    } else {
        format!("`{path}`")
    }
}

/// `says` makes a sentence of the value's name and a verb.
fn both_present(values: Pair<&Value>, says: impl Fn(&str) -> Sentence) -> Sentence {
    let mut texts = values.map(Value::to_string);
    // Types are shown only where they are the difference.
    if texts.good.trim_end() == texts.bad.trim_end() {
        texts = values.map(Value::with_type);
    }
    if texts.good == texts.bad {
        // The difference is in something that is not printed: the unchanged elements of a list,
        // which a plan only counts, or else a secret that tflogdiff redacted.
        let is_unprinted = |element: &Value| matches!(element, Value::Unprinted { .. });
        return match values.good.elements() {
            Some(list) if list.iter().any(is_unprinted) => says("loses other elements"),
            _ => says("holds a secret that differs"),
        };
    }
    if texts.good.contains('\n') || texts.bad.contains('\n') {
        return says("changed").with_detail(changed_lines(&texts.good, &texts.bad));
    }
    let start = start_of_shown_part(&texts.good, &texts.bad);
    let Pair { good, bad } = texts.map(|text| match start {
        Some(start) => format!("…{}", shorten(&text[start..], MAX_VALUE_LEN)),
        None => shorten(&text, MAX_VALUE_LEN).into_owned(),
    });
    says("changed").with_values(&format!("{good} → {bad}"))
}

/// Where to cut two long values, so that their first difference is in view. `None` if they can be
/// shown from their start.
fn start_of_shown_part(good: &str, bad: &str) -> Option<usize> {
    if good.len().max(bad.len()) <= MAX_VALUE_LEN {
        return None;
    }
    let bytes = good.bytes().zip(bad.bytes());
    let common_len = bytes.take_while(|(left, right)| left == right).count();
    let (start, _) = head(good, common_len).char_indices().rev().nth(CONTEXT)?;
    Some(start)
}

fn changed_lines(good: &str, bad: &str) -> Vec<String> {
    let lines = good.lines().zip(bad.lines());
    let common = lines.take_while(|(left, right)| left == right).count();
    let Pair { good, bad } = Pair { good, bad }.map(|text| {
        let lines = text.lines().skip(common).take(MAX_LINES_DIFFED);
        lines.collect::<Vec<_>>()
    });
    let diff = similar::TextDiff::configure()
        .algorithm(similar::Algorithm::Histogram)
        .diff_slices(&good, &bad);
    // If the texts were cut, differences near their ends may come from the cut. Trust only the
    // first half. A changed line has an index on one side or both, and `max` picks the larger.
    let is_cut = good.len().max(bad.len()) == MAX_LINES_DIFFED;
    let is_trusted = |change: &similar::Change<&str>| {
        !is_cut || change.old_index().max(change.new_index()) < Some(MAX_LINES_DIFFED / 2)
    };
    diff.iter_all_changes()
        .take_while(is_trusted)
        .filter(|change| change.tag() != similar::ChangeTag::Equal)
        .take(MAX_LINES)
        .map(|change| {
            let line = with_visible_end(change.value());
            format!("{} {}", change.tag(), shorten(&line, MAX_VALUE_LEN))
        })
        .collect()
}

/// White space at the end of a line can be all that differs, so each space there is shown as `·`.
fn with_visible_end(line: &str) -> String {
    let text = line.trim_end();
    text.to_owned() + &"·".repeat(line[text.len()..].chars().count())
}

/// A value in one short line.
pub(super) fn shown(value: &Value) -> String {
    // Cut the value once before replacing its line ends, since it can be megabytes long. This cut
    // keeps one character too many, so that the second cut removes the `…` added here.
    let start = shorten(&value.to_string(), MAX_VALUE_LEN + 1).replace('\n', " ⏎ ");
    shorten(&start, MAX_VALUE_LEN).into_owned()
}
