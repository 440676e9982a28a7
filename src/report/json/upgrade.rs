//! The result of `tflogdiff upgrade`, as `--format json` prints it: an answer for each stack (root
//! module), and the changes of all stacks, grouped by what changes. `outline::upgrade` arranges it
//! for the other formats.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{ComparisonJson, FORMAT_VERSION, VersionChange, Why};
use crate::model::upgrade::{Answer, UpgradeChange, UpgradeEffect};
use crate::model::{Action, Address, EffectKind, GateResult, ReasonKind};
use crate::report::amounts::count;
use crate::report::sentences::upgrade as sentences;

/// What `tflogdiff upgrade` found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Upgrade"))]
pub(crate) struct UpgradeJson {
    pub format_version: u32,
    /// The worst answer of any stack.
    pub answer: Answer,
    /// Worst first.
    pub stacks: Vec<UpgradeStack>,
    /// The most dangerous first.
    pub groups: Vec<UpgradeGroup>,
    /// The folders that were named, but hold no configuration on either side.
    pub skipped: Vec<String>,
    /// The kinds of change that `--fail-on` names.
    pub fail_on: Vec<EffectKind>,
    /// With `--ci`, an error that kept every stack from being planned.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct UpgradeStack {
    /// Its path from the current folder, which itself is `root`.
    pub name: String,
    pub answer: Answer,
    /// Why, in one line.
    pub reason: String,
    /// The plan before as the good side, and the plan after as the bad one. Null if the stack is
    /// gone, or the plan after could not be started.
    pub report: Option<ComparisonJson>,
    pub version_changes: Vec<VersionChange>,
    /// Null without `--fail-on`.
    pub gate: Option<GateResult>,
    /// What to know about how the stack was planned.
    pub notes: Vec<String>,
    /// Commands that find the release which brought the worst change.
    pub bisect: Vec<String>,
    #[serde(skip)]
    changes: Vec<WordedChange>,
}

/// One kind of change, on any number of instances in any number of stacks.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct UpgradeGroup {
    pub answer: Answer,
    pub kind: UpgradeKind,
    pub summary: String,
    pub instances: Vec<UpgradeInstance>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct UpgradeInstance {
    pub stack: String,
    pub vertex: Option<Address>,
    /// The values that change, the text of an error, or the place of a warning.
    pub detail: Vec<String>,
    /// What the change follows from, if the plan shows that.
    pub why: Option<String>,
    /// For a delete, the instance that is created with the same values.
    pub successor: Option<Address>,
}

// The order is from the most dangerous to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum UpgradeKind {
    Error,
    /// A replacement or a delete.
    Destroy,
    Update,
    Create,
    /// An import, a forget, an invoked action or a read that is put off until apply.
    Action,
    Value,
    Output,
    Other,
    Warning,
    /// An API operation that only the plan after calls.
    Operation,
    /// The state takes a form that the old provider cannot read.
    State,
    /// Attributes that only one schema has.
    Attribute,
    Harmless,
}

/// One change in one stack, in words.
#[derive(Clone, Debug)]
struct WordedChange {
    answer: Answer,
    kind: UpgradeKind,
    is_consequence: bool,
    /// The summary of its group, which names the resource type.
    summary: String,
    /// The summary with the instance's own address.
    own_summary: String,
    instance: UpgradeInstance,
}

impl UpgradeKind {
    fn of(effect: &UpgradeEffect) -> UpgradeKind {
        match effect {
            UpgradeEffect::Failure(_) | UpgradeEffect::Misread => UpgradeKind::Error,
            UpgradeEffect::Action(_) if effect.answer() == Answer::Unsafe => UpgradeKind::Destroy,
            UpgradeEffect::Action(new) if new.action == Action::Update => UpgradeKind::Update,
            UpgradeEffect::Action(new) if new.action == Action::Create => UpgradeKind::Create,
            UpgradeEffect::Action(_) | UpgradeEffect::Import => UpgradeKind::Action,
            UpgradeEffect::Value(_) => UpgradeKind::Value,
            UpgradeEffect::Output(_) => UpgradeKind::Output,
            UpgradeEffect::Other(_) => UpgradeKind::Other,
            UpgradeEffect::Warning(_) => UpgradeKind::Warning,
            UpgradeEffect::Operation { .. } => UpgradeKind::Operation,
            UpgradeEffect::StateUpgrade(_) | UpgradeEffect::Identity => UpgradeKind::State,
            UpgradeEffect::NewAttribute(_) | UpgradeEffect::DroppedAttribute(_) => {
                UpgradeKind::Attribute
            }
            UpgradeEffect::Moved(_) | UpgradeEffect::Undone(_) | UpgradeEffect::Harmless(_) => {
                UpgradeKind::Harmless
            }
        }
    }
}

impl WordedChange {
    fn new(stack: &str, change: &UpgradeChange) -> WordedChange {
        let effect = &change.effect;
        let address = change.vertex.as_ref().map_or("", |it| it.text().as_str());
        let resource_type = change.vertex.as_ref().and_then(Address::resource_type);
        let mut instance = UpgradeInstance {
            stack: stack.to_owned(),
            vertex: change.vertex.clone(),
            detail: sentences::detail(effect),
            why: None,
            successor: None,
        };
        if let UpgradeEffect::Action(new) = effect {
            instance.successor.clone_from(&new.successor);
            // The summary names what forces a replacement, and the report the versions.
            let is_said =
                |kind| matches!(kind, ReasonKind::ForcesReplacement | ReasonKind::Version);
            let says_more = new.because.reasons.iter().any(|it| !is_said(it.kind));
            instance.why = says_more.then(|| Why::new(&new.because).line());
        }
        WordedChange {
            answer: effect.answer(),
            kind: UpgradeKind::of(effect),
            is_consequence: change.is_consequence,
            summary: sentences::summary(effect, resource_type.unwrap_or(address)),
            own_summary: sentences::summary(effect, address),
            instance,
        }
    }

    /// A key that sorts the most dangerous change first, and a cause before its consequences.
    fn rank(&self) -> (Answer, UpgradeKind, bool) {
        (self.answer, self.kind, self.is_consequence)
    }
}

impl UpgradeStack {
    /// A stack whose answer does not come from comparing its plans.
    pub(crate) fn with_answer(name: &str, answer: Answer, reason: String) -> UpgradeStack {
        UpgradeStack {
            name: name.to_owned(),
            answer,
            reason,
            report: None,
            version_changes: Vec::new(),
            gate: None,
            notes: Vec::new(),
            bisect: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub(crate) fn with_changes(name: &str, changes: &[UpgradeChange]) -> UpgradeStack {
        let mut changes: Vec<_> = changes
            .iter()
            .map(|it| WordedChange::new(name, it))
            .collect();
        changes.sort_by(|left, right| {
            let vertices = [left, right].map(|it| it.instance.vertex.as_ref());
            // Warnings are in the order of their places already.
            let by_address = || match left.kind {
                UpgradeKind::Warning => std::cmp::Ordering::Equal,
                _ => Address::order(vertices[0], vertices[1]),
            };
            left.rank().cmp(&right.rank()).then_with(by_address)
        });
        let answer = changes.first().map_or(Answer::Safe, |worst| worst.answer);
        let stack = UpgradeStack::with_answer(name, answer, reason(&changes));
        UpgradeStack { changes, ..stack }
    }

    /// Where the most dangerous change is.
    pub(crate) fn worst_vertex(&self) -> Option<&Address> {
        self.changes.first()?.instance.vertex.as_ref()
    }
}

/// `changes` are sorted, with the most dangerous first.
fn reason(changes: &[WordedChange]) -> String {
    let to_read: IndexSet<_> = changes
        .iter()
        .filter(|it| it.answer != Answer::Safe)
        .map(|it| &it.own_summary)
        .collect();
    match to_read.first() {
        Some(worst) if to_read.len() == 1 => (*worst).clone(),
        Some(worst) => format!("{worst} (and {})", count(to_read.len() - 1, "more change")),
        None => reason_to_be_safe(changes),
    }
}

fn reason_to_be_safe(changes: &[WordedChange]) -> String {
    let distinct = |kind| {
        let of_kind = changes.iter().filter(|it| it.kind == kind);
        of_kind.map(|it| &it.summary).collect::<IndexSet<_>>().len()
    };
    let mut parts = vec!["does nothing new to a real object".to_owned()];
    for (kind, noun) in [
        (UpgradeKind::Warning, "new warning"),
        (UpgradeKind::Operation, "new API call"),
    ] {
        if distinct(kind) > 0 {
            parts.push(count(distinct(kind), noun));
        }
    }
    if distinct(UpgradeKind::State) > 0 {
        parts.push("upgrades the state".to_owned());
    }
    parts.join("; ")
}

impl UpgradeJson {
    pub(crate) fn new(mut stacks: Vec<UpgradeStack>, fail_on: &[EffectKind]) -> UpgradeJson {
        stacks.sort_by_key(|it| (it.answer, it.changes.first().map(WordedChange::rank)));
        let mut changes: Vec<_> = stacks.iter().flat_map(|it| &it.changes).collect();
        changes.sort_by_key(|change| change.rank());
        let mut groups: IndexMap<_, IndexSet<&UpgradeInstance>> = IndexMap::new();
        for change in changes {
            let key = (change.answer, change.kind, &change.summary);
            groups.entry(key).or_default().insert(&change.instance);
        }
        let groups = groups
            .into_iter()
            .map(|((answer, kind, summary), instances)| UpgradeGroup {
                answer,
                kind,
                summary: summary.clone(),
                instances: instances.into_iter().cloned().collect(),
            })
            .collect();
        UpgradeJson {
            format_version: FORMAT_VERSION,
            answer: stacks.first().map_or(Answer::Unknown, |worst| worst.answer),
            stacks,
            groups,
            skipped: Vec::new(),
            fail_on: fail_on.to_vec(),
            error: None,
        }
    }
}
