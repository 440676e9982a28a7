//! Describes a changed fact that is not a resource's attribute or an output's value, such as the
//! backend, a check's result or a provisioner's failure.
//!
//! A fact is something that a run (one log file) did. Two runs, called good and bad, are compared
//! fact by fact. A fact's `path` distinguishes it from other facts of the same kind. The `path` may
//! be an attribute's path, or the name of a setting or a provisioner.

use std::cmp::Ordering;

use itertools::Itertools;

use super::Sentence;
use super::values::{shown, value_change};
use crate::model::text::shorten;
use crate::model::{FactKind, Pair, Side, Value, ValueChange};

const MAX_UNRECOGNISED_LEN: usize = 160;

/// Returns `None` for a kind of fact with no wording of its own, which the caller then describes
/// like an attribute.
pub(super) fn change(change: &ValueChange) -> Option<Sentence> {
    let path = &change.path;
    let values = change.values.as_ref().map(Option::as_ref);
    // If only one run has the fact, `side` is that run. Otherwise it is the bad run.
    let (side, value) = values.latest()?;
    let is_in_one_run = values.good.is_none() || values.bad.is_none();
    Some(match change.fact_kind {
        FactKind::Setting => good_to_bad(format!("another {path}"), values, ""),
        FactKind::ProviderConfig => {
            good_to_bad("another provider configuration", values, "the default one")
        }
        FactKind::OutputAction => good_to_bad("planned action", values, "no change"),
        FactKind::SecretKey if path.is_root() => Sentence::new("its key holds another secret"),
        FactKind::SecretKey => Sentence::new(format!("the key of `{path}` holds another secret")),
        // An ephemeral resource.
        FactKind::Opened => Sentence::new(format!("is opened only in the {side} run")),
        FactKind::StateEdit => Sentence::new(format!(
            "only the {side} run changes the state by hand: {path}"
        )),
        FactKind::StateUpgrade => Sentence::new(format!(
            "its state is upgraded from schema {value}, which cannot be undone after an apply"
        )),
        FactKind::Unrecognised | FactKind::UnrecognisedOutput => {
            let start = if is_in_one_run {
                format!("only the {side} run has")
            } else {
                "the runs differ in".to_owned()
            };
            // For these kinds, the path holds the text that was not recognised.
            let text = shorten(path.as_str(), MAX_UNRECOGNISED_LEN);
            Sentence::new(format!(
                "{start} output that tflogdiff does not recognise: {text}"
            ))
        }
        FactKind::WarningDetail => {
            let texts = Side::BOTH
                .into_iter()
                .filter_map(|side| Some(format!("{side}: {}", values.get(side)?)));
            Sentence::new(format!("the warning says something else: {path}")).with_detail(texts)
        }
        // The unchanged elements that a plan prints around the edits of a list.
        FactKind::Context | FactKind::DriftContext => {
            value_change(change).with_prefix("in the edited list, ")
        }
        FactKind::HasChanges => good_to_bad("the plan has changes", values, ""),
        FactKind::Import => good_to_bad("imports another object", values, ""),
        FactKind::Test if path.is_root() => good_to_bad("the test's result", values, "not run"),
        FactKind::Test => {
            // A log with no terminal output names a test's file only if the test fails.
            let if_missing = match shown(value).as_str() {
                "fail" => "no failure",
                _ => "not run",
            };
            good_to_bad(format!("the test's result in {path}"), values, if_missing)
        }
        // An empty path means the object as a whole, not one of its attributes.
        FactKind::Drift if path.is_root() => good_to_bad("outside Terraform", values, "unchanged"),
        FactKind::Drift => value_change(change).with_prefix("outside Terraform, "),
        FactKind::Overridden => value_change(change).with_prefix("the provider's own value for "),
        FactKind::Provisioner => value_change(change).with_prefix("provisioner "),
        FactKind::IgnoredFailure if is_in_one_run => with_message(
            format!("provisioner `{path}` failed in the {side} run, which carried on"),
            value,
        ),
        // The provisioner failed in both runs, with different messages.
        FactKind::IgnoredFailure => {
            let subject = format!("provisioner `{path}` failed in other words");
            good_to_bad(subject, values, "")
        }
        FactKind::Check if is_in_one_run => match side {
            Side::Good => with_message("the check no longer fails", value),
            Side::Bad => with_message("the check now fails", value),
        },
        FactKind::Check => other_failures(values),
        FactKind::CheckInModule => match side {
            Side::Good => Sentence::new(format!("the check no longer fails in `{path}`")),
            Side::Bad => Sentence::new(format!("the check now fails in `{path}`")),
        },
        FactKind::Exists
        | FactKind::Planned
        | FactKind::Applied
        | FactKind::Deposed
        | FactKind::Attribute
        | FactKind::PlannedOutput
        | FactKind::Output
        | FactKind::DataSourceId
        | FactKind::DependsOn
        | FactKind::Declared
        | FactKind::Warning
        | FactKind::LoggedWarning
        | FactKind::RefreshWarning
        | FactKind::Reason
        | FactKind::Argument
        | FactKind::Calls => return None,
    })
}

/// `subject: good → bad`. `if_missing` stands for the value of a run that lacks the fact, and may
/// be empty.
fn good_to_bad(
    subject: impl Into<String>,
    values: Pair<Option<&Value>>,
    if_missing: &str,
) -> Sentence {
    let Pair { good, bad } = values.map(|value| match value {
        Some(value) => shown(value),
        None => if_missing.to_owned(),
    });
    Sentence::new(subject).with_values(&format!("{good} → {bad}"))
}

/// A sentence with a failure's message as its detail, if the message is known.
fn with_message(summary: impl Into<String>, message: &Value) -> Sentence {
    let sentence = Sentence::new(summary);
    if *message == Value::Uncertain {
        sentence
    } else {
        sentence.with_detail([message.to_string()])
    }
}

/// Words a check that fails in both runs. Its value lists a message once for each module instance
/// in which that assertion fails.
fn other_failures(values: Pair<Option<&Value>>) -> Sentence {
    let messages = values.map(|value| value.map_or(&[][..], Value::elements_or_itself));
    let are_same_messages = messages.good.iter().dedup().eq(messages.bad.iter().dedup());
    let more_or_fewer = match messages.bad.len().cmp(&messages.good.len()) {
        Ordering::Greater if are_same_messages => "more",
        Ordering::Less if are_same_messages => "fewer",
        _ => return good_to_bad("other assertions fail", values, ""),
    };
    Sentence::new(format!(
        "the check fails in {more_or_fewer} instances of its module"
    ))
}
