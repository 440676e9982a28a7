//! How a command (one invocation of Terraform) ended.
//!
//! The lack of an error does not show success, since a log that was cut off may have no error in
//! it. [`Ending`] therefore has no default, and `Succeeded` has to carry a [`Proof`].

use super::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded(Proof),
    Failed,
    Crashed,
    Incomplete(Gap),
}

/// The evidence that a command with no error ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    /// Terraform printed a closing line, such as `Apply complete!`.
    ClosingWords,
    /// The log ends after a plan with changes, and does not name its command. An apply that was
    /// stopped before its first change leaves the same log.
    PlanPrinted,
    /// The log records that the command exited with status 0.
    ExitStatus,
    /// The command's last graph walk finished.
    LastWalkDone,
    /// Terraform unlocked the state, or said that the operation was complete.
    ShutDown,
    /// Every provider that the command started has exited.
    ProvidersExited,
    /// Every change was started, though the log does not show the last one finishing.
    ChangesStarted,
    /// The log holds provider lines only, and no request in it is still open.
    CallsAnswered,
    /// Every `run` block of `terraform test` got as far as its assertions, and no assertion failed.
    TestsEvaluated,
    /// The command walks no graph, and so logs nothing as it ends.
    NoWalkNeeded,
    /// The command was read from a snapshot (a saved result), which records the success. `is_weak`
    /// is what [`Ending::is_weakly_proven`] returned for the original log.
    Stored { is_weak: bool },
}

/// Why a command counts as unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    Interrupted,
    /// A log that is captured in this way, such as at this level, would show the command's end.
    /// This log stops before that.
    CutOff,
    /// A log that is captured in this way looks the same whether or not the command finished.
    EndNotLogged,
}

impl Ending {
    pub(crate) fn outcome(self) -> Outcome {
        match self {
            Ending::Succeeded(_) => Outcome::Succeeded,
            Ending::Failed => Outcome::Failed,
            Ending::Crashed => Outcome::Crashed,
            Ending::Incomplete(_) => Outcome::Incomplete,
        }
    }

    /// Whether the command counts as a success, although the log would look the same had the
    /// command been killed just before its end. Reports point this out.
    pub(crate) fn is_weakly_proven(self) -> bool {
        let Ending::Succeeded(proof) = self else {
            return false;
        };
        match proof {
            Proof::ClosingWords
            | Proof::PlanPrinted
            | Proof::ExitStatus
            | Proof::LastWalkDone
            | Proof::ShutDown => false,
            Proof::ProvidersExited
            | Proof::ChangesStarted
            | Proof::CallsAnswered
            | Proof::TestsEvaluated
            | Proof::NoWalkNeeded => true,
            Proof::Stored { is_weak } => is_weak,
        }
    }
}
