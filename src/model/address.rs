//! A vertex's address in today's spelling, such as `module.m["k"].aws_subnet.a[0]`, parsed once.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;

use crate::redact::Safe;
use crate::text::split_outside_keys;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum VertexKind {
    Resource,
    Data,
    Output,
    Variable,
    Local,
    Provider,
    Module,
    /// Checks, actions and ephemeral resources.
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
    /// Where the module path ends. A line, and so an address, is far shorter than 4 GiB.
    local: u32,
    type_end: u32,
}

/// Cloning one is cheap. Two are equal when they name the same vertex, even if a generated key differs.
#[derive(Clone)]
pub(crate) struct Address(Arc<Parts>);

struct Parts {
    text: Safe,
    /// The text with its generated keys masked.
    identity: Safe,
    /// Of the identity. Addresses are the keys of most tables.
    hash: u32,
    layout: Layout,
    block: Option<Address>,
}

/// What something is about, as closely as the log can tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Vertex(Address),
    /// The likeliest comes first.
    OneOf(Vec<Address>),
    /// Some instance of a resource type.
    Type(Safe),
    #[default]
    Command,
}

impl VertexKind {
    pub(crate) fn has_provider(self) -> bool {
        matches!(self, VertexKind::Resource | VertexKind::Data)
    }

    /// Whether it only hands values on, so that releases may keep it in their graphs differently.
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
        while first
            .clone()
            .is_some_and(|keyword| &text[keyword] == "module")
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
        let local = first.as_ref().map_or(text.len(), |first| first.start);
        let type_end = if kind == VertexKind::Data {
            rest.next()
        } else {
            first
        }
        .map_or(local, |segment| segment.end);
        Layout {
            kind,
            has_keys: text.contains('['),
            local: local as u32,
            type_end: type_end as u32,
        }
    }

    /// Each key, with its brackets.
    fn key_spans(self, text: &str) -> impl Iterator<Item = Range<usize>> {
        segments(if self.has_keys { text } else { "" }).filter_map(|segment| {
            Some(segment.start + text[segment.clone()].find('[')?..segment.end)
        })
    }

    /// The address inside its module.
    pub(crate) fn local_part<'a>(&self, text: &'a str) -> &'a str {
        &text[self.local as usize..]
    }

    /// `aws_subnet` for a resource, `data.aws_ami` for a data source.
    pub(crate) fn resource_type<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.kind
            .has_provider()
            .then(|| &text[self.local as usize..self.type_end as usize])
    }

    /// The keys of its modules, then its own.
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

    pub(crate) fn is_block(&self) -> bool {
        !self.has_keys
    }

    pub(crate) fn is_root_output(&self) -> bool {
        self.kind == VertexKind::Output && self.local == 0
    }

    /// The text with every key replaced.
    pub(crate) fn rekeyed(&self, text: &str, key: &str) -> String {
        let (mut rekeyed, mut copied) = (String::with_capacity(text.len()), 0);
        for range in self.key_spans(text) {
            rekeyed.extend([&text[copied..range.start], key]);
            copied = range.end;
        }
        rekeyed + &text[copied..]
    }
}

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

    /// `block` is the address without its keys, if that is at hand. Instances then share it.
    pub(crate) fn instance(text: Safe, identity: Option<Safe>, block: Option<Address>) -> Address {
        let (layout, nothing) = (Layout::of(&text), Safe::default());
        let block = block.or_else(|| {
            text.spliced(layout.key_spans(&text).map(|key| (key, &nothing)))
                .map(Address::new)
        });
        let identity = identity.unwrap_or_else(|| text.clone());
        let hash = FixedState::default().hash_one(&identity) as u32;
        Address(Arc::new(Parts {
            text,
            identity,
            hash,
            layout,
            block,
        }))
    }

    pub(crate) fn of_provider(name: &Safe) -> Address {
        Address::new(name.between("provider.", ""))
    }

    /// As the log spells it, redacted.
    pub(crate) fn text(&self) -> &Safe {
        &self.0.text
    }

    /// What is the same in every run.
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

    /// By convention a type starts with its provider's name.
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

    /// A name for an instance together with its siblings.
    pub(crate) fn folded(&self) -> String {
        self.0.layout.rekeyed(&self.0.text, "[*]")
    }

    /// The outermost module call, without its key.
    pub(crate) fn top_module(&self) -> Option<Address> {
        let call = self.text().strip_prefix("module.")?;
        Some(Address::new(self.text().slice(
            0.."module.".len() + call.find(['.', '[']).unwrap_or(call.len()),
        )))
    }

    /// The module calls that a block is in, from the outermost.
    pub(crate) fn modules(&self) -> impl Iterator<Item = Address> {
        let dots = self.text()[..self.0.layout.local as usize].match_indices('.');
        dots.skip(1)
            .step_by(2)
            .map(|(end, _)| Address::new(self.text().slice(0..end)))
    }

    /// The keys of its modules, then its own.
    pub(crate) fn keys(&self) -> impl Iterator<Item = InstanceKey<'_>> {
        self.0.layout.keys(&self.0.text)
    }

    /// The address without its own key, and that key.
    pub(crate) fn split_key(&self) -> Option<(Address, InstanceKey<'_>)> {
        let Parts { text, layout, .. } = &*self.0;
        let own = layout
            .key_spans(text)
            .last()
            .filter(|key| key.end == text.len())?;
        Some((
            Address::new(text.slice(0..own.start)),
            layout.keys(text).last()?,
        ))
    }

    /// Alphabetical, except that `[2]` comes before `[10]`.
    pub(crate) fn natural_order(&self, other: &Address) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        let (left, right) = (self.identity().as_str(), other.identity().as_str());
        let shared = left
            .bytes()
            .zip(right.bytes())
            .take_while(|(left, right)| left == right)
            .count();
        let digits = |text: &str| {
            text.bytes()
                .skip(shared)
                .take_while(u8::is_ascii_digit)
                .count()
        };
        let in_index = left.as_bytes()[..shared]
            .iter()
            .rfind(|byte| !byte.is_ascii_digit())
            == Some(&b'[');
        let by_length = if in_index {
            digits(left).cmp(&digits(right))
        } else {
            Ordering::Equal
        };
        by_length.then_with(|| left.cmp(right))
    }

    /// The same order, with nothing before any address.
    pub(crate) fn order(left: Option<&Address>, right: Option<&Address>) -> Ordering {
        left.zip(right).map_or_else(
            || left.cmp(&right),
            |(left, right)| left.natural_order(right),
        )
    }
}

/// A glob also covers the instances of a block and the contents of a module.
pub(crate) fn matches_glob(glob: &str, vertex: &Address) -> bool {
    let start = glob.split(['*', '?', '[']).next().unwrap_or(glob);
    let names = [vertex.text(), vertex.block().text()];
    names.iter().any(|name| name.starts_with(start))
        && [glob.to_owned(), format!("{glob}.*"), format!("{glob}[*")]
            .iter()
            .any(|glob| {
                let glob = wildmatch::WildMatch::new(glob);
                names.iter().any(|name| glob.matches(name))
            })
}

impl PartialEq for Address {
    fn eq(&self, other: &Address) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || self.0.hash == other.0.hash && self.identity() == other.identity()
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

    /// Every vertex that it names.
    pub(crate) fn vertices(&self) -> &[Address] {
        match self {
            Scope::Vertex(vertex) => std::slice::from_ref(vertex),
            Scope::OneOf(vertices) => vertices,
            Scope::Type(_) | Scope::Command => &[],
        }
    }

    /// The one resource or data source that it names.
    pub(crate) fn instance(&self) -> Option<&Address> {
        self.vertex()
            .filter(|vertex| matches!(self, Scope::Vertex(_)) && vertex.kind().has_provider())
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
