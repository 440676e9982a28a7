//! The result of the CI gate: whether a pipeline should stop.
//!
//! A run is everything in one log. The good run is the reference, and the bad run is the one being
//! judged. An [`Effect`] is something that the bad run does and the good run does not, such as
//! deleting a resource. The user lists the kinds of effect to fail on with `--fail-on`, and
//! [`Gate`] holds the answer. A unit is a root module that Terragrunt runs.

use serde::{Deserialize, Serialize};

use super::{Action, Address, Totals, display_as_serialized};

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
    Warning,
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
    /// The units or plans that only the good run has. Each fails the gate.
    pub missing_units: Vec<String>,
    /// Null unless the result is `undecided`.
    pub undecided: Option<Undecided>,
}

/// Why the logs cannot show whether the gate passes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "reason", rename_all = "snake_case")]
pub(crate) enum Undecided {
    /// Terraform's `Plan:` line counts other changes than those that were read.
    TotalsDisagree { stated: Totals, read: Totals },
    /// The plan has an action that this release does not know.
    UnknownAction { vertex: Address },
    /// The bad run ended before it had a whole plan.
    NoPlan,
    /// The bad log was captured in a way that leaves its actions out.
    ActionsNotShown,
    /// The bad log was captured in a way that leaves its warnings out.
    WarningsNotShown,
    /// Both runs have this action, but a log omits the values that would show it to be the same.
    ValuesNotShown { effect: Effect },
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
    /// Whether only a plan or an apply can show an effect of this kind.
    pub(crate) fn needs_plan(self) -> bool {
        !matches!(self, EffectKind::Error | EffectKind::Warning)
    }

    /// `None` for an action that no kind of effect covers.
    pub(crate) fn of(action: Action) -> Option<EffectKind> {
        match action {
            Action::Create => Some(EffectKind::Create),
            Action::Update => Some(EffectKind::Update),
            Action::Delete => Some(EffectKind::Delete),
            Action::Replace
            | Action::ReplaceCreateFirst
            | Action::ReplaceInEitherOrder
            | Action::ReplaceKeepingOld => Some(EffectKind::Replace),
            Action::Read
            | Action::Forget
            | Action::Invoke
            | Action::Unrecognised
            | Action::Nothing => None,
        }
    }
}
