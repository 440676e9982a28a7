//! Builds one list, object or `jsonencode(` call of a plan's text from the lines inside it.
//!
//! It collects the old and the new value side by side: a line with `-` belongs to the old one, a
//! line with `+` to the new one, and any other to both.

use super::literals::Sign;
use crate::model::tree::{Node, Shape};
use crate::model::{LineNumber, Raw, Value};

/// The old and the new value of something. Either may be absent.
#[derive(Default)]
pub(super) struct Sides {
    pub old: Option<Node>,
    pub new: Option<Node>,
}

impl Sides {
    /// One printed value, on the sides that its sign gives.
    pub(super) fn of(node: Node, sign: Sign) -> Sides {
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

    pub(super) fn nodes(&mut self) -> impl Iterator<Item = &mut Node> {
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
pub(super) enum Kind {
    List,
    Object,
    Json,
    /// A call such as `tolist(`, which only gives the type of the value inside it.
    Conversion,
}

impl Kind {
    /// The kind of value that `text` opens. It must match exactly, so that a stray log line that
    /// ends in a bracket is not taken for an opening.
    pub(super) fn opened_by(text: &str) -> Option<Kind> {
        match text {
            "{" | "tomap({" => Some(Kind::Object),
            "[" | "tolist([" | "toset([" => Some(Kind::List),
            "jsonencode(" => Some(Kind::Json),
            "tolist(" | "toset(" | "tomap(" => Some(Kind::Conversion),
            _ => None,
        }
    }
}

pub(super) struct Frame {
    pub kind: Kind,
    line: LineNumber,
    /// The members of the old value and of the new one. A list's elements have empty names.
    parts: [Vec<(Raw, Node)>; 2],
    /// The names of its nested blocks.
    blocks: Vec<Raw>,
    /// At least one unchanged element is printed in it.
    has_context: bool,
    /// `# (2 unchanged blocks hidden)`
    pub hides_blocks: bool,
    /// `# At least one attribute in this block is (or was) sensitive,`
    pub is_sensitive: bool,
}

impl Frame {
    pub(super) fn new(kind: Kind, line: LineNumber) -> Frame {
        Frame {
            kind,
            line,
            parts: Default::default(),
            blocks: Vec::new(),
            has_context: false,
            hides_blocks: false,
            is_sensitive: false,
        }
    }

    pub(super) fn add(&mut self, slot: Slot, sign: Sign, sides: Sides) {
        self.has_context |= sign == Sign::Context;
        if let Slot::Block(name) = &slot
            && self.blocks.last() != Some(name)
        {
            self.blocks.push(name.clone());
        }
        for (parts, node) in self.parts.iter_mut().zip([sides.old, sides.new]) {
            let Some(node) = node else { continue };
            match &slot {
                Slot::Member(name) => parts.push((name.clone(), node)),
                Slot::Block(name) => add_block(parts, name, node),
                Slot::Element => parts.push((Raw::new(), node)),
            }
        }
    }

    /// Adds a placeholder for `# (3 unchanged elements hidden)`, or for hidden attributes.
    pub(super) fn add_hidden(&mut self, count: u32, line: LineNumber) {
        let hidden = Node::new(
            Shape::Leaf(Value::Unprinted {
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
        if let Some(new) = &mut sides.new {
            new.is_edited |= self.is_sensitive && sign == Sign::Changed;
        }
        sides
    }

    fn node(&self, mut parts: Vec<(Raw, Node)>) -> Option<Node> {
        let shape = match self.kind {
            _ if self.is_sensitive => Shape::Leaf(Value::Sensitive(None)),
            Kind::Conversion => return parts.pop().map(|(_, node)| node),
            Kind::Json => Shape::Json(Box::new(parts.pop()?.1)),
            Kind::Object => {
                if self.hides_blocks {
                    self.add_hidden_blocks(&mut parts);
                }
                Shape::object(parts)
            }
            Kind::List => {
                let mut elements: Vec<_> = parts.into_iter().map(|(_, node)| node).collect();
                // A list prints the neighbours of each change, and marks hidden elements where they
                // are. A set prints no neighbours and counts all hidden elements at its end. So
                // positions are known only if an unchanged element was printed.
                for element in &mut elements {
                    if let Shape::Leaf(Value::Unprinted { is_placed, .. }) = &mut element.shape {
                        *is_placed = self.has_context;
                    }
                }
                Shape::list(elements)
            }
        };
        Some(Node::new(shape, self.line))
    }

    /// Adds a placeholder to each type of nested block. `# (2 unchanged blocks hidden)` counts all
    /// types together, so any type may have hidden blocks, in any position.
    fn add_hidden_blocks(&self, parts: &mut Vec<(Raw, Node)>) {
        let hidden = Node::new(
            Shape::Leaf(Value::Unprinted {
                count: 0,
                is_placed: false,
            }),
            self.line,
        );
        let mut lacking: indexmap::IndexSet<&Raw> = self.blocks.iter().collect();
        for (name, node) in parts.iter_mut() {
            if lacking.swap_remove(name)
                && let Shape::List(blocks) = &mut node.shape
            {
                blocks.push(hidden.clone());
            }
        }
        for name in lacking {
            add_block(parts, name, hidden.clone());
        }
        parts.push((Raw::new(), hidden));
    }
}

/// Appends a block to the list of its type. Blocks of one type are printed together, so only the
/// last member is checked.
fn add_block(parts: &mut Vec<(Raw, Node)>, name: &Raw, block: Node) {
    match parts.last_mut() {
        Some((
            last,
            Node {
                shape: Shape::List(blocks),
                ..
            },
        )) if last == name => blocks.push(block),
        _ => {
            let line = block.line;
            parts.push((name.clone(), Node::new(Shape::List(vec![block]), line)));
        }
    }
}
