//! How a command ended.
//!
//! A log that was cut off has no error in it either, so the lack of an error does not show success.
//! [`Ending`] therefore has no default, and `Succeeded` has to carry a [`Proof`].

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
    /// Every run of a test suite got as far as its assertions, and none of those failed.
    TestsEvaluated,
    /// The command walks no graph, and so logs nothing as it ends.
    NoWalkNeeded,
    /// A snapshot records the success, and whether the proof in the original log was weak.
    Stored {
        is_weak: bool,
    },
}

/// Why a command counts as unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    Interrupted,
    /// A log of this kind shows when a command ends, and this log stops before that.
    CutOff,
    /// A log of this kind looks the same whether or not the command finished.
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

    /// Whether the log would look the same had the command been killed just before its end. Reports
    /// point this out.
    pub(crate) fn is_weakly_proven(self) -> bool {
        let Ending::Succeeded(proof) = self else {
            return false;
        };
        match proof {
            Proof::ClosingWords | Proof::ExitStatus | Proof::LastWalkDone | Proof::ShutDown => {
                false
            }
            Proof::ProvidersExited
            | Proof::ChangesStarted
            | Proof::CallsAnswered
            | Proof::TestsEvaluated
            | Proof::NoWalkNeeded => true,
            Proof::Stored { is_weak } => is_weak,
        }
    }
}
