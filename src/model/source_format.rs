//! The format in which a log shows a kind of fact. A fact is one thing that a Terraform command
//! did, such as planning a value for an attribute.
//!
//! A plan's text, its JSON and a TRACE log each list different attributes for the same change. So
//! if one log has a fact and the other lacks it, that counts as a difference only when both logs
//! show that kind of fact in the same format.

use strum::{AsRefStr, EnumString};

use crate::model::redact::Safe;

/// A source format. The serialized names are those that snapshot files use.
#[derive(Clone, Debug, PartialEq, Eq, AsRefStr, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum SourceFormat {
    /// For a kind of fact that every log shows in the same way.
    #[strum(serialize = "")]
    Any,
    /// The output of `terraform show -json PLAN`.
    #[strum(serialize = "document")]
    PlanJson,
    /// The attributes of a plan, as printed for the user since 0.12.
    #[strum(serialize = "plan")]
    PlanText,
    /// A plan that failed. It lists every change except those that depend on the failure.
    #[strum(serialize = "partial")]
    FailedPlan,
    /// Flat attributes, one path to a line, as 0.11 prints them in a plan: `tags.%: "1"`.
    #[strum(serialize = "flat plan")]
    FlatPlan,
    /// Flat attributes as 0.11 prints them while it applies.
    #[strum(serialize = "flat apply")]
    FlatApply,
    /// Flat attributes from the diffs in a TRACE log of 0.11.
    #[strum(serialize = "flat dump")]
    FlatDump,
    /// Output values as 0.11 prints them, without types.
    #[strum(serialize = "old")]
    UntypedOutputs,
    /// The vertices of the logged graph.
    Graph,
    /// The text that Terraform prints for the user.
    Text,
    /// The messages of `-json`.
    Json,
    /// Test results as printed for the user.
    Shown,
    /// `TF_LOG` lines at a level that is less detailed than TRACE.
    Logged,
    /// `TF_LOG` lines at TRACE.
    Traced,
    /// A plan that lists all drift, which is every change that was made outside Terraform.
    #[strum(serialize = "all")]
    AllDrift,
    /// A plan that lists only the drift that affects a planned change, as Terraform does from 1.2.
    #[strum(serialize = "relevant")]
    RelevantDrift,
    /// The graph of an apply, which holds only what changes.
    #[strum(serialize = "changes")]
    ApplyGraph,
    /// The graph of a plan, which holds the whole configuration.
    #[strum(serialize = "configuration")]
    PlanGraph,
    /// For some kinds of fact, how much a log shows depends on the release, the phases or the
    /// providers. The string lists whichever of these matter, as in `plan apply aws`. It is only
    /// ever compared for equality.
    #[strum(disabled)]
    Scoped(Safe),
}

impl SourceFormat {
    /// The format with this name. Any other name, such as `plan apply aws` or one that a later
    /// tflogdiff writes, is kept as `Scoped` and so equals no named format.
    pub(crate) fn from_name(name: Safe) -> SourceFormat {
        name.parse().unwrap_or(SourceFormat::Scoped(name))
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            SourceFormat::Scoped(scope) => scope,
            named => named.as_ref(),
        }
    }

    pub(crate) fn is_flat(&self) -> bool {
        matches!(
            self,
            SourceFormat::FlatPlan | SourceFormat::FlatApply | SourceFormat::FlatDump
        )
    }
}
