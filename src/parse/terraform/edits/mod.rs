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

mod alignment;
mod lists;

use foldhash::{HashMap, HashSet};

use self::alignment::width;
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
            self.nested_elements(&path, before, after, new.line);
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
