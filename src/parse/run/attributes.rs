//! Stores the attributes that a log lists for each vertex, such as `+ ami = "ami-1"` in a plan. A
//! vertex is a node of the dependency graph, such as a resource instance or an output.
//!
//! The instances of a block mostly have the same attributes. So each distinct attribute is stored
//! once in `CommandLog::values`, and a vertex keeps only the attribute's index and line number.
//!
//! A source (`ValueSource`) is the part of the log that listed an attribute, such as the plan or
//! the `Outputs:` after an apply.

use std::ops::Deref;

use smallvec::SmallVec;

use super::command_log::{CommandLog, Vertex};
use super::value_pool::{AttributeRef, ValuePool};
use crate::model::LineNumber;
use crate::parse::terraform::{Attribute, ValueSource};

/// The attributes of one vertex.
#[derive(Clone, Default)]
pub(crate) struct AttributeList {
    /// One bit for each `ValueSource` that has described this vertex, even with no attributes.
    sources: u8,
    entries: SmallVec<[AttributeEntry; 2]>,
}

/// One attribute of one vertex. A plan can have a million of these, so it is kept to two integers.
#[derive(Clone)]
struct AttributeEntry {
    /// An index into [`CommandLog::values`], with the `ValueSource` in the low `SOURCE_BITS`
    /// bits.
    packed: u32,
    line: LineNumber,
}

const SOURCE_BITS: u32 = 3;

impl AttributeEntry {
    fn index(&self) -> u32 {
        self.packed >> SOURCE_BITS
    }

    fn source(&self) -> ValueSource {
        ValueSource::ALL[self.packed as usize % (1 << SOURCE_BITS)]
    }
}

/// A borrowed view of one attribute of a vertex, with the source and the line that listed it.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    /// The attribute's index in [`CommandLog::values`], or `None` if the attribute is not
    /// stored there.
    pub index: Option<u32>,
    pub source: ValueSource,
    pub attribute: AttributeRef<'a>,
    pub line: LineNumber,
}

impl<'a> Deref for Listed<'a> {
    type Target = AttributeRef<'a>;

    fn deref(&self) -> &AttributeRef<'a> {
        &self.attribute
    }
}

impl AttributeList {
    pub(super) fn add(
        &mut self,
        source: ValueSource,
        attributes: Vec<Attribute>,
        pool: &mut ValuePool,
    ) {
        self.sources |= 1 << source as u8;
        if self.entries.is_empty() {
            self.entries.reserve_exact(attributes.len());
        }
        self.entries.extend(attributes.into_iter().map(|attribute| {
            let line = attribute.line;
            let packed = (pool.add(attribute) << SOURCE_BITS) | source as u32;
            AttributeEntry { packed, line }
        }));
    }

    /// The attributes in the order in which they were added. `pool` is the one that `add` was
    /// given.
    pub(super) fn iter<'a>(
        &'a self,
        pool: &'a ValuePool,
    ) -> impl Iterator<Item = Listed<'a>> + Clone {
        self.entries.iter().map(|entry| Listed {
            index: Some(entry.index()),
            source: entry.source(),
            attribute: pool.attribute(entry.index()),
            line: entry.line,
        })
    }

    /// Drops the attributes from `source`. The source still counts as having described the vertex.
    pub(super) fn forget(&mut self, source: ValueSource) {
        self.entries.retain(|entry| entry.source() != source);
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn has(&self, source: ValueSource) -> bool {
        self.sources & (1 << source as u8) != 0
    }

    /// The sources that have described this vertex, in rising order of precedence: a later source's
    /// values replace an earlier source's.
    pub(super) fn sources(&self) -> impl DoubleEndedIterator<Item = ValueSource> {
        ValueSource::ALL
            .into_iter()
            .filter(|source| self.has(*source))
    }
}

impl<'a> Listed<'a> {
    pub(super) fn new(source: ValueSource, attribute: &'a Attribute) -> Self {
        Listed {
            index: None,
            source,
            attribute: AttributeRef::of(attribute),
            line: attribute.line,
        }
    }

    /// The name that decides whether the value is a secret. That is the attribute's path, or the
    /// vertex's address if the value has no path, as with an output that is a plain string. The
    /// address is also used for the path `[]`, which an output has if it is a plain list.
    pub(super) fn name(self, address: &'a str) -> &'a str {
        match self.path.into_str() {
            "" | "[]" => address,
            path => path,
        }
    }
}

impl CommandLog {
    /// The attributes of a vertex from all sources, in the order in which they were added.
    pub(super) fn listed<'a>(
        &'a self,
        vertex: &'a Vertex,
    ) -> impl Iterator<Item = Listed<'a>> + Clone {
        vertex.attribute_list.iter(&self.values)
    }

    pub(super) fn listed_by<'a>(
        &'a self,
        vertex: &'a Vertex,
        source: ValueSource,
    ) -> impl Iterator<Item = Listed<'a>> + Clone {
        self.listed(vertex)
            .filter(move |listed| listed.source == source)
    }
}
