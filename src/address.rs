//! The parts of a canonical vertex address, such as `module.m["k"].aws_subnet.a[0]`.

use std::borrow::Cow;
use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Resource,
    Data,
    Output,
    Variable,
    Local,
    Provider,
    Module,
    /// Checks, actions and ephemeral resources.
    Other,
}

impl Kind {
    pub(crate) fn has_provider(self) -> bool {
        matches!(self, Kind::Resource | Kind::Data)
    }
}

/// The offset of the first `wanted` byte that is outside brackets and quotes.
pub(crate) fn find_outside_keys(text: &str, wanted: u8) -> Option<usize> {
    let (mut bracketed, mut quoted, mut escaped) = (false, false, false);
    text.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' if bracketed => quoted = !quoted,
            _ if quoted => {}
            b'[' => bracketed = true,
            b']' => bracketed = false,
            _ => return byte == wanted && !bracketed,
        }
        false
    })
}

/// Splits at `separator`, except inside an instance key, which can hold any character.
pub(crate) fn split_outside_keys(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find_outside_keys(text, separator);
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

pub(crate) fn segments(address: &str) -> impl Iterator<Item = &str> {
    split_outside_keys(address, b'.')
}

/// The address inside its module.
pub(crate) fn local_part(mut address: &str) -> &str {
    while let Some(call) = address.strip_prefix("module.") {
        address = find_outside_keys(call, b'.').map_or("", |dot| &call[dot + 1..]);
    }
    address
}

/// The outermost module call, without its key.
pub(crate) fn top_module(address: &str) -> Option<&str> {
    let call = address.strip_prefix("module.")?;
    Some(&address[.."module.".len() + call.find(['.', '[']).unwrap_or(call.len())])
}

pub(crate) fn kind(address: &str) -> Kind {
    match local_part(address).split('.').next().unwrap_or("") {
        "" => Kind::Module,
        "data" => Kind::Data,
        "output" => Kind::Output,
        "var" => Kind::Variable,
        "local" => Kind::Local,
        "provider" => Kind::Provider,
        "check" | "action" | "ephemeral" => Kind::Other,
        _ => Kind::Resource,
    }
}

/// `aws_subnet` for a resource, `data.aws_ami` for a data source.
pub(crate) fn resource_type(address: &str) -> Option<&str> {
    let local = local_part(address);
    let start = match kind(local) {
        Kind::Resource => 0,
        Kind::Data => "data.".len(),
        _ => return None,
    };
    Some(&local[..start + local.get(start..)?.find('.')?])
}

/// The block in the configuration that an instance comes from.
pub(crate) fn block(address: &str) -> Cow<'_, str> {
    rekey(address, "")
}

/// A name for an instance together with its siblings.
pub(crate) fn folded(address: &str) -> Cow<'_, str> {
    rekey(address, "[*]")
}

/// The `for_each` keys of the instance and of its modules.
pub(crate) fn string_keys(address: &str) -> impl Iterator<Item = &str> {
    segments(address).filter_map(|segment| segment.split_once("[\"")?.1.strip_suffix("\"]"))
}

/// Alphabetical, except that `[2]` comes before `[10]`.
pub(crate) fn order(left: &str, right: &str) -> Ordering {
    let shared = left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right).count();
    let digits = |text: &str| text.bytes().skip(shared).take_while(u8::is_ascii_digit).count();
    let in_index = left.as_bytes()[..shared].iter().rfind(|byte| !byte.is_ascii_digit()) == Some(&b'[');
    let by_length = if in_index { digits(left).cmp(&digits(right)) } else { Ordering::Equal };
    by_length.then_with(|| left.cmp(right))
}

fn rekey<'a>(address: &'a str, key: &str) -> Cow<'a, str> {
    if !address.contains('[') {
        return address.into();
    }
    let mut rekeyed = String::with_capacity(address.len());
    for segment in segments(address) {
        match segment.split_once('[') {
            Some((name, _)) => rekeyed.extend([name, key, "."]),
            None => rekeyed.extend([segment, "."]),
        }
    }
    rekeyed.pop();
    rekeyed.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = r#"module.m["a.b]"].data.http.x["c \" d"]"#;

    #[test]
    fn keys_can_hold_anything() {
        assert_eq!(kind(AWKWARD), Kind::Data);
        assert_eq!(resource_type(AWKWARD), Some("data.http"));
        assert_eq!(block(AWKWARD), "module.m.data.http.x");
        assert_eq!(folded(AWKWARD), "module.m[*].data.http.x[*]");
        assert_eq!(top_module(AWKWARD), Some("module.m"));
        assert_eq!(string_keys(AWKWARD).next(), Some("a.b]"));
    }

    #[test]
    fn indexes_sort_as_numbers() {
        let mut addresses = ["t.n[10]", "t.n[2]", "t.m", "t.n[1]"];
        addresses.sort_by(|left, right| order(left, right));
        assert_eq!(addresses, ["t.m", "t.n[1]", "t.n[2]", "t.n[10]"]);
    }
}
