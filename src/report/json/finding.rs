//! Turns a `model::Finding` into the `FindingJson` that every report format shows, with its
//! summary, details, explanation and excerpt of the log. To word a finding is to write that English
//! text.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A
//! vertex is a node of Terraform's graph, such as a resource instance. A step is one line of a
//! vertex's own log.

use std::ops::Range;

use serde::Serialize;
use serde::ser::SerializeSeq;

use super::Why;
use crate::model::parallel::join;
use crate::model::{
    self, Address, ChangeKind, LineNumber, Pair, ResponseStatus, Role, Run, Scope, Side, StepKind,
    Walk,
};
use crate::report::amounts::some_of;
use crate::report::sentences;

/// The most candidates that a sentence names. A candidate is a vertex that the finding could be
/// about.
const MAX_CANDIDATES: usize = 4;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Finding"))]
pub(crate) struct FindingJson {
    pub role: Role,
    pub kind: ChangeKind,
    pub walk: Walk,
    /// The address of one instance or block, never a pattern such as `a.b[*]`.
    pub vertex: Option<Address>,
    pub summary: String,
    pub good_line: Option<LineNumber>,
    pub bad_line: Option<LineNumber>,
    /// Which command it is in, where the logs hold several.
    pub command: Option<String>,
    /// Each vertex that the finding could be about, if the log does not show which. `vertex` is the
    /// likeliest.
    pub candidates: Vec<Address>,
    /// Other vertices that failed for the same reason.
    pub alike: Vec<Address>,
    /// The provider, if it makes this same change to all of its resources. `vertex` is then only
    /// one of them.
    pub provider: Option<Address>,
    /// For a delete, the instance that is created with the same values. A `moved` block from
    /// `vertex` to this address would keep the object.
    pub successor: Option<Address>,
    #[serde(flatten)]
    pub why: Why,
    /// Further lines about the finding, and then those of its `root_causes`.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub detail: FindingDetail,
    pub stack: Vec<StackFrame>,
    /// The last steps that the runs have in common at the vertex, and the first that differ.
    pub excerpt: Vec<RowJson>,
    /// Which two compared commands the finding is in, as an index into `Comparison::pairs`.
    #[serde(skip)]
    pub pair: usize,
    /// If the finding follows from a change other than the main cause, the block of that change:
    /// its address without instance keys.
    #[serde(skip)]
    pub origin: Option<Address>,
    /// The length of the subject, which is the start of `summary` that holds no values.
    #[serde(skip)]
    subject_len: usize,
    /// For an action, the attributes that it edits.
    #[serde(skip)]
    pub(super) edited: String,
}

/// The lines under a finding's summary. The JSON gives them as one list, while the other formats
/// set the root causes apart.
#[derive(Clone, Debug)]
pub(crate) struct FindingDetail {
    pub own: Vec<String>,
    of_root_causes: Vec<String>,
}

impl Serialize for FindingDetail {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.own.iter().chain(&self.of_root_causes))
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct StackFrame {
    pub function: String,
    pub file: String,
}

/// A step in one run or in both.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Row"))]
pub(crate) struct RowJson {
    pub good_line: Option<LineNumber>,
    pub bad_line: Option<LineNumber>,
    pub text: String,
    /// The bytes of `text` that differ from the corresponding step of the other run.
    #[serde(skip)]
    pub changed: Vec<Range<usize>>,
    /// An error, a crash or an HTTP error.
    #[serde(skip)]
    pub is_failure: bool,
}

impl Serialize for Address {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.text())
    }
}

#[cfg(test)]
impl schemars::JsonSchema for Address {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Address".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

impl RowJson {
    pub(crate) fn new(row: &model::Row) -> RowJson {
        // The opening, such as `error: `, goes before the text, so the changed ranges move by its
        // length.
        let opening = sentences::step_opening(row.kind);
        let mut text = format!("{opening}{}", row.text);
        let mut changed: Vec<_> = row
            .changed
            .iter()
            .map(|range| range.start + opening.len()..range.end + opening.len())
            .collect();
        if let Some(status) = &row.answer {
            text.push(' ');
            let status_start = text.len();
            text += &sentences::response_status(status);
            // If a response differs but its text does not, the status is the difference.
            if row.differs() && changed.is_empty() {
                changed.push(status_start..text.len());
            }
        }
        let is_failure = matches!(row.kind, StepKind::Error | StepKind::Crash)
            || row
                .answer
                .as_ref()
                .is_some_and(ResponseStatus::is_http_error);
        RowJson {
            good_line: row.lines.good,
            bad_line: row.lines.bad,
            text,
            changed,
            is_failure,
        }
    }

    /// Whether only one of the runs has this step.
    pub(crate) fn differs(&self) -> bool {
        self.good_line.is_none() || self.bad_line.is_none()
    }

    pub(crate) fn is_common(&self) -> bool {
        !self.differs()
    }

    /// The one run that has this step. `None` if both have it.
    pub(crate) fn only_in(&self) -> Option<Side> {
        match (self.good_line, self.bad_line) {
            (Some(_), None) => Some(Side::Good),
            (None, Some(_)) => Some(Side::Bad),
            _ => None,
        }
    }

    /// The sign of the step in a diff.
    pub(crate) fn sign(&self) -> char {
        match self.only_in() {
            Some(Side::Good) => '-',
            Some(Side::Bad) => '+',
            None => ' ',
        }
    }
}

impl FindingJson {
    /// Words a finding. `command` is the title of its command, if the report should name it.
    pub(crate) fn new(finding: &model::Finding, command: Option<String>) -> FindingJson {
        let mut sentence = sentences::change(&finding.change);
        if let Some(successor) = &finding.successor {
            sentence
                .detail
                .push(format!("{successor} is created with the same values"));
        }
        let why = Why::new(&finding.because);
        let mut of_root_causes = Vec::new();
        for cause in &why.root_causes {
            of_root_causes.push(cause.summary.clone());
            of_root_causes.extend_from_slice(&cause.detail);
        }
        let failure = finding.change.failure();
        let frames = failure.into_iter().flat_map(|failure| &failure.stack);
        FindingJson {
            role: finding.role,
            kind: finding.change.kind(),
            walk: finding.walk,
            vertex: finding.vertex().cloned(),
            summary: sentence.summary,
            good_line: finding.lines.good,
            bad_line: finding.lines.bad,
            command,
            candidates: match &finding.scope {
                Scope::OneOf(vertices) => vertices.clone(),
                // Only the resource type is known, so the one candidate is `TYPE.*`.
                Scope::Type(name) => vec![Address::new(name.wrap("", ".*"))],
                Scope::Vertex(_) | Scope::Command => Vec::new(),
            },
            alike: failure
                .map(|failure| failure.with_same_error.clone())
                .unwrap_or_default(),
            provider: provider(finding),
            successor: finding.successor.clone(),
            why,
            detail: FindingDetail {
                own: sentence.detail,
                of_root_causes,
            },
            stack: frames
                .map(|frame| StackFrame {
                    function: frame.function.to_string(),
                    file: frame.file.to_string(),
                })
                .collect(),
            excerpt: finding.excerpt.iter().map(RowJson::new).collect(),
            pair: finding.pair,
            origin: None,
            subject_len: sentence.subject_len,
            edited: sentence.edited,
        }
    }

    /// The summary without its values, such as "`region` added".
    pub(crate) fn subject(&self) -> &str {
        &self.summary[..self.subject_len]
    }

    /// What follows the subject in the summary, such as `300 → 60`.
    pub(crate) fn values(&self) -> Option<&str> {
        let start = self.subject_len + sentences::BEFORE_VALUES.len();
        self.summary.get(start..)
    }

    /// ` (apply in vpc)` if the report should name the command, and otherwise nothing.
    pub(crate) fn command_suffix(&self) -> String {
        match &self.command {
            Some(command) => format!(" ({command})"),
            None => String::new(),
        }
    }

    /// The excerpt to show. It is empty if it would only repeat the summary. That is the case for a
    /// changed value, and for an excerpt whose only row is a failure.
    pub(crate) fn relevant_excerpt(&self) -> &[RowJson] {
        let is_value = matches!(self.kind, ChangeKind::Attribute | ChangeKind::Output);
        let is_only_the_failure = matches!(&self.excerpt[..], [only] if only.is_failure);
        if is_value || is_only_the_failure {
            &[]
        } else {
            &self.excerpt
        }
    }

    /// The outermost module call that the finding is in, if the finding is only about how that
    /// module is wired: a dependency, or a variable, local or output that one run lacks. A cause
    /// and a note are never taken for that.
    pub(crate) fn rewired_module(&self) -> Option<Address> {
        let vertex = self.vertex.as_ref()?;
        let is_wiring = match self.kind {
            ChangeKind::Edge => true,
            ChangeKind::Added | ChangeKind::Removed => vertex.kind().passes_on(),
            _ => false,
        };
        if is_wiring && matches!(self.role, Role::Change | Role::Consequence) {
            vertex.top_module()
        } else {
            None
        }
    }

    pub(crate) fn is_failure(&self) -> bool {
        self.kind.is_failure()
    }

    /// `apply failed at aws_subnet.private[1]`
    pub(crate) fn place(&self) -> String {
        let verb = match self.kind {
            ChangeKind::Error => "failed",
            ChangeKind::Crash => "crashed",
            ChangeKind::Interrupt | ChangeKind::Hang => "stopped",
            ChangeKind::Slowdown => "slowed",
            _ => "differs",
        };
        let at = match (
            self.provider.as_ref().or(self.vertex.as_ref()),
            self.candidates.as_slice(),
        ) {
            (_, [_, _, ..]) => format!(" at one of {}", some_of(&self.candidates, MAX_CANDIDATES)),
            (Some(vertex), _) | (None, [vertex]) => format!(" at {vertex}"),
            (None, []) => String::new(),
        };
        format!("{} {verb}{at}{}", self.walk, self.command_suffix())
    }
}

fn provider(finding: &model::Finding) -> Option<Address> {
    if !finding.is_provider_wide {
        return None;
    }
    // The finding's one reason is the provider's version.
    Some(Address::of_provider(
        &finding.because.reasons.first()?.subject,
    ))
}

/// How many findings are worded in one batch while JSON is written.
const BATCH_LEN: usize = 512;

/// A comparison's findings, which are put into words only when they are needed.
pub(crate) struct LazyFindings<'a> {
    findings: &'a [model::Finding],
    /// For each pair of commands, the title to show with its findings, if any.
    titles: Vec<Option<String>>,
    /// The block of the comparison's main cause.
    cause_block: Option<&'a Address>,
}

impl<'a> LazyFindings<'a> {
    pub(super) fn new(found: &'a model::Comparison, bad: &Run) -> Self {
        let title = |numbers: &Pair<usize>| {
            let command = bad.numbered(numbers.bad)?;
            // A command is named only if there are several. A `plan` or `apply` outside any
            // Terragrunt unit is never named, since the two are one piece of work.
            let is_plain =
                command.unit.is_none() && matches!(command.name.as_str(), "plan" | "apply");
            let are_several = found.pairs.len() > 1 || !found.tests.is_empty();
            (are_several && !is_plain).then(|| sentences::title(command))
        };
        LazyFindings {
            findings: &found.findings,
            titles: found.pairs.iter().map(title).collect(),
            cause_block: found
                .divergence()
                .and_then(model::Finding::vertex)
                .map(Address::block),
        }
    }

    pub(super) fn word_all(self) -> Vec<FindingJson> {
        self.findings.iter().map(|it| self.word(it)).collect()
    }

    pub(super) fn word(&self, finding: &model::Finding) -> FindingJson {
        let title = self.titles.get(finding.pair).cloned().flatten();
        FindingJson {
            origin: self.origin(finding),
            ..FindingJson::new(finding, title)
        }
    }

    /// Follows a consequence's chain of changes upstream, and returns the block where the chain
    /// began. `None` if the chain includes the main cause's block.
    fn origin(&self, finding: &model::Finding) -> Option<Address> {
        if finding.role != Role::Consequence {
            return None;
        }
        // The first link is the finding's own vertex.
        let links = finding.because.chain.iter().skip(1);
        let mut upstream = links.map(|link| link.vertex.block());
        if upstream.clone().any(|it| Some(it) == self.cause_block) {
            return None;
        }
        upstream.next_back().cloned()
    }
}

impl Serialize for LazyFindings<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.findings.len()))?;
        // Each batch is written while the next is worded. An empty batch is added at the end, so
        // that the last real batch is written too. `join` runs both closures, in parallel if the
        // batch is large enough.
        let mut ready: Vec<FindingJson> = Vec::new();
        let mut next = Vec::new();
        for batch in self.findings.chunks(BATCH_LEN).chain([&[][..]]) {
            let word_next = || {
                next.clear();
                next.extend(batch.iter().map(|finding| self.word(finding)));
            };
            let write_ready = || ready.iter().try_for_each(|it| list.serialize_element(it));
            join(batch.len(), word_next, write_ready)?;
            std::mem::swap(&mut ready, &mut next);
        }
        list.end()
    }
}
