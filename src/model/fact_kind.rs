//! The kinds of fact, and how each is compared and reported. A fact is one statement read from a
//! log, such as an instance's planned action. It is about a vertex of Terraform's graph, or about a
//! whole command (one invocation of Terraform). Its key is that vertex, its kind and a subject,
//! such as an attribute's path.
//!
//! [`FactKind::spec`] has no catch-all arm. Nor do three other matches: one names a kind in a
//! snapshot file, one decides whether a log shows the kind in full, and one words it in a report.
//! So after you add a variant, the compiler lists what is left to do.

use strum::VariantArray;

use super::{ChangeKind, FactShape, Walk};

/// A kind of fact. A log shows each kind in full, in part or not at all, depending on how the log
/// was captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray)]
pub(crate) enum FactKind {
    /// A resource instance, data source or root output value is in the graph.
    Exists,
    /// The action that a plan has for an instance.
    Planned,
    /// The action that an apply carried out on an instance.
    Applied,
    /// What happens to a deposed object: an old one that a failed replacement left behind.
    /// An instance can have several, beside an action of its own.
    Deposed,
    /// The value of an attribute, as a plan shows it.
    Attribute,
    /// The unchanged parts of an edited list. They show which element an edit is in, and are
    /// compared only where both logs print them.
    Context,
    /// Like `Context`, for a list that changed outside Terraform.
    DriftContext,
    /// Whether a plan creates, updates or deletes an output value. `-json` gives this without the
    /// value.
    OutputAction,
    /// An output value, as a plan shows it under `Changes to Outputs:`.
    PlannedOutput,
    /// An output value, as Terraform prints it after an apply.
    Output,
    /// An instance key or a map key that is redacted. An address or a path looks the same whichever
    /// secret is in it, so this fact holds the secret's digest. Its subject is the path, if any.
    SecretKey,
    /// An ephemeral resource was opened.
    Opened,
    /// The id of the object that a data source found.
    DataSourceId,
    /// A dependency. The subject is a block that the vertex refers to directly. `compare` follows
    /// dependencies through variables, locals and output values, which only pass values on.
    DependsOn,
    /// A variable, local or module is in the graph. This is separate from `Exists` because releases
    /// differ in which of these they put in the graph.
    Declared,
    /// A warning that Terraform prints on the terminal.
    Warning,
    /// The detail text of warnings, and the code that they point at. Warnings that have the same
    /// summary line share one fact.
    WarningDetail,
    /// A warning as a log record gives it. `Warning` is the form that the terminal shows.
    LoggedWarning,
    /// What a provider's refresh found changed, from Terraform's warning about it.
    RefreshWarning,
    /// Drift, as a plan lists it under `Objects have changed outside of Terraform`. The fact about
    /// the instance as a whole says in what way it changed.
    Drift,
    /// A value that a provider planned or stored in place of the one that was asked for.
    Overridden,
    /// The id of the object that is imported into an instance.
    Import,
    /// A provisioner's command.
    Provisioner,
    /// A provisioner that failed under `on_failure = continue`, with the last text that it printed.
    IgnoredFailure,
    /// The messages of a check's failed assertions.
    Check,
    /// A module instance in which a check fails, such as `module.a["b"]`. Only a plan's JSON says.
    CheckInModule,
    /// The result of a `run` block of `terraform test`.
    Test,
    /// The workspace, the backend's type, or a backend argument that selects the state.
    Setting,
    /// The provider configuration that a resource block uses.
    ProviderConfig,
    /// What a command such as `state rm` or `taint` did to the state.
    StateEdit,
    /// The schema versions between which a provider upgrades an instance's state: `0 to 1`.
    StateUpgrade,
    /// A line of a plan, a `-json` message or a key of a plan's JSON that is not understood.
    Unrecognised,
    /// Any other line of terminal text that is not understood. It must stand between two understood
    /// lines of one plan or apply, or be a `-json` message of the type `log`. "Output" here means
    /// terminal text, and not an output value.
    UnrecognisedOutput,
    /// Whether a plan has any change, for a log that does not list the changes.
    HasChanges,
    /// A reason that the log states for a change. It can explain a difference, but is never
    /// reported as one.
    Reason,
    /// The value that the command line gives a variable. Like `Reason`, it can explain a difference
    /// but is never reported as one.
    Argument,
    /// API calls. They are not in the table of the other facts, but in
    /// [`Facts::calls`](super::Facts).
    Calls,
}

/// How one kind of fact is compared and reported.
#[derive(Clone, Copy)]
pub(crate) struct FactSpec {
    /// What reports call it. Related kinds share a label.
    pub label: &'static str,
    /// The kind of change that is reported when the value of such a fact differs. A difference in
    /// presence, action or dependency has its own variant of `Change`, which ignores this field. So
    /// for those kinds of fact, `ChangeKind::Attribute` is only a filler.
    pub change: ChangeKind,
    pub needs: Needs,
    /// How a report's `Compared` and `Not compared` lines list the kind. `None` if those lines do
    /// not name the kind itself.
    pub listing: Option<Mention>,
    pub compared: Compared,
    /// Whether a fact of this kind shows that its instance exists.
    pub shows_instance: bool,
    /// Whether facts of this kind hold the values of attributes or of `output` blocks.
    pub holds_values: bool,
    /// Whether a run that stopped early has only some of these facts, depending on how far it got.
    pub needs_whole_run: bool,
    /// Kinds that give the same information in more detail. This kind is not compared when both
    /// logs show one of them.
    pub superseded_by: &'static [FactKind],
}

/// What a log must hold to show a kind of fact in full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    /// The text that Terraform prints for its user.
    TerminalOutput,
    /// The printed plan.
    PlanOutput,
    PlanOutputOrTrace,
    AnyLogLevel,
    DebugLog,
    TraceLog,
    /// Every occurrence must be logged: each applied action, or each API call. More than one way
    /// of logging can provide that.
    EveryStep,
}

/// How a kind of fact appears in the `Compared` and `Not compared` lines.
#[derive(Clone, Copy)]
pub(crate) struct Mention {
    /// The kind's place in those lines, from 0.
    pub position: u8,
    /// Only a command that makes this walk over Terraform's graph is expected to show the kind.
    pub walk: Walk,
    /// Whether most runs have no fact of this kind. A rare kind is listed only if either run has
    /// such a fact.
    pub is_rare: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compared {
    /// Each fact is compared with the fact that has the same key in the other run.
    ByKey,
    /// Like `ByKey`, but the key has no vertex, so the fact belongs to the command as a whole. This
    /// is for warnings: Terraform prints only one of several similar warnings, and which vertex it
    /// names can differ between runs.
    ForCommand,
    /// By a module of its own in `compare`.
    Separately,
    /// Not compared. Such facts only serve to explain other differences.
    Never,
}

impl FactSpec {
    const fn new(label: &'static str, change: ChangeKind, needs: Needs) -> FactSpec {
        FactSpec {
            label,
            change,
            needs,
            listing: None,
            compared: Compared::ByKey,
            shows_instance: false,
            holds_values: false,
            needs_whole_run: false,
            superseded_by: &[],
        }
    }
}

/// A `listing` for a kind that is listed whether or not a run has such a fact.
const fn always(position: u8, walk: Walk) -> Option<Mention> {
    Some(Mention {
        position,
        walk,
        is_rare: false,
    })
}

/// A `listing` for a kind that is listed only if a run has such a fact.
const fn if_present(position: u8, walk: Walk) -> Option<Mention> {
    Some(Mention {
        position,
        walk,
        is_rare: true,
    })
}

// Specs that related kinds share, or start from.

const RESOURCES: FactSpec = FactSpec::new("resources", ChangeKind::Attribute, Needs::DebugLog);
const ACTIONS: FactSpec = FactSpec::new(
    "planned actions",
    ChangeKind::Attribute,
    Needs::PlanOutputOrTrace,
);
const VALUES: FactSpec =
    FactSpec::new("attribute values", ChangeKind::Attribute, Needs::PlanOutput);
const DRIFT: FactSpec = FactSpec::new("drift", ChangeKind::Drift, Needs::PlanOutput);
const DEPENDENCIES: FactSpec =
    FactSpec::new("dependencies", ChangeKind::Attribute, Needs::DebugLog);
const WARNINGS: FactSpec = printed("warnings", ChangeKind::Warning);
const UNRECOGNISED: FactSpec = printed("unrecognised output", ChangeKind::Line);

/// A kind that only the text on the terminal shows.
const fn printed(label: &'static str, change: ChangeKind) -> FactSpec {
    FactSpec::new(label, change, Needs::TerminalOutput)
}

impl FactKind {
    pub(crate) const ALL: &[FactKind] = <FactKind as VariantArray>::VARIANTS;

    #[inline]
    pub(crate) const fn spec(self) -> FactSpec {
        match self {
            FactKind::Exists => FactSpec {
                listing: always(0, Walk::Plan),
                shows_instance: true,
                ..RESOURCES
            },
            FactKind::Declared => RESOURCES,
            FactKind::Planned => FactSpec {
                listing: always(1, Walk::Plan),
                shows_instance: true,
                ..ACTIONS
            },
            FactKind::Deposed => ACTIONS,
            FactKind::HasChanges => FactSpec {
                change: ChangeKind::Action,
                superseded_by: &[FactKind::Planned],
                ..ACTIONS
            },
            FactKind::Reason | FactKind::Argument => FactSpec {
                compared: Compared::Never,
                ..ACTIONS
            },
            FactKind::Attribute => FactSpec {
                listing: always(2, Walk::Plan),
                holds_values: true,
                ..VALUES
            },
            FactKind::Context | FactKind::Import | FactKind::SecretKey => VALUES,
            FactKind::Overridden => FactSpec {
                needs_whole_run: true,
                ..VALUES
            },
            FactKind::OutputAction => FactSpec {
                change: ChangeKind::Output,
                superseded_by: &[FactKind::PlannedOutput],
                ..VALUES
            },
            FactKind::PlannedOutput => FactSpec {
                change: ChangeKind::Output,
                holds_values: true,
                ..VALUES
            },
            FactKind::DependsOn => FactSpec {
                listing: always(3, Walk::Plan),
                compared: Compared::Separately,
                ..DEPENDENCIES
            },
            FactKind::ProviderConfig => FactSpec {
                change: ChangeKind::Setting,
                ..DEPENDENCIES
            },
            FactKind::Applied => FactSpec {
                listing: always(4, Walk::Apply),
                shows_instance: true,
                needs_whole_run: true,
                ..FactSpec::new("applied actions", ChangeKind::Attribute, Needs::EveryStep)
            },
            FactKind::Output => FactSpec {
                listing: always(5, Walk::Apply),
                holds_values: true,
                needs_whole_run: true,
                ..printed("outputs", ChangeKind::Output)
            },
            FactKind::DataSourceId => printed("outputs", ChangeKind::Result),
            FactKind::Warning => FactSpec {
                listing: always(6, Walk::Plan),
                compared: Compared::ForCommand,
                ..WARNINGS
            },
            FactKind::LoggedWarning => FactSpec {
                compared: Compared::ForCommand,
                superseded_by: &[FactKind::Warning],
                ..WARNINGS
            },
            FactKind::WarningDetail => WARNINGS,
            FactKind::Check | FactKind::CheckInModule => FactSpec {
                needs_whole_run: true,
                ..WARNINGS
            },
            FactKind::Calls => FactSpec {
                listing: always(7, Walk::Plan),
                compared: Compared::Separately,
                ..FactSpec::new("API calls", ChangeKind::Call, Needs::EveryStep)
            },
            FactKind::Drift => FactSpec {
                listing: if_present(8, Walk::Plan),
                ..DRIFT
            },
            FactKind::DriftContext => DRIFT,
            FactKind::RefreshWarning => FactSpec {
                superseded_by: &[FactKind::Planned],
                ..DRIFT
            },
            FactKind::Provisioner => FactSpec {
                listing: if_present(9, Walk::Apply),
                needs_whole_run: true,
                ..printed("provisioners' commands", ChangeKind::Provisioner)
            },
            FactKind::IgnoredFailure => FactSpec {
                listing: if_present(10, Walk::Apply),
                needs_whole_run: true,
                ..FactSpec::new(
                    "failures that a provisioner ignores",
                    ChangeKind::Provisioner,
                    Needs::AnyLogLevel,
                )
            },
            FactKind::Test => FactSpec {
                listing: if_present(11, Walk::Plan),
                needs_whole_run: true,
                ..printed("test results", ChangeKind::Test)
            },
            FactKind::Setting => FactSpec::new(
                "workspace and backend",
                ChangeKind::Setting,
                Needs::TraceLog,
            ),
            FactKind::Opened => printed("ephemeral resources", ChangeKind::Action),
            FactKind::StateEdit => FactSpec {
                compared: Compared::Separately,
                ..printed("state commands", ChangeKind::Command)
            },
            FactKind::StateUpgrade => FactSpec {
                compared: Compared::Separately,
                ..FactSpec::new("state upgrades", ChangeKind::Setting, Needs::DebugLog)
            },
            FactKind::Unrecognised => UNRECOGNISED,
            FactKind::UnrecognisedOutput => FactSpec {
                needs_whole_run: true,
                ..UNRECOGNISED
            },
        }
    }

    /// The kinds that the `Compared` and `Not compared` lines name, in their order there.
    pub(crate) fn listed() -> Vec<(FactKind, Mention)> {
        let mut listed: Vec<_> = FactKind::ALL
            .iter()
            .filter_map(|kind| Some((*kind, kind.spec().listing?)))
            .collect();
        listed.sort_by_key(|(_, listing)| listing.position);
        listed
    }

    /// Whether the kind is compared for the command as a whole. Only `Warning` and `LoggedWarning`
    /// are.
    pub(crate) fn is_about_command(self) -> bool {
        self.spec().compared == Compared::ForCommand
    }

    /// Whether facts of this kind are paired by key. That includes `ForCommand`, whose keys merely
    /// lack a vertex.
    pub(crate) fn is_compared_by_key(self) -> bool {
        matches!(self.spec().compared, Compared::ByKey | Compared::ForCommand)
    }

    pub(crate) fn holds_values(self) -> bool {
        self.spec().holds_values
    }

    pub(crate) fn shows_instance(self) -> bool {
        self.spec().shows_instance
    }

    pub(crate) fn is_action(self) -> bool {
        self.stored_form().shape == FactShape::Action
    }

    /// The kind under which the unchanged elements of this kind's edited lists are stored.
    pub(crate) fn context(self) -> FactKind {
        if matches!(self, FactKind::Drift | FactKind::DriftContext) {
            FactKind::DriftContext
        } else {
            FactKind::Context
        }
    }

    pub(crate) fn is_context(self) -> bool {
        matches!(self, FactKind::Context | FactKind::DriftContext)
    }
}
