//! Words a changed fact that is not a resource's attribute or an output's value, such as the
//! backend, a check's result or a provisioner's failure.

use super::Sentence;
use super::values::{prefixed, shown};
use crate::model::text::shorten;
use crate::model::{FactKind, Side, Value, ValueChange};

/// Returns `None` for a kind of fact with no wording of its own, which is then worded like an
/// attribute.
pub(super) fn change(change: &ValueChange) -> Option<Sentence> {
    let (path, values) = (&change.path, change.values.as_ref().map(Option::as_ref));
    let (side, latest) = values.latest()?;
    let only = values.both().contains(&None);
    let told = |subject: &str, nothing: &str| {
        let [good, bad] = values
            .map(|value| value.map_or_else(|| nothing.to_owned(), shown))
            .both();
        Sentence {
            shared: subject.to_owned(),
            ..format!("{subject}: {good} → {bad}").into()
        }
    };
    let with_words = |summary: String| {
        let words = Some(latest)
            .filter(|words| **words != Value::Uncertain)
            .map(Value::to_string);
        Sentence {
            detail: words.into_iter().collect(),
            ..summary.into()
        }
    };
    Some(match change.fact_kind {
        FactKind::Setting => told(&format!("another {path}"), ""),
        FactKind::ProviderConfig => told("another provider configuration", "the default one"),
        FactKind::OutputAction => told("planned action", "no change"),
        FactKind::Opened => format!("is opened only in the {side} run").into(),
        FactKind::StateEdit => {
            format!("only the {side} run changes the state by hand: {path}").into()
        }
        FactKind::Unrecognised | FactKind::UnrecognisedOutput => {
            let what = if only {
                format!("only the {side} run has")
            } else {
                "the runs differ in".to_owned()
            };
            format!(
                "{what} output that tflogdiff does not recognise: {}",
                shorten(path.as_str(), 160)
            )
            .into()
        }
        FactKind::WarningDetail => Sentence {
            detail: Side::BOTH
                .into_iter()
                .filter_map(|side| Some(format!("{side}: {}", values.get(side)?)))
                .collect(),
            ..format!("the warning says something else: {path}").into()
        },
        FactKind::Context | FactKind::DriftContext => prefixed("in the edited list, ", change),
        FactKind::HasChanges => told("the plan has changes", ""),
        FactKind::Import => told("imports another object", ""),
        FactKind::Test => told("the test's result", "not run"),
        FactKind::Drift if path.is_root() => told("outside Terraform", "unchanged"),
        FactKind::Drift => prefixed("outside Terraform, ", change),
        FactKind::Overridden => prefixed("the provider's own value for ", change),
        FactKind::Provisioner => prefixed("provisioner ", change),
        FactKind::IgnoredFailure if only => with_words(format!(
            "provisioner `{path}` failed in the {side} run, which carried on"
        )),
        FactKind::IgnoredFailure => {
            told(&format!("provisioner `{path}` failed in other words"), "")
        }
        FactKind::Check if only => with_words(format!(
            "the check {}",
            if side == Side::Bad {
                "now fails"
            } else {
                "no longer fails"
            }
        )),
        FactKind::Check => told("other assertions fail", ""),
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
