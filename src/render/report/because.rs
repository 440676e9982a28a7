//! Why a change came about, in words, and like chains folded.

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::Serialize;

use super::fold;
use crate::model::{Address, Explanation, ReasonKind};
use crate::render::sentences;

/// A longer chain is told by its two ends.
const MOST_LINKS: usize = 8;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Why {
    /// Most telling first. Empty where the logs show no reason.
    pub because: Vec<Because>,
    /// From the change upstream to where it began.
    pub chain: Vec<Link>,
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
pub(crate) struct Link {
    pub vertex: Address,
    pub summary: String,
}

impl Link {
    /// What the instances of a block share.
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
                .map(|it| Because { kind: it.kind, subject: it.subject.to_string() })
                .collect(),
            chain: explanation
                .chain
                .iter()
                .map(|link| Link { vertex: link.vertex.clone(), summary: sentences::link(link) })
                .collect(),
            remark: sentences::beyond_chain(explanation),
        }
    }

    /// Whether it says more than that the vertex changes.
    pub(crate) fn is_telling(&self) -> bool {
        !self.because.is_empty() || self.remark.is_some()
    }

    /// Whether it tells the same of the same blocks.
    pub(crate) fn is_like(&self, other: &Why) -> bool {
        self.remark == other.remark && self.chain.iter().map(Link::general).eq(other.chain.iter().map(Link::general))
    }

    pub(crate) fn line(&self) -> String {
        self.line_for(self.chain.first().map(|first| first.vertex.to_string()).unwrap_or_default())
    }

    /// `head` names the vertices that the chain starts at.
    fn line_for(&self, head: String) -> String {
        let names = std::iter::once(head).chain(self.chain.iter().skip(1).map(|link| link.vertex.to_string()));
        let mut links: Vec<_> = names.zip(&self.chain).map(|(name, link)| format!("{name} {}", link.summary)).collect();
        if let Some(surplus) = links.len().checked_sub(MOST_LINKS).filter(|surplus| *surplus > 1) {
            links.splice(MOST_LINKS / 2..MOST_LINKS / 2 + surplus, [format!("{surplus} more")]);
        }
        let is_of_run = self.because.first().is_some_and(|first| first.kind == ReasonKind::Version);
        let chain = Some(links.join(" ← ")).filter(|chain| !chain.is_empty() && !is_of_run);
        chain.into_iter().chain(self.remark.clone()).collect::<Vec<_>>().join("; ")
    }
}

/// One line for each kind of chain. A chain that is the rest of another is not told again.
pub(crate) fn chains<'a>(all: impl Iterator<Item = &'a Why> + Clone) -> Vec<String> {
    let told: HashSet<_> = all.clone().flat_map(|why| why.chain.iter().skip(1)).map(Link::general).collect();
    let mut alike: IndexMap<_, (&Why, Vec<&Address>)> = IndexMap::new();
    for (why, first) in
        all.filter_map(|why| Some((why, why.chain.first()?))).filter(|(_, first)| !told.contains(&first.general()))
    {
        let rest: Vec<_> = why.chain.iter().skip(1).map(Link::general).collect();
        alike.entry((&first.summary, rest, &why.remark)).or_insert((why, Vec::new())).1.push(&first.vertex);
    }
    let line = |(why, mut heads): (&Why, Vec<&Address>)| {
        heads.dedup();
        why.line_for(fold(&heads))
    };
    alike.into_values().map(line).collect()
}
