//! The references between the configuration blocks in one Terraform command, as a [`Graph`].
//!
//! The facts, which are what was read from the log, hold only direct references. If 100 resources
//! use a local that lists 100 others, that is 200 edges and not 10,000. [`References::resolved`]
//! finds the indirect references by following edges through variables, locals and outputs, which
//! only pass values on.

use super::{Address, Direction, FactRef, Facts, Graph, Passage};

/// Each edge is labelled with the `DependsOn` fact that states it.
pub(crate) type References<'a> = Graph<&'a Address, FactRef<'a>>;

impl<'a> References<'a> {
    /// The graph of the references in `facts`. The facts may be merged from several runs that serve
    /// as the baseline of a comparison. A reference that varies between those runs is left out.
    pub(crate) fn of(facts: &'a Facts) -> Self {
        Graph::with_labels(facts.edges().filter(|(.., fact)| !fact.varies()))
    }

    /// The resources, data sources and modules that any of `blocks` depends on, directly or through
    /// variables, locals and outputs. Each result comes with the first reference in the chain that
    /// leads to it from `blocks`.
    pub(crate) fn resolved<'b>(
        &self,
        blocks: impl IntoIterator<Item = &'b Address>,
    ) -> impl Iterator<Item = (&'a Address, FactRef<'a>)> {
        self.search(blocks, Direction::Upstream, |block| {
            Passage::continue_if(block.kind().passes_on())
        })
        .filter(|reached| !reached.vertex.kind().passes_on())
        .map(|reached| (reached.vertex, *reached.first_label))
    }
}
