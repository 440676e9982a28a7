//! Builds one list, object or `jsonencode(` call of a plan's text from the lines inside it.
//!
//! Until its closing bracket is read, such a value is an `OpenValue`, also called a frame because
//! open values nest on a stack.
//!
//! A frame collects the old and the new value side by side: a line with `-` belongs to the old one,
//! a line with `+` to the new one, and any other to both. The old and the new value are the two
//! sides.
//!
//! A plan hides unchanged parts and prints only their count. A `Value::Unprinted` placeholder
//! stands for them.

use super::literals::Sign;
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{LineNumber, Raw, Value};

/// The old and the new value of something. Either may be absent.
#[derive(Default)]
pub(super) struct Sides {
    pub old: Option<ValueNode>,
    pub new: Option<ValueNode>,
}

impl Sides {
    /// One printed value, on the sides that its sign gives.
    pub(super) fn of(node: ValueNode, sign: Sign) -> Sides {
        match sign {
            Sign::Added => Sides {
                old: None,
                new: Some(node),
            },
            Sign::Removed => Sides {
                old: Some(node),
                new: None,
            },
            Sign::Changed | Sign::Context => Sides {
                old: Some(node.clone()),
                new: Some(node),
            },
        }
    }

    pub(super) fn nodes(&mut self) -> impl Iterator<Item = &mut ValueNode> {
        self.old.iter_mut().chain(&mut self.new)
    }
}

/// Where a value goes in the frame around it.
#[derive(Clone)]
pub(super) enum Slot {
    /// `name = value`
    Member(Raw),
    /// `name {`, one of a list of blocks.
    Block(Raw),
    /// An element of a list, the content of a call, or the whole value.
    Element,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameKind {
    List,
    Object,
    Json,
    /// A call such as `tolist(`, which only gives the type of the value inside it.
    Conversion,
}

impl FrameKind {
    /// The kind of value that `text` opens. `text` must match exactly, so that a stray log line
    /// that ends in a bracket is not taken for an opening.
    pub(super) fn opened_by(text: &str) -> Option<FrameKind> {
        match text {
            "{" | "tomap({" => Some(FrameKind::Object),
            "[" | "tolist([" | "toset([" => Some(FrameKind::List),
            "jsonencode(" => Some(FrameKind::Json),
            "tolist(" | "toset(" | "tomap(" => Some(FrameKind::Conversion),
            _ => None,
        }
    }
}

pub(super) struct OpenValue {
    pub kind: FrameKind,
    line: LineNumber,
    /// The members of the old value and of the new one. A list's elements have empty names.
    parts: [Vec<(Raw, ValueNode)>; 2],
    /// The names of its nested blocks.
    blocks: Vec<Raw>,
    /// Whether at least one unchanged element is printed in the frame.
    has_context: bool,
    /// Whether at least one element is printed with `+`.
    has_addition: bool,
    /// Whether the latest part is printed with `-`.
    ends_in_removal: bool,
    /// Whether the frame has a line such as `# (2 unchanged blocks hidden)`.
    pub hides_blocks: bool,
    /// Whether the frame has the line
    /// `# At least one attribute in this block is (or was) sensitive,`.
    pub is_sensitive: bool,
}

impl OpenValue {
    pub(super) fn new(kind: FrameKind, line: LineNumber) -> OpenValue {
        OpenValue {
            kind,
            line,
            parts: Default::default(),
            blocks: Vec::new(),
            has_context: false,
            has_addition: false,
            ends_in_removal: false,
            hides_blocks: false,
            is_sensitive: false,
        }
    }

    pub(super) fn add(&mut self, slot: Slot, sign: Sign, mut sides: Sides) {
        self.has_context |= sign == Sign::Context;
        self.has_addition |= sign == Sign::Added;
        if let Slot::Block(name) = &slot
            && self.blocks.last() != Some(name)
        {
            self.blocks.push(name.clone());
        }
        let [old_parts, new_parts] = &mut self.parts;
        // An element takes the place of one that reads the same, so a sensitive part has changed.
        if self.kind == FrameKind::List
            && self.ends_in_removal
            && sign == Sign::Added
            && let (Some((_, old)), Some(new)) = (old_parts.last(), &mut sides.new)
            && new.is_unchanged_from(old)
        {
            mark_sensitive_as_edited(new);
        }
        self.ends_in_removal = sign == Sign::Removed;
        if let Some(old) = sides.old {
            add_part(old_parts, slot.clone(), old);
        }
        if let Some(new) = sides.new {
            add_part(new_parts, slot, new);
        }
    }

    /// Adds a placeholder for `# (3 unchanged elements hidden)`, or for hidden attributes.
    pub(super) fn add_hidden(&mut self, count: u32, line: LineNumber) {
        let hidden = ValueNode::new(
            ValueShape::Leaf(Value::Unprinted {
                count,
                is_placed: true,
            }),
            line,
        );
        for parts in &mut self.parts {
            parts.push((Raw::new(), hidden.clone()));
        }
    }

    /// Builds the old and the new value. `sign` is the sign of the opening line.
    pub(super) fn close(mut self, sign: Sign) -> Sides {
        let [old, new] = std::mem::take(&mut self.parts);
        let mut sides = Sides::default();
        if sign != Sign::Added {
            sides.old = self.node(old);
        }
        if sign != Sign::Removed {
            sides.new = self.node(new);
        }
        // Both sides of a sensitive block read the same, so only its `~` shows that it changed.
        if let Some(new) = &mut sides.new {
            new.is_edited |= self.is_sensitive && sign == Sign::Changed;
        }
        // Terraform printed an edit, and yet the two lists read the same. So a sensitive element
        // must have changed or moved.
        if self.kind == FrameKind::List
            && self.has_addition
            && let (Some(old), Some(new)) = (&sides.old, &mut sides.new)
            && new.is_unchanged_from(old)
        {
            mark_sensitive_as_edited(new);
        }
        sides
    }

    /// Builds one side from its parts. Returns `None` for a call that has no content on this side.
    fn node(&self, mut parts: Vec<(Raw, ValueNode)>) -> Option<ValueNode> {
        if self.is_sensitive {
            let sensitive = ValueShape::Leaf(Value::Sensitive(None));
            return Some(ValueNode::new(sensitive, self.line));
        }
        let shape = match self.kind {
            FrameKind::Conversion => return parts.pop().map(|(_, node)| node),
            FrameKind::Json => ValueShape::Json(Box::new(parts.pop()?.1)),
            FrameKind::Object => {
                if self.hides_blocks {
                    self.add_hidden_blocks(&mut parts);
                }
                ValueShape::object(parts)
            }
            FrameKind::List => {
                let mut elements: Vec<_> = parts.into_iter().map(|(_, node)| node).collect();
                // A list prints the neighbours of each change, and marks hidden elements where they
                // are. A set prints no neighbours and counts all hidden elements at its end. So
                // positions are known only if an unchanged element was printed.
                for element in &mut elements {
                    if let ValueShape::Leaf(Value::Unprinted { is_placed, .. }) = &mut element.shape
                    {
                        *is_placed = self.has_context;
                    }
                }
                ValueShape::list(elements)
            }
        };
        Some(ValueNode::new(shape, self.line))
    }

    /// Adds a placeholder to each type of nested block. `# (2 unchanged blocks hidden)` counts all
    /// types together, so any type may have hidden blocks, in any position.
    fn add_hidden_blocks(&self, parts: &mut Vec<(Raw, ValueNode)>) {
        // The count is 0 because the number of hidden blocks of each type is not known.
        let hidden = ValueNode::new(
            ValueShape::Leaf(Value::Unprinted {
                count: 0,
                is_placed: false,
            }),
            self.line,
        );
        // The types that have no placeholder yet. A type is missing from `parts` if all of its
        // printed blocks are on the other side of the change.
        let mut unmarked_types: indexmap::IndexSet<&Raw> = self.blocks.iter().collect();
        for (name, node) in parts.iter_mut() {
            if unmarked_types.swap_remove(name)
                && let ValueShape::List(blocks) = &mut node.shape
            {
                blocks.push(hidden.clone());
            }
        }
        for name in unmarked_types {
            add_block(parts, name, hidden.clone());
        }
        // This nameless placeholder stands for the types of which no block is printed.
        parts.push((Raw::new(), hidden));
    }
}

fn mark_sensitive_as_edited(node: &mut ValueNode) {
    match &mut node.shape {
        ValueShape::Leaf(value) => node.is_edited |= value.is_sensitive(),
        ValueShape::Json(inner) => mark_sensitive_as_edited(inner),
        ValueShape::List(elements) => elements.iter_mut().for_each(mark_sensitive_as_edited),
        ValueShape::Object(members) => {
            for (_, member) in members {
                mark_sensitive_as_edited(member);
            }
        }
    }
}

fn add_part(parts: &mut Vec<(Raw, ValueNode)>, slot: Slot, node: ValueNode) {
    match slot {
        Slot::Member(name) => parts.push((name, node)),
        Slot::Block(name) => add_block(parts, &name, node),
        Slot::Element => parts.push((Raw::new(), node)),
    }
}

/// Appends a block to the list of its type. Blocks of one type are printed together, so only the
/// last member is checked.
fn add_block(parts: &mut Vec<(Raw, ValueNode)>, name: &Raw, block: ValueNode) {
    if let Some((last_name, last)) = parts.last_mut()
        && last_name == name
        && let ValueShape::List(blocks) = &mut last.shape
    {
        blocks.push(block);
    } else {
        let line = block.line;
        parts.push((
            name.clone(),
            ValueNode::new(ValueShape::List(vec![block]), line),
        ));
    }
}
