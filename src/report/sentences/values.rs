//! Words a changed value as `good → bad`. A long value is cut to the part around the first
//! difference, and a value of several lines becomes a short line diff.

use super::Sentence;
use crate::model::text::{head, shorten};
use crate::model::{Pair, Value, ValueChange};

const MAX_VALUE_LEN: usize = 120;
const MAX_LINES: usize = 12;
const CONTEXT: usize = 30;
/// How many lines are diffed, counted from the first that differs. Only the first `MAX_LINES`
/// changes are shown, so there is no need to diff everything.
const MAX_LINES_DIFFED: usize = 2000;

pub(super) fn value_change(change: &ValueChange) -> Sentence {
    let name = format!(
        "{}{}",
        change.path.as_str().replace("[]", ""),
        if change.is_old_value { " (before)" } else { "" }
    );
    let subject = if name.is_empty() {
        "its value".to_owned()
    } else {
        format!("`{name}`")
    };
    let (verb, values, detail) = match change.values.as_ref().map(Option::as_ref).both() {
        [Some(good), Some(bad)] => both(Pair { good, bad }),
        [None, Some(Value::Null)] => ("is removed by the bad run's change", None, Vec::new()),
        [Some(Value::Null), None] => ("is removed by the good run's change only", None, Vec::new()),
        [None, Some(only)] => ("added", Some(shown(only)), Vec::new()),
        [only, _] => (
            "removed",
            only.map(|only| format!("was {}", shown(only))),
            Vec::new(),
        ),
    };
    let shared = format!("{subject} {verb}");
    Sentence {
        summary: values.map_or_else(|| shared.clone(), |values| format!("{shared}: {values}")),
        shared,
        detail,
    }
}

pub(super) fn prefixed(prefix: &str, change: &ValueChange) -> Sentence {
    let Sentence {
        summary,
        shared,
        detail,
    } = value_change(change);
    Sentence {
        summary: format!("{prefix}{summary}"),
        shared: format!("{prefix}{shared}"),
        detail,
    }
}

fn both(values: Pair<&Value>) -> (&'static str, Option<String>, Vec<String>) {
    let plain = values.map(Value::to_string);
    // Types are shown only where they are the difference.
    let texts = if plain.good.trim_end() == plain.bad.trim_end() {
        values.map(Value::with_type)
    } else {
        plain
    };
    if texts.good == texts.bad {
        if values
            .good
            .elements()
            .is_some_and(|list| list.iter().any(|it| matches!(it, Value::Unprinted { .. })))
        {
            return ("loses other elements", None, Vec::new());
        }
        return ("holds a secret that differs", None, Vec::new());
    }
    if texts.good.contains('\n') || texts.bad.contains('\n') {
        return ("changed", None, changed_lines(&texts.good, &texts.bad));
    }
    let shared = head(
        &texts.good,
        texts
            .good
            .bytes()
            .zip(texts.bad.bytes())
            .take_while(|(left, right)| left == right)
            .count(),
    );
    let start = shared.char_indices().rev().nth(CONTEXT).map(|(at, _)| at);
    let start = start.filter(|_| texts.good.len().max(texts.bad.len()) > MAX_VALUE_LEN);
    let cut = texts.map(|text| match start {
        Some(start) => format!("…{}", shorten(&text[start..], MAX_VALUE_LEN)),
        None => shorten(&text, MAX_VALUE_LEN).into_owned(),
    });
    (
        "changed",
        Some(format!("{} → {}", cut.good, cut.bad)),
        Vec::new(),
    )
}

fn changed_lines(good: &str, bad: &str) -> Vec<String> {
    let shared = good
        .lines()
        .zip(bad.lines())
        .take_while(|(left, right)| left == right)
        .count();
    let [good, bad] = [good, bad].map(|text| {
        text.lines()
            .skip(shared)
            .take(MAX_LINES_DIFFED)
            .collect::<Vec<_>>()
    });
    let diff = similar::TextDiff::configure()
        .algorithm(similar::Algorithm::Histogram)
        .diff_slices(&good, &bad);
    // If the texts were cut, differences near their ends may come from the cut. Trust only the
    // first half.
    let is_cut = good.len().max(bad.len()) == MAX_LINES_DIFFED;
    let is_sure = |change: &similar::Change<&str>| {
        !is_cut || change.old_index().max(change.new_index()) < Some(MAX_LINES_DIFFED / 2)
    };
    let changed = diff
        .iter_all_changes()
        .take_while(is_sure)
        .filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed
        .take(MAX_LINES)
        .map(|change| {
            format!(
                "{} {}",
                change.tag(),
                shorten(&with_visible_end(change.value()), MAX_VALUE_LEN)
            )
        })
        .collect()
}

/// White space at the end of a line can be all that differs, so each space there is shown as `·`.
fn with_visible_end(line: &str) -> String {
    let text = line.trim_end();
    text.to_owned() + &"·".repeat(line[text.len()..].chars().count())
}

pub(super) fn shown(value: &Value) -> String {
    shorten(
        &shorten(&value.to_string(), MAX_VALUE_LEN + 1).replace('\n', " ⏎ "),
        MAX_VALUE_LEN,
    )
    .into_owned()
}
