//! The adapter that lets a log be compared with a snapshot of format 1.
//!
//! A snapshot is a file that saves the facts read from a log, such as each attribute's planned
//! value. Format 1 is the older snapshot format. It stored values without types, joined lists with
//! commas and wrote every path with dots. The lost detail cannot be restored, so this module
//! converts the log's facts to the same form. Reading the file itself is the job of
//! `snapshot/v1.rs`.
//!
//! A mask is a placeholder such as `‹id›`, which this tool puts in place of noise. A name that
//! starts with `stored_` here means "as format 1 stored it".

use super::{
    Address, Command, Content, Equality, Fact, FactRef, Key, KeyRef, Path, Piece, Run, Scope,
    Subject, Text, Unsure, Value,
};
use crate::model::redact::Safe;

/// Whether any of the run's facts come from a snapshot of format 1.
pub(crate) fn is_source_of(run: &Run) -> bool {
    run.commands
        .iter()
        .any(|command| command.capture.is_format_1)
}

/// Converts a run's facts to what format 1 would have stored.
pub(crate) fn convert(run: &mut Run) {
    for command in &mut run.commands {
        if !command.capture.is_format_1 {
            convert_command(command);
        }
    }
}

fn convert_command(command: &mut Command) {
    command.capture.is_format_1 = true;
    let facts = &mut command.facts;
    facts.table = facts
        .table
        .iter()
        .filter_map(|(key, fact)| stored_fact(key, fact))
        .collect();
    for call in &mut facts.calls {
        let parameters = call.parameters.iter();
        call.parameters = parameters
            .map(|(path, value)| (stored_path(path), value.clone()))
            .collect();
        if let Scope::Vertex(vertex) = &mut call.scope {
            *vertex = unmasked(vertex);
        }
    }
}

/// A fact as format 1 stored it. `None` if that format left it out.
fn stored_fact(key: KeyRef<'_>, fact: FactRef<'_>) -> Option<(Key, Fact)> {
    let key = stored_key(key, fact);
    let Some(value) = fact.value() else {
        return Some((key, fact.cloned()));
    };
    // Format 1 left out an empty value that replaces nothing. It did keep an output value that is
    // empty as a whole (its path is the root), unless that value is null.
    let is_whole_output = key.view().path().is_some_and(Path::is_root) && *value != Value::Null;
    let is_new_and_empty = value.is_empty() && fact.before().is_none();
    if key.fact_kind.holds_values() && is_new_and_empty && !is_whole_output {
        return None;
    }
    let before = fact.before().filter(|before| !before.is_empty());
    let stored = fact.with_content(Content::Value(untyped(value)?));
    Some((key, stored.with_before(before.and_then(untyped))))
}

/// The key under which format 1 stored a fact. The path of a list ended in `[]`.
pub(crate) fn stored_key(key: KeyRef<'_>, fact: FactRef<'_>) -> Key {
    let is_list = matches!(fact.value(), Some(Value::List(items)) if !items.is_empty());
    let subject = match key.subject {
        // A path that `is_shared` by a list's elements, such as `rule[].port`, has a `[]` already.
        Subject::Path(path) if is_list && !path.is_shared() => {
            Subject::Path(Path::from_text(stored_path(path).text().wrap("", "[]")))
        }
        Subject::Path(path) => Subject::Path(stored_path(path)),
        other => other.clone(),
    };
    Key {
        vertex: key.vertex.map(unmasked),
        fact_kind: key.fact_kind,
        subject,
    }
}

/// The scalars in a value, as format 1 wrote them. Text is split at each `, `, because that format
/// joined a list's elements in this way.
pub(crate) fn stored_words(value: &Value) -> Vec<Value> {
    match value {
        Value::List(items) => items.iter().flat_map(stored_words).collect(),
        // Format 1 dropped such elements from a list.
        Value::Null | Value::Unknown | Value::Uncertain | Value::Unprinted { .. } => Vec::new(),
        _ => {
            let text = text_of(value).shown;
            let mut words = Vec::new();
            let mut start = 0;
            for word in text.split(", ") {
                let end = start + word.len();
                // A null element is dropped, as in the arm above.
                if word != "null" {
                    words.push(Value::Untyped(text.slice(start..end).into()));
                }
                start = end + ", ".len();
            }
            words
        }
    }
}

/// Compares two texts when one is from format 1. That format stored a heredoc without its
/// indentation, and an updated heredoc as the diff that the plan prints. If the texts differ only
/// in such ways, the answer is `Unsure`, and not `Equal`.
pub(super) fn compare(left: &Text, right: &Text) -> Equality {
    match left.compare(right) {
        Equality::Different if agree(left, right) => Equality::Unsure(Unsure::Generated),
        answer => answer,
    }
}

/// Whether the texts may be the same value, given the ways in which format 1 altered text.
fn agree(left: &Text, right: &Text) -> bool {
    // Format 1 wrote a forward slash after the masked folders of a Windows path.
    let slashed = |text: &Text| Text::from(text.shown.map(|text| text.replace('\\', "/")));
    let has_folder = |text: &Text| text.has(|piece| matches!(piece, Piece::Folder(_)));
    if (has_folder(left) || has_folder(right))
        && (left.shown.contains('\\') || right.shown.contains('\\'))
    {
        return agree(&slashed(left), &slashed(right));
    }
    if left.agrees_loosely(right) {
        return true;
    }
    // A text with a secret in it can carry a digest of its real content. If both texts have a
    // digest, the comparison above has already shown that the texts differ.
    let both_have_digests = left.digest.is_some() && right.digest.is_some();
    !both_have_digests && (is_stored_heredoc(left, right) || is_stored_heredoc(right, left))
}

/// Whether `stored` is what format 1 would have made of `read`, a heredoc read from a log.
fn is_stored_heredoc(stored: &Text, read: &Text) -> bool {
    if !stored.shown.contains('\n') {
        return false;
    }
    let read = Text::from(
        read.shown
            .map(|text| textwrap::dedent(text).trim_end().to_owned()),
    );
    [stored.shown.clone(), stored.shown.map(new_side)]
        .into_iter()
        .any(|text| Text::from(text).agrees_loosely(&read))
}

/// The new text of a heredoc that is printed as a diff. Any other text is returned unchanged.
fn new_side(diff: &str) -> String {
    // Each line of a diff starts with `+ `, `- ` or two spaces, unless it is too short for that.
    const SIGN_LEN: usize = 2;
    let new_lines = diff
        .lines()
        .filter(|line| !line.starts_with('-'))
        .map(|line| line.get(SIGN_LEN..).unwrap_or(""));
    let is_diff = diff.lines().all(|line| {
        line.len() < SIGN_LEN || ["+ ", "- ", "  "].iter().any(|sign| line.starts_with(sign))
    });
    if is_diff {
        textwrap::dedent(&new_lines.collect::<Vec<_>>().join("\n"))
    } else {
        diff.to_owned()
    }
}

/// The address without masks in its keys. An address is normally compared by its `identity`, in
/// which a key that is a generated id is masked. Format 1 did not mask keys.
fn unmasked(address: &Address) -> Address {
    if address.identity() == address.text() {
        address.clone()
    } else {
        Address::new(address.text().clone())
    }
}

/// The path as format 1 wrote it: `labels.app.io` for `labels["app.io"]`.
pub(crate) fn stored_path(path: &Path) -> Path {
    Path::from_text(path.text().map(with_dots))
}

fn with_dots(mut rest: &str) -> String {
    let mut dotted = String::new();
    while let Some(start) = rest.find("[\"") {
        // The quoted name is a JSON string.
        let name_start = start + "[".len();
        let mut names =
            serde_json::Deserializer::from_str(&rest[name_start..]).into_iter::<String>();
        let Some(Ok(name)) = names.next() else { break };
        dotted.push_str(&rest[..start]);
        if !dotted.is_empty() {
            dotted.push('.');
        }
        dotted.push_str(&name);
        let name_end = name_start + names.byte_offset();
        rest = rest.get(name_end + "]".len()..).unwrap_or("");
    }
    dotted + rest
}

/// The value as format 1 stored it. `None` for a list of which format 1 kept nothing.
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
                // A list whose elements are all unknown, or have a part like `***`, was stored as
                // unknown. A list with only empty elements was left out.
                return (!kept.is_empty()).then_some(Value::Unknown);
            }
            // A list with a mask such as `‹id›` in it was stored sorted, with its secrets last.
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
    use crate::model::built::{number, path, string, text};

    #[test]
    fn a_stored_diff_agrees_with_its_new_side_only() {
        let stored = text("  a\n- b\n+ c");
        assert!(agree(&stored, &text(" a\n c")) && !agree(&stored, &text("a\nb")));
    }

    #[test]
    fn paths_and_lists_lose_their_structure() {
        assert_eq!(
            stored_path(&path(r#"["a.b"].c["d\"e"][0]"#)),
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
