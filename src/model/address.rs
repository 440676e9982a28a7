//! The address of a vertex in Terraform's graph, such as `module.m["k"].aws_subnet.a[0]`.
//!
//! An [`Address`] is parsed once. Its text has secrets redacted ([`Safe`]), and is in the notation
//! of current Terraform releases. An address gives the vertex's kind, modules, instance keys and
//! block. The block is the address without any keys. A [`Scope`] stands in for an address when the
//! log does not identify a single vertex.
//!
//! A generated key is an instance key that differs in every run, such as the id in `a.b["i-0abc"]`.
//! Addresses are compared by their identity, which is the text with each such key masked:
//! `a.b["‹id of a.c›"]`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;

use crate::model::redact::Safe;
use crate::model::text::split_outside_keys;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum VertexKind {
    Resource,
    Data,
    Output,
    Variable,
    Local,
    Provider,
    Module,
    /// Checks, actions, ephemeral resources, and `list` and `run` blocks.
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum InstanceKey<'a> {
    Index(u32),
    Name(&'a str),
}

/// Where the parts of an address are in its text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    pub kind: VertexKind,
    has_keys: bool,
    /// The byte offset at which the part after the module path starts. `u32` is enough, since a
    /// line is far shorter than 4 GiB.
    local_start: u32,
    /// The byte offset at which the type of a resource or data source ends.
    type_end: u32,
}

/// A vertex's address, cheap to clone. Two addresses are equal when they name the same vertex, even
/// if an instance key is a generated id that differs between runs.
#[derive(Clone)]
pub(crate) struct Address(Arc<AddressParts>);

struct AddressParts {
    text: Safe,
    /// The text with its generated keys masked.
    identity: Safe,
    /// The hash of `identity`, cached because most tables are indexed by address.
    hash: u32,
    layout: Layout,
    /// The address without instance keys. `None` if it has no keys, and so is its own block.
    block: Option<Address>,
}

/// Which vertex a failure, an API call or a reported difference is about, as precisely as the log
/// shows.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Vertex(Address),
    /// One of several candidates, the likeliest first.
    OneOf(Vec<Address>),
    /// Some instance of a resource type.
    Type(Safe),
    /// No vertex: the invocation of Terraform as a whole.
    #[default]
    Command,
}

impl VertexKind {
    /// Whether such a vertex is a resource or a data source, which a provider manages.
    pub(crate) fn has_provider(self) -> bool {
        matches!(self, VertexKind::Resource | VertexKind::Data)
    }

    /// Whether such a vertex only passes values on. Terraform releases differ in how they put such
    /// vertices in the graph.
    pub(crate) fn passes_on(self) -> bool {
        matches!(
            self,
            VertexKind::Variable | VertexKind::Local | VertexKind::Output
        )
    }
}

impl Layout {
    pub(crate) fn of(text: &str) -> Layout {
        let mut rest = segments(text);
        let mut first = rest.next();
        // Skip each `module.NAME`.
        while let Some(keyword) = first.clone()
            && &text[keyword] == "module"
            && rest.next().is_some()
        {
            first = rest.next();
        }
        let kind = match first.clone().map_or("", |first| &text[first]) {
            "" => VertexKind::Module,
            "data" => VertexKind::Data,
            "output" => VertexKind::Output,
            "var" => VertexKind::Variable,
            "local" => VertexKind::Local,
            "provider" => VertexKind::Provider,
            "check" | "action" | "ephemeral" | "list" | "run" => VertexKind::Other,
            _ => VertexKind::Resource,
        };
        let local_start = first.as_ref().map_or(text.len(), |first| first.start);
        let resource_type = if kind == VertexKind::Data {
            rest.next()
        } else {
            first
        };
        let type_end = resource_type.map_or(local_start, |segment| segment.end);
        Layout {
            kind,
            has_keys: text.contains('['),
            local_start: local_start as u32,
            type_end: type_end as u32,
        }
    }

    /// The byte range of each instance key, including its brackets.
    fn key_spans(self, text: &str) -> impl Iterator<Item = Range<usize>> {
        // Most addresses have no key, and need not be scanned.
        segments(if self.has_keys { text } else { "" }).filter_map(|segment| {
            Some(segment.start + text[segment.clone()].find('[')?..segment.end)
        })
    }

    /// The address without its module path: `aws_subnet.a[0]` for `module.m.aws_subnet.a[0]`.
    pub(crate) fn local_part<'a>(&self, text: &'a str) -> &'a str {
        &text[self.local_start as usize..]
    }

    /// `aws_subnet` for a resource, `data.aws_ami` for a data source.
    pub(crate) fn resource_type<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.kind
            .has_provider()
            .then(|| &text[self.local_start as usize..self.type_end as usize])
    }

    /// The instance keys from left to right: those of its modules, then its own.
    pub(crate) fn keys<'a>(&'a self, text: &'a str) -> impl Iterator<Item = InstanceKey<'a>> {
        self.key_spans(text).map(|range| {
            let key = text[range.start + 1..range.end].trim_end_matches(']');
            let name = key
                .strip_prefix('"')
                .and_then(|quoted| quoted.strip_suffix('"'));
            key.parse()
                .map_or(InstanceKey::Name(name.unwrap_or(key)), InstanceKey::Index)
        })
    }

    /// Whether the address has no instance key, and so names a block of the configuration.
    pub(crate) fn is_block(&self) -> bool {
        !self.has_keys
    }

    pub(crate) fn is_root_output(&self) -> bool {
        self.kind == VertexKind::Output && self.local_start == 0
    }

    /// The text with every instance key, brackets included, replaced by `key`.
    pub(crate) fn rekeyed(&self, text: &str, key: &str) -> String {
        let mut rekeyed = String::with_capacity(text.len());
        let mut copied = 0;
        for range in self.key_spans(text) {
            rekeyed.extend([&text[copied..range.start], key]);
            copied = range.end;
        }
        rekeyed + &text[copied..]
    }
}

/// The byte ranges of an address's parts, which dots separate.
fn segments(text: &str) -> impl Iterator<Item = Range<usize>> {
    split_outside_keys(text, b'.').scan(0, |start, segment| {
        let span = *start..*start + segment.len();
        *start = span.end + 1;
        Some(span)
    })
}

impl Address {
    pub(crate) fn new(text: Safe) -> Address {
        Address::instance(text, None, None)
    }

    /// Makes an address. `identity` is `text` with generated keys masked, if it has any. `block` is
    /// the address without keys: pass the block if it is at hand, so that instances share one copy.
    pub(crate) fn instance(text: Safe, identity: Option<Safe>, block: Option<Address>) -> Address {
        Address::laid_out(Layout::of(&text), text, identity, block)
    }

    /// Like [`Address::instance`], for a text whose layout is known.
    pub(crate) fn laid_out(
        layout: Layout,
        text: Safe,
        identity: Option<Safe>,
        block: Option<Address>,
    ) -> Address {
        let nothing = Safe::default();
        // Cut the keys out. `spliced` returns `None` if there is no key to cut.
        let block = block.or_else(|| {
            text.spliced(layout.key_spans(&text).map(|key| (key, &nothing)))
                .map(Address::new)
        });
        let identity = identity.unwrap_or_else(|| text.clone());
        let hash = FixedState::default().hash_one(&identity) as u32;
        Address(Arc::new(AddressParts {
            text,
            identity,
            hash,
            layout,
            block,
        }))
    }

    /// The identity of one of several instances whose keys are masked or redacted alike. Each but
    /// the first gets its number before the closing quote, as in `a.b["‹secret› #2"]`.
    pub(crate) fn numbered_identity(shared: &Safe, number: usize) -> Safe {
        match shared.rfind('"') {
            Some(end) if number > 1 => {
                let number = Safe::number(number).wrap(" #", "");
                shared.spliced([(end..end, &number)]).unwrap_or_default()
            }
            _ => shared.clone(),
        }
    }

    pub(crate) fn of_provider(name: &Safe) -> Address {
        Address::new(name.wrap("provider.", ""))
    }

    /// The address as the log has it, redacted.
    pub(crate) fn text(&self) -> &Safe {
        &self.0.text
    }

    /// The address with generated keys masked, which is the same in every run.
    pub(crate) fn identity(&self) -> &Safe {
        &self.0.identity
    }

    pub(crate) fn kind(&self) -> VertexKind {
        self.0.layout.kind
    }

    pub(crate) fn is_root_output(&self) -> bool {
        self.0.layout.is_root_output()
    }

    pub(crate) fn resource_type(&self) -> Option<&str> {
        self.0.layout.resource_type(&self.0.text)
    }

    /// The provider's name. By convention a resource's type starts with that name, so a resource's
    /// provider is taken from its type: `aws` for `aws_subnet`.
    pub(crate) fn provider_name(&self) -> Option<&str> {
        let of_type = self
            .resource_type()
            .and_then(|name| name.trim_start_matches("data.").split('_').next());
        of_type.or(self.text().strip_prefix("provider."))
    }

    /// The block in the configuration that an instance comes from.
    pub(crate) fn block(&self) -> &Address {
        self.0.block.as_ref().unwrap_or(self)
    }

    /// The address with every key as `[*]`, to name all instances of the block at once.
    pub(crate) fn folded(&self) -> String {
        self.0.layout.rekeyed(&self.0.text, "[*]")
    }

    /// The outermost module call, without its key.
    pub(crate) fn top_module(&self) -> Option<Address> {
        let call = self.text().strip_prefix("module.")?;
        let end = "module.".len() + call.find(['.', '[']).unwrap_or(call.len());
        Some(Address::new(self.text().slice(0..end)))
    }

    /// The module calls that the address is in, from the outermost. The address must be a block,
    /// since a key could hold a dot.
    pub(crate) fn modules(&self) -> impl Iterator<Item = Address> {
        let dots = self.text()[..self.0.layout.local_start as usize].match_indices('.');
        // Every second dot of `module.a.module.b.` ends a module call.
        dots.skip(1)
            .step_by(2)
            .map(|(end, _)| Address::new(self.text().slice(0..end)))
    }

    /// The instance keys from left to right: those of its modules, then its own.
    pub(crate) fn keys(&self) -> impl Iterator<Item = InstanceKey<'_>> {
        self.0.layout.keys(&self.0.text)
    }

    /// The address without its own key, and that key. `None` unless the address ends in a key.
    pub(crate) fn split_key(&self) -> Option<(Address, InstanceKey<'_>)> {
        let AddressParts { text, layout, .. } = &*self.0;
        let last_key = layout
            .key_spans(text)
            .last()
            .filter(|key| key.end == text.len())?;
        Some((
            Address::new(text.slice(0..last_key.start)),
            layout.keys(text).last()?,
        ))
    }

    /// Alphabetical, except that `[2]` comes before `[10]`.
    pub(crate) fn natural_order(&self, other: &Address) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        let left = self.identity().as_str();
        let right = other.identity().as_str();
        let shared_len = left
            .bytes()
            .zip(right.bytes())
            .take_while(|(left, right)| left == right)
            .count();
        let digits = |text: &str| {
            text.bytes()
                .skip(shared_len)
                .take_while(u8::is_ascii_digit)
                .count()
        };
        // If the texts first differ inside a numeric index, the index with fewer digits is smaller.
        let differ_in_index = left.as_bytes()[..shared_len]
            .iter()
            .rfind(|byte| !byte.is_ascii_digit())
            == Some(&b'[');
        let by_length = if differ_in_index {
            digits(left).cmp(&digits(right))
        } else {
            Ordering::Equal
        };
        by_length.then_with(|| left.cmp(right))
    }

    /// [`Address::natural_order`] for optional addresses. `None` sorts first.
    pub(crate) fn order(left: Option<&Address>, right: Option<&Address>) -> Ordering {
        match (left, right) {
            (Some(left), Some(right)) => left.natural_order(right),
            _ => left.cmp(&right),
        }
    }
}

/// Whether `glob` matches the vertex. A glob that names a block also matches the block's instances.
/// A glob that names a module also matches everything in the module.
pub(crate) fn matches_glob(glob: &str, vertex: &Address) -> bool {
    // The text before the first wildcard or key rules out most vertices cheaply.
    let start = glob.split(['*', '?', '[']).next().unwrap_or(glob);
    let names = [vertex.text(), vertex.block().text()];
    if !names.iter().any(|name| name.starts_with(start)) {
        return false;
    }
    // The vertex itself, anything inside it, or any of its instances. `[` is no wildcard here.
    let globs = [glob.to_owned(), format!("{glob}.*"), format!("{glob}[*")];
    globs.iter().any(|glob| {
        let glob = wildmatch::WildMatch::new(glob);
        names.iter().any(|name| glob.matches(name))
    })
}

impl PartialEq for Address {
    fn eq(&self, other: &Address) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.hash == other.0.hash && self.identity() == other.identity())
    }
}

impl Eq for Address {}

impl Ord for Address {
    fn cmp(&self, other: &Address) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            Ordering::Equal
        } else {
            self.identity().cmp(other.identity())
        }
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Address) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0.hash);
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Scope {
    /// The scope for these candidates: `Command` for none, `Vertex` for one, and otherwise `OneOf`.
    pub(crate) fn among(mut vertices: Vec<Address>) -> Scope {
        if vertices.len() > 1 {
            Scope::OneOf(vertices)
        } else {
            vertices.pop().into()
        }
    }

    /// The likeliest vertex.
    pub(crate) fn vertex(&self) -> Option<&Address> {
        self.vertices().first()
    }

    /// Every vertex that the scope names.
    pub(crate) fn vertices(&self) -> &[Address] {
        match self {
            Scope::Vertex(vertex) => std::slice::from_ref(vertex),
            Scope::OneOf(vertices) => vertices,
            Scope::Type(_) | Scope::Command => &[],
        }
    }

    /// The vertex, if the scope is a single resource or data source.
    pub(crate) fn instance(&self) -> Option<&Address> {
        match self {
            Scope::Vertex(vertex) if vertex.kind().has_provider() => Some(vertex),
            _ => None,
        }
    }

    pub(crate) fn resource_type(&self) -> Option<&str> {
        if let Scope::Type(name) = self {
            Some(name)
        } else {
            self.vertex()?.resource_type()
        }
    }
}

impl From<Option<Address>> for Scope {
    fn from(vertex: Option<Address>) -> Scope {
        vertex.map_or(Scope::Command, Scope::Vertex)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::address;

    #[test]
    fn keys_can_hold_anything() {
        const AWKWARD: &str = r#"module.m["a.b]"].data.http.x["c \" d"]"#;
        let awkward = address(AWKWARD);
        assert_eq!(
            (awkward.kind(), awkward.resource_type()),
            (VertexKind::Data, Some("data.http"))
        );
        assert_eq!(awkward.block(), &address("module.m.data.http.x"));
        assert_eq!(awkward.folded(), "module.m[*].data.http.x[*]");
        assert_eq!(awkward.top_module(), Some(address("module.m")));
        assert_eq!(
            Layout::of(AWKWARD).keys(AWKWARD).next(),
            Some(InstanceKey::Name("a.b]"))
        );
        assert_eq!(
            Layout::of(AWKWARD).local_part(AWKWARD),
            r#"data.http.x["c \" d"]"#
        );
    }

    #[test]
    fn an_index_is_not_a_name() {
        assert_eq!(
            address("a.b[0]").split_key(),
            Some((address("a.b"), InstanceKey::Index(0)))
        );
        assert_eq!(
            address(r#"a.b["0"]"#).split_key(),
            Some((address("a.b"), InstanceKey::Name("0")))
        );
        assert_eq!(address("module.m[0].a.b").split_key(), None);
    }

    #[test]
    fn each_kind_is_known_inside_a_module() {
        use VertexKind::*;
        let names = [
            "",
            ".a.b",
            ".output.a",
            ".var.a",
            ".local.a",
            ".provider.a",
            ".check.a",
        ];
        let kinds = names.map(|name| address(&format!("module.m[1]{name}")).kind());
        assert_eq!(
            kinds,
            [Module, Resource, Output, Variable, Local, Provider, Other]
        );
        assert!(
            address("output.a").is_root_output() && !address("module.m.output.a").is_root_output()
        );
    }

    #[test]
    fn indexes_sort_as_numbers() {
        let mut addresses = ["t.n[10]", "t.n[2]", "t.m9", "t.m10", "t.n[1]"].map(address);
        addresses.sort_by(Address::natural_order);
        assert_eq!(
            addresses,
            ["t.m10", "t.m9", "t.n[1]", "t.n[2]", "t.n[10]"].map(address)
        );
    }

    #[test]
    fn a_generated_key_does_not_tell_two_addresses_apart() {
        let keyed = |text| {
            Address::instance(
                Safe::fixed(text),
                Some(Safe::fixed(r#"a.b["‹id of a.c›"]"#)),
                None,
            )
        };
        assert_eq!(keyed(r#"a.b["i-1"]"#), keyed(r#"a.b["i-2"]"#));
        assert_eq!(keyed(r#"a.b["i-1"]"#).to_string(), r#"a.b["i-1"]"#);
    }
}
