//! Turns the old and the new tree of a value into attributes, each with its path.
//!
//! Plan text, `-json` and plan JSON all come through here. Releases print one edit of a list in
//! different ways, so the printed signs are not trusted: the two lists are aligned again.
//!
//! Plan text hides sensitive values. It also hides unchanged parts and prints only their count, as
//! in `# (3 unchanged elements hidden)`. Such a count is a placeholder node, for which
//! `unprinted_count` is `Some`. Context is an unchanged value that is listed but never compared
//! between runs. A pseudo-attribute, named by a `Marker`, records something about a value other
//! than its content.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::list_alignment::{
    Aligned, aligned_by_content, anchors, displaces_sensitive, have_same_layout, is_ambiguous,
    numbers_by_content, numbers_of_hidden, width, without_assumed_equals,
};
use super::{After, Attribute, Printed};
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{Action, LineNumber, Marker, Path, Raw, SensitivityChange, Value};

#[derive(Default)]
pub(super) struct Edits {
    pub attributes: Vec<Attribute>,
    /// The paths that force a replacement.
    pub forcing: Vec<Path<Raw>>,
    /// Whether to list unchanged attributes too. Plan text prints only a few, such as `id`, and
    /// they show which ids were generated. JSON holds every unchanged attribute, so for JSON they
    /// are left out.
    pub lists_unchanged: bool,
    /// Whether the value being compared is inside an edited list.
    is_in_edited_list: bool,
}

/// What a change does to a whole value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PartChange {
    Added,
    Removed,
    /// Unchanged, but inside an edited list, where it shows which element an edit is in. It is
    /// compared if both logs show it.
    Kept,
    /// Unchanged, and listed only as context.
    Unchanged,
}

impl Edits {
    /// For the values in plan text. The default is for JSON.
    pub(super) fn of_text() -> Edits {
        Edits {
            lists_unchanged: true,
            ..Edits::default()
        }
    }

    /// Lists what changes from `old` to `new`, under `path`. Either may be absent.
    pub(super) fn between(
        &mut self,
        path: Path<Raw>,
        old: Option<&ValueNode>,
        new: Option<&ValueNode>,
    ) {
        match (old, new) {
            (Some(old), Some(new)) if !new.is_unchanged_from(old) => self.changed(path, old, new),
            (Some(_), Some(new)) if self.is_in_edited_list => {
                self.whole(path, new, PartChange::Kept)
            }
            (Some(_), Some(new)) => self.unchanged(path, new),
            (Some(old), None) => self.whole(path, old, PartChange::Removed),
            (None, Some(new)) => self.whole(path, new, PartChange::Added),
            (None, None) => {}
        }
    }

    /// The attributes of a resource that has `action` planned for it.
    pub(super) fn of_resource(
        &mut self,
        action: Action,
        old: Option<&ValueNode>,
        new: Option<&ValueNode>,
    ) {
        let root = Path::default();
        let [before, after] =
            [old, new].map(|side| side.and_then(ValueNode::members).unwrap_or(&[]));
        if matches!(action, Action::Delete | Action::Forget) {
            // The action already says that all attributes disappear, so do not list each as
            // removed.
            if let Some(old) = old
                && !before.is_empty()
            {
                self.unchanged(root, old);
            }
            return;
        }
        self.attributes.reserve(after.len());
        self.members(&root, before, after);
        // A data source is read afresh, and releases differ in whether they print its old values,
        // so drop the removals.
        if action == Action::Read {
            self.attributes
                .retain(|attribute| attribute.after != After::Removed);
        }
    }

    /// Lists a value as context, such as what a destroyed object held.
    fn unchanged(&mut self, path: Path<Raw>, node: &ValueNode) {
        if self.lists_unchanged {
            self.whole(path, node, PartChange::Unchanged);
        }
    }

    fn changed(&mut self, path: Path<Raw>, old: &ValueNode, new: &ValueNode) {
        if old.forces_replacement || new.forces_replacement {
            self.forcing.push(path.clone());
        }
        if new.is_null() {
            return self.whole(path, old, PartChange::Removed);
        }
        if old.is_null() {
            return self.whole(path, new, PartChange::Added);
        }
        if old.is_sensitive || new.is_sensitive {
            if old.is_sensitive != new.is_sensitive {
                let digest = new.content_digest();
                // The plan shows whether the value stays the same in two cases: one line prints
                // both sides, or neither side is printed as `(sensitive value)`.
                let is_comparable = old.line == new.line
                    || (!old.is_printed_as_sensitive() && !new.is_printed_as_sensitive());
                let keeps_value =
                    is_comparable.then(|| digest.is_some() && digest == old.content_digest());
                self.sensitivity(&path, new.is_sensitive, keeps_value, new.line);
            }
            // `hidden` gives a `Value::Sensitive`, which has at most a digest of the content.
            return self.push(path, Some(old.hidden()), After::Set(new.hidden()), new.line);
        }
        match (&old.shape, &new.shape) {
            (ValueShape::Leaf(before), ValueShape::Leaf(after)) => {
                self.push(
                    path,
                    Some(before.clone()),
                    After::Set(after.clone()),
                    new.line,
                );
            }
            (ValueShape::Json(old), ValueShape::Json(new)) => {
                self.between(path, Some(old), Some(new))
            }
            _ => self.parts(path, old, new),
        }
    }

    /// Lists the changes inside two lists or objects, or between values of different types.
    fn parts(&mut self, path: Path<Raw>, old: &ValueNode, new: &ValueNode) {
        if let Some((before, after)) = old.members().zip(new.members()) {
            self.members(&path, before, after);
        } else if let Some((before, after)) = old.elements().zip(new.elements()) {
            if before.iter().chain(after).all(is_plain) {
                return self.plain_elements(&path, before, after);
            }
            let numbers = if self.lists_unchanged {
                numbers_of_hidden(before, after)
            } else {
                numbers_by_content(before, after)
            };
            if let Some(numbers) = numbers {
                let numbers = Value::Untyped(numbers.to_string().into());
                let marked = path.child(Marker::Elements.name());
                self.push(marked, Some(numbers), After::Kept, new.line);
            }
            self.numbered_elements(&path, before, after);
        } else {
            if matches!(new.shape, ValueShape::Leaf(Value::Unknown)) {
                // The new value is `(known after apply)`, so the old parts are only context.
                self.unchanged(path.clone(), old);
            } else if is_empty_string(new)
                && path.may_be_in_block()
                && matches!(old.shape, ValueShape::Object(_))
            {
                // An object becomes `""`, which some releases print as a removal.
                self.whole(path.clone(), old, PartChange::Removed);
            } else {
                // The value is replaced by one of another type. Only the new value's path is listed
                // as forcing a replacement.
                let forcing_count = self.forcing.len();
                self.whole(path.former(), old, PartChange::Removed);
                self.forcing.truncate(forcing_count);
            }
            return self.whole(path, new, PartChange::Added);
        }
        // The new value is a list or an object here, so if it is a leaf, it is empty. Record that,
        // to distinguish it from a value that was removed.
        if let ValueShape::Leaf(empty) = &new.shape {
            self.push(path, None, After::Set(empty.clone()), new.line);
        }
    }

    fn members(
        &mut self,
        path: &Path<Raw>,
        before: &[(Raw, ValueNode)],
        after: &[(Raw, ValueNode)],
    ) {
        let mut old: HashMap<&str, &ValueNode> = before
            .iter()
            .map(|(name, node)| (name.as_str(), node))
            .collect();
        // The value of the pseudo-attribute that marks a key which is set to null.
        let nulled = if nulls_every_member(before, after) {
            Marker::ALL_NULLED
        } else {
            Marker::NULLED
        };
        let has_only_nulls = after.iter().all(|(_, node)| node.is_null());
        for (name, new) in after {
            // Most objects are new, and then no name needs hashing.
            let old = if old.is_empty() {
                None
            } else {
                old.remove(name.as_str())
            };
            if new.unprinted_count().is_some() {
                continue;
            }
            let path = path.child(name);
            // Only a resource or block that already exists is zeroed, and it has old members.
            if old.is_none() && !before.is_empty() && is_zeroed_secret(&path, new) {
                self.push(path, None, After::Set(Value::String(Raw::new())), new.line);
                continue;
            }
            // In a map or object value, a key that is set to null differs from a key that is
            // removed. In a block the two are the same.
            if new.is_null() && old.is_some_and(|old| !old.is_null()) && !path.may_be_in_block() {
                let kept = After::Set(Value::Untyped(nulled.into()));
                self.push(path.child(Marker::Nulled.name()), None, kept, new.line);
            }
            // No other fact would show that such an object stays.
            if has_only_nulls && old.is_some_and(ValueNode::is_null) && !path.may_be_in_block() {
                self.leaf(path, new, PartChange::Kept);
                continue;
            }
            self.between(path, old, Some(new));
        }
        // The members that are left in `old` are not in the new object.
        for (name, node) in before {
            if old.contains_key(name.as_str()) && node.unprinted_count().is_none() {
                self.whole(path.child(name), node, PartChange::Removed);
            }
        }
    }

    /// Compares two lists of plain values. All elements get the same path, and are gathered into
    /// one old and one new list by a later stage.
    fn plain_elements(&mut self, path: &Path<Raw>, before: &[ValueNode], after: &[ValueNode]) {
        // Detect a change of sensitivity by counting the sensitive elements. Releases pair old and
        // new elements in different ways, but agree on the counts.
        let [old_sensitive, new_sensitive] =
            [before, after].map(|list| list.iter().filter(|it| it.is_sensitive).count());
        let sensitive_trend = new_sensitive.cmp(&old_sensitive);
        let public_trend = (after.len() - new_sensitive).cmp(&(before.len() - old_sensitive));
        // One count rose and the other fell, so some element became sensitive or stopped being so.
        if sensitive_trend.is_ne() && sensitive_trend == public_trend.reverse() {
            self.sensitivity(
                path,
                sensitive_trend.is_gt(),
                keeps_values(before, after),
                after.first().map_or(0, |it| it.line),
            );
        }
        let elements = aligned_by_content(before, after);
        if old_sensitive > 0 {
            self.hidden_changes(path, &elements);
        }
        for element in elements {
            match element {
                Aligned::Both(old, new) if new.is_unchanged_from(old) => {
                    self.leaf(path.each(), new, PartChange::Kept)
                }
                changed => {
                    let (old, new) = changed.left_and_right();
                    if let Some(old) = old {
                        self.leaf(path.each(), old, PartChange::Removed);
                    }
                    if let Some(new) = new {
                        self.leaf(path.each(), new, PartChange::Added);
                    }
                }
            }
        }
    }

    /// Lists a pseudo-attribute with the indexes of a list's sensitive elements that are added,
    /// changed or moved.
    fn hidden_changes(&mut self, path: &Path<Raw>, elements: &[Aligned<'_>]) {
        let mut secrets = Vec::new();
        let mut index = 0;
        for element in elements {
            let (old, Some(new)) = (*element).left_and_right() else {
                continue;
            };
            // Two that read the same are known to be equal only if one line prints both.
            let is_kept = old.is_some_and(|old| old.line == new.line && new.is_unchanged_from(old));
            if new.is_sensitive && !is_kept {
                secrets.push((index, new.line));
            }
            index += width(new);
        }
        if let Some((_, line)) = secrets.first() {
            let indexes = secrets
                .iter()
                .map(|(index, _)| format!("[{index}]"))
                .join(", ");
            let indexes = After::Set(Value::Untyped(indexes.into()));
            self.push(
                path.child(Marker::HiddenChanges.name()),
                None,
                indexes,
                *line,
            );
        }
    }

    /// Compares two lists of objects or lists. Each element gets an index in its path.
    fn numbered_elements(&mut self, path: &Path<Raw>, before: &[ValueNode], after: &[ValueNode]) {
        let length = |list: &[ValueNode]| list.iter().map(width).sum::<usize>();
        // A count such as `# (3 unchanged elements hidden)` that does not say where those elements
        // are. If the list has such a count, no element's index is known.
        let unplaced = after.iter().find_map(|node| match node.shape {
            ValueShape::Leaf(Value::Unprinted {
                count,
                is_placed: false,
            }) => Some((count, node.line)),
            _ => None,
        });
        if let Some((count, line)) = unplaced {
            let hidden = Value::Unprinted {
                count,
                is_placed: false,
            };
            self.push(path.unplaced_mark(), Some(hidden), After::Kept, line);
        }

        // An anchor is an element that is hidden in whole or in part. Pair the elements by position
        // if the lists are equally long and each anchor has the same position in both. But a
        // secret must not be paired with an unrelated value, since both are then hidden.
        let is_by_place = have_same_layout(before, after)
            && anchors(before, after).all(|(old, new)| old == new)
            && !displaces_sensitive(before, after);
        let elements: Vec<_> = if is_by_place {
            before.iter().zip_longest(after).collect()
        } else {
            aligned_by_content(before, after)
        };
        // An old and a new element are known to have equal hidden parts only if they were printed
        // together. Detect when this alignment may have given a partly hidden element another
        // partner.
        let is_misaligned = |element: &Aligned<'_>| {
            let (old, new) = (*element).left_and_right();
            let is_as_printed = is_by_place && old.map(|it| it.line) == new.map(|it| it.line);
            let is_partial =
                |node: &ValueNode| node.unprinted_count().is_none() && node.is_partial();
            // All sensitive values read the same, so the wrong two elements may have been paired.
            let is_guess = old.zip(new).is_some_and(|(old, new)| {
                old.line != new.line
                    && [old, new]
                        .iter()
                        .all(|it| it.has_part(ValueNode::is_printed_as_sensitive))
            });
            is_guess || (!is_as_printed && old.into_iter().chain(new).any(is_partial))
        };
        // Another release may compare two lists of equal length position by position, even where
        // elements move, or take another element for the one that moves. In those cases, and for a
        // misaligned element, mark the list as one whose pairing depends on the release.
        let has_moved =
            !is_by_place && (length(before) == length(after) || is_ambiguous(&elements));
        if unplaced.is_none()
            && let Some(first) = after.first()
            && (has_moved || elements.iter().any(is_misaligned))
        {
            self.push(
                path.unplaced_mark(),
                Some(Value::PAIRED_BY_RELEASE),
                After::Kept,
                first.line,
            );
        }

        let was_in_edited_list = std::mem::replace(&mut self.is_in_edited_list, true);
        let mut old_index = 0;
        let mut new_index = 0;
        // Counts the printed elements, and stands in for the index where no index is known.
        let mut ordinal = 0;
        let new_length = length(after);
        for element in without_assumed_equals(elements) {
            let (old, new) = element.left_and_right();
            // A placeholder is not listed, but it advances the indexes by its count.
            if new.or(old).and_then(ValueNode::unprinted_count).is_none() {
                ordinal += 1;
                // A removed element keeps its plain index only if no new element has that index.
                let path = if unplaced.is_some() {
                    path.unplaced(ordinal)
                } else if new.is_some() {
                    path.index(new_index)
                } else if old_index >= new_length {
                    path.index(old_index)
                } else {
                    path.old_index(old_index)
                };
                // The removal of the old content alone would not show that the element stays.
                if let Some((old, new)) = old.zip(new)
                    && new.is_null()
                    && !old.is_null()
                {
                    let kept = After::Set(Value::Untyped(Marker::NULLED.into()));
                    self.push(path.child(Marker::Nulled.name()), None, kept, new.line);
                }
                self.between(path, old, new);
            }
            old_index += old.map_or(0, width);
            new_index += new.map_or(0, width);
        }
        self.is_in_edited_list = was_in_edited_list;
    }

    /// Lists every leaf of a value that is added, removed or left alone as a whole.
    fn whole(&mut self, path: Path<Raw>, node: &ValueNode, change: PartChange) {
        // An unchanged sensitive value has nothing to compare, so treat it as context.
        if node.is_sensitive && change == PartChange::Kept {
            return self.leaf(path, node, PartChange::Unchanged);
        }
        // A provider pairs blocks by index, so one that is new by its content may exist already.
        if change == PartChange::Added && self.is_in_edited_list && is_zeroed_secret(&path, node) {
            return self.push(path, None, After::Set(Value::String(Raw::new())), node.line);
        }
        if node.is_sensitive || matches!(node.shape, ValueShape::Leaf(_)) {
            return self.leaf(path, node, change);
        }
        if node.forces_replacement {
            self.forcing.push(path.clone());
        }
        match &node.shape {
            ValueShape::Json(inner) => {
                if change == PartChange::Added {
                    let encoding = After::Set(Value::Untyped("JSON in a string".into()));
                    self.push(
                        path.child(Marker::Encoding.name()),
                        None,
                        encoding,
                        node.line,
                    );
                }
                self.whole(path, inner, change);
            }
            ValueShape::Object(members) => {
                for (name, member) in members
                    .iter()
                    .filter(|(_, it)| it.unprinted_count().is_none())
                {
                    self.whole(path.child(name), member, change);
                }
            }
            ValueShape::List(elements) if elements.iter().all(is_plain) => {
                // A removed list is one removal. Its elements are then listed only as context.
                let mut change = change;
                if change == PartChange::Removed {
                    let old = Value::List(elements.iter().filter_map(ValueNode::leaf).collect());
                    self.push(path.clone(), Some(old), After::Removed, node.line);
                    change = PartChange::Unchanged;
                }
                for element in elements {
                    self.leaf(path.each(), element, change);
                }
            }
            ValueShape::List(elements) => {
                let mut index = 0;
                for element in elements {
                    if element.unprinted_count().is_none() {
                        self.whole(path.index(index), element, change);
                    }
                    index += width(element);
                }
            }
            ValueShape::Leaf(_) => {}
        }
    }

    fn leaf(&mut self, path: Path<Raw>, node: &ValueNode, change: PartChange) {
        let value = match node.leaf() {
            // Plan text hides this value only because the other side is sensitive. The JSON shows
            // the value, so mark it uncertain to avoid a false difference between text and JSON.
            Some(Value::Sensitive(_)) if !node.is_sensitive => Value::Uncertain,
            Some(value) => value,
            None => return,
        };
        if node.forces_replacement {
            self.forcing.push(path.clone());
        }
        match change {
            PartChange::Added => self.push(path, None, After::Set(value), node.line),
            PartChange::Removed => self.push(path, Some(value), After::Removed, node.line),
            PartChange::Kept => self.push(path, Some(value), After::Kept, node.line),
            PartChange::Unchanged if self.lists_unchanged => {
                self.push(path, Some(value), After::Unchanged, node.line)
            }
            PartChange::Unchanged => {}
        }
    }

    /// Lists a pseudo-attribute for a change of sensitivity: the value at `path` became sensitive,
    /// or stopped being so. `keeps_value` is `None` if the plan does not show whether the value
    /// stays the same.
    fn sensitivity(
        &mut self,
        path: &Path<Raw>,
        is_sensitive: bool,
        keeps_value: Option<bool>,
        line: LineNumber,
    ) {
        let change = SensitivityChange {
            is_sensitive,
            keeps_value,
        };
        self.push(
            path.child(Marker::Sensitivity.name()),
            None,
            After::Set(Value::Untyped(change.words().into())),
            line,
        );
    }

    fn push(&mut self, path: Path<Raw>, before: Option<Printed>, after: After, line: LineNumber) {
        self.attributes.push(Attribute {
            path,
            before,
            after,
            line,
        });
    }
}

/// Whether the new object has members, and each member has changed from a value to null. A
/// sensitive value does not count, since the text prints it as changed and not as removed.
fn nulls_every_member(before: &[(Raw, ValueNode)], after: &[(Raw, ValueNode)]) -> bool {
    if after.is_empty() || !after.iter().all(|(_, node)| node.is_null()) {
        return false;
    }
    let with_values = before
        .iter()
        .filter(|(_, node)| !node.is_null() && !node.is_sensitive);
    let had_values: HashSet<&Raw> = with_values.map(|(name, _)| name).collect();
    after.iter().all(|(name, _)| had_values.contains(name))
}

/// The old provider SDK turns an unset secret into "", and a plan's text does not print that.
fn is_zeroed_secret(path: &Path<Raw>, node: &ValueNode) -> bool {
    node.is_sensitive && is_empty_string(node) && path.may_be_in_block() && !path.is_element()
}

fn is_empty_string(node: &ValueNode) -> bool {
    matches!(&node.shape, ValueShape::Leaf(Value::String(text)) if text.is_empty())
}

/// Whether a list element is a plain value, which gets no index in its path. An empty block is not
/// plain.
fn is_plain(node: &ValueNode) -> bool {
    node.is_sensitive || matches!(&node.shape, ValueShape::Leaf(value) if *value != Value::EmptyMap)
}

/// Whether only the sensitivity of a list's elements changes. `None` if a plan's text does not
/// show that.
fn keeps_values(before: &[ValueNode], after: &[ValueNode]) -> Option<bool> {
    let [old, new] = [before, after].map(|list| {
        list.iter()
            .map(ValueNode::content_digest)
            .collect::<Option<Vec<_>>>()
    });
    // Two hidden values are known to be equal only if one line prints both.
    let is_known = |(old, new): (&ValueNode, &ValueNode)| {
        !new.is_printed_as_sensitive() || old.line == new.line
    };
    if new.is_some() && old == new && before.iter().zip(after).all(is_known) {
        return Some(true);
    }
    let mut hidden = before
        .iter()
        .chain(after)
        .filter(|node| node.is_printed_as_sensitive())
        .peekable();
    // The values count as changed if no element is printed as `(sensitive value)`, or if such an
    // element is marked as edited.
    let has_changed = hidden.peek().is_none() || hidden.any(|node| node.is_edited);
    if has_changed { Some(false) } else { None }
}
