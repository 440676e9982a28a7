//! Lets a log be compared with a snapshot of format 1.
//!
//! That format stored values without types, joined lists with commas and wrote every path with
//! dots. This module converts the other run's facts to the same "flat" form. It also aligns API
//! operations that the two runs masked differently, which can happen with any format.

use std::collections::BTreeSet;

use super::{
    Address, CallFact, Command, Content, Equality, FactRef, Key, KeyRef, Pair, Path, Piece, Run,
    Scope, Subject, Text, Unsure, Value,
};
use crate::model::redact::Safe;

/// The most masked operations that one unpaired call is tried against.
const MAX_MASKED: usize = 256;

impl Run {
    /// Whether any call's operation has a `‹generated name›` mask, where another log may have the
    /// name itself.
    pub(crate) fn has_open_operations(&self) -> bool {
        self.commands
            .iter()
            .flat_map(|command| &command.facts.calls)
            .any(|call| call.operation.contains(super::UNSEEN))
    }

    pub(crate) fn is_flat(&self) -> bool {
        self.commands.iter().any(|command| command.capture.is_flat)
    }

    /// Copies of both runs that can be compared directly: their operations have the same masks, and
    /// if one run is from a format 1 snapshot, the other loses its types too.
    pub(crate) fn levelled(runs: Pair<&Run>) -> Pair<Run> {
        let is_flat = runs.good.is_flat() || runs.bad.is_flat();
        let mut runs = runs.map(Run::clone);
        let commands = runs.good.commands.iter_mut().chain(&mut runs.bad.commands);
        commands
            .filter(|command| is_flat && !command.capture.is_flat)
            .for_each(flatten);
        let mask = if is_flat { "‹" } else { super::UNSEEN };
        runs.good.adopt_masks_of(&runs.bad, mask);
        runs.bad.adopt_masks_of(&runs.good, mask);
        runs
    }

    /// Gives each call that has no match in `other` the text of a masked operation there that fits
    /// it. Calls are paired by the exact text of their operation, and the two runs may have masked
    /// different parts of it.
    fn adopt_masks_of(&mut self, other: &Run, mask: &str) {
        let theirs: BTreeSet<_> = other
            .commands
            .iter()
            .flat_map(|command| &command.facts.calls)
            .map(|call| &call.operation)
            .collect();
        let masked: Vec<_> = theirs
            .iter()
            .filter(|operation| operation.contains(mask))
            .map(|operation| Text::from((*operation).clone()))
            .collect();
        // An operation that a snapshot stores unmasked was significant when it was saved. It takes
        // on a mask only if the other log has a request with exactly that text.
        let logged: BTreeSet<_> = other
            .commands
            .iter()
            .flat_map(|command| command.exchanges.iter())
            .map(|it| &it.operation)
            .collect();
        let is_snapshot = self.is_snapshot && !other.is_snapshot && mask != super::UNSEEN;
        let may_adopt = |operation: &Safe| {
            !is_snapshot || operation.contains('‹') || logged.contains(operation)
        };
        let calls = self
            .commands
            .iter_mut()
            .flat_map(|command| &mut command.facts.calls);
        for call in
            calls.filter(|call| !theirs.contains(&call.operation) && may_adopt(&call.operation))
        {
            let own = Text::from(call.operation.clone());
            let like = masked
                .iter()
                .take(MAX_MASKED)
                .filter(|operation| operation.agrees_loosely(&own));
            call.operation = like
                .max_by_key(|operation| operation.shown.len())
                .map_or(own.shown, |operation| operation.shown.clone());
        }
    }
}

impl KeyRef<'_> {
    pub(crate) fn flattened(self, fact: FactRef<'_>) -> Key {
        let is_list = matches!(fact.value(), Some(Value::List(items)) if !items.is_empty());
        let subject = match self.subject {
            Subject::Path(path) if is_list && !path.is_shared() => {
                Subject::Path(Path::spelled(dotted(path).text().wrap("", "[]")))
            }
            Subject::Path(path) => Subject::Path(dotted(path)),
            other => other.clone(),
        };
        Key {
            vertex: self.vertex.map(unmasked),
            fact_kind: self.fact_kind,
            subject,
        }
    }
}

impl Value {
    /// The scalars in the value, as format 1 wrote them. Text is split at each `, `, because that
    /// format joined a list's elements in this way.
    pub(crate) fn flat_words(&self) -> Vec<Value> {
        match self {
            Value::List(items) => items.iter().flat_map(Value::flat_words).collect(),
            // Format 1 dropped such elements from a list.
            Value::Null | Value::Unknown | Value::Uncertain | Value::Unprinted { .. } => Vec::new(),
            _ => {
                let text = text_of(self).shown;
                let ends = text
                    .match_indices(", ")
                    .map(|(at, _)| at)
                    .chain([text.len()]);
                let words = ends.scan(0, |start, end| {
                    Some(text.slice(std::mem::replace(start, end + 2)..end))
                });
                words
                    .filter(|word| word.as_str() != "null")
                    .map(|word| Value::Untyped(word.into()))
                    .collect()
            }
        }
    }
}

impl Path {
    pub(crate) fn flattened(&self) -> Path {
        dotted(self)
    }
}

fn flatten(command: &mut Command) {
    command.capture.is_flat = true;
    let items = command.facts.items.iter().filter_map(|(key, fact)| {
        let key = key.flattened(fact);
        let Some(value) = fact.value() else {
            return Some((key, fact.cloned()));
        };
        let is_whole_output = key.view().path().is_some_and(Path::is_root) && *value != Value::Null;
        if key.fact_kind.holds_values()
            && value.is_empty()
            && fact.before().is_none()
            && !is_whole_output
        {
            return None;
        }
        let flat = fact.saying(Content::Value(untyped(value)?));
        Some((
            key,
            flat.with_before(
                fact.before()
                    .filter(|before| !before.is_empty())
                    .and_then(untyped),
            ),
        ))
    });
    command.facts.items = items.collect();
    for CallFact {
        scope, parameters, ..
    } in &mut command.facts.calls
    {
        *parameters = parameters
            .iter()
            .map(|(path, value)| (dotted(path), value.clone()))
            .collect();
        if let Scope::Vertex(vertex) = scope {
            *vertex = unmasked(vertex);
        }
    }
}

/// Compares two texts when one is from format 1. That format stored a heredoc without its
/// indentation, and an updated heredoc as the diff that the plan prints.
pub(super) fn compare(left: &Text, right: &Text) -> Equality {
    match left.compare(right) {
        Equality::Different if agree(left, right) => Equality::Unsure(Unsure::Generated),
        answer => answer,
    }
}

fn agree(left: &Text, right: &Text) -> bool {
    let is_stored_form = |stored: &Text, read: &Text| {
        let read = Text::from(
            read.shown
                .map(|text| textwrap::dedent(text).trim_end().to_owned()),
        );
        stored.shown.contains('\n')
            && [stored.shown.clone(), stored.shown.map(new_side)]
                .into_iter()
                .any(|text| Text::from(text).agrees_loosely(&read))
    };
    // Format 1 wrote a forward slash after the masked folders of a Windows path.
    let slashed = |text: &Text| Text::from(text.shown.map(|text| text.replace('\\', "/")));
    let has_folder = |text: &Text| text.has(|piece| matches!(piece, Piece::Folder(_)));
    if (has_folder(left) || has_folder(right))
        && (left.shown.contains('\\') || right.shown.contains('\\'))
    {
        return agree(&slashed(left), &slashed(right));
    }
    left.agrees_loosely(right)
        || left.digest.zip(right.digest).is_none()
            && (is_stored_form(left, right) || is_stored_form(right, left))
}

/// The new text of a heredoc that is printed as a diff. Any other text is returned unchanged.
fn new_side(diff: &str) -> String {
    let kept = diff
        .lines()
        .filter(|line| !line.starts_with('-'))
        .map(|line| line.get(2..).unwrap_or(""));
    let is_diff = diff
        .lines()
        .all(|line| line.len() < 2 || ["+ ", "- ", "  "].iter().any(|sign| line.starts_with(sign)));
    if is_diff {
        textwrap::dedent(&kept.collect::<Vec<_>>().join("\n"))
    } else {
        diff.to_owned()
    }
}

fn unmasked(address: &Address) -> Address {
    if address.identity() == address.text() {
        address.clone()
    } else {
        Address::new(address.text().clone())
    }
}

/// The path as format 1 spelled it: `labels.app.io` for `labels["app.io"]`.
fn dotted(path: &Path) -> Path {
    Path::spelled(path.text().map(|text| {
        let (mut dotted, mut rest) = (String::new(), text);
        while let Some(start) = rest.find("[\"") {
            let mut names =
                serde_json::Deserializer::from_str(&rest[start + 1..]).into_iter::<String>();
            let Some(Ok(name)) = names.next() else { break };
            dotted.extend([
                &rest[..start],
                if dotted.is_empty() && start == 0 {
                    ""
                } else {
                    "."
                },
                &name,
            ]);
            rest = rest.get(start + names.byte_offset() + 2..).unwrap_or("");
        }
        dotted + rest
    }))
}

/// The value as format 1 stored it. `None` for a list of which it kept nothing.
fn untyped(value: &Value) -> Option<Value> {
    let text = match value {
        Value::Unknown | Value::Uncertain | Value::Varies | Value::Sensitive(_) => {
            return Some(value.clone());
        }
        Value::List(items) if !items.is_empty() => {
            let kept: Vec<_> = items.iter().filter(|item| !item.is_empty()).collect();
            let is_known = |item: &&&Value| {
                !matches!(item, Value::Unknown | Value::Uncertain)
                    && !text_of(item).has(|piece| piece == Piece::Hidden)
            };
            let mut texts: Vec<_> = kept
                .iter()
                .filter(is_known)
                .map(|item| text_of(item).shown)
                .collect();
            if texts.is_empty() {
                return (!kept.is_empty()).then_some(Value::Unknown);
            }
            if texts.iter().any(|text| text.contains('‹')) {
                texts.sort_by_key(|text| (text.contains(Safe::secret().as_str()), text.clone()));
            }
            Safe::joined(&texts, ", ").into()
        }
        other => text_of(other),
    };
    Some(Value::Untyped(text))
}

fn text_of(value: &Value) -> Text {
    match value {
        Value::Null => Safe::fixed("null").into(),
        Value::Bool(flag) => Safe::fixed(if *flag { "true" } else { "false" }).into(),
        Value::Sensitive(_) => Safe::secret().into(),
        Value::Unprinted { .. } => Safe::fixed("…").into(),
        _ => value.text().map_or_else(Text::default, |text| {
            text.shown.part(|text| text.trim_end_matches('\n')).into()
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::{number, path, string};

    #[test]
    fn a_stored_diff_agrees_with_its_new_side_only() {
        let stored = crate::model::built::text("  a\n- b\n+ c");
        assert!(
            agree(&stored, &crate::model::built::text(" a\n c"))
                && !agree(&stored, &crate::model::built::text("a\nb"))
        );
    }

    #[test]
    fn paths_and_lists_lose_their_structure() {
        assert_eq!(
            dotted(&path(r#"["a.b"].c["d\"e"][0]"#)),
            path(r#"a.b.c.d"e[0]"#)
        );
        let list = Value::List(vec![number(2), Value::Unknown, Value::Bool(true)]);
        assert_eq!(untyped(&list).unwrap().with_type(), "2, true");
        assert_eq!(
            untyped(&Value::List(vec![Value::Unknown])),
            Some(Value::Unknown)
        );
        assert_eq!(
            untyped(&Value::List(vec![string("b-‹id›"), string("a")]))
                .unwrap()
                .with_type(),
            "a, b-‹id›"
        );
    }
}
