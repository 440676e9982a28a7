//! Collects the invocations of `action` blocks in a plan's text or JSON.
//!
//! Several resource instances can invoke one block, each with its own values. The text does not
//! print the block's instance keys, so all invocations belong to one vertex. There they are told
//! apart by number, as in `config[1].command`, and `(invoked)` lists what triggers each.

use std::collections::BTreeMap;

use super::{After, Attribute, Event, Out, ValueSource};
use crate::model::{INVOKED, LineNumber, Path, Value};

/// The path of the values of a single invocation.
const CONFIG: &str = "config[0]";

#[derive(Default)]
pub(super) struct Invocations {
    by_block: BTreeMap<String, Vec<Invocation>>,
}

pub(super) struct Invocation {
    pub trigger: Trigger,
    /// Their paths start with `config[0]`.
    pub attributes: Vec<Attribute>,
    pub line: LineNumber,
}

/// What causes an invocation. The JSON lists invocations in any order, so they are sorted by this.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trigger {
    /// The resource instance that changes, or for `-invoke` the action's own address.
    pub address: String,
    pub timing: TriggerTiming,
    /// The indexes of the `action_trigger` block, and of the action in its list. The text has none,
    /// and prints a resource's invocations in this order.
    pub position: [u64; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TriggerTiming {
    /// By the flag `-invoke`.
    #[default]
    Directly,
    Before,
    After,
}

impl Invocations {
    /// `block` is the address of the `action` block, without instance keys.
    pub(super) fn add(&mut self, block: String, invocation: Invocation) {
        self.by_block.entry(block).or_default().push(invocation);
    }

    /// Emits the attributes of each block.
    pub(super) fn finish(&mut self, out: &mut Out<'_>) {
        for (block, mut invocations) in std::mem::take(&mut self.by_block) {
            invocations.sort_by(|left, right| left.trigger.cmp(&right.trigger));
            let numbered = invocations.into_iter().enumerate();
            out.emit(Event::Attributes {
                vertex: &block,
                attributes: numbered
                    .flat_map(|(index, it)| it.into_attributes(index))
                    .collect(),
                source: ValueSource::Plan,
            });
        }
    }
}

impl Invocation {
    fn into_attributes(mut self, index: usize) -> Vec<Attribute> {
        for attribute in &mut self.attributes {
            if let Some(inner) = attribute.path.as_str().strip_prefix(CONFIG) {
                attribute.path = Path::as_logged(&format!("config[{index}]{inner}"));
            }
        }
        let cause = match self.trigger.timing {
            TriggerTiming::Directly => "directly".to_owned(),
            TriggerTiming::Before => format!("before {}", self.trigger.address),
            TriggerTiming::After => format!("after {}", self.trigger.address),
        };
        self.attributes.push(Attribute {
            path: Path::named(INVOKED).each(),
            before: None,
            after: After::Set(Value::String(cause.into())),
            line: self.line,
        });
        self.attributes
    }
}
