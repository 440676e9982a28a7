//! Converts the ways in which releases name a graph node into one modern address.
//!
//! For example, `root.net.a_b.c #2 (destroy)` becomes `module.net.a_b.c[2]`. This lets one vertex
//! be matched across records, walks and releases.
//!
//! A node is an entry of Terraform's graph, under the name that the log gives it. A vertex is what
//! one address stands for. Several nodes can belong to one vertex, such as the nodes that expand,
//! apply and destroy `a_b.c`. Some nodes belong to no vertex.

use std::borrow::Cow;

use crate::model::text::{ByteSet, find_outside_keys, is_number, split_outside_keys};
use crate::model::{Layout, VertexKind};

/// What a node's name in a log stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CanonicalName {
    Vertex(String, NodeRole),
    /// The node that ends a graph.
    Root,
    /// An internal node that differs between releases, such as `provider.aws (close)`.
    Bookkeeping,
}

/// Which of a vertex's nodes a name is for. The graph can have several with one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeRole {
    Itself,
    /// The node that expands a block into its instances: `a_b.c (expand)`.
    Parent,
    Destroy,
    Deposed,
}

/// The endings of the names of [`CanonicalName::Bookkeeping`] nodes.
const BOOKKEEPING_SUFFIXES: &[&str] = &[
    "(close)",
    "(disabled)",
    "(expanded)",
    "(removed)",
    "fixup)",
    "(clean up state)",
];

pub(crate) fn role(name: &str) -> NodeRole {
    if let CanonicalName::Vertex(_, role) = canonical(name) {
        role
    } else {
        NodeRole::Itself
    }
}

/// Strips ` (expand)`, the commonest suffix of a node's name. The role is `Parent` if the name had
/// that suffix.
pub(crate) fn without_expand(name: &str) -> (&str, NodeRole) {
    name.strip_suffix(" (expand)")
        .map_or((name, NodeRole::Itself), |name| (name, NodeRole::Parent))
}

pub(crate) fn canonical(name: &str) -> CanonicalName {
    let name = &*unescaped(name);
    let (address, role) = without_expand(name);
    if plain_kind(address).is_some() {
        return CanonicalName::Vertex(address.to_owned(), role);
    }
    // An import's node is named `import a_b.c result`.
    let name = name
        .strip_prefix("import ")
        .and_then(|name| name.strip_suffix(" result"))
        .unwrap_or(name);
    // The suffix starts at the first space or parenthesis that is not inside an instance key.
    let end = [b' ', b'(']
        .iter()
        .filter_map(|&byte| find_outside_keys(name, byte))
        .min()
        .unwrap_or(name.len());
    let (name, suffix) = name.split_at(end);
    // Up to 0.11, each module's graph has a root of its own, such as `root.net.root`.
    if name == "root" || (name.starts_with("root.") && name.ends_with(".root")) {
        return CanonicalName::Root;
    }
    if BOOKKEEPING_SUFFIXES
        .iter()
        .any(|ending| suffix.ends_with(ending))
    {
        return CanonicalName::Bookkeeping;
    }

    let Some(mut address) = modern_address(name) else {
        return CanonicalName::Bookkeeping;
    };
    // Old releases give an instance's index as in `a_b.c #2`.
    if let Some(index) = suffix
        .strip_prefix(" #")
        .and_then(|rest| rest.split(' ').next())
        .filter(|index| is_number(index))
    {
        address = format!("{address}[{index}]");
    }
    let role = if suffix.contains("deposed") {
        NodeRole::Deposed
    } else if suffix.contains("(destroy") {
        NodeRole::Destroy
    } else if suffix.contains("(expand") || suffix.contains("(prepare state)") {
        NodeRole::Parent
    } else {
        NodeRole::Itself
    };
    CanonicalName::Vertex(address, role)
}

/// Whether `text` could only be the address of a resource or data source.
pub(crate) fn is_instance_address(text: &str) -> bool {
    if let Some(kind) = plain_kind(text) {
        return kind == VertexKind::Resource;
    }
    let CanonicalName::Vertex(address, _) = canonical(text) else {
        return false;
    };
    let suffix = find_outside_keys(text, b' ').map_or("", |space| &text[space + 1..]);
    // A node's suffix, such as `(destroy)` or `#2`, as opposed to the rest of a sentence.
    let is_node_suffix = suffix.starts_with(['(', '#'])
        && suffix.ends_with(|c: char| c == ')' || c.is_ascii_digit());
    Layout::of(&address).kind.has_provider() && (suffix.is_empty() || is_node_suffix)
}

/// The instance and the key in `a_b.c deposed object 1a2b3c4d`, or in
/// `a_b.c (deposed object 1a2b3c4d)` and whatever follows it.
pub(super) fn split_deposed(text: &str) -> Option<(&str, &str)> {
    let (vertex, rest) = text.split_at(find_outside_keys(text, b' ')?);
    let key = rest
        .trim_start_matches([' ', '('])
        .strip_prefix("deposed object ")?;
    Some((vertex, key.split(')').next()?))
}

/// The instance and the key in `a_b.c 00c0ffee`, which is how the apply graph lists a deposed
/// object.
pub(super) fn split_bare_deposed(text: &str) -> Option<(&str, &str)> {
    let (vertex, rest) = text.split_at(find_outside_keys(text, b' ')?);
    let key = rest.trim();
    // Terraform's key for a deposed object is always eight hexadecimal digits.
    let is_key = key.len() == 8 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_key.then_some((vertex, key))
}

/// The address, without instance keys, of the `action` block that `text` starts with. Keys are
/// dropped because a plan's text does not print them.
pub(super) fn action_block(text: &str) -> Option<String> {
    let CanonicalName::Vertex(address, _) = canonical(text) else {
        return None;
    };
    let layout = Layout::of(&address);
    // `local_part` is the address without its module, and `rekeyed` with `""` removes the keys.
    layout
        .local_part(&address)
        .starts_with("action.")
        .then(|| layout.rekeyed(&address, ""))
}

/// The names in a list such as `a (expand) b[0]`, without their suffixes.
pub(crate) fn referenced_names(list: &str) -> impl Iterator<Item = &str> {
    let mut in_suffix = false;
    split_outside_keys(list, b' ').filter(move |word| {
        let is_suffix = in_suffix || word.starts_with('(');
        in_suffix = is_suffix && !word.ends_with(')');
        !is_suffix && !word.is_empty()
    })
}

/// `aws` for `registry.terraform.io/hashicorp/aws`, `terraform-provider-aws_v5.1.0_x5` or
/// `aws-provider`.
pub(crate) fn provider_name(source: &str) -> &str {
    let name = source.rsplit(['/', '\\']).next().unwrap_or(source);
    let name = name
        .strip_prefix("terraform-provider-")
        .or_else(|| name.strip_suffix("-provider"))
        .unwrap_or(name);
    name.split(['_', '.']).next().unwrap_or(name)
}

/// `5.1.0` for `terraform-provider-aws_v5.1.0_x5.exe`.
pub(crate) fn provider_version(binary: &str) -> Option<&str> {
    let version = binary
        .strip_prefix("terraform-provider-")?
        .trim_end_matches(".exe")
        .split('_')
        .nth(1)?;
    Some(version.trim_start_matches('v'))
        .filter(|version| version.starts_with(|c: char| c.is_ascii_digit()))
}

/// Undoes Go's `%q` escaping of a name, if it has any: `a_b.c[\"k\"]` becomes `a_b.c["k"]`.
pub(crate) fn unescaped(name: &str) -> Cow<'_, str> {
    // A key can contain escapes of its own, so decide by the quote that opens the first key.
    let bytes = name.as_bytes();
    if !memchr::memchr(b'"', bytes).is_some_and(|first| name[..first].ends_with("[\\")) {
        return name.into();
    }
    // A fast path: if only quotes are escaped, dropping the backslashes is enough.
    if memchr::memchr_iter(b'\\', bytes).all(|at| bytes.get(at + 1) == Some(&b'"')) {
        let mut plain = String::with_capacity(name.len());
        let mut copied = 0;
        for at in memchr::memchr_iter(b'\\', bytes) {
            plain.push_str(&name[copied..at]);
            copied = at + 1;
        }
        return (plain + &name[copied..]).into();
    }
    serde_json::from_str(&format!("\"{name}\""))
        .unwrap_or_else(|_| name.replace("\\\"", "\""))
        .into()
}

/// A fast path for the usual case: the kind of an address that is already in modern form, and is
/// of a resource, a variable, a local or an output. `None` for any other text.
fn plain_kind(mut address: &str) -> Option<VertexKind> {
    const TYPE_BYTES: ByteSet = ByteSet::DIGITS.with_range(b'a', b'z').with(b"_");
    while let Some(call) = address.strip_prefix("module.") {
        address = after_plain_name(call)?.strip_prefix('.')?;
    }
    let (first, rest) = address.split_at(TYPE_BYTES.span(address.as_bytes()));
    let name = rest.strip_prefix('.')?;
    let starts_with_letter = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if !starts_with_letter || !after_plain_name(name)?.is_empty() {
        return None;
    }
    match first {
        "var" => Some(VertexKind::Variable),
        "local" => Some(VertexKind::Local),
        "output" => Some(VertexKind::Output),
        // The underscore in a type rules out keywords such as `data` and `provider`.
        _ => matches!(first.as_bytes(), [b'0'..=b'9' | b'a'..=b'z', inner @ .., _] if inner.contains(&b'_'))
            .then_some(VertexKind::Resource),
    }
}

/// What follows the name that `text` starts with, and any instance key that has no escapes.
fn after_plain_name(text: &str) -> Option<&str> {
    const NAME_BYTES: ByteSet = ByteSet::ALPHANUMERIC.with(b"-_");
    let (name, rest) = text.split_at(NAME_BYTES.span(text.as_bytes()));
    if name.is_empty() {
        return None;
    }
    if let Some(key) = rest.strip_prefix("[\"") {
        let end = memchr::memchr2(b'"', b'\\', key.as_bytes())?;
        key[end..].strip_prefix("\"]")
    } else if let Some(key) = rest.strip_prefix('[') {
        let (index, rest) = key.split_at(ByteSet::DIGITS.span(key.as_bytes()));
        if index.is_empty() {
            None
        } else {
            rest.strip_prefix(']')
        }
    } else {
        Some(rest)
    }
}

/// The address for a node's name whose suffix has been removed. `None` if the node belongs to no
/// vertex.
fn modern_address(name: &str) -> Option<String> {
    let mut parts: Vec<&str> = split_outside_keys(name, b'.').collect();
    // Old releases also give an instance's index as in `a_b.c.1`.
    let index = parts.pop_if(|last| is_number(last));
    let mut modules = Vec::new();
    if parts.first() == Some(&"root") {
        // Up to 0.11 a name starts with its module path, written without `module.`. The path may
        // then be repeated in full: `root.net.module.net.a_b.c`.
        let is_keyword = |part: &&str| {
            matches!(
                *part,
                "module" | "data" | "var" | "local" | "output" | "provider"
            )
        };
        // The module path ends at the first keyword. With no keyword, the last two parts are a
        // resource's type and name. Part 0 is `root`, which is always dropped.
        let start = parts
            .iter()
            .position(is_keyword)
            .unwrap_or(parts.len().saturating_sub(2).max(1));
        if parts.get(start) != Some(&"module") {
            modules.extend(
                parts[1..start]
                    .iter()
                    .map(|module| format!("module.{module}")),
            );
        }
        parts.drain(..start);
    }
    // The part of the address after its module path.
    let mut local = parts.as_slice();
    while let ["module", call, rest @ ..] = local {
        modules.push(format!("module.{call}"));
        local = rest;
    }

    if !parts.iter().all(|part| is_name(part)) {
        return None;
    }
    match local {
        // A provider is one vertex whichever module configures it, because releases name inherited
        // providers differently.
        ["provider", name, ..] => return Some(format!("provider.{name}")),
        [provider, ..] if provider.starts_with("provider[") => {
            return Some(format!(
                "provider.{}",
                provider_name(provider.trim_end_matches("\"]"))
            ));
        }
        ["provisioner" | "meta", ..] => return None,
        // The address is that of a module call.
        [] if !modules.is_empty() => {}
        ["data" | "ephemeral" | "action" | "list", _, _] | [_, _] => modules.push(local.join(".")),
        _ => return None,
    }
    let address = modules.join(".");
    match index {
        Some(index) => Some(format!("{address}[{index}]")),
        None => Some(address),
    }
}

/// Whether a part of an address is an identifier, with or without an instance key.
fn is_name(part: &str) -> bool {
    let name = part.split('[').next().unwrap_or("");
    let is_closed = name.len() == part.len() || part.ends_with(']');
    is_closed
        && !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_todays_address() {
        for (name, address) in [
            ("root.a_b.c", "a_b.c"),
            ("root.net.a_b.c #2 (destroy)", "module.net.a_b.c[2]"),
            ("root.net.module.net.a_b.c[0]", "module.net.a_b.c[0]"),
            ("root.net.data.a_b.c", "module.net.data.a_b.c"),
            ("module.m.a_b.c.1", "module.m.a_b.c[1]"),
            (
                r#"module.m[\"x y\"].a_b.c[\"k.1\"] (destroy deposed 1a2b)"#,
                r#"module.m["x y"].a_b.c["k.1"]"#,
            ),
            (
                r#"module.m.provider[\"registry.opentofu.org/hashicorp/aws\"].east"#,
                "provider.aws",
            ),
            (r#"a_b.c["[\"k\"]"]"#, r#"a_b.c["[\"k\"]"]"#),
            (r#"a_b.c[\"[\\\"k\\\"]\"]"#, r#"a_b.c["[\"k\"]"]"#),
            ("var.x(input)", "var.x"),
            ("import a_b.c result", "a_b.c"),
            ("module.m (expand)", "module.m"),
        ] {
            assert!(
                matches!(canonical(name), CanonicalName::Vertex(got, _) if got == address),
                "{name}"
            );
        }
    }

    #[test]
    fn helper_nodes_are_not_vertices() {
        for name in [
            "meta.count-boundary (EachMode fixup)",
            "provider.aws (close)",
            "root.provisioner.file",
            "module.m.plan-destroy",
        ] {
            assert_eq!(canonical(name), CanonicalName::Bookkeeping, "{name}");
        }
    }

    #[test]
    fn reference_lists_split_outside_suffixes_and_keys() {
        let names: Vec<_> =
            referenced_names(r#"var.a (expand, input) t_x.b["c d"] t_x.e (destroy)"#).collect();
        assert_eq!(names, ["var.a", r#"t_x.b["c d"]"#, "t_x.e"]);
    }
}
