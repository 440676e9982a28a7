//! What an upgrade changes in one stack (root module), and whether that is safe.
//!
//! A stack is planned twice against the same state. The plan before the upgrade takes the good side
//! of a comparison, and the plan after it the bad side.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::redact::Safe;
use super::{
    Action, Address, ChangeKind, Edit, EffectKind, Explanation, Finding, Path, Value, Warning,
    display_as_serialized,
};

// The order is from the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Answer {
    /// The plan newly replaces or deletes something, or fails.
    Unsafe,
    /// The plan before the upgrade fails, or a side cannot be set up or read.
    Unknown,
    /// The plan newly creates, updates, imports or forgets something, plans another value, or
    /// changes an output.
    Review,
    /// The plan does nothing new to a real object.
    Safe,
}

display_as_serialized!(Answer);

#[derive(Clone, Debug)]
pub(crate) struct UpgradeChange {
    pub vertex: Option<Address>,
    pub effect: UpgradeEffect,
    /// Whether it follows from another change.
    pub is_consequence: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum UpgradeEffect {
    /// The plan fails or crashes.
    Failure(Box<Finding>),
    /// The plan has an action that is not understood, or its actions do not add up to its totals.
    Misread,
    Action(Box<NewAction>),
    Import,
    /// Both plans have the action, but with other values. The finding says which, if there is one.
    Value(Option<Box<Finding>>),
    Output(Box<Finding>),
    /// Any other difference that is not known to be harmless, such as another backend.
    Other(Box<Finding>),
    Warning(Box<Warning>),
    /// An API operation that the plan before never calls.
    Operation {
        title: Safe,
        is_read: bool,
    },
    /// The state is upgraded between these schema versions.
    StateUpgrade(Value),
    /// The state gains a resource identity, or one of another version.
    Identity,
    /// The instance has moved from this address.
    Moved(Safe),
    /// Only the schema after the upgrade has the attribute, which is null, computed or at its
    /// default.
    NewAttribute(Path),
    /// Like `NewAttribute`, for the schema before the upgrade.
    DroppedAttribute(Path),
    /// Only the plan before the upgrade has this action.
    Undone(Action),
    /// A difference that does nothing to a real object, such as in a dependency.
    Harmless(ChangeKind),
}

/// An action that only the plan after the upgrade has.
#[derive(Clone, Debug)]
pub(crate) struct NewAction {
    pub action: Action,
    pub edits: Vec<Edit>,
    /// The attributes that force a replacement.
    pub forcing: Vec<Path>,
    /// For a delete, the instance that is created with the same values.
    pub successor: Option<Address>,
    pub because: Explanation,
}

/// What a plan's JSON shows of the providers' schemas, and of the configuration. It holds names,
/// and no values. A path here has no indexes, as in `rule.port`.
#[derive(Default)]
pub(crate) struct PlanShape {
    /// For each resource type, the paths of its attributes, those in nested blocks included.
    pub attributes: HashMap<String, HashSet<String>>,
    /// For each resource block, the paths that its configuration mentions.
    pub configured: HashMap<String, HashMap<String, Configured>>,
    /// The version of the identity of each resource type that stores one.
    pub identities: BTreeMap<String, u64>,
    /// The version constraints that the modules give each provider, by the provider's name.
    pub constraints: BTreeMap<String, std::collections::BTreeSet<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Configured {
    /// An expression sets it.
    Argument,
    /// It is written as a nested block. A `dynamic` block is not in a plan's JSON.
    Block,
}

impl UpgradeEffect {
    pub(crate) fn answer(&self) -> Answer {
        match self {
            UpgradeEffect::Failure(_) => Answer::Unsafe,
            UpgradeEffect::Misread => Answer::Unknown,
            UpgradeEffect::Action(new) => match EffectKind::of(new.action) {
                Some(EffectKind::Delete | EffectKind::Replace) => Answer::Unsafe,
                _ if new.action == Action::Read => Answer::Safe,
                _ => Answer::Review,
            },
            UpgradeEffect::Import
            | UpgradeEffect::Value(_)
            | UpgradeEffect::Output(_)
            | UpgradeEffect::Other(_)
            | UpgradeEffect::Operation { is_read: false, .. } => Answer::Review,
            UpgradeEffect::Warning(_)
            | UpgradeEffect::Operation { is_read: true, .. }
            | UpgradeEffect::StateUpgrade(_)
            | UpgradeEffect::Identity
            | UpgradeEffect::Moved(_)
            | UpgradeEffect::NewAttribute(_)
            | UpgradeEffect::DroppedAttribute(_)
            | UpgradeEffect::Undone(_)
            | UpgradeEffect::Harmless(_) => Answer::Safe,
        }
    }
}

impl UpgradeChange {
    pub(crate) fn new(vertex: Option<&Address>, effect: UpgradeEffect) -> UpgradeChange {
        UpgradeChange {
            vertex: vertex.cloned(),
            effect,
            is_consequence: false,
        }
    }
}
