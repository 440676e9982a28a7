//! What a run does that another did not, and whether a pipeline should stop for that.

use serde::{Deserialize, Serialize};

use super::{Action, Address, display_as_serialized};

// The order is from the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum EffectKind {
    Error,
    Delete,
    Replace,
    Drift,
    Update,
    Create,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Effect {
    pub kind: EffectKind,
    pub vertex: Option<Address>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Gate {
    pub fail_on: Vec<EffectKind>,
    pub result: GateResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum GateResult {
    Passes,
    Fails,
    /// The logs cannot show the actions that it asks about.
    Undecided,
}

display_as_serialized!(EffectKind);

impl EffectKind {
    pub(crate) fn of(action: Action) -> Option<EffectKind> {
        match action {
            Action::Create => Some(EffectKind::Create),
            Action::Update => Some(EffectKind::Update),
            Action::Delete => Some(EffectKind::Delete),
            Action::Replace
            | Action::ReplaceCreateFirst
            | Action::ReplaceInEitherOrder
            | Action::ReplaceKeepingOld => Some(EffectKind::Replace),
            Action::Read | Action::Forget | Action::Invoke | Action::Nothing => None,
        }
    }
}

impl Gate {
    /// `None` unless the user has named a kind to fail on.
    pub(crate) fn new(
        fail_on: &[EffectKind],
        effects: &[Effect],
        shows_actions: bool,
    ) -> Option<Gate> {
        let result = if effects.iter().any(|effect| fail_on.contains(&effect.kind)) {
            GateResult::Fails
        } else if shows_actions || fail_on.iter().all(|kind| *kind == EffectKind::Error) {
            GateResult::Passes
        } else {
            GateResult::Undecided
        };
        (!fail_on.is_empty()).then(|| Gate {
            fail_on: fail_on.to_vec(),
            result,
        })
    }
}
