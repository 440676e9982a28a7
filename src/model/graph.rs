//! A dependency graph, and every search that is made in one.
//!
//! A [`Graph`] is built once from a list of edges, and then searched any number of times. A search
//! costs only as much as it visits. Results come in the order in which the edges were given, never
//! in hash order. The graph may have cycles, and nothing recurses, so a long chain is safe.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, EdgeReference, Edges, NodeIndex};
use petgraph::visit::{DfsPostOrder, EdgeRef};

/// A graph in which an edge `(from, to)` means that `from` depends on `to`.
///
/// `V` is a vertex's name, such as a `&Address` or an index, and `L` is a label on each edge. Only
/// vertices with an edge are in the graph. Asking about any other vertex gives an empty result.
pub(crate) struct Graph<V, L = ()> {
    /// A vertex's position here is its `NodeIndex` in the petgraph graph `edges`.
    vertices: IndexSet<V, RandomState>,
    edges: DiGraph<(), L>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// From a vertex to those that it depends on.
    Upstream,
    /// From a vertex to those that depend on it.
    Downstream,
}

/// What a search does with a vertex that it has just reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passage {
    /// Leave it out of the results, and go no further.
    Skip,
    /// Report it, and go no further.
    Stop,
    /// Report it, and go on to its neighbours.
    Continue,
    /// Like `Continue`, but the step to this vertex adds no distance. The search goes on from this
    /// vertex before any other vertex that is waiting.
    ContinueFirst,
}

/// A vertex that a search found, and how the shortest path to that vertex starts and ends.
#[derive(Debug)]
pub(crate) struct Reached<'g, V, L> {
    pub vertex: V,
    /// The vertex before `vertex` on the path.
    pub previous: V,
    /// Where the path starts. Of two starts that are equally near, this is the one given first.
    pub start: V,
    /// The label of the path's first edge.
    pub first_label: &'g L,
}

/// A path that a search has yet to extend.
struct OpenPath<'g, L> {
    start: NodeIndex,
    /// `None` while the path has no edge.
    first_label: Option<&'g L>,
    end: NodeIndex,
}

impl Passage {
    /// `Continue` if `condition` holds, and otherwise `Stop`.
    pub(crate) fn continue_if(condition: bool) -> Passage {
        if condition {
            Passage::Continue
        } else {
            Passage::Stop
        }
    }
}

impl Direction {
    fn far_end<L>(self, edge: EdgeReference<'_, L>) -> NodeIndex {
        match self {
            Direction::Upstream => edge.target(),
            Direction::Downstream => edge.source(),
        }
    }
}

impl<V: Copy + Eq + Hash> Graph<V> {
    pub(crate) fn new(edges: impl IntoIterator<Item = (V, V)>) -> Self {
        Graph::with_labels(edges.into_iter().map(|(from, to)| (from, to, ())))
    }
}

impl<V: Copy + Eq + Hash, L> Graph<V, L> {
    pub(crate) fn with_labels(edges: impl IntoIterator<Item = (V, V, L)>) -> Self {
        let mut vertices = IndexSet::<V, RandomState>::default();
        let mut index_of = |vertex| NodeIndex::new(vertices.insert_full(vertex).0);
        let numbered: Vec<_> = edges
            .into_iter()
            .map(|(from, to, label)| (index_of(from), index_of(to), label))
            .collect();
        let mut edges = DiGraph::with_capacity(vertices.len(), numbered.len());
        // petgraph lists a vertex's edges from the last added to the first, so add them reversed.
        edges.extend_with_edges(numbered.into_iter().rev());
        Graph { vertices, edges }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.vertices.is_empty()
    }

    /// The vertices, in the order in which the edges first name them.
    pub(crate) fn vertices(&self) -> impl Iterator<Item = V> {
        self.vertices.iter().copied()
    }

    /// The vertices that are one edge away.
    pub(crate) fn neighbours<Q>(&self, vertex: &Q, direction: Direction) -> impl Iterator<Item = V>
    where
        V: Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        self.index_of(vertex)
            .into_iter()
            .flat_map(move |index| self.edges_at(index, direction))
            .map(move |edge| self.vertex(direction.far_end(edge)))
    }

    /// Searches breadth first from all of `starts` at once, and gives each vertex that it reaches,
    /// once, nearest first. `passage` is asked at each vertex whether to report it and whether to
    /// go on from it. The search advances only as the results are read.
    ///
    /// A start is among the results only if it is reached from another start.
    pub(crate) fn search<'q, Q>(
        &self,
        starts: impl IntoIterator<Item = &'q Q>,
        direction: Direction,
        mut passage: impl FnMut(V) -> Passage,
    ) -> impl Iterator<Item = Reached<'_, V, L>>
    where
        V: Borrow<Q>,
        Q: Eq + Hash + ?Sized + 'q,
    {
        let mut waiting: VecDeque<OpenPath<'_, L>> = starts
            .into_iter()
            .filter_map(|start| self.index_of(start))
            .map(|start| OpenPath {
                start,
                first_label: None,
                end: start,
            })
            .collect();
        let mut seen = HashSet::default();
        // The path that is being extended, and the edges at its end that are still to be tried.
        let mut current = None;
        std::iter::from_fn(move || {
            loop {
                let Some((path, edges)) = &mut current else {
                    let path = waiting.pop_front()?;
                    let edges = self.edges_at(path.end, direction);
                    current = Some((path, edges));
                    continue;
                };
                let Some(edge) = Edges::next(edges) else {
                    current = None;
                    continue;
                };
                let end = direction.far_end(edge);
                // Skip an edge back to this path's own start, or to a vertex that was seen before.
                if end == path.start || !seen.insert(end) {
                    continue;
                }
                let first_label = path.first_label.unwrap_or(edge.weight());
                let longer = OpenPath {
                    start: path.start,
                    first_label: Some(first_label),
                    end,
                };
                match passage(self.vertex(end)) {
                    Passage::Skip => continue,
                    Passage::Stop => {}
                    Passage::Continue => waiting.push_back(longer),
                    Passage::ContinueFirst => waiting.push_front(longer),
                }
                return Some(Reached {
                    vertex: self.vertex(end),
                    previous: self.vertex(path.end),
                    start: self.vertex(path.start),
                    first_label,
                });
            }
        })
    }

    /// The vertices that are part of a cycle, in the order of [`Self::vertices`].
    pub(crate) fn in_cycles(&self) -> Vec<V> {
        let mut members: Vec<_> = kosaraju_scc(&self.edges)
            .into_iter()
            .filter(|component| match component[..] {
                // A component of one vertex is a cycle only if the vertex depends on itself.
                [only] => self.edges.contains_edge(only, only),
                _ => true,
            })
            .flatten()
            .collect();
        members.sort_unstable();
        members.into_iter().map(|it| self.vertex(it)).collect()
    }

    /// Every vertex, each after all that it depends on. A cycle has no such order, so one of its
    /// edges is ignored.
    pub(crate) fn dependencies_first(&self) -> Vec<V> {
        let mut order = Vec::with_capacity(self.vertices.len());
        let mut search = DfsPostOrder::empty(&self.edges);
        for start in self.edges.node_indices() {
            search.move_to(start);
            while let Some(index) = search.next(&self.edges) {
                order.push(self.vertex(index));
            }
        }
        order
    }

    /// The layer of each vertex: 0 if it depends on nothing, and otherwise one more than the
    /// highest layer that it depends on.
    pub(crate) fn layers(&self) -> HashMap<V, usize> {
        let mut layers = HashMap::default();
        for vertex in self.dependencies_first() {
            let highest = self
                .neighbours::<V>(&vertex, Direction::Upstream)
                .filter_map(|dependency| layers.get(&dependency))
                .max();
            layers.insert(vertex, highest.map_or(0, |layer| layer + 1));
        }
        layers
    }

    /// The edges that a drawing needs. An edge is left out if it closes a cycle with earlier edges,
    /// or if a longer path implies it. This searches once for each edge, so it suits only a small
    /// graph.
    pub(crate) fn essential_edges(&self) -> Vec<(V, V)> {
        // Start with the same vertices and no edges. The edges are stored reversed, so `rev` adds
        // them in the order in which they were given.
        let mut acyclic: DiGraph<(), ()> = self.edges.filter_map(|_, _| Some(()), |_, _| None);
        for edge in self.edges.edge_references().rev() {
            if !has_path_connecting(&acyclic, edge.target(), edge.source(), None) {
                acyclic.update_edge(edge.source(), edge.target(), ());
            }
        }
        let is_implied = |from, to| {
            acyclic
                .neighbors(from)
                .any(|other| other != to && has_path_connecting(&acyclic, other, to, None))
        };
        acyclic
            .edge_references()
            .filter(|edge| !is_implied(edge.source(), edge.target()))
            .map(|edge| (self.vertex(edge.source()), self.vertex(edge.target())))
            .collect()
    }

    fn index_of<Q>(&self, vertex: &Q) -> Option<NodeIndex>
    where
        V: Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        self.vertices.get_index_of(vertex).map(NodeIndex::new)
    }

    fn vertex(&self, index: NodeIndex) -> V {
        self.vertices[index.index()]
    }

    fn edges_at(&self, index: NodeIndex, direction: Direction) -> Edges<'_, L, petgraph::Directed> {
        let direction = match direction {
            Direction::Upstream => petgraph::Outgoing,
            Direction::Downstream => petgraph::Incoming,
        };
        self.edges.edges_directed(index, direction)
    }
}

#[cfg(test)]
mod tests {
    use super::Direction::{Downstream, Upstream};
    use super::*;

    /// In `"ab bc"`, `a` depends on `b` and `b` on `c`. Each edge is labelled with its two letters.
    fn graph(edges: &str) -> Graph<char, &str> {
        Graph::with_labels(edges.split(' ').map(|edge| {
            let ends: Vec<_> = edge.chars().collect();
            (ends[0], ends[1], edge)
        }))
    }

    /// The vertices reached upstream of `a`, if the search does `at_b` at `b`.
    fn upstream_of_a(edges: &str, at_b: Passage) -> String {
        let passage = |vertex| match vertex {
            'b' => at_b,
            _ => Passage::Continue,
        };
        let graph = graph(edges);
        let found = graph.search([&'a'], Upstream, passage);
        found.map(|reached| reached.vertex).collect()
    }

    #[test]
    fn neighbours_come_in_the_order_of_the_edges() {
        let graph = graph("az ab am xb");
        assert_eq!(String::from_iter(graph.neighbours(&'a', Upstream)), "zbm");
        assert_eq!(String::from_iter(graph.neighbours(&'b', Downstream)), "ax");
        assert_eq!(graph.neighbours(&'?', Upstream).count(), 0);
    }

    #[test]
    fn the_passage_at_a_vertex_decides_what_is_found_behind_it() {
        for (at_b, expected) in [
            (Passage::Skip, "cy"),
            (Passage::Stop, "cby"),
            (Passage::Continue, "cbyx"),
            (Passage::ContinueFirst, "cbxy"),
        ] {
            assert_eq!(upstream_of_a("ac ab bx cy", at_b), expected, "{at_b:?}");
        }
    }

    #[test]
    fn a_search_around_a_cycle_ends_and_leaves_out_its_start() {
        assert_eq!(upstream_of_a("ab bc ca cb", Passage::Continue), "bc");
    }

    #[test]
    fn a_vertex_is_reached_from_the_nearest_start_and_a_tie_goes_to_the_first() {
        let graph = graph("ba cb cx tx ta xa");
        let found: Vec<_> = graph
            .search([&'a', &'x'], Downstream, |_| Passage::Continue)
            .map(|reached| format!("{}{}", reached.vertex, reached.start))
            .collect();
        assert_eq!(found, ["ba", "ta", "xa", "cx"]);
    }

    #[test]
    fn a_result_describes_the_shortest_path() {
        let graph = graph("ab bc cz ad dz");
        let mut found = graph.search([&'a'], Upstream, |_| Passage::Continue);
        let reached = found.find(|reached| reached.vertex == 'z').unwrap();
        assert_eq!((reached.previous, *reached.first_label), ('d', "ad"));
    }

    #[test]
    fn a_vertex_between_two_cycles_is_in_neither() {
        let members = graph("ia ab ba bm mx xy yx yo ss").in_cycles();
        assert_eq!(String::from_iter(members), "abxys");
    }

    #[test]
    fn dependencies_come_before_their_dependents_and_a_cycle_is_listed_once() {
        let order = |edges| String::from_iter(graph(edges).dependencies_first());
        assert_eq!(order("ab ac cb da"), "bcad");
        assert_eq!(order("ab ba"), "ba");
    }

    #[test]
    fn a_layer_is_the_length_of_the_longest_path_upstream() {
        let layers = graph("ac ab bc dc").layers();
        assert_eq!(['a', 'b', 'c', 'd'].map(|it| layers[&it]), [2, 1, 0, 1]);
    }

    #[test]
    fn an_edge_that_closes_a_cycle_or_is_implied_is_not_essential() {
        let edges = graph("ab ac bc ca dd dc").essential_edges();
        assert_eq!(edges, [('a', 'b'), ('b', 'c'), ('d', 'c')]);
    }

    #[test]
    fn a_chain_of_50_000_vertices_does_not_overflow_the_stack() {
        let graph = Graph::new((1..50_000_usize).map(|vertex| (vertex - 1, vertex)));
        let found = graph.search([&0], Upstream, |_| Passage::Continue);
        assert_eq!(found.count(), 49_999);
        assert_eq!(graph.layers()[&0], 49_999);
        assert!(graph.in_cycles().is_empty());
    }
}
