//! Words the explanation of why a resource changes.
//!
//! An explanation is a chain that leads from the change upstream to where it began, printed with
//! `←` between its links. Chains that say the same thing about several resources are merged into
//! one line.

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::Serialize;

use super::fold;
use crate::model::{Address, Explanation, ReasonKind};
use crate::report::sentences;

/// A chain much longer than this is shortened to this many links, taken from its two ends.
const MAX_LINKS: usize = 8;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Why {
    /// Most telling first. Empty where the logs show no reason.
    pub because: Vec<Because>,
    /// From the change upstream to where it began.
    pub chain: Vec<LinkJson>,
    /// A reason that is about the whole run, or the capture that would show more.
    pub remark: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Because {
    pub kind: ReasonKind,
    pub subject: String,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Link"))]
pub(crate) struct LinkJson {
    pub vertex: Address,
    pub summary: String,
    /// Another instance of its block could as well be meant.
    pub is_one_of: bool,
    /// Only an edge ties it to the next link.
    pub rests_on_edge: bool,
}

impl LinkJson {
    /// The link without its instance key, so that the instances of a block compare equal.
    fn general(&self) -> (&Address, &String) {
        (self.vertex.block(), &self.summary)
    }
}

impl Why {
    pub(crate) fn new(explanation: &Explanation) -> Why {
        Why {
            because: explanation
                .reasons
                .iter()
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
        !self.because.is_empty() || self.remark.is_some()
    }

    /// Whether two explanations are the same apart from instance keys.
    pub(crate) fn is_like(&self, other: &Why) -> bool {
        self.remark == other.remark
            && self
                .chain
                .iter()
                .map(LinkJson::general)
                .eq(other.chain.iter().map(LinkJson::general))
    }

    pub(crate) fn line(&self) -> String {
        self.line_for(
            &Vec::from_iter(self.chain.first().map(|first| &first.vertex)),
            false,
        )
    }

    /// Formats the chain as one line for all of `heads`, the vertices at which it starts.
    /// `is_paired` means that they follow from different instances, so later links are shown
    /// without their keys.
    fn line_for(&self, heads: &[&Address], is_paired: bool) -> String {
        let is_many = heads.len() > 1;
        let later = self.chain.windows(2).map(|pair| {
            let (link, perhaps) = (
                &pair[1],
                if pair[0].rests_on_edge {
                    "perhaps as "
                } else {
                    ""
                },
            );
            match link.is_one_of {
                true => format!("{perhaps}one of {} {}", link.vertex.folded(), link.summary),
                false if is_paired => format!("{perhaps}{} {}", link.vertex.folded(), link.summary),
                false => format!("{perhaps}{} {}", link.vertex, link.summary),
            }
        });
        let first = self.chain.first().map(|first| {
            match first.summary.strip_prefix("is ").filter(|_| is_many) {
                Some(rest) => format!("{} are {rest}", fold(heads)),
                None => format!("{} {}", fold(heads), first.summary),
            }
        });
        let mut links: Vec<_> = first.into_iter().chain(later).collect();
        if let Some(surplus) = links
            .len()
            .checked_sub(MAX_LINKS)
            .filter(|surplus| *surplus > 1)
        {
            links.splice(
                MAX_LINKS / 2..MAX_LINKS / 2 + surplus,
                [format!("{surplus} more")],
            );
        }
        let is_of_run = self
            .because
            .first()
            .is_some_and(|first| first.kind == ReasonKind::Version);
        let chain = Some(links.join(" ← ")).filter(|chain| !chain.is_empty() && !is_of_run);
        chain
            .into_iter()
            .chain(self.remark.clone())
            .collect::<Vec<_>>()
            .join("; ")
    }
}

/// Formats the chains, with one line for all those that differ only in their first vertex or in
/// instance keys. A chain whose first link appears further along another is left out.
pub(crate) fn chains<'a>(all: impl Iterator<Item = &'a Why> + Clone) -> Vec<String> {
    let told: HashSet<_> = all
        .clone()
        .flat_map(|why| why.chain.iter().skip(1))
        .map(LinkJson::general)
        .collect();
    let mut alike: IndexMap<_, Vec<&Why>> = IndexMap::new();
    for why in all.filter(|why| {
        why.chain
            .first()
            .is_some_and(|first| !told.contains(&first.general()))
    }) {
        let rest: Vec<_> = why.chain.iter().skip(1).map(LinkJson::general).collect();
        alike
            .entry((&why.chain[0].summary, rest, &why.remark))
            .or_default()
            .push(why);
    }
    let line = |alike: Vec<&Why>| {
        let mut heads: Vec<_> = alike.iter().map(|why| &why.chain[0].vertex).collect();
        heads.dedup();
        let source = |why: &Why| why.chain.get(1).map(|link| link.vertex.clone());
        alike[0].line_for(
            &heads,
            alike.iter().any(|why| source(why) != source(alike[0])),
        )
    };
    alike.into_values().map(line).collect()
}
