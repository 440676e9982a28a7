//! Two values that differ, cut down to where they do.

use super::Sentence;
use crate::model::{Pair, Value, ValueChange};
use crate::text::shorten;

const LONGEST_VALUE: usize = 120;
const MOST_LINES: usize = 12;
const CONTEXT: usize = 30;

pub(super) fn value_change(change: &ValueChange) -> Sentence {
    let name =
        format!("{}{}", change.path.as_str().replace("[]", ""), if change.is_old_value { " (before)" } else { "" });
    let subject = if name.is_empty() { "its value".to_owned() } else { format!("`{name}`") };
    let (verb, values, detail) = match change.values.as_ref().map(Option::as_ref).both() {
        [Some(good), Some(bad)] => both(Pair { good, bad }),
        [None, Some(Value::Null)] => ("is removed by the bad run's change", None, Vec::new()),
        [Some(Value::Null), None] => ("is removed by the good run's change only", None, Vec::new()),
        [None, Some(only)] => ("added", Some(shown(only)), Vec::new()),
        [only, _] => ("removed", only.map(|only| format!("was {}", shown(only))), Vec::new()),
    };
    let shared = format!("{subject} {verb}");
    Sentence { summary: values.map_or_else(|| shared.clone(), |values| format!("{shared}: {values}")), shared, detail }
}

fn both(values: Pair<&Value>) -> (&'static str, Option<String>, Vec<String>) {
    let (plain, typed) = (values.map(Value::to_string), values.map(Value::with_type));
    if typed.good == typed.bad {
        return ("holds a secret that differs", None, Vec::new());
    }
    // Types are shown only where they are the difference.
    let texts = if plain.good.trim_end() == plain.bad.trim_end() { typed } else { plain };
    if texts.good.contains('\n') || texts.bad.contains('\n') {
        return ("changed", None, changed_lines(&texts.good, &texts.bad));
    }
    let shared = texts.good.char_indices().zip(texts.bad.chars()).take_while(|((_, left), right)| left == right);
    let starts: Vec<_> = shared.map(|((at, _), _)| at).collect();
    let start = starts.into_iter().rev().nth(CONTEXT).filter(|_| texts.good.len().max(texts.bad.len()) > LONGEST_VALUE);
    let cut = texts.map(|text| match start {
        Some(start) => format!("…{}", shorten(&text[start..], LONGEST_VALUE)),
        None => shorten(&text, LONGEST_VALUE).into_owned(),
    });
    ("changed", Some(format!("{} → {}", cut.good, cut.bad)), Vec::new())
}

fn changed_lines(good: &str, bad: &str) -> Vec<String> {
    let diff = similar::TextDiff::configure().algorithm(similar::Algorithm::Histogram).diff_lines(good, bad);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed
        .take(MOST_LINES)
        .map(|change| format!("{} {}", change.tag(), shorten(change.value().trim_end(), LONGEST_VALUE)))
        .collect()
}

pub(super) fn shown(value: &Value) -> String {
    shorten(&value.to_string().replace('\n', " ⏎ "), LONGEST_VALUE).into_owned()
}
