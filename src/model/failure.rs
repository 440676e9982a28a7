//! Why a command (one invocation of Terraform) did not succeed, and which other vertices the
//! failure affected.
//!
//! `parse::run` makes a [`Failure`] for each error, crash, interrupt or hang. A failure's
//! [`Signature`] is its message with noise, such as ids and times, masked. `compare` uses
//! signatures to decide whether two runs failed with the same error.

use serde::{Deserialize, Serialize};

use super::{Address, Edit, LineNumber, Scope, Text, Walk, display_as_serialized};
use crate::model::redact::Safe;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FailureKind {
    #[default]
    Error,
    Crash,
    Interrupt,
    Hang,
}

/// What went wrong, as inferred from a log that has no error message to quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Inference {
    /// A provider's process died. The failure's summary holds its exit status.
    ProviderDied,
    /// A provider stopped responding.
    ProviderSilent,
    /// A provider's configuration depends on an instance that is not known until apply. The
    /// failure's summary names that instance.
    ConfiguredTooLate,
    PanicNotLogged,
    ErrorNotLogged,
    StateNotSaved,
    /// The user cancelled at the approval prompt.
    Declined,
    /// Terraform is waiting at a prompt. The failure's summary holds the question.
    WaitingForAnswer,
    Interrupted,
    StillRunning,
    CutOff,
    /// The way in which the log was captured, such as `TF_LOG=info` with no terminal output, never
    /// shows how a command ends.
    EndNotLogged,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub walk: Walk,
    pub scope: Scope,
    /// Other vertices that failed with the same signature.
    pub with_same_error: Vec<Address>,
    /// How many copies of the error are printed beyond one for each vertex. An error in the
    /// configuration names only its block, so each instance that fails prints it again.
    pub repeats: usize,
    pub line: Option<LineNumber>,
    pub inference: Option<Inference>,
    /// For [`Inference::ConfiguredTooLate`], the instance that the configuration waits for.
    pub awaited: Option<Address>,
    /// For `Provider produced inconsistent result after apply`, the first value that it names.
    /// `before` is the planned value. A snapshot does not keep this.
    pub unexpected_value: Option<Box<Edit>>,
    pub summary: Safe,
    /// The source lines that the error quotes, then the rest of its message.
    pub detail: Vec<Safe>,
    /// Whether the message was too long to keep whole. A snapshot does not keep this.
    pub is_abridged: bool,
    pub stack: Vec<Frame>,
    pub signature: Signature,
    /// The vertex's API calls in order, as indexes into the command's `exchanges`.
    pub exchanges: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    pub function: Safe,
    pub file: Safe,
}

/// An error message with noise masked and line wrapping removed, for comparing between runs. A part
/// is empty if the log does not contain it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub summary: Safe,
    pub detail: Safe,
    /// The configuration code that the error quotes, without line numbers.
    pub expression: Safe,
    /// Whether the summary and the detail run together as one text. They do in an old Terraform
    /// release's log, and in a snapshot file of the older format (format 1).
    pub is_joined: bool,
    /// A digest of the detail, if the detail quotes a value that was redacted as a precaution. The
    /// digest distinguishes two messages that look the same once redacted. It is never written out.
    pub digest: Option<super::SecretDigest>,
}

/// A vertex that was affected by a failure elsewhere. For example, it was skipped.
#[derive(Clone, Debug)]
pub(crate) struct AffectedResource {
    pub vertex: Address,
    pub walk: Walk,
    pub line: LineNumber,
    pub impact: Impact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Impact {
    /// The vertex failed too, but its error is only a symptom of the other failure.
    FailedWithIt,
    /// The vertex was being replaced, and was destroyed but not created again.
    LeftDestroyed,
    Skipped,
    /// Like `FailedWithIt`, in a command that did not finish, as after an interrupt.
    StoppedWithIt,
    /// The log does not mention the vertex, which had yet to run.
    NotReached,
}

display_as_serialized!(FailureKind, Inference);

impl Failure {
    /// Whether two failures are the same error, even if they are at different vertices. A failure
    /// whose error was not logged matches any other failure of the same `kind`.
    pub(crate) fn reads_like(&self, other: &Failure) -> bool {
        let is_unknown = [self, other]
            .iter()
            .any(|failure| failure.inference == Some(Inference::ErrorNotLogged));
        let is_same_error =
            || self.inference == other.inference && self.signature.matches(&other.signature);
        self.kind == other.kind && (is_unknown || is_same_error())
    }

    /// Whether this failure is the same error as `other`, and is printed no less often. Only
    /// terminal output shows the repeats, and only terminal output has an `expression`.
    pub(crate) fn accounts_for(&self, other: &Failure) -> bool {
        let is_printed = !self.signature.expression.is_empty();
        self.reads_like(other) && (!is_printed || self.repeats >= other.repeats)
    }

    /// The failure's vertex or candidate vertices, then the others that failed with the same error.
    pub(crate) fn involved(&self) -> impl Iterator<Item = &Address> {
        self.scope.vertices().iter().chain(&self.with_same_error)
    }

    pub(crate) fn involves(&self, vertex: &Address) -> bool {
        self.involved().any(|involved| involved == vertex)
    }
}

impl Signature {
    /// Whether two signatures are the same error. The summaries must agree. Any other part is
    /// compared only if both signatures have it. A snapshot of format 1 joins summary and detail,
    /// so its message need only match the start of the other message.
    pub(crate) fn matches(&self, other: &Signature) -> bool {
        let agree =
            |left: &Safe, right: &Safe| Text::from(left.clone()).agrees(&right.clone().into());
        let agree_unless_missing =
            |left: &Safe, right: &Safe| left.is_empty() || right.is_empty() || agree(left, right);
        let is_same_message = if self.is_joined || other.is_joined {
            self.matches_start_of(other) || other.matches_start_of(self)
        } else {
            agree(&self.summary, &other.summary)
                && agree_unless_missing(&self.detail, &other.detail)
        };
        let quotes_same_secret = self.digest.zip(other.digest).is_none_or(|(a, b)| a == b);
        is_same_message
            && quotes_same_secret
            && agree_unless_missing(&self.expression, &other.expression)
    }

    /// Compares two messages when at least one has its summary and detail joined. True if `other`
    /// has the same words as `self`, or has the words of `self` followed by a detail that `self`
    /// lacks.
    fn matches_start_of(&self, other: &Signature) -> bool {
        // A joined message may have `: ` between its summary and its detail, so each `: ` is read
        // as a space.
        let words = |signature: &Signature| {
            let words = Safe::joined([&signature.summary, &signature.detail], " ");
            Text::from(words.map(|words| words.replace(": ", " ").trim().to_owned()))
        };
        let these_words = words(self);
        let other_words = words(other);
        if these_words.agrees_loosely(&other_words) {
            return true;
        }
        // The cases below are for a `self` that may lack its detail.
        if !self.detail.is_empty() {
            return false;
        }
        let summary_end = other.summary.replace(": ", " ").len();
        let other_summary = Text::from(other_words.shown.slice(0..summary_end));
        // `other` is not joined, so `self` is. They match if the text of `self` is just the summary
        // of `other`.
        if !other.is_joined && these_words.agrees_loosely(&other_summary) {
            return true;
        }
        // If `self` is not joined, it is a bare summary. They match if the joined message of
        // `other` starts with that summary.
        !self.is_joined && other_words.shown.starts_with(&format!("{these_words} "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(
        summary: &'static str,
        detail: &'static str,
        expression: &'static str,
    ) -> Signature {
        let [summary, detail, expression] = [summary, detail, expression].map(Safe::fixed);
        Signature {
            summary,
            detail,
            expression,
            ..Signature::default()
        }
    }

    #[test]
    fn signatures_match_whole_in_the_parts_that_both_hold() {
        let joined = |words| Signature {
            is_joined: true,
            ..signature(words, "", "")
        };
        for (left, right, matches) in [
            (
                signature("Failed", "status 1", ""),
                signature("Failed", "status 127", ""),
                false,
            ),
            (
                signature("Failed", "status 1", ""),
                signature("Failed", "", ""),
                true,
            ),
            (
                signature("Failed", "", ""),
                signature("Failed twice", "", ""),
                false,
            ),
            (
                signature("Invalid index", "", "a[1]"),
                signature("Invalid index", "", "b[1]"),
                false,
            ),
            (
                signature("Invalid index", "", "a[1]"),
                signature("Invalid index", "", ""),
                true,
            ),
            (
                joined("Failed: status 1"),
                signature("Failed", "status 1", ""),
                true,
            ),
            (
                joined("Failed: status 1"),
                signature("Failed", "status 127", ""),
                false,
            ),
            (joined("Failed status 1"), signature("Failed", "", ""), true),
            (joined("Failed"), signature("Failed", "status 1", ""), true),
            (joined("Failed status 1"), joined("Failed status 12"), false),
        ] {
            assert_eq!(
                [left.matches(&right), right.matches(&left)],
                [matches; 2],
                "{left:?} {right:?}"
            );
        }
    }
}
