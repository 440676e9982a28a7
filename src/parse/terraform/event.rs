//! The events that the readers in `parse::terraform` emit and that `parse::run` consumes.
//!
//! An event says what a line means, whichever release worded it and whether it came from a log
//! record, terminal output or JSON.
//!
//! A command is one invocation of Terraform, and a run is everything in one log file. A vertex is
//! anything with an address in Terraform's graph, and a walk is one pass over that graph. A record
//! is a log line with a timestamp and a level. A fact is one statement about a run that can be
//! compared with another run.

use super::Panic;
use crate::model::{
    Action, FactKind, Level, LineNumber, Millis, Path, Raw, ReasonKind, Totals, Value, Walk,
};
use crate::parse::providers::http::Message;
use crate::parse::record::Record;

pub(crate) trait Sink {
    /// A log record was read. The events for what it means follow.
    fn record(&mut self, line: LineNumber, record: &Record<'_>);
    fn event(&mut self, line: LineNumber, event: Event<'_>);
}

/// A sink, and the line being read.
pub(super) struct Out<'a> {
    pub line: LineNumber,
    pub sink: &'a mut dyn Sink,
}

impl Out<'_> {
    pub(super) fn emit(&mut self, event: Event<'_>) {
        self.sink.event(self.line, event);
    }

    pub(super) fn reason(&mut self, vertex: &str, kind: ReasonKind, subject: &str) {
        self.emit(Event::Reason {
            vertex: Some(vertex),
            kind,
            subject,
        });
    }

    /// Reports a part of a plan or message that is neither understood nor known to be harmless.
    pub(super) fn unrecognised(&mut self, vertex: Option<&str>, text: &str) {
        self.fact(vertex, FactKind::Unrecognised, "", text);
    }

    /// Like `unrecognised`, for JSON that may hold unmarked secrets. Only `name` is ever shown.
    pub(super) fn unrecognised_data(&mut self, vertex: Option<&str>, name: &str, json: &str) {
        self.fact(vertex, FactKind::Unrecognised, name, json);
    }

    /// Emits an [`Event::SimpleFact`].
    pub(super) fn fact(
        &mut self,
        vertex: Option<&str>,
        fact_kind: FactKind,
        name: &str,
        value: &str,
    ) {
        self.emit(Event::SimpleFact {
            vertex,
            fact_kind,
            name,
            value,
        });
    }
}

/// What a line means. Vertices are named as they are in the log; see [`super::addresses`].
pub(crate) enum Event<'a> {
    /// A command's version record, such as `Terraform version: 1.9.8`.
    Started {
        tool: &'static str,
        version: &'a str,
    },
    /// The `-json` interface gave its version. This event starts a command only if the log has no
    /// records.
    Announced {
        tool: &'static str,
        version: &'a str,
    },
    /// The command line. `name` is the command's name, such as `apply`.
    Invoked {
        name: &'a str,
        arguments: Vec<String>,
    },
    WorkingDirectory(&'a str),
    /// The user's home, or another local directory that Terraform uses. It serves to mask paths.
    LocalFolder(&'a str),
    Provider {
        name: &'a str,
        version: &'a str,
    },
    Milestone(Milestone),
    Walk(Walk, WalkSign),
    Vertex(&'a str, Progress),
    /// An instance's id. `is_new` is true if the instance was just created or read, and false for
    /// the id that it had before.
    Id {
        vertex: &'a str,
        id: &'a str,
        is_new: bool,
    },
    /// What a vertex depends on. `list` holds the names, separated by spaces.
    References {
        vertex: &'a str,
        list: &'a str,
    },
    Planned {
        vertex: &'a str,
        action: Action,
        source: PlanSource,
    },
    /// An action on a deposed object. `key` distinguishes the object from the instance's other
    /// deposed objects.
    Deposed {
        vertex: &'a str,
        key: &'a str,
        action: Action,
        source: PlanSource,
    },
    Attributes {
        vertex: &'a str,
        attributes: Vec<Attribute>,
        source: ValueSource,
    },
    /// A fact that is complete in one event. `name` distinguishes it from the vertex's other facts
    /// of the same kind.
    SimpleFact {
        vertex: Option<&'a str>,
        fact_kind: FactKind,
        name: &'a str,
        value: &'a str,
    },
    /// Why a vertex changes. With no vertex, the event says why the whole command does less or more
    /// than the configuration says, as with `-target`. `subject` is what the reason names, such as
    /// a flag, an attribute or an old address.
    Reason {
        vertex: Option<&'a str>,
        kind: ReasonKind,
        subject: &'a str,
    },
    /// A value that Terraform marks as sensitive.
    Secret(&'a str),
    /// How many objects a plan or an apply says that it adds, changes and destroys.
    Totals(Walk, Totals),
    /// Progress of a `run` block of `terraform test`, or of a step of a provider's acceptance test.
    /// The text names the block or step.
    Part(&'a str, PartSign<'a>),
    /// How many `run` blocks a test suite has.
    TestRuns(usize),
    /// Logged every five seconds for each vertex (`waiter`) that has not started. `awaited` is one
    /// of the dependencies that it is waiting for.
    Waiting {
        waiter: &'a str,
        awaited: &'a str,
    },
    /// When a plan was made, as its JSON says. `plantimestamp()` gives this time.
    Clock(&'a str),
    /// Terraform prompts the user. The text is the question, or the variable that it asks for.
    Prompted(&'a str),
    /// A CI runner says that a step of the job has failed. The summary holds its words.
    StepFailed(Diagnostic),
    /// Someone has cut the log here.
    Elided,
    Timing(TimingEvent<'a>),
    Diagnostic(Diagnostic),
    Panic(Panic),
    /// A provider call that ended by unwinding a panic.
    Unwound {
        rpc: &'a str,
    },
    Http(Message),
    /// A log message with no special meaning, kept so that it can be compared. It has nothing to do
    /// with the steps of a CI job or of a test.
    Step {
        owner: Owner<'a>,
        level: Option<Level>,
        text: &'a str,
    },
}

/// An event that is used to work out how long things took.
#[derive(Clone, Copy)]
pub(crate) enum TimingEvent<'a> {
    /// The time of a message of the `-json` interface.
    Stamp(&'a str),
    /// A vertex has got one of the `-parallelism` slots and started work. Its `starting visit`
    /// record comes earlier, before the wait for the slot.
    AtWork(&'a str),
    /// How long a vertex has been at work, in the whole seconds that are printed for the user.
    Elapsed(&'a str, Millis),
    Parallelism(usize),
}

/// A milestone of the command as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Milestone {
    /// Text meant for the user is in this log.
    UiText,
    /// Messages of the `-json` interface are in this log.
    MachineUi,
    /// The input is the JSON of a saved plan, and not a log.
    Document,
    /// The plan's JSON is from before 0.15.2, and does not say which values are sensitive.
    SensitivityUnmarked,
    InitBegan,
    InitDone,
    PlanBegan,
    /// The plan's heading names OpenTofu, which prints an edited list in its own way.
    PlannedByOpenTofu,
    PlanShown,
    /// The plan failed, and Terraform has listed what it had planned by then, if anything.
    PartialPlan,
    /// The plan is empty. It comes just before [`Milestone::PlanShown`].
    NoChanges,
    /// A line that ends `plan` and never `apply`, such as `Saved the plan to: ...`.
    PlanClosed,
    /// The plan's changes were listed while the apply graph was built.
    ChangesListed,
    ApplyDone,
    DestroyDone,
    OutputsShown,
    /// A command other than a plan, an apply or `init` reports its end, as in `Import successful!`.
    OtherDone,
    /// `Success! The configuration is valid`
    Validated,
    /// The list of what changed outside Terraform begins.
    DriftBegan,
    RefreshOnly,
    /// A test's file or `run` block is reported to the user.
    TestShown,
    /// A record shows that a `run` block of `terraform test` was evaluated.
    TestEvaluated,
    TestsPassed,
    TestsFailed,
    /// `go test` skipped the acceptance test.
    TestSkipped,
    Interrupted,
    /// The user did not approve the plan.
    Declined,
    /// A line starts like a JSON log message, but is cut off or otherwise cannot be read.
    BrokenMessage,
    CrashBanner,
    /// Terraform reached its clean-up, such as unlocking the state. A killed command never does.
    ShutDown,
    PluginStarted,
    PluginExited,
    /// A `State storage ...` record, logged from 1.5 when a change ends. The record does not say
    /// which change.
    StateUpdated,
    /// The backend refused the state, so it went to a local file.
    StateLost,
    /// A sign of failure that carries no message.
    Failed,
    ExitedZero,
    ExitedNonZero,
    /// The work ran on a remote service, whose walks are not in this log.
    Remote,
    /// The start and end of a shadow walk, in which old releases repeat a walk as a self-check.
    ShadowBegan,
    ShadowEnded,
}

/// What a line shows about a walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WalkSign {
    /// The walk's graph is being built.
    Building,
    Started,
    /// A line that only this walk logs, such as one tagged `[walkApply]`.
    Implied,
}

/// The progress of a test's `run` block, or of a step of an acceptance test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PartSign<'a> {
    AtWork,
    Idle,
    /// The `run` block or step has ended, with its result if the line gives one.
    Over(Option<&'a str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The vertex is known to exist, but the line says nothing of its progress.
    Mentioned,
    /// The records `starting visit` and `visit complete`.
    Entered,
    Left,
    /// The start and end of an evaluation in 0.13 and before. The name may lack its module.
    EvalEntered,
    EvalLeft,
    Skipped,
    /// The vertex, or something in its subgraph, failed. The line gives no message.
    Failed,
    Panicked,
    /// The vertex is about to be changed. The name may lack its module.
    Applying(Option<Action>),
    Reading,
    /// The work is complete. The action is repeated here because the line that announced it may
    /// have been damaged.
    Done(Option<Action>),
}

/// Where a planned action was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PlanSource {
    /// Logged when the change was decided. An apply decides it again, and logs it again.
    Recorded,
    /// Logged while the apply graph was built from the plan.
    Listed,
    /// Printed in a plan, as text or JSON.
    Shown,
}

/// Where attribute values were read from. Values from a later variant replace those from an earlier
/// one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ValueSource {
    /// Changes made outside Terraform. These are kept separately from the other sources.
    Drift,
    /// The diff that 0.11 and earlier dump to the log. Its addresses lack their module.
    DiffDump,
    /// The plan that 0.11 and earlier print, with one attribute to a line.
    FlatPlan,
    /// The attributes that 0.11 and earlier print when a change starts.
    Applying,
    Plan,
    /// The `Outputs:` list after an apply.
    FinalOutput,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attribute {
    /// The elements of a list of plain values share a path.
    pub path: Path<Raw>,
    pub before: Option<Printed>,
    pub after: After,
    pub line: LineNumber,
}

/// A value as the log has it, not yet redacted.
pub(crate) type Printed = Value<Raw>;

/// What a change leaves at an attribute's path. `V` is the form in which a value is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum After<V = Printed> {
    Set(V),
    Removed,
    /// An unchanged part of an edited list. It identifies the element that an edit is in, and is
    /// compared only if both logs show it.
    Kept,
    /// Printed only as context. Releases differ in how much of that they print.
    Unchanged,
}

impl ValueSource {
    /// In the order of their declaration.
    pub(crate) const ALL: [ValueSource; 6] = [
        ValueSource::Drift,
        ValueSource::DiffDump,
        ValueSource::FlatPlan,
        ValueSource::Applying,
        ValueSource::Plan,
        ValueSource::FinalOutput,
    ];

    /// Whether the source lists attributes as 0.11 and earlier do: `tags.Name: "a" => "b"`.
    pub(crate) fn is_flat(self) -> bool {
        matches!(
            self,
            ValueSource::DiffDump | ValueSource::FlatPlan | ValueSource::Applying
        )
    }
}

impl Attribute {
    /// A made-up attribute, such as `(moved from)`, for what a plan heading says besides the
    /// action.
    pub(super) fn note(name: &str, value: &str, line: LineNumber) -> Attribute {
        Attribute {
            path: Path::named(name),
            before: None,
            after: After::Set(Value::Untyped(value.into())),
            line,
        }
    }
}

impl<V> After<V> {
    pub(crate) fn value(self) -> Option<V> {
        match self {
            After::Set(value) => Some(value),
            After::Removed | After::Kept | After::Unchanged => None,
        }
    }

    pub(crate) fn as_ref(&self) -> After<&V> {
        match self {
            After::Set(value) => After::Set(value),
            After::Removed => After::Removed,
            After::Kept => After::Kept,
            After::Unchanged => After::Unchanged,
        }
    }

    pub(crate) fn map<U>(self, convert: impl FnOnce(V) -> U) -> After<U> {
        match self {
            After::Set(value) => After::Set(convert(value)),
            After::Removed => After::Removed,
            After::Kept => After::Kept,
            After::Unchanged => After::Unchanged,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DiagnosticOrigin {
    /// Printed for the user.
    #[default]
    Shown,
    /// Logged by Terraform.
    Logged,
    /// Logged by a provider, which knows the type but not the instance.
    Provider,
    /// A plugin's process ended badly. The vertex is its provider.
    PluginDeath,
    /// A backend's request failed. Healthy runs have these too.
    Backend,
}

/// An error or a warning, as one source reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub origin: DiagnosticOrigin,
    pub is_warning: bool,
    /// Whether the diagnostic has Terraform's layout: a frame, source lines, or a detail after a
    /// blank line. That layout distinguishes it from another program's `Error:` line.
    pub is_laid_out: bool,
    /// A `Raw`, which is cheap to clone: one error is reported by several sources, and its summary
    /// is copied when their reports are matched.
    pub summary: Raw,
    pub detail: String,
    /// For a diagnostic with no `│` frame, the length in bytes of the detail's first paragraph.
    /// Only that paragraph is certainly part of the diagnostic. The rest may be what the job
    /// printed next.
    pub sure_detail: Option<usize>,
    /// Whether the diagnostic was too long to keep whole.
    pub is_abridged: bool,
    /// The number in `(and 3 more similar warnings elsewhere)`. Another run may print a different
    /// one of those warnings in this one's place.
    pub similar_count: u32,
    /// The file, line and code that it points at.
    pub source: Vec<String>,
    /// The code from `source`, without file name or line numbers.
    pub expression: String,
    pub vertex: Option<String>,
    /// The block that its source lines are in, without module or key.
    pub block: Option<String>,
    pub resource_type: Option<Raw>,
    /// The id of the provider or backend call that reported it, such as `tf_req_id`.
    pub rpc: Option<Raw>,
}

/// What an [`Event::Step`] is about.
pub(crate) enum Owner<'a> {
    Vertex(&'a str),
    /// Whichever vertex the text names, if any.
    Named,
    Provider {
        name: &'a str,
        rpc: Option<&'a str>,
        resource_type: Option<&'a str>,
    },
}
