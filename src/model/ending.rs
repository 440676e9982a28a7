//! How a command ended. There is no default: success has to name its proof.

use super::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded(Proof),
    Failed,
    Crashed,
    Incomplete(Gap),
}

/// What shows that a command with no error got to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    /// Such as `Apply complete!`.
    ClosingWords,
    ExitStatus,
    LastWalkDone,
    /// It unlocked its state, or said that the operation was complete.
    ShutDown,
    /// Every provider that it started has exited.
    ProvidersExited,
    /// Every change began, though nothing shows the last one's end.
    ChangesStarted,
    /// The log holds provider lines only, and no request in it is still open.
    CallsAnswered,
    /// Every run of a test suite got as far as its assertions, and none of those failed.
    TestsEvaluated,
    /// The command walks no graph, and so logs nothing as it ends.
    NoWalkNeeded,
    /// A snapshot says so, and says whether its log's proof was weak.
    Stored {
        is_weak: bool,
    },
}

/// Why a command counts as unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    Interrupted,
    /// The log would have shown an end, and stops before one.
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

    /// Whether a kill in the last moments would have left the same log. Reports say so.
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
