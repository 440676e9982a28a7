//! The name and the shape that each kind of fact has in a snapshot file. A fact is one thing that a
//! Terraform command did, and a snapshot saves the facts of a log.
//!
//! A snapshot line such as `'attribute size' = 2` holds the kind's name (`attribute`), the subject
//! that the fact is about (`size`) and the content (`2`). The names are part of the file format, so
//! they are written out here and must never change. That is why some names differ from their
//! variant of [`FactKind`].

use std::fmt;

use serde::{Deserialize, Deserializer};

use super::FactKind;
use super::text::printable;

#[derive(Clone, Copy)]
pub(crate) struct StoredForm {
    pub name: &'static str,
    pub shape: FactShape,
}

/// What the subject and the content of a kind of fact are. A fact with no content is stored as
/// `true`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FactShape {
    /// No subject and no content: `exists = true`.
    Presence,
    /// No subject, and an action: `planned = 'create'`.
    Action,
    /// A path and an action: `'deposed [0]' = 'delete'`.
    NamedAction,
    /// An address, and no content: `'depends_on aws_vpc.main' = true`.
    Dependency,
    /// A [`Reason`](super::Reason), and no content.
    Reason,
    /// A warning's summary, and a value.
    TitledValue,
    /// A path, which may be empty, and a value: `'attribute size' = 2`.
    NamedValue,
}

const fn form(name: &'static str, shape: FactShape) -> StoredForm {
    StoredForm { name, shape }
}

impl FactKind {
    pub(crate) const fn stored_form(self) -> StoredForm {
        match self {
            FactKind::Exists => form("exists", FactShape::Presence),
            FactKind::Planned => form("planned", FactShape::Action),
            FactKind::Applied => form("applied", FactShape::Action),
            FactKind::Deposed => form("deposed", FactShape::NamedAction),
            FactKind::Attribute => form("attribute", FactShape::NamedValue),
            FactKind::Context => form("context", FactShape::NamedValue),
            FactKind::DriftContext => form("drift_context", FactShape::NamedValue),
            FactKind::OutputAction => form("output_action", FactShape::NamedValue),
            FactKind::PlannedOutput => form("planned_output", FactShape::NamedValue),
            FactKind::Output => form("output", FactShape::NamedValue),
            FactKind::SecretKey => form("secret_key", FactShape::NamedValue),
            FactKind::Opened => form("opened", FactShape::NamedValue),
            FactKind::DataSourceId => form("result", FactShape::NamedValue),
            FactKind::DependsOn => form("depends_on", FactShape::Dependency),
            FactKind::Declared => form("declared", FactShape::Presence),
            FactKind::Warning => form("warning", FactShape::TitledValue),
            FactKind::WarningDetail => form("warning_detail", FactShape::NamedValue),
            FactKind::LoggedWarning => form("logged_warning", FactShape::TitledValue),
            // Not a mix-up: the name `drift` belongs to `RefreshWarning`, and `outside` to `Drift`.
            FactKind::RefreshWarning => form("drift", FactShape::NamedValue),
            FactKind::Drift => form("outside", FactShape::NamedValue),
            FactKind::Overridden => form("overridden", FactShape::NamedValue),
            FactKind::Import => form("import", FactShape::NamedValue),
            FactKind::Provisioner => form("provisioner", FactShape::NamedValue),
            FactKind::IgnoredFailure => form("ignored_failure", FactShape::NamedValue),
            FactKind::Check => form("check", FactShape::NamedValue),
            FactKind::CheckInModule => form("check_in_module", FactShape::NamedValue),
            FactKind::Test => form("test", FactShape::NamedValue),
            FactKind::Setting => form("setting", FactShape::NamedValue),
            FactKind::ProviderConfig => form("provider_config", FactShape::NamedValue),
            FactKind::StateEdit => form("state_edit", FactShape::NamedValue),
            FactKind::StateUpgrade => form("state_upgrade", FactShape::NamedValue),
            FactKind::Unrecognised => form("unrecognised", FactShape::NamedValue),
            FactKind::UnrecognisedOutput => form("unrecognised_output", FactShape::NamedValue),
            FactKind::HasChanges => form("pending", FactShape::NamedValue),
            FactKind::Reason => form("reason", FactShape::Reason),
            FactKind::Argument => form("argument", FactShape::NamedValue),
            FactKind::Calls => form("calls", FactShape::NamedValue),
        }
    }

    pub(crate) fn from_stored_name(name: &str) -> Result<FactKind, String> {
        let mut kinds = FactKind::ALL.iter().copied();
        kinds
            .find(|kind| kind.stored_form().name == name)
            .ok_or_else(|| format!("`{}` is not a kind of fact", printable(name)))
    }
}

impl fmt::Display for FactKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.stored_form().name)
    }
}

impl<'de> Deserialize<'de> for FactKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<FactKind, D::Error> {
        let name = String::deserialize(deserializer)?;
        FactKind::from_stored_name(&name).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stored_name_reads_back_as_its_kind() {
        for kind in FactKind::ALL {
            assert_eq!(FactKind::from_stored_name(&kind.to_string()), Ok(*kind));
        }
    }

    #[test]
    fn the_manual_names_every_kind_of_fact() {
        let page = include_str!("../../docs/formats.md");
        let row = page
            .lines()
            .find(|line| line.starts_with("| `[command.WALK.VERTEX]`"))
            .expect("docs/formats.md describes the table of a vertex's facts");
        let names = FactKind::ALL.iter().map(|kind| format!("`{kind}`"));
        let missing: Vec<_> = names.filter(|name| !row.contains(name)).collect();
        assert!(missing.is_empty(), "docs/formats.md lacks {missing:?}");
    }
}
