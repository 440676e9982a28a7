//! What a command did, in a form that is the same however it was logged. Verdicts and snapshots rest on this alone.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{LineNumber, Walk, display_as_serialized};
use crate::normalize;
use crate::redact::SECRET;

/// A kind of fact. A log can show each of them fully, in part, or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Aspect {
    /// A resource instance, data source or root output is in the graph.
    Exists,
    Planned,
    Applied,
    Attribute,
    PlannedOutput,
    Output,
    /// What a data source found.
    Result,
    /// The key is a resource that the vertex depends on, directly or through variables, locals and outputs.
    DependsOn,
    /// Variables, locals and modules, which each release keeps in its graph differently.
    Declared,
    Warning,
    LoggedWarning,
    Drift,
    Calls,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    /// The aspects that the log shows in full, each with the dialect in which it shows them.
    /// Only between logs of one dialect does the absence of a fact prove anything.
    pub witnessed: BTreeMap<Aspect, String>,
    pub items: BTreeMap<Key, Fact>,
    pub calls: Vec<CallFact>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    /// Empty for a fact about the command as a whole.
    pub vertex: String,
    pub aspect: Aspect,
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub value: Value,
    pub walk: Walk,
    pub line: Option<LineNumber>,
    /// The vertex behind a fact that is compared for the command as a whole.
    pub about: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Value {
    Known(String),
    /// Generated, or not known at plan time. It matches any value.
    Unknown,
    /// Text that holds a secret, redacted, and a digest of the original. The digest never leaves memory.
    Secret(String, Option<u64>),
    /// Good runs disagree about it, so neither its value nor its absence means anything.
    Varies,
}

/// One distinct API call, with its retries and repeats folded.
#[derive(Clone, Debug)]
pub(crate) struct CallFact {
    /// The instance if the call's content settles that, else `TYPE.*` or the provider.
    pub scope: String,
    pub walk: Walk,
    pub operation: String,
    pub parameters: BTreeMap<String, Value>,
    /// The log may lack some of the parameters.
    pub is_partial: bool,
    /// Some good runs do not make it.
    pub is_optional: bool,
    pub status: Option<u16>,
    /// Its first occurrence among the command's calls.
    pub call: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum CauseKind {
    #[default]
    Error,
    Crash,
    Interrupt,
    Hang,
}

/// Why a command did not succeed. Its text is already redacted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cause {
    pub kind: CauseKind,
    pub walk: Walk,
    pub vertex: Option<String>,
    /// Where the log cannot single one out, all the vertices that it could be.
    pub candidates: Vec<String>,
    /// Other vertices that failed for the same reason.
    pub alike: Vec<String>,
    pub line: Option<LineNumber>,
    pub summary: String,
    pub detail: Vec<String>,
    /// Functions and their files.
    pub stack: Vec<(String, String)>,
    /// The message without its noise, for telling whether two runs failed the same way.
    pub signature: String,
    /// The vertex's API calls, in order.
    pub calls: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Consequence {
    pub vertex: String,
    pub walk: Walk,
    pub line: LineNumber,
    pub reason: &'static str,
}

impl Aspect {
    /// Compared for the command as a whole, by name alone: the detail is wording, and can run into what was printed after it.
    pub(crate) fn is_about_command(self) -> bool {
        matches!(self, Aspect::Warning | Aspect::LoggedWarning)
    }

    /// A weaker view of the same behaviour is left out when both logs show the stronger one.
    pub(crate) fn superseded_by(self) -> Option<Aspect> {
        match self {
            Aspect::LoggedWarning => Some(Aspect::Warning),
            Aspect::Drift => Some(Aspect::Planned),
            _ => None,
        }
    }
}

impl Value {
    pub(crate) fn agrees(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Unknown | Value::Varies, _) | (_, Value::Unknown | Value::Varies) => true,
            (Value::Secret(_, Some(left)), Value::Secret(_, Some(right))) => left == right,
            (Value::Known(left), Value::Known(right)) => normalize::agree(left, right),
            // One log may know a value for a secret where the other has no reason to.
            (Value::Secret(whole, _), _) | (_, Value::Secret(whole, _)) if whole == SECRET => true,
            (Value::Known(left) | Value::Secret(left, _), Value::Known(right) | Value::Secret(right, _)) => {
                normalize::agree(left, right)
            }
        }
    }

    pub(crate) fn text(&self) -> &str {
        match self {
            Value::Known(text) | Value::Secret(text, _) => text,
            Value::Unknown => "‹unknown›",
            Value::Varies => "‹varies›",
        }
    }

    pub(crate) fn is_definite(&self) -> bool {
        matches!(self, Value::Known(_) | Value::Secret(..))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.text().is_empty() { "\"\"" } else { self.text() })
    }
}

display_as_serialized!(Aspect, CauseKind);

impl Facts {
    pub(crate) fn of<'a>(&'a self, vertex: &'a str, aspect: Aspect) -> impl Iterator<Item = (&'a Key, &'a Fact)> {
        let first = Key { vertex: vertex.to_owned(), aspect, name: String::new() };
        self.items.range(first..).take_while(move |(key, _)| key.vertex == vertex && key.aspect == aspect)
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = (&str, &str)> {
        self.items
            .keys()
            .filter(|key| key.aspect == Aspect::DependsOn)
            .map(|key| (key.vertex.as_str(), key.name.as_str()))
    }
}
