//! Puts into words the explanation of why a resource changes.
//!
//! An explanation is a chain that traces the change back to its origin. It is printed with `←`
//! between its links. Chains that say the same thing about several resources are merged into one
//! line.
//!
//! Each link says what happens to one vertex, which is a node of Terraform's graph. A block is a
//! vertex's address without its instance keys. A remark is a closing sentence that belongs to no
//! link.

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::Serialize;

use super::brief_addresses;
use crate::model::{Address, Explanation, ReasonKind, RootCause};
use crate::report::sentences::{self, Predicate};

/// How many links a shortened chain keeps. They are taken from its two ends.
const MAX_LINKS: usize = 8;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Why {
    /// The most specific first. Empty where the logs show no reason.
    pub because: Vec<Because>,
    /// From the change upstream to where it began.
    pub chain: Vec<LinkJson>,
    /// A reason that is about the whole run, or what the log lacks to explain more.
    pub remark: Option<String>,
    /// What the API calls or the order of steps show. Their kinds and subjects lead `because`.
    pub root_causes: Vec<RootCauseJson>,
    /// How many entries of `because` belong to `root_causes`.
    #[serde(skip)]
    root_reason_count: usize,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "RootCause"))]
pub(crate) struct RootCauseJson {
    pub summary: String,
    pub detail: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Because {
    pub kind: ReasonKind,
    // The attribute, address or flag that the reason is about.
    pub subject: String,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Link"))]
pub(crate) struct LinkJson {
    pub vertex: Address,
    #[cfg_attr(test, schemars(with = "String"))]
    pub summary: Predicate,
    /// The log does not show which instance of the block is meant, so `vertex` could be another.
    pub is_one_of: bool,
    /// This vertex depends on that of the next link, but the log shows no value that comes from
    /// there.
    pub rests_on_edge: bool,
}

impl LinkJson {
    /// The link without its instance key, so that the instances of a block compare equal.
    fn without_key(&self) -> (&Address, &Predicate) {
        (self.vertex.block(), &self.summary)
    }
}

impl Why {
    pub(crate) fn new(explanation: &Explanation) -> Why {
        let root_causes = explanation.root_causes.iter();
        let root_reasons: Vec<_> = root_causes.clone().flat_map(RootCause::reasons).collect();
        Why {
            root_causes: root_causes
                .map(sentences::root_cause)
                .map(|(summary, detail)| RootCauseJson { summary, detail })
                .collect(),
            root_reason_count: root_reasons.len(),
            because: root_reasons
                .iter()
                .chain(&explanation.reasons)
                .map(|it| Because {
                    kind: it.kind,
                    subject: it.subject.to_string(),
                })
                .collect(),
            chain: explanation
                .chain
                .iter()
                .map(|link| LinkJson {
                    vertex: link.vertex.clone(),
                    summary: sentences::link(link),
                    is_one_of: link.is_one_of,
                    rests_on_edge: link.rests_on_edge,
                })
                .collect(),
            remark: sentences::beyond_chain(explanation),
        }
    }

    /// Whether there is a reason or a remark to show, beyond the fact that the vertex changes.
    pub(crate) fn is_informative(&self) -> bool {
        !self.chain_reasons().is_empty() || self.remark.is_some()
    }

    /// The reasons that `line` puts into words, which are all but those of the root causes.
    pub(crate) fn chain_reasons(&self) -> &[Because] {
        &self.because[self.root_reason_count..]
    }

    /// Each root cause after `why: `, with its details indented under it.
    pub(crate) fn root_cause_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for cause in &self.root_causes {
            lines.push(format!("why: {}", cause.summary));
            lines.extend(cause.detail.iter().map(|line| format!("       {line}")));
        }
        lines
    }

    /// Whether two explanations are the same apart from instance keys.
    pub(crate) fn is_like(&self, other: &Why) -> bool {
        self.remark == other.remark
            && self
                .chain
                .iter()
                .map(LinkJson::without_key)
                .eq(other.chain.iter().map(LinkJson::without_key))
    }

    pub(crate) fn line(&self) -> String {
        let chain = Chain {
            why: self,
            heads: Vec::from_iter(self.chain.first().map(|first| &first.vertex)),
            has_different_sources: false,
        };
        chain.line()
    }

    /// The vertex of the second link, which is directly upstream of the changed vertex.
    fn source(&self) -> Option<&Address> {
        Some(&self.chain.get(1)?.vertex)
    }
}

/// One explanation that stands for the changes of one or more vertices.
pub(crate) struct Chain<'a> {
    why: &'a Why,
    /// The changed vertices that this chain explains. The first link is worded once for all of
    /// them.
    heads: Vec<&'a Address>,
    /// Whether the heads follow from different instances of a block. The later links are then shown
    /// without their instance keys.
    has_different_sources: bool,
}

impl Chain<'_> {
    /// `a.b is replaced: id is unknown ← a.c is replaced: it is tainted`
    pub(crate) fn line(&self) -> String {
        self.joined(" ← ")
    }

    /// The links with `arrow` between them, and then the remark.
    pub(crate) fn joined(&self, arrow: &str) -> String {
        let why = self.why;
        // A changed version concerns the whole run, and the remark says all about it.
        let first_reason = why.chain_reasons().first().map(|reason| reason.kind);
        if why.chain.is_empty() || first_reason == Some(ReasonKind::Version) {
            return why.remark.clone().unwrap_or_default();
        }
        let links = self.links().join(arrow);
        match &why.remark {
            Some(remark) => format!("{links}; {remark}"),
            None => links,
        }
    }

    fn links(&self) -> Vec<String> {
        let mut links = Vec::new();
        if let Some(first) = self.why.chain.first() {
            links.push(self.first_link(first));
        }
        for pair in self.why.chain.windows(2) {
            links.push(self.later_link(&pair[0], &pair[1]));
        }
        let surplus = links.len().saturating_sub(MAX_LINKS);
        // Replacing a single link with `1 more` would save nothing.
        if surplus > 1 {
            let middle = MAX_LINKS / 2..MAX_LINKS / 2 + surplus;
            links.splice(middle, [format!("{surplus} more")]);
        }
        links
    }

    fn first_link(&self, link: &LinkJson) -> String {
        let heads = brief_addresses(&self.heads);
        if self.heads.len() > 1 {
            format!("{heads} {}", link.summary.plural())
        } else {
            format!("{heads} {}", link.summary)
        }
    }

    /// Words a link after the first. The text starts with "perhaps" if `previous` depends on `link`
    /// but the log shows no value passing between them.
    fn later_link(&self, previous: &LinkJson, link: &LinkJson) -> String {
        let perhaps = if previous.rests_on_edge {
            "perhaps as "
        } else {
            ""
        };
        // `folded` writes each instance key as `[*]`.
        if link.is_one_of {
            format!("{perhaps}one of {} {}", link.vertex.folded(), link.summary)
        } else if self.has_different_sources {
            format!("{perhaps}{} {}", link.vertex.folded(), link.summary)
        } else {
            format!("{perhaps}{} {}", link.vertex, link.summary)
        }
    }
}

/// Merges the explanations that differ only in their first vertex or in instance keys. An
/// explanation is left out if its first link appears further along another chain, since that longer
/// chain already includes it.
pub(crate) fn chains<'a>(all: impl Iterator<Item = &'a Why> + Clone) -> Vec<Chain<'a>> {
    let later_links: HashSet<_> = all
        .clone()
        .flat_map(|why| why.chain.iter().skip(1))
        .map(LinkJson::without_key)
        .collect();
    let mut merged: IndexMap<_, Chain<'a>> = IndexMap::new();
    for why in all {
        let Some((first, rest)) = why.chain.split_first() else {
            continue;
        };
        if later_links.contains(&first.without_key()) {
            continue;
        }
        let rest: Vec<_> = rest.iter().map(LinkJson::without_key).collect();
        let chain = merged
            .entry((&first.summary, rest, &why.remark))
            .or_insert(Chain {
                why,
                heads: Vec::new(),
                has_different_sources: false,
            });
        // A vertex with several findings in a row is listed once.
        if chain.heads.last() != Some(&&first.vertex) {
            chain.heads.push(&first.vertex);
        }
        chain.has_different_sources |= why.source() != chain.why.source();
    }
    merged.into_values().collect()
}
