//! Parses the facts about a resource's attributes out of a snapshot. A fact is one line such as
//! `'attribute rule[0].port' = { from = 2, to = 3 }`: a path, a new value and perhaps an old one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub const NULL: &str = "‹null›";
pub const SENSITIVE: &str = "‹sensitive›";
pub const UNCERTAIN: &str = "‹uncertain›";
pub const UNKNOWN: &str = "‹unknown›";

pub enum Step {
    Name(String),
    /// `[2]`: an index in the new list.
    Index(usize),
    /// `[was 2]`: the index of a removed element in the old list.
    OldIndex(usize),
    /// `[was]`: an old value that is replaced by one of another type.
    Former,
    /// `[?2]`: an edited element whose index the plan's text does not show.
    Unplaced,
}

pub struct Fact {
    /// Its line in the snapshot.
    pub text: String,
    pub path: Vec<Step>,
    pub old: Option<Value>,
    pub new: Value,
    /// Whether the fact describes an unchanged value inside an edited list.
    pub is_context: bool,
}

impl Fact {
    /// The facts in a resource's table. Skips the entries that hold no attribute value: a move, an
    /// import, the `[?]` marker of a list whose indexes are unknown, and the indexes in
    /// `(elements)` and `(hidden changes)`.
    pub fn all_in(table: &Value) -> Vec<Fact> {
        let fact = |(key, value): (&String, &Value)| {
            let (aspect, path) = key.split_once(' ')?;
            let is_about_value = !path.starts_with('(')
                && !["[?]", "(elements)", "(hidden changes)"]
                    .iter()
                    .any(|end| path.ends_with(end));
            if !is_about_value || !["attribute", "context"].contains(&aspect) {
                return None;
            }
            Some(Fact {
                text: format!("{key} = {value}"),
                path: steps(path),
                old: value.get("from").cloned(),
                new: value.get("to").unwrap_or(value).clone(),
                is_context: aspect == "context",
            })
        };
        table
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(fact)
            .collect()
    }

    /// Its path without indexes.
    pub fn names(&self) -> Vec<&str> {
        let names = self.path.iter().filter_map(|step| match step {
            Step::Name(name) => Some(name.as_str()),
            _ => None,
        });
        names.collect()
    }
}

fn steps(path: &str) -> Vec<Step> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\[("(?:[^"\\]|\\.)*")\]|\[(was |\?)?([0-9]+)\]|\[was\]|[^.\[]+"#).unwrap()
    });
    let step = |found: regex::Captures<'_>| {
        let [quoted, prefix, index] = [1, 2, 3].map(|group| found.get(group).map(|it| it.as_str()));
        match (quoted, prefix, index.map(|index| index.parse().unwrap())) {
            (Some(quoted), ..) => Step::Name(serde_json::from_str(quoted).unwrap()),
            (_, Some("?"), _) => Step::Unplaced,
            (_, Some(_), Some(index)) => Step::OldIndex(index),
            (_, None, Some(index)) => Step::Index(index),
            _ if &found[0] == "[was]" => Step::Former,
            _ => Step::Name(found[0].to_owned()),
        }
    };
    STEP.captures_iter(path).map(step).collect()
}

/// The N of `{ unchanged = N }` or `{ unchanged_anywhere = N }`, which stand for list elements that
/// the plan's text hides. `None` for any other element.
pub fn hidden_count(element: &Value) -> Option<usize> {
    let count = element
        .get("unchanged")
        .or(element.get("unchanged_anywhere"))?;
    Some(count.as_u64()? as usize)
}
